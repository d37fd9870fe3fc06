"""Ranks WordNet's links between words, and selects the strict and broad pools from them."""

import collections
import functools
import itertools
import math
import random
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from experiments.wordnet import database
from experiments.wordnet.database import Sense
from experiments.wordnet.links import Link, LinkGenerator
from keml_tf.config import Settings
from keml_tf.data import model_files, wordnet

# In order of precedence: a pair of words is kept under its first relation only.
STRICT_SIZES = {
    "antonym": 10_000,
    "synonym": 25_000,
    "made_of": 10_000,
    "part_of": 10_000,
    "hypernym": 45_000,
    "co_hyponym": 30_000,
}
# A knowledge base keeps these proportions.
BROAD_SIZES = {
    "antonym": 11_000,
    "synonym": 27_000,
    "made_of": 1_500,
    "part_of": 10_000,
    "hypernym": 42_000,
    "co_hyponym": 12_000,
}
# Added to a link's rarity to select the relation of a pair that has several.
RELATION_BIASES = {"antonym": -3, "made_of": -2, "part_of": -1, "synonym": -0.5, "co_hyponym": 2}

type RankedLink = tuple[float, str, str, str]  # rarity, x, y, relation


class PoolBuilder:
    """Builds pools in which each relation's triples are sorted by descending frequency."""

    def __init__(self, directory: Path) -> None:
        synsets = database.read_synsets(directory)
        probabilities = database.read_sense_probabilities(directory)
        self._links = LinkGenerator(synsets)
        self._probabilities = {
            (word, key): probabilities[word, key]
            for key, synset in synsets.items()
            if not synset.get_targets(";u")  # marked usage: slang, slurs, trade names
            for word in synset.words
            if re.fullmatch(r"[a-z]{3,}(_[a-z]+)?", word) and (word, key) in probabilities
        }

    def build_strict_pool(self) -> pd.DataFrame:
        """Returns triples of frequent senses, with the relations as WordNet defines them."""
        rarity = {
            sense: math.log(get_frequency_rank(sense[0], unknown_factor=4) / probability)
            for sense, probability in self._probabilities.items()
            if probability >= 0.04
        }
        precedence = list(STRICT_SIZES)
        ranked = _rank_links(self._links.generate_strict_links(), rarity)
        ranked.sort(key=lambda link: precedence.index(link[-1]))
        return _select_triples(ranked, STRICT_SIZES, max_count_per_word=25)

    def build_broad_pool(self) -> pd.DataFrame:
        """Returns triples of frequent words in nearly all senses, including loose relations."""
        rarity = {
            (word, key): math.log(
                get_frequency_rank(word, 4) * get_frequency_rank(word, 16) / probability
            )
            / 2
            + ("_" in word)
            for (word, key), probability in self._probabilities.items()
            if probability >= 0.005
        }
        ranked = _rank_links(
            itertools.chain(
                self._links.generate_strict_links(), self._links.generate_loose_links()
            ),
            rarity,
        )
        ranked.sort(key=lambda link: link[0] + RELATION_BIASES.get(link[-1], 0))
        return _select_triples(ranked, BROAD_SIZES, max_count_per_word=40)


@functools.cache
def load_vocabulary_ranks() -> dict[str, int]:
    """Loads BERT's vocabulary, which is sorted by frequency; WordNet counts few words."""
    return {
        word: rank
        for rank, word in enumerate(model_files.fetch_model(Settings.bert).read_vocabulary())
    }


def get_frequency_rank(word: str, unknown_factor: int) -> int:
    """Returns the vocabulary index of `word`, or `unknown_factor` times the vocabulary size."""
    return load_vocabulary_ranks().get(word, unknown_factor * len(load_vocabulary_ranks()))


def _rank_links(links: Iterable[Link], rarity: Mapping[Sense, float]) -> list[RankedLink]:
    return sorted(
        (round(rarity[x] + rarity[y] + penalty, 6), x[0], y[0], relation)
        for relation, x, y, penalty in links
        if x in rarity and y in rarity and x[0] != y[0]
    )


def _select_triples(
    ranked: list[RankedLink], sizes: Mapping[str, int], max_count_per_word: int
) -> pd.DataFrame:
    """Keeps each pair's first link, and a word at most `max_count_per_word` times per relation."""
    generator, seen = random.Random(0), set()
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    triples = collections.defaultdict(list)
    for _, *words, relation in ranked:
        if frozenset(words) in seen:
            continue
        seen.add(frozenset(words))
        if max(counts[relation][word] for word in words) < max_count_per_word:
            counts[relation].update(words)
            if relation in wordnet.SYMMETRIC and generator.random() < 0.5:
                words.reverse()
            triples[relation].append((*words, relation))
    pool = [triple for relation, size in sizes.items() for triple in triples[relation][:size]]
    return pd.DataFrame(pool, columns=["x", "y", "label"])
