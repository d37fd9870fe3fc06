"""Converts an encoder into the TensorFlow Model Garden's `BertEncoder`."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from keml_tf.common import files
from keml_tf.data.model_files import ModelFiles
from keml_tf.errors import UserError
from keml_tf.models.bert import weights

CHECKPOINT_PREFIX = "encoder.ckpt"
ENCODER_CONFIG = "encoder_config.json"
# The Model Garden's name of each sublayer of a block, and Hugging Face's.
_SUBLAYER_NAMES = {
    "self_attention/query": "attention.self.query",
    "self_attention/key": "attention.self.key",
    "self_attention/value": "attention.self.value",
    "self_attention/attention_output": "attention.output.dense",
    "self_attention_layer_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "output": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}


def write_checkpoint(bert: ModelFiles, directory: Path) -> None:
    """Writes a checkpoint of `BertEncoder`, its constructor's arguments and the tokenizer's files.

    `tf.train.Checkpoint(encoder=BertEncoder(**arguments)).read(prefix)` restores it.
    """
    tf.train.Checkpoint(encoder=build_bert_encoder(bert)).write(str(directory / CHECKPOINT_PREFIX))
    files.write_json(directory / ENCODER_CONFIG, build_encoder_arguments(bert))
    bert.copy_tokenizer(directory)


def build_encoder_arguments(bert: ModelFiles) -> dict[str, Any]:
    """Returns the arguments with which `BertEncoder` has the architecture of `bert`."""
    config = bert.read_config()
    return {
        "vocab_size": config.vocab_size,
        "hidden_size": config.hidden_size,
        "num_layers": config.num_hidden_layers,
        "num_attention_heads": config.num_attention_heads,
        "max_sequence_length": config.longest_sequence,
        "type_vocab_size": max(1, config.type_vocab_size),
        "inner_dim": config.intermediate_size,
        "inner_activation": "gelu",
        "output_dropout": config.hidden_dropout_prob,
        "attention_dropout": config.attention_probs_dropout_prob,
        "dict_outputs": True,
    }


def build_bert_encoder(bert: ModelFiles) -> tf_keras.Model:
    """Returns a `BertEncoder` with the weights of `bert`. Its pooler is untrained."""
    if not importlib.util.find_spec("official"):
        raise UserError(
            "--format=model_garden needs tf-models-official, without the older TensorFlow that it "
            "requires. Run: pip install gin-config && pip install --no-deps tf-models-official"
        )
    from official.nlp.modeling.networks import BertEncoder

    config = bert.read_config()
    encoder = BertEncoder(**build_encoder_arguments(bert))
    segment_table = np.zeros((1, config.hidden_size), np.float32)
    if config.type_vocab_size:
        segment_table = bert.read_weight("embeddings.token_type_embeddings.weight")
    position_table = bert.read_weight("embeddings.position_embeddings.weight")
    embedding_weights = {
        "word_embeddings": [bert.read_weight(weights.WORD_TABLE)],
        "position_embedding": [position_table[config.first_position :]],
        "type_embeddings": [segment_table],
        "embeddings/layer_norm": [
            bert.read_weight(f"embeddings.LayerNorm.{name}") for name in ("weight", "bias")
        ],
    }
    for name, arrays in embedding_weights.items():
        encoder.get_layer(name).set_weights(arrays)
    for index, block in enumerate(encoder.transformer_layers):
        for variable in block.weights:
            sublayer, _, kind = variable.name.partition(f"{block.name}/")[2].rpartition("/")
            suffix = "bias" if kind.startswith(("bias", "beta")) else "weight"
            array = bert.read_weight(f"encoder.layer.{index}.{_SUBLAYER_NAMES[sublayer]}.{suffix}")
            variable.assign(array.T.reshape(variable.shape))
    return encoder
