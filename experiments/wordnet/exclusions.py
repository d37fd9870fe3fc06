"""Collects the held-out pairs that bundled training data must not contain."""

import collections
import csv
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import rdflib

from keml_tf.data import normalization, wordnet

EVERYDAY_FILES = {
    part: Path(__file__).with_name(f"everyday_{part}.tsv") for part in ("val", "test")
}
# The training files of CogALex-V and EVALution are included, to serve as validation data.
BENCHMARK_PATTERNS = (
    *(f"{name}/{part}.tsv" for name in ("khn", "bless", "root09") for part in ("val", "test")),
    "evalution/*.tsv",
    "cogalex/*.tsv",
    "cogalex6/*gold_*.txt",
)
_LABEL_PROPERTIES = (
    rdflib.SKOS.prefLabel,
    rdflib.SKOS.altLabel,
    rdflib.SKOS.hiddenLabel,
    rdflib.RDFS.label,
)


class PairSet:
    """A set of unordered pairs. Case, underscores, hyphens and a final "s" are ignored."""

    def __init__(self) -> None:
        self._pairs: set[frozenset[str]] = set()
        self._vocabulary_ids: dict[str, set[int]] = collections.defaultdict(set)
        self._vocabulary_count = 0

    def add_pairs(self, pairs: Iterable[Sequence[str]]) -> None:
        """Adds the first two items of each of `pairs`."""
        for x, y, *_ in pairs:
            self._pairs.add(frozenset((_normalize_term(x), _normalize_term(y))))

    def add_vocabulary(self, terms: Iterable[str]) -> None:
        """Adds every pair of two of `terms`."""
        for term in terms:
            self._vocabulary_ids[_normalize_term(term)].add(self._vocabulary_count)
        self._vocabulary_count += 1

    def __contains__(self, pair: tuple[str, str]) -> bool:
        x, y = map(_normalize_term, pair)
        if not self._vocabulary_ids[x].isdisjoint(self._vocabulary_ids[y]):
            return True
        return frozenset((x, y)) in self._pairs


def read_pairs(path: Path) -> pd.DataFrame:
    """Reads a headerless TSV file into the columns `x`, `y` and `label`."""
    return pd.read_csv(
        path,
        sep="\t",
        names=["x", "y", "label"],
        dtype=str,
        na_filter=False,
        quoting=csv.QUOTE_NONE,
    )


def collect_held_out_pairs(data_directory: Path) -> PairSet:
    """Collects the held-out pairs of the benchmarks, the everyday lists and data set version 1.

    Args:
        data_directory: The directory that contains the benchmarks.

    Returns:
        Those pairs, and every pair of two terms of one benchmark taxonomy.

    Raises:
        FileNotFoundError: A benchmark is missing from `data_directory`.
    """
    paths = [
        *EVERYDAY_FILES.values(),
        wordnet.DIRECTORY / "val.tsv",
        wordnet.DIRECTORY / "test.tsv",
    ]
    for pattern in BENCHMARK_PATTERNS:
        paths += _find_files(data_directory, pattern)
    held_out = PairSet()
    for path in paths:
        held_out.add_pairs(read_pairs(path).to_numpy())
    for vocabulary in _read_taxonomy_vocabularies(data_directory):
        held_out.add_vocabulary(vocabulary)
    return held_out


def _read_taxonomy_vocabularies(data_directory: Path) -> Iterator[list[str]]:
    """Yields the terms of each taxonomy. Row IDs are among them, and match no WordNet term."""
    for path in _find_files(data_directory, "texeval/*.taxo"):
        yield _read_cells([path, path.with_suffix(".terms")])
    for path in _find_files(data_directory, "expansion/*_train.taxo"):
        yield _read_cells(path.parent.glob(path.name.replace("train.taxo", "*")))
    for path in _find_files(data_directory, "thesauri/*"):
        graph = rdflib.Graph().parse(path)
        yield [str(label) for name in _LABEL_PROPERTIES for label in graph.objects(None, name)]


def _read_cells(paths: Iterable[Path]) -> list[str]:
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").splitlines())
    return [cell for line in lines for cell in line.split("\t")]


def _find_files(directory: Path, pattern: str) -> list[Path]:
    if paths := sorted(directory.glob(pattern)):
        return paths
    raise FileNotFoundError(f"No file in {directory} matches {pattern}. Check KEML_DATA_DIR.")


@functools.cache
def _normalize_term(term: str) -> str:
    return normalization.get_term_key(term).replace("-", " ").removesuffix("s")
