"""CR-CNN's stages: word vectors, training, and evaluation."""

import dataclasses
from pathlib import Path

import pandas as pd

from keml_tf.common import files
from keml_tf.config import CrcnnSettings
from keml_tf.data import model_files, writing
from keml_tf.models import preprocessing, shared_stages
from keml_tf.models.bert.tokenizer import Tokenizer
from keml_tf.models.crcnn import classifier, cross_validation, trigram_tracing, word_vectors
from keml_tf.models.crcnn.training import CrcnnTask
from keml_tf.models.interfaces import Stage, StageOutput
from keml_tf.runs.job import Job
from keml_tf.runtime import weight_files
from keml_tf.training import trainer


def store_word_vectors(job: Job[CrcnnSettings]) -> StageOutput:
    """Copies the pretrained word vectors into the run."""
    settings, directory = job.settings, job.run.directory / "embed"
    if settings.word_vectors:
        source_path = Path(settings.word_vectors)
        return StageOutput(lambda: word_vectors.write_file_vectors(source_path, directory))
    preprocessing.check_training_set(settings, Tokenizer(job.bert), job.dataset)
    models_by_directory = {directory: job.bert}
    if settings.second_bert:
        second_directory = directory / word_vectors.SECOND_MODEL_DIRECTORY
        models_by_directory[second_directory] = model_files.fetch_model(settings.second_bert)

    def write_files() -> None:
        for output_directory, model in models_by_directory.items():
            word_vectors.write_piece_vectors(model, settings.word_size, output_directory)

    return StageOutput(write_files)


def train_network(job: Job[CrcnnSettings]) -> StageOutput:
    """Trains the network, by default again on all sentences once the epoch count is chosen."""
    run, dataset = job.run, job.dataset
    vectors = word_vectors.load_word_vectors(run)
    if job.settings.folds or job.settings.refit:
        examples = pd.concat([dataset.train, dataset.val])
        logits, metadata = cross_validation.cross_validate(job, examples, vectors)
        merged = dataclasses.replace(dataset, train=examples)
        task = CrcnnTask(job.settings, merged, vectors, fixed_epoch_count=metadata["epoch"])
        trainer.train_task(task, run, job.runtime_options, "finetune", "refit")
    else:
        task = CrcnnTask(job.settings, dataset, vectors)
        metadata = trainer.train_task(task, run, job.runtime_options, "finetune")
        logits = task.compute_validation_logits()

    def write_files() -> None:
        named_weights = task.model.get_named_weights()
        weight_files.save_weights(named_weights, run.directory / classifier.WEIGHTS)
        files.write_json(run.directory / classifier.TUNED_WORDS, task.tuned_words)
        shared_stages.write_validation_logits(run, logits)

    return StageOutput(write_files, metadata | shared_stages.calibrate_logits(dataset, logits))


def evaluate_model(job: Job[CrcnnSettings]) -> StageOutput:
    """Scores the validation and test sets, and writes the trigrams and the scorer's answer file."""
    test = classifier.SentenceClassifier(job.run).infer(job.dataset.test)

    def write_files() -> None:
        validation_logits = shared_stages.read_validation_logits(job.run)
        predictions = shared_stages.write_reports(job, validation_logits, test).predictions
        directory = job.run.directory / "evaluate"
        trigrams = trigram_tracing.build_trigram_table(predictions)
        writing.write_tables([trigrams], directory / "trigrams.tsv")
        ids = predictions.id if "id" in predictions else predictions.index + 1
        answers = pd.DataFrame({"id": ids, "label": predictions.label})
        writing.write_tables([answers], directory / "answers.txt", header=False)

    return StageOutput(write_files)


STAGES = {
    "embed": Stage(store_word_vectors, on_all_workers=False),
    "finetune": Stage(train_network),
    "evaluate": Stage(evaluate_model, on_all_workers=False),
}
