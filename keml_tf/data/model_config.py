"""The supported encoder architectures, and their config.json in BERT's terms."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from keml_tf.errors import UserError

CONFIG = "config.json"
ARCHITECTURES = {
    "bert": "BERT",
    "distilbert": "DistilBERT",
    "roberta": "RoBERTa",
    "xlm-roberta": "XLM-RoBERTa",
}
_ROBERTA_TYPES = ("roberta", "xlm-roberta")
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "attention_dropout",
}
_SUPPORTED_VALUES: dict[str, list[Any]] = {
    "model_type": [*ARCHITECTURES],
    "hidden_act": ["gelu"],
    "activation": ["gelu"],
    "position_embedding_type": ["absolute"],
    "is_decoder": [False],
}


@dataclasses.dataclass(frozen=True)
class BertConfig:
    """The entries of config.json that define the network, with transformers' defaults for BERT.

    A `type_vocab_size` of 0 means that the model has no segment embedding table.
    """

    model_type: str = "bert"
    vocab_size: int = 30522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    pad_token_id: int = 0

    @property
    def first_position(self) -> int:
        """The position index of a sequence's first token; RoBERTa's is `pad_token_id + 1`."""
        return self.pad_token_id + 1 if self.model_type in _ROBERTA_TYPES else 0

    @property
    def longest_sequence(self) -> int:
        """The maximum number of tokens in a sequence."""
        return self.max_position_embeddings - self.first_position


def read_config(directory: Path) -> BertConfig:
    """Reads the config.json of a model.

    Args:
        directory: A model directory in Hugging Face's layout.

    Returns:
        The configuration under BERT's field names, for every architecture.

    Raises:
        UserError: The file is invalid, or describes an unsupported architecture.
    """
    entries = read_json_object(directory / CONFIG)
    for key, supported_values in _SUPPORTED_VALUES.items():
        if key in entries and entries[key] not in supported_values:
            raise UserError(
                f"{directory / CONFIG} has {key} {entries[key]!r}, "
                f"not {' or '.join(map(str, supported_values))}. Use a model with a "
                f"supported architecture: {', '.join(ARCHITECTURES.values())}."
            )
    if entries.get("pad_token_id") is None:
        entries["pad_token_id"] = 1 if entries.get("model_type") in _ROBERTA_TYPES else 0
    if entries.get("model_type") == "distilbert":
        entries = {"n_layers": 6} | entries  # the only default that differs from BERT's
        entries |= {name: entries[key] for name, key in _DISTILBERT_KEYS.items() if key in entries}
        entries |= {"type_vocab_size": 0, "layer_norm_eps": 1e-12}
    names = [field.name for field in dataclasses.fields(BertConfig)]
    return BertConfig(**{name: entries[name] for name in names if name in entries})


def serialize_config(config: BertConfig) -> dict[str, Any]:
    """Returns the entries of a config.json that `read_config` and transformers read as `config`."""
    keys = _DISTILBERT_KEYS if config.model_type == "distilbert" else {}
    return {keys.get(name, name): value for name, value in dataclasses.asdict(config).items()}


def is_legacy_copy(directory: Path) -> bool:
    """Returns whether `directory` is a model that a run of format 1 to 4 stored.

    Such a model was trained without its added tokens, although its files may list them. Its
    config.json is missing, or has `BertConfig`'s fields except `pad_token_id`, and nothing else.
    """
    if not (directory / CONFIG).exists():
        return True
    optional_keys = {"model_type"}
    keys = read_json_object(directory / CONFIG).keys() | optional_keys
    return keys == {field.name for field in dataclasses.fields(BertConfig)} - {"pad_token_id"}


def read_json_object(path: Path) -> dict[str, Any]:
    """Reads one of a model's JSON files.

    Raises:
        UserError: The file does not contain a JSON object.
    """
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a JSON object.")
    return content
