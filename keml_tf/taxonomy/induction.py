"""Builds a tree from a list of terms.

The first pass scores each term's nearest neighbors as parents. The second pass retrieves again
in the first pass's tree, where a term's neighbors vote for their own parents. Each pass ends
with a maximum spanning arborescence.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from keml_tf.data.normalization import fold_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.arborescence import find_best_parents
from keml_tf.taxonomy.concept_index import ConceptIndex, Hierarchy
from keml_tf.taxonomy.default_weights import get_default_weights
from keml_tf.taxonomy.features import FEATURE_NAMES, compute_features
from keml_tf.taxonomy.log_linear import Candidates
from keml_tf.taxonomy.model import LinkScorer, TaxonomyModel
from keml_tf.taxonomy.ranker import build_shortlist, sort_candidates
from keml_tf.taxonomy.retrieval import Retriever, build_contexts, find_nearest
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy
from keml_tf.taxonomy.terms import Term, Terms, collect_terms

INDUCTION_FEATURE_NAMES = (*FEATURE_NAMES, "parent", "parent_or_ancestor", "generality", "is_root")
FIRST_PASS_NEIGHBOR_COUNT = 14
FIRST_PASS_KEPT_COUNT = 6
SECOND_PASS_SHORTLIST_SIZE = 20
ROOT_CANDIDATE_COUNT = 8
ROOT_SAMPLE_SIZE = 32


def induce_taxonomy(
    model: TaxonomyModel, terms: Terms, root: str | None = None, language: str | None = None
) -> Taxonomy:
    """Arranges terms in a tree.

    Args:
        model: The sentence encoder and the cross-encoder.
        terms: Strings, or a DataFrame with the column `term` and optionally `definition`.
        root: The top concept, added if it is not a term. By default, the most general term.
        language: The language tag of the labels in written SKOS.

    Returns:
        A taxonomy in which each term but the root has one parent. Its `link_scores` are the
        probabilities of the links.

    Raises:
        UserError: If there are fewer than two distinct terms.
    """
    inducer = Inducer(model, collect_terms(terms), root)
    first_weights = get_default_weights("induce_first_pass", INDUCTION_FEATURE_NAMES)
    retrieval_weights = get_default_weights("induce_retrieval", FEATURE_NAMES)
    second_weights = get_default_weights("induce_second_pass", INDUCTION_FEATURE_NAMES)
    pools = inducer.iterate_second_pools(inducer.list_first_candidates(), first_weights)
    candidates = inducer.list_second_candidates(pools, retrieval_weights)
    probabilities = inducer.build_tree(candidates, second_weights)

    concepts = inducer.index.concepts
    scores = {
        (concepts[child].id, concepts[parent].id): round(probability, 4)
        for (child, parent), probability in probabilities.items()
    }
    return Taxonomy({c.id: c for c in concepts}, tuple(scores), language, link_scores=scores)


class Inducer:
    """The steps of `induce_taxonomy`, which take their weights as arguments.

    Attributes:
        index: The terms, with the root.
        root: The root's index.
        queries: All terms but the root. Lists of candidates are in this order.
    """

    def __init__(self, model: TaxonomyModel, terms: Sequence[Term], root: str | None) -> None:
        root_index = None
        if root is not None:
            (root_term,) = collect_terms([root])
            keys = [fold_text(term.label) for term in (*terms, root_term)]
            root_index = keys.index(keys[-1])
            if root_index == len(terms):
                terms = [*terms, root_term]
        if len(terms) < 2:
            raise UserError(f"Induction needs at least 2 distinct terms, but got {len(terms)}.")
        concepts = {t.label: Concept(t.label, t.label, definition=t.definition) for t in terms}
        self.index = ConceptIndex(model, Taxonomy(concepts, ()), use_definitions=True)
        self._scorer = LinkScorer(model)
        self._neighbors = self._find_neighbors()
        self._generality = self._compute_generality()
        self.root = self._choose_root() if root_index is None else root_index
        self._children = [index for index in range(len(terms)) if index != self.root]
        self.queries = [self.index.queries[child] for child in self._children]

    def list_first_candidates(self) -> list[Candidates]:
        """Returns each query's neighbors, lexical matches and the root."""
        pools = []
        contexts = build_contexts(self.index, self.queries)
        for child, context in zip(self._children, contexts, strict=True):
            indices = np.union1d(self._neighbors[child], [self.root])
            features = compute_features(self.index, self.index.hierarchy, context, indices)
            pools.append(Candidates(indices, features))
        return self._add_model_features(pools)

    def iterate_second_pools(
        self, first_candidates: Sequence[Candidates], first_weights: np.ndarray
    ) -> Iterator[tuple[Candidates, np.ndarray]]:
        """Yields each query's pool in the first pass's tree, and the indices that must be kept."""
        links = list(self.build_tree(first_candidates, first_weights))
        retriever = Retriever(self.index, Hierarchy(len(self.index.concepts), links))
        contexts = build_contexts(self.index, self.queries)
        for context, candidates in zip(contexts, first_candidates, strict=True):
            best_indices, _ = sort_candidates(candidates, first_weights)
            required = np.append(best_indices[:FIRST_PASS_KEPT_COUNT], self.root)
            yield retriever.retrieve_candidates(context, required), required

    def list_second_candidates(
        self, pools: Iterable[tuple[Candidates, np.ndarray]], retrieval_weights: np.ndarray
    ) -> list[Candidates]:
        """Returns the best candidates of each pool, and the required ones."""
        shortlists = []
        for query, (pool, required) in zip(self.queries, pools, strict=True):
            shortlist = build_shortlist(
                query, pool, retrieval_weights, SECOND_PASS_SHORTLIST_SIZE, required
            )
            is_kept = np.isin(pool.indices, shortlist.indices)
            shortlists.append(Candidates(pool.indices[is_kept], pool.features[is_kept]))
        return self._add_model_features(shortlists)

    def build_tree(
        self, candidates: Sequence[Candidates], weights: np.ndarray
    ) -> dict[tuple[int, int], float]:
        """Returns the probability of each (child, parent) link of the most probable tree."""
        scores = {}
        for child, example in zip(self._children, candidates, strict=True):
            log_probabilities = example.compute_log_probabilities(weights)[:-1].tolist()
            scores[child] = dict(zip(example.indices.tolist(), log_probabilities, strict=True))
        return {
            (child, parent): float(np.exp(scores[child][parent]))
            for child, parent in find_best_parents(scores).items()
        }

    def _find_neighbors(self) -> list[np.ndarray]:
        neighbors = []
        for context in build_contexts(self.index, self.index.queries):
            similarity = context.similarities.label + context.similarities.definition
            nearest = find_nearest(similarity, context.is_visible, FIRST_PASS_NEIGHBOR_COUNT)
            matches = np.array(context.matches.concept_indices, dtype=np.int64)
            neighbors.append(np.union1d(nearest, matches[context.is_visible[matches]]))
        return neighbors

    def _compute_generality(self) -> np.ndarray:
        """Returns log(1 + the expected number of neighbors that are below it) for each term."""
        labels = self.index.labels
        parents = np.concatenate(self._neighbors)
        pairs = [
            (label, labels[parent])
            for label, neighbors in zip(labels, self._neighbors, strict=True)
            for parent in neighbors
        ]
        probabilities = np.exp(self._scorer.score_pairs(pairs)[:, 1])
        return np.log1p(np.bincount(parents, probabilities, minlength=len(labels)))

    def _choose_root(self) -> int:
        """Returns the general or central term that is most probably above a sample of the terms."""
        labels, embeddings = self.index.labels, self.index.label_embeddings
        candidates = np.union1d(
            *(
                find_nearest(values, self.index.is_eligible, ROOT_CANDIDATE_COUNT)
                for values in (self._generality, embeddings @ embeddings.mean(axis=0))
            )
        )
        sample = sorted(labels)[:: max(1, len(labels) // ROOT_SAMPLE_SIZE)]
        mean_scores = []
        for candidate in candidates:
            pairs = [(label, labels[candidate]) for label in sample if label != labels[candidate]]
            mean_scores.append(self._scorer.score_pairs(pairs)[:, 1].mean())
        return int(candidates[np.argmax(mean_scores)])

    def _add_model_features(self, pools: Sequence[Candidates]) -> list[Candidates]:
        """Extends `FEATURE_NAMES` to `INDUCTION_FEATURE_NAMES`."""
        labels = self.index.labels
        pair_lists = [
            [(query.label, labels[parent]) for parent in pool.indices]
            for query, pool in zip(self.queries, pools, strict=True)
        ]
        self._scorer.prefetch_scores(itertools.chain.from_iterable(pair_lists))
        examples = []
        for pool, pairs in zip(pools, pair_lists, strict=True):
            columns = [
                pool.features,
                self._scorer.score_pairs(pairs),
                self._generality[pool.indices],
                pool.indices == self.root,
            ]
            examples.append(Candidates(pool.indices, np.column_stack(columns).astype(np.float32)))
        return examples
