"""Tokenized examples in which two terms are marked, and packed batches of them."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keml_tf.models.bert import packing
from keml_tf.models.bert.packing import PackedSequences, Tokens
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.runtime.padding import pad_array

X, Y, TEXT, CLS, SEP = 0, 1, -1, -2, -3  # the roles of tokens


class TokenSequences(NamedTuple):
    """Concatenated sequences."""

    tokens: Tokens  # [tokens]
    roles: np.ndarray  # [tokens]
    lengths: np.ndarray  # [sequences]


class TermBatch(NamedTuple):
    """The input of a `TermClassifier`."""

    packed: PackedSequences  # its `token_indices` are those of the terms' tokens only
    start_indices: np.ndarray  # [sequences]: the index of each sequence's first token
    term_ids: np.ndarray  # [term tokens]: 2i in sequence i's x, 2i + 1 in its y, -1 for padding
    shared_tokens: Tokens | tuple[()] = ()  # the template's constant tokens, if it has any


class TokenizedExamples:
    """Builds packed batches of any of its examples."""

    def __init__(self, sequences: TokenSequences, shared_tokens: Tokens | tuple[()] = ()) -> None:
        self.tokens, self.roles, self.lengths = sequences
        self._shared_tokens = shared_tokens
        self._starts = np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def compact_token_ids(self) -> np.ndarray:
        """Renumbers the tokens in use from 0, and returns their original ids."""
        shared_ids = self._shared_tokens.ids if self._shared_tokens else self.tokens.ids[:0]
        used_ids = np.union1d(self.tokens.ids, shared_ids)

        def renumber_tokens(tokens: Tokens) -> Tokens:
            return tokens._replace(ids=np.searchsorted(used_ids, tokens.ids).astype(np.int32))

        self.tokens = renumber_tokens(self.tokens)
        if self._shared_tokens:
            self._shared_tokens = renumber_tokens(self._shared_tokens)
        return used_ids

    def build_batch(self, example_indices: np.ndarray) -> TermBatch:
        """Packs the examples, in the given order."""
        lengths = self.lengths[example_indices]
        selected = packing.concatenate_ranges(self._starts[example_indices], lengths)
        packed = packing.pack_sequences(
            Tokens(*(field[selected] for field in self.tokens)), lengths
        )
        roles = self.roles[selected]
        term_ids = 2 * np.repeat(np.arange(len(lengths), dtype=np.int32), lengths) + roles
        return TermBatch(
            packed._replace(token_indices=pad_array(packed.token_indices[roles >= 0], 0)),
            start_indices=packed.token_indices[np.cumsum(lengths) - lengths],
            term_ids=pad_array(term_ids[roles >= 0], -1),
            shared_tokens=self._shared_tokens,
        )

    def run_inference(
        self, inference: BatchedInference, example_indices: np.ndarray | None = None
    ) -> Any:
        """Applies a model to the given examples, or to all, and returns its outputs as arrays."""
        if example_indices is None:
            example_indices = np.arange(len(self))
        return inference(self.build_batch, example_indices, self.lengths[example_indices])


def build_batch_in_graph(
    sequences: TokenSequences, shared_tokens: Tokens | tuple[()] = ()
) -> TermBatch:
    """Packs all `sequences`, which are tensors, with TensorFlow operations only."""
    packed = packing.pack_sequences_in_graph(sequences.tokens, sequences.lengths)
    is_term = sequences.roles >= 0
    sequence_ids = tf.repeat(tf.range(tf.size(sequences.lengths)), sequences.lengths)
    return TermBatch(
        packed._replace(token_indices=tf.boolean_mask(packed.token_indices, is_term)),
        start_indices=tf.gather(packed.token_indices, tf.cumsum(sequences.lengths, exclusive=True)),
        term_ids=tf.boolean_mask(2 * sequence_ids + sequences.roles, is_term),
        shared_tokens=tf.nest.map_structure(tf.constant, shared_tokens),
    )
