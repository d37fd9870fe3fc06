"""A pretrained encoder's safetensors files, read under BERT's weight names."""

from pathlib import Path

import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy, where safetensors looks it up)
import numpy as np
import safetensors

from keml_tf.data.model_config import read_json_object
from keml_tf.errors import UserError

WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
_BASE_MODEL_PREFIXES = ("", "bert.", "distilbert.", "roberta.")
_DISTILBERT_NAMES = {  # applied in this order
    "encoder.layer": "transformer.layer",
    "attention.self.query": "attention.q_lin",
    "attention.self.key": "attention.k_lin",
    "attention.self.value": "attention.v_lin",
    "attention.output.dense": "attention.out_lin",
    "attention.output.LayerNorm": "sa_layer_norm",
    "intermediate.dense": "ffn.lin1",
    "output.dense": "ffn.lin2",
    "output.LayerNorm": "output_layer_norm",
}


class WeightReader:
    """Opens each weight file of a model once, and reads tensors on demand.

    Args:
        directory: A model directory in Hugging Face's layout.
        model_type: The `model_type` of its config.json.

    Raises:
        UserError: A weight file is damaged.
    """

    def __init__(self, directory: Path, model_type: str) -> None:
        self._directory, self._model_type = directory, model_type
        self._shard_by_key: dict[str, safetensors.safe_open] = {}
        for file_name in list_weight_files(directory):
            path = directory / file_name
            try:
                # A memory map would keep each page resident for as long as the file is open.
                shard = safetensors.safe_open(path, framework="numpy", backend="pread")
            except safetensors.SafetensorError as error:
                raise UserError(
                    f"{path} is damaged ({error}). Delete it and fetch it again."
                ) from error
            self._shard_by_key |= dict.fromkeys(shard.keys(), shard)

    def read_weight(self, name: str) -> np.ndarray:
        """Returns the weight that BERT calls `name`, as a new float32 array."""
        stored_name = translate_weight_name(name, self._model_type)
        legacy_name = stored_name.replace("Norm.weight", "Norm.gamma")
        legacy_name = legacy_name.replace("Norm.bias", "Norm.beta")
        for prefix in _BASE_MODEL_PREFIXES:
            for key in (prefix + stored_name, prefix + legacy_name):
                if key in self._shard_by_key:
                    return self._shard_by_key[key].get_tensor(key).astype(np.float32, copy=False)
        raise UserError(
            f"{self._directory} has no weight {stored_name}, which model_type "
            f"{self._model_type!r} requires. Use the files of a single model."
        )


def list_weight_files(directory: Path) -> list[str]:
    """Returns the names of the shards in the shard index, or that of the single weight file."""
    if (directory / WEIGHTS).exists() or not (directory / SHARD_INDEX).exists():
        return [WEIGHTS]
    shard_by_key = read_json_object(directory / SHARD_INDEX).get("weight_map", {})
    return sorted(set(shard_by_key.values()))


def translate_weight_name(name: str, model_type: str) -> str:
    """Returns the name that `model_type` uses for the weight that BERT calls `name`."""
    if model_type == "distilbert":
        for bert_part, distilbert_part in _DISTILBERT_NAMES.items():
            name = name.replace(bert_part, distilbert_part)
    return name
