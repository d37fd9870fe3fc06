"""Every task's step: plain, with gradient accumulation, and compiled as on a GPU."""

import dataclasses
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import keml_tf
from keml_tf import config
from keml_tf.config import CrcnnSettings, KemlSettings, MarkerSettings
from keml_tf.data import model_files, wordnet
from keml_tf.models.bert import packing, templates
from keml_tf.models.crcnn.training import CrcnnTask
from keml_tf.models.keml.encoder_training import EncoderTask
from keml_tf.models.keml.finetuning import FinetuneTask
from keml_tf.models.keml.meta_learning import MetaLearningTask
from keml_tf.models.transformer.training import DatasetTask
from keml_tf.runtime import hardware, padding, tracing
from keml_tf.training import optimizers, schedules
from keml_tf.training.train_step import TrainStep
from tests import samples

PAIRS = samples.build_dataset(samples.build_toy_pairs(), none_label="random")
SENTENCES = samples.build_dataset(samples.build_toy_sentences(), none_label="Other")
CONCEPTS = np.random.default_rng(0).normal(size=(144, 2, 6)).astype("f4")
KEML = KemlSettings(precision="float32", meta_batch_size=6, meta_tasks=3, meta_iterations=2)
CRCNN = CrcnnSettings(units=8, position_size=3, word_dropout=0, dropout=0, negative_classes=2)


def look_up_vectors(words):
    return np.array([np.sin(np.arange(5) + sum(word.encode())) for word in words], "f4")


def build_encoder_task(bert, **changes):
    settings = dataclasses.replace(KEML, **changes)
    return EncoderTask(settings, PAIRS, PAIRS.train[:0], model_files.fetch_model(str(bert)))


TASKS = {
    "encoder": build_encoder_task,
    "transformer": lambda bert: DatasetTask(
        MarkerSettings(precision="float32"), SENTENCES, model_files.fetch_model(str(bert))
    ),
    "meta": lambda _: MetaLearningTask(KEML, PAIRS, CONCEPTS, CONCEPTS[:2, 0]),
    "finetune": lambda _: FinetuneTask(KEML, PAIRS, {"train": CONCEPTS}, CONCEPTS[:2, 0]),
    "crcnn": lambda _: CrcnnTask(CRCNN, SENTENCES, look_up_vectors),
    "crcnn published": lambda _: CrcnnTask(
        config.override_settings(CRCNN, {"recipe": "published", "batch_size": 7}),
        SENTENCES,
        look_up_vectors,
    ),
}


def run_two_steps(task, accumulation=1):
    """The metrics, and how far the weights moved under SGD, which shows a gradient's size."""
    before = np.concatenate([np.ravel(weight) for weight in task.model.trainable_weights])
    task.optimizer = optimizers.build_sgd()
    samples.set_learning_rates(task, [0.1, 0.1])
    train_step = TrainStep(task, accumulation=accumulation)
    for step, indices in enumerate([np.arange(6), np.array([5, 1, 3, 0, 2])], 1):
        metrics = train_step(
            indices[: len(task.schedule.batches[0])], step
        ) | task.compute_step_metrics(step)
    after = np.concatenate([np.ravel(weight) for weight in task.model.trainable_weights])
    assert np.abs(after - before).max() > 1e-2
    return np.append([*metrics.values()], after - before)


@pytest.fixture
def enable_xla(monkeypatch):
    """Switches XLA on when called, and returns the list of the graphs that are functions after."""
    functions, construct = [], tracing.CachedConcreteFunction.__init__

    def enable():
        monkeypatch.setenv("KEML_XLA", "1")
        monkeypatch.setattr(
            tracing.CachedConcreteFunction,
            "__init__",
            lambda s, *a, **k: functions.append(s) or construct(s, *a, **k),
        )
        return functions

    return enable


def assert_gpu_compatible(functions):
    used = [
        function.concrete_function
        for function in functions
        if function.concrete_function is not None
    ]
    assert used
    for function in used:
        assert function.function_def.attr["_XlaMustCompile"].b
        definition = function.graph.as_graph_def()
        nodes = [*definition.node, *(n for f in definition.library.function for n in f.node_def)]
        missing_kernels = {
            (node.op, device)
            for node in nodes
            for device in ("XLA_GPU_JIT", "GPU")
            if node.op != "Placeholder" and not has_kernel(node, device)
        }
        assert not missing_kernels


