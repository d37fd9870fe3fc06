"""Temperature scaling, which makes probabilities match how often a model is correct."""

from typing import NamedTuple

import numpy as np

_TEMPERATURES = np.geomspace(0.05, 20, 201)


class TemperatureFit(NamedTuple):
    """The best temperature, and the summed cross-entropy at it."""

    temperature: float
    loss: float


def compute_probabilities(logits: np.ndarray, temperature: float) -> np.ndarray:
    """Returns the softmax of `logits / temperature`, of shape [examples, labels], in float64."""
    return np.exp(_compute_log_probabilities(logits, temperature))


def search_temperature(logits: np.ndarray, gold_ids: np.ndarray) -> TemperatureFit:
    """Finds the temperature with the lowest cross-entropy (Guo et al. 2017).

    As in Platt scaling, the targets are smoothed, so that a small validation set without an error
    does not drive every probability to 1.

    Args:
        logits: Validation logits, of shape [examples, labels].
        gold_ids: The id of each example's label.
    """
    example_count, label_count = logits.shape
    label_smoothing = 1 / (example_count + 2)
    targets = np.full(logits.shape, label_smoothing / (label_count - 1))
    targets[np.arange(example_count), gold_ids] = 1 - label_smoothing
    losses = [
        -(targets * _compute_log_probabilities(logits, temperature)).sum()
        for temperature in _TEMPERATURES
    ]
    best_index = np.argmin(losses)
    return TemperatureFit(float(_TEMPERATURES[best_index]), float(losses[best_index]))


def fit_temperature(logits: np.ndarray, gold_ids: np.ndarray) -> float:
    """Returns the temperature that `search_temperature` finds."""
    return search_temperature(logits, gold_ids).temperature


def compute_minimum_loss(logits: np.ndarray, gold_ids: np.ndarray) -> float:
    """Returns the loss that `search_temperature` finds."""
    return search_temperature(logits, gold_ids).loss


def compute_calibration_error(
    confidence: np.ndarray, is_correct: np.ndarray, bin_count: int = 10
) -> float:
    """Returns the mean gap between confidence and accuracy, over bins of equal width."""
    bin_indices = np.minimum(confidence * bin_count, bin_count - 1).astype(int)
    gaps = np.bincount(bin_indices, weights=confidence - is_correct)
    return float(np.abs(gaps).sum() / len(confidence))


def _compute_log_probabilities(logits: np.ndarray, temperature: float) -> np.ndarray:
    from scipy import special  # slow to import

    return special.log_softmax(logits.astype(np.float64) / temperature, axis=1)
