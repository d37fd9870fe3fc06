"""Ranks candidate parents in two stages, with weights fitted on the taxonomy's own links.

The retrieval stage scores a pool of candidates by cheap features, and is fitted on the training
leaves. The reranking stage adds the cross-encoder for the best few. It is fitted on the held-out
leaves, which neither the first stage nor a tuned cross-encoder has seen, so that its
probabilities are calibrated. The reported metrics cross-validate that fit.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from keml_tf.common.progress import log
from keml_tf.errors import UserError
from keml_tf.taxonomy import held_out
from keml_tf.taxonomy.concept_index import ConceptIndex, Query
from keml_tf.taxonomy.default_weights import get_default_weights
from keml_tf.taxonomy.features import FEATURE_NAMES, QueryContext
from keml_tf.taxonomy.log_linear import Candidates, fit_weights
from keml_tf.taxonomy.model import LinkScorer, TaxonomyModel
from keml_tf.taxonomy.retrieval import Retriever, build_contexts, find_nearest
from keml_tf.taxonomy.taxonomy import Taxonomy

RERANKING_FEATURE_NAMES = ("retrieval", "parent", "parent_or_ancestor")
SHORTLIST_SIZE = 16
MAX_TRAINING_LEAF_COUNT = 2500
MAX_HELD_OUT_LEAF_COUNT = 400  # each costs SHORTLIST_SIZE cross-encoder pairs
RETRIEVAL_L2_PENALTY = 10.0
RERANKING_L2_PENALTY = 30.0
FOLD_COUNT = 5
METHOD_NAMES = {
    "ranker": "fitted ranking",
    "similarity": "similarity",
    "inner_similarity": "similarity, leaves excluded",
}


@dataclasses.dataclass(frozen=True)
class Shortlist:
    """The best candidates of the retrieval stage.

    Attributes:
        query: The term.
        indices: The concept indices, the best first.
        log_probabilities: Their retrieval scores.
        remaining_log_probability: The log-probability that the parent is not among them.
    """

    query: Query
    indices: np.ndarray
    log_probabilities: np.ndarray
    remaining_log_probability: float


def build_shortlist(
    query: Query,
    pool: Candidates,
    weights: np.ndarray,
    size: int,
    required: Sequence[int] | np.ndarray = (),
) -> Shortlist:
    """Keeps the `size` best candidates of `pool`, and the `required` ones."""
    log_probabilities = pool.compute_log_probabilities(weights)
    order = np.argsort(-log_probabilities[:-1], kind="stable")
    kept = order[(np.arange(len(order)) < size) | np.isin(pool.indices[order], required)]
    remaining = float(special.logsumexp(np.delete(log_probabilities, kept)))
    return Shortlist(query, pool.indices[kept], log_probabilities[kept], remaining)


def add_link_scores(
    shortlists: Sequence[Shortlist], labels: Sequence[str], scorer: LinkScorer
) -> list[Candidates]:
    """Returns each shortlist's candidates with the values of `RERANKING_FEATURE_NAMES`."""

    def list_pairs(shortlist: Shortlist) -> list[tuple[str, str]]:
        return [(shortlist.query.label, labels[index]) for index in shortlist.indices]

    scorer.prefetch_scores(pair for shortlist in shortlists for pair in list_pairs(shortlist))
    examples = []
    for shortlist in shortlists:
        link_scores = scorer.score_pairs(list_pairs(shortlist))
        features = np.column_stack([shortlist.log_probabilities, link_scores])
        none_features = np.array([shortlist.remaining_log_probability, 0.0, 0.0])
        examples.append(Candidates(shortlist.indices, features, none_features))
    return examples


