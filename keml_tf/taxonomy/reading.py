"""Reads a taxonomy in any supported format, and reports its defects."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from keml_tf.common.progress import log
from keml_tf.data.text_files import read_lines
from keml_tf.errors import UserError
from keml_tf.taxonomy import link_tables, obo, path_lists, rdf_files, skos_reading
from keml_tf.taxonomy.limits import MAX_CONCEPT_COUNT, MAX_FILE_SIZE
from keml_tf.taxonomy.taxonomy import Taxonomy

_LANGUAGE_TAG = re.compile(r"[a-zA-Z]{2,3}(-[a-zA-Z0-9]{1,8})*")
_EXAMPLE_COUNT = 5


def read_taxonomy(
    path: str | os.PathLike[str], language: str | None = None, encoding: str = ""
) -> Taxonomy:
    """Reads a taxonomy without network access. Cycles and missing labels are logged as warnings.

    Args:
        path: SKOS (`.ttl`, `.rdf`, `.xml`, `.owl`, `.nt`, `.jsonld`), OBO (`.obo`), a list of
            `A > B > C` paths (`.txt`), or a table with the columns `child` and `parent`.
        language: A tag such as `de`. It selects the labels of SKOS, where the default is English
            or the most frequent language. In other formats, it states the labels' language.
        encoding: The encoding of OBO, a path list or a text table. By default, UTF-8.

    Returns:
        The taxonomy.

    Raises:
        UserError: If the file is missing, malformed, empty or too large, or lacks `language`.

    Example:
        >>> read_taxonomy("thesaurus.ttl", language="en").write("thesaurus.csv")
    """
    path = Path(path)
    validate_language(language)
    if not path.is_file():
        raise UserError(f"The taxonomy {path} is not a file.")
    if (file_size := path.stat().st_size) > MAX_FILE_SIZE:
        raise UserError(f"{path} has {file_size:,} bytes; the limit is {MAX_FILE_SIZE:,}.")

    if rdf_format := rdf_files.RDF_FORMATS.get(path.suffix.lower()):
        graph = rdf_files.parse_rdf(path, rdf_format)
        taxonomy = skos_reading.read_skos(graph, str(path), language)
    else:
        taxonomy = dataclasses.replace(_read_untagged(path, encoding), language=language)

    concept_count = len(taxonomy.concepts)
    if concept_count == 0:
        raise UserError(f"{path} contains no concepts. RDF needs skos:Concept or skos:broader.")
    if concept_count > MAX_CONCEPT_COUNT:
        raise UserError(
            f"{path} has {concept_count:,} concepts; the limit is {MAX_CONCEPT_COUNT:,}."
        )
    _report_defects(taxonomy, path)
    return taxonomy


def validate_language(language: str | None) -> None:
    """Raises a `UserError` unless `language` is None or has the form of a language tag."""
    if language is not None and not _LANGUAGE_TAG.fullmatch(language):
        raise UserError(f"language must be a tag such as en or pt-BR, but is {language!r}.")


def _read_untagged(path: Path, encoding: str) -> Taxonomy:
    if path.suffix.lower() == ".obo":
        return obo.read_obo(read_lines(path, encoding), str(path))
    if path.suffix.lower() == ".txt":
        lines = list(read_lines(path, encoding))
        if path_lists.is_path_list(lines):
            return path_lists.read_path_list(lines, str(path))
    return link_tables.read_link_table(path, encoding)


def _report_defects(taxonomy: Taxonomy, path: Path) -> None:
    concepts = taxonomy.concepts
    if unlabelled := [concept.id for concept in concepts.values() if not concept.label]:
        log.warning(
            "%s: concepts without a label, which are kept but not ranked: %s",
            path,
            _format_examples(unlabelled),
        )
    if cyclic_links := taxonomy.find_cyclic_links():
        names = [" -> ".join(concepts[node].display_name for node in link) for link in cyclic_links]
        log.warning("%s: links in a cycle, which audit lists: %s", path, _format_examples(names))


def _format_examples(examples: Sequence[str]) -> str:
    text = "; ".join(examples[:_EXAMPLE_COUNT])
    if len(examples) > _EXAMPLE_COUNT:
        text += f"; and {len(examples) - _EXAMPLE_COUNT:,} more"
    return text
