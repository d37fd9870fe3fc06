"""The one normalization of terms and sentences, for splits, knowledge bases and evaluation."""

import functools
import re
import unicodedata
from collections.abc import Hashable

import pandas as pd

from keml_tf.data import sentences

type PairKey = frozenset[str]

_CACHE_SIZE = 2**19
_PART_OF_SPEECH_SUFFIX = re.compile(
    r"""(?<=\w)(?:
        -[nvjar]                                # BLESS, ROOT9: oak-n
        | [.#][nvasr](?:[.#]\d+)?               # WordNet: oak.n.01, oak#n#1
        | [_/|](?:NOUN|PROPN|VERB|ADJ|ADV|NNP?S?|VB[DGNPZ]?|JJ|RB)  # taggers: oak_NOUN, oak/NN
    )$""",
    re.VERBOSE,
)
_NO_BREAK_SPACES = re.compile("[\u00a0\u2007\u202f]")
_INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u2060\ufeff]")


def normalize_text(text: str) -> str:
    """Returns `text` as models receive it: in Unicode form NFC, without no-break spaces."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _NO_BREAK_SPACES.sub(" ", text))


def fold_text(text: str) -> str:
    """Removes differences of case, Unicode form and spacing. An underscore counts as a space."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE_CHARACTERS.sub("", text))
    return " ".join(text.casefold().replace("_", " ").split())


@functools.lru_cache(_CACHE_SIZE)
def get_term_key(term: str) -> str:
    """Returns the key that all spellings of `term` share, for detecting leakage.

    The key is `fold_text` of the term without a part-of-speech suffix. It also merges `vitamin-a`
    with `vitamin`, so use `fold_text` where distinct terms must stay distinct.

    Example:
        >>> get_term_key("Ice_Cream-n")
        'ice cream'
    """
    return fold_text(_PART_OF_SPEECH_SUFFIX.sub("", term.strip()))


def get_pair_key(x: str, y: str) -> PairKey:
    """Returns the set of both terms' keys, which is equal for either order."""
    return frozenset((get_term_key(x), get_term_key(y)))


def get_pair_keys(pairs: pd.DataFrame) -> list[PairKey]:
    """Returns `get_pair_key` for each row of a table with the columns `x` and `y`."""
    x_keys = map(get_term_key, pairs.x.tolist())
    y_keys = map(get_term_key, pairs.y.tolist())
    return list(map(frozenset, zip(x_keys, y_keys, strict=True)))


def get_sentence_key(text: str) -> str:
    """Returns the folded sentence without entity tags and without any whitespace."""
    return fold_text(sentences.TAG.sub("", text)).replace(" ", "")


def get_example_keys(examples: pd.DataFrame) -> list[Hashable]:
    """Returns a key for each row, equal for one pair in either order or for one sentence."""
    if "x" in examples and "y" in examples:
        return list(get_pair_keys(examples))
    return [get_sentence_key(text) for text in examples.text.tolist()]
