"""Splits tagged sentences into words: lower case, each digit as 0, punctuation separate."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from keml_tf.models import entity_tags, text_normalization

_SEPARATE_TOKEN = rf"{entity_tags.TAG_PATTERN}|[[:punct:]\p{{P}}\p{{S}}]"
# One character, with its combining marks, of a script that has no spaces between words.
_UNSPACED_CHARACTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*"


class Words(NamedTuple):
    words: tf.Tensor  # [words]: all sentences, concatenated
    lengths: tf.Tensor  # [sentences]
    entities: tf.Tensor  # [sentences, 4]: start and exclusive end of e1, then of e2


def split_words(sentences: tf.Tensor, span_only: bool, is_script_aware: bool = True) -> Words:
    """Splits a batch of sentences, and locates their entities.

    Args:
        sentences: Strings with <e1>…</e1> and <e2>…</e2>.
        span_only: Keep only the entities, the words between them, and one word on either side.
        is_script_aware: Convert to NFC, and split unspaced scripts by character.
    """
    kept_pattern = _SEPARATE_TOKEN
    if is_script_aware:
        sentences = text_normalization.normalize_unicode(sentences)
        kept_pattern += f"|{_UNSPACED_CHARACTER}"
    lowered = tf.strings.lower(text_normalization.replace_nul(sentences), encoding="utf-8")
    tokens = tensorflow_text.regex_split(lowered, rf"{kept_pattern}|[\s\p{{Z}}]+", kept_pattern)
    sentence_ids = tf.cast(tokens.value_rowids(), tf.int32)

    def sum_by_sentence(values: tf.Tensor) -> tf.Tensor:
        values = tf.cast(values, tf.int32)
        return tf.math.unsorted_segment_sum(values, sentence_ids, tf.size(sentences))

    is_tag = entity_tags.match_tags(tokens)  # [tokens, 4]
    is_kept = tf.reduce_sum(is_tag, axis=1) == 0
    sentence_starts = tf.cumsum(sum_by_sentence(is_kept), exclusive=True)
    positions = tf.cumsum(tf.cast(is_kept, tf.int32), exclusive=True)
    positions -= tf.gather(sentence_starts, sentence_ids)
    entities = sum_by_sentence(is_tag * positions[:, None])
    tf.debugging.assert_less(entities[:, ::2], entities[:, 1::2], "An entity has no words.")
    if span_only:
        first_positions = tf.maximum(tf.reduce_min(entities, axis=1) - 1, 0)
        last_positions = tf.reduce_max(entities, axis=1)
        is_kept &= positions >= tf.gather(first_positions, sentence_ids)
        is_kept &= positions <= tf.gather(last_positions, sentence_ids)
        entities -= first_positions[:, None]
    words = tf.strings.regex_replace(tf.boolean_mask(tokens.values, is_kept), "[0-9]", "0")
    return Words(words, sum_by_sentence(is_kept), entities)
