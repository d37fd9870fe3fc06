"""Algorithm 1, line 10: supervised training of the multi-way classifier."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from keml_tf.config import KemlSettings
from keml_tf.data.datasets import Dataset
from keml_tf.models.keml.relation_learner import build_relation_learner
from keml_tf.runtime import seeding
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.training import optimizers, schedules
from keml_tf.training.task import MetricValues, TrainingTask

WARMUP_FRACTION = 0.1


class FinetuneTask(TrainingTask):
    """Trains the Relation Learner on the stored `concepts` of each split."""

    def __init__(
        self,
        settings: KemlSettings,
        dataset: Dataset,
        concepts: Mapping[str, np.ndarray],
        prototypes: np.ndarray,
    ) -> None:
        self._dataset = dataset
        self._concepts = concepts
        self._label_ids = dataset.encode_labels(dataset.train)
        rng = seeding.create_rng(settings.later_seed, "finetune")
        epochs = schedules.build_downsampled_epochs(
            dataset.is_unrelated, settings.drop_random, settings.epochs, settings.batch_size, rng
        )
        rates = schedules.compute_linear_rates(settings.learning_rate, epochs, WARMUP_FRACTION)
        model = build_relation_learner(
            settings, prototypes, len(dataset.labels), precision=settings.precision
        )
        schedule = schedules.Schedule(epochs, rates)
        super().__init__(model, optimizers.build_adam(), schedule, l2=settings.l2, keep_best=True)
        self._inference = BatchedInference(model)

    def build_batch(self, example_indices: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        return self._concepts["train"][example_indices], self._label_ids[example_indices]

    def compute_losses(self, batch: tuple[tf.Tensor, tf.Tensor]) -> MetricValues:
        concepts, label_ids = batch
        logits = self.model(concepts, training=True)
        return {"loss": tf.nn.sparse_softmax_cross_entropy_with_logits(label_ids, logits)}

    def compute_validation_logits(self) -> np.ndarray:
        """Returns the current model's logits of the validation set."""
        concepts = self._concepts["val"]
        return self._inference(lambda indices: concepts[indices], np.arange(len(concepts)))

    def compute_validation_f1(self) -> float:
        return self._dataset.compute_validation_f1(self.compute_validation_logits().argmax(axis=1))
