"""The roles that columns have, and the header names that denote them."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from keml_tf.config import ExampleKind

type Kind = ExampleKind | Literal["terms", "labels", "predictions"]

# The columns that each kind of source needs. `labels` and `predictions` are the files of `score`.
ROLES: dict[Kind, tuple[str, ...]] = {
    "pairs": ("x", "y"),
    "sentences": ("text",),
    "terms": ("term",),
    "labels": ("label",),
    "predictions": ("label",),
}
SCORING_KINDS = ("labels", "predictions")

# Names are in the form of `get_name_key`, in order of precedence.
LABEL_NAMES = ("label", "relation", "class", "rel")
GOLD_NAMES = ("gold", "goldlabel", "truelabel", "ytrue")
PREDICTION_NAMES = ("predicted", "prediction", "pred", "predictedlabel", "predlabel", "ypred")
_ROLE_NAMES = {
    "x": ("x", "word1", "term1", "concept1", "w1", "worda", "terma"),
    "y": ("y", "word2", "term2", "concept2", "w2", "wordb", "termb"),
    "text": ("text", "sentence"),
    "term": ("term", "word", "concept"),
    "id": ("id",),
    "x_offset": ("headoffset", "subjectoffset", "sourceoffset", "xoffset"),
    "y_offset": ("tailoffset", "objectoffset", "targetoffset", "yoffset"),
}
# A row of these could also be a pair of terms.
_AMBIGUOUS_NAMES = {
    "x": ("source", "head", "subject", "child"),
    "y": ("target", "tail", "object", "parent"),
}
_HEADER_WORD = re.compile(
    r"""(?:child|parent|source|target|head|tail|subject|object|hyponym|hypernym|broader|narrower
        |from|to|left|right|first|second|query|candidate|term|word|concept|entity|name|text
        |col|column|id|index|label|relation|definition|class|type|category|pos|score|[xy])+[0-9ab]?""",
    re.VERBOSE,
)
_SEPARATORS = re.compile(r"[\s_-]")
_MAX_NAME_LENGTH = 40


def get_name_key(name: str) -> str:
    """Returns a column name without case, whitespace, underscores and hyphens."""
    return _SEPARATORS.sub("", name).casefold()


def match_column_names(
    names: Sequence[str],
    label_names: Sequence[str],
    columns: Mapping[str, str],
    stored_columns: Mapping[str, str],
    is_header: bool,
) -> dict[str, int]:
    """Finds the roles that a row of names denotes.

    Args:
        names: The cells of a row, or the keys of a record.
        label_names: The names that denote the label, in order of precedence.
        columns: The user's name for a role, which replaces all others.
        stored_columns: A name for a role that takes precedence over the standard ones.
        is_header: Whether `names` is known not to be an example. If not, names such as `head` and
            `tail` count only beside the name of a label column.

    Returns:
        The index of each role that was found.
    """
    keys = [get_name_key(name) for name in names]
    indices: dict[str, int] = {}
    for role, name in columns.items():
        key = get_name_key(name)
        if key in keys and keys.index(key) not in indices.values():
            indices[role] = keys.index(key)
    for role, standard_names in ({"label": label_names} | _ROLE_NAMES).items():
        if role in columns:
            continue
        candidates = [get_name_key(stored_columns.get(role, "")), *standard_names]
        if is_header or "label" in indices:
            candidates += _AMBIGUOUS_NAMES.get(role, ())
        for key in candidates:
            if key and key in keys and keys.index(key) not in indices.values():
                indices[role] = keys.index(key)
                break
    return indices


def is_ambiguous_name(name: str) -> bool:
    """Returns whether `name`, such as `head`, denotes a term or a sentence's entity alike."""
    return any(get_name_key(name) in names for names in _AMBIGUOUS_NAMES.values())


def resembles_header(cells: Sequence[str]) -> bool:
    """Returns whether the cells are typical column names, or one word numbered 1 and 2."""
    keys = [get_name_key(cell)[:_MAX_NAME_LENGTH] for cell in cells if cell]
    if len(keys) < 2:
        return False
    stem = keys[0].removesuffix("1")
    if len(stem) > 3 and stem.isalpha() and keys[:2] == [f"{stem}1", f"{stem}2"]:
        return True
    return all(_HEADER_WORD.fullmatch(key) for key in keys)
