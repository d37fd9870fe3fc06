"""CR-CNN's word vectors outside a run: the default ones, and a file that joins three sources."""

import argparse
import functools
import importlib.util
import tempfile
from pathlib import Path

import numpy as np

from keml_tf.common import files
from keml_tf.config import CrcnnSettings
from keml_tf.data import model_files
from keml_tf.models.crcnn import word_vectors
from keml_tf.models.crcnn.word_vectors import PieceVectors

LARGE_MODELS = ("google-bert/bert-large-uncased", "FacebookAI/roberta-large")
COMMON_WORD_COUNT = 20_000  # the mean and the PCA are fitted to the most frequent words
SPACY_HINT = "The joined vectors need spaCy: pip install spacy && spacy download en_core_web_lg"


@functools.cache
def load_piece_vectors(*models: str) -> PieceVectors:
    """Returns the word vectors that CR-CNN derives from the embedding tables of `models`."""
    with tempfile.TemporaryDirectory() as name:
        directories = [Path(name, str(index)) for index in range(len(models))]
        for model, directory in zip(models, directories, strict=True):
            word_vectors.write_piece_vectors(
                model_files.fetch_model(model), CrcnnSettings.word_size, directory
            )
        return PieceVectors(*directories)


def write_joined_vectors(path: Path) -> None:
    """Writes spaCy's words in word2vec's binary format, with the large models' vectors mixed in."""
    words, spacy_vectors = _load_spacy_vectors()
    vectors = join_vectors(
        [spacy_vectors, *(load_piece_vectors(bert)(words) for bert in LARGE_MODELS)]
    )
    with files.write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write("{} {}\n".format(*vectors.shape).encode())
        for word, vector in zip(words, vectors.astype("<f4"), strict=True):
            file.write(f"{word} ".encode() + vector.tobytes())


def join_vectors(sources: list[np.ndarray], size: int = CrcnnSettings.word_size) -> np.ndarray:
    """Concatenates equally weighted sources, ordered by word frequency, and reduces them by PCA."""
    joined = _centre_vectors(
        np.hstack([_normalize_vectors(_centre_vectors(source)) for source in sources])
    )
    directions = word_vectors.compute_principal_directions(joined[:COMMON_WORD_COUNT], size)
    return word_vectors.VECTOR_NORM * _normalize_vectors(joined @ directions)


def is_spacy_installed() -> bool:
    """Returns whether spaCy's large English model can be imported."""
    return importlib.util.find_spec("en_core_web_lg") is not None


def _load_spacy_vectors() -> tuple[list[str], np.ndarray]:
    if not is_spacy_installed():
        raise SystemExit(SPACY_HINT)
    import en_core_web_lg

    vocabulary = en_core_web_lg.load().vocab
    by_frequency = (vocabulary.strings[key] for key in vocabulary.vectors)
    words = [word for word in by_frequency if word.lower().split() == [word]]
    return words, np.stack([vocabulary.get_vector(word) for word in words])


def _centre_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors - vectors[:COMMON_WORD_COUNT].mean(axis=0)


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=write_joined_vectors.__doc__)
    parser.add_argument("file", type=Path, help="to write, for --word_vectors")
    write_joined_vectors(parser.parse_args().file)
