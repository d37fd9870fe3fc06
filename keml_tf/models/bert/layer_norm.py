"""Layer normalization with a closed-form gradient."""

from collections.abc import Callable

import tensorflow as tf
import tf_keras


class LayerNorm(tf_keras.layers.LayerNormalization):
    """Normalizes the rows of a matrix, in float32 under every policy.

    At BERT's `epsilon`, Keras has no fused kernel, and differentiates some twenty operations.
    """

    def __init__(self, size: int, epsilon: float) -> None:
        super().__init__(epsilon=epsilon, dtype="float32")
        self.build([None, size])

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        arguments = inputs, self.gamma.value(), self.beta.value()
        if training:
            return tf.custom_gradient(self._normalize)(*arguments)
        outputs, _ = self._normalize(*arguments)  # an exported graph needs no gradient function
        return outputs

    def _normalize(
        self, inputs: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, ...]]]:
        centered = inputs - _average_rows(inputs)
        inverse_stddev = tf.math.rsqrt(_average_rows(tf.square(centered)) + self.epsilon)
        normalized = centered * inverse_stddev

        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            scaled = upstream * gamma
            projection = _average_rows(scaled) + normalized * _average_rows(scaled * normalized)
            return (
                (scaled - projection) * inverse_stddev,
                tf.reduce_sum(upstream * normalized, axis=0),
                tf.reduce_sum(upstream, axis=0),
            )

        return tf.nn.bias_add(normalized * gamma, beta), compute_gradients


def _average_rows(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=1, keepdims=True)
