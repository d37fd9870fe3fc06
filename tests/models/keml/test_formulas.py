"""The paper's formulas, reimplemented in NumPy."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keml_tf.config import KemlSettings
from keml_tf.models.keml import lkb_bert, relation_learner
from keml_tf.models.keml.auxiliary_tasks import AuxiliaryTaskSampler
from keml_tf.models.keml.meta_learning import MetaLearningTask
from keml_tf.models.keml.relation_learner import RelationLearner
from tests import samples

WIDTH = 3
RNG = np.random.default_rng(0)
PROTOTYPES = RNG.normal(size=(2, WIDTH)).astype("f4")
CONCEPTS = RNG.normal(size=(12, 2, WIDTH)).astype("f4")


def randomize_weights(model):
    rng = np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.5, weight.shape))
    return read_weights(model)


def read_weights(model):
    return {w.name.removesuffix(":0"): w.numpy().astype("f8") for w in model.trainable_weights}


def apply_srr_cell(theta, r, x, y):
    prototype = np.tile(PROTOTYPES[r], (len(x), 1))

    def apply_layer(name, inputs):
        halves = [theta[k][r] for k in (f"{name}/kernel", f"{name}/prototype_kernel") if k in theta]
        return np.tanh(inputs @ np.vstack(halves) + theta[f"{name}/bias"][r])

    u1 = apply_layer("infer_object", np.hstack([x, prototype]))
    u2 = apply_layer("infer_subject", np.hstack([y, prototype]))
    return apply_layer("judge_object", u1 - y), apply_layer("judge_subject", u2 - x)


def apply_network(theta, concepts, head):
    x, y = concepts[:, 0], concepts[:, 1]
    u3, u4 = zip(*(apply_srr_cell(theta, r, x, y) for r in range(len(PROTOTYPES))), strict=True)
    hidden = np.tanh(np.hstack([*u3, *u4, x, y]) @ theta["dense/kernel"] + theta["dense/bias"])
    return hidden @ theta[f"{head}_head/kernel"] + theta[f"{head}_head/bias"]


def test_srr_cells_and_the_dense_layer():
    model = RelationLearner(PROTOTYPES, 3)
    theta = randomize_weights(model)
    np.testing.assert_allclose(model(CONCEPTS), apply_network(theta, CONCEPTS, "label"), atol=1e-5)
    cell_weights = sum(w.shape.num_elements() for w in model.cells.trainable_weights)
    assert cell_weights == len(PROTOTYPES) * (6 * WIDTH**2 + 4 * WIDTH)


@pytest.mark.parametrize(("precision", "is_rounded"), [("bfloat16", True), ("float16", False)])
def test_only_bfloat16_rounds_the_learners_products(precision, is_rounded):
    model = relation_learner.build_relation_learner(
        KemlSettings(), PROTOTYPES, 3, precision=precision
    )
    theta = randomize_weights(model)
    error = np.abs(model(CONCEPTS) - apply_network(theta, CONCEPTS, "label")).max()
    assert error < 0.03
    assert (error > 1e-5) == is_rounded


def test_the_lkb_bert_classifier_is_one_tanh_layer_on_x_and_y():
    model = relation_learner.build_relation_learner(KemlSettings(system="lkb-bert"), PROTOTYPES, 3)
    w1, b1, w2, b2 = randomize_weights(model).values()
    expected = np.tanh(CONCEPTS.reshape(12, -1) @ w1 + b1) @ w2 + b2
    np.testing.assert_allclose(model(CONCEPTS), expected, atol=1e-5)


def test_prototypes_are_mean_offsets():
    offsets, labels = np.array([[1.0], [3.0], [9.0], [5.0]]), np.array([0, 0, 1, 2])
    assert relation_learner.compute_prototypes(offsets, labels, np.array([0, 2])).tolist() == [
        [2],
        [5],
    ]


def test_both_encoder_losses():
    logits, labels = CONCEPTS[:4, 0], np.array([2, 0, 1, lkb_bert.NO_CLASS])
    tau = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    expected = [*-np.log(tau[np.arange(3), labels[:3]]), 0]
    np.testing.assert_allclose(lkb_bert.compute_multiway_loss(logits, labels), expected, atol=1e-6)

    is_random = np.array([True, False, False, True])
    tau_random = 1 / (1 + np.exp(-logits[:, 0]))
    expected = -np.where(is_random, np.log(tau_random), np.log(1 - tau_random))
    np.testing.assert_allclose(
        lkb_bert.compute_binary_loss(logits[:, 0], is_random), expected, atol=1e-6
    )


def test_task_distribution():
    labels = np.repeat([0, 1, 2, 3], [1000, 500, 30, 1])
    tasks = AuxiliaryTaskSampler(labels, np.array([0, 2, 3]), 0.5, np.random.default_rng(0))
    terms = np.array([np.log(1000) + 0.5, np.log(30) + 0.5, np.log(1) + 0.5])
    np.testing.assert_allclose(tasks.probabilities, terms / terms.sum())
    frequencies = np.bincount(tasks.sample_tasks(20_000)) / 20_000
    np.testing.assert_allclose(frequencies, terms / terms.sum(), atol=0.01)


@pytest.mark.parametrize(("relations", "negatives"), [([0, 2], {1}), ([0, 1, 2], {0, 1})])
def test_negatives_are_random_pairs_or_else_the_other_relations(relations, negatives):
    labels = np.repeat([0, 1, 2], [50, 50, 3])
    tasks = AuxiliaryTaskSampler(labels, np.array(relations), 1, np.random.default_rng(0))
    batch = labels[tasks.sample_batch(len(relations) - 1, 64)]
    assert batch.shape == (2, 32)
    assert (set(batch[0]), set(batch[1])) == ({2}, negatives)


def compute_task_gradient(theta, task, concepts, l2):
    """By central differences on L(T_r) + λ‖θ‖²."""

    def compute_loss(values):
        positive, negative = apply_network(values, concepts, "meta")[:, task].reshape(2, -1)
        q = 1 / (1 + np.exp(-np.append(positive, -negative)))
        return -np.log(q).mean() + l2 * sum((v**2).sum() for v in values.values())

    gradient = {name: np.zeros_like(value) for name, value in theta.items()}
    for name, value in theta.items():
        for index in np.ndindex(value.shape):
            perturbation = np.zeros_like(value)
            perturbation[index] = 1e-5
            above, below = (
                compute_loss(theta | {name: value + sign * perturbation}) for sign in (1, -1)
            )
            gradient[name][index] = (above - below) / 2e-5
    return gradient


@pytest.mark.parametrize("meta_update", ["reptile", "fomaml"])
def test_one_meta_update(meta_update):
    alpha, epsilon, l2 = 0.3, 0.01, 0.02
    settings = KemlSettings(
        precision="float32",
        meta_update=meta_update,
        meta_inner_steps=2,
        meta_tasks=3,
        meta_batch_size=4,
        meta_inner_rate=alpha,
        l2=l2,
    )
    dataset = samples.build_dataset(pd.DataFrame({"label": list("abR") * 4}), none_label="R")
    meta_task = MetaLearningTask(settings, dataset, CONCEPTS, PROTOTYPES)
    theta, sampled = randomize_weights(meta_task.model), meta_task.schedule.batches[0]

    contributions = []
    for task, batches in (meta_task.build_batch(index, 1) for index in sampled[:, None]):
        adapted = theta
        for concepts in batches[:2]:
            gradient = compute_task_gradient(adapted, task, concepts, l2)
            adapted = {name: adapted[name] - alpha * gradient[name] for name in theta}
        if meta_update == "reptile":
            contributions.append(
                {name: (theta[name] - adapted[name]) / alpha / 3 for name in theta}
            )
        else:
            contributions.append(compute_task_gradient(adapted, task, batches[2], l2))

    samples.run_first_step(meta_task, sampled, epsilon)
    metrics, probes = (
        meta_task.compute_step_metrics(1),
        meta_task.probe_indices[0].reshape(2, 2, -1),
    )
    for weight, (name, updated) in zip(
        meta_task.model.trainable_weights, read_weights(meta_task.model).items(), strict=True
    ):
        expected = sum(contribution[name] for contribution in contributions)
        # Adam's first step shows only the gradient's sign; its first moment shows the rest.
        moment = meta_task.optimizer.get_slot(weight, "m").numpy()
        np.testing.assert_allclose(moment / 0.1, expected, atol=2e-5)
        np.testing.assert_allclose(updated, theta[name] - epsilon * np.sign(expected), atol=1e-4)
    for task, name in enumerate("ab"):
        after = read_weights(meta_task.model)
        related, unrelated = (
            apply_network(after, CONCEPTS[r], "meta")[:, task] for r in probes[task]
        )
        accuracy = np.append(related > 0, unrelated < 0).mean()
        assert tf.reduce_all(metrics[f"accuracy/{name}"] == accuracy)
