"""What the `finetune` and `evaluate` stages of all models have in common."""

from collections.abc import Mapping

import numpy as np

from keml_tf.common import files
from keml_tf.data.datasets import Dataset
from keml_tf.evaluation import results
from keml_tf.metrics import calibration
from keml_tf.models.interfaces import Inference
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run
from keml_tf.training import reports

_VALIDATION_LOGITS = "finetune/validation.safetensors"


def select_known_labels(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices and label ids of the validation examples with a known label."""
    label_ids = dataset.encode_labels(dataset.val)
    example_indices = np.flatnonzero(label_ids >= 0)
    return example_indices, label_ids[example_indices]


def calibrate_logits(dataset: Dataset, validation_logits: np.ndarray) -> dict[str, float]:
    """Returns the stage metadata that holds the temperature fitted on the validation set."""
    example_indices, label_ids = select_known_labels(dataset)
    temperature = calibration.fit_temperature(validation_logits[example_indices], label_ids)
    return {"temperature": temperature}


def write_validation_logits(run: Run, logits: np.ndarray) -> None:
    """Stores the logits of the validation set for the `evaluate` stage."""
    files.write_arrays(run.directory / _VALIDATION_LOGITS, {"logits": logits})


def read_validation_logits(run: Run) -> np.ndarray:
    """Reads what `write_validation_logits` stored."""
    return files.read_arrays(run.directory / _VALIDATION_LOGITS)["logits"]


def write_reports(
    job: Job,
    validation_logits: np.ndarray,
    test: Inference,
    other_logits: Mapping[str, Mapping[str, np.ndarray]] | None = None,
) -> results.Evaluation:
    """Writes the scores, the predictions and the summaries, and returns the test evaluation.

    `other_logits` holds the logits of further systems to report, by system and then by split.
    """
    logits = {"val": validation_logits, "test": test.logits}
    evaluations = results.write_evaluation(
        job.run, job.dataset, logits, test.explanations, other_logits or {}
    )
    reports.write_final_report(job.run, evaluations, test.relations)
    return evaluations["test"]
