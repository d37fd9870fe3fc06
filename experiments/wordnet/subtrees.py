"""Extracts the WordNet subtrees that serve as validation taxonomies."""

import collections
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from experiments.wordnet import database
from experiments.wordnet.database import Key, Synset
from keml_tf.data import normalization

# The offset of each subtree's root in data.noun.
ROOT_OFFSETS = {
    "aquatic_bird": "01844917",
    "disorder": "14052403",
    "fabric": "03309808",
    "legal_document": "06479665",
    "measuring_instrument": "03733925",
    "physical_phenomenon": "11419404",
}


def build_subtrees(directory: Path) -> dict[str, pd.DataFrame]:
    """Builds the validation taxonomies. No training row pairs two terms of one of them.

    Args:
        directory: WordNet 3.0's `dict` directory.

    Returns:
        For each name in `ROOT_OFFSETS`, the edges of a tree in the columns `child` and `parent`.
    """
    synsets = database.read_synsets(directory)
    return {name: _list_edges(synsets, ("n", offset)) for name, offset in ROOT_OFFSETS.items()}


def _list_edges(synsets: Mapping[Key, Synset], root: Key) -> pd.DataFrame:
    """Traverses breadth-first, and skips a synset whose first lemma is already in the tree."""

    def get_term(key: Key) -> str:
        return normalization.fold_text(synsets[key].words[0])

    edges, visited_terms, queue = [], {get_term(root)}, collections.deque([root])
    while queue:
        parent = queue.popleft()
        for child in synsets[parent].get_targets("~"):
            if get_term(child) not in visited_terms:
                visited_terms.add(get_term(child))
                edges.append((get_term(child), get_term(parent)))
                queue.append(child)
    return pd.DataFrame(edges, columns=["child", "parent"])
