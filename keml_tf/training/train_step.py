"""One update of a task's weights, on any number of replicas and with gradient accumulation.

A batch is split into a micro-batch for each replica and accumulation round. Every example has the
same weight, so the sum over the micro-batches is the batch's gradient, however uneven they are.
"""

import collections
import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keml_tf.runtime import hardware
from keml_tf.runtime.dropout import seed_dropout
from keml_tf.runtime.padding import pad_array
from keml_tf.runtime.replicas import Replicas
from keml_tf.training import optimizers
from keml_tf.training.task import MetricValues, TrainingTask


class MicroBatch(NamedTuple):
    inputs: Any
    sample_weights: np.ndarray  # [examples]: 0 for padding
    counter: np.ndarray  # unique in the task; selects the dropout masks


class TrainStep:
    """Applies a task's updates, and maintains `averaged_weights` if its schedule asks for them."""

    def __init__(self, task: TrainingTask, seed: int = 0, accumulation: int = 1) -> None:
        self._task = task
        self._seed = seed
        self._weights = task.model.trainable_weights
        self._step_count = len(task.schedule.batches)
        with hardware.declare_step_count(self._step_count):
            self._replicas = Replicas()
        max_batch_size = max(len(batch) for batch in task.schedule.batches)
        replica_batch_size = math.ceil(max_batch_size / self._replicas.count)
        self._round_count = max(
            min(accumulation, replica_batch_size),
            math.ceil(replica_batch_size / task.max_micro_batch_size),
        )
        # Reading the property creates the variable, which cannot be mirrored inside a graph.
        self._learning_rate = task.optimizer.learning_rate
        optimizers.create_variables(task.optimizer, self._weights)
        self._gradient_sums: list[tf.Variable] = []
        if self._round_count > 1:
            self._gradient_sums = [_create_local_zeros(weight) for weight in self._weights]
        self.averaged_weights: list[tf.Variable] = []
        if task.schedule.averaging_coefficients is not None:
            self.averaged_weights = [tf.Variable(weight) for weight in self._weights]
        self._accumulate_step = self._replicas.trace_step(self._accumulate_gradients)
        self._update_step = self._replicas.trace_step(self._update_weights)
        self._average_step = self._replicas.trace_step(self._update_average)

    def __call__(self, example_indices: np.ndarray, step: int) -> MetricValues:
        """Runs `step`, which counts from 1. Returns the batch's mean metrics, on the device."""
        schedule, replica_count = self._task.schedule, self._replicas.count
        shards = np.array_split(example_indices, self._round_count * replica_count)
        learning_rate = np.asarray(schedule.learning_rates[step - 1], np.float32)

        def build_micro_batch(shard_index: int) -> MicroBatch:
            shard = shards[shard_index]
            sample_weights = np.full(len(shard), 1 / len(example_indices), np.float32)
            return MicroBatch(
                inputs=self._task.build_batch(pad_array(shard, example_indices[0]), step),
                sample_weights=pad_array(sample_weights, 0),
                counter=np.array((step - 1) * len(shards) + shard_index),
            )

        round_metrics = collections.defaultdict(list)
        for start in range(0, len(shards), replica_count):
            shard_indices = self._replicas.select_local(range(start, start + replica_count))
            with hardware.declare_step_count(self._step_count):  # pads if the step is compiled
                micro_batches = [build_micro_batch(index) for index in shard_indices]
            if start + replica_count < len(shards):
                metrics = self._accumulate_step(micro_batches)
            else:
                metrics = self._update_step(micro_batches, learning_rate)
            for name, value in metrics.items():
                round_metrics[name].append(value)
        coefficients = schedule.averaging_coefficients
        if coefficients is not None and coefficients[step - 1]:
            self._average_step(np.asarray(coefficients[step - 1], np.float32))
        return {name: tf.add_n(values) for name, values in round_metrics.items()}

    def _accumulate_gradients(self, micro_batches: list[MicroBatch]) -> MetricValues:
        def accumulate_on_replica(micro_batch: MicroBatch) -> MetricValues:
            gradients, metrics = self._compute_gradients(micro_batch)
            for gradient_sum, gradient in zip(self._gradient_sums, gradients, strict=True):
                gradient_sum.assign_add(gradient)
            return metrics

        return self._run_on_replicas(accumulate_on_replica, micro_batches)

    def _update_weights(
        self, micro_batches: list[MicroBatch], learning_rate: tf.Tensor
    ) -> MetricValues:
        task = self._task
        l2 = task.l2 / self._replicas.count  # the optimizer sums over the replicas

        def update_on_replica(micro_batch: MicroBatch) -> MetricValues:
            gradients, metrics = self._compute_gradients(micro_batch)
            for index, gradient_sum in enumerate(self._gradient_sums):
                gradients[index] = gradient_sum + gradients[index]
                gradient_sum.assign(tf.zeros_like(gradient_sum))
            for index, weight in enumerate(self._weights):
                if weight is not task.sparse_table:
                    gradients[index] = optimizers.add_l2_gradient(gradients[index], weight, l2)
            task.optimizer.apply_gradients(zip(gradients, self._weights, strict=True))
            return metrics

        self._learning_rate.assign(learning_rate)
        return self._run_on_replicas(update_on_replica, micro_batches)

    def _update_average(self, coefficient: tf.Tensor) -> None:
        for average, weight in zip(self.averaged_weights, self._weights, strict=True):
            self._replicas.strategy.extended.update(
                average, lambda old, new: old.assign_add(coefficient * (new - old)), (weight,)
            )

    def _compute_gradients(self, micro_batch: MicroBatch) -> tuple[list[tf.Tensor], MetricValues]:
        """Returns this replica's gradients, and the metrics summed over all replicas."""

        def compute_on_replica(micro_batch: MicroBatch) -> tuple[list[tf.Tensor], MetricValues]:
            with seed_dropout(self._seed, micro_batch.counter):
                return self._task.compute_gradients(micro_batch.inputs, micro_batch.sample_weights)

        function = self._replicas.compile_replica_function(compute_on_replica)
        gradients, metrics = function(micro_batch)
        return gradients, tf.distribute.get_replica_context().all_reduce("sum", metrics)

    def _run_on_replicas(self, function: Any, micro_batches: list[MicroBatch]) -> MetricValues:
        metrics = self._replicas.run_function(function, micro_batches)
        return self._replicas.strategy.experimental_local_results(metrics)[0]


def _create_local_zeros(weight: tf.Variable) -> tf.Variable:
    """Returns a variable of the shape of `weight`, of which each replica updates its own copy."""
    return tf.Variable(
        tf.zeros(weight.shape),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )
