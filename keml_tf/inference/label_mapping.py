"""Evaluates a bundled model under the labels of a user's file."""

import dataclasses

import numpy as np
import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data import labels, relation_matching
from keml_tf.errors import UserError
from keml_tf.metrics import classification
from keml_tf.runs.manifest import Run


def map_to_gold_labels(run: Run, examples: pd.DataFrame) -> tuple[Run, np.ndarray]:
    """Restricts a bundled model to the relations that the labels of `examples` denote.

    Returns:
        The run with those labels as its own, and the index of the logit of each.

    Raises:
        UserError: No label denotes one of the model's relations.
    """
    gold_labels = labels.sort_labels(set(examples.label))
    relations = relation_matching.match_relations(examples)
    relations |= {label: label for label in gold_labels if label in run.labels}
    if not relations:
        raise UserError(
            f"No label of the examples is a relation of the model. Use {', '.join(run.labels)}."
        )
    none_label = labels.find_none_label(gold_labels)
    if none_label and run.none_label:
        relations[none_label] = run.none_label
    matched_labels = [label for label in gold_labels if label in relations]
    log.info(
        "The model chooses among the examples' labels: %s.",
        ", ".join(f"{label} ({relations[label]})" for label in matched_labels),
    )
    if unmatched_labels := [label for label in gold_labels if label not in relations]:
        log.warning("The model has no relation for %s, and misses them.", unmatched_labels)
    metric = classification.choose_default_metric(gold_labels, none_label)
    mapped_run = dataclasses.replace(
        run, labels=matched_labels, none_label=none_label, metric=metric
    )
    return mapped_run, np.array([run.labels.index(relations[label]) for label in matched_labels])
