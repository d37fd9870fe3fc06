"""Trains LKB-BERT on the knowledge base: WordNet's triples and the training set together."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keml_tf.config import KemlSettings
from keml_tf.data import knowledge_base
from keml_tf.data.datasets import Dataset
from keml_tf.data.model_files import ModelFiles
from keml_tf.models import preprocessing
from keml_tf.models.bert import relation_heads, weights
from keml_tf.models.bert.sequences import TermBatch
from keml_tf.models.keml import lkb_bert
from keml_tf.runtime import seeding
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.training import optimizers, schedules
from keml_tf.training.task import MetricValues, TrainingTask


class EncoderBatch(NamedTuple):
    pairs: TermBatch
    label_ids: np.ndarray
    is_random: np.ndarray


class EncoderTask(TrainingTask):
    """Each epoch has the whole training set, and its slice of one pass over the other pairs."""

    def __init__(
        self, settings: KemlSettings, dataset: Dataset, triples: pd.DataFrame, bert: ModelFiles
    ) -> None:
        rng = seeding.create_rng(settings.seed, "encoder")
        self._dataset = dataset
        self._objective = settings.encoder_loss
        labelled = pd.concat([dataset.train, triples])
        random_count = 0
        if dataset.none_label is None and settings.encoder_loss != "multi":
            random_count = round(settings.encoder_sampled_random * len(labelled))
        sampled = knowledge_base.sample_unrelated_pairs(labelled, random_count, dataset, rng)
        label_ids = np.append(dataset.encode_labels(labelled), [lkb_bert.NO_CLASS] * len(sampled))
        self._label_ids = label_ids.astype(np.int32)
        self._is_random = np.append(
            labelled.label == dataset.none_label, np.ones(len(sampled), bool)
        )

        preprocessor = preprocessing.build_preprocessor(settings, bert)
        preprocessing.check_training_set(settings, preprocessor.tokenizer, dataset)
        self._pairs = preprocessor.tokenize_examples(dataset.train, triples, sampled, dataset.val)
        # Adam never changes an embedding without a gradient, so the unused ones aren't loaded.
        self.token_ids = self._pairs.compact_token_ids()
        encoder = weights.load_encoder(bert, settings.precision, self.token_ids)
        model = lkb_bert.build_lkb_bert(encoder, settings, len(dataset.labels))
        model.initialize_head(rng)
        if settings.uses_pretrained:
            relations = knowledge_base.map_labels_to_relations(dataset, settings)
            columns = relation_heads.read_relation_heads(bert.head_directory)
            relation_heads.assign_relation_heads(model, [*relations, lkb_bert.RANDOM_HEAD], columns)
        optimizer = optimizers.build_adam(encoder.compute_dtype)
        super().__init__(model, optimizer, self._build_schedule(settings, rng))
        self._inference = BatchedInference(model)

    def build_batch(self, example_indices: np.ndarray, step: int) -> EncoderBatch:
        return EncoderBatch(
            self._pairs.build_batch(example_indices),
            self._label_ids[example_indices],
            self._is_random[example_indices],
        )

    def compute_losses(self, batch: EncoderBatch) -> MetricValues:
        output = self.model(batch.pairs, training=True)
        multiway = lkb_bert.compute_multiway_loss(output["relation_logits"], batch.label_ids)
        binary = lkb_bert.compute_binary_loss(output["random_logit"], batch.is_random)
        loss = {"multi": multiway, "binary": binary, "full": multiway + binary}[self._objective]
        return {"loss": loss, "loss_multiway": multiway, "loss_binary": binary}

    def compute_validation_f1(self) -> float | None:
        if self._objective == "binary":  # the multi-way head stays untrained
            return None
        validation_indices = np.arange(len(self._label_ids), len(self._pairs))
        output = self._pairs.run_inference(self._inference, validation_indices)
        return self._dataset.compute_validation_f1(output["relation_logits"].argmax(axis=1))

    def _build_schedule(
        self, settings: KemlSettings, rng: np.random.Generator
    ) -> schedules.Schedule:
        other_indices = rng.permutation(np.arange(len(self._dataset.train), len(self._label_ids)))
        epochs = []
        for epoch in range(settings.encoder_epochs):
            training_indices = schedules.downsample_indices(
                self._dataset.is_unrelated, settings.encoder_drop_random, rng
            )
            indices = np.append(training_indices, other_indices[epoch :: settings.encoder_epochs])
            epochs.append(schedules.shuffle_into_batches(indices, settings.encoder_batch_size, rng))
        rates = schedules.compute_linear_rates(
            settings.encoder_learning_rate, epochs, settings.encoder_warmup
        )
        return schedules.Schedule(epochs, rates)
