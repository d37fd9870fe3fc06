"""Builds both versions of the bundled `wordnet` data set."""

import collections
import itertools
import random
from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.wordnet import database, materials, pools, relation_pairs
from experiments.wordnet.database import Sense
from experiments.wordnet.exclusions import PairSet
from experiments.wordnet.lexicon import Lexicon
from experiments.wordnet.links import Link, LinkGenerator
from experiments.wordnet.relation_pairs import Pair
from keml_tf.data import wordnet

V1_LABELS = ("antonym", "co_hyponym", "hypernym", "part_of", "synonym")
V1_PART_SIZES = {"train": 400, "val": 50, "test": 50}  # pairs per label

# Unordered pairs. Each gives two rows.
V2_PAIR_COUNTS = {
    "antonym": 130,
    "synonym": 169,
    "made_of": 91,
    "part_of": 208,
    "hypernym": 364,
    "co_hyponym": 156,
    "random": 182,
}
V2_PART_WEIGHTS = {"train": 20, "val": 3, "test": 3}
V2_MAX_COUNT_PER_TERM = 8  # within one relation
# Lower for the relations that have few pairs.
V2_MIN_SENSE_PROBABILITIES = dict.fromkeys(V2_PAIR_COUNTS, 0.6) | {
    "antonym": 0.15,
    "made_of": 0.1,
    "part_of": 0.1,
}
V2_MAX_SIBLING_DESCENDANTS = 25  # co-hyponyms such as "equipment" and "container" are too general
_CONCRETE_FILES = (
    database.ANIMAL,
    database.ARTIFACT,
    database.BODY,
    database.FOOD,
    database.PLANT,
    database.SUBSTANCE,
)


def build_dataset_v1(pool: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Splits the most frequent triples of the strict pool, with equal counts per label."""
    generator = np.random.default_rng(0)
    count_per_label = sum(V1_PART_SIZES.values())
    related = pool[pool.label.isin(V1_LABELS)].groupby("label").head(count_per_label)
    unrelated = wordnet.sample_random_pairs(related, count_per_label, [pool], generator)
    triples = pd.concat([related, unrelated.assign(label="random")])
    triples = triples.sample(frac=1, random_state=generator)
    part_names = np.repeat(list(V1_PART_SIZES), list(V1_PART_SIZES.values()))
    parts = part_names[triples.groupby("label").cumcount()]
    return {part: triples[parts == part] for part in V1_PART_SIZES}


def build_dataset_v2(lexicon: Lexicon, held_out: PairSet) -> dict[str, pd.DataFrame]:
    """Builds a data set of frequent words in their dominant senses, in both directions.

    Args:
        lexicon: The source of the pairs.
        held_out: The pairs to exclude.

    Returns:
        The columns `x`, `y` and `label` of each part. A pair and its reverse are in one part.
    """
    generator = random.Random(0)
    related = list(_select_related_pairs(lexicon, held_out))
    linked = PairSet()
    linked.add_pairs(related)
    unrelated = relation_pairs.sample_random_pairs(related, lexicon, [held_out, linked], generator)
    pairs = [*related, *itertools.islice(unrelated, V2_PAIR_COUNTS["random"])]
    generator.shuffle(pairs)
    pairs.sort(key=lambda pair: pair.relation)  # so that cycling through the parts stratifies them
    part_names = [part for part, weight in V2_PART_WEIGHTS.items() for _ in range(weight)]
    rows: dict[str, list[tuple[str, str, str]]] = collections.defaultdict(list)
    for (x, y, relation, _), part in zip(pairs, itertools.cycle(part_names)):
        rows[part] += [(x, y, relation), (y, x, wordnet.get_inverse_relation(relation))]
    return {
        part: pd.DataFrame(generator.sample(triples, len(triples)), columns=["x", "y", "label"])
        for part, triples in rows.items()
    }


def _select_related_pairs(lexicon: Lexicon, held_out: PairSet) -> Iterator[Pair]:
    """Yields up to `V2_PAIR_COUNTS` of each relation's most frequent typical pairs."""
    generator = LinkGenerator(lexicon.synsets)
    links = itertools.chain(
        generator.generate_strict_links(),
        generator.generate_distant_links(),
        materials.generate_material_links(lexicon),
    )
    ranked = relation_pairs.rank_links(
        lexicon, (link for link in links if _is_typical(lexicon, link))
    )
    allowed = (pair for pair in ranked if pair[:2] not in held_out)
    limits = dict.fromkeys(V2_PAIR_COUNTS, V2_MAX_COUNT_PER_TERM) | {
        "made_of": 2 * V2_MAX_COUNT_PER_TERM
    }
    return relation_pairs.select_pairs(allowed, V2_PAIR_COUNTS, limits)


def _is_typical(lexicon: Lexicon, link: Link) -> bool:
    """Requires frequent words in dominant senses, and concrete nouns in hierarchical relations."""
    relation, x, y, _ = link
    if not all(_is_frequent_sense(lexicon, sense, relation) for sense in (x, y)):
        return False
    (x_lemma, x_key), (y_lemma, y_key) = x, y
    if (
        x_lemma in y_lemma or y_lemma in x_lemma
    ):  # "legal", "illegal": predictable from the spelling
        return False
    if relation in ("antonym", "synonym"):
        return x_key[0] != "r" and not any(lemma.endswith(("ed", "ing")) for lemma, _ in (x, y))
    if (
        relation == "co_hyponym"
        and max(map(lexicon.count_descendants, (x_key, y_key))) > V2_MAX_SIBLING_DESCENDANTS
    ):
        return False
    return all(
        lexicon.synsets[key].lexicographer_file in _CONCRETE_FILES
        and lemma in lexicon.synsets[key].words[:2]
        for lemma, key in (x, y)
    )


def _is_frequent_sense(lexicon: Lexicon, sense: Sense, relation: str) -> bool:
    """Requires a frequent sense of a singular word in BERT's vocabulary."""
    lemma, _ = sense
    return (
        lexicon.probabilities.get(sense, 0) >= V2_MIN_SENSE_PROBABILITIES[relation]
        and lemma in pools.load_vocabulary_ranks()
        and not (lemma.endswith("s") and lemma[:-1] in lexicon.terms)
    )
