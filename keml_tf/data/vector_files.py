"""Streams word vectors from word2vec (text or binary), GloVe and fastText files."""

import gzip
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from keml_tf.errors import UserError

_FASTTEXT_MODEL_MAGIC = (793712314).to_bytes(4, "little")
_MAX_LINE_BYTES = 1_000_000

type Entries = Iterator[tuple[str, np.ndarray]]


def read_word_vectors(path: Path) -> Entries:
    """Yields each word with its vector, in the file's order.

    Raises:
        UserError: The file is empty, truncated or in another format.
    """
    vector_count = 0
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            for word, vector in _read_entries(stream):  # type: ignore[arg-type]
                if not np.isfinite(vector).all():
                    raise ValueError("a value is not finite")
                vector_count += 1
                yield word, vector
        if not vector_count:
            raise ValueError("there are no vectors")
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise UserError(
            f"{path}, vector {vector_count + 1}: {str(error)[:100]}. --word_vectors takes a "
            "complete word2vec, GloVe or fastText .vec file, which may be gzipped."
        ) from error


def _read_entries(stream: IO[bytes]) -> Entries:
    first_line = stream.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if first_line.startswith(_FASTTEXT_MODEL_MAGIC):
        raise ValueError("this is a fastText model, not its vectors")
    fields = first_line.split()
    if len(fields) != 2 or not all(map(bytes.isdigit, fields)):  # GloVe has no header
        yield from _read_text_entries(itertools.chain([first_line], stream), len(fields) - 1)
        return
    vector_count, dimension = map(int, fields)
    start = stream.tell()
    try:
        is_text = bool(
            list(_read_text_entries(io.BytesIO(stream.readline(_MAX_LINE_BYTES)), dimension))
        )
    except ValueError:
        is_text = False
    stream.seek(start)
    entries = (
        _read_text_entries(stream, dimension)
        if is_text
        else _read_binary_entries(stream, vector_count, dimension)
    )
    for entry in entries:
        vector_count -= 1
        yield entry
    if vector_count > 0:
        raise ValueError("the file is truncated")


def _read_text_entries(lines: Iterator[bytes], dimension: int) -> Entries:
    for line in filter(bytes.strip, lines):
        word, *values = line.rsplit(maxsplit=dimension)  # some of GloVe's words contain spaces
        if len(values) != dimension or not dimension:
            raise ValueError(f"expected a word and {dimension} numbers")
        yield word.decode(errors="replace"), np.array(values, np.float32)


def _read_binary_entries(stream: IO[bytes], vector_count: int, dimension: int) -> Entries:
    for _ in range(vector_count):
        word = b"".join(itertools.takewhile(b" ".__ne__, iter(lambda: stream.read(1), b"")))
        values = stream.read(4 * dimension)
        if len(values) < 4 * dimension:
            return
        # word2vec itself truncates long words in the middle of a character.
        yield word.strip().decode(errors="replace"), np.frombuffer(values, "<f4")
