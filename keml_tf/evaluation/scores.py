"""Scores a table of predictions, apart from the examples that the model has learned."""

import dataclasses
from collections.abc import Set

import numpy as np
import pandas as pd

from keml_tf.data import normalization, sentences
from keml_tf.data.columns import ROLES
from keml_tf.metrics import bootstrap, calibration, classification
from keml_tf.runs.learned_examples import Origin
from keml_tf.runs.manifest import Run

_CONFIDENT_ERROR_COUNT = 10
_FAMILIARITY_GROUPS = {2: "both terms seen in training", 1: "one term seen", 0: "neither term seen"}


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The scores of one labelled set. Printing it gives the report.

    The scores exclude the examples that the model has learned, unless that leaves none.

    Attributes:
        report: Precision, recall and F1, overall and for each class.
        f1_interval: The F1's 95% interval, by bootstrap over the examples.
        calibration_error: The mean gap between score and accuracy, over ten bins.
        by_familiarity: The scores by how many of an example's terms are in the training set.
        predictions: Every example with `gold`, `label` and `score`, learned or not.
        confident_errors: The wrong predictions with the highest scores.
        learned_counts: The number of learned examples, by where the model learned them.
        f1_with_learned: The F1 on all examples.
        unknown_origins: Where the model learned further examples, of which there is no record.
    """

    report: classification.Report
    f1_interval: tuple[float, float]
    calibration_error: float
    by_familiarity: dict[str, classification.Score]
    predictions: pd.DataFrame
    confident_errors: pd.DataFrame
    learned_counts: dict[str, int]
    f1_with_learned: float
    unknown_origins: tuple[str, ...]

    @property
    def f1(self) -> float:
        """The headline F1."""
        return self.report.overall.f1

    @property
    def metric(self) -> str:
        """The name of the F1, such as `weighted` or `micro`."""
        return self.report.metric

    @property
    def learned_count(self) -> int:
        """The number of examples that the model has learned."""
        return sum(self.learned_counts.values())

    def as_dict(self) -> dict:
        """Returns the scores in the layout of metrics.json."""
        return self.report.as_dict() | {
            "f1_interval": self.f1_interval,
            "calibration_error": self.calibration_error,
            "by_familiarity": {
                group: dataclasses.asdict(score) for group, score in self.by_familiarity.items()
            },
            "example_count": len(self.predictions),
            "learned_counts": self.learned_counts,
            "f1_with_learned": self.f1_with_learned,
            "unknown_origins": self.unknown_origins,
        }

    def format_learned_examples(self) -> list[str]:
        """Returns the report's lines on learned examples; none if there is nothing to say."""
        lines = []
        origins = ", ".join(f"{name}: {count:,}" for name, count in self.learned_counts.items())
        example_count = len(self.predictions)
        if self.learned_count == example_count:
            lines.append(
                f"The model has learned all {example_count:,} examples ({origins}), so these "
                "scores say nothing about new ones."
            )
        elif self.learned_count:
            lines.append(
                f"The scores exclude {self.learned_count:,} of {example_count:,} examples, which "
                f"the model has learned ({origins}). With them: "
                f"{classification.format_f1(self.f1_with_learned, self.metric)}."
            )
        if self.unknown_origins:
            lines.append(
                f"There is no record of the examples of the {' or the '.join(self.unknown_origins)}"
                ", so the scores may include some that the model has learned."
            )
        return lines

    def __str__(self) -> str:
        low, high = self.f1_interval
        lines = [self.report.format_table(), ""]
        lines.append(f"{self.report.format_f1()}, 95% interval {low:.4f} to {high:.4f}")
        lines += self.format_learned_examples()
        for group, score in self.by_familiarity.items():
            f1 = classification.format_f1(score.f1, self.metric)
            lines.append(f"{f1} on {score.support} with {group}")
        lines.append(f"Calibration error {self.calibration_error:.4f}")
        if len(self.confident_errors):
            errors = self.confident_errors.to_string(index=False, max_colwidth=70)
            lines += ["", "Most confident errors:", errors]
        return "\n".join(lines)


def evaluate_predictions(
    run: Run,
    predictions: pd.DataFrame,
    origins: np.ndarray,
    unknown_origins: Set[Origin],
    training_terms: Set[str] | None,
) -> Evaluation:
    """Scores `predictions` by `run.metric`.

    Args:
        run: The run that made the predictions.
        predictions: A prediction table with a `gold` column.
        origins: For each row, where the model learned it, or "".
        unknown_origins: Where the model learned examples that are not on record.
        training_terms: The keys of the training set's terms, if the run has them.
    """
    scored_rows = _select_scored_rows(predictions, origins)
    is_correct = (scored_rows.gold == scored_rows.label).to_numpy()
    errors = scored_rows[~is_correct].nlargest(_CONFIDENT_ERROR_COUNT, "score")
    by_familiarity = {}
    if training_terms is not None:
        by_familiarity = _score_by_familiarity(run, scored_rows, training_terms)
    return Evaluation(
        report=_score_rows(run, scored_rows),
        f1_interval=bootstrap.compute_f1_interval(
            scored_rows.gold.tolist(), scored_rows.label.tolist(), run.metric, run.none_label
        ),
        calibration_error=calibration.compute_calibration_error(
            scored_rows.score.to_numpy(), is_correct
        ),
        by_familiarity=by_familiarity,
        predictions=predictions,
        confident_errors=errors[["gold", "label", "score", *ROLES[run.kind]]],
        learned_counts={
            origin.value: int(np.sum(origins == origin.value))
            for origin in Origin
            if origin.value in origins
        },
        f1_with_learned=_score_rows(run, predictions).overall.f1,
        unknown_origins=tuple(origin.value for origin in Origin if origin in unknown_origins),
    )


def score_new_examples(
    run: Run, predictions: pd.DataFrame, origins: np.ndarray
) -> classification.Report:
    """Returns only the `report` of `evaluate_predictions`."""
    return _score_rows(run, _select_scored_rows(predictions, origins))


def get_term_keys(run: Run, examples: pd.DataFrame) -> list[tuple[str, str]]:
    """Returns the keys of each example's two terms or entities."""
    if run.kind == "pairs":
        pairs = list(zip(examples.x, examples.y, strict=True))
    else:
        entities = [next(sentences.iterate_entity_pairs(text, False)) for text in examples.text]
        pairs = [(pair["e1"], pair["e2"]) for pair in entities]
    return [(normalization.get_term_key(x), normalization.get_term_key(y)) for x, y in pairs]


def _select_scored_rows(predictions: pd.DataFrame, origins: np.ndarray) -> pd.DataFrame:
    is_new = origins == ""
    return predictions[is_new] if is_new.any() else predictions


def _score_rows(run: Run, rows: pd.DataFrame) -> classification.Report:
    return classification.score_labels(
        rows.gold.tolist(), rows.label.tolist(), run.metric, run.none_label
    )


def _score_by_familiarity(
    run: Run, rows: pd.DataFrame, training_terms: Set[str]
) -> dict[str, classification.Score]:
    seen_counts = np.array(
        [sum(term in training_terms for term in pair) for pair in get_term_keys(run, rows)]
    )
    return {
        group: _score_rows(run, rows[seen_counts == count]).overall
        for count, group in _FAMILIARITY_GROUPS.items()
        if count in seen_counts
    }
