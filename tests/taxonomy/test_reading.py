import json
import re

import pytest

from keml_tf.errors import UserError
from keml_tf.taxonomy import reading
from keml_tf.taxonomy.reading import read_taxonomy
from keml_tf.taxonomy.taxonomy import Concept
from keml_tf.taxonomy.terms import Term, read_terms

EX = "https://example.org/"
SKOS = "http://www.w3.org/2004/02/skos/core#"
PREFIXES = f"@prefix skos: <{SKOS}> . @prefix : <{EX}> .\n"
OBO = """format-version: 1.2
import: {imported}

[Term]
id: X:1
name: cell

[Term]
id: X:2
name: neuron
def: "A \\"nerve\\" cell." []
synonym: "nerve cell" EXACT []
synonym: "brain" RELATED []
is_a: X:1 ! cell

[Term]
id: X:3
name: old cell
is_obsolete: true

[Typedef]
id: part_of
"""


def list_label_pairs(taxonomy):
    return sorted(taxonomy.to_frame().itertuples(index=False, name=None))


def test_skos_keeps_shared_labels_and_several_parents(thesaurus_path):
    taxonomy = read_taxonomy(thesaurus_path)
    assert list_label_pairs(taxonomy) == [
        ("herb", "food"),
        ("herb", "plant"),
        ("olive", "food"),
        ("olive", "tree"),
        ("tree", "plant"),
    ]
    assert len(taxonomy.concepts) == 6
    expected = Concept(f"{EX}tree", "tree", ("woody plant",), "A tall plant.")
    assert taxonomy.concepts[f"{EX}tree"] == expected


@pytest.mark.parametrize("language", ["de", "DE", "de-AT"])
def test_language_selects_labels_and_missing_labels_are_reported(thesaurus_path, language, caplog):
    taxonomy = read_taxonomy(thesaurus_path, language)
    assert {c.label for c in taxonomy.concepts.values()} == {"Pflanze", "Essen", "Baum", "herb", ""}
    assert f"{EX}olive-tree" in caplog.text


def test_missing_language_lists_available_languages(thesaurus_path):
    with pytest.raises(UserError, match=r"no labels in the language fr\. It has: de, en\."):
        read_taxonomy(thesaurus_path, "fr")


def test_skos_xl_labels_are_read(write_file):
    text = PREFIXES + (
        "@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .\n"
        ':a a skos:Concept ; xl:prefLabel [ xl:literalForm "oak"@en ] .'
    )
    assert read_taxonomy(write_file("xl.ttl", text)).concepts[f"{EX}a"].label == "oak"


