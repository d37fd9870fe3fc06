"""Writes a command's results to `--output`, never replacing a file that has content."""

from pathlib import Path
from typing import Any

import pandas as pd

from keml_tf.common import files
from keml_tf.data import writing
from keml_tf.errors import UserError


def resolve_output_path(output: str | None, *input_names: str | None) -> Path | None:
    """Returns the file to write, or None for standard output.

    Raises:
        UserError: The file is an input, or has content: even old predictions may be corrected.
    """
    if output is None or output in ("-", "/dev/stdout"):
        return None
    path = Path(output).expanduser()
    input_paths = [Path(name).expanduser() for name in input_names if name]
    if path.exists() and any(other.exists() and path.samefile(other) for other in input_paths):
        raise UserError(f"--output={output} is also an input. Give it a new file.")
    if path.exists() and (not path.is_file() or path.stat().st_size > 0):
        raise UserError(f"{output} exists already. Delete it, or give --output a new file.")
    return path


def write_scores(scores: dict[str, Any], table: pd.DataFrame, path: Path | None) -> None:
    """Writes `scores` if `path` ends in .json, `table` if it is another file, or else nothing."""
    if path is None:
        return
    if path.suffix.lower() != ".json":
        writing.write_tables([table], path, overwrite=False)
        return
    with writing.keep_existing_file(path) as temporary_path:
        files.write_json(temporary_path, scores)
