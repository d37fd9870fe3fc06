"""Chooses CR-CNN's number of epochs on held-out sentences."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keml_tf.common import cluster, files
from keml_tf.common.progress import log
from keml_tf.config import CrcnnSettings
from keml_tf.data import splitting
from keml_tf.errors import UserError
from keml_tf.metrics import classification
from keml_tf.models.crcnn.training import CrcnnTask
from keml_tf.models.crcnn.word_vectors import WordVectors
from keml_tf.runs.job import Job
from keml_tf.runtime import devices, seeding
from keml_tf.training import trainer


def cross_validate(
    job: Job[CrcnnSettings], examples: pd.DataFrame, vectors: WordVectors
) -> tuple[np.ndarray, dict[str, Any]]:
    """Trains each fold of `examples`, which are the training and then the validation set.

    Returns:
        The validation set's logits from when it was held out, and the stage metadata with the
        folds' F1 and their mean best `epoch`.
    """
    settings, dataset = job.settings, job.dataset
    logits = np.empty((len(examples), len(dataset.labels)), np.float32)
    best_epochs, f1_scores = [], []
    for fold_name, is_held_out in _build_folds(job, examples).items():
        path = job.run.get_checkpoint_directory("finetune") / f"{fold_name}.safetensors"
        if not path.exists():
            fold = dataclasses.replace(
                dataset, train=examples[~is_held_out], val=examples[is_held_out]
            )
            task = CrcnnTask(settings, fold, vectors)
            metadata = trainer.train_task(task, job.run, job.runtime_options, "finetune", fold_name)
            arrays = {key: np.array([value]) for key, value in metadata.items()}
            arrays["logits"] = task.compute_validation_logits()
            if cluster.is_chief():
                files.write_arrays(path, arrays)
            devices.wait_for_all_workers()
        result = files.read_arrays(path)
        logits[is_held_out] = result["logits"]
        best_epochs.append(result["epoch"].item())
        f1_scores.append(result["val_f1"].item())
    epoch_count, mean_f1 = round(np.mean(best_epochs)), float(np.mean(f1_scores))
    f1_text = classification.format_f1(mean_f1, dataset.metric)
    log.info("Held-out %s; training on all sentences for %d epochs.", f1_text, epoch_count)
    metadata = {"epoch": epoch_count, "val_f1": mean_f1}
    return logits[len(dataset.train) :], {**metadata, "fold_f1": f1_scores}


def _build_folds(job: Job[CrcnnSettings], examples: pd.DataFrame) -> dict[str, np.ndarray]:
    """Returns each fold's mask of held-out examples; without `--folds`, the validation set's."""
    fold_count = job.settings.folds
    if not fold_count:
        return {"validation": np.arange(len(examples)) >= len(job.dataset.train)}
    rng = seeding.create_rng(job.settings.split_seed, "folds")
    fold_ids = splitting.assign_folds(examples, fold_count, rng, job.dataset.split_key_function)
    if len(set(fold_ids)) < fold_count:
        raise UserError(f"There are too few sentences for --folds={fold_count}. Use fewer.")
    return {f"fold {fold_id + 1}": fold_ids == fold_id for fold_id in range(fold_count)}
