"""Applies a network to any number of examples, in batches of bounded size on each replica."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keml_tf.runtime import hardware
from keml_tf.runtime.padding import pad_array
from keml_tf.runtime.replicas import Replicas

MAX_BATCH_SIZE = 256
MAX_BATCH_TOKEN_COUNT = 2048
MAX_GPU_BATCH_TOKEN_COUNT = 16_000  # a smaller batch leaves a GPU waiting for the host


class BatchedInference:
    """Wraps a function from a batch to (nested) tensors that have a row for each example."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._replicas = Replicas()
        self._step = self._replicas.trace_step(self._run_on_replicas)

    def __call__(
        self,
        build_batch: Callable[[np.ndarray], Any],
        example_indices: np.ndarray,
        token_counts: np.ndarray | None = None,
    ) -> Any:
        """Returns the function's outputs for `example_indices`, as arrays.

        With each example's `token_counts`, a batch is bounded by its tokens, so that long examples
        need no more memory than short ones.
        """
        if token_counts is None:
            step_ids = np.arange(len(example_indices)) // (MAX_BATCH_SIZE * self._replicas.count)
        else:
            has_gpu = bool(hardware.get_gpu_details())
            max_token_count = MAX_GPU_BATCH_TOKEN_COUNT if has_gpu else MAX_BATCH_TOKEN_COUNT
            step_ids = token_counts.cumsum() // (max_token_count * self._replicas.count)
        global_batches = np.split(example_indices, np.flatnonzero(np.diff(step_ids)) + 1)
        outputs = [self._run_step(build_batch, indices) for indices in global_batches]
        return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *outputs)

    def _run_step(self, build_batch: Callable[[np.ndarray], Any], indices: np.ndarray) -> Any:
        padded_shards, masks = [], []
        for shard in np.array_split(indices, self._replicas.count):
            padded_shards.append(pad_array(shard, indices[0]))
            masks.append(np.arange(len(padded_shards[-1])) < len(shard))
        is_example = np.concatenate(masks)
        batches = [build_batch(shard) for shard in self._replicas.select_local(padded_shards)]
        return tf.nest.map_structure(lambda output: output.numpy()[is_example], self._step(batches))

    def _run_on_replicas(self, batches: list[Any]) -> Any:
        function = self._replicas.compile_replica_function(self._function)
        outputs = self._replicas.run_function(function, batches)
        gather = self._replicas.strategy.gather
        return tf.nest.map_structure(lambda output: gather(output, axis=0), outputs)
