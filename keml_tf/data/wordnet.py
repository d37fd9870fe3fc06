"""The bundled pools of WordNet triples."""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from keml_tf.data import normalization

DIRECTORY = Path(__file__).with_name("wordnet_files")
STRICT_POOL = DIRECTORY / "pool.tsv.gz"  # KEML's: common senses, and WordNet's own definitions
BROAD_POOL = DIRECTORY / "broad.tsv.gz"  # a template model's: common words, and loose relations too

SYMMETRIC = ("antonym", "synonym", "co_hyponym")
# A pool stores each directed relation under its key here.
INVERSES = {"hypernym": "hyponym", "part_of": "has_part", "made_of": "substance_of"}
RELATIONS = (*SYMMETRIC, *INVERSES, *INVERSES.values())

_DRAWS_PER_PAIR = 4
_EXAMPLE_PAIRS = {
    "antonym": ("hot", "cold"),
    "synonym": ("shop", "store"),
    "co_hyponym": ("wrist", "ankle"),
    "hypernym": ("oak", "tree"),
    "part_of": ("wheel", "car"),
    "made_of": ("bread", "flour"),
}


def read_pool(file: Path = STRICT_POOL) -> pd.DataFrame:
    """Returns all triples as x, y and label; within a relation, common words come first."""
    return _read_cached_pool(file)


@functools.cache
def _read_cached_pool(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, sep="\t", names=["x", "y", "label"], dtype=str, na_filter=False)


def get_inverse_relation(relation: str) -> str:
    """Returns the relation of the reversed pair."""
    reverse_lookup = {inverse: stored for stored, inverse in INVERSES.items()}
    return (INVERSES | reverse_lookup).get(relation, relation)


def get_relation_pairs(relation: str, file: Path = STRICT_POOL) -> pd.DataFrame:
    """Returns a pool's pairs for one of `RELATIONS`, as x and y in that relation's direction."""
    stored_relation = relation if relation in INVERSES else get_inverse_relation(relation)
    pool = read_pool(file)
    pairs = pool[pool.label == stored_relation]
    if stored_relation == relation:
        return pd.DataFrame({"x": pairs.x, "y": pairs.y})
    return pd.DataFrame({"x": pairs.y, "y": pairs.x})


def get_bidirectional_pairs() -> dict[str, pd.DataFrame]:
    """Returns the broad pool by relation; a directed relation and its inverse alternate pairs."""
    pairs = {relation: get_relation_pairs(relation, BROAD_POOL) for relation in RELATIONS}
    for relation, inverse in INVERSES.items():
        pairs[relation] = pairs[relation][::2]
        pairs[inverse] = pairs[inverse][1::2]
    return pairs


def describe_relation(relation: str) -> str:
    """Returns the relation's name with a pair that shows its direction."""
    if relation in _EXAMPLE_PAIRS:
        x, y = _EXAMPLE_PAIRS[relation]
    else:
        y, x = _EXAMPLE_PAIRS[get_inverse_relation(relation)]
    return f"{relation}, as in ({x}, {y})"


def sample_random_pairs(
    source: pd.DataFrame, count: int, known: Iterable[pd.DataFrame], rng: np.random.Generator
) -> pd.DataFrame:
    """Samples up to `count` new pairs of `source`'s terms that are in none of the `known` tables.

    With the same terms in related and random pairs, no single term predicts the label.
    """
    used_keys = {key for pairs in (source, *known) for key in normalization.get_pair_keys(pairs)}
    draw_count = _DRAWS_PER_PAIR * count if len(source) else 0
    x_terms = rng.choice(source.x.to_numpy(), draw_count)
    y_terms = rng.choice(source.y.to_numpy(), draw_count)
    new_pairs = []
    for x, y in zip(x_terms, y_terms, strict=True):
        key = normalization.get_pair_key(x, y)
        if len(key) == 2 and key not in used_keys:
            used_keys.add(key)
            new_pairs.append((x, y))
    return pd.DataFrame(new_pairs[:count], columns=["x", "y"])