def sort_candidates(candidates: Candidates, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the concept indices and their probabilities, the most probable first."""
    log_probabilities = candidates.compute_log_probabilities(weights)[:-1]
    order = np.argsort(-log_probabilities, kind="stable")
    return candidates.indices[order], np.exp(log_probabilities[order])


class ParentRanker:
    """Indexes a taxonomy, fits both stages on it, and logs the held-out metrics.

    Args:
        model: The sentence encoder and the cross-encoder.
        taxonomy: The taxonomy whose concepts are the candidates.
        use_definitions: Whether the queries will have definitions.

    Attributes:
        held_out_ranks: For each held-out leaf, its `term`, and the rank of its parent under each
            method of `METHOD_NAMES`; `inf` beyond `SHORTLIST_SIZE`.

    Raises:
        UserError: If no concept can be a parent.
    """

    def __init__(self, model: TaxonomyModel, taxonomy: Taxonomy, use_definitions: bool) -> None:
        if not any(c.label and not c.is_deprecated for c in taxonomy.concepts.values()):
            raise UserError("The taxonomy has no concept that has a label and is not deprecated.")
        self.index = ConceptIndex(model, taxonomy, use_definitions)
        self.scorer = LinkScorer(model)
        self.retriever = Retriever(self.index, self.index.hierarchy)
        training_leaves, held_out_leaves = held_out.split_leaves(taxonomy)
        self.retrieval_weights = self._fit_retrieval(training_leaves[:MAX_TRAINING_LEAF_COUNT])
        self.reranking_weights, self.held_out_ranks = self._fit_reranking(
            held_out_leaves[:MAX_HELD_OUT_LEAF_COUNT]
        )
        log.info("%s", format_held_out_metrics(self.held_out_ranks))

    def shortlist_parents(self, context: QueryContext, size: int = SHORTLIST_SIZE) -> Shortlist:
        """Runs the retrieval stage for one query."""
        pool = self.retriever.retrieve_candidates(context)
        return build_shortlist(context.query, pool, self.retrieval_weights, size)

    def rerank_shortlists(
        self, shortlists: Sequence[Shortlist]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Returns each shortlist's concept indices and probabilities, the most probable first."""
        examples = add_link_scores(shortlists, self.index.labels, self.scorer)
        return [sort_candidates(example, self.reranking_weights) for example in examples]

    def _get_leaves(self, leaf_ids: Sequence[str]) -> tuple[list[Query], list[np.ndarray]]:
        indices = [self.index.indices_by_id[leaf_id] for leaf_id in leaf_ids]
        queries = [self.index.queries[index] for index in indices]
        return queries, [self.index.hierarchy.get_parents(index) for index in indices]

    def _fit_retrieval(self, leaf_ids: Sequence[str]) -> np.ndarray:
        queries, parents = self._get_leaves(leaf_ids)
        pools = list(map(self.retriever.retrieve_candidates, build_contexts(self.index, queries)))
        prior = get_default_weights("place_retrieval", FEATURE_NAMES)
        return fit_weights(pools, parents, prior, RETRIEVAL_L2_PENALTY)

    def _fit_reranking(self, leaf_ids: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
        queries, parents = self._get_leaves(leaf_ids)
        shortlists, baseline_ranks = [], []
        for context, correct in zip(build_contexts(self.index, queries), parents, strict=True):
            shortlists.append(self.shortlist_parents(context))
            baseline_ranks.append(self._find_baseline_ranks(context, correct))
        examples = add_link_scores(shortlists, self.index.labels, self.scorer)
        prior = get_default_weights("place_reranking", RERANKING_FEATURE_NAMES)

        ranks = pd.DataFrame(baseline_ranks, columns=["similarity", "inner_similarity"])
        ranks.insert(0, "term", [query.label for query in queries])
        ranks.insert(1, "ranker", _cross_validate_ranks(examples, parents, prior))
        return fit_weights(examples, parents, prior, RERANKING_L2_PENALTY), ranks

    def _find_baseline_ranks(self, context: QueryContext, parents: np.ndarray) -> list[float]:
        child_counts = self.index.hierarchy.child_counts.copy()
        child_counts[parents] -= 1  # the query itself is hidden
        masks = [context.is_visible, context.is_visible & (child_counts > 0)]
        return [
            held_out.find_rank(
                find_nearest(context.similarities.label, mask, SHORTLIST_SIZE), parents
            )
            for mask in masks
        ]


def format_held_out_metrics(ranks: pd.DataFrame) -> str:
    """Formats `ParentRanker.held_out_ranks` as a table of metrics."""
    if ranks.empty:
        return "The taxonomy has too few leaves to measure the accuracy of the ranking."
    lines = [f"{f'Parents of {len(ranks)} held-out leaves':<32}accuracy    MRR  hits at 5"]
    for method, name in METHOD_NAMES.items():
        metrics = held_out.compute_ranking_metrics(ranks[method].to_numpy())
        lines.append(
            f"  {name:<30}{metrics.accuracy:8.3f}{metrics.mrr:7.3f}{metrics.hits_at_5:11.3f}"
        )
    return "\n".join(lines)


def _cross_validate_ranks(
    examples: Sequence[Candidates], parents: Sequence[np.ndarray], prior: np.ndarray
) -> np.ndarray:
    """Ranks each example's parent with weights that were fitted on the other folds."""
    folds = np.arange(len(examples)) % FOLD_COUNT
    ranks = np.zeros(len(examples))
    for fold in np.unique(folds):
        training = np.flatnonzero(folds != fold).tolist()
        weights = fit_weights(
            [examples[i] for i in training],
            [parents[i] for i in training],
            prior,
            RERANKING_L2_PENALTY,
        )
        for position in np.flatnonzero(folds == fold).tolist():
            ranked_indices, _ = sort_candidates(examples[position], weights)
            ranks[position] = held_out.find_rank(ranked_indices, parents[position])
    return ranks
