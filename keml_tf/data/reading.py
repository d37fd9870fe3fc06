"""Reads validated examples into DataFrames.

A table's index is the line number of each row. Its `attrs` hold the name of the `source` and the
`schema`, and survive slicing.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data import entity_offsets, formats, normalization, schema, sources, tables, values
from keml_tf.data.columns import SCORING_KINDS
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.rows import CellRows, Records, RowError
from keml_tf.data.schema import Schema
from keml_tf.data.sources import Source
from keml_tf.errors import UserError

ROWS_PER_CHUNK = 4096
_MAX_REPORTED_ROWS = 10

type _Example = dict[str, Any]
type _ParsedRows = Iterator[tuple[int, Schema, _Example] | tuple[int, None, RowError]]


def read_examples(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Reads all examples of `source`; see `read_example_chunks`.

    Raises:
        UserError: The source is invalid or has no examples.
    """
    chunks = list(read_example_chunks(source, options))
    if not chunks:
        raise UserError(f"Found no examples in {sources.get_source_name(source)}.")
    table = pd.concat(chunks)
    table.attrs = chunks[0].attrs
    return table


def read_example_chunks(source: Source, options: ReadOptions) -> Iterator[pd.DataFrame]:
    """Streams the examples of `source` in order.

    Args:
        source: A path, `-` for standard input, a DataFrame, an iterable of examples or one example.
        options: What the source is expected to hold.

    Yields:
        Tables of up to `ROWS_PER_CHUNK` rows. A column with a role is named after it (`x`, `y`,
        `text`, `term` or `label`), and other columns are carried along.

    Raises:
        UserError: The source is unreadable or ambiguous, or has invalid rows.
    """
    source_name = sources.get_source_name(source)
    rows = _filter_invalid_rows(_parse_rows(source, options), source_name, options)
    for chunk in itertools.batched(rows, ROWS_PER_CHUNK, strict=False):
        line_numbers, schemas, examples = zip(*chunk, strict=True)
        table = pd.DataFrame(list(examples), index=list(line_numbers), dtype=object)
        table.attrs = {"source": source_name, "schema": schemas[0]}
        yield table


def _parse_rows(source: Source, options: ReadOptions) -> _ParsedRows:
    source_name = sources.get_source_name(source)
    match_header = functools.partial(schema.match_header, options=options)
    content = formats.open_source(
        source,
        functools.partial(tables.find_header, match_header=match_header),
        encoding=options.encoding,
        whole_lines=_has_single_cell_examples(source, options),
        legacy=options.legacy,
    )
    if isinstance(content, CellRows):
        table = tables.read_table(content, source_name, match_header)
        return _parse_table(table, content.format, options)
    return _parse_records(content, source_name, options)


def _has_single_cell_examples(source: Source, options: ReadOptions) -> bool:
    if options.kind == "sentences" or options.kind in SCORING_KINDS:
        return True
    return options.accept_terms and not sources.is_file(source)


def _parse_table(table: tables.Table, source_format: str, options: ReadOptions) -> _ParsedRows:
    if not table.sample:
        return
    table_schema = schema.resolve_table_schema(table, source_format, options)
    output_names = table_schema.get_output_names()
    for line_number, record in table.iterate_records(
        table_schema.column_names, ignore_case=not options.legacy
    ):
        try:
            if isinstance(record, RowError):
                raise record
            example = _build_example(record, table_schema, output_names, options)
        except RowError as error:
            yield line_number, None, error
        else:
            yield line_number, table_schema, example


def _parse_records(content: Records, source_name: str, options: ReadOptions) -> _ParsedRows:
    """Resolves a schema once for each set of keys, since records can have optional fields."""
    schemas: dict[tuple[str, ...], tuple[Schema, list[str]]] = {}
    first_schema = None
    for line_number, raw_record in content.rows:
        try:
            if isinstance(raw_record, RowError):
                raise raw_record
            for record in entity_offsets.convert_record(raw_record, options.legacy):
                keys = tuple(record)
                if keys not in schemas:
                    location = sources.format_location(source_name, line_number)
                    resolved = _resolve_record(
                        record, content.format, location, options, first_schema
                    )
                    schemas[keys] = resolved, resolved.get_output_names()
                    first_schema = first_schema or resolved
                record_schema, output_names = schemas[keys]
                example = _build_example(record, record_schema, output_names, options)
                yield line_number, record_schema, example
        except RowError as error:
            yield line_number, None, error


