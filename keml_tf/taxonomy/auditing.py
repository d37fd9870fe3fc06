"""Ranks the links of a taxonomy by the probability that they are wrong.

Two logistic regressions learn what this taxonomy's links look like. One separates them from links
to random parents, the other from their own reversals. Cycles and redundant links follow from the
graph alone.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from keml_tf.common.progress import create_progress_bar
from keml_tf.taxonomy import words
from keml_tf.taxonomy.log_linear import Candidates, fit_weights
from keml_tf.taxonomy.model import TaxonomyModel
from keml_tf.taxonomy.ranker import ParentRanker, Shortlist, build_shortlist
from keml_tf.taxonomy.retrieval import build_contexts
from keml_tf.taxonomy.taxonomy import Concept, Link, Taxonomy

AUDIT_COLUMNS = (
    "child",
    "parent",
    "problem",
    "score",
    "suggested_parent",
    "child_id",
    "parent_id",
    "suggested_parent_id",
)
UNRELATED_PRIOR = 0.02  # the assumed fraction of links with each problem
REVERSED_PRIOR = 0.005
MIN_PROBLEM_SCORE = 0.05
CYCLE_SCORE = 1.0
REDUNDANT_SCORE = 0.5  # certain, but harmless
SUGGESTION_SHORTLIST_SIZE = 8
MAX_NEGATIVE_COUNT = 4000
MAX_NEGATIVES_PER_CHILD = 3
_L2_PENALTY = 5.0


def audit_taxonomy(model: TaxonomyModel, taxonomy: Taxonomy) -> pd.DataFrame:
    """Lists all links of a taxonomy, the most suspect first.

    Args:
        model: The sentence encoder and the cross-encoder.
        taxonomy: The taxonomy, whose links also fit the weights.

    Returns:
        One row for each link, with the columns `AUDIT_COLUMNS`. `problem` is `cycle`, `redundant`,
        `reversed` or `unrelated`, or empty if `score` is below `MIN_PROBLEM_SCORE`. A link with a
        problem has a `suggested_parent`: the best other parent or, for a redundant link, the
        more specific parent that implies it.
    """
    if not taxonomy.links:
        return pd.DataFrame(columns=AUDIT_COLUMNS)
    ranker = ParentRanker(model, taxonomy, use_definitions=True)
    problems, shortlists = _score_links(ranker)
    redundant_links = taxonomy.find_redundant_links()
    problems |= dict.fromkeys(redundant_links, ("redundant", REDUNDANT_SCORE))
    # Within a cycle, the link that is most suspect for another reason comes first.
    links = sorted(taxonomy.links, key=lambda link: -problems.get(link, ("", 0.0))[1])
    problems |= dict.fromkeys(taxonomy.find_cyclic_links(), ("cycle", CYCLE_SCORE))
    links.sort(key=lambda link: -problems.get(link, ("", 0.0))[1])

    problem_children = [link[0] for link in problems if problems[link][1] >= MIN_PROBLEM_SCORE]
    better_parents = _suggest_parents(ranker, shortlists, problem_children)
    rows = []
    for link in links:
        child, parent = (taxonomy.concepts[concept_id] for concept_id in link)
        problem, score = problems.get(link, ("", 0.0))
        suggestion = better_parents.get(child.id, Concept("", ""))
        if score < MIN_PROBLEM_SCORE:
            problem, suggestion = "", Concept("", "")
        elif problem == "redundant":
            suggestion = taxonomy.concepts[redundant_links[link]]
        names = (child.display_name, parent.display_name)
        ids = (child.id, parent.id, suggestion.id)
        rows.append((*names, problem, round(score, 4), suggestion.display_name, *ids))
    return pd.DataFrame(rows, columns=AUDIT_COLUMNS)


def _score_links(
    ranker: ParentRanker,
) -> tuple[dict[Link, tuple[str, float]], dict[str, Shortlist]]:
    """Returns the likelier problem of each labelled link, and each child's other best parents."""
    index, rng = ranker.index, np.random.default_rng(0)
    has_label = np.array([bool(label) for label in index.labels])
    inner_concepts = np.flatnonzero((index.hierarchy.child_counts > 0) & has_label)
    children = np.flatnonzero((index.hierarchy.parent_counts > 0) & has_label).tolist()
    queries = [index.queries[child] for child in children]
    if not queries or len(inner_concepts) == 0:
        return {}, {}
    negatives_per_query = min(MAX_NEGATIVE_COUNT / len(queries), MAX_NEGATIVES_PER_CHILD)

    links, features, is_negative, shortlists = [], [], [], {}
    with create_progress_bar("Auditing", len(queries), "concepts") as progress_bar:
        for child, context in zip(children, build_contexts(index, queries), strict=True):
            parents = index.hierarchy.get_parents(child)
            parents = parents[has_label[parents]]
            negatives = rng.choice(inner_concepts, int(negatives_per_query + rng.random()))
            negatives = np.setdiff1d(negatives[context.is_visible[negatives]], parents)
            required = np.concatenate([parents, negatives])
            pool = ranker.retriever.retrieve_candidates(context, required)
            log_probabilities = pool.compute_log_probabilities(ranker.retrieval_weights)
            positions = np.searchsorted(pool.indices, required)
            features.append(
                np.column_stack([log_probabilities[positions], pool.features[positions]])
            )
            links += [(child, int(parent)) for parent in required]
            is_negative += [False] * len(parents) + [True] * len(negatives)

            is_other = context.is_visible[pool.indices] & ~np.isin(pool.indices, parents)
            others = Candidates(pool.indices[is_other], pool.features[is_other])
            shortlists[index.concepts[child].id] = build_shortlist(
                context.query, others, ranker.retrieval_weights, SUGGESTION_SHORTLIST_SIZE
            )
            progress_bar.update()

    pairs = [(index.labels[child], index.labels[parent]) for child, parent in links]
    all_features = np.column_stack([np.concatenate(features), ranker.scorer.score_pairs(pairs)])
    real_positions = np.flatnonzero(np.logical_not(is_negative))
    unrelated = _estimate_unrelated(all_features, np.array(is_negative, dtype=bool))
    reversal = _estimate_reversed(ranker, [pairs[position] for position in real_positions])
    problems = {}
    for position, reversed_score in zip(real_positions, reversal.tolist(), strict=True):
        child, parent = links[position]
        link = (index.concepts[child].id, index.concepts[parent].id)
        if reversed_score > unrelated[position]:
            problems[link] = ("reversed", reversed_score)
        else:
            problems[link] = ("unrelated", float(unrelated[position]))
    return problems, shortlists


