"""Identifies the format of a source, and opens it as rows of cells or as records."""

import itertools
import json
import os
import re
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from keml_tf.data import delimited, sentences, sources, text_files, workbooks
from keml_tf.data.rows import CellRows, HeaderFinder, Records, RowError
from keml_tf.errors import UserError

_SEMEVAL_SENTENCE = re.compile(r'(\d+)\s+"(.*)"')
_TSV_START = re.compile(r"[^\[{].*\t")
_JSON_OBJECT_START = re.compile(r'\{\s*"')

type _NumberedRecords = Iterator[tuple[int, dict[str, Any] | RowError]]


def open_source(
    source: sources.Source,
    find_header: HeaderFinder,
    *,
    encoding: str = "",
    whole_lines: bool = False,
    legacy: bool = False,
) -> CellRows | Records:
    """Opens a file, standard input, a DataFrame, an iterable of examples or one bare example.

    Args:
        source: What to read.
        find_header: Recognizes the header of delimited text.
        encoding: The encoding of a text file; empty for UTF-8.
        whole_lines: Whether an example can be a single string, which may contain commas.
        legacy: Whether to read as reader version 1 did.

    Raises:
        UserError: The source can't be opened or parsed. Iterating over the rows can raise it too.
    """
    if not sources.is_file(source):
        return _open_in_memory(source, whole_lines)
    path = typing.cast(sources.PathLike, source)
    name = sources.get_source_name(path)
    suffix = text_files.get_format_suffix(path)
    if suffix in workbooks.SUFFIXES:
        return CellRows("xlsx", workbooks.read_rows(Path(path).expanduser(), legacy))
    if suffix == ".parquet":
        return Records("parquet", enumerate(_read_parquet(Path(path).expanduser()), 1))
    if suffix in (".xls", ".ods"):
        raise UserError(f"{name}: the {suffix} format is not supported. Save it as .xlsx or CSV.")

    # A JSON document can be one line of any length.
    max_length = None if suffix == ".json" else text_files.MAX_LINE_LENGTH
    first_line, lines = _peek_first_line(text_files.read_lines(path, encoding, max_length))
    is_json_array = suffix == ".jsonl" and first_line.startswith("[")
    if is_json_array or (suffix == ".json" and first_line and not _TSV_START.match(first_line)):
        return Records("json", _read_json_document(lines, first_line, name))
    if suffix == ".jsonl" or _JSON_OBJECT_START.match(first_line):
        return Records("jsonl", _read_json_lines(lines))
    is_semeval = _SEMEVAL_SENTENCE.fullmatch(first_line) and '"\t' not in first_line
    if is_semeval and sentences.TAG.search(first_line):
        return Records("semeval", _read_semeval(lines, name))
    return delimited.read_rows(
        lines, name, find_header, is_csv=suffix == ".csv", whole_lines=whole_lines, legacy=legacy
    )


def _open_in_memory(source: Any, whole_lines: bool) -> CellRows | Records:
    if isinstance(source, pd.DataFrame):
        if source.columns.has_duplicates:
            raise UserError("Two of the DataFrame's columns have the same name. Rename one.")
        rows = source.itertuples(index=False, name=None)
        if all(isinstance(name, int) for name in source.columns):
            return CellRows("memory", enumerate(map(list, rows), 1), may_have_header=False)
        names = [str(name) for name in source.columns]
        return Records("memory", enumerate((dict(zip(names, row, strict=True)) for row in rows), 1))
    if not isinstance(source, Iterable):
        raise UserError(
            f"Expected a path, a DataFrame or a list of examples, not {type(source).__name__}."
        )
    if isinstance(source, Mapping) and all(isinstance(value, list) for value in source.values()):
        if len({len(values) for values in source.values()}) > 1:
            raise UserError("The dictionary's columns differ in length.")
        return _open_in_memory(pd.DataFrame(source, dtype=object), whole_lines)
    if isinstance(source, str | Mapping) or _is_bare_pair(source, whole_lines):
        source = [source]
    items = iter(source)
    first_items = list(itertools.islice(items, 1))
    items = itertools.chain(first_items, items)
    if first_items and isinstance(first_items[0], Mapping):
        return Records("memory", enumerate(map(_check_record, items), 1))
    return CellRows("memory", enumerate(map(_to_cells, items), 1), may_have_header=False)


def _is_bare_pair(source: Any, whole_lines: bool) -> bool:
    is_flat = isinstance(source, tuple) or (isinstance(source, list) and not whole_lines)
    if not is_flat or len(source) != 2:
        return False
    return all(isinstance(item, str) and not sentences.TAG.search(item) for item in source)


def _to_cells(item: Any) -> list[Any]:
    if isinstance(item, str | Mapping | os.PathLike) or not isinstance(item, Iterable):
        return [item]
    return list(item)


def _check_record(item: Any) -> dict[str, Any] | RowError:
    if not isinstance(item, Mapping):
        return RowError('expected an object such as {"x": "oak", "y": "tree"}')
    return {str(key): value for key, value in item.items()}


def _peek_first_line(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Returns the first non-empty line, stripped, and an iterator over all lines."""
    consumed = []
    for line in lines:
        consumed.append(line)
        if line.strip():
            break
    return "".join(consumed).strip(), itertools.chain(consumed, lines)


def _read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise UserError(f"Reading {path} needs pyarrow: pip install 'keml_tf[parquet]'") from error
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches():
                yield from batch.to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise UserError(f"{path} can't be read as Parquet ({error}).") from error


def _read_json_lines(lines: Iterable[str]) -> _NumberedRecords:
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            yield line_number, _check_record(json.loads(line.strip("\ufeff\r\n")))
        except (ValueError, RecursionError) as error:
            yield line_number, RowError(_describe_json_error(error))


def _read_json_document(lines: Iterator[str], first_line: str, name: str) -> _NumberedRecords:
    """Reads an array of records, FewRel's arrays by label, one record, or JSON Lines."""
    all_lines = list(lines)
    try:
        document = json.loads("".join(all_lines))
    except (ValueError, RecursionError) as error:
        if first_line.startswith("{") and first_line.endswith("}"):
            return _read_json_lines(all_lines)
        location = sources.format_location(name, getattr(error, "lineno", 1))
        raise UserError(f"{location}: {_describe_json_error(error)}.") from error
    if isinstance(document, dict):
        groups = document.items()
        if all(isinstance(group, list) for _, group in groups):
            document = [_add_label(item, label) for label, group in groups for item in group]
    if not isinstance(document, list):
        document = [document]
    return enumerate(map(_check_record, document), 1)


def _add_label(item: Any, label: str) -> Any:
    is_fewrel_record = isinstance(item, dict) and "tokens" in item and "relation" not in item
    return item | {"relation": label} if is_fewrel_record else item


def _describe_json_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return f"invalid JSON ({getattr(error, 'msg', error)}). Correct it"


def _read_semeval(lines: Iterable[str], name: str) -> _NumberedRecords:
    """Reads an id and a quoted sentence, then an optional label line and comment line."""
    pending: tuple[int, dict[str, str]] | None = None
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if sentence := _SEMEVAL_SENTENCE.fullmatch(line):
            if pending:
                yield pending
            pending = line_number, {"id": sentence[1], "text": sentence[2]}
        elif line and not line.lower().startswith("comment:"):
            if not pending or "label" in pending[1] or sentences.TAG.search(line):
                raise UserError(
                    f"{name}, line {line_number}: expected a number, a tab and a sentence in "
                    "quotation marks, as in SemEval's files."
                )
            pending[1]["label"] = line
    if pending:
        yield pending
