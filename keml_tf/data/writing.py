"""Writes tables chunk by chunk, in the format that the file's suffix names."""

import contextlib
import csv
import gzip
import io
import json
import math
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from keml_tf.common import files
from keml_tf.data import delimited, text_files
from keml_tf.errors import UserError

SUFFIXES = (".tsv", ".csv", ".jsonl", ".json", ".xlsx")  # any other suffix gets TSV
_UNSUPPORTED_SUFFIXES = (".parquet", ".xls", ".xlsm", ".ods")
_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_LENGTH = 32_767
_MAX_EXACT_INTEGER = 10**15  # a spreadsheet keeps 15 digits
# Control characters, and text that looks like their escape, are written as _xHHHH_.
_NEEDS_XLSX_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4})")
_INVALID_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def write_tables(
    tables: Iterable[pd.DataFrame], path: Path | None, header: bool = True, overwrite: bool = True
) -> None:
    """Writes consecutive chunks of one table. The file appears only once it is complete.

    Args:
        tables: The chunks. The first one determines the columns, except in JSON.
        path: A file with one of `SUFFIXES`, optionally followed by `.gz` for a text format. None
            writes TSV to standard output.
        header: Whether TSV, CSV and xlsx begin with the column names.
        overwrite: Whether to replace an existing file; see `keep_existing_file`.

    Raises:
        UserError: The format can't hold the table, or the file exists and `overwrite` is False.
    """
    if path is None:
        _write_tsv(tables, sys.stdout, header)
        return
    suffix = text_files.get_format_suffix(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise UserError(f"{path}: can't write {suffix}. Use one of {', '.join(SUFFIXES)}.")
    write_file = files.write_atomically if overwrite else keep_existing_file
    with write_file(path) as temporary_path:
        if suffix == ".xlsx":
            _write_workbook(tables, temporary_path, header)
            return
        # Excel decodes a CSV file as UTF-8 only if it has a byte-order mark.
        encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
        open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with open_file(temporary_path, "wt", encoding=encoding, newline="") as stream:
            if suffix == ".jsonl":
                stream.writelines(f"{record}\n" for record in _serialize_records(tables))
            elif suffix == ".json":
                _write_json_array(tables, stream)
            elif suffix == ".csv":
                _write_csv(tables, stream, header)
            else:
                _write_tsv(tables, stream, header)


@contextlib.contextmanager
def keep_existing_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which becomes `path` unless a non-empty file is there by then.

    Raises:
        UserError: Such a file exists. The message names the file that has the new content.
    """
    with files.write_atomically(path) as temporary_path:
        yield temporary_path
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
        except FileExistsError:
            if not path.exists() or (path.is_file() and not path.stat().st_size):
                return
            target = path.resolve()
            fallback_path = target.with_name(f"{secrets.token_hex(4)}-{target.name}")
            temporary_path.rename(fallback_path)
            raise UserError(
                f"{path} exists already and was kept. The output is in {fallback_path}."
            ) from None


def _get_values(table: pd.DataFrame) -> list[list[Any]]:
    """Returns the rows as Python objects, with None for missing values."""
    values = table.astype(object).to_numpy(copy=True)
    values[table.isna().to_numpy(bool)] = None
    return values.tolist()


def _iterate_row_chunks(tables: Iterable[pd.DataFrame], header: bool) -> Iterator[list[list[Any]]]:
    """Yields the header, then each table's rows under the first table's columns."""
    column_names: list[str] = []
    for table in tables:
        if not column_names:
            column_names = list(table.columns)
            if header:
                yield [column_names]
        if new_names := [name for name in table.columns if name not in column_names]:
            raise UserError(
                f"The field {new_names[0]} first occurs after the header was written, so the table "
                "has no column for it. Write the output as .jsonl."
            )
        yield _get_values(table.reindex(columns=column_names))


def _write_tsv(tables: Iterable[pd.DataFrame], stream: TextIO, header: bool) -> None:
    for rows in _iterate_row_chunks(tables, header):
        for row in rows:
            cells = [delimited.quote_tsv_cell(_format_value(value)) for value in row]
            stream.write("\t".join(cells) + "\n")
        stream.flush()


def _write_csv(tables: Iterable[pd.DataFrame], stream: TextIO, header: bool) -> None:
    for rows in _iterate_row_chunks(tables, header):
        csv.writer(stream).writerows(map(_format_csv_cell, row) for row in rows)


def _format_csv_cell(value: Any) -> str:
    return delimited.escape_formula(value) if isinstance(value, str) else _format_value(value)


def _format_value(value: Any) -> str:
    if isinstance(value, list | dict):
        return _serialize_json(value)
    return "" if value is None else str(value)


def _serialize_json(value: Any) -> str:
    def convert_unknown(item: Any) -> Any:
        return item.tolist() if isinstance(item, np.generic | np.ndarray) else str(item)

    return json.dumps(value, ensure_ascii=False, default=convert_unknown)


def _serialize_records(tables: Iterable[pd.DataFrame]) -> Iterator[str]:
    for table in tables:
        column_names = list(table.columns)
        for row in _get_values(table):
            yield _serialize_json(dict(zip(column_names, row, strict=True)))


def _write_json_array(tables: Iterable[pd.DataFrame], stream: TextIO) -> None:
    stream.write("[")
    for index, record in enumerate(_serialize_records(tables)):
        stream.write(f"{',' if index else ''}\n{record}")
    stream.write("\n]\n")


def _write_workbook(tables: Iterable[pd.DataFrame], path: Path, header: bool) -> None:
    import openpyxl  # slow to import

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions")
    row_count = 0
    try:
        for rows in _iterate_row_chunks(tables, header):
            for row in rows:
                row_count += 1
                if row_count > _MAX_SHEET_ROWS:
                    raise UserError(f"A sheet holds {_MAX_SHEET_ROWS:,} rows at most. Write .tsv.")
                sheet.append([_build_cell(sheet, value, row_count) for value in row])
    finally:
        # Closed explicitly, or its finalizer prints a traceback after an error.
        sheet.close()
    content = io.BytesIO()  # a ZipFile on a full disk would raise again in its finalizer
    workbook.save(content)
    path.write_bytes(content.getbuffer())


def _build_cell(sheet: Any, value: Any, row_number: int) -> Any:
    from openpyxl.cell.cell import WriteOnlyCell

    is_exact_integer = isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER
    if value is None or is_exact_integer or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = _NEEDS_XLSX_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", _format_value(value))
    if invalid := _INVALID_IN_XML.search(text):
        raise UserError(
            f"Row {row_number} has the character U+{ord(invalid[0]):04X}, which .xlsx can't hold. "
            "Write .tsv, .csv or .jsonl."
        )
    if len(text) > _MAX_CELL_LENGTH:
        raise UserError(
            f"Row {row_number} has a cell of more than {_MAX_CELL_LENGTH:,} characters, which "
            ".xlsx can't hold. Write .tsv, .csv or .jsonl."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # otherwise a leading = makes it a formula
    return cell
