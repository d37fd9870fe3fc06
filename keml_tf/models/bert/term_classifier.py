"""An encoder with a linear head that classifies the two marked terms of each sequence."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from keml_tf.models.bert import encoder, packing
from keml_tf.models.bert.sequences import TermBatch
from keml_tf.runtime.dropout import StatelessDropout

HEAD_STDDEV = 0.02
POOLINGS = ("concatenated", "terms", "cls")
_BACKBONE_INPUTS = ("input_word_ids", "input_mask", "input_type_ids")


class TermClassifierOutput(NamedTuple):
    terms: tf.Tensor  # [sequences, 2, d]: x and y, each the mean of its tokens
    logits: tf.Tensor  # [sequences, outputs]


class TermClassifier(tf_keras.Model):
    """Classifies a `TermBatch`, or a dictionary of padded inputs as `LkbBert` describes it.

    Args:
        backbone: A `PackedBert` or, for padded inputs only, the Model Garden's `BertEncoder`.
        output_count: The number of logits.
        pooling: The head's input: x ⊕ y (`concatenated`), their mean (`terms`), or `cls`.
        dropout: The dropout rate on the head's input.
    """

    def __init__(
        self,
        backbone: tf_keras.Model,
        output_count: int,
        pooling: str = "concatenated",
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if pooling not in POOLINGS:
            raise ValueError(f"pooling must be one of {', '.join(POOLINGS)}, not {pooling!r}.")
        self.bert = backbone
        self.pooling = pooling
        self.dropout = StatelessDropout(dropout, encoder.HEAD_DROPOUT_STREAM)
        if isinstance(backbone, encoder.PackedBert):
            input_size = backbone.config.hidden_size
        else:
            input_size = backbone.get_config()["hidden_size"]
        if pooling == "concatenated":
            input_size *= 2
        initializer = tf_keras.initializers.RandomNormal(stddev=HEAD_STDDEV)
        self.head_kernel = self.add_weight(
            "head_kernel", [input_size, output_count], initializer=initializer
        )
        self.head_bias = self.add_weight("head_bias", [output_count], initializer="zeros")

    def get_head_weights(self) -> dict[str, tf.Variable]:
        """Returns the head's variables under their stored names."""
        return {"head_kernel": self.head_kernel, "head_bias": self.head_bias}

    def initialize_head(self, rng: np.random.Generator) -> None:
        """Samples the head's kernel from `rng`."""
        kernel = rng.normal(0, HEAD_STDDEV, self.head_kernel.shape)
        self.head_kernel.assign(kernel.astype(np.float32))

    def call(self, inputs: TermBatch | Mapping[str, tf.Tensor], training: bool = False) -> Any:
        if isinstance(inputs, TermBatch):
            terms, cls_states = self._encode_packed(inputs, training)
        else:
            terms, cls_states = self._encode_padded(inputs, training)
        if self.pooling == "cls":
            pooled = cls_states
        elif self.pooling == "terms":
            pooled = tf.reduce_mean(terms, axis=1)
        else:
            pooled = tf.reshape(terms, [-1, 2 * terms.shape[-1]])
        logits = self.dropout(pooled, training=training) @ self.head_kernel + self.head_bias
        return TermClassifierOutput(terms, logits)

    def _encode_packed(self, batch: TermBatch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        sequence_count = tf.size(batch.start_indices)
        cls_count = sequence_count if self.pooling == "cls" else 0
        token_indices = tf.concat([batch.start_indices[:cls_count], batch.packed.token_indices], 0)
        packed = batch.packed._replace(token_indices=token_indices)
        if batch.shared_tokens:
            packed = packing.prepend_shared_tokens(packed, batch.shared_tokens)
        hidden = self.bert(packed, training=training)  # [tokens, d]
        term_states = hidden[cls_count:] if self.pooling == "cls" else hidden
        means = tf.math.unsorted_segment_mean(term_states, batch.term_ids, 2 * sequence_count)
        return tf.reshape(means, [-1, 2, hidden.shape[-1]]), hidden[:cls_count]

    def _encode_padded(
        self, inputs: Mapping[str, tf.Tensor], training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = self.bert({name: inputs[name] for name in _BACKBONE_INPUTS}, training=training)
        if isinstance(outputs, Mapping):
            hidden = outputs["sequence_output"]
        else:  # the last layer, or all layers, and then the pooled output
            hidden = tf.nest.flatten(outputs[0])[-1]
        hidden = tf.cast(hidden, self.compute_dtype)  # [batch, length, d]
        term_ids = tf.cast(inputs["term_ids"], tf.int32)
        is_member = tf.one_hot(term_ids - 1, 2, axis=1, dtype=hidden.dtype)  # [batch, 2, length]
        terms = is_member @ hidden / tf.maximum(tf.reduce_sum(is_member, -1, keepdims=True), 1)
        return terms, hidden[:, 0]
