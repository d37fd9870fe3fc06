"""A pretrained encoder's files, from the Hugging Face hub or a directory. Needs no TensorFlow."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from keml_tf.common import files
from keml_tf.data import hub, model_config
from keml_tf.data.model_config import CONFIG, BertConfig
from keml_tf.data.model_weights import (
    SHARD_INDEX,
    WEIGHTS,
    WeightReader,
    list_weight_files,
    translate_weight_name,
)
from keml_tf.data.tokenizer_files import (
    ADDED_TOKENS,
    SUPPLEMENTARY_FILES,
    TOKENIZER_CONFIG,
    VOCABULARY_ALTERNATIVES,
    TokenizerFiles,
)
from keml_tf.errors import UserError

RELATION_HEADS = "relation_heads.safetensors"  # stored beside an encoder trained on triples


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """A model directory in Hugging Face's layout.

    Attributes:
        directory: The directory with config.json, the tokenizer and the weights.
        revision: The commit hash of a model from the hub, or "" for a local directory.
    """

    directory: Path
    revision: str = ""

    @property
    def head_directory(self) -> Path:
        """The directory of our additions to the model: its heads and its learned examples."""
        return self.directory

    def read_config(self) -> BertConfig:
        """Reads config.json, under BERT's field names for every architecture.

        Raises:
            UserError: The file is invalid, or describes an unsupported architecture.
        """
        return model_config.read_config(self.directory)

    def read_vocabulary(self) -> list[str]:
        """Reads the subword pieces, indexed by token id."""
        return TokenizerFiles(self.directory).read_spec().subwords.vocabulary

    def read_weight(self, name: str) -> np.ndarray:
        """Reads one weight.

        Args:
            name: BERT's name for it in transformers, whatever the architecture, such as
                "encoder.layer.0.attention.self.query.weight".

        Returns:
            A new float32 array in PyTorch's layout.

        Raises:
            UserError: The model has no such weight, or a weight file is damaged.
        """
        return self._weight_reader.read_weight(name)

    def write_weights(self, arrays: Mapping[str, np.ndarray], directory: Path) -> None:
        """Writes this model with new weights, in a layout that transformers opens.

        Args:
            arrays: Every weight, under the names that `read_weight` takes.
            directory: The output directory for the weights, config.json and the tokenizer.
        """
        model_type = self.read_config().model_type
        renamed = {translate_weight_name(name, model_type): arrays[name] for name in arrays}
        files.write_arrays(directory / WEIGHTS, renamed)
        self.copy_tokenizer(directory)

    def copy_tokenizer(self, directory: Path) -> None:
        """Copies the tokenizer and config.json to `directory`."""
        TokenizerFiles(self.directory).copy_to(directory)
        entries = model_config.serialize_config(self.read_config())
        if model_config.is_legacy_copy(self.directory):
            del entries["pad_token_id"]  # so that the copy tokenizes as its source does
        files.write_json(directory / CONFIG, entries)

    def compute_checksum(self) -> str:
        """Computes the SHA-256 of the model. Runs store it, so the files and order are fixed."""
        names = [
            CONFIG,
            *TokenizerFiles(self.directory).list_vocabulary_files(),
            *list_weight_files(self.directory),
            TOKENIZER_CONFIG,
            RELATION_HEADS,
        ]
        paths = [self.directory / name for name in names]
        return files.compute_checksum(*filter(Path.exists, paths))

    @functools.cached_property
    def _weight_reader(self) -> WeightReader:
        return WeightReader(self.directory, self.read_config().model_type)


def fetch_model(name: str, revision: str = "") -> ModelFiles:
    """Finds or downloads a model, and validates its files. A cached model needs no network.

    Args:
        name: A directory, or a model on the Hugging Face hub.
        revision: The commit hash, tag or branch of a model on the hub. "" selects the main branch
            as it was last cached. Ignored for a directory.

    Returns:
        The model's files.

    Raises:
        UserError: The model is unavailable, incomplete, damaged or unsupported.
    """
    model = ModelFiles(Path(name).expanduser())
    if not model.directory.is_dir():
        model = _download_model(name, revision)
    _require_files(name, model.directory, [CONFIG])
    model_type = model.read_config().model_type
    _require_vocabulary(name, model.directory)
    _require_files(name, model.directory, list_weight_files(model.directory))
    WeightReader(model.directory, model_type)  # validates the header and length of each file
    return model


def _download_model(name: str, revision: str) -> ModelFiles:
    """Fetches the files of a single commit, and the weights only if the rest is usable."""
    snapshot = hub.fetch_files(name, revision, [CONFIG, TOKENIZER_CONFIG, ADDED_TOKENS])
    commit = snapshot.name
    _require_files(name, snapshot, [CONFIG])
    model_config.read_config(snapshot)

    # Conditional, so that a cache with vocab.txt alone is complete and needs no network.
    if not TokenizerFiles(snapshot).list_vocabulary_files():
        hub.fetch_files(name, commit, SUPPLEMENTARY_FILES)
    for file_names in VOCABULARY_ALTERNATIVES:
        hub.fetch_files(name, commit, file_names)
        if all((snapshot / file_name).exists() for file_name in file_names):
            break
    _require_vocabulary(name, snapshot)

    hub.fetch_files(name, commit, [WEIGHTS, SHARD_INDEX])
    hub.fetch_files(name, commit, list_weight_files(snapshot))
    return ModelFiles(snapshot, commit)


def _require_files(name: str, directory: Path, file_names: list[str]) -> None:
    if missing := [file_name for file_name in file_names if not (directory / file_name).exists()]:
        raise UserError(
            f"The model {name} lacks {' and '.join(missing)}. "
            f"A model needs {CONFIG}, a tokenizer and safetensors weights."
        )


def _require_vocabulary(name: str, directory: Path) -> None:
    if not TokenizerFiles(directory).list_vocabulary_files():
        alternatives = " or ".join(" with ".join(names) for names in VOCABULARY_ALTERNATIVES)
        raise UserError(f"The model {name} lacks a tokenizer. It needs {alternatives}.")
