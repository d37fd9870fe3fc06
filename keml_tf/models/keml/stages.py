"""KEML's stages. Each reads what the earlier ones wrote to the run directory."""

from keml_tf.config import KemlSettings
from keml_tf.data import knowledge_base
from keml_tf.models import shared_stages
from keml_tf.models.bert import weights
from keml_tf.models.interfaces import Stage, StageOutput
from keml_tf.models.keml import classifier, embedding, lkb_bert
from keml_tf.models.keml.encoder_training import EncoderTask
from keml_tf.models.keml.finetuning import FinetuneTask
from keml_tf.models.keml.meta_learning import MetaLearningTask
from keml_tf.runs.job import Job
from keml_tf.runtime import weight_files
from keml_tf.training import trainer

META_WEIGHTS = "meta/weights.safetensors"


def train_encoder(job: Job[KemlSettings]) -> StageOutput:
    """Trains LKB-BERT."""
    triples = knowledge_base.read_knowledge_base(job.run.directory)
    task = EncoderTask(job.settings, job.dataset, triples, job.initial_encoder)
    metadata = trainer.train_task(task, job.run, job.runtime_options, "encoder")

    def write_files() -> None:
        directory = job.run.directory / "encoder"
        weights.save_encoder(task.model.bert, job.bert, task.token_ids, directory)
        weight_files.save_weights(task.model.get_head_weights(), directory / lkb_bert.HEADS)

    return StageOutput(write_files, metadata)


def run_meta_learning(job: Job[KemlSettings]) -> StageOutput:
    """Trains the Relation Learner on the auxiliary tasks."""
    concepts = embedding.read_vectors(job.run)["train"]
    prototypes = classifier.read_prototypes(job.run)
    task = MetaLearningTask(job.settings, job.dataset, concepts, prototypes)
    trainer.train_task(task, job.run, job.runtime_options, "meta")
    path = job.run.directory / META_WEIGHTS
    return StageOutput(lambda: weight_files.save_weights(task.model.get_body_weights(), path))


def finetune_learner(job: Job[KemlSettings]) -> StageOutput:
    """Trains the Relation Learner with a multi-way head, and calibrates it."""
    concepts = embedding.read_vectors(job.run)
    task = FinetuneTask(job.settings, job.dataset, concepts, classifier.read_prototypes(job.run))
    if "meta" in job.settings.stages:
        weight_files.load_weights(task.model.get_body_weights(), job.run.directory / META_WEIGHTS)
    metadata = trainer.train_task(task, job.run, job.runtime_options, "finetune")
    metadata |= shared_stages.calibrate_logits(job.dataset, task.compute_validation_logits())
    path = job.run.directory / classifier.LEARNER_WEIGHTS
    return StageOutput(
        lambda: weight_files.save_weights(task.model.get_named_weights(), path), metadata
    )


def evaluate_model(job: Job[KemlSettings]) -> StageOutput:
    """Scores the Relation Learner, and the encoder's own head, on the stored vectors."""
    vectors = embedding.read_vectors(job.run)
    learner = classifier.TrainedLearner(job.run)
    validation_logits = learner.classify_concepts(vectors["val"]).logits
    test = learner.classify_concepts(vectors["test"])
    other_logits = {}
    if job.settings.encoder_loss != "binary":
        other_logits["encoder_head"] = {
            split: vectors[f"{split}_head_logits"] for split in ("val", "test")
        }
    return StageOutput(
        lambda: shared_stages.write_reports(job, validation_logits, test, other_logits)
    )


STAGES = {
    "encoder": Stage(train_encoder),
    "embed": Stage(embedding.embed_examples),
    "meta": Stage(run_meta_learning),
    "finetune": Stage(finetune_learner),
    "evaluate": Stage(evaluate_model, on_all_workers=False),
}
