"""Packs short sequences side by side into rows, so that almost nothing is padding."""

import heapq
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keml_tf.runtime.padding import get_padded_size

# Wider rows have less padding, but attention is quadratic in the width.
ROW_WIDTH = 48
PADDING_ID = -1  # the sequence id of padding
SHARED_ID = -2  # the sequence id of tokens that all sequences of their row attend to


class Tokens(NamedTuple):
    """The encoder's inputs for each token. All fields have the same shape."""

    ids: np.ndarray
    segment_ids: np.ndarray
    positions: np.ndarray


class PackedSequences(NamedTuple):
    """A batch of sequences in rows of equal width."""

    tokens: Tokens  # [rows, width]
    sequence_ids: np.ndarray  # [rows, width]
    token_indices: np.ndarray  # [tokens]: each input token's index in the flattened rows


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns the concatenation of `range(start, start + length)` for each start and length."""
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.arange(len(offsets)) + offsets


def pack_sequences(tokens: Tokens, lengths: np.ndarray) -> PackedSequences:
    """Packs concatenated sequences, longest first, each into the row with the fewest tokens."""
    sequence_lengths = lengths.tolist()
    min_row_count = math.ceil(sum(sequence_lengths) / max(ROW_WIDTH, *sequence_lengths) * 0.8)
    # Rows fill most evenly if each has the same number of sequences.
    row_counts = range(min_row_count, min_row_count * 3 // 2 + 1)
    row_count = get_padded_size(min(row_counts, key=lambda count: -len(lengths) % count))
    row_heap = [(0, row) for row in range(row_count)]
    rows, columns = np.empty((2, len(lengths)), np.int32)
    for sequence_id in np.argsort(-lengths, kind="stable").tolist():
        row_length, row = row_heap[0]
        rows[sequence_id], columns[sequence_id] = row, row_length
        heapq.heapreplace(row_heap, (row_length + sequence_lengths[sequence_id], row))
    width = get_padded_size(max(row_heap)[0])
    token_indices = concatenate_ranges(rows * width + columns, lengths).astype(np.int32)

    def scatter_values(values: np.ndarray, fill_value: int = 0) -> np.ndarray:
        flattened = np.full(row_count * width, fill_value, np.int32)
        flattened[token_indices] = values
        return flattened.reshape(row_count, width)

    sequence_ids = np.repeat(np.arange(len(lengths)), lengths)
    return PackedSequences(
        Tokens(*map(scatter_values, tokens)),
        scatter_values(sequence_ids, PADDING_ID),
        token_indices,
    )


def pack_sequences_in_graph(tokens: Tokens, lengths: tf.Tensor) -> PackedSequences:
    """Packs concatenated sequences in their order, for an exported model, which has no Python."""
    lengths = tf.cast(lengths, tf.int32)
    sequence_ids = tf.repeat(tf.range(tf.size(lengths)), lengths)
    row_capacity = tf.maximum(ROW_WIDTH, tf.reduce_max(lengths))
    row_ids = tf.gather(tf.cumsum(lengths, exclusive=True) // row_capacity, sequence_ids)
    rows = tf.RaggedTensor.from_value_rowids(sequence_ids, row_ids, validate=False)
    padded_ids = rows.to_tensor(PADDING_ID)
    token_indices = tf.where(tf.reshape(padded_ids, [-1]) != PADDING_ID)[:, 0]
    return PackedSequences(
        Tokens(*(rows.with_values(values).to_tensor() for values in tokens)),
        padded_ids,
        tf.cast(token_indices, tf.int32),
    )


def prepend_shared_tokens(packed: PackedSequences, shared: Tokens) -> PackedSequences:
    """Starts each row with the `shared` tokens, which all its sequences attend to."""
    row_count, width = tf.unstack(tf.shape(packed.sequence_ids), 2)
    shared_count = tf.size(shared.ids)

    def prepend_values(rows: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.tile(values[None], [row_count, 1]), rows], axis=1)

    return PackedSequences(
        Tokens(*map(prepend_values, packed.tokens, shared, strict=True)),
        prepend_values(packed.sequence_ids, tf.fill([shared_count], SHARED_ID)),
        packed.token_indices + (packed.token_indices // width + 1) * shared_count,
    )
