"""Retrieves a bounded pool of candidate parents for each query."""

from collections.abc import Iterator, Sequence

import numpy as np

from keml_tf.taxonomy.concept_index import ConceptIndex, Hierarchy, Query
from keml_tf.taxonomy.features import QueryContext, compute_features
from keml_tf.taxonomy.lexical_matches import find_lexical_matches
from keml_tf.taxonomy.log_linear import Candidates

NEIGHBOR_COUNT = 40
NGRAM_NEIGHBOR_COUNT = 15
HUB_COUNT = 10  # the concepts with most children are candidates for every query


def build_contexts(index: ConceptIndex, queries: Sequence[Query]) -> Iterator[QueryContext]:
    """Yields each query's context. A query that is a concept is hidden, as if it were new."""
    for query, similarities in zip(queries, index.compute_similarities(queries), strict=True):
        is_visible = index.is_eligible.copy()
        if query.concept_index is not None:
            is_visible[query.concept_index] = False
            if index.hierarchy.child_counts[query.concept_index]:
                is_visible &= ~index.hierarchy.build_subtree_mask(query.concept_index)
        yield QueryContext(query, similarities, find_lexical_matches(index, query), is_visible)


def find_nearest(similarity: np.ndarray, mask: np.ndarray, count: int) -> np.ndarray:
    """Returns the indices of the `count` largest values within `mask`, the largest first."""
    distances = np.where(mask, -similarity, np.inf)
    nearest = np.arange(len(distances))
    if count < len(distances):
        nearest = np.argpartition(distances, count)[:count]
    nearest = nearest[np.lexsort((nearest, distances[nearest]))]
    return nearest[mask[nearest]]


class Retriever:
    """Pools a query's nearest concepts and lexical matches, and their parents and grandparents."""

    def __init__(self, index: ConceptIndex, hierarchy: Hierarchy) -> None:
        self._index = index
        self._hierarchy = hierarchy
        self._hubs = find_nearest(hierarchy.child_counts, hierarchy.child_counts > 0, HUB_COUNT)

    def retrieve_candidates(
        self, context: QueryContext, required: Sequence[int] | np.ndarray = ()
    ) -> Candidates:
        """Returns the pool with its features. It includes `required`, even if they are hidden."""
        similarities, is_visible = context.similarities, context.is_visible
        seeds = [
            find_nearest(similarities.label + similarities.definition, is_visible, NEIGHBOR_COUNT),
            find_nearest(
                similarities.ngram, is_visible & (similarities.ngram > 0), NGRAM_NEIGHBOR_COUNT
            ),
            np.array(context.matches.concept_indices, dtype=np.int64),
        ]
        neighbors = np.concatenate(seeds)
        neighbors = neighbors[is_visible[neighbors]]
        _, parents = self._hierarchy.gather_parents(neighbors)
        _, grandparents = self._hierarchy.gather_parents(np.unique(parents))
        pool = np.concatenate([neighbors, parents, grandparents, self._hubs])
        pool = np.union1d(pool[is_visible[pool]], np.array(required, dtype=np.int64))
        return Candidates(pool, compute_features(self._index, self._hierarchy, context, pool))
