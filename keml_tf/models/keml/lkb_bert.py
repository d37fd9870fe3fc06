"""The Knowledge Encoder: LKB-BERT, its two losses, and the concept vectors that it yields."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import tensorflow as tf
import tf_keras

from keml_tf.config import KemlSettings
from keml_tf.data.model_files import ModelFiles, fetch_model
from keml_tf.models.bert import templates, weights
from keml_tf.models.bert.sequences import TermBatch
from keml_tf.models.bert.term_classifier import TermClassifier
from keml_tf.runs import manifest
from keml_tf.runtime import weight_files

HEADS = "heads.safetensors"  # beside the encoder's files
RANDOM_HEAD = "is_random"  # the binary head's name among the relation heads
NO_CLASS = -1  # the label of a sampled random pair where the data set has no random class


class LkbBertOutput(TypedDict):
    concepts: tf.Tensor  # [pairs, 2, d]: x and y, each the mean of its tokens
    relation_logits: tf.Tensor  # [pairs, labels], from the paper's C1
    random_logit: tf.Tensor  # [pairs], from C2


@tf_keras.saving.register_keras_serializable("keml_tf")
class LkbBert(TermClassifier):
    """BERT with a multi-way head and a random-or-not head (Wang et al., AAAI 2021).

    The input is a dictionary of integer arrays [batch, length], as `tokenize_pairs` returns it:
    `input_word_ids`, `input_mask`, `input_type_ids`, and `term_ids`, which is 1 in x, 2 in y and 0
    elsewhere. The output is a dictionary of `concepts` [batch, 2, d], `relation_logits`
    [batch, label_count] and `random_logit` [batch].

    Args:
        backbone: Another `LkbBert`'s encoder (its `bert`), or the Model Garden's `BertEncoder`.
        label_count: The number of classes of the multi-way head.
        pooling: The heads' input: the mean of x and y (`terms`), x ⊕ y (`concatenated`), or `cls`.
        dropout: The dropout rate on that input.
        **kwargs: Passed to `tf_keras.Model`.

    Example:
        >>> name = "google/bert_uncased_L-2_H-128_A-2"
        >>> model = LkbBert.from_pretrained(name, label_count=3)
        >>> model(tokenize_pairs([("oak", "tree")], name))["concepts"].shape
        TensorShape([1, 2, 128])
    """

    def __init__(
        self,
        backbone: tf_keras.Model,
        label_count: int,
        pooling: str = "terms",
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        # Both heads are one matrix product: a column for each label, then one for "random".
        super().__init__(backbone, label_count + 1, pooling, dropout, **kwargs)

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        label_count: int | None = None,
        precision: str = "float32",
    ) -> LkbBert:
        """Loads an encoder from the Hugging Face hub, a model directory or a KEML run.

        Args:
            source: A model's name or directory, a KEML run's directory, or that run's `encoder/`.
            label_count: The size of a new multi-way head. Without it, `source` must be a KEML
                run, whose trained heads and pooling are loaded too.
            precision: `float32`, `bfloat16`, `float16` or `auto`, for the encoder's arithmetic.

        Raises:
            ValueError: `label_count` is missing, and `source` has no trained heads.
            keml_tf.UserError: The model cannot be found or is not supported.
        """
        bert = _fetch_encoder(source)
        heads_path = bert.directory / HEADS
        if label_count is None and not heads_path.exists():
            raise ValueError(f"{source} has no trained heads, so label_count is required.")
        backbone = weights.load_encoder(bert, precision)
        if label_count is not None:
            return cls(backbone, label_count, dropout=backbone.config.hidden_dropout_prob)
        run = manifest.load_run(bert.directory.parent)
        return load_lkb_bert(backbone, run.settings, len(run.labels), heads_path)

    def call(self, inputs: TermBatch | Mapping[str, tf.Tensor], training: bool = False) -> Any:
        concepts, logits = super().call(inputs, training)
        return LkbBertOutput(
            concepts=concepts, relation_logits=logits[:, :-1], random_logit=logits[:, -1]
        )

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "backbone": tf_keras.saving.serialize_keras_object(self.bert),
            "label_count": self.head_bias.shape[0] - 1,
            "pooling": self.pooling,
            "dropout": self.dropout.rate,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> LkbBert:
        backbone = tf_keras.saving.deserialize_keras_object(config["backbone"])
        return cls(**config | {"backbone": backbone})


def build_lkb_bert(backbone: tf_keras.Model, settings: KemlSettings, label_count: int) -> LkbBert:
    """Returns the LKB-BERT of a run, with untrained heads."""
    dropout = backbone.config.hidden_dropout_prob
    return LkbBert(backbone, label_count, settings.encoder_pooling, dropout)


def load_lkb_bert(
    backbone: tf_keras.Model, settings: KemlSettings, label_count: int, heads_path: Path
) -> LkbBert:
    """Returns the LKB-BERT of a run, with its trained heads."""
    model = build_lkb_bert(backbone, settings, label_count)
    weight_files.load_weights(model.get_head_weights(), heads_path)
    return model


def tokenize_pairs(
    pairs: Iterable[tuple[str, str]],
    source: str | os.PathLike[str],
    template: str = KemlSettings.template,
) -> dict[str, np.ndarray]:
    """Converts word pairs into the padded inputs of `LkbBert`.

    Args:
        pairs: The terms x and y of each example.
        source: The model whose tokenizer is used, as for `LkbBert.from_pretrained`.
        template: The phrase that each pair is inserted into.

    Returns:
        `input_word_ids`, `input_mask`, `input_type_ids` and `term_ids`, each [pairs, length].
    """
    preprocessor = templates.build_preprocessor(_fetch_encoder(source), template)
    examples = preprocessor.tokenize_examples(pd.DataFrame(list(pairs), columns=["x", "y"]))
    values = {
        "input_word_ids": examples.tokens.ids,
        "input_mask": np.ones_like(examples.roles),
        "input_type_ids": examples.tokens.segment_ids,
        "term_ids": np.maximum(examples.roles + 1, 0),
    }
    return {
        name: tf.RaggedTensor.from_row_lengths(flat, examples.lengths).to_tensor().numpy()
        for name, flat in values.items()
    }


def compute_multiway_loss(relation_logits: tf.Tensor, label_ids: tf.Tensor) -> tf.Tensor:
    """Returns the paper's first loss for each pair; zero for a pair with NO_CLASS."""
    is_label = tf.one_hot(label_ids, relation_logits.shape[-1])
    return -tf.reduce_sum(is_label * tf.nn.log_softmax(relation_logits), axis=-1)


def compute_binary_loss(random_logit: tf.Tensor, is_random: tf.Tensor) -> tf.Tensor:
    """Returns the paper's second loss for each pair."""
    return tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(is_random, tf.float32), random_logit)


def _fetch_encoder(source: str | os.PathLike[str]) -> ModelFiles:
    path = Path(source).expanduser()
    if (path / manifest.MANIFEST).exists():
        return fetch_model(str(path / "encoder"))
    return fetch_model(os.fspath(source))
