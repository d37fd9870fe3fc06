"""Precision, recall and F1 under each of the supported averages."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

METRICS = ("weighted", "micro", "cogalex", "semeval")
_DIRECTION = re.compile(r"\s*\(\s*e[12]\s*,\s*e[12]\s*\)$", re.IGNORECASE)

type Outcome = tuple[str, str | None]  # the gold label and the prediction: a confusion matrix cell


@dataclasses.dataclass(frozen=True)
class Score:
    """The scores of one class or of an average; `support` is the number of gold examples."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclasses.dataclass(frozen=True)
class Report:
    """The scores of one set of predictions.

    Attributes:
        metric: One of `METRICS`.
        overall: The average under `metric`.
        classes: The score of each class that occurs in the gold labels.
        excluded_label: The class that does not count towards `overall`, if any.
    """

    metric: str
    overall: Score
    classes: dict[str, Score]
    excluded_label: str | None

    def as_dict(self) -> dict[str, Any]:
        """Returns the overall scores, with those of each class under `classes`."""
        classes = {name: dataclasses.asdict(score) for name, score in self.classes.items()}
        return dataclasses.asdict(self.overall) | {"classes": classes}

    def format_f1(self) -> str:
        """Returns the overall F1 with the name of its metric."""
        return format_f1(self.overall.f1, self.metric)

    def format_table(self) -> str:
        """Returns a line for each class, and one for the average."""
        rows = [
            (f"{name} (not counted)" if name == self.excluded_label else name, score)
            for name, score in self.classes.items()
        ]
        rows.append((f"overall ({self.metric})", self.overall))
        width = max(len(name) for name, _ in rows)
        lines = [f"{'label':<{width}}  precision  recall      F1  support"]
        for name, score in rows:
            lines.append(
                f"{name:<{width}}  {score.precision:9.4f}  {score.recall:6.4f}  {score.f1:6.4f}  "
                f"{score.support:7}"
            )
        return "\n".join(lines)


@dataclasses.dataclass(frozen=True)
class ScoreArrays:
    """The scores of many confusion matrices. The last axis is precision, recall, F1 and support."""

    class_names: list[str]
    by_class: np.ndarray  # [matrices, classes, 4]
    overall: np.ndarray  # [matrices, 4]

    @property
    def f1(self) -> np.ndarray:
        """The overall F1 of each matrix."""
        return self.overall[:, 2]


def format_f1(f1: float, metric: str) -> str:
    """Returns text such as `F1 (micro) 0.8123`."""
    return f"F1 ({metric}) {f1:.4f}"


def has_directions(labels: Iterable[str]) -> bool:
    """Returns whether any label ends in a direction, such as `(e2,e1)`."""
    return any(map(_DIRECTION.search, labels))


def choose_default_metric(labels: Iterable[str], none_label: str | None) -> str:
    """Returns the metric for users' own data, which never counts `none_label`."""
    if has_directions(labels):
        return "semeval"
    return "weighted" if none_label is None else "micro"


def score_labels(
    gold: Sequence[str], predicted: Sequence[str | None], metric: str, none_label: str | None = None
) -> Report:
    """Scores predicted labels against gold labels.

    Args:
        gold: The correct label of each example.
        predicted: The predicted label of each example; None is a miss.
        metric: How to average the classes.
            weighted: the mean over all classes, weighted by support.
            micro: from the summed counts of all classes except `none_label`, as in TACRED.
            cogalex: the mean without `none_label`, weighted by support.
            semeval: the unweighted mean over relations, without `none_label`. A relation's two
                directions are one class, and a wrong direction lowers precision and recall.
        none_label: The label for no relation.

    Example:
        >>> score_labels(["a", "none"], ["none", "none"], "micro", "none").overall.f1
        0.0
    """
    confusion = collections.Counter(zip(gold, predicted, strict=True))
    counts = np.array([list(confusion.values())])
    arrays = score_confusion_matrices(list(confusion), counts, metric, none_label)
    classes = {
        name: _to_score(values)
        for name, values in zip(arrays.class_names, arrays.by_class[0], strict=True)
        if values[3]
    }
    excluded_label = None if metric == "weighted" else none_label
    return Report(metric, _to_score(arrays.overall[0]), classes, excluded_label)


def score_confusion_matrices(
    outcomes: Sequence[Outcome], counts: np.ndarray, metric: str, none_label: str | None
) -> ScoreArrays:
    """Scores many confusion matrices at once; see `score_labels`.

    Args:
        outcomes: The distinct pairs of a gold label and a prediction.
        counts: How often each outcome occurs in each matrix, of shape [matrices, outcomes].
        metric: One of `METRICS`.
        none_label: The label for no relation.

    Raises:
        ValueError: `metric` is unknown.
    """
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}.")
    class_by_label = {
        label: _DIRECTION.sub("", label) if metric == "semeval" else label
        for outcome in outcomes
        for label in outcome
        if label is not None
    }
    class_names = sorted(set(class_by_label.values()), key=_get_sort_key)
    index_by_class = {name: index for index, name in enumerate(class_names)}
    # True positives, predictions and support, each of shape [matrices, classes].
    totals = np.zeros((3, len(counts), len(class_names)))
    for (gold, predicted), outcome_counts in zip(outcomes, counts.T, strict=True):
        gold_index = index_by_class[class_by_label[gold]]
        totals[2, :, gold_index] += outcome_counts
        if predicted is not None:
            totals[1, :, index_by_class[class_by_label[predicted]]] += outcome_counts
        if predicted == gold:
            totals[0, :, gold_index] += outcome_counts

    by_class = _compute_scores(*totals)
    is_counted = np.array(
        [metric == "weighted" or name != none_label for name in class_names], bool
    )
    overall = _compute_scores(*totals[:, :, is_counted].sum(axis=2))
    if metric != "micro":
        support = totals[2] * is_counted
        weights = (support > 0) if metric == "semeval" else support
        weighted_sums = (by_class[:, :, :3] * weights[:, :, None]).sum(axis=1)
        overall[:, :3] = _divide(weighted_sums, weights.sum(axis=1, keepdims=True))
    return ScoreArrays(class_names, by_class, overall)


def _get_sort_key(name: str) -> tuple[int, str]:
    """Orders integers by value, and other names alphabetically before them."""
    return len(name) if name.isdecimal() else 0, name


def _compute_scores(
    true_positives: np.ndarray, prediction_counts: np.ndarray, support: np.ndarray
) -> np.ndarray:
    precision = _divide(true_positives, prediction_counts)
    recall = _divide(true_positives, support)
    f1 = _divide(2 * true_positives, prediction_counts + support)
    return np.stack([precision, recall, f1, support], axis=-1)


def _divide(numerator: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Divides by a count. Where that is 0, so are the numerator and the result."""
    return numerator / np.maximum(count, 1)


def _to_score(values: np.ndarray) -> Score:
    precision, recall, f1, support = values.tolist()
    return Score(precision, recall, f1, int(support))
