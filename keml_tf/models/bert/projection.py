"""The dense layer of a transformer block, with an optional low-rank adapter."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras


class Projection(tf_keras.layers.Layer):
    """Maps [tokens, input_size] to [tokens, output_size] by one plain matrix product.

    On a CPU, the gradient of `EinsumDense` transposes its operands, which costs a third of its
    speed. With an `adapter_rank`, the kernel is frozen and a low-rank update of it is trained
    (Hu et al., "LoRA: Low-Rank Adaptation of Large Language Models", 2022).
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        initializer: Any,
        adapter_rank: int = 0,
        use_gelu: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.use_gelu = use_gelu
        self.adapter_rank = adapter_rank
        # oneDNN multiplies a small batch by a wide matrix at half speed, so kernels are tall.
        self.is_output_major = output_size >= input_size
        shape = [output_size, input_size] if self.is_output_major else [input_size, output_size]
        self.kernel = self.add_weight(
            "kernel", shape, initializer=initializer, trainable=not adapter_rank
        )
        self.bias = self.add_weight("bias", [output_size], initializer="zeros")
        if adapter_rank:
            self.adapter_down = self.add_weight(
                "adapter_down", [adapter_rank, input_size], initializer="zeros"
            )
            self.adapter_up = self.add_weight(
                "adapter_up", [output_size, adapter_rank], initializer="zeros"
            )

    def initialize_adapter(self, rng: np.random.Generator) -> None:
        """Randomizes the down-projection. The up-projection is zero, so the output is unchanged."""
        shape = self.adapter_down.shape
        limit = 1 / math.sqrt(shape[1])
        self.adapter_down.assign(rng.uniform(-limit, limit, shape).astype(np.float32))

    def compute_merged_kernel(self) -> tf.Tensor:
        """Returns the kernel as [output_size, input_size], including the adapter's update."""
        kernel = self.kernel.value() if self.is_output_major else tf.transpose(self.kernel)
        if not self.adapter_rank:
            return kernel
        return kernel + tf.matmul(self.adapter_up, self.adapter_down)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        outputs = tf.matmul(inputs, self.kernel, transpose_b=self.is_output_major)
        if self.adapter_rank:
            bottleneck = tf.matmul(inputs, self.adapter_down, transpose_b=True)
            outputs = tf.add_n([outputs, tf.matmul(bottleneck, self.adapter_up, transpose_b=True)])
        # In float32, oneDNN's product with a fused bias takes a third longer on AVX2.
        allows_fusion = outputs.dtype != tf.float32
        if not allows_fusion:
            outputs = tf.ensure_shape(outputs, outputs.shape)  # stops the graph optimizer's fusion
        outputs = tf.nn.bias_add(outputs, self.bias)
        if not self.use_gelu:
            return outputs
        # oneDNN also fuses `tf.nn.gelu`, but not where its gradient is needed.
        if allows_fusion and not training:
            return tf.nn.gelu(outputs)
        return compute_gelu(outputs, training)


def compute_gelu(inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
    """Computes GELU with `erf`; `tf.nn.gelu` uses `erfc`, an eighth of a bfloat16 training step."""
    if training:
        return tf.custom_gradient(_compute_gelu_and_gradient)(inputs)
    outputs, _ = _compute_gelu_and_gradient(inputs)
    return outputs


def _compute_gelu_and_gradient(
    inputs: tf.Tensor,
) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    values = tf.cast(inputs, tf.float32)  # as 1 + erf cancels
    probabilities = 0.5 + 0.5 * tf.math.erf(values * math.sqrt(0.5))

    def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
        densities = tf.exp(-0.5 * tf.square(values)) * (1 / math.sqrt(2 * math.pi))
        return upstream * tf.cast(probabilities + values * densities, upstream.dtype)

    return inputs * tf.cast(probabilities, inputs.dtype), compute_gradient