def _resolve_record(
    record: dict[str, Any],
    source_format: str,
    location: str,
    options: ReadOptions,
    first_schema: Schema | None,
) -> Schema:
    """Resolves a record's schema. After the first record, a mismatch is one invalid row."""
    sample = [[str(value)] for value in record.values()]
    try:
        resolved = schema.resolve_named_schema(
            list(record), sample, source_format, location, options
        )
    except UserError as error:
        if first_schema is None:
            raise
        raise RowError(str(error).removeprefix(location).strip(":. ")) from error
    if first_schema is None:
        return resolved
    differs_in_label = ("label" in resolved.roles) != ("label" in first_schema.roles)
    if resolved.kind != first_schema.kind or (options.labeled and differs_in_label):
        raise RowError(
            f"expected the fields {', '.join(first_schema.column_names)} as in the first record, "
            f"but found {', '.join(record)}"
        )
    return resolved


def _build_example(
    record: dict[str, Any], row_schema: Schema, output_names: list[str], options: ReadOptions
) -> _Example:
    example = dict(zip(output_names, record.values(), strict=True))
    is_scoring = row_schema.kind in SCORING_KINDS
    for role in row_schema.roles:
        if role == "id" and not is_scoring:
            continue
        is_optional = is_scoring or (role == "label" and not options.labeled)
        text = values.convert_to_text(example[role], role, is_optional)
        if role != "text":
            values.check_term(text, role)
        elif not is_scoring:
            if row_schema.entity_roles:
                text = _tag_entities(str(example[role]), record, row_schema).strip()
            values.check_sentence(text, options.labeled)
        if not options.legacy:
            if text in values.SPREADSHEET_ERRORS:
                raise RowError(f"{role} is the spreadsheet error {text}. Correct the cell")
            text = normalization.normalize_text(text)
        example[role] = text
    return example


def _tag_entities(text: str, record: dict[str, Any], row_schema: Schema) -> str:
    cells = {
        role: record[row_schema.column_names[index]]
        for role, index in row_schema.entity_roles.items()
    }
    names = [values.convert_to_text(cells[role], "an entity's name") for role in ("x", "y")]
    offsets = None
    if "x_offset" in cells and "y_offset" in cells:
        offsets = [values.convert_to_text(cells[role], role) for role in ("x_offset", "y_offset")]
    return entity_offsets.tag_named_entities(text, names, offsets)


def _filter_invalid_rows(
    rows: _ParsedRows, source_name: str, options: ReadOptions
) -> Iterator[tuple[int, Schema, _Example]]:
    """Yields the valid rows, and reports all invalid ones in one message at the end."""
    first_error = None
    reported_lines = []
    invalid_count = 0
    for row in rows:
        if row[1] is None:
            first_error = first_error or row[2]
            invalid_count += 1
            if invalid_count <= _MAX_REPORTED_ROWS:
                reported_lines.append(row[0])
        elif options.skip_invalid_rows or not invalid_count:
            yield row
    if not invalid_count:
        return
    message = f"{sources.format_location(source_name, reported_lines[0])}: {first_error}."
    if invalid_count > 1:
        line_list = ", ".join(map(str, reported_lines))
        ellipsis = ", …" if invalid_count > len(reported_lines) else ""
        message += f" {invalid_count:,} rows are invalid: {line_list}{ellipsis}."
    if not options.skip_invalid_rows:
        raise UserError(f"{message} --skip_invalid_rows continues past invalid rows.")
    log.warning("%s Skipped %s.", message, "these rows" if invalid_count > 1 else "this row")
