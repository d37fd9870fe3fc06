"""Trains one set of bundled weights on the pretraining pairs."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
import tf_keras

from keml_tf import config
from keml_tf.data import wordnet
from keml_tf.data.model_files import ModelFiles
from keml_tf.models import preprocessing
from keml_tf.models.bert import weights
from keml_tf.models.bert.sequences import TermBatch
from keml_tf.models.bert.term_classifier import TermClassifier
from keml_tf.models.keml import lkb_bert
from keml_tf.runtime import seeding
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.training import schedules
from keml_tf.training.task import MetricValues, TrainingTask

RELATION_LABELS = (*sorted(wordnet.RELATIONS), "random")
WARMUP_STEP_COUNT = 100
DECAY_FRACTION = 0.4  # of the steps; between warm-up and decay, the rate is constant
# The probability of reversing a pair. Without a relation, a reversed pair is always `other`.
REVERSAL_PROBABILITY, TAXONOMY_ONLY_REVERSAL_PROBABILITY = 0.5, 0.2


@dataclasses.dataclass(frozen=True)
class Recipe:
    adapter_rank: int
    example_count: int
    batch_size: int
    learning_rate: float


class PretrainingBatch(NamedTuple):
    pairs: TermBatch
    relation_ids: np.ndarray  # -1 where the pair has no relation label
    link_ids: np.ndarray  # -1 where it has no taxonomy label


def add_reversed_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns `rows`, and then each of them reversed."""
    reversed_rows = rows.assign(
        x=rows.y,
        y=rows.x,
        relation=rows.relation.map(wordnet.get_inverse_relation),
        taxonomy=rows.taxonomy.where(rows.taxonomy == "", "other"),
    )
    return pd.concat([rows, reversed_rows], ignore_index=True)


class PretrainingTask(TrainingTask):
    """Trains an adapter with a relation head and a second head.

    The second head is the taxonomy head of a template model, or LKB-BERT's random-or-not head.
    """

    def __init__(
        self,
        settings: config.PairSettings,
        recipe: Recipe,
        bert: ModelFiles,
        training_rows: pd.DataFrame,
        validation_rows: pd.DataFrame,
    ) -> None:
        self._is_lkb_bert = isinstance(settings, config.KemlSettings)
        if self._is_lkb_bert:
            training_rows = training_rows[training_rows.relation != ""]
        rng = seeding.create_rng(settings.seed, "pretraining")
        table = add_reversed_rows(training_rows)
        self._relation_ids = _encode_labels(table.relation, RELATION_LABELS)
        self._link_ids = _encode_labels(table.taxonomy, config.LINK_LABELS)
        self._validation_indices = len(table) + np.arange(len(validation_rows))
        preprocessor = preprocessing.build_preprocessor(settings, bert)
        self._pairs = preprocessor.tokenize_examples(table, validation_rows)

        encoder = weights.load_encoder(bert, settings.precision, adapter_rank=recipe.adapter_rank)
        weights.initialize_adapters(encoder, rng)
        extra_outputs = (lkb_bert.RANDOM_HEAD,) if self._is_lkb_bert else config.LINK_LABELS
        self.output_names = (*RELATION_LABELS, *extra_outputs)
        pooling = config.KemlSettings.encoder_pooling if self._is_lkb_bert else "concatenated"
        model = TermClassifier(encoder, len(self.output_names), pooling)
        model.initialize_head(rng)
        optimizer = tf_keras.optimizers.legacy.Adam(epsilon=1e-8, global_clipnorm=1.0)
        super().__init__(model, optimizer, _build_schedule(training_rows, recipe, rng))
        self._inference = BatchedInference(model)

    def build_batch(self, example_indices: np.ndarray, step: int) -> PretrainingBatch:
        return PretrainingBatch(
            self._pairs.build_batch(example_indices),
            self._relation_ids[example_indices],
            self._link_ids[example_indices],
        )

    def compute_losses(self, batch: PretrainingBatch) -> MetricValues:
        logits = self.model(batch.pairs, training=True).logits
        relation_logits, other_logits = tf.split(logits, [len(RELATION_LABELS), -1], axis=1)
        relation_loss = lkb_bert.compute_multiway_loss(relation_logits, batch.relation_ids)
        if self._is_lkb_bert:
            is_random = batch.relation_ids == RELATION_LABELS.index("random")
            other_loss = lkb_bert.compute_binary_loss(other_logits[:, 0], is_random)
        else:
            other_loss = lkb_bert.compute_multiway_loss(other_logits, batch.link_ids)
        return {"loss": relation_loss + other_loss, "loss_relation": relation_loss}

    def compute_validation_logits(self) -> np.ndarray:
        """Returns all of `output_names`' logits for the validation rows."""
        return self._pairs.run_inference(self._inference, self._validation_indices).logits


def _encode_labels(labels: pd.Series, names: tuple[str, ...]) -> np.ndarray:
    return pd.Index(names).get_indexer(pd.Index(labels)).astype(np.int32)


def _build_schedule(
    rows: pd.DataFrame, recipe: Recipe, rng: np.random.Generator
) -> schedules.Schedule:
    """Repeats shuffled passes over `rows`, each with another random subset reversed."""
    probabilities = np.where(
        rows.relation == "", TAXONOMY_ONLY_REVERSAL_PROBABILITY, REVERSAL_PROBABILITY
    )
    passes = []
    for _ in range(math.ceil(recipe.example_count / len(rows))):
        is_reversed = rng.random(len(rows)) < probabilities
        passes.append(rng.permutation(np.arange(len(rows)) + len(rows) * is_reversed))
    example_count = recipe.example_count - recipe.example_count % recipe.batch_size
    batches = list(np.concatenate(passes)[:example_count].reshape(-1, recipe.batch_size))
    steps = np.arange(1, len(batches) + 1)
    warmup_factors = np.minimum(1, steps / WARMUP_STEP_COUNT)
    decay_factors = steps[::-1] / (DECAY_FRACTION * len(batches))
    rates = recipe.learning_rate * np.minimum(warmup_factors, decay_factors)
    return schedules.Schedule([batches], rates)
