"""Writes a taxonomy to a new file, in the format that the suffix names."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from keml_tf.data.writing import SUFFIXES, keep_existing_file, write_tables
from keml_tf.errors import UserError
from keml_tf.taxonomy import link_tables, rdf_files, review_page, skos_writing, suggestions
from keml_tf.taxonomy.taxonomy import Taxonomy

PAGE_SUFFIX = ".html"
TABLE_SUFFIXES = (*SUFFIXES, ".txt")
TAXONOMY_SUFFIXES = (*TABLE_SUFFIXES, *rdf_files.RDF_FORMATS, PAGE_SUFFIX)


def validate_output_path(path: Path | None, suffixes: Collection[str]) -> None:
    """Raises a `UserError` if `path` has content or another suffix. None is standard output."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise UserError(f"Cannot write {path}: its suffix must be one of {', '.join(suffixes)}.")
    if path.is_dir() or (path.exists() and path.stat().st_size > 0):
        raise UserError(f"{path} already exists. Choose another output path, or delete the file.")


def write_taxonomy(taxonomy: Taxonomy, path: Path | None) -> None:
    """Writes SKOS, a table or a review page; a table to standard output if `path` is None."""
    validate_output_path(path, TAXONOMY_SUFFIXES)
    if path is None or path.suffix.lower() in TABLE_SUFFIXES:
        write_table(link_tables.build_link_table(taxonomy), path)
    elif path.suffix.lower() == PAGE_SUFFIX:
        induced_links = suggestions.list_induction_suggestions(taxonomy)
        write_page(review_page.render_page(taxonomy, induced_links, "Induced links"), path)
    else:
        graph = skos_writing.build_skos_graph(taxonomy)
        rdf_format = rdf_files.RDF_FORMATS[path.suffix.lower()]
        _write_new_file(rdf_files.serialize_rdf(graph, rdf_format), path)


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Writes a table to a new file, or to standard output."""
    write_tables([table], path, overwrite=False)


def write_page(html: str, path: Path) -> None:
    """Writes a review page to a new file."""
    _write_new_file(html.encode(), path)


def _write_new_file(content: bytes, path: Path) -> None:
    with keep_existing_file(path) as temporary_path:
        temporary_path.write_bytes(content)
