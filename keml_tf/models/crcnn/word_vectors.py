"""Pretrained word vectors. A run stores all of them, so that new words get theirs too."""

import contextlib
import errno
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from keml_tf.common import files
from keml_tf.config import CrcnnSettings
from keml_tf.data import vector_files
from keml_tf.data.model_files import ModelFiles
from keml_tf.models.bert import weights
from keml_tf.models.bert.tokenizer import Tokenizer
from keml_tf.runs.manifest import Run

VECTOR_NORM = 4.0  # about that of skip-gram vectors
SECOND_MODEL_DIRECTORY = "second_bert"
_PIECE_TABLE = "word_pieces.safetensors"
_DATABASE = "word_vectors.sqlite"

# A function from a tensor of words to their vectors, and the trackable objects that it reads.
type GraphLookup = tuple[Callable[[tf.Tensor], tf.Tensor], list]


class PieceVectors:
    """A word is the mean of its tokens in a model's embedding table, reduced by PCA.

    With a directory for each of several models, their vectors are concatenated with equal weights.
    """

    def __init__(self, *directories: Path) -> None:
        self._tokenizers = [Tokenizer(ModelFiles(directory)) for directory in directories]
        self._tables = [
            tf.Variable(files.read_arrays(directory / _PIECE_TABLE)["vectors"], trainable=False)
            for directory in directories
        ]
        self.size = sum(table.shape[1] for table in self._tables)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        return self._look_up_words(tf.constant(words, tf.string)).numpy()

    def build_graph_lookup(self) -> GraphLookup:
        """Returns the lookup for an exported model."""
        return self._look_up_words, [*self._tokenizers, *self._tables]

    def _look_up_words(self, words: tf.Tensor) -> tf.Tensor:
        unit_vectors = []
        for tokenizer, table in zip(self._tokenizers, self._tables, strict=True):
            pieces = tokenizer.tokenize(" " + words)
            means = tf.math.segment_mean(tf.gather(table, pieces.values), pieces.value_rowids())
            unit_vectors.append(tf.math.l2_normalize(means, axis=1))
        return VECTOR_NORM * len(unit_vectors) ** -0.5 * tf.concat(unit_vectors, axis=1)


class FileVectors:
    """The user's vectors in a database, so that only the requested words are in memory.

    A word without a vector gets zeros.
    """

    def __init__(self, directory: Path) -> None:
        self._uri = (directory / _DATABASE).resolve().as_uri() + "?immutable=1"
        with self._open_database() as database:
            self.size = len(database.execute("SELECT vector FROM vectors").fetchone()[0]) // 4

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(words), self.size), np.float32)
        with self._open_database() as database:
            for index, word in enumerate(words):
                row = database.execute("SELECT vector FROM vectors WHERE word=?", [word]).fetchone()
                if row:
                    vectors[index] = np.frombuffer(row[0], "<f4")
        return vectors

    def build_graph_lookup(self) -> GraphLookup:
        """Returns the lookup for an exported model, which holds all vectors."""
        with self._open_database() as database:
            vocabulary = [word for (word,) in database.execute("SELECT word FROM vectors")]
        word_index = build_word_index(vocabulary)
        table = tf.Variable(np.pad(self(vocabulary), [(1, 0), (0, 0)]), trainable=False)
        return lambda words: tf.gather(table, word_index[words] + 1), [word_index, table]

    def _open_database(self) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(self._uri, uri=True))  # one for each thread


type WordVectors = PieceVectors | FileVectors


def load_word_vectors(run: Run[CrcnnSettings]) -> WordVectors:
    """Opens the vectors that the `embed` stage stored."""
    directory = run.directory / "embed"
    if run.settings.word_vectors:
        return FileVectors(directory)
    if run.settings.second_bert:
        return PieceVectors(directory, directory / SECOND_MODEL_DIRECTORY)
    return PieceVectors(directory)


def write_piece_vectors(bert: ModelFiles, size: int, directory: Path) -> None:
    """Writes the files of `PieceVectors`, with at most `size` dimensions."""
    table = bert.read_weight(weights.WORD_TABLE).astype(np.float64)
    table -= table.mean(axis=0)
    vectors = table @ compute_principal_directions(table, size)
    files.write_arrays(directory / _PIECE_TABLE, {"vectors": vectors.astype(np.float32)})
    bert.copy_tokenizer(directory)


def write_file_vectors(source_path: Path, directory: Path) -> None:
    """Streams a word2vec, GloVe or fastText file into the database of `FileVectors`."""

    def iterate_rows() -> Iterator[tuple[str, bool, bytes]]:
        for word, vector in vector_files.read_word_vectors(source_path):
            key = re.sub("[0-9]", "0", word.lower())
            yield key, key == word, vector.astype("<f4").tobytes()

    with (
        files.write_atomically(directory / _DATABASE) as temporary_path,
        contextlib.closing(sqlite3.connect(temporary_path)) as database,
    ):
        try:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("CREATE TABLE vectors (word TEXT PRIMARY KEY, exact, vector)")
            # "paris" takes precedence over "Paris"; otherwise the first, more frequent entry does.
            database.executemany(
                "INSERT INTO vectors VALUES (?, ?, ?) ON CONFLICT (word) DO UPDATE "
                "SET exact = 1, vector = excluded.vector WHERE excluded.exact AND NOT exact",
                iterate_rows(),
            )
            database.commit()
        except sqlite3.OperationalError as error:
            raise OSError(errno.EIO, str(error), str(directory / _DATABASE)) from error


def compute_principal_directions(centred: np.ndarray, direction_count: int) -> np.ndarray:
    """Returns the first principal directions of centred rows, as columns."""
    _, directions = np.linalg.eigh(centred.T @ centred)  # by increasing variance
    return directions[:, ::-1][:, :direction_count]


def build_word_index(words: Sequence[str]) -> tf.lookup.StaticHashTable:
    """Returns a table from each word to its index in `words`, or -1."""
    entries = tf.lookup.KeyValueTensorInitializer(tf.constant(words), tf.range(len(words)))
    return tf.lookup.StaticHashTable(entries, default_value=-1)
