"""The transformer's stages: the knowledge base if there is one, the training set, evaluation."""

from collections.abc import Mapping, Sequence

import numpy as np

from keml_tf.common import files
from keml_tf.common.progress import log
from keml_tf.config import TemplateSettings, TransformerSettings
from keml_tf.data import knowledge_base
from keml_tf.data.datasets import Dataset
from keml_tf.data.model_files import RELATION_HEADS, ModelFiles
from keml_tf.models import shared_stages
from keml_tf.models.bert import relation_heads, weights
from keml_tf.models.interfaces import Stage, StageOutput
from keml_tf.models.transformer import both_orders, classifier, training
from keml_tf.runs.job import Job
from keml_tf.runtime import weight_files
from keml_tf.training import trainer


def train_encoder(job: Job[TemplateSettings]) -> StageOutput:
    """Trains the encoder on the knowledge base, or merges the bundled weights into it."""
    if job.settings.uses_pretrained:
        return StageOutput(lambda: _write_merged_encoder(job))
    triples = knowledge_base.read_knowledge_base(job.run.directory)
    if triples.empty:
        log.info("There are no triples to train on.")
        return StageOutput(write_files=lambda: None)
    task = training.build_knowledge_task(job.settings, job.dataset, triples, job.bert)
    trainer.train_task(task, job.run, job.runtime_options, "encoder")

    def write_files() -> None:
        directory = job.run.directory / "encoder"
        task.save_encoder(directory)
        relation_heads.save_relation_heads(task.model, sorted(set(triples.label)), directory)

    return StageOutput(write_files)


def finetune_model(job: Job[TransformerSettings]) -> StageOutput:
    """Trains on the training set, then fits the reverse head and the temperature."""
    settings, dataset, directory = job.settings, job.dataset, job.run.directory
    bert = ModelFiles(directory / "encoder") if (directory / "encoder").exists() else job.bert
    task = training.DatasetTask(settings, dataset, bert)
    relation_columns = relation_heads.read_relation_heads(bert.directory)
    if isinstance(settings, TemplateSettings):
        relations = knowledge_base.map_labels_to_relations(dataset, settings)
        relation_heads.assign_relation_heads(task.model, relations, relation_columns)
    metadata = trainer.train_task(task, job.run, job.runtime_options, "finetune")

    logits, reverse_head = task.compute_validation_logits(), None
    if isinstance(settings, TemplateSettings) and settings.reads_both_orders:
        reverse_head, logits = _fit_reverse_head(task, dataset, logits, relations, relation_columns)
        metadata["reverse_share"] = round(float(reverse_head.blend_weights.max()), 2)
        log.info("The reversed pair has a weight of %g in predictions.", metadata["reverse_share"])
    metadata["val_f1"] = dataset.compute_validation_f1(logits.argmax(axis=1))
    metadata |= shared_stages.calibrate_logits(dataset, logits)

    def write_files() -> None:
        task.save_encoder(directory / "finetune")
        weight_files.save_weights(task.model.get_head_weights(), directory / classifier.HEAD)
        shared_stages.write_validation_logits(job.run, logits)
        if reverse_head and metadata["reverse_share"]:
            reverse_head.save_file(directory / both_orders.FILE)

    return StageOutput(write_files, metadata)


def evaluate_model(job: Job[TransformerSettings]) -> StageOutput:
    """Scores the validation and test sets."""
    test = classifier.TransformerClassifier(job.run).infer(job.dataset.test)
    validation_logits = shared_stages.read_validation_logits(job.run)
    return StageOutput(lambda: shared_stages.write_reports(job, validation_logits, test))


def _write_merged_encoder(job: Job[TemplateSettings]) -> None:
    bert, directory = job.initial_encoder, job.run.directory / "encoder"
    token_ids = np.arange(1)  # the word table is unchanged, and is copied from its file
    weights.save_encoder(
        weights.load_encoder(bert, token_ids=token_ids), bert, token_ids, directory
    )
    files.copy_file(bert.head_directory / RELATION_HEADS, directory / RELATION_HEADS)


def _fit_reverse_head(
    task: training.DatasetTask,
    dataset: Dataset,
    logits: np.ndarray,
    relations: Sequence[str | None],
    relation_columns: Mapping[str, np.ndarray],
) -> tuple[both_orders.ReverseHead, np.ndarray]:
    """Returns the fitted head, and the validation `logits` blended with it."""
    label_columns = relation_heads.get_head_columns(task.model)
    head = both_orders.build_reverse_head(label_columns, relations, relation_columns)
    reversed_terms = task.encode_reversed_validation_pairs()
    indices, label_ids = shared_stages.select_known_labels(dataset)
    head = both_orders.fit_reverse_weight(head, logits[indices], reversed_terms[indices], label_ids)
    return head, head.blend_all(logits, reversed_terms)


STAGES = {
    "encoder": Stage(train_encoder),
    "finetune": Stage(finetune_model),
    "evaluate": Stage(evaluate_model, on_all_workers=False),
}
