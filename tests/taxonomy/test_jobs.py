import dataclasses
import logging

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from keml_tf.errors import UserError
from keml_tf.taxonomy import commands, held_out
from keml_tf.taxonomy.auditing import audit_taxonomy
from keml_tf.taxonomy.induction import induce_taxonomy
from keml_tf.taxonomy.placing import place_terms
from keml_tf.taxonomy.ranker import ParentRanker
from keml_tf.taxonomy.reading import read_taxonomy
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy
from keml_tf.taxonomy.training_pairs import build_training_pairs


def test_place_finds_parents_and_logs_held_out_metrics(model, synthetic_taxonomy, caplog):
    parents = list(synthetic_taxonomy.concepts)[3:8]
    terms = [f"new {parent.split()[0]}" for parent in parents]
    with caplog.at_level(logging.INFO, "keml_tf"):
        placements = place_terms(model, terms, synthetic_taxonomy, top_k=3)
    assert list(placements.columns[:4]) == ["term", "rank", "parent", "score"]
    assert placements["rank"].tolist() == [1, 2, 3] * 5
    assert placements.parent[placements["rank"] == 1].tolist() == parents
    assert placements.groupby("term").score.sum().max() <= 1.001
    assert "held-out leaves" in caplog.text


def test_metrics_and_scores_are_low_if_links_are_random(model):
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklm"), (330, 8))]
    taxonomy = Taxonomy.from_pairs([(word, words[rng.integers(20)]) for word in words[20:300]])
    ranks = ParentRanker(model, taxonomy, use_definitions=False).held_out_ranks
    assert (ranks["ranker"] == 1).mean() < 0.15  # chance is 0.05
    assert place_terms(model, words[300:], taxonomy, top_k=1).score.mean() < 0.15


def test_place_reports_existing_terms_and_synonyms(model, thesaurus_path):
    model.score_synonyms = lambda first, second: np.full(len(first), 0.9)
    terms = ["Woody_Plant", "food food", "quartz"]
    placements = place_terms(model, terms, read_taxonomy(thesaurus_path), top_k=9)
    first_rows = placements[placements["rank"] == 1]
    assert first_rows.status.tolist() == ["existing", "synonym", "new"]
    assert first_rows["match"].tolist() == ["tree", "food", ""]
    own_subtree = {"https://example.org/tree", "https://example.org/olive-tree"}
    assert own_subtree.isdisjoint(placements.parent_id[placements.term == "Woody_Plant"])


def test_place_uses_definitions(model):
    taxonomy = Taxonomy.from_pairs([("tree", "plant"), ("herb", "plant"), ("moss", "plant")])
    terms = pd.DataFrame({"term": ["oak", "dill"], "definition": ["a tall tree", "a green herb"]})
    assert place_terms(model, terms, taxonomy, top_k=1).parent.tolist() == ["tree", "herb"]


def test_place_skips_deprecated_and_unlabelled_concepts(model):
    concepts = [Concept("1", "tree", is_deprecated=True), Concept("2", ""), Concept("3", "plant")]
    taxonomy = Taxonomy({concept.id: concept for concept in concepts}, [("1", "3"), ("3", "2")])
    assert place_terms(model, ["oak tree"], taxonomy).parent.tolist() == ["plant"]


def test_place_reports_the_root_without_a_parent(model):
    placements = place_terms(model, ["tree"], Taxonomy.from_pairs([("oak", "tree")]))
    assert placements[["parent", "status"]].to_numpy().tolist() == [["", "existing"]]


@pytest.mark.parametrize(
    ("terms", "message"),
    [("oak", "list of strings"), (["oak", None], r"terms\[1\]"), (["a" * 201], "limit is 200")],
)
def test_invalid_terms_are_refused(model, synthetic_taxonomy, terms, message):
    with pytest.raises(UserError, match=message):
        place_terms(model, terms, synthetic_taxonomy)


def test_audit_ranks_each_kind_of_problem_first(model, synthetic_taxonomy):
    parents = dict(synthetic_taxonomy.links)
    root = synthetic_taxonomy.top_concept_ids[0]
    moved, shortcut, flipped = list(parents)[-1:-4:-1]
    other_parent = next(p for p in parents.values() if p not in (root, parents[moved]))
    links = set(synthetic_taxonomy.links) - {(moved, parents[moved]), (flipped, parents[flipped])}
    links |= {(moved, other_parent), (shortcut, root), (parents[flipped], flipped), (root, root)}
    audit = audit_taxonomy(model, dataclasses.replace(synthetic_taxonomy, links=sorted(links)))

    assert list(audit.columns[:5]) == ["child", "parent", "problem", "score", "suggested_parent"]
    assert len(audit) == len(links)
    assert audit.score.is_monotonic_decreasing
    first_rows = audit.head(4).set_index(["child", "parent"])
    assert first_rows.problem.to_dict() == {
        (root, root): "cycle",
        (shortcut, root): "redundant",
        (parents[flipped], flipped): "reversed",
        (moved, other_parent): "unrelated",
    }
    assert first_rows.suggested_parent[moved, other_parent] == parents[moved]


