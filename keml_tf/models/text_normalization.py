"""Text normalization with TensorFlow operations, so that an exported model applies it too."""

import tensorflow as tf
import tensorflow_text


def replace_nul(strings: tf.Tensor) -> tf.Tensor:
    """Replaces NUL, at which tensorflow-text ends a string, with another control character."""
    return tf.strings.regex_replace(strings, r"\x00", "\x01")


def normalize_unicode(strings: tf.Tensor) -> tf.Tensor:
    """Converts to NFC, so that composed and decomposed spellings get the same tokens."""
    return tensorflow_text.normalize_utf8(replace_nul(strings), "NFC")
