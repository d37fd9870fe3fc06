"""Low-rank adapters that are merged into a hub model as its weights are read.

An adapter directory has `adapter.json`, with the `bert` and `revision` of the hub model, and
`adapter.safetensors`. For a matrix `<layer>.weight`, that file has `<layer>.adapter_down` and
`<layer>.adapter_up`, whose product is added to it. Any other array replaces the one of its name.
"""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from keml_tf.common import files
from keml_tf.data import model_config, model_files
from keml_tf.data.model_files import ModelFiles

ADAPTER_CONFIG = "adapter.json"
ADAPTER_WEIGHTS = "adapter.safetensors"


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdaptedModelFiles(ModelFiles):
    """A hub model together with the adapter in `adapter_directory`."""

    adapter_directory: Path

    @property
    def head_directory(self) -> Path:
        return self.adapter_directory

    def read_weight(self, name: str) -> np.ndarray:
        if name in self._arrays:
            return self._arrays[name].astype(np.float32)
        weight = super().read_weight(name)
        layer = name.removesuffix(".weight")
        if f"{layer}.adapter_up" in self._arrays:
            up = self._arrays[f"{layer}.adapter_up"].astype(np.float32)
            weight += up @ self._arrays[f"{layer}.adapter_down"].astype(np.float32)
        return weight

    @functools.cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return files.read_arrays(self.adapter_directory / ADAPTER_WEIGHTS)


def open_model(directory: Path) -> ModelFiles:
    """Opens a complete model, or an adapter, whose hub model is downloaded unless it is cached."""
    if not (directory / ADAPTER_CONFIG).exists():
        return ModelFiles(directory)
    entries = model_config.read_json_object(directory / ADAPTER_CONFIG)
    bert = model_files.fetch_model(entries["bert"], entries["revision"])
    return AdaptedModelFiles(bert.directory, bert.revision, adapter_directory=directory)


def write_adapter(
    arrays: Mapping[str, np.ndarray], bert: str, revision: str, version: int, directory: Path
) -> None:
    """Writes an adapter directory. The low-rank factors are stored in float16."""
    stored_arrays = {
        name: array.astype(np.float16) if array.ndim == 2 else array
        for name, array in arrays.items()
    }
    files.write_arrays(directory / ADAPTER_WEIGHTS, stored_arrays)
    entries = {"bert": bert, "revision": revision, "version": version}
    files.write_json(directory / ADAPTER_CONFIG, entries)