def test_audit_lists_links_of_unlabelled_concepts(model, thesaurus_path):
    audit = audit_taxonomy(model, read_taxonomy(thesaurus_path, "de"))
    assert len(audit) == 5
    assert "https://example.org/olive-tree" in audit.child.tolist()


def test_audit_suggests_no_parent_within_a_cycle(model):
    audit = audit_taxonomy(model, Taxonomy.from_pairs([("a", "b"), ("b", "a")]))
    assert audit[["problem", "suggested_parent"]].to_numpy().tolist() == [["cycle", ""]] * 2


def test_induce_recovers_a_tree(model, synthetic_taxonomy):
    root = synthetic_taxonomy.top_concept_ids[0]
    induced = induce_taxonomy(model, sorted(synthetic_taxonomy.concepts), root.upper())
    assert nx.is_arborescence(induced.graph.reverse())
    assert induced.top_concept_ids == [root]
    assert len(set(induced.links) & set(synthetic_taxonomy.links)) > 0.8 * len(induced.links)
    assert model.pair_count < 50 * len(induced.concepts)


@pytest.mark.parametrize(("root", "expected_root"), [(None, "tree"), ("plant", "plant")])
def test_induce_chooses_or_adds_the_root(model, root, expected_root):
    induced = induce_taxonomy(model, ["oak tree", "tree", "elm tree", "ash tree"], root)
    assert induced.top_concept_ids == [expected_root]


def test_induce_needs_two_terms(model):
    with pytest.raises(UserError, match="at least 2 distinct terms, but got 1"):
        induce_taxonomy(model, ["oak", " oak"])


def test_training_pairs_match_the_graph_and_exclude_held_out_leaves(model, synthetic_taxonomy):
    graph = synthetic_taxonomy.graph
    pairs = build_training_pairs(model, synthetic_taxonomy)
    distances = dict(nx.all_pairs_shortest_path_length(graph))
    expected_labels = [
        {0: "other", 1: "parent"}.get(distances[x].get(y, 0), "ancestor")
        for x, y in zip(pairs.x, pairs.y, strict=True)
    ]
    assert pairs.label.tolist() == expected_labels
    assert set(pairs.label) == {"parent", "ancestor", "other"}
    evaluated_terms = set(ParentRanker(model, synthetic_taxonomy, False).held_out_ranks["term"])
    assert len(evaluated_terms) > 10
    assert evaluated_terms == set(graph) - set(pairs.x) - set(pairs.y)


def test_held_out_leaves_are_independent_of_order_and_other_concepts(synthetic_taxonomy):
    extended = Taxonomy.from_pairs([("x", "y"), *synthetic_taxonomy.links[::-1]])
    leaves = [leaf for leaf in held_out.split_leaves(extended)[1] if leaf != "x"]
    assert leaves == held_out.split_leaves(synthetic_taxonomy)[1]


def test_induce_command_prints_a_table(model, write_file, capsys):
    commands.run_induce(lambda _: model, write_file("a.txt", "oak tree\n"), None, root="tree")
    header, row = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert header == ["child", "parent", "score"]
    assert row[:2] == ["oak tree", "tree"]


def test_place_and_audit_commands_write_tables(model, thesaurus_path, write_file, tmp_path):
    terms_path = write_file("terms.txt", "oak tree\n")
    commands.run_place(lambda _: model, thesaurus_path, terms_path, tmp_path / "a.csv", top_k=1)
    commands.run_audit(lambda _: model, thesaurus_path, tmp_path / "b.csv")
    assert pd.read_csv(tmp_path / "a.csv").parent.tolist() == ["tree"]
    assert len(pd.read_csv(tmp_path / "b.csv")) == 5


def test_existing_output_is_refused_before_the_model_loads(thesaurus_path, write_file):
    terms_path = write_file("terms.txt", "oak\n")
    with pytest.raises(UserError, match="already exists"):
        commands.run_place(pytest.fail, thesaurus_path, terms_path, terms_path)
