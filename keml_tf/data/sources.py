"""What a source of examples can be, and how messages refer to it and to its rows."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from keml_tf.data import sentences

STANDARD_INPUT = "-"

type PathLike = str | os.PathLike[str]
type Source = PathLike | pd.DataFrame | Iterable[Any]

_IN_MEMORY_NAME = "the examples"


def is_file(source: Source | None) -> bool:
    """Returns whether `source` is a path or standard input. A tagged sentence is neither."""
    if isinstance(source, str):
        return not sentences.TAG.search(source)
    return isinstance(source, os.PathLike)


def get_source_name(source: Source) -> str:
    """Returns the name by which messages refer to `source`."""
    if not is_file(source):
        return _IN_MEMORY_NAME
    return "standard input" if source == STANDARD_INPUT else str(source)


def get_table_name(table: pd.DataFrame) -> str:
    """Returns the name of the source that `table` was read from."""
    return table.attrs.get("source", _IN_MEMORY_NAME)


def format_location(source_name: str, line_number: int) -> str:
    """Returns a location such as `pairs.tsv, line 3`."""
    is_line_based = source_name != _IN_MEMORY_NAME and not source_name.endswith(".parquet")
    return f"{source_name}, {'line' if is_line_based else 'row'} {line_number}"


def format_row_location(table: pd.DataFrame, line_number: int) -> str:
    """Returns the file and line of the row of `table` whose index label is `line_number`."""
    return format_location(get_table_name(table), line_number)
