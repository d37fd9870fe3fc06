import logging

import pytest
import rdflib
from rdflib.namespace import SKOS
from skosify import check

from keml_tf.errors import UserError
from keml_tf.taxonomy.decisions import Change, Decision, apply_decisions
from keml_tf.taxonomy.induction import induce_taxonomy
from keml_tf.taxonomy.reading import read_taxonomy
from keml_tf.taxonomy.skos_writing import build_skos_graph
from keml_tf.taxonomy.taxonomy import Taxonomy

EX = rdflib.Namespace("https://example.org/")


def list_skosify_warnings(path, caplog):
    graph = rdflib.Graph().parse(path)
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        if check.hierarchy_cycles(graph):  # true if a concept is not below a declared top concept
            logging.warning("Undeclared top concept")
        check.disjoint_relations(graph)
        check.hierarchical_redundancy(graph)
        check.preflabel_uniqueness(graph, "shortest")
        check.label_overlap(graph)
    return caplog.messages


@pytest.mark.parametrize("suffix", [".ttl", ".rdf", ".nt", ".jsonld"])
def test_skos_keeps_every_triple_and_declares_top_concepts(thesaurus_path, tmp_path, suffix):
    taxonomy = read_taxonomy(thesaurus_path)
    taxonomy.write(tmp_path / f"new{suffix}")
    written = read_taxonomy(tmp_path / f"new{suffix}").source_graph
    expected = set(taxonomy.source_graph)
    for top in (EX.plant, EX.food):
        expected |= {(top, SKOS.topConceptOf, EX.scheme), (EX.scheme, SKOS.hasTopConcept, top)}
    assert set(written) == expected
    assert str(written.value(EX.tree, EX.code)) == "007"
    assert str(written.value(EX.tree, EX.height)) == "1.2345678912e0"


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".xlsx", ".jsonl"])
def test_table_keeps_ids_labels_and_definitions(thesaurus_path, tmp_path, suffix):
    taxonomy = read_taxonomy(thesaurus_path)
    taxonomy.write(tmp_path / f"new{suffix}")
    written = read_taxonomy(tmp_path / f"new{suffix}")
    assert written.concepts == taxonomy.concepts
    assert set(written.links) == set(taxonomy.links)


@pytest.mark.parametrize("language", [None, "de"])
def test_new_labels_have_the_language_tag_or_none(tmp_path, language):
    Taxonomy.from_pairs([("Eiche", "Baum")], language).write(tmp_path / "new.ttl")
    labels = rdflib.Graph().parse(tmp_path / "new.ttl").objects(None, SKOS.prefLabel)
    assert set(labels) == {rdflib.Literal(text, lang=language) for text in ("Eiche", "Baum")}


def test_skosify_detects_the_undeclared_top_concepts_of_the_input(thesaurus_path, caplog):
    assert list_skosify_warnings(thesaurus_path, caplog) == ["Undeclared top concept"]


def test_induced_skos_passes_skosify(model, synthetic_taxonomy, tmp_path, caplog):
    induce_taxonomy(model, list(synthetic_taxonomy.concepts)[:30]).write(tmp_path / "new.ttl")
    assert list_skosify_warnings(tmp_path / "new.ttl", caplog) == []


def test_edited_skos_passes_skosify(thesaurus_path, tmp_path, caplog):
    read_taxonomy(thesaurus_path).write(tmp_path / "declared.ttl")
    changes = [
        Change("add", "oak", "tree", definition="Bears acorns."),
        Change("add_label", "Tree", "tree"),
        Change("add_label", "nourishment", "food"),
        Change("reverse", "tree", "plant"),
    ]
    edited = apply_decisions(read_taxonomy(tmp_path / "declared.ttl"), map(Decision, changes))
    edited.write(tmp_path / "new.ttl")
    assert list_skosify_warnings(tmp_path / "new.ttl", caplog) == []
    graph = rdflib.Graph().parse(tmp_path / "new.ttl")
    assert set(graph.objects(EX.scheme, SKOS.hasTopConcept)) == {EX.tree, EX.food}
    assert (EX.food, SKOS.altLabel, rdflib.Literal("nourishment", lang="en")) in graph
    oak = graph.value(None, SKOS.prefLabel, rdflib.Literal("oak", lang="en"))
    assert set(graph.objects(EX.tree, SKOS.narrower)) == {oak, EX.plant}
    assert graph.value(oak, SKOS.definition) == rdflib.Literal("Bears acorns.", lang="en")


def test_existing_file_is_not_overwritten(thesaurus_path):
    content = thesaurus_path.read_bytes()
    with pytest.raises(UserError, match="already exists"):
        read_taxonomy(thesaurus_path).write(thesaurus_path)
    assert thesaurus_path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "message"), [("new.obo", "suffix must be one of"), ("new.rdf", "written as RDF/XML")]
)
def test_unwritable_format_leaves_no_file(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        Taxonomy.from_pairs([("bell\a", "sound")]).write(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_physh_keeps_every_triple(data_dir):
    taxonomy = read_taxonomy(data_dir / "thesauri" / "physh_skos_compat.ttl")
    graph = build_skos_graph(taxonomy)
    assert set(taxonomy.source_graph) - set(graph) == set()
    assert not check.hierarchy_cycles(graph)
