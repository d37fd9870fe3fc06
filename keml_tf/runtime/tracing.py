"""`tf.function`s that are traced once, whatever the batch's shape."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


class CachedConcreteFunction:
    """A function of (nested) arrays, traced on its first call with the variable dimensions unknown.

    A float array's first dimension counts examples or tokens, and layers need the others to be
    static. Other arrays hold ids, and all their dimensions vary.
    """

    def __init__(self, function: Callable[..., Any], jit_compile: bool = False) -> None:
        self._function = build_tf_function(function, jit_compile)
        self._tracing_lock = threading.Lock()
        self.concrete_function: Any = None

    def __call__(self, *arguments: Any) -> Any:
        with self._tracing_lock:
            if self.concrete_function is None:
                signature = tf.nest.map_structure(_build_tensor_spec, arguments)
                self.concrete_function = self._function.get_concrete_function(*signature)
        return self.concrete_function(*tf.nest.map_structure(tf.constant, arguments))


def build_tf_function(function: Callable[..., Any], jit_compile: bool) -> Any:
    """Wraps `function` in a `tf.function` with a trace cache of its own and without AutoGraph."""
    return tf.function(lambda *inputs: function(*inputs), autograph=False, jit_compile=jit_compile)


def _build_tensor_spec(array: np.ndarray) -> tf.TensorSpec:
    is_float = array.dtype.kind == "f"
    shape = [size if axis and is_float else None for axis, size in enumerate(array.shape)]
    return tf.TensorSpec(shape, array.dtype)
