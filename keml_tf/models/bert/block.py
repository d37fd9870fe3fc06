"""BERT's transformer block, on the tokens of all packed rows as one matrix.

The sublayers' attribute names and their order are part of the checkpoint format.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
import tf_keras

from keml_tf.data.model_config import BertConfig
from keml_tf.models.bert.layer_norm import LayerNorm
from keml_tf.models.bert.projection import Projection
from keml_tf.runtime.dropout import StatelessDropout

DROPOUT_STREAM_COUNT = 4  # reserved by each block; stored runs depend on the streams' indices


class PackedAttentionMask(NamedTuple):
    bias: tf.Tensor  # [rows, 1, width, width]: 0 where a query may attend to a key, else very low
    output_indices: tf.Tensor | None = None  # the tokens whose output is needed; None for all


class PackedAttention(tf_keras.layers.Layer):
    """Multi-head self-attention within each packed row."""

    def __init__(
        self,
        config: BertConfig,
        build_projection: Callable[[int, int], Projection],
        dropout_stream_index: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        size = config.hidden_size
        self._head_count = config.num_attention_heads
        self._query_dense = build_projection(size, size)
        self._key_dense = build_projection(size, size)
        self._value_dense = build_projection(size, size)
        self._output_dense = build_projection(size, size)
        self._dropout = StatelessDropout(
            config.attention_probs_dropout_prob, dropout_stream_index, dtype=self.dtype_policy
        )

    def call(
        self, hidden: tf.Tensor, attention_mask: PackedAttentionMask, training: bool = False
    ) -> tf.Tensor:
        hidden_size = hidden.shape[-1]
        head_size = hidden_size // self._head_count
        row_count, _, width, _ = tf.unstack(tf.shape(attention_mask.bias))

        def split_heads(tokens: tf.Tensor) -> tf.Tensor:  # [rows, heads, width, head_size]
            rows = tf.reshape(tokens, [row_count, width, self._head_count, head_size])
            return tf.transpose(rows, [0, 2, 1, 3])

        queries = split_heads(self._query_dense(hidden))
        keys = split_heads(self._key_dense(hidden))
        values = split_heads(self._value_dense(hidden))
        scores = tf.matmul(queries, keys, transpose_b=True) * (1 / math.sqrt(head_size))
        probabilities = tf.nn.softmax(scores + tf.cast(attention_mask.bias, scores.dtype))
        context = self._dropout(probabilities, training=training) @ values
        context = tf.reshape(tf.transpose(context, [0, 2, 1, 3]), [-1, hidden_size])
        if attention_mask.output_indices is not None:
            context = tf.gather(context, attention_mask.output_indices)
        return self._output_dense(context)

    def get_named_layers(self) -> dict[str, tf_keras.layers.Layer]:
        """Returns the projections under Hugging Face's names."""
        return {
            "attention.self.query": self._query_dense,
            "attention.self.key": self._key_dense,
            "attention.self.value": self._value_dense,
            "attention.output.dense": self._output_dense,
        }


class BertBlock(tf_keras.layers.Layer):
    """Attention and a feed-forward network, each with a residual connection and a layer norm."""

    def __init__(
        self,
        config: BertConfig,
        initializer: Any,
        adapter_rank: int,
        first_dropout_stream: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy, size, rate = self.dtype_policy, config.hidden_size, config.hidden_dropout_prob
        build_projection = functools.partial(
            Projection, initializer=initializer, adapter_rank=adapter_rank, dtype=policy
        )
        self._attention_layer_norm = LayerNorm(size, config.layer_norm_eps)
        self._output_layer_norm = LayerNorm(size, config.layer_norm_eps)
        self._attention_layer = PackedAttention(
            config, build_projection, first_dropout_stream + 3, dtype=policy
        )
        self._intermediate_dense = build_projection(size, config.intermediate_size, use_gelu=True)
        self._output_dense = build_projection(config.intermediate_size, size)
        self._attention_dropout = StatelessDropout(rate, first_dropout_stream, dtype=policy)
        self._output_dropout = StatelessDropout(rate, first_dropout_stream + 2, dtype=policy)

    def call(
        self, hidden: tf.Tensor, attention_mask: PackedAttentionMask, training: bool = False
    ) -> tf.Tensor:
        attended = self._attention_layer(hidden, attention_mask, training=training)
        if attention_mask.output_indices is not None:
            hidden = tf.gather(hidden, attention_mask.output_indices)
        attended = self._attention_dropout(attended, training=training)
        # Unlike that of `+`, the gradient of `add_n` has no operations to undo broadcasting.
        hidden = self._attention_layer_norm(tf.add_n([hidden, attended]), training=training)
        transformed = self._output_dense(self._intermediate_dense(hidden, training=training))
        transformed = self._output_dropout(transformed, training=training)
        hidden = tf.add_n([tf.cast(transformed, tf.float32), hidden])
        return self._output_layer_norm(hidden, training=training)

    def get_named_layers(self) -> dict[str, tf_keras.layers.Layer]:
        """Returns the layers that have weights, under Hugging Face's names."""
        return self._attention_layer.get_named_layers() | {
            "attention.output.LayerNorm": self._attention_layer_norm,
            "intermediate.dense": self._intermediate_dense,
            "output.dense": self._output_dense,
            "output.LayerNorm": self._output_layer_norm,
        }
