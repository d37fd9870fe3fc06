"""Converts the value of a cell into the validated text of its role."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from keml_tf.data import sentences
from keml_tf.data.rows import RowError

MAX_TERM_LENGTH = 200  # characters, of a label too
MAX_SENTENCE_LENGTH = 10_000
MAX_ENTITY_COUNT = 50  # each pair of entities is an example, so their number grows quadratically
SPREADSHEET_ERRORS = frozenset(
    ["#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)


def convert_to_text(value: Any, role: str, is_optional: bool = False) -> str:
    """Returns a string, number or Boolean as stripped text, and a missing value as "".

    Raises:
        RowError: The value has another type, or it is missing or empty and not `is_optional`.
    """
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, bool | np.bool_):
        text = str(value).lower()
    elif pd.api.types.is_scalar(value) and pd.isna(value):
        if not is_optional:
            raise RowError(
                f"{role} is missing. Fill it in; pandas needs keep_default_na=False to read words "
                "such as null and nan"
            )
        text = ""
    elif isinstance(value, numbers.Real):
        text = str(value).removesuffix(".0")
    else:
        raise RowError(f"{role} is a {type(value).__name__} ({value!s:.40}). Enter it as text")
    if not text and not is_optional:
        raise RowError(f"{role} is empty. Fill it in, or delete the row")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:  # JSON can hold these, but no tokenizer accepts them
            raise RowError(f"{role} contains an unpaired surrogate. Remove it") from error
    return text


def check_term(text: str, role: str) -> None:
    """Raises RowError unless `text` is a single line of at most `MAX_TERM_LENGTH` characters."""
    if len(text) > MAX_TERM_LENGTH:
        raise RowError(f"{role} is longer than {MAX_TERM_LENGTH} characters. Shorten it")
    if "\n" in text or "\r" in text or "\t" in text:
        raise RowError(f"{role} contains a tab or a line break. Look for a stray quotation mark")


def check_sentence(text: str, labeled: bool) -> None:
    """Raises RowError unless `text` has valid entity tags and is within the limits."""
    if len(text) > MAX_SENTENCE_LENGTH:
        raise RowError(f"text is longer than {MAX_SENTENCE_LENGTH:,} characters. Shorten it")
    try:
        _, spans = sentences.parse_entity_tags(text)
    except ValueError as error:
        raise RowError(f"{error}. Mark two entities as <e1>…</e1> and <e2>…</e2>") from error
    if labeled and len(spans) > 2:
        raise RowError(f"expected 2 entities for one label, found {len(spans)}. Use a row per pair")
    if len(spans) > MAX_ENTITY_COUNT:
        raise RowError(
            f"found {len(spans)} entities; the limit is {MAX_ENTITY_COUNT}. Split the text"
        )
