"""The examples, the learning rate and the averaging coefficient of each training step."""

import dataclasses
import math

import numpy as np

type Epochs = list[list[np.ndarray]]  # for each epoch and each step, the examples' indices


@dataclasses.dataclass(frozen=True)
class Schedule:
    """All that varies by step, fixed before training so that a resumed run repeats it."""

    epochs: Epochs
    learning_rates: np.ndarray  # [steps]
    # [steps]: the current weights' coefficient in an average that replaces them after training.
    averaging_coefficients: np.ndarray | None = None

    @property
    def batches(self) -> list[np.ndarray]:
        return [batch for epoch in self.epochs for batch in epoch]


def shuffle_into_batches(
    example_indices: np.ndarray, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Returns one epoch in batches of nearly equal size, so that the last one isn't tiny."""
    batch_count = math.ceil(len(example_indices) / batch_size)
    return np.array_split(rng.permutation(example_indices), batch_count)


def downsample_indices(
    is_droppable: np.ndarray, drop_fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Returns all indices except a random `drop_fraction` of those where `is_droppable` holds."""
    candidates = np.flatnonzero(is_droppable)
    dropped = rng.choice(candidates, int(drop_fraction * len(candidates)), replace=False)
    return np.setdiff1d(np.arange(len(is_droppable)), dropped)


def build_downsampled_epochs(
    is_droppable: np.ndarray,
    drop_fraction: float,
    epoch_count: int,
    batch_size: int,
    rng: np.random.Generator,
) -> Epochs:
    """Returns shuffled epochs, each of which drops another sample of the droppable examples."""
    return [
        shuffle_into_batches(downsample_indices(is_droppable, drop_fraction, rng), batch_size, rng)
        for _ in range(epoch_count)
    ]


def count_steps(epochs: Epochs) -> int:
    """Returns the number of batches in all epochs."""
    return sum(len(epoch) for epoch in epochs)


def compute_linear_rates(peak_rate: float, epochs: Epochs, warmup_fraction: float) -> np.ndarray:
    """Returns rates that rise linearly for `warmup_fraction` of the steps, then decay towards 0."""
    step_count = count_steps(epochs)
    knots = [0, warmup_fraction * step_count, step_count + 1]
    return np.interp(np.arange(1, step_count + 1), knots, [0, peak_rate, 0])


def compute_inverse_epoch_rates(initial_rate: float, epochs: Epochs) -> np.ndarray:
    """Returns `initial_rate / epoch` for each step, with epochs numbered from 1."""
    epoch_rates = initial_rate / np.arange(1, len(epochs) + 1)
    return np.repeat(epoch_rates, [len(epoch) for epoch in epochs])


def compute_ema_coefficients(decay: float, epochs: Epochs) -> np.ndarray:
    """Returns the moving-average coefficient of each step, `max(1 - decay, 1 / step)`."""
    steps = np.arange(1, count_steps(epochs) + 1)
    return np.maximum(1 - decay, 1 / steps)  # 1 / step removes the bias to the initial weights


def compute_tail_average_coefficients(
    tail_fraction: float, epochs: Epochs, sample_count: int = 16
) -> np.ndarray:
    """Returns coefficients for the mean of about `sample_count` steps in the last `tail_fraction`.

    Averaging every step would add a third to the training time. Before the tail, the average
    tracks the weights, so that it can be validated.
    """
    remaining_steps = np.arange(count_steps(epochs))[::-1]
    tail_length = tail_fraction * len(remaining_steps)
    is_sample = remaining_steps % max(1, int(tail_length / sample_count)) == 0
    return is_sample / np.maximum(1, np.cumsum(is_sample & (remaining_steps < tail_length)))
