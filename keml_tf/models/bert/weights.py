"""Moves weights between `PackedBert` and files in Hugging Face's layout."""

import dataclasses
import gc
import weakref
from pathlib import Path

import numpy as np
import tensorflow as tf

from keml_tf.data.model_files import ModelFiles
from keml_tf.errors import UserError
from keml_tf.models.bert.encoder import PackedBert
from keml_tf.models.bert.projection import Projection
from keml_tf.runtime import hardware

WORD_TABLE = "embeddings.word_embeddings.weight"
LARGE_HIDDEN_SIZE = 512

_large_encoders = weakref.WeakSet[PackedBert]()


def load_encoder(
    bert: ModelFiles,
    precision: str = "float32",
    token_ids: np.ndarray | None = None,
    train_word_table: bool = True,
    adapter_rank: int = 0,
) -> PackedBert:
    """Builds an encoder with the weights of `bert`.

    With `token_ids`, its word table holds only those rows, in that order. The other arguments are
    those of `PackedBert`.
    """
    config = bert.read_config()
    is_large = config.hidden_size >= LARGE_HIDDEN_SIZE
    if is_large and _large_encoders:
        gc.collect()  # earlier models are in reference cycles, and Python is unaware of their size
    if token_ids is not None:
        config = dataclasses.replace(config, vocab_size=len(token_ids))
    policy = hardware.get_dtype_policy(precision)
    encoder = PackedBert(config, train_word_table, adapter_rank, initializer="zeros", dtype=policy)
    if is_large:
        _large_encoders.add(encoder)

    def assign_weight(variable: tf.Variable, name: str, transpose: bool = False) -> None:
        array = bert.read_weight(name)
        if name == WORD_TABLE and token_ids is not None:
            array = array[token_ids]
        if (array.T if transpose else array).shape != variable.shape:
            raise UserError(
                f"{bert.directory}: the shape of {name}, {array.shape}, does not match "
                "config.json. Use the files of a single model."
            )
        variable.assign(tf.transpose(array) if transpose else array)

    for name, variable in get_plain_variables(encoder).items():
        assign_weight(variable, name)
    for name, layer in get_projections(encoder).items():
        assign_weight(layer.kernel, f"{name}.weight", transpose=not layer.is_output_major)
    return encoder


def save_encoder(
    encoder: PackedBert, origin: ModelFiles, token_ids: np.ndarray, directory: Path
) -> None:
    """Writes the result of `load_encoder(origin, ..., token_ids)` as a complete, merged model."""
    arrays = {name: variable.numpy() for name, variable in get_plain_variables(encoder).items()}
    for name, layer in get_projections(encoder).items():
        arrays[f"{name}.weight"] = layer.compute_merged_kernel().numpy()
    word_table = origin.read_weight(WORD_TABLE).copy()
    word_table[token_ids] = arrays[WORD_TABLE]
    origin.write_weights(arrays | {WORD_TABLE: word_table}, directory)


def get_adapter_arrays(encoder: PackedBert) -> dict[str, np.ndarray]:
    """Returns the trained weights of an encoder with adapters, for `adapters.write_adapter`."""
    variables = get_plain_variables(encoder)
    for name, layer in get_projections(encoder).items():
        variables[f"{name}.adapter_down"] = layer.adapter_down
        variables[f"{name}.adapter_up"] = layer.adapter_up
    return {name: variable.numpy() for name, variable in variables.items() if variable.trainable}


def initialize_adapters(encoder: PackedBert, rng: np.random.Generator) -> None:
    """Prepares the adapters for training, if the encoder has any."""
    if encoder.adapter_rank:
        for layer in get_projections(encoder).values():
            layer.initialize_adapter(rng)


def get_projections(encoder: PackedBert) -> dict[str, Projection]:
    """Returns the dense layers under their stored names."""
    layers = encoder.get_named_layers()
    return {name: layer for name, layer in layers.items() if isinstance(layer, Projection)}


def get_plain_variables(encoder: PackedBert) -> dict[str, tf.Variable]:
    """Returns the variables that have no adapter, which are all but the kernels, by stored name."""
    variables = {
        WORD_TABLE: encoder.word_table,
        "embeddings.position_embeddings.weight": encoder.position_table,
    }
    if encoder.segment_table is not None:
        variables["embeddings.token_type_embeddings.weight"] = encoder.segment_table
    for name, layer in encoder.get_named_layers().items():
        if isinstance(layer, Projection):
            variables[f"{name}.bias"] = layer.bias
        else:
            variables |= {f"{name}.weight": layer.gamma, f"{name}.bias": layer.beta}
    return variables
