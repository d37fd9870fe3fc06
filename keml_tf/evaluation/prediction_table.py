"""The table of predictions: the input's columns, then the model's."""

import dataclasses
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from keml_tf.errors import UserError
from keml_tf.metrics import calibration
from keml_tf.runs.manifest import Run

_SCORE_DIGITS = 6


@dataclasses.dataclass(frozen=True)
class PredictionOptions:
    """Which labels and scores a prediction table shows; see `Predictor.predict`."""

    all_scores: bool = False
    top_k: int = 1
    threshold: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.top_k, numbers.Integral) or self.top_k < 1:
            raise UserError(f"--top_k must be an integer of at least 1, not {self.top_k!r}.")
        if not isinstance(self.threshold, numbers.Real) or not 0 <= self.threshold <= 1:
            raise UserError(f"--threshold must be from 0 to 1, not {self.threshold!r}.")


DEFAULT_OPTIONS = PredictionOptions()


def build_prediction_table(
    run: Run,
    examples: pd.DataFrame,
    logits: np.ndarray,
    explanations: Mapping[str, Any] | None = None,
    options: PredictionOptions = DEFAULT_OPTIONS,
) -> pd.DataFrame:
    """Returns `examples`, their label as `gold`, with the predictions and `explanations`."""
    scores = calibration.compute_probabilities(logits, run.temperature).round(_SCORE_DIGITS)
    ranking = np.argsort(-logits, axis=1, kind="stable")
    labels = np.array(run.labels, object)
    new_columns: dict[str, Any] = {}
    for rank, label_ids in enumerate(ranking.T[: options.top_k], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        rank_scores = scores[np.arange(len(scores)), label_ids]
        rank_labels = labels[label_ids]
        rank_labels[rank_scores < options.threshold] = None
        new_columns[f"label{suffix}"] = rank_labels
        new_columns[f"score{suffix}"] = rank_scores
    if options.all_scores:
        for label_id, label in enumerate(run.labels):
            new_columns[f"score:{label}"] = scores[:, label_id]
    new_columns |= explanations or {}
    input_columns = examples.rename(columns={"label": "gold"}).reset_index(drop=True)
    table = join_columns(input_columns, pd.DataFrame(new_columns))
    table.attrs = {}  # the source and the schema describe the input only
    return table


def select_shard(chunks: Iterable[pd.DataFrame], shard: str) -> Iterator[pd.DataFrame]:
    """Yields the k-th of every n examples for the shard "k/n", numbered from 1 in `row`."""
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"--shard must be one of 1/n to n/n, such as 2/8, not {shard!r}.")
    shard_index = int(match[1]) - 1
    shard_count = int(match[2])
    offset = 0
    for chunk in chunks:
        example_indices = np.arange(offset, offset + len(chunk))
        offset += len(chunk)
        row_numbers = pd.DataFrame({"row": example_indices + 1}, index=chunk.index)
        shard_rows = join_columns(chunk, row_numbers)[example_indices % shard_count == shard_index]
        if len(shard_rows):
            yield shard_rows


def join_columns(table: pd.DataFrame, new_columns: pd.DataFrame) -> pd.DataFrame:
    """Appends `new_columns`. A column of `table` with the same name gets the prefix `input_`."""
    for name in new_columns.columns.intersection(table.columns):
        new_name = f"input_{name}"
        while new_name in table:
            new_name = f"input_{new_name}"
        table = table.rename(columns={name: new_name})
    joined = pd.concat([table, new_columns], axis=1)
    joined.attrs = table.attrs  # the source's name, for error messages
    return joined
