"""Replaces a sentence's tags with punctuation that the model knows: `a @ fire @ from # ash #`.

The idea is from Zhou and Chen, "An Improved Baseline for Sentence-level Relation Extraction", 2022.
"""

import tensorflow as tf
import tensorflow_text

from keml_tf.data.model_files import ModelFiles
from keml_tf.models import entity_tags, text_normalization
from keml_tf.models.bert.preprocessor import Preprocessor, TextSegments
from keml_tf.models.bert.sequences import CLS, SEP, TEXT, X, Y
from keml_tf.models.entity_tags import TAG_PATTERN

_MARKERS = {X: "@", Y: "#"}


def build_preprocessor(bert: ModelFiles, normalize_unicode: bool = True) -> Preprocessor:
    """Returns the preprocessor for tagged sentences."""
    return Preprocessor(bert, ("text",), _split_segments, normalize_unicode=normalize_unicode)


def _split_segments(sentences: tf.Tensor) -> TextSegments:
    spaced_tag = rf"[\s\p{{Z}}]*({TAG_PATTERN})[\s\p{{Z}}]*"
    cleaned = tf.strings.regex_replace(text_normalization.replace_nul(sentences), spaced_tag, r"\1")
    empty_column = tf.fill([tf.size(sentences), 1], "")
    inner_segments = tensorflow_text.regex_split(cleaned, TAG_PATTERN, TAG_PATTERN)
    segments = tf.concat([empty_column, inner_segments, empty_column], axis=1)
    is_tag = entity_tags.match_tags(segments)

    is_opening, is_closing = is_tag[:, ::2], is_tag[:, 1::2]  # [segments, 2]
    is_inside = tf.cumsum(is_opening - is_closing) > 0
    strings = segments.values
    roles = tf.where(is_inside[:, Y], Y, tf.where(is_inside[:, X], X, TEXT))
    # An entity keeps its markers even inside the other one, so that it always has a vector.
    for role, marker in _MARKERS.items():
        is_marker = (is_opening + is_closing)[:, role] > 0
        strings = tf.where(is_marker, marker, strings)
        roles = tf.where(is_marker, role, roles)
    for role, indices in (CLS, segments.row_starts()), (SEP, segments.row_limits() - 1):
        updates = tf.fill(tf.shape(indices), role)
        roles = tf.tensor_scatter_nd_update(roles, indices[:, None], updates)
    return TextSegments(segments.with_values(" " + strings), roles)
