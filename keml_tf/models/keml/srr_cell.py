"""Single Relation Recognition cells (the paper's Figure 2), one for each relation.

Shapes: r relations, b pairs, d the size of a concept vector. Each cell has weights of its own;
they are stacked, so that all cells run as one batched matrix product.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from numpy.typing import ArrayLike

from keml_tf.runtime import seeding

type Parameters = Mapping[str, tf.Tensor]  # a value for each trainable weight, by its stored name


def multiply_matrices(vectors: tf.Tensor, kernel: tf.Tensor, dtype: str) -> tf.Tensor:
    """Returns `vectors @ kernel` in float32, having computed it in `dtype`."""
    return tf.cast(tf.cast(vectors, dtype) @ tf.cast(kernel, dtype), tf.float32)


class _StackedDense(tf_keras.layers.Layer):
    """tanh((v ⊕ prototype)·W + b), or tanh(v·W + b), with a W and a b for each relation."""

    def __init__(
        self, shape: Sequence[int], uses_prototype: bool, rng: np.random.Generator, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        relation_count, size = shape
        fan_in = 2 * size if uses_prototype else size
        initializer = seeding.build_glorot_initializer(rng, fan_in, size)
        self._stored_names: list[str] = []

        def create_weight(name: str, row_count: int, initializer: Any) -> tf.Variable:
            self._stored_names.append(f"{self.name}/{name}")
            return self.add_weight(
                self._stored_names[-1],
                [relation_count, row_count, size],
                initializer=initializer,
                experimental_autocast=False,
            )

        self.kernel = create_weight("kernel", size, initializer)
        self.bias = create_weight("bias", 1, "zeros")
        if uses_prototype:
            # The lower half of W: its product is the same for every pair, and is computed once.
            self.prototype_kernel = create_weight("prototype_kernel", size, initializer)

    def get_named_weights(self) -> dict[str, tf.Variable]:
        return dict(zip(self._stored_names, self.weights, strict=True))

    def apply_parameters(
        self, parameters: Parameters, vectors: tf.Tensor, prototypes: tf.Tensor | None = None
    ) -> tf.Tensor:
        offset = parameters[f"{self.name}/bias"]  # [r, 1, d]
        if prototypes is not None:
            offset = offset + prototypes[:, None] @ parameters[f"{self.name}/prototype_kernel"]
        kernel = parameters[f"{self.name}/kernel"]
        return tf.tanh(multiply_matrices(vectors, kernel, self.compute_dtype) + offset)


@tf_keras.saving.register_keras_serializable("keml_tf")
class SrrCell(tf_keras.layers.Layer):
    """KEML's Single Relation Recognition cells, one for each relation prototype.

    For each relation, U1 infers y from x and the prototype, and U3 compares that with y; U2 and U4
    do the same in the other direction (Wang et al., AAAI 2021, Figure 2). The input is `[x, y]`,
    each [batch, d]. The output is every relation's U3 and then every U4, float32 [batch, 2·r·d].

    Args:
        prototypes: [r, d], each relation's mean offset x − y. They are not trained.
        seed: An integer or a NumPy generator for the initial weights.
        **kwargs: Passed to `tf_keras.layers.Layer`. A mixed `dtype` policy applies to the matrix
            products only.

    Example:
        >>> x = y = np.ones((4, 8), "float32")
        >>> SrrCell(np.zeros((3, 8)))([x, y]).shape
        TensorShape([4, 48])
    """

    def __init__(self, prototypes: ArrayLike, seed: seeding.Seed = None, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        values = np.asarray(prototypes, np.float32)
        if values.ndim != 2:
            raise ValueError(f"prototypes must have the shape [r, d], not {values.shape}.")
        self.seed = seeding.serialize_seed(seed)
        self.prototypes = tf.Variable(values, trainable=False, name="prototypes")
        rng = seeding.resolve_rng(seed)

        def build_dense(name: str, uses_prototype: bool) -> _StackedDense:
            return _StackedDense(
                values.shape, uses_prototype, rng, name=name, dtype=self.dtype_policy
            )

        self.infer_object = build_dense("infer_object", uses_prototype=True)  # U1
        self.infer_subject = build_dense("infer_subject", uses_prototype=True)  # U2
        self.judge_object = build_dense("judge_object", uses_prototype=False)  # U3
        self.judge_subject = build_dense("judge_subject", uses_prototype=False)  # U4

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        x, y = (tf.cast(concepts, tf.float32) for concepts in inputs)
        return self.apply_parameters(self.get_named_weights(), x, y)

    def apply_parameters(self, parameters: Parameters, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """Like `call`, with `parameters` in place of the weights, as meta-learning needs."""
        inferred_y = self.infer_object.apply_parameters(parameters, x, self.prototypes)  # [r, b, d]
        y_features = self.judge_object.apply_parameters(parameters, inferred_y - y)
        inferred_x = self.infer_subject.apply_parameters(parameters, y, self.prototypes)
        x_features = self.judge_subject.apply_parameters(parameters, inferred_x - x)
        return tf.concat(tf.unstack(y_features) + tf.unstack(x_features), axis=-1)

    def get_named_weights(self) -> dict[str, tf.Variable]:
        """Returns all variables under their stored names."""
        weights: dict[str, tf.Variable] = {}
        for dense in self.infer_object, self.infer_subject, self.judge_object, self.judge_subject:
            weights |= dense.get_named_weights()
        return weights | {"prototypes": self.prototypes}

    def get_config(self) -> dict[str, Any]:
        prototypes = self.prototypes.numpy().tolist()
        return super().get_config() | {"prototypes": prototypes, "seed": self.seed}
