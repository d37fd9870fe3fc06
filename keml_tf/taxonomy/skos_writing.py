"""Builds the SKOS graph of a taxonomy: the input's triples, and the changes since."""

import collections
import re
import uuid
from collections.abc import Mapping

import rdflib
from rdflib.namespace import OWL, RDF, SKOS
from rdflib.term import Node

from keml_tf.taxonomy import skos_reading
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy

_URI = re.compile(r'[a-zA-Z][a-zA-Z0-9+.-]*:[^\s<>"{}|\\^`]+')


def build_skos_graph(taxonomy: Taxonomy) -> rdflib.Graph:
    """Returns a new graph. Only the triples of removed links and former top concepts are lost."""
    source = taxonomy.source_graph if taxonomy.source_graph is not None else rdflib.Graph()
    graph = rdflib.Graph(bind_namespaces="core")
    graph.bind("skos", SKOS)
    if taxonomy.source_graph is not None:
        for prefix, namespace in source.namespaces():
            graph.bind(prefix, namespace)
    graph += source
    original = skos_reading.read_skos(source, "The input", taxonomy.language)

    # The top labels keep the minted URIs of different taxonomies apart.
    top_labels = sorted(taxonomy.concepts[node].label for node in taxonomy.top_concept_ids)
    namespace_id = uuid.uuid5(uuid.NAMESPACE_URL, "\n".join(top_labels))
    nodes = skos_reading.list_concept_nodes(source)
    for concept in taxonomy.concepts.values():
        if concept.id not in nodes:
            nodes[concept.id] = _create_uri(concept, namespace_id, source)
            graph.add((nodes[concept.id], RDF.type, SKOS.Concept))
        original_concept = original.concepts.get(concept.id, Concept(concept.id, ""))
        _add_new_properties(graph, nodes[concept.id], concept, original_concept, taxonomy.language)

    _update_links(graph, nodes, original, taxonomy)
    _update_schemes(graph, nodes, original, taxonomy, rdflib.URIRef(namespace_id.urn))
    return graph


def _create_uri(concept: Concept, namespace_id: uuid.UUID, source: rdflib.Graph) -> rdflib.URIRef:
    if concept.id != concept.label and _URI.fullmatch(concept.id):
        return rdflib.URIRef(concept.id)
    uri = rdflib.URIRef(uuid.uuid5(namespace_id, concept.id).urn)
    while (uri, None, None) in source:  # a concept that was minted earlier and then relabelled
        uri = rdflib.URIRef(uuid.uuid5(namespace_id, uri).urn)
    return uri


def _add_new_properties(
    graph: rdflib.Graph, node: Node, concept: Concept, original: Concept, language: str | None
) -> None:
    known_labels = {concept.label, *original.alternative_labels}
    texts = [(SKOS.altLabel, t) for t in concept.alternative_labels if t not in known_labels]
    if not original.label:
        texts.append((SKOS.prefLabel, concept.label))
    if not original.definition:
        texts.append((SKOS.definition, concept.definition))
    for predicate, text in texts:
        if text:
            graph.add((node, predicate, rdflib.Literal(text, lang=language)))
    if concept.is_deprecated and not original.is_deprecated:
        graph.add((node, OWL.deprecated, rdflib.Literal(True)))


def _update_links(
    graph: rdflib.Graph, nodes: Mapping[str, Node], original: Taxonomy, taxonomy: Taxonomy
) -> None:
    """States a new link in both directions, unless the input uses `skos:broader` alone."""
    uses_narrower = not original.links or (None, SKOS.narrower, None) in graph
    for child, parent in set(original.links) - set(taxonomy.links):
        graph.remove((nodes[child], SKOS.broader, nodes[parent]))
        graph.remove((nodes[child], SKOS.broaderTransitive, nodes[parent]))
        graph.remove((nodes[parent], SKOS.narrower, nodes[child]))
        graph.remove((nodes[parent], SKOS.narrowerTransitive, nodes[child]))
    for child, parent in set(taxonomy.links) - set(original.links):
        graph.add((nodes[child], SKOS.broader, nodes[parent]))
        if uses_narrower:
            graph.add((nodes[parent], SKOS.narrower, nodes[child]))


def _update_schemes(
    graph: rdflib.Graph,
    nodes: Mapping[str, Node],
    original: Taxonomy,
    taxonomy: Taxonomy,
    new_scheme: Node,
) -> None:
    """Declares the top concepts, and adds each new concept to its parents' schemes."""
    top_ids = taxonomy.top_concept_ids
    for concept_id in set(original.top_concept_ids).difference(top_ids):
        graph.remove((nodes[concept_id], SKOS.topConceptOf, None))
        graph.remove((None, SKOS.hasTopConcept, nodes[concept_id]))

    scheme_sizes = collections.Counter(graph.subjects(RDF.type, SKOS.ConceptScheme))
    scheme_sizes.update(
        graph.objects(None, SKOS.inScheme | SKOS.topConceptOf | ~SKOS.hasTopConcept)
    )
    main_scheme = max(sorted(scheme_sizes, key=str), key=scheme_sizes.__getitem__, default=None)
    if main_scheme is None:
        main_scheme = new_scheme
        graph.add((main_scheme, RDF.type, SKOS.ConceptScheme))

    for concept in taxonomy.concepts.values():
        node = nodes[concept.id]
        if concept.id not in original.concepts:
            parents = [nodes[parent] for parent in taxonomy.graph[concept.id]]
            schemes = {s for parent in parents for s in graph.objects(parent, SKOS.inScheme)}
            for scheme in schemes or [main_scheme]:
                graph.add((node, SKOS.inScheme, scheme))

    for concept_id in top_ids:
        node, concept = nodes[concept_id], taxonomy.concepts[concept_id]
        # A node without a type or label is a concept of another vocabulary that a link refers to.
        is_external = not concept.label and (node, RDF.type, None) not in graph
        if concept.is_deprecated or is_external:
            continue
        schemes = set(graph.objects(node, SKOS.topConceptOf | ~SKOS.hasTopConcept))
        for scheme in schemes or set(graph.objects(node, SKOS.inScheme)) or [main_scheme]:
            graph.add((node, SKOS.topConceptOf, scheme))
            graph.add((scheme, SKOS.hasTopConcept, node))
