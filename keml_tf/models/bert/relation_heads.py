"""Transfers the head's column of each learned relation to the labels that mean the same."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from keml_tf.common import files
from keml_tf.data.model_files import RELATION_HEADS
from keml_tf.models.bert.term_classifier import TermClassifier


def save_relation_heads(model: TermClassifier, relations: Sequence[str], directory: Path) -> None:
    """Writes the column of each of the model's outputs under the name of its relation."""
    heads = dict(zip(relations, get_head_columns(model), strict=True))
    files.write_arrays(directory / RELATION_HEADS, heads)


def read_relation_heads(directory: Path) -> dict[str, np.ndarray]:
    """Reads the columns by relation; there are none if the model learned no knowledge base."""
    path = directory / RELATION_HEADS
    return files.read_arrays(path) if path.exists() else {}


def assign_relation_heads(
    model: TermClassifier, relations: Sequence[str | None], heads: Mapping[str, np.ndarray]
) -> None:
    """Initializes each label's column from its relation's, where `heads` has one."""
    columns = get_head_columns(model)
    for label_id, relation in enumerate(relations):
        if relation and relation in heads:
            columns[label_id] = heads[relation]
    model.head_kernel.assign(columns[:, :-1].T)
    model.head_bias.assign(columns[:, -1])


def get_head_columns(model: TermClassifier) -> np.ndarray:
    """Returns [labels, inputs + 1]: each label's weights, and then its bias."""
    return np.column_stack([model.head_kernel.numpy().T, model.head_bias.numpy()]).copy(order="C")
