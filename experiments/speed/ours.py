"""Our steps: the product's own, without validation and checkpoints, as the peers' are."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

import keml_tf
from keml_tf.common import process, tensorflow_import

process.configure_process()  # as the command line does, before TensorFlow is imported
tensorflow_import.import_tensorflow()

# ruff: noqa: E402
import tensorflow as tf

from experiments import benchmarks, word_vectors
from experiments.speed import workloads
from keml_tf import config
from keml_tf.config import CrcnnSettings, KemlSettings, MarkerSettings
from keml_tf.data import adapters, model_files
from keml_tf.models import preprocessing
from keml_tf.models.bert import weights
from keml_tf.models.bert.term_classifier import TermClassifier
from keml_tf.models.crcnn.training import CrcnnTask
from keml_tf.models.keml.encoder_training import EncoderTask
from keml_tf.models.keml.finetuning import FinetuneTask
from keml_tf.models.keml.meta_learning import MetaLearningTask
from keml_tf.models.transformer.training import DatasetTask
from keml_tf.pipeline import presets
from keml_tf.runs import pretrained
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.training.task import TrainingTask
from keml_tf.training.train_step import TrainStep

SAVED_MODEL_BATCH_SIZE = 1000  # it computes each call as one batch
_LEARNER_SETTINGS = KemlSettings(precision="float32")  # as the peer's is

type Step = Callable[[Any], object]


def build_fast_task(precision: str) -> TrainingTask:
    """Returns the `finetune` stage of `--preset=fast` on EVALution."""
    dataset = benchmarks.load_benchmark("evalution")
    settings = presets.build_default_settings("fast", dataset)
    settings = config.override_settings(settings, {"precision": precision})
    assert isinstance(settings, config.TemplateSettings)
    bert = adapters.open_model(pretrained.DIRECTORY / settings.pretrained / "finetune")
    return DatasetTask(settings, dataset, bert)


def build_encoder_task(precision: config.Precision = "float32") -> TrainingTask:
    """Returns LKB-BERT's training on EVALution's pairs alone."""
    dataset = benchmarks.load_benchmark("evalution")
    settings = KemlSettings(precision=precision, encoder_sampled_random=0)
    return EncoderTask(settings, dataset, dataset.train[:0], model_files.fetch_model(settings.bert))


def build_meta_learning_task() -> TrainingTask:
    """Returns the Relation Learner's meta-learning, on random concept vectors."""
    dataset, concepts = benchmarks.load_benchmark("evalution"), workloads.sample_concept_vectors()
    prototypes = concepts[: workloads.RELATION_COUNT, 0]
    return MetaLearningTask(_LEARNER_SETTINGS, dataset, concepts, prototypes)


def build_finetuning_task() -> TrainingTask:
    """Returns the Relation Learner's supervised training, on random concept vectors."""
    dataset, concepts = benchmarks.load_benchmark("evalution"), workloads.sample_concept_vectors()
    prototypes = concepts[: workloads.RELATION_COUNT, 0]
    return FinetuneTask(_LEARNER_SETTINGS, dataset, {"train": concepts}, prototypes)


def build_crcnn_task() -> CrcnnTask:
    """Returns CR-CNN's training on SemEval."""
    dataset = benchmarks.load_benchmark("semeval")
    vectors = word_vectors.load_piece_vectors(*workloads.CRCNN_MODELS)
    return CrcnnTask(CrcnnSettings(), dataset, vectors)


def build_step(task: TrainingTask) -> Step:
    """Returns the last step of the task's schedule, which also averages weights if any does."""
    train_step, step = TrainStep(task), len(task.schedule.learning_rates)

    def run_step(indices: np.ndarray) -> float:
        metrics = train_step(indices, step) | task.compute_step_metrics(step)
        return float(metrics["loss"])

    return run_step


def build_training_step(preset: str, precision: config.Precision) -> Step:
    """Returns one update of the encoder of `preset`, which is `fast` or `paper`."""
    build_task = build_fast_task if preset == "fast" else build_encoder_task
    return build_step(build_task(precision))


def build_finetuning_step() -> Step:
    """Returns one supervised update of the Relation Learner."""
    return build_step(build_finetuning_task())


def build_meta_learning_step() -> Step:
    """Returns one meta-iteration, which samples as many pairs as the peer's is given."""
    task = build_meta_learning_task()
    run_step = build_step(task)
    return lambda _: run_step(task.schedule.batches[0])


def build_crcnn_training_step() -> Step:
    """Returns one update of CR-CNN."""
    return build_step(build_crcnn_task())


def build_crcnn_prediction_step() -> Step:
    """Returns CR-CNN's forward pass."""
    return build_crcnn_task().compute_logits


@functools.cache
def load_predictor(name: str, precision: config.Precision) -> keml_tf.Predictor:
    """Returns a bundled model, which is loaded once."""
    return keml_tf.load_pretrained(name, precision=precision)


def build_api_step(name: str, precision: config.Precision) -> Step:
    """Returns `predict` of a bundled model."""
    return load_predictor(name, precision).predict


def build_saved_model_step(name: str, precision: config.Precision) -> Step:
    """Exports a bundled model, and returns `predict` of the loaded SavedModel."""
    with tempfile.TemporaryDirectory() as directory:
        load_predictor(name, precision).export(f"{directory}/model")
        module = tf.saved_model.load(f"{directory}/model")

    def predict_pairs(pairs: Sequence[tuple[str, str]]) -> None:
        for start in range(0, len(pairs), SAVED_MODEL_BATCH_SIZE):
            columns = zip(*pairs[start : start + SAVED_MODEL_BATCH_SIZE], strict=True)
            module.predict(*map(tf.constant, columns))["label"].numpy()

    return predict_pairs


def build_sentence_step(precision: str) -> Step:
    """Returns the tokenizer and the untrained network of `--preset=fast` for sentences."""
    settings = MarkerSettings()
    bert = model_files.fetch_model(settings.bert)
    preprocessor = preprocessing.build_preprocessor(settings, bert)
    label_count = len(benchmarks.load_benchmark("semeval").labels)
    inference = BatchedInference(TermClassifier(weights.load_encoder(bert, precision), label_count))

    def predict_sentences(sentences: Sequence[str]) -> object:
        tokenized = preprocessor.tokenize_examples(pd.DataFrame({"text": sentences}))
        return tokenized.run_inference(inference)

    return predict_sentences
