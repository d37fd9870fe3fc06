"""Builds the training data of the bundled weights."""

import itertools
import random
import zlib
from collections.abc import Iterable, Iterator

import pandas as pd

from experiments.wordnet import relation_pairs, taxonomy_pairs
from experiments.wordnet.exclusions import PairSet
from experiments.wordnet.lexicon import Lexicon
from experiments.wordnet.relation_pairs import Pair

RELATED_PAIR_COUNTS = {
    "antonym": 12_000,
    "synonym": 36_000,
    "made_of": 2_000,
    "part_of": 12_000,
    "hypernym": 60_000,
    "co_hyponym": 20_000,
}
RANDOM_PAIR_COUNT = 80_000
TAXONOMY_PAIR_COUNT = 120_000  # including those that also have a relation
MAX_COUNTS_PER_TERM = dict.fromkeys(RELATED_PAIR_COUNTS, 40) | {"hypernym": 100, "made_of": 150}
VALIDATION_MODULUS = 50  # one pair in this many is validation data


def build_pretraining_rows(
    lexicon: Lexicon, held_out: PairSet, subtree_pairs: PairSet
) -> pd.DataFrame:
    """Builds one row for each unordered pair.

    The reverse of a row has the inverse relation, and the taxonomy label `other`.

    Args:
        lexicon: The source of the pairs.
        held_out: The pairs to exclude.
        subtree_pairs: The pairs within the validation taxonomies, which get the split `val`.

    Returns:
        The columns `x`, `y`, `relation`, `taxonomy` and `split`. One of `relation` and `taxonomy`
        may be empty.
    """
    generator = random.Random(0)
    rows: dict[frozenset[str], tuple[str, str, str, str]] = {}
    for x, y, relation, part_of_speech in _select_relation_pairs(lexicon, held_out, generator):
        label = taxonomy_pairs.get_taxonomy_label(lexicon, x, y) if part_of_speech == "n" else ""
        rows[frozenset((x, y))] = x, y, relation, label
    taxonomy_rows = _sample_taxonomy_rows(lexicon, held_out, generator)
    for x, y, label in itertools.islice(taxonomy_rows, TAXONOMY_PAIR_COUNT):
        rows.setdefault(frozenset((x, y)), (x, y, "", label))
    table = pd.DataFrame(sorted(rows.values()), columns=["x", "y", "relation", "taxonomy"])
    table["split"] = [
        _get_split(x, y, subtree_pairs) for x, y in zip(table.x, table.y, strict=True)
    ]
    return table


def _select_relation_pairs(
    lexicon: Lexicon, held_out: PairSet, generator: random.Random
) -> Iterable[Pair]:
    ranked = list(relation_pairs.rank_links(lexicon, relation_pairs.generate_all_links(lexicon)))
    allowed = (pair for pair in ranked if pair[:2] not in held_out)
    related = list(relation_pairs.select_pairs(allowed, RELATED_PAIR_COUNTS, MAX_COUNTS_PER_TERM))
    linked = PairSet()
    linked.add_pairs(ranked)
    unrelated = relation_pairs.sample_random_pairs(related, lexicon, [held_out, linked], generator)
    return [*related, *itertools.islice(unrelated, RANDOM_PAIR_COUNT)]


def _sample_taxonomy_rows(
    lexicon: Lexicon, held_out: PairSet, generator: random.Random
) -> Iterator[tuple[str, str, str]]:
    for child, candidate in taxonomy_pairs.TaxonomyPairSampler(lexicon, generator).sample_pairs():
        label = taxonomy_pairs.get_taxonomy_label(lexicon, child, candidate)
        if label and child != candidate and (child, candidate) not in held_out:
            yield child, candidate, label


def _get_split(x: str, y: str, subtree_pairs: PairSet) -> str:
    pair_hash = zlib.crc32("\t".join(sorted((x, y))).encode())
    return "val" if pair_hash % VALIDATION_MODULUS == 0 or (x, y) in subtree_pairs else "train"
