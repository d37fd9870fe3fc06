"""Matches users' labels to WordNet's relations, by their names and their rows."""

import collections
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from keml_tf.data import labels, legacy_reading, normalization, wordnet
from keml_tf.errors import UserError

_RELATION_NAMES = {
    "hypernym": "hypernym hypernymy hyper isa kindof isakindof typeof subclassof broader bt",
    "hyponym": "hyponym hyponymy hypo narrower nt",
    "part_of": "partof ispartof holonym holonymy holo",
    "has_part": "haspart hasa meronym meronymy mero",
    "made_of": "madeof",
    "substance_of": "substanceof",
    "synonym": "synonym synonymy syn sameas",
    "antonym": "antonym antonymy ant opposite oppositeof",
    "co_hyponym": "cohyponym cohyponymy cohypo coord coordinate sibl sibling",
}
_RELATION_BY_NAME = {
    name: relation for relation, names in _RELATION_NAMES.items() for name in names.split()
}
_NAMESPACE = re.compile(r"^(?:\w+:|/r/|https?://\S*[#/])")  # skos:broader, /r/IsA, or an IRI
_AMBIGUOUS_NAME = re.compile(r"hyper|hypo|holo|mero")  # data sets use these in both directions
_MIN_CHILDREN_PER_PARENT = 2


def find_relation_by_name(label: str, legacy: bool = False) -> str | None:
    """Returns the WordNet relation that `label` usually denotes, or None."""
    name = labels.get_alphanumeric_key(label if legacy else _NAMESPACE.sub("", label))
    return _RELATION_BY_NAME.get(name) or _RELATION_BY_NAME.get(name.removesuffix("s"))


def match_relations(train: pd.DataFrame, legacy: bool = False) -> dict[str, str]:
    """Returns the WordNet relation of each label that has a standard name.

    The label's rows decide the direction. A name such as `hypo` or `mero` stays unmatched if they
    can't.

    Args:
        train: The training pairs.
        legacy: Whether to match as reader version 1 did, where the name decides a tie.
    """
    matched = {}
    for label in sorted(set(train.label)):
        relation = find_relation_by_name(label, legacy)
        if relation and relation not in wordnet.SYMMETRIC:
            pairs = train[train.label == label]
            if legacy:
                relation = (
                    _vote(pairs, relation, wordnet.STRICT_POOL, legacy_reading.get_term_key)
                    or relation
                )
            else:
                relation = _infer_direction(pairs, label, relation)
        if relation:
            matched[label] = relation
    # Two labels for one relation would give the same triples two labels.
    label_counts = collections.Counter(matched.values())
    return {label: relation for label, relation in matched.items() if label_counts[relation] == 1}


def override_relations(
    matched: Mapping[str, str], flag_value: str, known_labels: Sequence[str]
) -> dict[str, str]:
    """Applies --relations, a list of `label=relation` in which `label=none` removes a match.

    Raises:
        UserError: An entry names an unknown label or relation.
    """
    relations = dict(matched)
    for entry in filter(str.strip, flag_value.split(",")):
        name, _, relation = map(str.strip, entry.rpartition("="))
        if relation not in (*wordnet.RELATIONS, "none"):
            raise UserError(
                f"--relations: {entry!r} must be label=relation, with one of "
                f"{', '.join(wordnet.RELATIONS)} or none."
            )
        relations = {label: other for label, other in relations.items() if other != relation}
        relations[labels.find_label(name, known_labels, "--relations")] = relation
    return {label: relation for label, relation in relations.items() if relation != "none"}


def _infer_direction(pairs: pd.DataFrame, label: str, relation: str) -> str | None:
    for pool in (wordnet.STRICT_POOL, wordnet.BROAD_POOL):
        if winner := _vote(pairs, relation, pool, normalization.get_term_key):
            return winner
    if not _AMBIGUOUS_NAME.search(label.casefold()):
        return relation
    if relation in ("hypernym", "hyponym"):  # a hierarchy has more children than parents
        x_count, y_count = pairs.x.nunique(), pairs.y.nunique()
        if x_count >= _MIN_CHILDREN_PER_PARENT * y_count:
            return "hypernym"
        if y_count >= _MIN_CHILDREN_PER_PARENT * x_count:
            return "hyponym"
    return None


def _vote(
    pairs: pd.DataFrame, relation: str, pool: Path, get_key: Callable[[str], str]
) -> str | None:
    """Returns `relation` or its inverse, whichever has more of `pairs` in `pool`, or None."""

    def get_ordered_keys(table: pd.DataFrame) -> set[tuple[str, str]]:
        return set(zip(map(get_key, table.x.tolist()), map(get_key, table.y.tolist()), strict=True))

    keys = get_ordered_keys(pairs)
    pool_keys = get_ordered_keys(wordnet.get_relation_pairs(relation, pool))
    forward_count = len(keys & pool_keys)
    backward_count = len({(y, x) for x, y in keys} & pool_keys)
    if forward_count == backward_count:
        return None
    return relation if forward_count > backward_count else wordnet.get_inverse_relation(relation)
