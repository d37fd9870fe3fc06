"""Turns examples into token sequences, with operations that an exported model can run too."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.data import sources
from keml_tf.data.model_files import ModelFiles
from keml_tf.errors import UserError
from keml_tf.models import text_normalization
from keml_tf.models.bert import constant_tokens, sequences
from keml_tf.models.bert.packing import Tokens
from keml_tf.models.bert.sequences import CLS, SEP, TermBatch, TokenizedExamples, TokenSequences
from keml_tf.models.bert.tokenizer import Tokenizer


class TextSegments(NamedTuple):
    """Each example as strings that are tokenized separately; those of CLS and SEP are empty."""

    strings: tf.RaggedTensor  # [examples, (segments)]
    roles: tf.Tensor  # [segments]


class Preprocessor:
    """Tokenizes examples for one model.

    Args:
        bert: The model's files.
        columns: The names of the examples' input columns.
        split_segments: Takes a string tensor for each column.
        constant_roles: The roles of the tokens that all examples share; see `constant_tokens`.
        normalize_unicode: Whether the text is converted to NFC first.
    """

    def __init__(
        self,
        bert: ModelFiles,
        columns: Sequence[str],
        split_segments: Callable[..., TextSegments],
        constant_roles: tuple[int, ...] = (),
        normalize_unicode: bool = True,
    ) -> None:
        self.tokenizer = Tokenizer(bert)
        self._config = bert.read_config()
        self._columns = list(columns)
        self._split_segments = split_segments
        self._constant_roles = constant_roles
        self._normalize_unicode = normalize_unicode
        signature = [tf.TensorSpec([None], tf.string) for _ in columns]
        function = tf.function(self._tokenize_columns, autograph=False)
        self._tokenize = function.get_concrete_function(*signature)
        self._shared_tokens: Tokens | tuple[()] = ()
        if constant_roles:
            _, sequence = self._tokenize(*(tf.constant(["a"]) for _ in columns))
            self._shared_tokens = constant_tokens.extract_tokens(sequence, constant_roles)

    def tokenize_examples(self, *tables: pd.DataFrame) -> TokenizedExamples:
        """Tokenizes the rows of all `tables`, in order. Raises UserError if one is too long."""
        columns = [
            tf.constant([cell for table in tables for cell in table[name].tolist()], tf.string)
            for name in self._columns
        ]
        tensors, _ = self._tokenize(*columns)
        arrays = tf.nest.map_structure(lambda tensor: tensor.numpy(), tensors)
        self._check_lengths(arrays, tables)
        return TokenizedExamples(arrays, self._shared_tokens)

    def build_batch_in_graph(self, *columns: tf.Tensor) -> TermBatch:
        """Tokenizes and packs string tensors, for an exported model."""
        tensors, _ = self._tokenize_columns(*columns)
        return sequences.build_batch_in_graph(tensors, self._shared_tokens)

    def _tokenize_columns(self, *columns: tf.Tensor) -> tuple[TokenSequences, TokenSequences]:
        """Returns the sequences without their constant tokens, and with them."""
        if self._normalize_unicode:
            columns = tuple(map(text_normalization.normalize_unicode, columns))
        complete = self._tokenize_segments(self._split_segments(*columns))
        if not self._constant_roles:
            return complete, complete
        complete = constant_tokens.anchor_positions(complete)
        return constant_tokens.remove_tokens(complete, self._constant_roles), complete

    def _tokenize_segments(self, segments: TextSegments) -> TokenSequences:
        distinct_strings, string_indices = tf.unique(segments.strings.values)
        # An empty string yields one token, whose id is replaced below.
        pieces = tf.gather(self.tokenizer.tokenize(distinct_strings), string_indices)
        roles = tf.repeat(segments.roles, pieces.row_lengths())
        ids = tf.where(roles == CLS, self.tokenizer.cls_id, pieces.values)
        ids = tf.where(roles == SEP, self.tokenizer.sep_id, ids)

        bounds = tf.cast(tf.gather(pieces.row_splits, segments.strings.row_splits), tf.int32)
        starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
        token_starts = tf.repeat(starts, lengths)
        separator_counts = tf.cumsum(tf.cast(roles == SEP, tf.int32), exclusive=True)
        segment_ids = separator_counts - tf.gather(separator_counts, token_starts)
        segment_ids = tf.minimum(segment_ids, max(0, self._config.type_vocab_size - 1))
        positions = tf.range(tf.size(ids)) - token_starts
        return TokenSequences(Tokens(ids, segment_ids, positions), roles, lengths)

    def _check_lengths(self, arrays: TokenSequences, tables: Sequence[pd.DataFrame]) -> None:
        positions, max_length = arrays.tokens.positions, self._config.longest_sequence
        if positions.max(initial=0) < max_length:
            return
        row_index = int(np.searchsorted(arrays.lengths.cumsum(), positions.argmax(), side="right"))
        for table in tables:
            if row_index < len(table):
                break
            row_index -= len(table)
        excerpt = ", ".join(repr(cell[:40]) for cell in table[self._columns].iloc[row_index])
        location = sources.format_row_location(table, table.index[row_index])
        raise UserError(
            f"{location}: {excerpt} needs {positions.max() + 1} "
            f"token positions, but the model has {max_length}. Shorten it."
        )
