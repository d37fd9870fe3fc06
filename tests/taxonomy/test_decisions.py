import pytest

from keml_tf.errors import UserError
from keml_tf.taxonomy import commands
from keml_tf.taxonomy.decisions import Change, Decision, apply_decisions, read_decisions
from keml_tf.taxonomy.reading import read_taxonomy
from keml_tf.taxonomy.taxonomy import Taxonomy

LINKS = {("oak", "tree"), ("tree", "plant")}
TAXONOMY = Taxonomy.from_pairs(sorted(LINKS))


@pytest.mark.parametrize(
    ("change", "expected_links"),
    [
        (Change("add", "elm", "Tree"), LINKS | {("elm", "tree")}),
        (Change("move", "oak", "tree", "plant"), {("oak", "plant"), ("tree", "plant")}),
        (Change("remove", "oak", "tree"), {("tree", "plant")}),
        (Change("reverse", "tree", "plant"), {("oak", "tree"), ("plant", "tree")}),
        (Change("reverse", "oak", "tree"), {("tree", "oak"), ("oak", "plant")}),
    ],
)
def test_only_accepted_change_is_applied_and_only_once(change, expected_links):
    assert apply_decisions(TAXONOMY, [Decision(change, is_accepted=False)]) == TAXONOMY
    edited = apply_decisions(TAXONOMY, [Decision(change)])
    assert set(edited.links) == expected_links
    assert apply_decisions(edited, [Decision(change)]) == edited


def test_term_with_two_accepted_parents_is_one_concept():
    decisions = [Decision(Change("add", "elm", parent)) for parent in ("tree", "plant")]
    assert list(apply_decisions(TAXONOMY, decisions).graph["elm"]) == ["tree", "plant"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change("add", "plant", "oak"), "row 7: 'plant' under 'oak' would create a cycle"),
        (Change("add", "pug", "dog"), "row 7: the taxonomy has no concept 'dog'"),
    ],
)
def test_invalid_change_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        apply_decisions(TAXONOMY, [Decision(change, location="row 7")])


def test_decisions_table_skips_undecided_rows(write_file):
    path = write_file("a.csv", "Decision,action,child,parent\nAccept,add,elm,tree\n,add,ash,tree\n")
    assert [decision.change for decision in read_decisions(path)] == [Change("add", "elm", "tree")]


def test_unknown_decision_is_refused(write_file):
    path = write_file("a.csv", "decision,action,child,parent\nmaybe,add,elm,tree\n")
    with pytest.raises(UserError, match="decision must be accept or reject, but is 'maybe'"):
        read_decisions(path)


def test_empty_decisions_file_changes_nothing(thesaurus_path, write_file, tmp_path):
    commands.run_apply(thesaurus_path, write_file("a.json", "[\n\n]\n"), tmp_path / "new.ttl")
    assert read_taxonomy(tmp_path / "new.ttl") == read_taxonomy(thesaurus_path)


def test_apply_needs_the_taxonomy_of_a_placement(write_file, tmp_path):
    path = write_file("a.csv", "decision,action,child,parent\naccept,add,elm,tree\n")
    with pytest.raises(UserError, match="--taxonomy"):
        commands.run_apply(None, path, tmp_path / "new.ttl")
