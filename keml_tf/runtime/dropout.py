"""Dropout whose masks depend only on the seed and the step, so that resuming changes nothing."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import tf_keras

from keml_tf.runtime.seeding import create_rng

_SEED_AND_COUNTER = contextvars.ContextVar[tuple[int, tf.Tensor] | None]("dropout", default=None)


@contextlib.contextmanager
def seed_dropout(seed: int, counter: tf.Tensor) -> Iterator[None]:
    """Makes the masks of `StatelessDropout` layers a function of `seed` and the int64 `counter`."""
    token = _SEED_AND_COUNTER.set((seed, counter))
    try:
        yield
    finally:
        _SEED_AND_COUNTER.reset(token)


class StatelessDropout(tf_keras.layers.Layer):
    """Stateless dropout inside `seed_dropout`, and ordinary dropout elsewhere, as under `fit`.

    Args:
        rate: The probability of dropping a value.
        stream_index: Selects the layer's random stream, and must be unique in its model.
    """

    def __init__(self, rate: float, stream_index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.stream_index = stream_index

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self.rate:
            return inputs
        if (seed_and_counter := _SEED_AND_COUNTER.get()) is None:
            return tf.nn.dropout(inputs, self.rate)
        seed, counter = seed_and_counter
        layer_seed = create_rng(seed, "dropout").integers(2**62, size=self.stream_index + 1)[-1]
        key = tf.stack([tf.constant(layer_seed, tf.int64), counter])
        return tf.nn.experimental.stateless_dropout(inputs, self.rate, key)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rate": self.rate, "stream_index": self.stream_index}
