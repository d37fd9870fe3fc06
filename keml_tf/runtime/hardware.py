"""What the hardware decides: XLA compilation and the numeric precision."""

import contextlib
import contextvars
import functools
import os
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from keml_tf.errors import UserError

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16", "float16": "mixed_float16"}
_FIRST_FLOAT16_GENERATION, _FIRST_BFLOAT16_GENERATION = 7, 8  # major compute capability
# On an H100, compiling an encoder's step takes about 40 seconds and saves about 40 ms a step.
# The factor of two allows for more batch shapes.
MIN_XLA_STEP_COUNT = 2000
_step_count = contextvars.ContextVar("step_count", default=0)


@contextlib.contextmanager
def declare_step_count(step_count: int) -> Iterator[None]:
    """Tells `is_xla_enabled` how often the step that is built or run in this block repeats."""
    with _step_count.set(step_count):
        yield


def is_xla_enabled() -> bool:
    """Returns whether XLA compiles the current step. On a CPU, oneDNN's kernels are faster."""
    choice = os.environ.get("KEML_XLA", "")
    if choice not in ("", "0", "1"):
        raise UserError(f"KEML_XLA must be 0 or 1, not {choice!r}.")
    if choice:
        return choice == "1"
    return _step_count.get() >= MIN_XLA_STEP_COUNT and bool(get_gpu_details())


def resolve_precision(requested: str) -> str:
    """Resolves `auto` to the fastest format that the hardware multiplies natively."""
    if requested != "auto":
        return requested
    if not get_gpu_details():
        return "bfloat16" if has_cpu_bfloat16() else "float32"
    generation = min(gpu.get("compute_capability", (0, 0))[0] for gpu in get_gpu_details())
    if generation >= _FIRST_BFLOAT16_GENERATION:
        return "bfloat16"
    return "float16" if generation >= _FIRST_FLOAT16_GENERATION else "float32"


def get_dtype_policy(precision: str) -> str:
    """Returns the name of the Keras dtype policy for a value of `--precision`."""
    return _POLICIES[resolve_precision(precision)]


@functools.cache
def measure_multiplication_rate(precision: str) -> float:
    """Returns the multiply-adds per second of a large matrix product."""
    size = 4096 if get_gpu_details() else 768
    matrix = tf.ones([size, size], resolve_precision(precision))
    seconds = timeit.repeat(lambda: tf.matmul(matrix, matrix)[0, 0].numpy(), number=1, repeat=5)
    return size**3 / min(seconds)


@functools.cache
def get_gpu_details() -> list[dict]:
    """Returns TensorFlow's description of each visible GPU."""
    gpus = tf.config.get_visible_devices("GPU")
    return [tf.config.experimental.get_device_details(gpu) for gpu in gpus]


@functools.cache
def has_cpu_bfloat16() -> bool:
    """Returns whether the CPU multiplies bfloat16 natively. Without oneDNN it is emulated."""
    if sys.platform != "linux" or os.environ["TF_ENABLE_ONEDNN_OPTS"] != "1":
        return False
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
