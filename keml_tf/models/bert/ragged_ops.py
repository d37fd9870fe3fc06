"""Ragged operations for the tokenizers, without the assertions that dominate tracing time."""

import tensorflow as tf

DELIMITER = "\x00"  # `Tokenizer` removes this character from its input


def split_matches(strings: tf.Tensor, pattern: str) -> tf.RaggedTensor:
    """Splits each string before and after every match of `pattern`. Spans may be empty."""
    delimited = tf.strings.regex_replace(strings, pattern, rf"{DELIMITER}\0{DELIMITER}")
    return tf.strings.split(delimited, DELIMITER)


def concatenate_spans(spans: tf.RaggedTensor, span_ids: tf.RaggedTensor) -> tf.RaggedTensor:
    """Concatenates the rows of `span_ids`, one for each value of `spans`, by row of `spans`."""
    row_splits = tf.gather(span_ids.row_splits, spans.row_splits)
    return tf.RaggedTensor.from_row_splits(span_ids.values, row_splits, validate=False)


def prepend_ids(ids: tf.RaggedTensor, new_ids: tf.Tensor) -> tf.RaggedTensor:
    """Inserts `new_ids[i]` at the start of row i of `ids`, unless it is negative."""
    is_inserted = new_ids >= 0
    rows = tf.where(is_inserted)[:, 0]
    row_splits = tf.cast(ids.row_splits, tf.int32)
    insertion_points = tf.gather(row_splits, rows)
    old_indices = tf.range(tf.size(ids.values))
    old_indices += tf.searchsorted(insertion_points, old_indices, side="right")
    new_indices = insertion_points + tf.range(tf.size(rows))
    values = tf.dynamic_stitch([old_indices, new_indices], [ids.values, tf.gather(new_ids, rows)])
    shifts = tf.pad(tf.cumsum(tf.cast(is_inserted, tf.int64)), [[1, 0]])
    return tf.RaggedTensor.from_row_splits(values, ids.row_splits + shifts, validate=False)
