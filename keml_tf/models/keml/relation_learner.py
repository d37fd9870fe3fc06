"""The Relation Learner's network: SRR cells, a dense layer with skip connections, and a head."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from numpy.typing import ArrayLike

from keml_tf.config import KemlSettings
from keml_tf.models.keml.srr_cell import Parameters, SrrCell, multiply_matrices
from keml_tf.runtime import hardware, seeding
from keml_tf.runtime.dropout import StatelessDropout


@tf_keras.saving.register_keras_serializable("keml_tf")
class RelationLearner(tf_keras.Model):
    """KEML's Relation Learner (Wang et al., AAAI 2021), from concept vectors to logits.

    The input is [batch, 2, d], the vectors of x and y. A `tanh` layer reads the SRR cells' output
    with x and y, and a linear head gives float32 logits [batch, output_count].

    Args:
        prototypes: [r, d], each relation's mean offset x − y.
        output_count: The number of logits.
        hidden_size: The units of the `tanh` layer; d by default.
        use_srr_cells: If false, that layer reads only x ⊕ y, as the paper's LKB-BERT baseline does.
        dropout: The dropout rate on the concept vectors.
        head_name: Prefixes the names of the head's variables.
        seed: An integer or a NumPy generator for the initial weights.
        **kwargs: Passed to `tf_keras.Model`. A mixed `dtype` policy applies to the large matrix
            products only.

    Example:
        >>> model = RelationLearner(np.zeros((3, 8)), output_count=4)
        >>> model(np.ones((5, 2, 8), "float32")).shape
        TensorShape([5, 4])
    """

    def __init__(
        self,
        prototypes: ArrayLike,
        output_count: int,
        hidden_size: int | None = None,
        use_srr_cells: bool = True,
        dropout: float = 0.0,
        head_name: str = "label_head",
        seed: seeding.Seed = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs, autocast=False)
        self.prototypes = np.asarray(prototypes, np.float32)
        self.head_name = head_name
        self.seed = seeding.serialize_seed(seed)
        rng = seeding.resolve_rng(seed)
        self.cells = SrrCell(prototypes, rng, dtype=self.dtype_policy) if use_srr_cells else None
        self.dropout = StatelessDropout(dropout, stream_index=0, dtype="float32")

        def create_dense(name: str, input_size: int, units: int) -> tuple[tf.Variable, tf.Variable]:
            initializer = seeding.build_glorot_initializer(rng, input_size, units)
            options = {"experimental_autocast": False}
            return (
                self.add_weight(
                    f"{name}/kernel", [input_size, units], initializer=initializer, **options
                ),
                self.add_weight(f"{name}/bias", [units], initializer="zeros", **options),
            )

        relation_count, concept_size = self.prototypes.shape
        feature_count = 2 * concept_size * (1 + relation_count if use_srr_cells else 1)
        hidden_size = hidden_size or concept_size
        self.dense_kernel, self.dense_bias = create_dense("dense", feature_count, hidden_size)
        self.head_kernel, self.head_bias = create_dense(head_name, hidden_size, output_count)

    def call(self, concepts: tf.Tensor, training: bool = False) -> tf.Tensor:
        concepts = self.dropout(concepts, training=training)
        logits, _ = self.apply_parameters(self.get_named_weights(), concepts)
        return logits

    def apply_parameters(
        self, parameters: Parameters, concepts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the logits and the hidden layer, with `parameters` in place of the weights."""
        x, y = tf.unstack(concepts, 2, axis=1)
        features = [x, y]
        if self.cells:
            features.insert(0, self.cells.apply_parameters(parameters, x, y))
        kernel, bias = parameters["dense/kernel"], parameters["dense/bias"]
        hidden = multiply_matrices(tf.concat(features, axis=-1), kernel, self.compute_dtype)
        # This stops the graph optimizer's fusion with the bias, which is slower; see `Projection`.
        hidden = tf.tanh(tf.ensure_shape(hidden, hidden.shape) + bias)
        logits = hidden @ parameters[f"{self.head_name}/kernel"]
        return logits + parameters[f"{self.head_name}/bias"], hidden

    def get_body_weights(self) -> dict[str, tf.Variable]:
        """Returns the variables that meta-learning passes on to fine-tuning: all but the head's."""
        cell_weights = self.cells.get_named_weights() if self.cells else {}
        return cell_weights | {"dense/kernel": self.dense_kernel, "dense/bias": self.dense_bias}

    def get_named_weights(self) -> dict[str, tf.Variable]:
        """Returns all variables under their stored names."""
        return self.get_body_weights() | {
            f"{self.head_name}/kernel": self.head_kernel,
            f"{self.head_name}/bias": self.head_bias,
        }

    def get_config(self) -> dict[str, Any]:
        hidden_size, output_count = self.head_kernel.shape
        return {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "prototypes": self.prototypes.tolist(),
            "output_count": output_count,
            "hidden_size": hidden_size,
            "use_srr_cells": self.cells is not None,
            "dropout": self.dropout.rate,
            "head_name": self.head_name,
            "seed": self.seed,
        }


def build_relation_learner(
    settings: KemlSettings,
    prototypes: np.ndarray,
    output_count: int,
    head_name: str = "label_head",
    precision: str = "float32",
) -> RelationLearner:
    """Returns the Relation Learner of a run. It never uses float16, which needs loss scaling."""
    is_bfloat16 = hardware.resolve_precision(precision) == "bfloat16"
    return RelationLearner(
        prototypes,
        output_count,
        hidden_size=settings.hidden_size,
        use_srr_cells=settings.system != "lkb-bert",
        dropout=settings.dropout,
        head_name=head_name,
        seed=seeding.create_rng(settings.later_seed, "relation learner"),
        dtype="mixed_bfloat16" if is_bfloat16 else "float32",
    )


def compute_prototypes(
    offsets: np.ndarray, label_ids: np.ndarray, relation_ids: np.ndarray
) -> np.ndarray:
    """Returns the mean of the offsets x − y for each of `relation_ids`: [relations, d]."""
    return np.stack([offsets[label_ids == relation].mean(axis=0) for relation in relation_ids])
