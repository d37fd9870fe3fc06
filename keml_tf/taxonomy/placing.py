"""Ranks the parents of new terms, and detects terms that the taxonomy already has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data.normalization import fold_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.concept_index import Query
from keml_tf.taxonomy.model import TaxonomyModel
from keml_tf.taxonomy.ranker import SHORTLIST_SIZE, ParentRanker
from keml_tf.taxonomy.retrieval import build_contexts, find_nearest
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy
from keml_tf.taxonomy.terms import Term, Terms, collect_terms

PLACEMENT_COLUMNS = ("term", "rank", "parent", "score", "status", "match", "parent_id", "match_id")
DEFAULT_TOP_K = 5
SYNONYM_CANDIDATE_COUNT = 3
MIN_SYNONYM_SIMILARITY = 0.8
MIN_SYNONYM_PROBABILITY = 0.5


def place_terms(
    model: TaxonomyModel, terms: Terms, taxonomy: Taxonomy, top_k: int = DEFAULT_TOP_K
) -> pd.DataFrame:
    """Ranks the concepts of a taxonomy as parents of each term.

    Args:
        model: The sentence encoder and the cross-encoders.
        terms: Strings, or a DataFrame with the column `term` and optionally `definition`.
        taxonomy: The taxonomy, whose links also fit the ranking's weights.
        top_k: The number of parents for each term.

    Returns:
        Up to `top_k` rows for each distinct term, with the columns `PLACEMENT_COLUMNS`. `score` is
        the probability of the parent. `status` is `existing` if the term is a label of the concept
        `match`, `synonym` if it probably means the same as `match`, and otherwise `new`.

    Raises:
        UserError: If a term is invalid, or `top_k` is not positive.
    """
    if top_k < 1:
        raise UserError(f"top_k must be at least 1, but is {top_k}.")
    terms = collect_terms(terms)
    if not terms:
        return pd.DataFrame(columns=PLACEMENT_COLUMNS)
    ranker = ParentRanker(model, taxonomy, use_definitions=any(term.definition for term in terms))
    concepts = ranker.index.concepts
    queries = _build_queries(terms, concepts)

    shortlists, synonym_candidates = [], []
    for context in build_contexts(ranker.index, queries):
        shortlists.append(ranker.shortlist_parents(context, max(top_k, SHORTLIST_SIZE)))
        if context.query.concept_index is None:
            similarity = context.similarities.label
            mask = context.is_visible & (similarity >= MIN_SYNONYM_SIMILARITY)
            nearest = find_nearest(similarity, mask, SYNONYM_CANDIDATE_COUNT)
            synonym_candidates += [(context.query.label, concepts[index]) for index in nearest]
    synonyms = _find_synonyms(model, synonym_candidates)

    rows = []
    for query, (indices, scores) in zip(queries, ranker.rerank_shortlists(shortlists), strict=True):
        status, match = "new", Concept("", "")
        if query.concept_index is not None:
            status, match = "existing", concepts[query.concept_index]
        elif query.label in synonyms:
            status, match = "synonym", synonyms[query.label]
        placement = {"term": query.label, "status": status}
        placement |= {"match": match.label, "match_id": match.id}
        if len(indices) == 0:  # every other concept is below this one
            rows.append(placement | {"rank": 1, "parent": "", "score": 0.0, "parent_id": ""})
        for rank, (index, score) in enumerate(zip(indices[:top_k], scores, strict=False), 1):
            parent = {"parent": concepts[index].label, "parent_id": concepts[index].id}
            rows.append(placement | parent | {"rank": rank, "score": round(float(score), 4)})

    existing_count = sum(query.concept_index is not None for query in queries)
    log.info(
        "Terms: %d; already in the taxonomy: %d; probable synonyms of a concept: %d.",
        len(terms),
        existing_count,
        len(synonyms),
    )
    return pd.DataFrame(rows, columns=PLACEMENT_COLUMNS)


def _build_queries(terms: Sequence[Term], concepts: Sequence[Concept]) -> list[Query]:
    """Matches each term to a concept: by exact label, by folded label, or by alternative label."""
    exact_indices: dict[str, int] = {}
    folded_indices: dict[str, int] = {}
    for index, concept in enumerate(concepts):
        exact_indices.setdefault(concept.label, index)
        folded_indices.setdefault(fold_text(concept.label), index)
    for index, concept in enumerate(concepts):
        for label in concept.alternative_labels:
            folded_indices.setdefault(fold_text(label), index)
    return [
        Query(
            term.label,
            term.definition,
            exact_indices.get(term.label, folded_indices.get(fold_text(term.label))),
        )
        for term in terms
    ]


def _find_synonyms(
    model: TaxonomyModel, candidates: Sequence[tuple[str, Concept]]
) -> dict[str, Concept]:
    """Returns the most probable synonym of each term that has one."""
    if not candidates:
        return {}
    probabilities = model.score_synonyms(
        [term for term, _ in candidates], [concept.label for _, concept in candidates]
    )
    return dict(
        candidates[position]
        for position in np.argsort(probabilities)
        if probabilities[position] >= MIN_SYNONYM_PROBABILITY
    )
