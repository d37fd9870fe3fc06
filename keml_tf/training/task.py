"""The interface between a training stage and the training loop."""

import abc
import sys
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
import tf_keras

from keml_tf.training import optimizers
from keml_tf.training.schedules import Schedule

type MetricValues = dict[str, tf.Tensor]


class TrainingTask(abc.ABC):
    """A model with its optimizer, its schedule, its batches and its loss.

    A subclass implements `build_batch` and either `compute_losses` or `compute_gradients`.

    Args:
        model: The model whose trainable weights are updated.
        optimizer: Its learning rate is overwritten by the schedule's in each step.
        schedule: The examples and the learning rate of each step.
        l2: A step minimizes the mean loss plus `l2 · ‖weights‖²`.
        sparse_table: An embedding table that is exempt from `l2`, so that a step updates only the
            rows that it reads.
        keep_best: End with the weights of the epoch with the best validation F1, not the last.
    """

    progress_unit: ClassVar[str] = "examples"  # what the schedule's indices count
    max_micro_batch_size: ClassVar[int] = sys.maxsize

    def __init__(
        self,
        model: tf_keras.Model,
        optimizer: optimizers.Optimizer,
        schedule: Schedule,
        *,
        l2: float = 0.0,
        sparse_table: tf.Variable | None = None,
        keep_best: bool = False,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.schedule = schedule
        self.l2 = l2
        self.sparse_table = sparse_table
        self.keep_best = keep_best

    @abc.abstractmethod
    def build_batch(self, example_indices: np.ndarray, step: int) -> Any:
        """Returns the (nested) arrays of one micro-batch of `step`, which counts from 1."""

    def compute_losses(self, batch: Any) -> MetricValues:
        """Returns each example's `loss`, and any other value to chart. Runs inside a graph."""
        raise NotImplementedError

    def compute_gradients(
        self, batch: Any, sample_weights: tf.Tensor
    ) -> tuple[list[tf.Tensor], MetricValues]:
        """Returns the weighted sums of the examples' gradients and metrics. Runs inside a graph."""
        with tf.GradientTape() as tape:
            sums = {
                name: tf.reduce_sum(sample_weights * values)
                for name, values in self.compute_losses(batch).items()
            }
        weights = self.model.trainable_weights
        return optimizers.compute_gradients(self.optimizer, tape, sums["loss"], weights), sums

    def compute_step_metrics(self, step: int) -> MetricValues:
        """Returns further metrics, computed after the update of `step`."""
        return {}

    def compute_validation_f1(self) -> float | None:
        """Returns the validation F1 of the current weights, or None if the task has none."""
        return None
