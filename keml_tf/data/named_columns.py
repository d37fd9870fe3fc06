"""Reads any set of named columns, such as child and parent, from any supported format."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from keml_tf.data import columns, formats, normalization, sources, tables, values
from keml_tf.data.rows import CellRows, RowError
from keml_tf.errors import UserError


def read_named_columns(
    source: sources.Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str | None = "",
) -> Iterator[tuple[int, dict[str, str]]]:
    """Streams the rows of a table, ignoring columns that are not requested.

    Args:
        source: A path, `-` for standard input, a DataFrame or an iterable of rows.
        required: The names of the columns that must exist, matched regardless of case. A headerless
            table must have exactly these; if there is one name, each line is one value.
        optional: The names of further columns to read if they exist.
        encoding: The encoding of a text file; empty for UTF-8.

    Yields:
        The line number, and the row's text by column name, in Unicode form NFC. A missing value is
        the empty string.

    Raises:
        UserError: The source is unreadable, lacks a required column, or has an invalid row.

    Example:
        >>> list(read_named_columns([("oak", "tree")], ("child", "parent")))
        [(1, {'child': 'oak', 'parent': 'tree'})]
    """
    source_name = sources.get_source_name(source)

    @functools.lru_cache
    def match_names(names: tuple[str, ...]) -> dict[str, int] | None:
        keys = [columns.get_name_key(name) for name in names]
        indices = {
            name: keys.index(columns.get_name_key(name))
            for name in (*required, *optional)
            if columns.get_name_key(name) in keys
        }
        return indices if indices.keys() >= set(required) else None

    def match_header(cells: Sequence[str]) -> dict[str, int] | None:
        return match_names(tuple(cells))

    content = formats.open_source(
        source,
        functools.partial(tables.find_header, match_header=match_header),
        encoding=encoding or "",
        whole_lines=len(required) == 1,
    )
    if isinstance(content, CellRows):
        table = tables.read_table(content, source_name, match_header)
        records = table.iterate_records(_get_column_names(table, required))
    else:
        records = content.rows
    for line_number, record in records:
        try:
            if isinstance(record, RowError):
                raise record
            row = _select_cells(record, match_names(tuple(record)), required)
        except RowError as error:
            location = sources.format_location(source_name, line_number)
            raise UserError(f"{location}: {error}.") from error
        yield line_number, row


def _get_column_names(table: tables.Table, required: Sequence[str]) -> list[str]:
    if table.header is not None or not table.sample:
        return table.get_column_names()
    margin = table.get_margin()
    first_cells = [str(cell) for cell in table.sample[0][1][margin:]]
    column_count = max(len(cells) for _, cells in table.sample) - margin
    has_other_header = len(table.sample) > 1 and columns.resembles_header(first_cells)
    if column_count != len(required) or has_other_header:
        raise UserError(
            f"{table.format_first_location()}: expected the columns {', '.join(required)}, but "
            f"found {' | '.join(first_cells)[:80]!r}. Add a header with those names."
        )
    return [""] * margin + list(required)


def _select_cells(
    record: dict[str, Any], indices: dict[str, int] | None, required: Sequence[str]
) -> dict[str, str]:
    if indices is None:
        raise RowError(f"expected the columns {', '.join(required)}, but found {', '.join(record)}")
    cells = list(record.values())
    row = {}
    for name, index in indices.items():
        text = values.convert_to_text(cells[index], name, is_optional=True)
        if text in values.SPREADSHEET_ERRORS:
            raise RowError(f"{name} is the spreadsheet error {text}. Correct the cell")
        row[name] = normalization.normalize_text(text)
    return row
