"""Refuses a training table whose label column is unlikely to hold classes."""

import pandas as pd

from keml_tf.data import columns, sources
from keml_tf.errors import UserError

MAX_LABEL_COUNT = 1000
_MAX_NUMERIC_CLASS_COUNT = 10
_RATING_NAMES = ("score", "rating", "similarity", "sim")


def check_not_ratings(train: pd.DataFrame, column_name: str) -> None:
    """Raises UserError if the labels are fractional numbers that look like measurements."""
    distinct_labels = pd.Series(train.label.unique(), dtype=object)
    numbers = pd.to_numeric(distinct_labels.str.replace(",", "."), errors="coerce")
    if numbers.isna().any() or (numbers % 1 == 0).all():
        return
    has_many_values = len(numbers) > min(_MAX_NUMERIC_CLASS_COUNT, len(train) / 2)
    if has_many_values or columns.get_name_key(column_name) in _RATING_NAMES:
        raise UserError(
            f"{sources.get_table_name(train)}: the labels are ratings from {numbers.min():g} to "
            f"{numbers.max():g}, but a classifier needs classes. Convert the ratings into classes "
            "such as high and low, or name another column with --label_column."
        )


def check_label_count(train: pd.DataFrame, minimum: int) -> None:
    """Raises UserError unless there are from `minimum` to `MAX_LABEL_COUNT` distinct labels."""
    label_count = train.label.nunique()
    if not minimum <= label_count <= MAX_LABEL_COUNT:
        raise UserError(
            f"Found {label_count:,} different labels in {sources.get_table_name(train)}, but "
            f"expected from 2 to {MAX_LABEL_COUNT:,}. Check that the labels are in the last "
            "column, or name their column with --label_column."
        )


def check_headerless_labels(train: pd.DataFrame, is_position_given: bool) -> None:
    """Raises UserError if another column may hold the labels, or the first row may be a header."""
    source_name = sources.get_table_name(train)
    counts = train.label.value_counts()
    is_inferred_pair = "x" in train and not is_position_given
    if is_inferred_pair and min(train.x.nunique(), train.y.nunique()) < len(counts):
        raise UserError(
            f"{source_name} has no header, and its last column varies more than another, so it may "
            "not hold the labels. Add a header, or give their position with --label_column."
        )
    first_label = train.label.iloc[0]
    if counts[first_label] == 1 and len(counts) > 1:
        raise UserError(
            f"{sources.format_row_location(train, train.index[0])} may be a header, since no other "
            f"row has the label {first_label!r}. If so, name its columns with --x_column, "
            "--y_column and --label_column; if not, add the header x, y, label (for sentences: "
            "text, label)."
        )
