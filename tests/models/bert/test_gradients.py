import numpy as np
import pytest
import tensorflow as tf
import torch

from keml_tf.models.bert import projection
from keml_tf.models.bert.layer_norm import LayerNorm

RNG = np.random.default_rng(0)
INPUTS, UPSTREAM = 3 * RNG.normal(size=(2, 5, 8)).astype(np.float32)
GAMMA, BETA = RNG.normal(size=(2, 8)).astype(np.float32)


def assert_equals_pytorch(function, weights, reference):
    inputs = tf.Variable(INPUTS)
    with tf.GradientTape() as tape:
        outputs = function(inputs.value())
    gradients = tape.gradient(outputs, [inputs, *weights], tf.constant(UPSTREAM))
    tensors = [torch.tensor(value.numpy(), requires_grad=True) for value in [inputs, *weights]]
    expected = reference(*tensors)
    expected.backward(torch.tensor(UPSTREAM))
    np.testing.assert_allclose(outputs, expected.detach(), atol=1e-5)
    for gradient, tensor in zip(gradients, tensors, strict=True):
        np.testing.assert_allclose(gradient, tensor.grad, atol=1e-5)


@pytest.mark.parametrize("training", [False, True])
def test_layer_norm_and_its_gradients_equal_pytorch(training):
    layer = LayerNorm(8, epsilon=0.1)
    layer.set_weights([GAMMA, BETA])
    assert_equals_pytorch(
        lambda inputs: layer(inputs, training=training),
        layer.weights,
        lambda inputs, gamma, beta: torch.layer_norm(inputs, [8], gamma, beta, 0.1),
    )


@pytest.mark.parametrize("training", [False, True])
def test_gelu_and_its_gradient_equal_pytorch(training):
    assert_equals_pytorch(
        lambda inputs: projection.compute_gelu(inputs, training), [], torch.nn.functional.gelu
    )
