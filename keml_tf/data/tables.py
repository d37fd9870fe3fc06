"""Separates a table's title and header from its body, and names the cells of each row."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from keml_tf.common.progress import log
from keml_tf.data import sources
from keml_tf.data.rows import SAMPLE_ROW_COUNT, CellRows, Row, RowError, trim_cells
from keml_tf.errors import UserError

# Gives the index of each role if the cells are a header, else None.
type HeaderMatcher = Callable[[Sequence[str]], Mapping[str, int] | None]

_MAX_HEADER_INDEX = 20


@dataclasses.dataclass(frozen=True)
class Table:
    """The body of a table, without empty rows.

    Attributes:
        source_name: The name for messages.
        header: The cells of the header, or None.
        sample: The first rows of the body.
        remaining_rows: The rows after `sample`.
    """

    source_name: str
    header: list[Any] | None
    sample: list[Row]
    remaining_rows: Iterator[Row]

    def get_column(self, index: int) -> list[str]:
        """Returns the sample's cells in one column, as text."""
        return [str(cells[index]) if index < len(cells) else "" for _, cells in self.sample]

    def get_column_names(self) -> list[str]:
        """Returns the header's names. A blank one above values, such as an index, gets a name."""
        names = [str(cell) for cell in self.header or ()]
        for index, name in enumerate(names):
            if not name and any(self.get_column(index)):
                names[index] = f"column {index + 1}"
        for name, count in collections.Counter(name.casefold() for name in names if name).items():
            if count > 1:
                raise UserError(f"{self.source_name}: two columns are named {name}. Rename one.")
        return names

    def get_margin(self) -> int:
        """Returns the number of empty columns to the left of the sample."""
        return min(_count_leading_empty_cells(cells) for _, cells in self.sample)

    def format_first_location(self) -> str:
        """Returns the file and line of the first row."""
        return sources.format_location(self.source_name, self.sample[0][0])

    def iterate_records(
        self, names: Sequence[str], ignore_case: bool = True
    ) -> Iterator[tuple[int, dict[str, Any] | RowError]]:
        """Yields each row by column name, and skips repeats of the header.

        Args:
            names: A name for each column; a column without one must be empty.
            ignore_case: Whether a repeated header may differ in case.
        """
        fold_case = str.casefold if ignore_case else str
        column_count = len(names)
        header = [fold_case(str(cell)) for cell in self.header or ()]
        for line_number, cells in itertools.chain(self.sample, self.remaining_rows):
            starts_like_header = header and fold_case(str(cells[0])) == header[0]
            if starts_like_header and [fold_case(str(cell)) for cell in cells] == header:
                continue
            if len(cells) == column_count and all(names):
                yield line_number, dict(zip(names, cells, strict=True))
                continue
            named_cells = list(itertools.zip_longest(names, cells, fillvalue=""))
            if any(str(cell) for name, cell in named_cells if not name):
                message = (
                    f"more cells than the {sum(map(bool, names))} columns. Put quotation marks "
                    "around a cell that contains the delimiter, or name the column"
                )
                yield line_number, RowError(message)
            else:
                yield line_number, {name: cell for name, cell in named_cells if name}


def find_header(rows: Sequence[Row], match_header: HeaderMatcher) -> int | None:
    """Returns the index of the header among the first rows, or None."""
    for index, (_, cells) in enumerate(rows[:_MAX_HEADER_INDEX]):
        roles = match_header([str(cell) for cell in cells])
        if not roles:
            continue
        # Below a row of several cells, a row such as "x, y" is a pair of terms.
        is_below_title = all(len(previous_cells) == 1 for _, previous_cells in rows[:index])
        if is_below_title or "label" in roles:
            return index
    return None


def read_table(content: CellRows, source_name: str, match_header: HeaderMatcher) -> Table:
    """Reads the first rows of `content`, and finds the header among them.

    Raises:
        UserError: A row above the header could be an example.
    """
    if not content.may_have_header:
        sample = list(itertools.islice(content.rows, SAMPLE_ROW_COUNT))
        return Table(source_name, None, sample, content.rows)
    trimmed_rows = ((line_number, trim_cells(cells)) for line_number, cells in content.rows)
    rows = (row for row in trimmed_rows if row[1])
    sample = list(itertools.islice(rows, SAMPLE_ROW_COUNT))
    header_index = find_header(sample, match_header)
    if header_index is None:
        return Table(source_name, None, sample, rows)

    header_line, header = sample[header_index]
    role_indices = (match_header([str(cell) for cell in header]) or {}).values()
    for line_number, cells in sample[:header_index]:
        if len(cells) == len(header) and all(cells[index] != "" for index in role_indices):
            raise UserError(
                f"{source_name}, line {line_number} could be a title or an example, and the header "
                f"is in line {header_line}. Delete the line, or move it below the header."
            )
    if header_index:
        log.info("%s: skipped the title above the header in line %d.", source_name, header_line)
    return Table(source_name, header, sample[header_index + 1 :], rows)


def _count_leading_empty_cells(cells: Sequence[Any]) -> int:
    return next((index for index, cell in enumerate(cells) if str(cell)), 0)
