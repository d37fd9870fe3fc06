"""What the pipeline and the predictor need from a model family."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from keml_tf.common import cluster
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run


@dataclasses.dataclass(frozen=True)
class Inference:
    """A model's output, with a row for each example."""

    logits: np.ndarray  # [examples, labels]; the highest is the prediction
    terms: np.ndarray  # [examples, 2, d]: the vectors of x and y, or of e1 and e2
    relations: np.ndarray  # [examples, units]: the last hidden layer
    explanations: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # further columns


class ServingFunction(NamedTuple):
    """A classifier as TensorFlow operations, for export."""

    compute_logits: Callable[..., Any]  # takes a string tensor for each input column
    trackables: list[Any]  # the variables and tables that it reads


class Classifier(Protocol):
    """A trained model of word pairs or of sentences."""

    def infer(self, examples: pd.DataFrame) -> Inference:
        """Returns the model's output for the columns x and y, or text."""

    def embed(self, examples: pd.DataFrame) -> Inference:
        """Like `infer`, but may skip computation that only refines the logits."""
        return self.infer(examples)

    def build_serving_function(self) -> ServingFunction:
        """Returns the computation of `infer`'s logits, including tokenization."""


@dataclasses.dataclass(frozen=True)
class StageOutput:
    """The result of a stage, which every worker computes and only the chief writes."""

    write_files: Callable[[], object]
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)  # for run.json


@dataclasses.dataclass(frozen=True)
class Stage:
    """One resumable step of training a model."""

    compute_output: Callable[[Job], StageOutput]
    on_all_workers: bool = True  # otherwise the chief runs it alone, outside the strategy

    def run(self, job: Job) -> dict[str, Any]:
        """Runs the stage, and returns its metadata."""
        output = self.compute_output(job)
        if cluster.is_chief():
            output.write_files()
        return output.metadata


@dataclasses.dataclass(frozen=True)
class ModelFamily:
    """The stages that train a model, by name, and the loader of a finished run."""

    stages: Mapping[str, Stage]
    load_classifier: Callable[[Run], Classifier]
