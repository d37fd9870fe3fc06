"""Gives each replica of the current strategy an input of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keml_tf.runtime import hardware
from keml_tf.runtime.tracing import CachedConcreteFunction, build_tf_function


class Replicas:
    """The replicas of the strategy in whose scope the object is created."""

    def __init__(self) -> None:
        self.strategy = tf.distribute.get_strategy()
        self.count = self.strategy.num_replicas_in_sync
        replica_ids = self._distribute(lambda replica_id: replica_id)
        self._local_ids = self.strategy.experimental_local_results(replica_ids)
        self._uses_xla = hardware.is_xla_enabled()  # the replicas' threads lack this context

    def select_local[T](self, replica_items: Sequence[T]) -> list[T]:
        """Returns the items of the replicas that this process runs."""
        return [replica_items[replica_id] for replica_id in self._local_ids]

    def run_function(self, function: Callable[[Any], Any], local_inputs: Sequence[Any]) -> Any:
        """Runs `function` on each replica's input. Call it inside a graph."""
        inputs = self._distribute(
            lambda replica_id: local_inputs[self._local_ids.index(replica_id)]
        )
        # Given a `tf.function`, the strategy would move all replicas' work into it.
        return self.strategy.run(lambda replica_input: function(replica_input), (inputs,))

    def trace_step(self, step: Callable[..., Any]) -> CachedConcreteFunction:
        """Traces a cross-replica step, which XLA can compile only if there is one replica."""
        return CachedConcreteFunction(step, self._uses_xla and self.count == 1)

    def compile_replica_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Compiles the part of a step that each of several replicas computes independently."""
        if self._uses_xla and self.count > 1:
            return build_tf_function(function, jit_compile=True)
        return function

    def _distribute(self, get_value: Callable[[int], Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: get_value(context.replica_id_in_sync_group)
        )
