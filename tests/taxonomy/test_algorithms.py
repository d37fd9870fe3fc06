import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from keml_tf.taxonomy import arborescence, held_out, words
from keml_tf.taxonomy.arborescence import find_best_parents
from keml_tf.taxonomy.concept_index import ConceptIndex, Query
from keml_tf.taxonomy.features import FEATURE_NAMES
from keml_tf.taxonomy.lexical_matches import find_lexical_matches
from keml_tf.taxonomy.log_linear import Candidates, fit_weights
from keml_tf.taxonomy.retrieval import Retriever, build_contexts
from keml_tf.taxonomy.taxonomy import Taxonomy


@given(st.integers(2, 14), st.integers(0, 2**32), st.booleans())
def test_arborescence_equals_networkx_on_the_whole_graph(node_count, seed, has_ties):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(node_count, node_count)).round(0 if has_ties else 9)
    weights += weights.T  # symmetric scores produce many cycles
    scores = {
        node: {int(p): weights[node, p] for p in rng.choice(node_count, 5) if p != node}
        | {0: weights[node, 0] - 4}
        for node in range(1, node_count)
    }
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((p, n, w) for n, row in scores.items() for p, w in row.items())
    parents = find_best_parents(scores)
    assert nx.is_arborescence(nx.DiGraph([(parent, node) for node, parent in parents.items()]))
    expected = nx.maximum_spanning_arborescence(graph).size("weight")
    assert sum(scores[node][parent] for node, parent in parents.items()) == pytest.approx(expected)


def test_cycles_are_broken_greedily_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(arborescence, "BASE_BUDGET", -1000)
    scores = {1: {0: -9, 2: -1}, 2: {0: -9, 1: -2, 3: -5}, 3: {0: -3, 1: -4}, 4: {0: -9, 2: -8}}
    assert find_best_parents(scores) == {1: 2, 2: 3, 3: 0, 4: 2}


def test_fit_with_one_candidate_equals_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3))
    is_parent = features @ [2, -1, 0] + rng.logistic(size=200) > 1
    examples = [Candidates(np.array([0]), row[np.newaxis]) for row in features]
    parents = [np.array([0 if value else 1]) for value in is_parent]
    reference = LogisticRegression(alpha=4, fit_intercept=False, tol=1e-8)
    reference.fit(np.column_stack([features, -np.ones(200)]), is_parent)
    weights = fit_weights(examples, parents, np.zeros(4), l2_penalty=4)
    np.testing.assert_allclose(weights, reference.coef_[0], atol=2e-3)


def test_features_of_a_hidden_leaf_equal_those_of_a_new_term(model):
    pairs = [("oak tree", "tree"), ("elm tree", "tree"), ("tree", "plant"), ("herb", "plant")]
    pools = []
    for extra_pairs, concept_index in (([], None), ([("red oak tree", "oak tree")], 5)):
        index = ConceptIndex(model, Taxonomy.from_pairs(pairs + extra_pairs), False)
        (context,) = build_contexts(index, [Query("red oak tree", "", concept_index)])
        pools.append(Retriever(index, index.hierarchy).retrieve_candidates(context))
    # The n-grams' IDF counts the hidden label, but not its link.
    columns = [not name.startswith("ngram") for name in FEATURE_NAMES]
    np.testing.assert_allclose(*(pool.features[:, columns] for pool in pools), atol=1e-5)


def test_lexical_matches(model):
    labels = ["Physics", "particle physics", "Stars", "science", "matter"]
    index = ConceptIndex(model, Taxonomy.from_pairs([(label, label) for label in labels]), False)
    query = Query("applied particle physics of a star", "The science of matter.")
    matches = find_lexical_matches(index, query)
    assert matches.heads == {1: 1.0, 0: 0.0}
    assert matches.contained == pytest.approx({0: 1 / 6, 1: 2 / 6, 2: 1 / 6})
    assert matches.mentions == {3: 1.0, 4: 0.5}
    assert find_lexical_matches(index, Query("biophysics")).compound_heads == {0: 1.0}


@pytest.mark.parametrize(
    "pair", [("Theories", "theory"), ("glasses", "glass"), ("X-rays", "x ray")]
)
def test_plural_equals_singular(pair):
    assert words.split_words(pair[0]) == words.split_words(pair[1])


def test_ranking_metrics():
    metrics = held_out.compute_ranking_metrics([1, 5, 10, np.inf])
    assert metrics == held_out.RankingMetrics(0.25, pytest.approx(1.3 / 4), 0.5)
