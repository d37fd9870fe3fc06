"""The file-to-file work of each taxonomy command.

Each function validates its paths and reads its inputs before it calls `load_model`, so that an
input error needs no model. An `output_path` of None is standard output. No file is overwritten.
"""

import os
from collections.abc import Callable
from pathlib import Path

from keml_tf.errors import UserError
from keml_tf.taxonomy import decisions, suggestions, writing
from keml_tf.taxonomy.auditing import audit_taxonomy
from keml_tf.taxonomy.induction import induce_taxonomy
from keml_tf.taxonomy.model import TaxonomyModel
from keml_tf.taxonomy.placing import DEFAULT_TOP_K, place_terms
from keml_tf.taxonomy.reading import read_taxonomy, validate_language
from keml_tf.taxonomy.review_page import render_page
from keml_tf.taxonomy.taxonomy import Taxonomy
from keml_tf.taxonomy.terms import read_terms

type InputPath = str | os.PathLike[str]
type ModelLoader = Callable[[str | None], TaxonomyModel]  # takes the terms' language

_REPORT_SUFFIXES = (*writing.TABLE_SUFFIXES, writing.PAGE_SUFFIX)


def run_place(
    load_model: ModelLoader,
    taxonomy_path: InputPath,
    input_path: InputPath,
    output_path: Path | None,
    *,
    top_k: int = DEFAULT_TOP_K,
    language: str | None = None,
    encoding: str = "",
) -> None:
    """Ranks parents for the terms in `input_path`, and writes a table or a review page."""
    writing.validate_output_path(output_path, _REPORT_SUFFIXES)
    terms = read_terms(input_path, encoding)
    taxonomy = read_taxonomy(taxonomy_path, language, encoding)
    placements = place_terms(load_model(taxonomy.language), terms, taxonomy, top_k)
    if output_path is not None and output_path.suffix.lower() == writing.PAGE_SUFFIX:
        changes = suggestions.list_placement_suggestions(placements, terms)
        writing.write_page(render_page(taxonomy, changes, "Terms to place"), output_path)
    else:
        writing.write_table(placements, output_path)


def run_audit(
    load_model: ModelLoader,
    taxonomy_path: InputPath,
    output_path: Path | None,
    *,
    language: str | None = None,
    encoding: str = "",
) -> None:
    """Ranks a taxonomy's links by suspicion, and writes a table or a review page."""
    writing.validate_output_path(output_path, _REPORT_SUFFIXES)
    taxonomy = read_taxonomy(taxonomy_path, language, encoding)
    audit = audit_taxonomy(load_model(taxonomy.language), taxonomy)
    if output_path is not None and output_path.suffix.lower() == writing.PAGE_SUFFIX:
        changes = suggestions.list_audit_suggestions(audit, taxonomy)
        writing.write_page(render_page(taxonomy, changes, "Suspect links"), output_path)
    else:
        writing.write_table(audit, output_path)


def run_induce(
    load_model: ModelLoader,
    input_path: InputPath,
    output_path: Path | None,
    *,
    root: str | None = None,
    language: str | None = None,
    encoding: str = "",
) -> None:
    """Builds a tree from the terms in `input_path`, and writes SKOS, a table or a review page."""
    writing.validate_output_path(output_path, writing.TAXONOMY_SUFFIXES)
    validate_language(language)
    terms = read_terms(input_path, encoding)
    writing.write_taxonomy(
        induce_taxonomy(load_model(language), terms, root, language), output_path
    )


def run_apply(
    taxonomy_path: InputPath | None,
    input_path: InputPath,
    output_path: Path | None,
    *,
    language: str | None = None,
    encoding: str = "",
) -> None:
    """Applies the decisions in `input_path`. Those on an induced tree need no `taxonomy_path`."""
    writing.validate_output_path(output_path, writing.TAXONOMY_SUFFIXES)
    validate_language(language)
    # The review page saves UTF-8, whatever the taxonomy's encoding.
    is_json = Path(input_path).suffix.lower() == ".json"
    decision_list = decisions.read_decisions(input_path, "" if is_json else encoding)
    if taxonomy_path is not None:
        taxonomy = read_taxonomy(taxonomy_path, language, encoding)
    elif decision_list and all(decision.change.action == "link" for decision in decision_list):
        taxonomy = Taxonomy({}, (), language)
    else:
        raise UserError(f"Name the taxonomy that {input_path} applies to with --taxonomy.")
    writing.write_taxonomy(decisions.apply_decisions(taxonomy, decision_list), output_path)
