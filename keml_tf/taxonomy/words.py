"""Lexical analysis of labels and definitions: words, head phrases and character n-grams."""

import collections
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

type Words = tuple[str, ...]

MAX_PHRASE_WORD_COUNT = 6
MIN_COMPOUND_HEAD_LENGTH = 4
_NGRAM_LENGTH = 4
_PREPOSITIONS = frozenset(["of", "in", "for", "with", "on", "at", "by", "from", "to", "de", "du"])


def split_words(text: str) -> Words:
    """Returns the case-folded words of `text`, without English plural endings."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())
    return tuple(map(_remove_plural_ending, words))


def get_head_phrase(label: str) -> Words:
    """Returns the words before a preposition or a qualifier: "theory" in "theory of games"."""
    words = split_words(label.partition(" (")[0])
    for index, word in enumerate(words):
        if index > 0 and word in _PREPOSITIONS:
            return words[:index]
    return words


def is_head_of(head: str, label: str) -> bool:
    """Returns whether `head` ends the head phrase of the longer `label`."""
    head_words = split_words(head)
    is_suffix = get_head_phrase(label)[-len(head_words) :] == head_words
    return is_suffix and head_words != split_words(label)


def iterate_phrases(words: Words) -> Iterator[tuple[int, Words]]:
    """Yields each contiguous phrase with its start index: leftmost first, then longest first."""
    for start in range(len(words)):
        for end in range(min(start + MAX_PHRASE_WORD_COUNT, len(words)), start, -1):
            yield start, words[start:end]


class NgramVectorizer:
    """TF-IDF vectors of character n-grams, which match rare words that an encoder does not know."""

    def __init__(self, labels: Sequence[str]) -> None:
        counts = collections.Counter(ngram for label in labels for ngram in _list_ngrams(label))
        self._columns = {ngram: column for column, ngram in enumerate(counts)}
        self._idf = {ngram: math.log(1 + len(labels) / count) for ngram, count in counts.items()}
        self._unknown_idf = math.log(1 + len(labels))

    def vectorize_labels(self, labels: Sequence[str]) -> sparse.csr_array:
        """Returns one row for each label. Unknown n-grams count toward its norm only."""
        rows, columns, values = [], [], []
        for row, label in enumerate(labels):
            idf = {ngram: self._idf.get(ngram, self._unknown_idf) for ngram in _list_ngrams(label)}
            norm = math.hypot(*idf.values())
            for ngram, value in idf.items():
                if ngram in self._columns:
                    rows.append(row)
                    columns.append(self._columns[ngram])
                    values.append(value / norm)
        shape = (len(labels), len(self._columns))
        return sparse.csr_array((values, (rows, columns)), shape=shape, dtype=np.float32)


def _list_ngrams(label: str) -> list[str]:
    """Returns the distinct character n-grams of the label's words."""
    ngrams = []
    for word in split_words(label):
        padded = f" {word} "
        start_count = max(1, len(padded) - _NGRAM_LENGTH + 1)
        ngrams += [padded[start : start + _NGRAM_LENGTH] for start in range(start_count)]
    return list(dict.fromkeys(ngrams))


def _remove_plural_ending(word: str) -> str:
    if len(word) <= 3 or word.endswith("ss"):
        return word
    if word.endswith("ies"):
        return word.removesuffix("ies") + "y"
    if word.endswith(("sses", "shes", "ches", "xes")):
        return word.removesuffix("es")
    return word.removesuffix("s")
