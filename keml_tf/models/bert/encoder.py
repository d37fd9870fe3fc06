"""BERT's encoder for packed or padded batches."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tf_keras

from keml_tf.data.model_config import BertConfig
from keml_tf.models.bert import block, packing
from keml_tf.models.bert.layer_norm import LayerNorm
from keml_tf.models.bert.packing import PackedSequences, Tokens
from keml_tf.runtime.dropout import StatelessDropout

HEAD_DROPOUT_STREAM = 0  # reserved for a model that contains the encoder
_EMBEDDING_DROPOUT_STREAM = 1
_FIRST_BLOCK_DROPOUT_STREAM = 2


@tf_keras.saving.register_keras_serializable("keml_tf")
class PackedBert(tf_keras.Model):
    """The encoder of BERT, RoBERTa, XLM-RoBERTa or DistilBERT.

    Called on `PackedSequences`, it returns the last layer [tokens, d] of their `token_indices`.
    Called on a dictionary of `input_word_ids`, `input_mask` and `input_type_ids`, like the Model
    Garden's `BertEncoder`, it returns `{"sequence_output": [batch, length, d]}`.

    Args:
        config: The architecture.
        train_word_table: Whether the word embeddings are trainable.
        adapter_rank: If positive, freezes all matrices and trains low-rank adapters of this rank,
            the biases and the layer norms.
        initializer: The name of the matrices' initializer.
        **kwargs: Passed to `tf_keras.Model`, such as `dtype="mixed_bfloat16"`.
    """

    def __init__(
        self,
        config: BertConfig,
        train_word_table: bool = True,
        adapter_rank: int = 0,
        initializer: str = "truncated_normal",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.train_word_table = train_word_table
        self.adapter_rank = adapter_rank
        self.initializer = initializer

        def create_table(name: str, row_count: int, trainable: bool = True) -> tf.Variable:
            return self.add_weight(
                name,
                [row_count, config.hidden_size],
                initializer=initializer,
                trainable=trainable and not adapter_rank,
                experimental_autocast=False,
            )

        self.word_table = create_table("words", config.vocab_size, train_word_table)
        self.position_table = create_table("positions", config.max_position_embeddings)
        self.segment_table = None
        if config.type_vocab_size:
            self.segment_table = create_table("segments", config.type_vocab_size)
        self.embedding_norm = LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.embedding_dropout = StatelessDropout(
            config.hidden_dropout_prob, _EMBEDDING_DROPOUT_STREAM, dtype="float32"
        )
        self.blocks = [
            block.BertBlock(
                config,
                initializer,
                adapter_rank,
                _FIRST_BLOCK_DROPOUT_STREAM + index * block.DROPOUT_STREAM_COUNT,
                dtype=self.dtype_policy,
            )
            for index in range(config.num_hidden_layers)
        ]
        self.built = True

    def call(
        self, inputs: PackedSequences | Mapping[str, tf.Tensor], training: bool = False
    ) -> Any:
        if isinstance(inputs, PackedSequences):
            return self._encode_packed(inputs, training)
        ids = tf.cast(inputs["input_word_ids"], tf.int32)
        batch_size, length = tf.unstack(tf.shape(ids), 2)
        positions = tf.tile(tf.range(length)[None], [batch_size, 1])
        packed = PackedSequences(
            Tokens(ids, tf.cast(inputs["input_type_ids"], tf.int32), positions),
            tf.where(tf.cast(inputs["input_mask"], tf.bool), 0, packing.PADDING_ID),
            tf.range(batch_size * length),
        )
        hidden = self._encode_packed(packed, training)
        return {"sequence_output": tf.reshape(hidden, [batch_size, length, hidden.shape[-1]])}

    def get_named_layers(self) -> dict[str, tf_keras.layers.Layer]:
        """Returns the projections and layer norms under Hugging Face's names for BERT."""
        layers = {"embeddings.LayerNorm": self.embedding_norm}
        for index, bert_block in enumerate(self.blocks):
            for name, layer in bert_block.get_named_layers().items():
                layers[f"encoder.layer.{index}.{name}"] = layer
        return layers

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "config": dataclasses.asdict(self.config),
            "train_word_table": self.train_word_table,
            "adapter_rank": self.adapter_rank,
            "initializer": self.initializer,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> PackedBert:
        arguments = dict(config)
        return cls(BertConfig(**arguments.pop("config")), **arguments)

    def _encode_packed(self, packed: PackedSequences, training: bool) -> tf.Tensor:
        ids, segment_ids, positions = (tf.reshape(values, [-1]) for values in packed.tokens)
        hidden = tf.gather(self.word_table, ids)  # [rows × width, d]
        hidden += tf.gather(self.position_table, positions + self.config.first_position)
        if self.segment_table is not None:
            hidden += tf.gather(self.segment_table, segment_ids)
        hidden = self.embedding_norm(hidden, training=training)
        hidden = self.embedding_dropout(hidden, training=training)

        query_ids = packed.sequence_ids[:, None, :, None]
        key_ids = packed.sequence_ids[:, None, None, :]
        is_visible = tf.equal(query_ids, key_ids) | tf.equal(key_ids, packing.SHARED_ID)
        bias = tf.where(is_visible, 0.0, -1e9)
        for bert_block in self.blocks[:-1]:
            hidden = bert_block(hidden, block.PackedAttentionMask(bias), training=training)
        # Nothing attends to the last block's output, so it is computed only where it is read.
        last_mask = block.PackedAttentionMask(bias, packed.token_indices)
        return self.blocks[-1](hidden, last_mask, training=training)
