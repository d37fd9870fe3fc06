"""The syntax of delimited text: delimiters, quoting, and the escaping of formulas in CSV."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from keml_tf.data.rows import SAMPLE_ROW_COUNT, CellRows, HeaderFinder, Row, trim_cells
from keml_tf.data.text_files import MAX_LINE_LENGTH
from keml_tf.errors import UserError

_WHITESPACE = " "  # as a delimiter, any run of whitespace
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
_TSV_CELL = re.compile(r'\t(?:"((?:[^"]|"")*+)"(?=\t|$)|([^\t]*))')  # quoted, or literal
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")


def read_rows(
    lines: Iterator[str],
    source_name: str,
    find_header: HeaderFinder,
    *,
    is_csv: bool,
    whole_lines: bool,
    legacy: bool = False,
) -> CellRows:
    """Infers the delimiter from the first lines, and splits every line into cells.

    Args:
        lines: The text, with line ends.
        source_name: The name for messages.
        find_header: Recognizes the header, whose delimiter takes precedence.
        is_csv: Whether the file's suffix is `.csv`.
        whole_lines: Whether a headerless line without tabs is one cell, commas included.
        legacy: Whether to read as reader version 1 did.

    Raises:
        UserError: The delimiter or the quoting is ambiguous or malformed.
    """
    if not legacy:  # concatenated files have a byte-order mark at each boundary
        lines = (line.removeprefix("\ufeff") for line in lines)
    sample = _take_sample(lines)
    delimiter = _infer_delimiter(sample, source_name, find_header, is_csv, whole_lines)
    lines = itertools.chain(sample, lines)
    if delimiter is None:
        return CellRows("lines", ((number, [line]) for number, line in enumerate(lines, 1)))
    if delimiter == _WHITESPACE:
        return CellRows("spaces", enumerate(map(str.split, lines), 1))
    if delimiter == "\t":
        return CellRows("tsv", _read_tsv_rows(lines, sample, source_name, find_header, legacy))
    rows = _read_csv_rows(lines, delimiter, source_name)
    if is_csv and not legacy:
        rows = ((number, list(map(unescape_formula, cells))) for number, cells in rows)
    return CellRows("csv", rows)


def quote_tsv_cell(text: str) -> str:
    """Quotes a cell that would otherwise read back differently."""
    has_separator = "\t" in text or "\n" in text or "\r" in text
    if has_separator or (text.startswith('"') and not _is_literal_quotation(text)):
        return '"' + text.replace('"', '""') + '"'
    return text


def unquote_tsv_cell(cell: str, is_always_quoted: bool = False) -> str:
    """Removes quotation marks that a spreadsheet added; in TSV, all others are text."""
    if _QUOTED_CELL.fullmatch(cell) and (is_always_quoted or not _is_literal_quotation(cell)):
        return cell[1:-1].replace('""', '"')
    return cell


def escape_formula(text: str) -> str:
    """Prefixes an apostrophe to text that a spreadsheet would evaluate."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return "'" + text
    return text


def unescape_formula(cell: str) -> str:
    """Inverts `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _is_literal_quotation(cell: str) -> bool:
    """Returns whether `cell` is quoted text that a spreadsheet has no reason to quote."""
    return re.fullmatch(r'"[^",]*"', cell) is not None


def _take_sample(lines: Iterator[str]) -> list[str]:
    sample = []
    nonempty_count = 0
    for line in lines:
        sample.append(line)
        nonempty_count += bool(line.strip())
        if nonempty_count == SAMPLE_ROW_COUNT:
            break
    return sample


def _split_sample(sample: Sequence[str], delimiter: str) -> list[Row]:
    rows = []
    for line_number, line in enumerate(sample, 1):
        if delimiter == _WHITESPACE:
            cells = line.split()
        else:
            cells = trim_cells(next(csv.reader([line], delimiter=delimiter), []))
        if cells:
            rows.append((line_number, cells))
    return rows


def _infer_delimiter(
    sample: list[str], source_name: str, find_header: HeaderFinder, is_csv: bool, whole_lines: bool
) -> str | None:
    """Returns the header's delimiter, else the one that gives equal widths, else None."""
    header_widths: dict[str, int] = {}
    row_widths: dict[str, set[int]] = {}
    for delimiter in "\t,;|":
        rows = _split_sample(sample, delimiter)
        header_index = find_header(rows)
        if header_index is not None:
            header_widths[delimiter] = len(rows[header_index][1])
        if 2 * sum(len(cells) > 1 for _, cells in rows) >= len(rows):
            row_widths[delimiter] = {len(cells) for _, cells in rows}
    if header_widths:
        widest = max(header_widths, key=header_widths.__getitem__)
        if header_widths[widest] > 1:
            return widest
        return "," if is_csv else "\t"
    if "\t" in row_widths:
        return "\t"
    if whole_lines and not is_csv:
        return None  # a comma is part of the sentence, or of Cause-Effect(e1,e2)
    consistent = [delimiter for delimiter, widths in row_widths.items() if len(widths) == 1]
    if len(consistent) > 1:
        raise UserError(
            f"{source_name}: either {consistent[0]!r} or {consistent[1]!r} could separate the "
            "columns. Add a header line, or use tabs."
        )
    if row_widths:
        return (consistent or list(row_widths))[0]
    # A space is also part of a term, so it is a delimiter only where a header shows that.
    if not whole_lines and find_header(_split_sample(sample, _WHITESPACE)) is not None:
        return _WHITESPACE
    return "," if is_csv else None


