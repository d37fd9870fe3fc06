"""The files of stage evaluate: metrics.json, predictions.tsv and the report."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keml_tf.common import files
from keml_tf.data import normalization, writing
from keml_tf.data.datasets import Dataset
from keml_tf.evaluation import prediction_table, scores
from keml_tf.evaluation.scores import Evaluation
from keml_tf.runs import lineage
from keml_tf.runs.learned_examples import LearnedExamples, Origin
from keml_tf.runs.manifest import Run

METRICS = "metrics.json"
PREDICTIONS = "predictions.tsv"
REPORT = "evaluate/report.txt"
TRAINING_TERMS = "evaluate/training_terms.json"


def write_evaluation(
    run: Run,
    dataset: Dataset,
    logits: Mapping[str, np.ndarray],
    explanations: Mapping[str, Any] | None = None,
    other_logits: Mapping[str, Mapping[str, np.ndarray]] | None = None,
) -> dict[str, Evaluation]:
    """Scores the validation and test sets, and writes the results into the run.

    Args:
        run: A run whose stage finetune has finished.
        dataset: Its data set.
        logits: The logits of the splits "val" and "test".
        explanations: Further columns of the test set's predictions.
        other_logits: For each further system, its logits of both splits. It gets a column of
            labels and scores of its own.

    Returns:
        The evaluations of "val" and "test".
    """
    training_terms = {term for pair in scores.get_term_keys(run, dataset.train) for term in pair}
    learned = lineage.read_learned_examples(run, dataset=dataset)
    metrics: dict[str, Any] = {"metric": run.metric}
    evaluations = {}
    system_lines = []
    for split in ("val", "test"):
        origins = _find_origins(learned, dataset, split)
        table = prediction_table.build_prediction_table(
            run, dataset.splits[split], logits[split], explanations if split == "test" else None
        )
        for system, system_logits in (other_logits or {}).items():
            labels = [run.labels[index] for index in system_logits[split].argmax(axis=1)]
            table = prediction_table.join_columns(table, pd.DataFrame({system: labels}))
            report = scores.score_new_examples(run, table.assign(label=labels), origins)
            metrics.setdefault(system, {})[split] = report.as_dict()
            system_lines.append(f"{system} alone: {split} {report.format_f1()}")
        evaluations[split] = scores.evaluate_predictions(
            run, table, origins, learned.unknown_origins, training_terms
        )
        metrics[split] = evaluations[split].as_dict()

    validation, test = evaluations["val"], evaluations["test"]
    report_lines = [f"Validation {validation.report.format_f1()}"]
    report_lines += [*validation.format_learned_examples(), *system_lines]
    report_lines += ["", "Test set:", str(test), ""]
    files.write_json(run.directory / METRICS, metrics)
    writing.write_tables([test.predictions], run.directory / PREDICTIONS)
    files.write_json(run.directory / TRAINING_TERMS, sorted(training_terms))
    files.write_text(run.directory / REPORT, "\n".join(report_lines))
    return evaluations


def read_training_terms(run: Run) -> set[str] | None:
    """Returns the keys of the training set's terms, or None if the run does not have them."""
    path = run.directory / TRAINING_TERMS
    if not path.exists():
        return None
    # Runs of formats 1 to 4 stored terms with their part-of-speech suffixes.
    return {normalization.get_term_key(term) for term in json.loads(path.read_bytes())}


def _find_origins(learned: LearnedExamples, dataset: Dataset, split: str) -> np.ndarray:
    if split == "val":  # its logits date from before any refit on it
        learned = learned.remove(Origin.VALIDATION_SET)
    origins = learned.find_origins(dataset.splits[split])
    if dataset.benchmark:  # published scores include the overlap of the official splits
        origins[np.isin(origins, [Origin.TRAINING_SET.value, Origin.VALIDATION_SET.value])] = ""
    return origins
