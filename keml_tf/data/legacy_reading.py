"""The rules of reader version 1, under which runs of format 1 to 4 read and split their data.

Such a run stores a checksum of each split, so it resumes only if the same file yields the same
examples. The benchmarks' splits are fixed under these rules too. Besides using the functions here,
version 1 sets `ReadOptions.legacy`, with which the reader:

- keeps the Unicode form, no-break spaces, byte-order marks after the first, `_x000D_`, `-LRB-`,
  the apostrophe before a formula, and spreadsheet error values;
- ends a TSV row at every line break, and skips a repeated header only in the same case;
- reads a table with both terms and a sentence as word pairs;
- checks neither offsets against names, nor for an unknown header or an index column.
"""

import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd

from keml_tf.data import sentences

VERSION = 1
NONE_NAMES = ("random", "norelation", "unrelated", "notrelated", "none", "na", "false", "other")
_SPLIT_STEMS = {
    "train": ("train",),
    "val": ("val", "dev", "valid", "validation"),
    "test": ("test",),
}


def get_term_key(term: str) -> str:
    """Returns the term without differences of case, spacing and underscores."""
    return " ".join(term.casefold().replace("_", " ").split())


def get_example_keys(examples: pd.DataFrame) -> list[Hashable]:
    """Returns a key for each row, equal for one pair in either order or for one sentence."""
    if "x" in examples and "y" in examples:
        pairs = zip(examples.x.tolist(), examples.y.tolist(), strict=True)
        return [frozenset(map(get_term_key, pair)) for pair in pairs]
    return [get_term_key(sentences.TAG.sub("", text)) for text in examples.text]


def get_label_key(label: str) -> str:
    """Returns the label without differences of case, spacing, letter width and a final period."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def select_split_files(files: Iterable[Path], split: str) -> list[Path]:
    """Returns the files whose stem is a name of `split`."""
    return [file for file in files if file.stem.lower() in _SPLIT_STEMS[split]]
