"""Fits the default weights on validation taxonomies.

The weights of `place` come from the expansion benchmarks' training links. Those of `induce` come
from WordNet subtrees and branches of PhySH, because TExEval-2 scores the expansion taxonomies.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from keml_tf.taxonomy import held_out
from keml_tf.taxonomy.concept_index import ConceptIndex
from keml_tf.taxonomy.default_weights import NONE_BIAS
from keml_tf.taxonomy.features import FEATURE_NAMES
from keml_tf.taxonomy.induction import INDUCTION_FEATURE_NAMES, Inducer
from keml_tf.taxonomy.log_linear import Candidates, fit_weights
from keml_tf.taxonomy.model import LinkScorer, TaxonomyModel
from keml_tf.taxonomy.ranker import (
    RERANKING_FEATURE_NAMES,
    SHORTLIST_SIZE,
    add_link_scores,
    build_shortlist,
)
from keml_tf.taxonomy.retrieval import Retriever, build_contexts
from keml_tf.taxonomy.taxonomy import Taxonomy
from keml_tf.taxonomy.terms import Term

type NamedWeights = dict[str, float]

PLACEMENT_L2_PENALTY = 3.0
INDUCTION_L2_PENALTY = 100.0  # chosen by cross-validation over whole taxonomies
MAX_LEAF_COUNT = 300  # for each taxonomy, so that the largest one does not dominate
_DEFINITION_FEATURES = [name for name in FEATURE_NAMES if "definition" in name or "mention" in name]


def fit_placement_weights(
    model: TaxonomyModel, taxonomies: Sequence[Taxonomy]
) -> dict[str, NamedWeights]:
    """Fits both stages on leaves. Retrieval sees each one with and without definitions."""
    pools, parents, reranked = [], [], []
    for taxonomy in taxonomies:
        training_leaves, held_out_leaves = held_out.split_leaves(taxonomy)
        leaf_ids = [*held_out_leaves, *training_leaves][:MAX_LEAF_COUNT]
        for use_definitions in (False, True):
            index = ConceptIndex(model, taxonomy, use_definitions)
            retriever = Retriever(index, index.hierarchy)
            leaves = [index.indices_by_id[leaf_id] for leaf_id in leaf_ids]
            queries = [index.queries[leaf] for leaf in leaves]
            leaf_pools = list(map(retriever.retrieve_candidates, build_contexts(index, queries)))
            leaf_parents = [index.hierarchy.get_parents(leaf) for leaf in leaves]
            pools += leaf_pools
            parents += leaf_parents
        reranked.append((index.labels, queries, leaf_pools, leaf_parents))
    retrieval = fit_weights(pools, parents, np.zeros(len(FEATURE_NAMES) + 1), PLACEMENT_L2_PENALTY)

    examples, parents = [], []
    for labels, queries, leaf_pools, leaf_parents in reranked:
        shortlists = [
            build_shortlist(query, pool, retrieval, SHORTLIST_SIZE)
            for query, pool in zip(queries, leaf_pools, strict=True)
        ]
        examples += add_link_scores(shortlists, labels, LinkScorer(model))
        parents += leaf_parents
    reranking = fit_weights(examples, parents, np.array([1.0, 0.0, 0.0, 0.0]), PLACEMENT_L2_PENALTY)
    return {
        "place_retrieval": _name_weights(retrieval, FEATURE_NAMES),
        "place_reranking": _name_weights(reranking, RERANKING_FEATURE_NAMES),
    }


def fit_induction_weights(
    model: TaxonomyModel, taxonomies: Mapping[str, Taxonomy], placement_weights: NamedWeights
) -> dict[str, NamedWeights]:
    """Fits the three stages in order, on taxonomies without definitions, keyed by their roots.

    The definition features are zero here, so they keep their `placement_weights`.
    """
    inducers, parents = [], []
    for root, taxonomy in taxonomies.items():
        inducer = Inducer(model, [Term(label) for label in taxonomy.concepts], root)
        inducers.append(inducer)
        for query in inducer.queries:
            indices = [inducer.index.indices_by_id[label] for label in taxonomy.graph[query.label]]
            parents.append(np.array(indices))

    def fit_stage(examples: Sequence[Sequence[Candidates]], names: Sequence[str]) -> np.ndarray:
        prior = [placement_weights[name] if name in _DEFINITION_FEATURES else 0.0 for name in names]
        flattened = [example for group in examples for example in group]
        return fit_weights(flattened, parents, np.array([*prior, 0.0]), INDUCTION_L2_PENALTY)

    first_candidates = [inducer.list_first_candidates() for inducer in inducers]
    first_weights = fit_stage(first_candidates, INDUCTION_FEATURE_NAMES)
    pools = [
        list(inducer.iterate_second_pools(candidates, first_weights))
        for inducer, candidates in zip(inducers, first_candidates, strict=True)
    ]
    retrieval = fit_stage([[pool for pool, _ in group] for group in pools], FEATURE_NAMES)
    second_candidates = [
        inducer.list_second_candidates(group, retrieval)
        for inducer, group in zip(inducers, pools, strict=True)
    ]
    second_weights = fit_stage(second_candidates, INDUCTION_FEATURE_NAMES)
    return {
        "induce_first_pass": _name_weights(first_weights, INDUCTION_FEATURE_NAMES),
        "induce_retrieval": _name_weights(retrieval, FEATURE_NAMES),
        "induce_second_pass": _name_weights(second_weights, INDUCTION_FEATURE_NAMES),
    }


def _name_weights(weights: np.ndarray, names: Sequence[str]) -> NamedWeights:
    return dict(zip((*names, NONE_BIAS), weights.round(3).tolist(), strict=True))
