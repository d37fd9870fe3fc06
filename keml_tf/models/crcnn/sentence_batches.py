"""Sentences as the network's input: concatenated, with no padding between them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.config import CrcnnSettings
from keml_tf.models import preprocessing
from keml_tf.models.bert.packing import concatenate_ranges
from keml_tf.models.crcnn import words
from keml_tf.runtime.padding import pad_array


class SentenceBatch(NamedTuple):
    vectors: np.ndarray  # [words, size]: pretrained
    tuned_ids: np.ndarray  # [words]: the row in the network's own table, or -1
    lengths: np.ndarray  # [sentences]
    entities: np.ndarray  # [sentences, 4]: start and exclusive end of e1, then of e2


def split_sentences(sentences: tf.Tensor, settings: CrcnnSettings) -> words.Words:
    """Splits sentences as a run with these settings does."""
    span_only = settings.context == "span"
    return words.split_words(sentences, span_only, preprocessing.is_script_aware(settings))


class TokenizedSentences:
    """Looks up each distinct word once, and builds batches of any of the sentences."""

    def __init__(
        self,
        texts: Sequence[str],
        settings: CrcnnSettings,
        look_up_vectors: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        split = split_sentences(tf.constant(texts, tf.string), settings)
        self._word_ids, distinct_words = pd.factorize(split.words.numpy())
        self.vocabulary = np.array([word.decode() for word in distinct_words], object)
        self.vectors = look_up_vectors(self.vocabulary.tolist())
        self.lengths = split.lengths.numpy()
        self.entities = split.entities.numpy()
        self._starts = np.cumsum(self.lengths) - self.lengths
        self.set_tuned_words([])

    def set_tuned_words(self, tuned_words: Sequence[str]) -> None:
        """Declares the words of the network's own table, in the order of its rows."""
        row_by_word = {word: row for row, word in enumerate(tuned_words)}
        tuned_ids = [row_by_word.get(word, -1) for word in self.vocabulary]
        self._tuned_ids = np.array(tuned_ids, np.int32)

    def get_word_ids(self, example_indices: np.ndarray) -> np.ndarray:
        """Returns the examples' concatenated words, as indices into `vocabulary`."""
        starts, lengths = self._starts[example_indices], self.lengths[example_indices]
        return self._word_ids[concatenate_ranges(starts, lengths)]

    def mark_first_occurrences(self, example_indices: np.ndarray) -> np.ndarray:
        """Returns, for each of `get_word_ids`, whether it is the word's first in its sentence."""
        sentence_ids = np.repeat(np.arange(len(example_indices)), self.lengths[example_indices])
        keys = sentence_ids * len(self.vocabulary) + self.get_word_ids(example_indices)
        return ~pd.Index(keys).duplicated()

    def build_batch(self, example_indices: np.ndarray) -> SentenceBatch:
        """Concatenates the examples, in the given order."""
        word_ids = self.get_word_ids(example_indices)
        word_ids = pad_array(word_ids, word_ids[0])
        return SentenceBatch(
            self.vectors[word_ids],
            self._tuned_ids[word_ids],
            self.lengths[example_indices],
            self.entities[example_indices],
        )
