"""Reads the terms and `is_a` links of an OBO ontology. Imports are not followed."""

import urllib.parse
from collections.abc import Iterable, Mapping

import fastobo

from keml_tf.errors import UserError
from keml_tf.taxonomy.taxonomy import Concept, Taxonomy
from keml_tf.taxonomy.terms import clean_text

_OBO_NAMESPACE = "http://purl.obolibrary.org/obo/"


def read_obo(lines: Iterable[str], name: str) -> Taxonomy:
    """Builds a taxonomy with OBO's standard URIs. Exact synonyms are the alternative labels.

    Raises:
        UserError: If the text is not valid OBO 1.4.
    """
    text = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    try:
        document = fastobo.loads(text, ordered=True, threads=1)
    except SyntaxError as error:
        raise UserError(f"{name}, line {error.lineno}: invalid OBO ({error.msg}).") from error
    namespaces = {
        str(clause.prefix): str(clause.url)
        for clause in document.header
        if isinstance(clause, fastobo.header.IdspaceClause)
    }

    clauses_by_uri: dict[str, list] = {}  # several frames may describe one term
    for frame in document:
        if isinstance(frame, fastobo.term.TermFrame):
            clauses_by_uri.setdefault(_expand_id(frame.id, namespaces), []).extend(frame)
    concepts = {uri: _build_concept(uri, clauses) for uri, clauses in clauses_by_uri.items()}
    links = dict.fromkeys(
        (uri, _expand_id(clause.term, namespaces))
        for uri, clauses in clauses_by_uri.items()
        for clause in clauses
        if isinstance(clause, fastobo.term.IsAClause)
    )
    for _, parent in links:
        concepts.setdefault(parent, Concept(parent, ""))
    return Taxonomy(concepts, tuple(links))


def _build_concept(uri: str, clauses: Iterable[object]) -> Concept:
    label, definition, synonyms, is_obsolete = "", "", [], False
    for clause in clauses:
        if isinstance(clause, fastobo.term.NameClause):
            label = clean_text(clause.name)
        elif isinstance(clause, fastobo.term.DefClause):
            definition = clean_text(clause.definition)
        elif isinstance(clause, fastobo.term.IsObsoleteClause):
            is_obsolete = clause.obsolete
        elif isinstance(clause, fastobo.term.SynonymClause) and clause.synonym.scope == "EXACT":
            synonyms.append(clean_text(clause.synonym.desc))
    return Concept(uri, label, tuple(synonyms), definition, is_obsolete)


def _expand_id(identifier: object, namespaces: Mapping[str, str]) -> str:
    if isinstance(identifier, fastobo.id.PrefixedIdent):
        default_namespace = f"{_OBO_NAMESPACE}{urllib.parse.quote(identifier.prefix)}_"
        namespace = namespaces.get(identifier.prefix, default_namespace)
        return namespace + urllib.parse.quote(identifier.local)
    if isinstance(identifier, fastobo.id.UnprefixedIdent):
        return _OBO_NAMESPACE + urllib.parse.quote(identifier.unescaped)
    return str(identifier)
