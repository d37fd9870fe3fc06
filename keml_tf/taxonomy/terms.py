"""Lists of terms with optional definitions, from a file or from Python objects."""

import dataclasses
import os
from collections.abc import Iterable

import pandas as pd

from keml_tf.data.named_columns import read_named_columns
from keml_tf.data.normalization import normalize_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.limits import MAX_CONCEPT_COUNT, MAX_TERM_LENGTH


@dataclasses.dataclass(frozen=True, slots=True)
class Term:
    """A label, and its definition or an empty string."""

    label: str
    definition: str = ""


type Terms = Iterable[str | Term] | pd.DataFrame


def clean_text(text: str) -> str:
    """Returns `text` in NFC, with single spaces and without surrounding whitespace."""
    return " ".join(normalize_text(text).split())


def read_terms(path: str | os.PathLike[str], encoding: str = "") -> list[Term]:
    """Reads one term a line, or a table with the column `term` and optionally `definition`.

    Raises:
        UserError: If the file cannot be read, has no terms, or has an invalid term.
    """
    terms = [
        _validate_term(row["term"], row.get("definition", ""), f"{path}, line {line_number}")
        for line_number, row in read_named_columns(path, ("term",), ("definition",), encoding)
    ]
    if not terms:
        raise UserError(f"{path} contains no terms.")
    return collect_terms(terms)


def collect_terms(terms: Terms) -> list[Term]:
    """Validates the terms, and merges repeated ones, keeping the first definition.

    Raises:
        UserError: If a term is not a non-empty string, or a limit is exceeded.
    """
    if isinstance(terms, str):
        raise UserError(f"terms must be a list of strings, but is the string {terms!r}.")
    rows: Iterable[tuple[object, object]]
    if isinstance(terms, pd.DataFrame):
        if "term" not in terms:
            raise UserError(f"terms needs the column 'term', but has {list(terms.columns)}.")
        definitions = terms["definition"].fillna("") if "definition" in terms else [""] * len(terms)
        rows = zip(terms["term"], definitions, strict=True)
    else:
        rows = ((t.label, t.definition) if isinstance(t, Term) else (t, "") for t in terms)

    terms_by_label: dict[str, Term] = {}
    for position, (label, definition) in enumerate(rows):
        term = _validate_term(label, definition, f"terms[{position}]")
        if term.label not in terms_by_label or not terms_by_label[term.label].definition:
            terms_by_label[term.label] = term
    if len(terms_by_label) > MAX_CONCEPT_COUNT:
        raise UserError(f"Got {len(terms_by_label):,} terms; the limit is {MAX_CONCEPT_COUNT:,}.")
    return list(terms_by_label.values())


def _validate_term(label: object, definition: object, location: str) -> Term:
    if not isinstance(label, str) or not label.strip():
        raise UserError(f"{location}: expected a term, found {label!r}.")
    if len(label) > MAX_TERM_LENGTH:
        raise UserError(
            f"{location}: the term has {len(label):,} characters; the limit is {MAX_TERM_LENGTH}. "
            "Put definitions in a column named definition."
        )
    return Term(clean_text(label), clean_text(str(definition)))
