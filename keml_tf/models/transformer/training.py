"""Trains a transformer and its head on one table of labelled examples."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.config import TemplateSettings, TransformerSettings
from keml_tf.data.datasets import Dataset
from keml_tf.data.model_files import ModelFiles
from keml_tf.models import preprocessing
from keml_tf.models.bert import weights
from keml_tf.models.bert.sequences import TermBatch
from keml_tf.models.bert.term_classifier import TermClassifier, TermClassifierOutput
from keml_tf.models.transformer import both_orders
from keml_tf.runtime import seeding
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.training import optimizers, schedules
from keml_tf.training.task import MetricValues, TrainingTask

WARMUP_FRACTION = 0.1
PLATEAU_FACTOR = 0.75  # where weights are averaged, the rate stays at this fraction of its peak


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The hyperparameters that differ between the knowledge base and the training set."""

    epoch_count: int
    batch_size: int
    peak_learning_rate: float
    drop_random: float = 0.0
    averaged_steps: float = 0.0
    adapter_rank: int = 0

    def build_schedule(
        self, is_unrelated: np.ndarray, rng: np.random.Generator
    ) -> schedules.Schedule:
        """Returns the schedule for examples of which those in `is_unrelated` are downsampled."""
        epochs = schedules.build_downsampled_epochs(
            is_unrelated, self.drop_random, self.epoch_count, self.batch_size, rng
        )
        rates = schedules.compute_linear_rates(self.peak_learning_rate, epochs, WARMUP_FRACTION)
        if not self.averaged_steps:
            return schedules.Schedule(epochs, rates)
        coefficients = schedules.compute_tail_average_coefficients(self.averaged_steps, epochs)
        rates = PLATEAU_FACTOR * np.maximum.accumulate(rates)
        return schedules.Schedule(epochs, rates, coefficients)


class TransformerTask(TrainingTask):
    """The word table stays frozen, so that words outside the training set remain comparable.

    Args:
        settings: The seed, the precision and the preprocessing.
        bert: The initial encoder.
        recipe: The schedule and the adapter rank.
        tables: The training examples, and then any others that `classify_table` is to read.
        labels: The model's outputs.
        none_label: The label that `recipe.drop_random` downsamples.
    """

    def __init__(
        self,
        settings: TransformerSettings,
        bert: ModelFiles,
        recipe: Recipe,
        tables: Sequence[pd.DataFrame],
        labels: Sequence[str],
        none_label: str | None = None,
    ) -> None:
        rng = seeding.create_rng(settings.seed, "transformer")
        self._origin = bert
        self._label_ids = pd.Index(labels).get_indexer(pd.Index(tables[0].label)).astype(np.int32)
        self.preprocessor = preprocessing.build_preprocessor(settings, bert)
        self._examples = self.preprocessor.tokenize_examples(*tables)
        self._table_starts = np.cumsum([0, *(len(table) for table in tables)])
        self._token_ids = self._examples.compact_token_ids()
        encoder = weights.load_encoder(
            bert, settings.precision, self._token_ids, False, recipe.adapter_rank
        )
        weights.initialize_adapters(encoder, seeding.create_rng(settings.seed, "adapters"))
        model = TermClassifier(encoder, len(labels), dropout=encoder.config.hidden_dropout_prob)
        model.initialize_head(rng)

        is_none_label = np.array([label == none_label for label in labels])
        # The loss corrects for the downsampling, so that the head learns the true label prior.
        self._logit_offsets = np.log1p(-recipe.drop_random * is_none_label.astype(np.float32))
        schedule = recipe.build_schedule(is_none_label[self._label_ids], rng)
        super().__init__(model, optimizers.build_adam(encoder.compute_dtype), schedule)
        self._inference = BatchedInference(model)

    def build_batch(self, example_indices: np.ndarray, step: int) -> tuple[TermBatch, np.ndarray]:
        return self._examples.build_batch(example_indices), self._label_ids[example_indices]

    def compute_losses(self, batch: tuple[TermBatch, tf.Tensor]) -> MetricValues:
        sequences, label_ids = batch
        logits = self.model(sequences, training=True).logits + self._logit_offsets
        return {"loss": tf.nn.sparse_softmax_cross_entropy_with_logits(label_ids, logits)}

    def classify_table(self, table_index: int) -> TermClassifierOutput:
        """Returns the current model's outputs for one of the constructor's `tables`."""
        return self.classify_examples(np.arange(*self._table_starts[table_index : table_index + 2]))

    def classify_examples(self, example_indices: np.ndarray) -> TermClassifierOutput:
        """Returns the current model's outputs for examples numbered through all `tables`."""
        return self._examples.run_inference(self._inference, example_indices)

    def save_encoder(self, directory: Path) -> None:
        """Writes the encoder in Hugging Face's layout."""
        weights.save_encoder(self.model.bert, self._origin, self._token_ids, directory)


def build_knowledge_task(
    settings: TemplateSettings, dataset: Dataset, triples: pd.DataFrame, bert: ModelFiles
) -> TransformerTask:
    """Returns the task of the `encoder` stage, whose outputs are the triples' sorted labels."""
    recipe = Recipe(
        settings.encoder_epochs, settings.encoder_batch_size, settings.encoder_learning_rate
    )
    # The test set is tokenized too, so that an overlong example is rejected before training.
    tables = [triples, dataset.test]
    task = TransformerTask(settings, bert, recipe, tables, sorted(set(triples.label)))
    preprocessing.check_training_set(settings, task.preprocessor.tokenizer, dataset)
    return task


class DatasetTask(TransformerTask):
    """The task of the `finetune` stage, which has a validation set."""

    _VALIDATION_TABLE, _REVERSED_VALIDATION_TABLE = 1, 3

    def __init__(self, settings: TransformerSettings, dataset: Dataset, bert: ModelFiles) -> None:
        self._dataset = dataset
        recipe = Recipe(
            settings.epochs,
            settings.batch_size,
            settings.peak_learning_rate,
            settings.drop_random,
            settings.averaged_steps,
            settings.adapter_rank,
        )
        tables = [dataset.train, dataset.val, dataset.test]
        if dataset.kind == "pairs":
            tables.append(both_orders.reverse_pairs(dataset.val))
        super().__init__(settings, bert, recipe, tables, dataset.labels, dataset.none_label)
        preprocessing.check_training_set(settings, self.preprocessor.tokenizer, dataset)

    def compute_validation_logits(self) -> np.ndarray:
        """Returns the current model's logits of the validation set."""
        return self.classify_table(self._VALIDATION_TABLE).logits

    def encode_reversed_validation_pairs(self) -> np.ndarray:
        """Returns the term vectors of each validation pair's reverse."""
        return self.classify_table(self._REVERSED_VALIDATION_TABLE).terms

    def compute_validation_f1(self) -> float:
        return self._dataset.compute_validation_f1(self.compute_validation_logits().argmax(axis=1))
