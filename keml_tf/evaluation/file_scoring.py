"""`--stage=score`: compares files of predictions with a file of gold labels."""

import dataclasses
from typing import Any

import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data import columns, delimited, labels, normalization, reading, sources
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.sources import Source
from keml_tf.errors import UserError
from keml_tf.metrics import bootstrap, classification
from keml_tf.metrics.classification import Report


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Two systems' scores on the same examples, and the paired bootstrap of their difference."""

    report: Report
    baseline_report: Report
    difference: bootstrap.Difference

    def as_dict(self) -> dict[str, Any]:
        """Returns `report.as_dict()`, plus `baseline`, `difference` and `difference_interval`."""
        return self.report.as_dict() | {
            "baseline": self.baseline_report.as_dict(),
            "difference": self.difference.mean,
            "difference_interval": [self.difference.low, self.difference.high],
        }

    def format_summary(self) -> str:
        """Returns both F1 scores, their difference, and whether its interval excludes 0."""
        mean, low, high, _ = self.difference
        verdict = "includes 0" if low <= 0 <= high else "excludes 0"
        return (
            f"Input:    {self.report.format_f1()}\n"
            f"Baseline: {self.baseline_report.format_f1()}\n"
            f"Difference {mean:+.4f}; its 95% interval, {low:+.4f} to {high:+.4f}, {verdict}."
        )


@dataclasses.dataclass(frozen=True)
class _GoldLabels:
    table: pd.DataFrame
    metric: str
    none_label: str | None
    is_column_named: bool

    def score(self, predicted: list[str | None]) -> Report:
        gold = self.table.label.tolist()
        return classification.score_labels(gold, predicted, self.metric, self.none_label)


def score_files(
    gold_file: Source,
    predictions_file: Source,
    metric: str | None = None,
    none_label: str = "",
    label_column: str = "",
    encoding: str = "",
) -> Report:
    """Scores a file of predictions. Rows are matched by id if both files have ids, else by order.

    Args:
        gold_file: A data file, a predictions file with a `gold` column, or a list of labels.
        predictions_file: A file with a column `predicted` or `label`, or a list of labels.
        metric: One of `classification.METRICS`; by default, `choose_default_metric`'s.
        none_label: The value of --none_label.
        label_column: The name or position of the gold file's label column.
        encoding: The encoding of both files; empty for UTF-8.

    Raises:
        UserError: The files are invalid, don't match, or may both hold the same column.
    """
    gold = _read_gold(gold_file, metric, none_label, label_column, encoding)
    return gold.score(_read_predictions(predictions_file, gold, encoding))


def compare_files(
    gold_file: Source,
    predictions_file: Source,
    baseline_file: Source,
    metric: str | None = None,
    none_label: str = "",
    label_column: str = "",
    encoding: str = "",
) -> Comparison:
    """Compares two files of predictions by a paired bootstrap; see `score_files`."""
    gold = _read_gold(gold_file, metric, none_label, label_column, encoding)
    predicted = _read_predictions(predictions_file, gold, encoding)
    baseline = _read_predictions(baseline_file, gold, encoding)
    f1s = bootstrap.resample_f1(
        gold.table.label.tolist(), [predicted, baseline], gold.metric, gold.none_label
    )
    difference = bootstrap.compute_difference(f1s[:1], f1s[1:])
    return Comparison(gold.score(predicted), gold.score(baseline), difference)


def _read_gold(
    file: Source, metric: str | None, none_label: str, label_column: str, encoding: str
) -> _GoldLabels:
    options = ReadOptions(
        "labels", labeled=True, columns={"label": label_column}, encoding=encoding
    )
    table = reading.read_examples(file, options)
    empty_lines = table.index[table.label == ""]
    if len(empty_lines):
        location = sources.format_row_location(table, empty_lines[0])
        raise UserError(f"{location}: label is empty. Fill it in.")
    spellings = labels.build_canonical_labels(table.label)
    table["label"] = labels.canonicalize_labels(table.label, spellings)
    found_none_label = labels.find_none_label(spellings.values(), none_label)
    metric = metric or classification.choose_default_metric(spellings.values(), found_none_label)
    return _GoldLabels(table, metric, found_none_label, bool(label_column))


