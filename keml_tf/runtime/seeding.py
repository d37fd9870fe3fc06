"""Random number streams and initializers that depend only on a seed and a purpose."""

import math
import random
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

type Seed = int | np.random.Generator | None


def create_rng(seed: int, purpose: str) -> np.random.Generator:
    """Returns an independent stream for each `purpose`, which stored runs depend on."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def resolve_rng(seed: Seed) -> np.random.Generator:
    """Returns a layer's stream. Without a seed, `tf_keras.utils.set_random_seed` determines it."""
    return np.random.default_rng(random.getrandbits(63) if seed is None else seed)


def serialize_seed(seed: Seed) -> int | None:
    """Returns the value of `seed` for a layer's config, which cannot hold a generator."""
    return seed if isinstance(seed, int) else None


def build_glorot_initializer(
    rng: np.random.Generator, fan_in: int, fan_out: int
) -> Callable[..., tf.Tensor]:
    """Returns an initializer that samples U(-r, r), with r = √(6 / (fan_in + fan_out))."""
    limit = math.sqrt(6 / (fan_in + fan_out))

    def sample_weights(shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, rng.integers(2**31, size=2), -limit, limit)

    return sample_weights