def _read_tsv_rows(
    lines: Iterator[str],
    sample: list[str],
    source_name: str,
    find_header: HeaderFinder,
    legacy: bool,
) -> Iterator[Row]:
    sample_cells = [cell.strip() for line in sample for cell in line.split("\t") if cell.strip()]
    is_always_quoted = all(_QUOTED_CELL.fullmatch(cell) or cell.isdigit() for cell in sample_cells)
    tab_count = _get_expected_tab_count(sample, find_header)
    lookahead: collections.deque[str] = collections.deque()
    line_number = 1
    while line := (lookahead.popleft() if lookahead else next(lines, "")):
        cells, line_count = line.split("\t"), 1
        if '"' in line:
            cells = [unquote_tsv_cell(cell.strip(), is_always_quoted) for cell in cells]
            if not legacy:
                row_lines = _collect_quoted_lines(line, lookahead, lines)
                is_regular = all(part.count("\t") == tab_count for part in row_lines)
                if not is_regular:
                    cells = _split_quoted_tsv("".join(row_lines), is_always_quoted)
                    line_count = len(row_lines)
                elif len(row_lines) > 1:
                    _check_not_multiline(len(cells), row_lines, source_name, line_number)
        for _ in range(line_count - 1):
            lookahead.popleft()
        yield line_number, cells
        line_number += line_count


def _get_expected_tab_count(sample: list[str], find_header: HeaderFinder) -> int:
    rows = _split_sample(sample, "\t")
    header_index = find_header(rows)
    if header_index is not None:
        return sample[rows[header_index][0] - 1].count("\t")
    counts = collections.Counter(line.count("\t") for line in sample if line.strip())
    return max(counts, key=counts.__getitem__, default=0)


def _collect_quoted_lines(
    line: str, lookahead: collections.deque[str], lines: Iterator[str]
) -> list[str]:
    """Returns `line` and the further lines of its quoted cells, which stay in `lookahead`."""
    row_lines = [line]
    row_length = len(line)
    unclosed_text = line
    closed_line_count = 1
    while _ends_inside_quotes(unclosed_text) and row_length < MAX_LINE_LENGTH:
        if len(lookahead) < len(row_lines):
            lookahead.append(next(lines, ""))
        next_line = lookahead[len(row_lines) - 1]
        if not next_line:
            break
        row_lines.append(next_line)
        row_length += len(next_line)
        unclosed_text = '"' + next_line
        if closing := _QUOTED_CELL.match(unclosed_text):
            if unclosed_text[closing.end() : closing.end() + 1] not in ("", "\t", "\r", "\n"):
                break
            closed_line_count = len(row_lines)
    return row_lines[:closed_line_count]


def _ends_inside_quotes(text: str) -> bool:
    text = "\t" + text.rstrip("\r\n")
    for cell in _TSV_CELL.finditer(text):
        if cell[2] and cell[2].startswith('"') and not _QUOTED_CELL.match(text, cell.start(2)):
            return True
    return False


def _split_quoted_tsv(text: str, is_always_quoted: bool) -> list[str]:
    cells = []
    for cell in _TSV_CELL.finditer("\t" + text.rstrip("\r\n")):
        has_separator = re.search(r"[\t\r\n]", cell[1] or "") is not None
        cells.append(unquote_tsv_cell(cell[0].strip(), is_always_quoted or has_separator))
    return cells


def _check_not_multiline(
    column_count: int, row_lines: list[str], source_name: str, line_number: int
) -> None:
    if len(_split_quoted_tsv("".join(row_lines), False)) == column_count:
        raise UserError(
            f"{source_name}, lines {line_number} to {line_number + len(row_lines) - 1} could be "
            "separate rows, or one row with a quoted cell. Save the file as CSV or .xlsx."
        )


def _read_csv_rows(lines: Iterable[str], delimiter: str, source_name: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source_name}, line {line_number}: a quotation mark is misplaced ({error}). Put the "
            'whole cell in quotation marks, and double those within it: "a ""b"" c".'
        ) from error
