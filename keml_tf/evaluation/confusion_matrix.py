"""Draws a confusion matrix."""

from typing import Any

import numpy as np
import pandas as pd

_MAX_LABEL_COUNT = 50
_MAX_LABEL_LENGTH = 30


def select_drawn_labels(predictions: pd.DataFrame) -> list[str]:
    """Returns the most frequent labels of `gold` and `label`, sorted by name."""
    label_counts = pd.concat([predictions.gold, predictions.label]).value_counts()
    return sorted(label_counts.index[:_MAX_LABEL_COUNT])


def draw_confusion_matrix(axes: Any, predictions: pd.DataFrame) -> None:
    """Draws the counts of `gold` against `label` on Matplotlib `axes`, shaded by row fraction."""
    labels = select_drawn_labels(predictions)
    table = pd.crosstab(predictions.gold, predictions.label)
    counts = table.reindex(index=labels, columns=labels, fill_value=0).to_numpy()
    row_fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    tick_labels = [label[:_MAX_LABEL_LENGTH] for label in labels]
    axes.set_xticks(range(len(labels)), tick_labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), tick_labels, parse_math=False)
    axes.set(xlabel="predicted", ylabel="gold")
    for row, column in np.argwhere(counts):
        color = "white" if row_fractions[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=color, size=9)
