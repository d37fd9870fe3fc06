"""Makes a template's tokens independent of the terms, so that pairs can share their computation.

Constant tokens attend only to each other, and their positions are fixed: [CLS] is at 0, x ends at
`X_END_POSITION`, the rest of the template follows x, and the final [SEP] is at `SEP_POSITION`.
"""

import numpy as np
import tensorflow as tf

from keml_tf.models.bert.packing import Tokens
from keml_tf.models.bert.sequences import CLS, SEP, TEXT, TokenSequences, X

X_END_POSITION = 16
SEP_POSITION = 2 * X_END_POSITION + 2
CONSTANT_ROLES = {"none": (), "ends": (CLS, SEP), "all": (CLS, SEP, TEXT)}


def anchor_positions(sequences: TokenSequences) -> TokenSequences:
    """Gives the template's tokens the same positions in every sequence. Runs inside a graph."""
    tokens, roles, lengths = sequences
    sequence_ids = tf.repeat(tf.range(tf.size(lengths)), lengths)
    x_lengths = tf.math.segment_sum(tf.cast(roles == X, tf.int32), sequence_ids)
    shifts = X_END_POSITION - tf.gather(x_lengths, sequence_ids)
    is_last = tokens.positions == tf.gather(lengths, sequence_ids) - 1
    positions = tf.where(is_last, SEP_POSITION, tf.maximum(1, tokens.positions + shifts))
    positions = tf.where(roles == CLS, 0, positions)
    return sequences._replace(tokens=tokens._replace(positions=positions))


def remove_tokens(sequences: TokenSequences, constant_roles: tuple[int, ...]) -> TokenSequences:
    """Returns the sequences without their constant tokens. Runs inside a graph."""
    tokens, roles, lengths = sequences
    is_dynamic = tf.reduce_all(roles[:, None] != constant_roles, axis=1)
    sequence_ids = tf.repeat(tf.range(tf.size(lengths)), lengths)
    return TokenSequences(
        Tokens(*(tf.boolean_mask(field, is_dynamic) for field in tokens)),
        tf.boolean_mask(roles, is_dynamic),
        tf.math.segment_sum(tf.cast(is_dynamic, tf.int32), sequence_ids),
    )


def extract_tokens(sequence: TokenSequences, constant_roles: tuple[int, ...]) -> Tokens:
    """Returns the constant tokens of a single anchored sequence, as arrays."""
    is_constant = np.isin(sequence.roles, constant_roles)
    return Tokens(*(np.asarray(field)[is_constant] for field in sequence.tokens))
