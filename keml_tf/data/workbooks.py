"""Reads the cells of an Excel workbook."""

import contextlib
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keml_tf.data.rows import Row
from keml_tf.errors import UserError

SUFFIXES = (".xlsx", ".xlsm")
# What zipfile, the XML parsers (whose errors are SyntaxErrors) and openpyxl raise for damage.
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, ValueError, TypeError)


def read_rows(path: Path, legacy: bool = False) -> Iterator[Row]:
    """Yields the rows of the one visible sheet that has content.

    Args:
        path: The workbook.
        legacy: Whether to read as reader version 1 did.

    Raises:
        UserError: The workbook is damaged, has several such sheets, or has an uncomputed formula.
    """
    try:
        with _open_workbook(path, True) as values, _open_workbook(path, False) as formulas:
            title = _select_sheet(formulas if not legacy else values, path)
            if title is None:
                return
            row_pairs = zip(values[title].iter_rows(), formulas[title].iter_rows(), strict=True)
            for line_number, (cells, formula_cells) in enumerate(row_pairs, 1):
                if not legacy:
                    _check_formulas(cells, formula_cells, path)
                yield line_number, [_get_cell_value(cell, legacy) for cell in cells]
    except _DAMAGE_ERRORS as error:
        raise UserError(
            f"{path} is damaged or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error
    except OSError as error:
        raise UserError(f"{path} can't be read ({error.strerror or error}).") from error


@contextlib.contextmanager
def _open_workbook(path: Path, data_only: bool) -> Iterator[Any]:
    import openpyxl  # slow to import

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which go unused
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=data_only)
    with contextlib.closing(workbook):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs store a wrong size, which would drop rows
        yield workbook


def _select_sheet(workbook: Any, path: Path) -> str | None:
    nonempty = [sheet for sheet in workbook.worksheets if any(map(any, sheet.values))]
    visible = [sheet for sheet in nonempty if sheet.sheet_state == "visible"]
    titles = [sheet.title for sheet in visible or nonempty]
    if len(titles) > 1:
        raise UserError(
            f"{path} has several sheets ({', '.join(titles)}). Hide or delete all but one."
        )
    return titles[0] if titles else None


def _check_formulas(cells: tuple[Any, ...], formula_cells: tuple[Any, ...], path: Path) -> None:
    for cell, formula_cell in zip(cells, formula_cells, strict=True):
        # A formula whose result is the empty string has the type "str".
        if formula_cell.data_type == "f" and cell.value is None and cell.data_type == "n":
            raise UserError(
                f"{path}: cell {formula_cell.coordinate} has a formula but no computed value. "
                "Open the workbook in a spreadsheet program and save it."
            )


def _get_cell_value(cell: Any, legacy: bool) -> Any:
    """Returns the value as displayed: 7 in the number format 000 is the text 007."""
    from openpyxl.utils.escape import unescape

    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    if isinstance(cell.value, str) and not legacy:
        return unescape(cell.value)
    return "" if cell.value is None else cell.value
