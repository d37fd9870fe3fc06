"""Trains CR-CNN, or CNN+Softmax, on one split."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keml_tf.config import CrcnnSettings
from keml_tf.data.datasets import Dataset
from keml_tf.models.crcnn.network import build_crcnn
from keml_tf.models.crcnn.ranking_loss import RankingLoss, select_negative_classes
from keml_tf.models.crcnn.sentence_batches import SentenceBatch, TokenizedSentences
from keml_tf.runtime import seeding
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.runtime.padding import pad_array
from keml_tf.training import optimizers, schedules
from keml_tf.training.task import MetricValues, TrainingTask

WARMUP_FRACTION = 0.05


class CrcnnBatch(NamedTuple):
    sentences: SentenceBatch
    label_ids: np.ndarray
    is_sampled: np.ndarray  # [sentences, labels]: the classes that may compete with the true one
    is_first_occurrence: np.ndarray  # [words]: within the word's sentence


class CrcnnTask(TrainingTask):
    """With a `fixed_epoch_count`, trains only that many of the epochs, and validates none."""

    def __init__(
        self,
        settings: CrcnnSettings,
        dataset: Dataset,
        look_up_vectors: Callable[[Sequence[str]], np.ndarray],
        fixed_epoch_count: int | None = None,
    ) -> None:
        self._settings = settings
        self._dataset = dataset
        self._label_ids = dataset.encode_labels(dataset.train)
        texts = [*dataset.train.text, *dataset.val.text]
        self._sentences = sentences = TokenizedSentences(texts, settings, look_up_vectors)
        tuned_ids = np.array([], int)
        if settings.tune_vectors:
            tuned_ids = np.unique(sentences.get_word_ids(np.arange(len(dataset.train))))
        self.tuned_words = sentences.vocabulary[tuned_ids].tolist()
        sentences.set_tuned_words(self.tuned_words)

        word_size = sentences.vectors.shape[1]
        model = build_crcnn(settings, dataset.labels, dataset.none_label, word_size, len(tuned_ids))
        if model.word_table is not None:
            model.word_table.assign(sentences.vectors[tuned_ids])
        uses_sgd = settings.optimizer == "sgd"
        super().__init__(
            model,
            optimizers.build_sgd() if uses_sgd else optimizers.build_adam(),
            _build_schedule(settings, len(dataset.train), fixed_epoch_count),
            l2=settings.l2,
            sparse_table=model.word_table if uses_sgd else None,
            keep_best=fixed_epoch_count is None,
        )
        self._ranking_loss = RankingLoss(
            settings.loss_scale,
            settings.positive_margin,
            settings.negative_margin,
            model.other_class,
        )
        self._inference = BatchedInference(model)

    def build_batch(self, example_indices: np.ndarray, step: int) -> CrcnnBatch:
        return CrcnnBatch(
            self._sentences.build_batch(example_indices),
            self._label_ids[example_indices],
            self._sample_classes(example_indices, step),
            pad_array(self._sentences.mark_first_occurrences(example_indices), False),
        )

    def compute_losses(self, batch: CrcnnBatch) -> MetricValues:
        output = self.model.compute_outputs(batch.sentences, training=True)
        if self._settings.loss == "softmax":
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.label_ids, output.scores)
        else:
            losses = self._ranking_loss.compute_example_losses(
                batch.label_ids, output.scores, batch.is_sampled
            )
        if self.sparse_table is not None:  # each sentence has the L2 penalty of its own words
            squares = tf.reduce_sum(tf.square(self.model.embed_words(batch.sentences)), axis=1)
            sentence_ids = tf.where(batch.is_first_occurrence, output.sentence_ids, -1)
            losses += self.l2 * tf.math.unsorted_segment_sum(squares, sentence_ids, tf.size(losses))
        return {"loss": losses}

    def compute_logits(self, example_indices: np.ndarray) -> np.ndarray:
        """Returns the current scores of examples of the training and then the validation set."""
        lengths = self._sentences.lengths[example_indices]
        return self._inference(self._sentences.build_batch, example_indices, lengths)

    def compute_validation_logits(self) -> np.ndarray:
        """Returns the current scores of the validation set."""
        return self.compute_logits(len(self._label_ids) + np.arange(len(self._dataset.val)))

    def compute_validation_f1(self) -> float | None:
        if not self.keep_best:
            return None
        return self._dataset.compute_validation_f1(self.compute_validation_logits().argmax(axis=1))

    def _sample_classes(self, example_indices: np.ndarray, step: int) -> np.ndarray:
        settings, label_count = self._settings, len(self._dataset.labels)
        if not settings.negative_classes:
            return np.ones((len(example_indices), label_count), bool)
        # A stream for each example makes the sample independent of how a step is split.
        sort_keys = [
            seeding.create_rng(settings.seed, f"rivals {step} {index}").random(label_count)
            for index in example_indices
        ]
        return select_negative_classes(
            self._label_ids[example_indices],
            self.model.other_class,
            settings.negative_classes,
            np.array(sort_keys),
        )


def _build_schedule(
    settings: CrcnnSettings, example_count: int, fixed_epoch_count: int | None
) -> schedules.Schedule:
    rng = seeding.create_rng(settings.seed, "crcnn batches")
    epochs = [
        schedules.shuffle_into_batches(np.arange(example_count), settings.batch_size, rng)
        for _ in range(settings.epochs)
    ]
    if settings.optimizer == "sgd":
        rates = schedules.compute_inverse_epoch_rates(settings.learning_rate, epochs)
    else:
        rates = schedules.compute_linear_rates(settings.learning_rate, epochs, WARMUP_FRACTION)
    epochs = epochs[:fixed_epoch_count]  # the rates stay those of the full schedule
    if not settings.weight_averaging:
        return schedules.Schedule(epochs, rates)
    coefficients = schedules.compute_ema_coefficients(settings.weight_averaging, epochs)
    return schedules.Schedule(epochs, rates, coefficients)
