"""Inserts word pairs into a phrase such as `{x} and {y}`."""

import re

import tensorflow as tf

from keml_tf.data.model_files import ModelFiles
from keml_tf.models.bert.constant_tokens import CONSTANT_ROLES
from keml_tf.models.bert.preprocessor import Preprocessor, TextSegments
from keml_tf.models.bert.sequences import CLS, SEP, TEXT, X, Y

_PLACEHOLDER_ROLES = {"{x}": X, "{y}": Y, "{sep}": SEP}
_PLACEHOLDER = re.compile(r"(\s*\{(?:x|y|sep)\})")  # a space belongs to the word after it


def build_preprocessor(
    bert: ModelFiles,
    template: str,
    lower_case: bool = False,
    constant_tokens: str = "none",
    normalize_unicode: bool = True,
) -> Preprocessor:
    """Returns the preprocessor for word pairs. The arguments are the settings of those names."""
    phrase = [segment for segment in _PLACEHOLDER.split(f" {template}") if segment.strip()]
    segments = ["", *phrase, ""]
    roles = [CLS, *(_PLACEHOLDER_ROLES.get(segment.strip(), TEXT) for segment in phrase), SEP]

    def split_segments(*terms: tf.Tensor) -> TextSegments:
        batch_shape = tf.shape(terms[X])
        columns = []
        for segment, role in zip(segments, roles, strict=True):
            if role in (X, Y):
                term = tf.strings.regex_replace(terms[role], "_", " ")
                if lower_case:
                    term = tf.strings.lower(term, encoding="utf-8")
                leading_space = segment.partition("{")[0]
                columns.append(leading_space + term)
            else:
                columns.append(tf.fill(batch_shape, segment if role == TEXT else ""))
        strings = tf.RaggedTensor.from_tensor(tf.stack(columns, axis=1))
        return TextSegments(strings, tf.tile(roles, batch_shape))

    constant_roles = CONSTANT_ROLES[constant_tokens]
    return Preprocessor(bert, ("x", "y"), split_segments, constant_roles, normalize_unicode)
