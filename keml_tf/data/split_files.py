"""Finds the training, validation and test files in a user's directory."""

import re
from collections.abc import Sequence
from pathlib import Path

from keml_tf.common.progress import log
from keml_tf.data import legacy_reading
from keml_tf.errors import UserError

_SPLIT_NAMES = {
    "train": {"train", "training"},
    "val": {"val", "dev", "valid", "validation"},
    "test": {"test", "testing"},
}
_NON_DATA_SUFFIXES = {".py", ".ipynb", ".sh", ".md", ".log", ".png", ".pdf", ".bak", ".zip", ".pkl"}


def find_split_files(directory: Path, legacy: bool = False) -> dict[str, Path]:
    """Returns the file of each split that `directory` has.

    A file belongs to a split if a word of its name says so, as in `wiki80_train.txt` or
    `pairs.dev`. A file named after the split alone, such as `train.tsv`, takes precedence.

    Raises:
        UserError: There is no training file, or the names are ambiguous.
    """
    files = sorted(directory.iterdir())
    select_files = legacy_reading.select_split_files if legacy else _select_split_files
    split_files: dict[str, Path] = {}
    for split in _SPLIT_NAMES:
        matches = select_files(files, split)
        if len(matches) > 1:
            raise UserError(
                f"{directory} has both {matches[0].name} and {matches[1].name}. Keep one {split} "
                f"file, or rename it {split}{matches[0].suffix}."
            )
        if not matches:
            continue
        if matches[0] in split_files.values():
            raise UserError(f"{matches[0]} is named after two splits. Rename it.")
        split_files[split] = matches[0]
    if "train" not in split_files:
        raise UserError(
            f"{directory} has no train.tsv or similar file. Add one, or give --dataset a file."
        )
    log.info(
        "Reading %s.", ", ".join(f"{split} from {file.name}" for split, file in split_files.items())
    )
    return split_files


def _select_split_files(files: Sequence[Path], split: str) -> list[Path]:
    names = _SPLIT_NAMES[split]
    matches = [
        file for file in files if _is_data_file(file) and names.intersection(_get_words(file.name))
    ]
    exact_matches = [
        file for file in matches if Path(file.name.lower().removesuffix(".gz")).stem in names
    ]
    return exact_matches or matches


def _is_data_file(file: Path) -> bool:
    is_hidden = file.name.startswith((".", "~$"))  # Excel's lock files begin with ~$
    return file.is_file() and not is_hidden and file.suffix.lower() not in _NON_DATA_SUFFIXES


def _get_words(file_name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", file_name)]
