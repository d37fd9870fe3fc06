"""Builds the directory of one set of bundled weights."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.pretrained import training
from experiments.pretrained.training import RELATION_LABELS, PretrainingTask, Recipe
from keml_tf import config
from keml_tf.common import files
from keml_tf.common.progress import log
from keml_tf.data import adapters, model_files, wordnet
from keml_tf.metrics import calibration
from keml_tf.models.bert import relation_heads, weights
from keml_tf.models.transformer import classifier
from keml_tf.runs import stage_files
from keml_tf.runs.learned_examples import LearnedExamples, Origin
from keml_tf.runs.manifest import Run
from keml_tf.training import trainer

VERSION = 1
PAIRS_FILE = wordnet.DIRECTORY / "pretraining.tsv.xz"
RECIPES = {
    "base": Recipe(adapter_rank=32, example_count=200_000, batch_size=128, learning_rate=1e-3),
    "small": Recipe(adapter_rank=64, example_count=192_000, batch_size=128, learning_rate=5e-4),
    "lkb-bert": Recipe(adapter_rank=8, example_count=24_000, batch_size=64, learning_rate=7e-4),
}
PRIOR_EXPONENT = 0.5  # chosen on validation data; 1 keeps the training set's label frequencies


def read_pretraining_rows(split: str) -> pd.DataFrame:
    """Returns the columns x, y, relation and taxonomy of the split `train` or `val`."""
    columns = ["x", "y", "relation", "taxonomy", "split"]
    rows = pd.read_csv(PAIRS_FILE, sep="\t", names=columns, dtype=str, na_filter=False)
    return rows[rows.pop("split") == split]


def build_weights(name: str, recipe: Recipe, work_directory: Path, output_directory: Path) -> None:
    """Trains the set `name`, resuming from `work_directory`, and writes it to its directory."""
    spec = config.PRETRAINED[name]
    settings = config.override_settings(config.MODELS[spec.model](), {"pretrained": name})
    assert isinstance(settings, config.PairSettings)
    training_rows = read_pretraining_rows("train")
    validation_rows = training.add_reversed_rows(read_pretraining_rows("val"))
    bert = model_files.fetch_model(spec.bert, spec.revision)
    task = PretrainingTask(settings, recipe, bert, training_rows, validation_rows)
    run = Run(
        directory=output_directory / name,
        settings=settings,
        dataset=None,
        data_dir=None,
        labels=list(RELATION_LABELS),
        none_label="random",
        metric="cogalex",
        bert_revision=spec.revision,
        is_export=True,
    )
    work_run = dataclasses.replace(run, directory=work_directory / name)

    def train_and_write() -> dict[str, float]:
        trainer.train_task(task, work_run, config.RuntimeOptions(), "finetune")
        directory = run.directory / "finetune"
        arrays = weights.get_adapter_arrays(task.model.bert)
        adapters.write_adapter(arrays, spec.bert, spec.revision, VERSION, directory)
        relation_heads.save_relation_heads(task.model, task.output_names, directory)
        return _write_relation_head(task, training_rows, validation_rows, run)

    stage_files.run_stage(run, "finetune", train_and_write)
    LearnedExamples().add(Origin.PRETRAINED_WEIGHTS, training_rows).save(output_directory)


def compute_prior_offsets(training_rows: pd.DataFrame) -> np.ndarray:
    """Returns log-probability offsets that flatten the relations' frequencies.

    WordNet has 30 hypernyms for each `made_of`, and users' pairs do not. Each relation's frequency
    is raised to `PRIOR_EXPONENT`, and `random` keeps its share.
    """
    relations = training.add_reversed_rows(training_rows).relation
    counts = relations.value_counts().reindex(RELATION_LABELS, fill_value=1).to_numpy(np.float64)
    is_related = np.array(RELATION_LABELS) != "random"
    flattened = counts**PRIOR_EXPONENT
    flattened *= counts[is_related].sum() / flattened[is_related].sum()
    return np.where(is_related, np.log(flattened / counts), 0).astype(np.float32)


def _write_relation_head(
    task: PretrainingTask, training_rows: pd.DataFrame, validation_rows: pd.DataFrame, run: Run
) -> dict[str, float]:
    """Writes the head that `predict` reads, and returns its temperature."""
    label_count = len(RELATION_LABELS)
    label_ids = pd.Index(RELATION_LABELS).get_indexer(pd.Index(validation_rows.relation))
    logits = task.compute_validation_logits()[label_ids >= 0, :label_count]
    label_ids = label_ids[label_ids >= 0]
    log.info("Validation accuracy %.4f", np.mean(logits.argmax(axis=1) == label_ids))
    temperature = calibration.fit_temperature(logits, label_ids)
    head = {name: w.numpy()[..., :label_count] for name, w in task.model.get_head_weights().items()}
    head["head_bias"] += temperature * compute_prior_offsets(training_rows)
    files.write_arrays(run.directory / classifier.HEAD, head)
    return {"temperature": temperature}