def test_cycle_is_reported_and_kept(write_file, caplog):
    taxonomy = read_taxonomy(write_file("cycle.csv", "child,parent\na,b\nb,a\nc,a\n"))
    assert taxonomy.find_cyclic_links() == [("a", "b"), ("b", "a")]
    assert "a -> b; b -> a" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ttl", PREFIXES + ":a skos:broader", "is not valid Turtle"),
        ("a.nt", "oak tree", "is not valid N-Triples"),
        ("a.rdf", "<rdf:RDF", "is not valid RDF/XML"),
        ("a.jsonld", "[" * 200_000, "is not valid JSON-LD"),
        ("a.obo", "[Term]\nid: X:1\nname oak\n", "line 3: invalid OBO"),
        ("a.ttl", PREFIXES, "contains no concepts"),
        ("a.txt", "plant > tree\nplant > > oak\n", "line 2: the path has an empty level"),
        ("a.csv", "child,parent\noak,tree\n,tree\n", "line 3: the column child is empty"),
        ("a.csv", "child,parent,child_id\na,b,1\na,c,2\nd,a,3\n", "2 concepts have the label 'a'"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_file_gets_one_message(write_file, name, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_taxonomy(write_file(name, text))


@pytest.mark.parametrize("limit", ["MAX_FILE_SIZE", "MAX_CONCEPT_COUNT"])
def test_size_limit_is_stated(thesaurus_path, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 5)
    with pytest.raises(UserError, match="the limit is 5"):
        read_taxonomy(thesaurus_path)


@pytest.mark.parametrize(
    "build_context",
    [
        lambda uri: uri,
        lambda uri: [{}, [uri]],
        lambda uri: {"@import": uri},
        lambda uri: {"term": {"@id": EX, "@context": uri}},
    ],
)
def test_json_ld_context_is_not_fetched(write_file, build_context):
    context_path = write_file("context.json", json.dumps({"@context": {"@vocab": SKOS}}))
    document = {"@context": build_context(context_path.as_uri()), "@id": EX, "@type": "Concept"}
    with pytest.raises(UserError, match="fetches nothing"):
        read_taxonomy(write_file("a.jsonld", json.dumps(document)))


def test_json_ld_named_graph_is_read(write_file):
    concept = {"@id": f"{EX}a", "@type": "Concept", "prefLabel": "oak"}
    document = {"@context": {"@vocab": SKOS}, "@id": f"{EX}graph", "@graph": [concept]}
    taxonomy = read_taxonomy(write_file("a.jsonld", json.dumps(document)))
    assert taxonomy.concepts[f"{EX}a"].label == "oak"


def test_only_internal_xml_entities_are_expanded(write_file):
    other_path = write_file("other.txt", "external")
    text = f"""<!DOCTYPE r [<!ENTITY a "oak"> <!ENTITY b SYSTEM "{other_path.as_uri()}">]>
    <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{SKOS}">
    <Concept r:about="{EX}a"><prefLabel>&a;&b;</prefLabel></Concept></r:RDF>"""
    assert read_taxonomy(write_file("a.rdf", text)).concepts[f"{EX}a"].label == "oak"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_obo_is_read_without_its_imports(write_file, line_end):
    imported_path = write_file("imported.obo", "[Term]\nid: Y:1\nname: imported\n")
    text = OBO.format(imported=imported_path.as_uri()).replace("\n", line_end)
    taxonomy = read_taxonomy(write_file("cells.obo", text, "utf-8-sig"))
    prefix = "http://purl.obolibrary.org/obo/X_"
    assert list(taxonomy.concepts.values()) == [
        Concept(f"{prefix}1", "cell"),
        Concept(f"{prefix}2", "neuron", ("nerve cell",), 'A "nerve" cell.'),
        Concept(f"{prefix}3", "old cell", is_deprecated=True),
    ]
    assert taxonomy.links == ((f"{prefix}2", f"{prefix}1"),)


def test_path_list_distinguishes_equal_labels_by_path(write_file):
    text = "# version 1\r\nToys, games > Other\r\ntoys, games>Dolls \r\n\r\nTools > Other\r\n"
    assert read_taxonomy(write_file("paths.txt", text)).links == (
        ("Toys, games > Other", "Toys, games"),
        ("Toys, games > Dolls", "Toys, games"),
        ("Tools > Other", "Tools"),
    )


def test_table_as_typed_equals_clean_table(write_file):
    clean = write_file("clean.tsv", "café\tdrink\nmocha\tcafé\ntea\tdrink\n")
    text = "Parent;Child\r\ndrink; café\r\nCafé;mocha\r\nDrink ;tea\r\n\r\ndrink;tea\r\n"
    typed = write_file("typed.csv", text, "cp1252")
    assert read_taxonomy(typed, encoding="cp1252") == read_taxonomy(clean)


def test_table_keeps_children_that_differ_in_case(write_file):
    taxonomy = read_taxonomy(write_file("a.csv", "child,parent\nCO,gas\nCo,metal\nCo-60,Co\n"))
    assert taxonomy.links == (("CO", "gas"), ("Co", "metal"), ("Co-60", "Co"))


def test_term_list_has_one_term_per_line(write_file):
    path = write_file("terms.txt", "acids, amino\n\n null \nacids,  amino\n")
    assert read_terms(path) == [Term("acids, amino"), Term("null")]


def test_term_table_has_optional_definitions(write_file):
    path = write_file("terms.csv", "Term,Definition\noak,A tree.\nelm,\n")
    assert read_terms(path) == [Term("oak", "A tree."), Term("elm")]
