"""Writes all data that keml_tf bundles from WordNet.

    KEML_DATA_DIR=benchmarks python -m experiments.wordnet /usr/share/wordnet

The argument is WordNet 3.0's `dict` directory, with `index.sense` (Debian: wordnet-base and
wordnet-sense-index). KEML_DATA_DIR contains the benchmarks, whose held-out pairs are excluded.
"""

import argparse
import lzma
import os
import zlib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from experiments.wordnet import datasets, exclusions, pretraining, subtrees
from experiments.wordnet.lexicon import Lexicon
from experiments.wordnet.pools import PoolBuilder
from keml_tf.data import wordnet


def write_pools_and_dataset_v1(wordnet_directory: Path) -> None:
    """Writes the strict pool, the broad pool and version 1 of the `wordnet` data set."""
    builder = PoolBuilder(wordnet_directory)
    strict_pool = builder.build_strict_pool()
    _write_pool(strict_pool, wordnet.STRICT_POOL)
    _write_pool(builder.build_broad_pool(), wordnet.BROAD_POOL)
    _write_dataset(datasets.build_dataset_v1(strict_pool), wordnet.DIRECTORY)


def write_pretraining_data_and_dataset_v2(wordnet_directory: Path, data_directory: Path) -> None:
    """Writes version 2 of the `wordnet` data set, and the training data of the bundled weights."""
    lexicon = Lexicon(wordnet_directory)
    held_out = exclusions.collect_held_out_pairs(data_directory)
    dataset = datasets.build_dataset_v2(lexicon, held_out)
    _write_dataset(dataset, wordnet.DIRECTORY / "dataset_v2")

    held_out.add_pairs(pd.concat([dataset["val"], dataset["test"]]).to_numpy())
    subtree_pairs = exclusions.PairSet()
    for edges in subtrees.build_subtrees(wordnet_directory).values():
        subtree_pairs.add_vocabulary([*edges.child, *edges.parent])
    rows = pretraining.build_pretraining_rows(lexicon, held_out, subtree_pairs)
    (wordnet.DIRECTORY / "pretraining.tsv.xz").write_bytes(lzma.compress(_encode_tsv(rows)))
    print(rows.groupby(["relation", "taxonomy", "split"]).size().unstack().to_string())


def _write_pool(pool: pd.DataFrame, path: Path) -> None:
    """Writes gzip through zlib, whose header the checksums in stored runs cover."""
    path.write_bytes(zlib.compress(_encode_tsv(pool), level=9, wbits=16 + zlib.MAX_WBITS))


def _write_dataset(parts: Mapping[str, pd.DataFrame], output_directory: Path) -> None:
    output_directory.mkdir(exist_ok=True)
    for part, triples in parts.items():
        (output_directory / f"{part}.tsv").write_bytes(_encode_tsv(triples))


def _encode_tsv(table: pd.DataFrame) -> bytes:
    return table.to_csv(sep="\t", header=False, index=False, lineterminator="\n").encode()


def main() -> None:
    """Parses the command line and writes every file."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("wordnet_directory", type=Path)
    wordnet_directory = parser.parse_args().wordnet_directory
    if not (data_directory := os.environ.get("KEML_DATA_DIR")):
        parser.error("Set KEML_DATA_DIR to the directory that contains the benchmarks.")
    write_pools_and_dataset_v1(wordnet_directory)
    write_pretraining_data_and_dataset_v2(wordnet_directory, Path(data_directory))


if __name__ == "__main__":
    main()
