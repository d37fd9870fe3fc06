"""Streams the lines of a text file, a gzip file or standard input."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from keml_tf.data import sources
from keml_tf.errors import UserError

MAX_LINE_LENGTH = 100_000  # characters
_BYTE_ORDER_MARK = "\ufeff"


def read_lines(
    path: sources.PathLike, encoding: str = "", max_length: int | None = MAX_LINE_LENGTH
) -> Iterator[str]:
    """Yields each line with its line end, without the file's byte-order mark.

    Args:
        path: A file, which may be gzipped, or `-` for standard input.
        encoding: The name of a Python codec; empty for UTF-8.
        max_length: The maximum number of characters in a line, or None for no limit.

    Raises:
        UserError: The file can't be opened or decoded, or a line exceeds `max_length`.
    """
    name = sources.get_source_name(path)
    encoding_message = (
        f"{name} is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding=cp1252 "
        "or --encoding=utf-16, or save it as CSV UTF-8 or .xlsx."
    )
    try:
        with _open_text(path, encoding or "utf-8") as stream:
            size_limit = -1 if max_length is None else max_length + 1
            for line_number, line in enumerate(iter(lambda: stream.readline(size_limit), ""), 1):
                if "\0" in line:
                    raise UserError(encoding_message)
                if len(line) == size_limit:
                    raise UserError(
                        f"{name}, line {line_number} is longer than {max_length:,} characters. "
                        "Put each example on a line of its own."
                    )
                yield line.removeprefix(_BYTE_ORDER_MARK) if line_number == 1 else line
    except UnicodeError as error:
        raise UserError(encoding_message) from error
    except LookupError as error:
        raise UserError(f"--encoding={encoding} is not a text encoding, such as cp1252.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{name} is not a complete gzip file ({error}).") from error
    except OSError as error:
        raise UserError(f"{name} can't be read ({error.strerror}). Check the path.") from error


def get_format_suffix(path: sources.PathLike) -> str:
    """Returns the lower-case suffix that names the format: `.csv` for `pairs.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _open_text(path: sources.PathLike, encoding: str) -> TextIO:
    if path == sources.STANDARD_INPUT:
        return io.TextIOWrapper(sys.stdin.buffer, encoding, newline="")
    file = Path(path).expanduser()
    if file.suffix.lower() == ".gz":
        return gzip.open(file, "rt", encoding=encoding, newline="")
    return file.open(encoding=encoding, newline="")
