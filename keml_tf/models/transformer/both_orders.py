"""Refines a prediction with the reversed pair, which must be in the inverse relation.

Training on the user's data never sees a reversed pair, since that might be a held-out example.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.common import files
from keml_tf.data import wordnet
from keml_tf.metrics import calibration

FILE = "finetune/reverse_head.safetensors"
# Validation data selects one, since labels may be less symmetric than their names: some data sets
# label a reversed hypernym as unrelated.
CANDIDATE_WEIGHTS = (0, 1 / 3, 1 / 2)
MAX_MARGIN = 2.0  # between the two highest logits, for the reversed pair to be consulted


@dataclasses.dataclass(frozen=True)
class ReverseHead:
    """Scores the labels of (x, y) from the term vectors of (y, x)."""

    columns: np.ndarray  # [labels, 2d + 1]: weights, then bias
    blend_weights: np.ndarray  # [labels]: this head's weight in each logit
    max_margin: float = MAX_MARGIN

    def select_uncertain(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the indices of the examples whose reversed pair is consulted."""
        best, second = tf.unstack(tf.math.top_k(logits, 2).values, axis=1)
        return tf.where(best - second < self.max_margin)[:, 0]

    def blend_logits(
        self, logits: tf.Tensor, example_indices: tf.Tensor, reversed_terms: tf.Tensor
    ) -> tf.Tensor:
        """Updates the logits of `example_indices`, given their reversed pairs' term vectors."""
        weights, bias = self.columns[:, :-1], self.columns[:, -1]
        reverse_logits = tf.reshape(reversed_terms, [-1, weights.shape[1]]) @ weights.T + bias
        updates = (reverse_logits - tf.gather(logits, example_indices)) * self.blend_weights
        return tf.tensor_scatter_nd_add(logits, example_indices[:, None], updates)

    def blend_all(self, logits: np.ndarray, reversed_terms: np.ndarray) -> np.ndarray:
        """Returns the final logits, given the term vectors of every example's reversed pair."""
        indices = self.select_uncertain(logits)
        return self.blend_logits(logits, indices, tf.gather(reversed_terms, indices)).numpy()

    def save_file(self, path: Path) -> None:
        """Writes the head as safetensors."""
        arrays = {"columns": self.columns, "shares": self.blend_weights}
        files.write_arrays(path, arrays | {"max_margin": np.array([self.max_margin])})


def load_reverse_head(path: Path) -> ReverseHead:
    """Reads a head. One of format 4 has no margin, and consults every reversed pair."""
    arrays = files.read_arrays(path)
    max_margin = arrays["max_margin"].item() if "max_margin" in arrays else math.inf
    return ReverseHead(arrays["columns"], arrays["shares"], max_margin)


def reverse_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Returns the table with x and y swapped."""
    return pairs.assign(x=pairs.y, y=pairs.x)


def build_reverse_head(
    label_columns: np.ndarray,
    relations: Sequence[str | None],
    relation_columns: Mapping[str, np.ndarray],
) -> ReverseHead:
    """Gives each label the head of its inverse: another label's, or else the knowledge base's.

    A label whose inverse is unknown or has no head gets the weight 0.
    """
    heads = dict(relation_columns)
    for relation, column in zip(relations, label_columns, strict=True):
        if relation:
            heads[relation] = column
    columns = np.zeros_like(label_columns)
    blend_weights = np.zeros(len(relations), np.float32)
    for label_id, relation in enumerate(relations):
        if relation and (inverse := wordnet.get_inverse_relation(relation)) in heads:
            columns[label_id] = heads[inverse]
            blend_weights[label_id] = 1
    return ReverseHead(columns, blend_weights)


def fit_reverse_weight(
    head: ReverseHead, logits: np.ndarray, reversed_terms: np.ndarray, label_ids: np.ndarray
) -> ReverseHead:
    """Returns `head`, scaled by the candidate weight that has the lowest validation loss."""

    def compute_loss(candidate: ReverseHead) -> float:
        blended = candidate.blend_all(logits, reversed_terms)
        return calibration.compute_minimum_loss(blended, label_ids)

    candidates = [
        dataclasses.replace(head, blend_weights=weight * head.blend_weights)
        for weight in CANDIDATE_WEIGHTS
    ]
    return min(candidates, key=compute_loss)