def _estimate_unrelated(features: np.ndarray, is_negative: np.ndarray) -> np.ndarray:
    """Returns the probability that each link has a random parent."""
    prior = np.zeros(features.shape[1] + 1)
    prior[0], prior[-1] = 0.7, -4.0  # even odds at a retrieval probability of 0.3%
    weights = _fit_logistic_regression(features, ~is_negative, prior)
    logits = weights[-1] - features @ weights[:-1]
    sample_odds = (is_negative.sum() + 1) / (np.sum(~is_negative) + 1)
    return special.expit(logits - np.log(sample_odds) + special.logit(UNRELATED_PRIOR))


def _estimate_reversed(ranker: ParentRanker, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Returns the probability that each (child, parent) pair is in the wrong order."""

    def compute_direction_features(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        is_head = [words.is_head_of(parent, child) for child, parent in pairs]
        return np.column_stack([ranker.scorer.score_pairs(pairs)[:, 1], is_head])

    features = compute_direction_features(pairs)
    features = features - compute_direction_features([pair[::-1] for pair in pairs])
    is_real = np.repeat([True, False], len(pairs))
    prior = np.array([1.0, 4.0, 0.0])
    weights = _fit_logistic_regression(np.concatenate([features, -features]), is_real, prior)
    return special.expit(special.logit(REVERSED_PRIOR) - features @ weights[:-1])


def _fit_logistic_regression(
    features: np.ndarray, is_positive: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Fits a choice between one candidate and none. The last weight is the negative bias."""
    candidate, no_candidate = np.array([0]), np.array([], dtype=np.int64)
    examples = [Candidates(candidate, row[np.newaxis]) for row in features]
    targets = [candidate if positive else no_candidate for positive in is_positive]
    return fit_weights(examples, targets, prior, _L2_PENALTY)


def _suggest_parents(
    ranker: ParentRanker, shortlists: dict[str, Shortlist], child_ids: Sequence[str]
) -> dict[str, Concept]:
    child_ids = [child_id for child_id in child_ids if child_id in shortlists]
    rankings = ranker.rerank_shortlists([shortlists[child_id] for child_id in child_ids])
    return {
        child_id: ranker.index.concepts[indices[0]]
        for child_id, (indices, _) in zip(child_ids, rankings, strict=True)
        if len(indices) > 0
    }
