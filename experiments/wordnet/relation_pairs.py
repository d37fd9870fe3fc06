"""Selects the pairs that train the relation head."""

import collections
import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from experiments.wordnet import materials, pools
from experiments.wordnet.exclusions import PairSet
from experiments.wordnet.lexicon import Lexicon
from experiments.wordnet.links import Link, LinkGenerator

MAX_RARITY = 25.5


class Pair(NamedTuple):
    """Two terms, their relation, and the part of speech of the linked senses."""

    x: str
    y: str
    relation: str
    part_of_speech: str


def generate_all_links(lexicon: Lexicon) -> Iterator[Link]:
    """Yields the strict, loose, distant and material links."""
    generator = LinkGenerator(lexicon.synsets)
    return itertools.chain(
        generator.generate_strict_links(),
        generator.generate_loose_links(),
        generator.generate_distant_links(),
        materials.generate_material_links(lexicon),
    )


def rank_links(lexicon: Lexicon, links: Iterable[Link]) -> Iterator[Pair]:
    """Yields each unordered pair once, with its most frequent relation, by ascending rarity."""
    ranked_links = []
    for relation, x, y, penalty in links:
        if x in lexicon.rarities and y in lexicon.rarities:
            bias = pools.RELATION_BIASES.get(relation, 0)
            rarity = round(lexicon.rarities[x] + lexicon.rarities[y] + penalty + bias, 6)
            if rarity <= MAX_RARITY:
                pair = Pair(lexicon.terms[x[0]], lexicon.terms[y[0]], relation, x[1][0])
                ranked_links.append((rarity, pair))
    ranked_links.sort()
    visited_pairs = set()
    for _, pair in ranked_links:
        if pair.x != pair.y and (key := frozenset((pair.x, pair.y))) not in visited_pairs:
            visited_pairs.add(key)
            yield pair


def select_pairs(
    pairs: Iterable[Pair], pair_counts: Mapping[str, int], max_counts_per_term: Mapping[str, int]
) -> Iterator[Pair]:
    """Yields the first pairs of each relation.

    Args:
        pairs: The candidates, in order of preference.
        pair_counts: The maximum number of pairs of each relation.
        max_counts_per_term: For each relation, the maximum number of its pairs that contain a term.
    """
    remaining_counts = dict(pair_counts)
    term_counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for pair in pairs:
        keys = (pair.relation, pair.x), (pair.relation, pair.y)
        term_count = max(term_counts[key] for key in keys)
        if remaining_counts[pair.relation] and term_count < max_counts_per_term[pair.relation]:
            remaining_counts[pair.relation] -= 1
            term_counts.update(keys)
            yield pair


def sample_random_pairs(
    related_pairs: list[Pair],
    lexicon: Lexicon,
    excluded: Sequence[PairSet],
    generator: random.Random,
) -> Iterator[Pair]:
    """Yields distinct unrelated pairs indefinitely, with the term distribution of `related_pairs`.

    Half of the draws take both terms from one part of speech, so that neither a single term nor
    the part of speech predicts the label. No pair is in one of the `excluded` sets.
    """
    pairs_by_part_of_speech = collections.defaultdict(list)
    for pair in related_pairs:
        pairs_by_part_of_speech[pair.part_of_speech].append(pair)
    sampled = PairSet()
    while True:
        first = generator.choice(related_pairs)
        population = generator.choice(
            [related_pairs, pairs_by_part_of_speech[first.part_of_speech]]
        )
        second = generator.choice(population)
        x, y = generator.choice(first[:2]), generator.choice(second[:2])
        is_excluded = any((x, y) in pairs for pairs in (sampled, *excluded))
        if not is_excluded and not lexicon.are_related(x, y):
            sampled.add_pairs([(x, y)])
            yield Pair(x, y, "random", first.part_of_speech)
