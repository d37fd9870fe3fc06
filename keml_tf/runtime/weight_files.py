"""Saves and loads named variables as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from keml_tf.common import files

type NamedWeights = Mapping[str, tf.Variable]  # by the key in the stored file


def save_weights(weights: NamedWeights, path: Path) -> None:
    """Writes each variable under its name."""
    files.write_arrays(path, {name: weight.numpy() for name, weight in weights.items()})


def load_weights(weights: NamedWeights, path: Path) -> None:
    """Assigns each variable the array of its name. Raises KeyError if the file lacks one."""
    arrays = files.read_arrays(path)
    for name, weight in weights.items():
        weight.assign(arrays[name])
