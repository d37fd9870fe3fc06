"""Reads the concepts and links of a SKOS graph."""

import collections
from collections.abc import Iterable

import rdflib
from rdflib.namespace import OWL, RDF, SKOS

from keml_tf.common.progress import log
from keml_tf.errors import UserError
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy
from keml_tf.taxonomy.terms import clean_text

SKOS_XL = rdflib.Namespace("http://www.w3.org/2008/05/skos-xl#")
_PREFERRED_LABEL = SKOS.prefLabel | SKOS_XL.prefLabel / SKOS_XL.literalForm
_ALTERNATIVE_LABEL = SKOS.altLabel | SKOS_XL.altLabel / SKOS_XL.literalForm
_DEFINITION = SKOS.definition | SKOS.definition / RDF.value

type NodeLink = tuple[rdflib.term.Node, rdflib.term.Node]  # child, parent


def list_links(graph: rdflib.Graph) -> set[NodeLink]:
    """Returns the links that `skos:broader` or `skos:narrower` states."""
    links = set(graph.subject_objects(SKOS.broader))
    links |= {(child, parent) for parent, child in graph.subject_objects(SKOS.narrower)}
    return {link for link in links if not any(isinstance(node, rdflib.Literal) for node in link)}


def list_concept_nodes(graph: rdflib.Graph) -> dict[str, rdflib.term.Node]:
    """Returns each declared or linked concept by its ID, in the order of the IDs."""
    nodes = set(graph.subjects(RDF.type, SKOS.Concept)).union(*list_links(graph))
    return {str(node): node for node in sorted(nodes, key=str)}


def read_skos(graph: rdflib.Graph, name: str, language: str | None) -> Taxonomy:
    """Builds a taxonomy from the labels in `language`; untagged labels count for any language.

    Raises:
        UserError: If the graph has labels, but none in `language`.
    """
    nodes = list_concept_nodes(graph)
    tag_counts = collections.Counter(
        (label.language or "").lower()
        for node in nodes.values()
        for label in _list_literals(graph.objects(node, _PREFERRED_LABEL))
    )
    tag = _choose_language_tag(tag_counts, name, language)

    concepts = {}
    for concept_id, node in nodes.items():
        labels = _select_texts(graph.objects(node, _PREFERRED_LABEL), tag)
        alternative_labels = _select_texts(graph.objects(node, _ALTERNATIVE_LABEL), tag)
        definitions = _select_texts(graph.objects(node, _DEFINITION), tag)
        concepts[concept_id] = Concept(
            concept_id,
            label=labels[0] if labels else "",
            alternative_labels=tuple(dict.fromkeys(labels[1:] + alternative_labels)),
            definition=definitions[0] if definitions else "",
            is_deprecated=str(graph.value(node, OWL.deprecated)) in ("true", "1"),
        )
    links = sorted((str(child), str(parent)) for child, parent in list_links(graph))
    return Taxonomy(concepts, tuple(links), tag or None, source_graph=graph)


def _choose_language_tag(counts: collections.Counter[str], name: str, language: str | None) -> str:
    """Returns the tag to read and write labels with, or an empty string for no tag."""
    tags = sorted(counts, key=lambda tag: (-counts[tag], tag))
    if not any(tags):
        return ""
    if language is None:
        common_tags = [tag for tag in tags if 2 * counts[tag] >= counts[tags[0]]]
        tag = next((tag for tag in common_tags if _get_primary_subtag(tag) == "en"), tags[0])
        if len(tags) > 1:
            log.info(
                "%s: reading the labels in %s; --language selects others.",
                name,
                tag or "no language",
            )
        return tag
    if language.lower() in tags:
        return language.lower()
    for tag in tags:
        if _get_primary_subtag(tag) == _get_primary_subtag(language.lower()):
            return tag
    if tags[0] == "":
        return ""
    available = ", ".join(sorted(filter(None, tags)))
    raise UserError(f"{name} has no labels in the language {language}. It has: {available}.")


def _select_texts(nodes: Iterable[rdflib.term.Node], tag: str) -> list[str]:
    """Returns the texts with `tag`, then those in a variant of its language, then untagged ones."""
    ranked_texts = []
    for literal in _list_literals(nodes):
        literal_tag = (literal.language or "").lower()
        if _get_primary_subtag(literal_tag) in ("", _get_primary_subtag(tag)):
            ranked_texts.append((literal_tag != tag, literal_tag == "", clean_text(str(literal))))
    return [text for *_, text in sorted(ranked_texts) if text]


def _list_literals(nodes: Iterable[rdflib.term.Node]) -> list[rdflib.Literal]:
    return [node for node in nodes if isinstance(node, rdflib.Literal)]


def _get_primary_subtag(tag: str) -> str:
    return tag.partition("-")[0]
