"""Finds the tags <e1>…</e1> and <e2>…</e2> in split sentences, with TensorFlow operations."""

import tensorflow as tf

TAG_PATTERN = r"</?[eE][12]>"
_TAGS = ("<e1>", "</e1>", "<e2>", "</e2>")


def match_tags(strings: tf.RaggedTensor) -> tf.Tensor:
    """Returns [strings, 4]: 1 where a string is <e1>, </e1>, <e2> or </e2>, in that order.

    The graph fails unless each row of `strings` has each tag exactly once.
    """
    is_tag = tf.cast(tf.strings.lower(strings.values)[:, None] == _TAGS, tf.int32)
    tag_counts = tf.math.unsorted_segment_sum(is_tag, strings.value_rowids(), strings.nrows())
    tf.debugging.assert_equal(tag_counts, 1, "Mark <e1>…</e1> and <e2>…</e2> once each.")
    return is_tag