def _read_predictions(file: Source, gold: _GoldLabels, encoding: str) -> list[str | None]:
    """Returns the prediction for each gold example, with None for a missing one."""
    table = reading.read_examples(file, ReadOptions("predictions", labeled=True, encoding=encoding))
    gold_name = sources.get_table_name(gold.table)
    spellings = labels.build_canonical_labels(gold.table.label)
    table["label"] = labels.canonicalize_labels(table.label, spellings)
    if "id" in gold.table and "id" in table:
        predicted = _align_by_id(gold.table, table)
    else:
        predicted = _align_by_order(gold.table, table)

    predicts_directions = classification.has_directions(set(predicted))
    if predicts_directions and not classification.has_directions(spellings.values()):
        raise UserError(
            f"The predictions have directions such as (e1,e2), and {gold_name} has none. "
            "For SemEval, give --gold the file TEST_FILE_FULL.TXT."
        )
    if predicted == gold.table.label.tolist():
        _check_perfect_score(gold, table)
    elif set(predicted).isdisjoint(spellings.values()):
        log.warning("No predicted label occurs in %s. Check that the files match.", gold_name)
    return [label or None for label in predicted]


def _get_column_keys(table: pd.DataFrame) -> set[str]:
    return {columns.get_name_key(name) for name in table.attrs["schema"].column_names}


def _has_gold_and_prediction(table: pd.DataFrame) -> bool:
    keys = _get_column_keys(table)
    name_groups = (columns.GOLD_NAMES, columns.LABEL_NAMES, columns.PREDICTION_NAMES)
    return sum(not keys.isdisjoint(names) for names in name_groups) > 1


def _check_perfect_score(gold: _GoldLabels, predictions: pd.DataFrame) -> None:
    """Refuses a perfect score that may come from comparing a column with a copy of itself."""
    if _has_gold_and_prediction(predictions) and _has_gold_and_prediction(gold.table):
        return
    gold_name = sources.get_table_name(gold.table)
    predictions_name = sources.get_table_name(predictions)
    is_model_output = _has_gold_and_prediction(gold.table) or (
        _get_column_keys(gold.table) >= {"label", "score"}
    )
    if is_model_output and not gold.is_column_named:
        raise UserError(
            f"--gold={gold_name} is a file of predictions, and its labels equal all of "
            f"{predictions_name}'s. Give --gold the correct labels and --input the predictions, or "
            "confirm the gold column with --label_column."
        )
    if _has_gold_and_prediction(predictions) or "score" in predictions:
        return
    known_labels = set(gold.table.label)
    for name in predictions.columns.difference(["id", "x", "y", "text", "label"]):
        if predictions[name].astype(str).isin(known_labels).mean() > 0.5:
            raise UserError(
                f"{predictions_name}: the label column equals the gold labels, and the column "
                f"{name} also holds labels. Name the column of predictions `predicted`."
            )


def _align_by_id(gold: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    _check_ids(gold, gold.id.duplicated(), "occurs twice")
    _check_ids(predictions, predictions.id.duplicated(), "occurs twice")
    is_unknown = ~predictions.id.isin(gold.id)
    _check_ids(predictions, is_unknown, f"is not in {sources.get_table_name(gold)}")
    if missing_count := len(gold) - len(predictions):
        log.info("%d ids have no prediction, and count as misses.", missing_count)
    label_by_id = dict(zip(predictions.id, predictions.label, strict=True))
    return [label_by_id.get(example_id, "") for example_id in gold.id]


def _check_ids(table: pd.DataFrame, is_invalid: pd.Series, problem: str) -> None:
    invalid_ids = table.id[is_invalid.to_numpy()]
    if len(invalid_ids):
        location = sources.format_row_location(table, invalid_ids.index[0])
        raise UserError(
            f"{location}: the id {invalid_ids.iloc[0]} {problem}. Correct or remove the row."
        )


def _align_by_order(gold: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    gold_name = sources.get_table_name(gold)
    if len(gold) != len(predictions):
        raise UserError(
            f"{gold_name} has {len(gold):,} examples and {sources.get_table_name(predictions)} has "
            f"{len(predictions):,}. Give one prediction for each example, in the same order."
        )
    for role in ("x", "y", "text"):
        if role not in gold or role not in predictions:
            continue
        differs = _get_input_keys(gold, role) != _get_input_keys(predictions, role)
        if differs.any():
            location = sources.format_row_location(predictions, predictions.index[differs][0])
            raise UserError(
                f"{location} is another example than {gold_name} has at that position. "
                "Put both files in the same order."
            )
    return predictions.label.tolist()


def _get_input_keys(table: pd.DataFrame, role: str) -> Any:
    get_key = normalization.get_sentence_key if role == "text" else normalization.get_term_key
    # A spreadsheet's copy of a term such as -ness begins with an apostrophe.
    return table[role].astype(str).map(delimited.unescape_formula).map(get_key).to_numpy()
