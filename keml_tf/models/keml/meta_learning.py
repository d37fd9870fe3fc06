"""Algorithm 1, lines 2 to 9: meta-learning over the auxiliary tasks."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keml_tf.config import KemlSettings
from keml_tf.data.datasets import Dataset
from keml_tf.models.keml.auxiliary_tasks import AuxiliaryTaskSampler
from keml_tf.models.keml.relation_learner import build_relation_learner
from keml_tf.models.keml.srr_cell import Parameters
from keml_tf.runtime import hardware, seeding
from keml_tf.runtime.tracing import CachedConcreteFunction
from keml_tf.training import optimizers
from keml_tf.training.schedules import Schedule
from keml_tf.training.task import MetricValues, TrainingTask

PROBE_SIZE = 64  # pairs for each relation's accuracy in an iteration (the paper's Figure 3)


class AuxiliaryBatches(NamedTuple):
    relation_index: np.ndarray
    concepts: np.ndarray  # [steps, batch, 2, d]: the relation's pairs, then as many negatives


def compute_task_loss(logits: tf.Tensor) -> tf.Tensor:
    """Returns L(T_r) per pair, where q_r is the sigmoid of a batch's `logits`."""
    return tf.reduce_mean(tf.nn.softplus(tf.reshape(logits, [2, -1]) * [[-1.0], [1.0]]))


class MetaLearningTask(TrainingTask):
    """An index of the schedule is a sampled auxiliary task, and a step is a meta-iteration."""

    progress_unit = "tasks"
    max_micro_batch_size = 1

    def __init__(
        self, settings: KemlSettings, dataset: Dataset, concepts: np.ndarray, prototypes: np.ndarray
    ) -> None:
        self._settings = settings
        self._concepts = concepts
        relation_ids = dataset.relation_ids
        self._relation_names = [dataset.labels[relation] for relation in relation_ids]
        self._probe = CachedConcreteFunction(self._compute_accuracies, hardware.is_xla_enabled())

        # Both interpretations of the meta-update are a multiple of a sum of the last gradients.
        task_count = settings.meta_tasks or len(relation_ids)
        if settings.meta_update == "reptile":  # (θ − θ_r)/α is the sum of all steps' gradients
            self._batch_count = self._summed_count = settings.meta_inner_steps
            self._gradient_scale = 1
        else:  # only the gradient at θ_r, on a new batch; summed over the tasks, not averaged
            self._batch_count, self._summed_count = settings.meta_inner_steps + 1, 1
            self._gradient_scale = task_count

        rng = seeding.create_rng(settings.later_seed, "meta")
        label_ids = dataset.encode_labels(dataset.train)
        sampler = AuxiliaryTaskSampler(label_ids, relation_ids, settings.meta_smoothing, rng)
        self._sampled_tasks, self.probe_indices = [], []
        for _ in range(settings.meta_iterations):
            for task in sampler.sample_tasks(task_count):
                batches = [
                    sampler.sample_batch(task, settings.meta_batch_size).ravel()
                    for _ in range(self._batch_count)
                ]
                self._sampled_tasks.append((task, np.array(batches)))
            probes = [sampler.sample_batch(task, PROBE_SIZE) for task in range(len(relation_ids))]
            self.probe_indices.append(np.ravel(probes))

        iterations = list(np.arange(len(self._sampled_tasks)).reshape(-1, task_count))
        learning_rates = np.full(settings.meta_iterations, settings.meta_learning_rate)
        model = build_relation_learner(
            settings, prototypes, len(relation_ids), "meta_head", settings.precision
        )
        super().__init__(model, optimizers.build_adam(), Schedule([iterations], learning_rates))

    def build_batch(self, example_indices: np.ndarray, step: int) -> AuxiliaryBatches:
        relation_index, pair_indices = self._sampled_tasks[example_indices.item()]
        return AuxiliaryBatches(np.array(relation_index), self._concepts[pair_indices])

    def compute_gradients(
        self, batch: AuxiliaryBatches, sample_weights: tf.Tensor
    ) -> tuple[list[tf.Tensor], MetricValues]:
        """Adapts a copy of the shared weights θ to one auxiliary task."""
        weights = self.model.get_named_weights()
        adapted = {name: weight.value() for name, weight in weights.items() if weight.trainable}
        step_gradients, losses = [], []
        for step in range(self._batch_count):
            loss, gradients = self._compute_inner_gradients(
                adapted, batch.concepts[step], batch.relation_index
            )
            losses.append(loss)
            step_gradients.append(gradients)
            inner_rate = self._settings.meta_inner_rate
            adapted = {name: adapted[name] - inner_rate * gradients[name] for name in adapted}
        scale = sample_weights[0] * self._gradient_scale
        summed_steps = step_gradients[-self._summed_count :]
        sums = [scale * tf.add_n([step[name] for step in summed_steps]) for name in adapted]
        return sums, {"loss": sample_weights[0] * losses[0]}

    def compute_step_metrics(self, step: int) -> MetricValues:
        return self._probe(self._concepts[self.probe_indices[step - 1]])

    def _compute_inner_gradients(
        self, parameters: Parameters, concepts: tf.Tensor, relation_index: tf.Tensor
    ) -> tuple[tf.Tensor, Parameters]:
        with tf.GradientTape() as tape:
            tape.watch(parameters)
            logits, _ = self.model.apply_parameters(parameters, concepts)
            loss = compute_task_loss(tf.gather(logits, relation_index, axis=1))
        return loss, {
            name: optimizers.add_l2_gradient(gradient, parameters[name], self._settings.l2)
            for name, gradient in tape.gradient(loss, parameters).items()
        }

    def _compute_accuracies(self, concepts: tf.Tensor) -> MetricValues:
        task_count = len(self._relation_names)
        logits = tf.reshape(self.model(concepts), [task_count, 2, PROBE_SIZE // 2, task_count])
        is_correct = tf.cast(logits * [[[1.0]], [[-1.0]]] > 0, tf.float32)
        return {
            f"accuracy/{name}": tf.reduce_mean(is_correct[task, ..., task])
            for task, name in enumerate(self._relation_names)
        }
