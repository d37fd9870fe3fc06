"""The form in which every file format delivers its content."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

SAMPLE_ROW_COUNT = 100  # the rows from which the delimiter and the column roles are inferred


class RowError(ValueError):
    """A fault in one row, past which reading can continue. The message has no final period."""


type Row = tuple[int, list[Any]]  # line number, cells
type HeaderFinder = Callable[[Sequence[Row]], int | None]  # gives the index of the header row


@dataclasses.dataclass(frozen=True)
class CellRows:
    """Rows of cells, one of which may be a header."""

    format: str
    rows: Iterator[Row]
    may_have_header: bool = True


@dataclasses.dataclass(frozen=True)
class Records:
    """Rows whose fields have names, each with its line number."""

    format: str
    rows: Iterator[tuple[int, dict[str, Any] | RowError]]


def trim_cells(cells: Sequence[Any]) -> list[Any]:
    """Strips the whitespace around each cell, and removes trailing empty cells."""
    trimmed = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
    while trimmed and isinstance(trimmed[-1], str) and not trimmed[-1]:
        trimmed.pop()
    return trimmed
