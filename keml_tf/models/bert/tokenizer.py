"""Converts strings to token ids inside a graph, so that an exported model takes strings."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from keml_tf.data.model_files import ModelFiles
from keml_tf.data.tokenizer_files import TokenizerFiles
from keml_tf.data.tokenizer_spec import AddedToken, BytePairSpec, SubwordSpec, WordPieceSpec
from keml_tf.models.bert import ragged_ops
from keml_tf.models.bert.added_tokens import AddedTokenMatcher
from keml_tf.models.bert.byte_pairs import BytePairs
from keml_tf.models.bert.unigrams import Unigrams
from keml_tf.models.bert.word_pieces import WordPieces


class Tokenizer(tf.Module):
    """The tokenizer of a pretrained encoder, as TensorFlow operations.

    It adds no special tokens. A string without any piece becomes the unknown token, so that every
    term has a vector. RoBERTa's tokenizer marks the start of a word by the space before it; the
    others ignore a leading space.

    Args:
        bert: The model, whose tokenizer files select the algorithm.

    Attributes:
        tokenize: A graph function from a string vector to a ragged int32 tensor of token ids.
        cls_id: The id of the token that starts a sequence.
        sep_id: The id of the token that ends a segment.
        unknown_id: The id of the token for text outside the vocabulary.

    Raises:
        UserError: The tokenizer files are invalid or unsupported.
    """

    def __init__(self, bert: ModelFiles) -> None:
        super().__init__()
        spec = TokenizerFiles(bert.directory).read_spec()
        self.cls_id, self.sep_id, self.unknown_id = spec.cls_id, spec.sep_id, spec.unknown_id
        self._subwords = _build_subwords(spec.subwords)
        raw_tokens = [token for token in spec.added_tokens if not token.normalized]
        normalized_tokens = [token for token in spec.added_tokens if token.normalized]
        self._raw_matcher = AddedTokenMatcher(raw_tokens)
        self._normalized_matcher = AddedTokenMatcher(self._normalize_tokens(normalized_tokens))
        # Traced here, or TensorFlow would report several tokenizers as one that keeps retracing.
        graph = tf.function(self._tokenize, autograph=False)
        self.tokenize = graph.get_concrete_function(tf.TensorSpec([None], tf.string))

    def __call__(self, strings: Sequence[str]) -> list[list[int]]:
        """Returns the token ids of each string."""
        return self.tokenize(tf.constant(strings, tf.string)).to_list()

    def _tokenize(self, strings: tf.Tensor) -> tf.RaggedTensor:
        # tensorflow-text would stop at a NUL, so another control character replaces it.
        strings = tf.strings.regex_replace(strings, r"\x00", "\x01")
        ids = self._raw_matcher.tokenize(strings, self._normalize_and_tokenize)
        return ragged_ops.prepend_ids(ids, tf.where(ids.row_lengths() == 0, self.unknown_id, -1))

    def _normalize_and_tokenize(self, strings: tf.Tensor) -> tf.RaggedTensor:
        normalized = self._subwords.normalize(strings)
        return self._normalized_matcher.tokenize(normalized, self._subwords.tokenize)

    def _normalize_tokens(self, tokens: list[AddedToken]) -> list[AddedToken]:
        """Normalizes the content of `tokens` as text is, and drops those that become empty."""
        if not tokens:
            return []
        contents = self._subwords.normalize(tf.constant([token.content for token in tokens]))
        return [
            dataclasses.replace(token, content=content.decode())
            for token, content in zip(tokens, contents.numpy(), strict=True)
            if content
        ]


def _build_subwords(spec: SubwordSpec) -> WordPieces | BytePairs | Unigrams:
    if isinstance(spec, WordPieceSpec):
        return WordPieces(spec)
    if isinstance(spec, BytePairSpec):
        return BytePairs(spec)
    return Unigrams(spec)