def has_kernel(node, device):
    def is_allowed(constraint):
        given = node.attr[constraint.name]
        return {*(given.list.type or [given.type])} - {0} <= {*constraint.allowed_values.list.type}

    return any(
        kernel.device_type in (("GPU", "DEFAULT") if device == "GPU" else (device,))
        and all(map(is_allowed, kernel.constraint))
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


@pytest.mark.parametrize("is_long", [False, True])
def test_gpu_compiles_and_pads_only_a_long_training(is_long, monkeypatch):
    task = CrcnnTask(CRCNN, SENTENCES, look_up_vectors)
    monkeypatch.setattr(hardware, "get_gpu_details", lambda: [{}])
    monkeypatch.setattr(hardware, "MIN_XLA_STEP_COUNT", len(task.schedule.batches) + (not is_long))
    task.build_batch = mock.Mock(wraps=task.build_batch)
    train_step = TrainStep(task)
    train_step(np.arange(5), 1)
    attributes = train_step._update_step.concrete_function.function_def.attr
    assert attributes["_XlaMustCompile"].b == is_long
    assert len(task.build_batch.call_args.args[0]) == (8 if is_long else 5)
    assert not hardware.is_xla_enabled()  # validation and prediction


def test_the_kernel_check_can_fail():
    with tf.Graph().as_default():
        nodes = [tf.strings.lower("A").op.node_def, tf.raw_ops.Add(x="a", y="b").op.node_def]
    assert not any(has_kernel(node, device) for node in nodes for device in ("XLA_GPU_JIT", "GPU"))


@pytest.mark.parametrize("name", TASKS)
def test_accumulation_and_xla_give_the_plain_step(name, bert_without_dropout, enable_xla):
    def run_steps(accumulation):
        return run_two_steps(TASKS[name](bert_without_dropout), accumulation)

    plain = run_steps(1)
    np.testing.assert_allclose(run_steps(4), plain, atol=2e-6)
    functions = enable_xla()
    np.testing.assert_allclose(run_steps(2), plain, atol=2e-6)
    assert_gpu_compatible(functions)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_with_dropout_and_adam_compiles_and_learns(precision, toy_bert, enable_xla):
    functions, task = enable_xla(), build_encoder_task(toy_bert, precision=precision)
    samples.set_learning_rates(task, [0.01] * 30)
    train_step = TrainStep(task)
    losses = [train_step(np.arange(12), step)["loss"] for step in range(1, 31)]
    assert losses[-1] < losses[0] / 2
    assert_gpu_compatible(functions)


def test_compiled_prediction_equals_the_plain_one(keml, crcnn, enable_xla):
    texts = [*samples.build_toy_sentences().text[:4], "<e2>Big hen</e2> inside <e1>zebras</e1>"]
    inputs = {keml: [("oak", "plant"), ("big hen", "tail"), ("zebras", "tax")], crcnn: texts}
    plain = {m: (m.predict(x, all_scores=True), m.embed(x)) for m, x in inputs.items()}
    functions = enable_xla()
    for model, (table, embedded) in plain.items():
        compiled = keml_tf.load(model.run.directory)
        predicted = compiled.predict(inputs[model], all_scores=True)
        pd.testing.assert_frame_equal(predicted, table, atol=1e-4)
        np.testing.assert_allclose(compiled.embed(inputs[model]).y, embedded.y, atol=1e-5)
    assert_gpu_compatible(functions)


def test_an_epoch_of_real_pairs_has_few_shapes_to_compile(tiny_bert, monkeypatch):
    monkeypatch.setenv("KEML_XLA", "1")
    pool = wordnet.read_pool().sample(5000, random_state=0)
    pairs = templates.build_preprocessor(tiny_bert, KemlSettings.template).tokenize_examples(pool)
    epoch = schedules.shuffle_into_batches(np.arange(5000), 32, np.random.default_rng(0))
    batches = [pairs.build_batch(padding.pad_array(indices, 0)) for indices in epoch]
    assert len({tuple(array.shape for array in tf.nest.flatten(b)) for b in batches}) <= 4
    assert (batches[0].packed.sequence_ids == packing.PADDING_ID).any()


@pytest.mark.parametrize("compute_dtype", ["float32", "float16"])
def test_a_step_is_traced_once(compute_dtype):
    task = TASKS["finetune"](None)
    task.optimizer = optimizers.build_adam(compute_dtype)
    with mock.patch.object(task, "compute_losses", wraps=task.compute_losses) as compute_losses:
        TrainStep(task)(np.arange(6), 1)
    assert compute_losses.call_count == 1
