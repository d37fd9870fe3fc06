"""Determines which examples a run's weights have learned, in it or in the runs before it."""

from pathlib import Path

from keml_tf.common import files
from keml_tf.config import DataSettings
from keml_tf.data import datasets, knowledge_base
from keml_tf.data.datasets import Dataset
from keml_tf.data.sources import Source
from keml_tf.errors import UserError
from keml_tf.runs import learned_examples, manifest, pretrained
from keml_tf.runs.job import Job
from keml_tf.runs.learned_examples import LearnedExamples, Origin
from keml_tf.runs.manifest import Run

# The stages whose directories hold weights that prediction or another run starts from.
_MODEL_STAGES = ("encoder", "finetune")


def record_learned_examples(job: Job, stage: str) -> None:
    """Stores what the weights that `stage` has just written have learned, if it wrote any."""
    model_directory = job.run.directory / stage
    if stage not in _MODEL_STAGES or not model_directory.is_dir():
        return
    bert_directory = (
        job.initial_encoder.head_directory if _starts_from_bert(job.run, stage) else None
    )
    _derive_learned_examples(job.run, stage, job.dataset, bert_directory).save(model_directory)


def read_learned_examples(
    run: Run, stage: str = "finetune", dataset: Dataset | None = None
) -> LearnedExamples:
    """Returns the examples that the weights of the finished `stage` have learned.

    Runs of formats 1 to 4 have no record, so theirs is derived from kb.tsv, the data set and the
    encoder's run, as far as those still exist.

    Args:
        run: The run.
        stage: "encoder" or "finetune".
        dataset: The run's data set, if it is loaded already.
    """
    if pretrained.is_bundled(run):
        return LearnedExamples.load(pretrained.DIRECTORY) or LearnedExamples()
    if run.is_export:
        return LearnedExamples().add_unknown(Origin.TRAINING_SET)
    if f"{stage}/{learned_examples.FILE}" in run.stages[stage]["files"]:
        run.verify_stage_file(stage, f"{stage}/{learned_examples.FILE}")
    stored_examples = LearnedExamples.load(run.directory / stage)
    if stored_examples is not None:
        return stored_examples
    return _derive_learned_examples(run, stage, dataset, Path(run.settings.bert))


def reload_dataset(
    run: Run, source: Source, settings: DataSettings, data_dir: str | None
) -> Dataset | None:
    """Returns the data set in `source` if it is readable and has the splits of `run`."""
    try:
        dataset = datasets.load_dataset(source, settings, data_dir)
    except UserError:
        return None
    return dataset if dataset.compute_checksums().items() <= run.inputs.items() else None


def _derive_learned_examples(
    run: Run, stage: str, dataset: Dataset | None, bert_directory: Path | None
) -> LearnedExamples:
    if stage == "finetune" and _has_encoder(run):
        learned = read_learned_examples(run, "encoder", dataset)
    elif bert_directory and _starts_from_bert(run, stage):
        learned = _read_reused_examples(run, bert_directory)
    else:
        learned = LearnedExamples()

    if stage == "encoder":
        if (run.directory / knowledge_base.FILE).exists():
            triples = knowledge_base.read_knowledge_base(run.directory)
            learned = learned.add(Origin.KNOWLEDGE_BASE, triples)
        else:
            learned = learned.add_unknown(Origin.KNOWLEDGE_BASE)
        if run.settings.final_encoder_stage != "encoder":
            return learned

    if dataset is None and run.dataset is not None:
        dataset = reload_dataset(run, run.dataset, run.settings, run.data_dir)
    if dataset is None:
        return learned.add_unknown(Origin.TRAINING_SET)
    if run.settings.trains_on_validation_set:
        learned = learned.add(Origin.VALIDATION_SET, dataset.val)
    return learned.add(Origin.TRAINING_SET, dataset.train)


def _has_encoder(run: Run) -> bool:
    """A template model without triples finishes stage encoder without writing weights."""
    return "encoder" in run.stages and bool(run.stages["encoder"]["files"])


def _starts_from_bert(run: Run, stage: str) -> bool:
    if run.settings.final_encoder_stage is None:
        return False
    return stage == "encoder" or not _has_encoder(run)


def _read_reused_examples(run: Run, bert_directory: Path) -> LearnedExamples:
    """Returns what the model that `run` started from had learned; nothing for a stock model."""
    stored_examples = LearnedExamples.load(bert_directory)
    if stored_examples is not None:
        return stored_examples.mark_as_reused()
    stage = bert_directory.name
    if stage not in _MODEL_STAGES:
        return LearnedExamples()
    source_directory = bert_directory.parent
    is_own_directory = files.resolve_path(source_directory) == files.resolve_path(run.directory)
    if (source_directory / manifest.MANIFEST).exists() and not is_own_directory:
        source_run = manifest.load_run(source_directory)
        if stage in source_run.stages:
            return read_learned_examples(source_run, stage).mark_as_reused()
    return LearnedExamples().add_unknown(Origin.REUSED_ENCODER)
