"""The pairwise ranking loss, the paper's Equation 1."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from keml_tf.config import CrcnnSettings


@tf_keras.saving.register_keras_serializable("keml_tf")
class RankingLoss(tf_keras.losses.Loss):
    """CR-CNN's loss (dos Santos, Xiang and Zhou, ACL 2015, Equation 1).

    It is `log(1 + exp(γ(m⁺ − s_y))) + log(1 + exp(γ(m⁻ + s_c)))`, where y is the true class and c
    the highest-scoring other one. `y_true` holds class indices, and `y_pred` the scores.

    Args:
        scale: γ, which magnifies a margin violation.
        positive_margin: m⁺, for the true class's score.
        negative_margin: m⁻, for the competing class's score.
        other_class: The index of the artificial class. It never competes, and its examples have
            only the second term.
        **kwargs: Passed to `tf_keras.losses.Loss`.

    Example:
        >>> round(float(RankingLoss()([0], [[2.5, -0.5]])), 3)
        1.386
    """

    def __init__(
        self,
        scale: float = CrcnnSettings.loss_scale,
        positive_margin: float = CrcnnSettings.positive_margin,
        negative_margin: float = CrcnnSettings.negative_margin,
        other_class: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scale = scale
        self.positive_margin = positive_margin
        self.negative_margin = negative_margin
        self.other_class = other_class

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        label_ids = tf.reshape(tf.cast(y_true, tf.int32), [-1])
        return self.compute_example_losses(label_ids, tf.convert_to_tensor(y_pred))

    def compute_example_losses(
        self, label_ids: tf.Tensor, scores: tf.Tensor, is_sampled: tf.Tensor | bool = True
    ) -> tf.Tensor:
        """Returns each example's loss; only the classes in the mask `is_sampled` compete."""
        other_class = -1 if self.other_class is None else self.other_class
        class_ids = tf.range(tf.shape(scores)[1])
        is_negative = (class_ids != label_ids[:, None]) & (class_ids != other_class) & is_sampled
        positive_scores = tf.gather(scores, label_ids, batch_dims=1)
        negative_scores = tf.reduce_max(tf.where(is_negative, scores, -1e9), axis=1)
        positive_losses = tf.nn.softplus(self.scale * (self.positive_margin - positive_scores))
        negative_losses = tf.nn.softplus(self.scale * (self.negative_margin + negative_scores))
        return tf.where(label_ids == other_class, 0.0, positive_losses) + negative_losses

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "scale": self.scale,
            "positive_margin": self.positive_margin,
            "negative_margin": self.negative_margin,
            "other_class": self.other_class,
        }


def select_negative_classes(
    label_ids: np.ndarray, other_class: int | None, sample_size: int, sort_keys: np.ndarray
) -> np.ndarray:
    """Returns a mask of each example's `sample_size` negative classes with the lowest keys."""
    class_ids = np.arange(sort_keys.shape[1])
    is_negative = (class_ids != label_ids[:, None]) & (class_ids != other_class)
    ranks = np.where(is_negative, sort_keys, np.inf).argsort(axis=1).argsort(axis=1)
    return is_negative & (ranks < sample_size)
