"""Bootstrap intervals of F1, for one system and for the difference between two."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keml_tf.metrics import classification

RESAMPLE_COUNT = 1000
_SEED = 0

type Predictions = Sequence[str | None]


class Difference(NamedTuple):
    """A difference in F1 as a mean over seeds, with the bounds of its 95% interval."""

    mean: float
    low: float
    high: float
    seeds: int


def compute_f1_interval(
    gold: Sequence[str], predicted: Predictions, metric: str, none_label: str | None
) -> tuple[float, float]:
    """Returns the 95% interval of F1 over resampled examples.

    Resampling the examples equals drawing the confusion matrix from a multinomial distribution,
    whose cost is independent of their number. The arguments are those of `score_labels`.
    """
    confusion = collections.Counter(zip(gold, predicted, strict=True))
    probabilities = np.array(list(confusion.values())) / len(gold)
    counts = np.random.default_rng(_SEED).multinomial(len(gold), probabilities, RESAMPLE_COUNT)
    scores = classification.score_confusion_matrices(list(confusion), counts, metric, none_label)
    return compute_interval(scores.f1)


def resample_f1(
    gold: Sequence[str], runs: Sequence[Predictions], metric: str, none_label: str | None
) -> np.ndarray:
    """Scores several runs on the same resamples, which depend only on the number of examples.

    Args:
        gold: The correct labels.
        runs: The predictions of each run, such as one for each seed.
        metric: One of `classification.METRICS`.
        none_label: The label for no relation.

    Returns:
        The F1 of each run on all examples, then on each resample: [runs, 1 + RESAMPLE_COUNT].
    """
    encoded_runs = [_encode_outcomes(gold, predicted) for predicted in runs]
    counts = [np.empty((1 + RESAMPLE_COUNT, len(outcomes))) for outcomes, _ in encoded_runs]
    rng = np.random.default_rng(_SEED)
    example_indices = np.arange(len(gold))
    for resample in range(1 + RESAMPLE_COUNT):
        for run_counts, (outcomes, outcome_ids) in zip(counts, encoded_runs, strict=True):
            run_counts[resample] = np.bincount(
                outcome_ids[example_indices], minlength=len(outcomes)
            )
        example_indices = rng.integers(len(gold), size=len(gold))
    return np.array(
        [
            classification.score_confusion_matrices(outcomes, run_counts, metric, none_label).f1
            for run_counts, (outcomes, _) in zip(counts, encoded_runs, strict=True)
        ]
    )


def compute_difference(f1s: np.ndarray, baseline_f1s: np.ndarray) -> Difference:
    """Compares two results of `resample_f1` with the same seeds: a paired bootstrap."""
    differences = np.mean(f1s - baseline_f1s, axis=0)
    low, high = compute_interval(differences[1:])
    return Difference(float(differences[0]), low, high, len(f1s))


def compute_interval(resampled_values: np.ndarray) -> tuple[float, float]:
    """Returns the 2.5th and 97.5th percentiles."""
    low, high = np.percentile(resampled_values, [2.5, 97.5])
    return float(low), float(high)


def _encode_outcomes(
    gold: Sequence[str], predicted: Predictions
) -> tuple[list[classification.Outcome], np.ndarray]:
    """Returns the distinct outcomes, and each example's index among them."""
    id_by_outcome: dict[classification.Outcome, int] = {}
    outcome_ids = [
        id_by_outcome.setdefault(outcome, len(id_by_outcome))
        for outcome in zip(gold, predicted, strict=True)
    ]
    return list(id_by_outcome), np.array(outcome_ids)
