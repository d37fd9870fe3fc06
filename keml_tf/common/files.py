"""Atomic file writes and checksums."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

type PathLike = str | os.PathLike[str]

# Large, because a background thread must wait for the interpreter lock after each block.
_CHECKSUM_BLOCK_SIZE = 2**24


def resolve_path(path: PathLike) -> Path:
    """Returns the absolute form of `path`, with `~` and symbolic links expanded."""
    return Path(path).expanduser().resolve()


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path for a file or directory, renamed to `path` if the block succeeds."""
    path = path.resolve()  # a symbolic link keeps pointing at the new content
    path.parent.mkdir(parents=True, exist_ok=True)
    # A directory, so that any temporary file that a library adds is removed with it.
    with tempfile.TemporaryDirectory(".partial", f".{path.name}.", path.parent) as directory:
        temporary_path = Path(directory) / path.name
        yield temporary_path
        temporary_path.replace(path)


def remove_partial_files(directory: Path) -> None:
    """Removes the temporary directories that killed writers left in `directory`."""
    for partial_directory in directory.glob(".*.partial"):
        shutil.rmtree(partial_directory)


def write_text(path: Path, text: str) -> None:
    """Writes `text` atomically as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Writes `content` atomically as indented JSON."""
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def copy_file(source: Path, destination: Path) -> None:
    """Copies a file atomically."""
    with write_atomically(destination) as temporary_path:
        shutil.copyfile(source, temporary_path)


def compute_checksum(*paths: Path) -> str:
    """Returns the SHA-256 of the files' concatenated bytes."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_CHECKSUM_BLOCK_SIZE):
                digest.update(block)
    return digest.hexdigest()


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes arrays atomically as safetensors, a format that cannot contain code."""
    # safetensors writes an array's buffer without regard to its strides.
    contiguous_arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with write_atomically(path) as temporary_path:
        temporary_path.touch()
        default_mode = temporary_path.stat().st_mode
        try:
            safetensors.numpy.save_file(contiguous_arrays, temporary_path)
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error), str(path)) from error
        temporary_path.chmod(default_mode)  # safetensors makes it readable by the owner only


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Returns the arrays of a safetensors file by name."""
    return safetensors.numpy.load_file(path)
