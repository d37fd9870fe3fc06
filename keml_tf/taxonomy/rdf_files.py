"""Parses and serializes RDF without network access, and without changing a literal."""

import io
import json
import warnings
from pathlib import Path
from typing import Any
from xml.parsers import expat

import rdflib
from rdflib.plugins.serializers.jsonld import from_rdf
from rdflib.plugins.serializers.turtle import TurtleSerializer

from keml_tf.errors import UserError

RDF_FORMATS = {
    ".ttl": "turtle",
    ".nt": "nt",
    ".rdf": "xml",
    ".xml": "xml",
    ".owl": "xml",
    ".skos": "xml",
    ".jsonld": "json-ld",
}
_FORMAT_NAMES = {"turtle": "Turtle", "nt": "N-Triples", "xml": "RDF/XML", "json-ld": "JSON-LD"}


def parse_rdf(path: Path, rdf_format: str) -> rdflib.Graph:
    """Returns all triples of a file, including those of named graphs.

    Raises:
        UserError: If the file is malformed, or needs a JSON-LD context from another document.
    """
    content = path.read_bytes()
    graph = rdflib.Graph(bind_namespaces="core")
    normalize_literals = rdflib.NORMALIZE_LITERALS
    rdflib.NORMALIZE_LITERALS = False  # or "007"^^xsd:integer would be written back as "7"
    try:
        # An XML file declares its own encoding. Python's parser skips external entities.
        data = content if rdf_format == "xml" else content.decode("utf-8-sig")
        if rdf_format == "json-ld":
            json.loads(data, object_hook=lambda node: _reject_remote_context(node, path))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            graph.parse(data=data, format=rdf_format, publicID=path.resolve().as_uri())
    except UserError:
        raise
    except Exception as error:  # rdflib's parsers raise many types, including AssertionError
        cause = " ".join(str(error).split())[:300]
        raise UserError(f"{path} is not valid {_FORMAT_NAMES[rdf_format]}: {cause}") from error
    finally:
        rdflib.NORMALIZE_LITERALS = normalize_literals
    if rdf_format == "json-ld":
        for triple, _ in list(graph.store.triples((None, None, None), None)):
            graph.add(triple)
    return graph


def serialize_rdf(graph: rdflib.Graph, rdf_format: str) -> bytes:
    """Returns the graph in UTF-8.

    Raises:
        UserError: If the format cannot express one of the triples.
    """
    try:
        if rdf_format == "turtle":
            stream = io.BytesIO()
            _ExactTurtleSerializer(graph).serialize(stream)
            return stream.getvalue()
        if rdf_format == "xml":
            content = graph.serialize(format="xml", encoding="utf-8")
            expat.ParserCreate().Parse(content, True)  # rdflib writes control characters unchecked
            return content
        if rdf_format == "json-ld":  # `serialize` would convert numbers to JSON's own types
            nodes = from_rdf(graph, use_native_types=False)
            return json.dumps(nodes, indent=2, ensure_ascii=False).encode()
        return graph.serialize(format=rdf_format, encoding="utf-8")
    except Exception as error:  # rdflib raises a bare Exception for an invalid URI
        name = _FORMAT_NAMES[rdf_format]
        raise UserError(f"The taxonomy cannot be written as {name}: {error}") from error


class _ExactTurtleSerializer(TurtleSerializer):
    """Writes literals in full. rdflib's short form rounds a double to seven digits."""

    def label(self, node: rdflib.term.Node, position: int) -> str:
        if isinstance(node, rdflib.Literal):
            return node.n3()
        return super().label(node, position)


def _reject_remote_context(node: dict[str, Any], path: Path) -> dict[str, Any]:
    references = [node.get("@context"), node.get("@import")]
    while references:
        reference = references.pop()
        if isinstance(reference, list):
            references += reference
        elif isinstance(reference, str):
            raise UserError(
                f"{path} refers to the JSON-LD context {reference}, and reading a taxonomy fetches "
                "nothing. Copy that context into the file, or export the file as Turtle."
            )
    return node
