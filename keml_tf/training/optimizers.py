"""Optimizers and gradients. The `legacy` optimizers are the ones with fused kernels."""

from collections.abc import Sequence

import tensorflow as tf
import tf_keras
from tf_keras.mixed_precision import LossScaleOptimizer

type Optimizer = tf_keras.optimizers.legacy.Optimizer


def build_adam(compute_dtype: str = "float32") -> Optimizer:
    """Returns Adam, with dynamic loss scaling if the model's `compute_dtype` is float16."""
    optimizer = tf_keras.optimizers.legacy.Adam(epsilon=1e-8)
    return LossScaleOptimizer(optimizer) if compute_dtype == "float16" else optimizer


def build_sgd() -> Optimizer:
    """Returns SGD without momentum."""
    return tf_keras.optimizers.legacy.SGD()


def create_variables(optimizer: Optimizer, weights: Sequence[tf.Variable]) -> None:
    """Creates the optimizer's state. `tf.function` traces twice if its first trace does that."""
    if isinstance(optimizer, LossScaleOptimizer):
        optimizer = optimizer.inner_optimizer
    _ = optimizer.iterations  # reading the property creates the variable
    if isinstance(optimizer, tf_keras.optimizers.legacy.Adam):
        for slot_name in "m", "v":
            for weight in weights:
                optimizer.add_slot(weight, slot_name)


def compute_gradients(
    optimizer: Optimizer, tape: tf.GradientTape, loss: tf.Tensor, weights: Sequence[tf.Variable]
) -> list[tf.Tensor]:
    """Returns the gradients of `loss`, applying the optimizer's loss scaling if it has any."""
    if not isinstance(optimizer, LossScaleOptimizer):
        return tape.gradient(loss, weights)
    with tape:
        scaled_loss = optimizer.get_scaled_loss(loss)
    return optimizer.get_unscaled_gradients(tape.gradient(scaled_loss, weights))


def add_l2_gradient(gradient: tf.Tensor, weight: tf.Tensor, l2: float) -> tf.Tensor:
    """Adds the gradient of `l2 · ‖weight‖²`, which is cheaper than differentiating the penalty."""
    gradient = tf.convert_to_tensor(gradient)  # Adam's sparse update is several unfused passes
    return gradient + 2 * l2 * weight if l2 else gradient
