"""The examples that a model's weights were fitted to, stored as hashes beside the weights."""

import dataclasses
import enum
import hashlib
from collections.abc import Hashable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from keml_tf.common import files
from keml_tf.data import normalization

FILE = "learned_examples.safetensors"
_UNKNOWN_PREFIX = "unknown: "


class Origin(enum.StrEnum):
    """Where a model learned an example. An example with several counts under the first."""

    TRAINING_SET = "training set"
    VALIDATION_SET = "validation set"
    KNOWLEDGE_BASE = "knowledge base"
    REUSED_ENCODER = "reused encoder"
    PRETRAINED_WEIGHTS = "pretrained weights"


@dataclasses.dataclass(frozen=True)
class LearnedExamples:
    """A set of pairs or sentences, compared by `normalization.get_example_keys`.

    A model directory that holds one passes it on to every run that starts from that model:

        LearnedExamples().add(Origin.PRETRAINED_WEIGHTS, pairs).save(model_directory)

    Attributes:
        hashes: The sorted 64-bit hashes of the examples' keys, by origin.
        unknown_origins: The origins of further examples, of which there is no record.
    """

    hashes: Mapping[Origin, np.ndarray] = dataclasses.field(default_factory=dict)
    unknown_origins: frozenset[Origin] = frozenset()

    def add(self, origin: Origin, examples: pd.DataFrame) -> LearnedExamples:
        """Returns a copy that includes `examples`, which has the columns x and y, or text."""
        return self._add_hashes(origin, _hash_examples(examples))

    def add_unknown(self, origin: Origin) -> LearnedExamples:
        """Returns a copy which states that the examples of `origin` are not on record."""
        return LearnedExamples(self.hashes, self.unknown_origins | {origin})

    def remove(self, origin: Origin) -> LearnedExamples:
        """Returns a copy without `origin`."""
        hashes = {other: values for other, values in self.hashes.items() if other != origin}
        return LearnedExamples(hashes, self.unknown_origins - {origin})

    def mark_as_reused(self) -> LearnedExamples:
        """Returns the same examples as another run sees them, when it reuses the encoder."""
        result = LearnedExamples(
            unknown_origins=frozenset(map(_get_reused_origin, self.unknown_origins))
        )
        for origin, hashes in self.hashes.items():
            result = result._add_hashes(_get_reused_origin(origin), hashes)
        return result

    def find_origins(self, examples: pd.DataFrame) -> np.ndarray:
        """Returns the origin of each row of `examples`, or "" if the model has not learned it."""
        hashes = _hash_examples(examples)
        origins = np.full(len(examples), "", dtype=object)
        for origin in reversed(Origin):
            if origin in self.hashes:
                origins[np.isin(hashes, self.hashes[origin])] = origin.value
        return origins

    def save(self, model_directory: Path) -> None:
        """Writes `FILE` into `model_directory`."""
        arrays = {origin.value: hashes for origin, hashes in self.hashes.items()}
        for origin in self.unknown_origins:
            arrays[_UNKNOWN_PREFIX + origin.value] = np.empty(0, np.uint64)
        files.write_arrays(model_directory / FILE, arrays)

    @classmethod
    def load(cls, model_directory: Path) -> LearnedExamples | None:
        """Reads `FILE` in `model_directory`, or returns None if there is none."""
        if not (model_directory / FILE).exists():
            return None
        arrays = files.read_arrays(model_directory / FILE)
        return cls(
            {origin: arrays[origin] for origin in Origin if origin in arrays},
            frozenset(origin for origin in Origin if _UNKNOWN_PREFIX + origin in arrays),
        )

    def _add_hashes(self, origin: Origin, hashes: np.ndarray) -> LearnedExamples:
        merged_hashes = np.union1d(self.hashes.get(origin, hashes), hashes)
        return LearnedExamples({**self.hashes, origin: merged_hashes}, self.unknown_origins)


def _get_reused_origin(origin: Origin) -> Origin:
    return origin if origin is Origin.PRETRAINED_WEIGHTS else Origin.REUSED_ENCODER


def _hash_examples(examples: pd.DataFrame) -> np.ndarray:
    digests = b"".join(map(_hash_key, normalization.get_example_keys(examples)))
    return np.frombuffer(digests, dtype="<u8")


def _hash_key(key: Hashable) -> bytes:
    """Runs store these hashes, so a change here or in the keys needs a new format."""
    text = "\t".join(sorted(key)) if isinstance(key, frozenset) else str(key)
    return hashlib.blake2b(text.encode(), digest_size=8).digest()
