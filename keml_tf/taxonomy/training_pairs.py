"""Turns a taxonomy into labelled pairs that tune the cross-encoder."""

import dataclasses

import networkx as nx
import numpy as np
import pandas as pd

from keml_tf.errors import UserError
from keml_tf.taxonomy import held_out, words
from keml_tf.taxonomy.concept_index import ConceptIndex
from keml_tf.taxonomy.default_weights import get_default_weights
from keml_tf.taxonomy.features import FEATURE_NAMES
from keml_tf.taxonomy.model import TextEmbedder
from keml_tf.taxonomy.ranker import SHORTLIST_SIZE, build_shortlist
from keml_tf.taxonomy.retrieval import Retriever, build_contexts
from keml_tf.taxonomy.taxonomy import Taxonomy

HARD_NEGATIVE_COUNT = 4
REVERSAL_PROBABILITY = 0.5


def build_training_pairs(embedder: TextEmbedder, taxonomy: Taxonomy, seed: int = 0) -> pd.DataFrame:
    """Labels pairs of concepts as `parent`, `ancestor` or `other`.

    Each child is paired with its parents, one higher ancestor, hard negatives from the shortlist
    that `place` would rerank, and one random concept. Half of the links are also reversed. No pair
    contains the label of a held-out leaf, so that the metrics of `place` stay valid.

    Args:
        embedder: The sentence encoder, which retrieves the hard negatives.
        taxonomy: The taxonomy.
        seed: The seed of the sampling.

    Returns:
        Distinct pairs in the columns `x` (the child), `y` and `label`.

    Raises:
        UserError: If no link remains to train on.
    """
    taxonomy = _remove_held_out_leaves(taxonomy)
    if not taxonomy.links:
        raise UserError("The taxonomy has no link between two labelled concepts to train on.")
    rng = np.random.default_rng(seed)
    index = ConceptIndex(embedder, taxonomy, use_definitions=False)
    retriever = Retriever(index, index.hierarchy)
    weights = get_default_weights("place_retrieval", FEATURE_NAMES)
    children = np.flatnonzero(index.hierarchy.parent_counts).tolist()
    contexts = build_contexts(index, [index.queries[child] for child in children])

    pairs = []
    for child, context in zip(children, contexts, strict=True):
        parents = index.hierarchy.get_parents(child).tolist()
        ancestor_ids = nx.descendants(taxonomy.graph, index.concepts[child].id)
        ancestors = np.setdiff1d([index.indices_by_id[node] for node in ancestor_ids], parents)
        pool = retriever.retrieve_candidates(context)
        shortlist = build_shortlist(context.query, pool, weights, SHORTLIST_SIZE).indices
        negatives = rng.permutation(np.setdiff1d(shortlist, [*parents, *ancestors]))
        others = [*rng.permutation(ancestors)[:1], *negatives[:HARD_NEGATIVE_COUNT]]
        others.append(rng.integers(len(index.labels)))
        pairs += [(child, other) for other in (*parents, *others)]
        pairs += [(parent, child) for parent in parents if rng.random() < REVERSAL_PROBABILITY]

    # Concepts may share a label, so a pair of labels takes the closest relation that holds.
    relations = _find_label_relations(taxonomy)
    label_pairs = dict.fromkeys((index.labels[x], index.labels[y]) for x, y in pairs)
    rows = [(x, y, relations.get((x, y), "other")) for x, y in label_pairs if x != y]
    return pd.DataFrame(rows, columns=["x", "y", "label"])


def _remove_held_out_leaves(taxonomy: Taxonomy) -> Taxonomy:
    """Also removes the concepts that share their labels, and concepts without a label."""
    _, leaf_ids = held_out.split_leaves(taxonomy)
    excluded = {words.split_words(taxonomy.concepts[leaf_id].label) for leaf_id in leaf_ids}
    concepts = {
        concept.id: concept
        for concept in taxonomy.concepts.values()
        if concept.label and words.split_words(concept.label) not in excluded
    }
    links = [link for link in taxonomy.links if link[0] in concepts and link[1] in concepts]
    return dataclasses.replace(taxonomy, concepts=concepts, links=links)


def _find_label_relations(taxonomy: Taxonomy) -> dict[tuple[str, str], str]:
    labels = {concept.id: concept.label for concept in taxonomy.concepts.values()}
    relations = {
        (labels[child], labels[ancestor]): "ancestor"
        for child in taxonomy.concepts
        for ancestor in nx.descendants(taxonomy.graph, child)
    }
    return relations | {(labels[x], labels[y]): "parent" for x, y in taxonomy.links}
