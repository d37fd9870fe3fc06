"""Users' labels: their spellings, their order, and the label for no relation."""

import collections
import difflib
import re
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data import legacy_reading, sources
from keml_tf.errors import UserError

# In order of precedence: beside "random", "other" is one more relation.
NONE_NAMES = (
    *("random", "norelation", "norel", "norelationship", "nonrelation"),
    *("unrelated", "notrelated", "none", "na", "false", "other"),
)
_SPACE_AROUND_PUNCTUATION = re.compile(r" ?([(),]) ?")
_INTEGER = re.compile(r"(-?[0-9]+)(?:\.0+)?")


def get_label_key(label: str) -> str:
    """Returns the key that all spellings of a label share.

    It ignores case, spacing, letter width, a final period, and the `.0` of an integer.
    """
    key = _SPACE_AROUND_PUNCTUATION.sub(r"\1", legacy_reading.get_label_key(label))
    integer = _INTEGER.fullmatch(key)
    return integer[1] if integer else key


def get_alphanumeric_key(label: str) -> str:
    """Returns the lower-case letters and digits of `label`, for matching standard names."""
    return re.sub(r"[\W_]", "", label.casefold())


def build_canonical_labels(
    labels: Iterable[str], get_key: Callable[[str], str] = get_label_key
) -> dict[str, str]:
    """Maps each label key to its most frequent spelling among `labels`."""
    rarest_first = reversed(collections.Counter(labels).most_common())
    return {get_key(label): label for label, _ in rarest_first}


def canonicalize_labels(
    labels: pd.Series, spellings: dict[str, str], get_key: Callable[[str], str] = get_label_key
) -> pd.Series:
    """Replaces each label by its spelling in `build_canonical_labels`' result, if it has one."""
    canonical = {label: spellings.get(get_key(label), label) for label in labels.unique()}
    return labels.map(canonical)


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sorts labels numerically if all are integers, else alphabetically."""
    ordered = sorted(labels)
    if all(_INTEGER.fullmatch(label) for label in ordered):
        ordered.sort(key=float)
    return tuple(ordered)


def match_known_labels(examples: pd.DataFrame, known_labels: Sequence[str]) -> pd.DataFrame:
    """Respells the labels of held-out examples as in training, and warns about all others.

    Returns:
        A copy of `examples`. A label that training lacks is kept, and scores as a miss.

    Raises:
        UserError: None of the labels is known.
    """
    respelled = canonicalize_labels(examples.label, build_canonical_labels(known_labels))
    matched = examples.assign(
        label=examples.label.where(examples.label.isin(known_labels), respelled)
    )
    unknown = matched.label[~matched.label.isin(known_labels)]
    if unknown.empty:
        return matched
    first_label = unknown.iloc[0]
    location = sources.format_row_location(examples, unknown.index[0])
    message = f"{location}: no training example has the label {first_label!r}."
    # Labels that differ in their arguments, such as r(e1,e2) and r(e2,e1), are distinct.
    similar = difflib.get_close_matches(first_label, known_labels, n=1, cutoff=0.8)
    if similar and "(" not in first_label:
        message += f" Is it {similar[0]!r}?"
    if len(unknown) == len(matched):
        raise UserError(f"{message} The training labels are {', '.join(known_labels[:20])}.")
    log.warning(
        "%s Rows with such a label (%d) can't be predicted correctly.", message, len(unknown)
    )
    return matched


def find_none_label(
    labels: Iterable[str], flag_value: str = "", none_names: Sequence[str] = NONE_NAMES
) -> str | None:
    """Returns the label for no relation, or None.

    Args:
        labels: The labels of a data set.
        flag_value: The value of --none_label: a label, `-` for none, or empty to search by name.
        none_names: The names to search for, in order of precedence.

    Raises:
        UserError: `flag_value` is not among `labels`.
    """
    if flag_value == "-":
        return None
    if flag_value:
        return find_label(flag_value, sorted(set(labels)), "--none_label")
    label_by_name = {get_alphanumeric_key(label): label for label in labels}
    return next((label_by_name[name] for name in none_names if name in label_by_name), None)


def find_label(name: str, labels: Sequence[str], flag: str) -> str:
    """Returns the label that `name` spells, or raises a UserError that names `flag`."""
    label = name if name in labels else build_canonical_labels(labels).get(get_label_key(name))
    if label is None:
        raise UserError(f"{flag}: there is no label {name!r}. Choose from {', '.join(labels)}.")
    return label
