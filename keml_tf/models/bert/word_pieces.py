"""BERT's WordPiece from tensorflow-text, after the same normalization as Hugging Face's."""

import numpy as np
import tensorflow as tf
import tensorflow_text as text

from keml_tf.data.tokenizer_spec import WordPieceSpec
from keml_tf.models.bert import ragged_ops

_CHINESE_CHARACTERS = (
    r"\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}"
    r"\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}"
)
_MAX_WORD_LENGTH = 100  # in characters; a longer word becomes the unknown token


class WordPieces(tf.Module):
    """Splits each word into the longest pieces of the vocabulary, from left to right.

    `text.BertTokenizer` folds case (ß becomes ss), turns control characters into spaces and splits
    special tokens, so only its WordPiece stage is used.
    """

    def __init__(self, spec: WordPieceSpec) -> None:
        super().__init__()
        self._lower_case, self._strip_accents = spec.lower_case, spec.strip_accents
        chinese = _CHINESE_CHARACTERS if spec.split_chinese_characters else ""
        self._single_character_word = rf"[[:punct:]\p{{P}}{chinese}]"

        id_by_piece = {piece: token_id for token_id, piece in enumerate(spec.vocabulary)}
        entries = tf.lookup.KeyValueTensorInitializer(
            list(id_by_piece), np.fromiter(id_by_piece.values(), np.int64)
        )
        self._word_pieces = text.WordpieceTokenizer(
            tf.lookup.StaticVocabularyTable(entries, num_oov_buckets=1),
            max_bytes_per_word=4 * _MAX_WORD_LENGTH,
            token_out_type=tf.int32,
        )

    def normalize(self, strings: tf.Tensor) -> tf.Tensor:
        """Removes control characters and, as configured, accents and upper case."""
        replace = tf.strings.regex_replace
        strings = replace(strings, r"[\t\n\r\p{Z}]", " ")
        strings = replace(strings, r"[\p{C}\x{FFFD}]", "")
        if self._strip_accents:
            strings = replace(text.normalize_utf8(strings, "NFD"), r"\p{Mn}", "")
        if self._lower_case:
            # Hugging Face lower-cases each character separately, so a final sigma becomes σ.
            strings = tf.strings.lower(replace(strings, "Σ", "σ"), encoding="utf-8")
        return strings

    def tokenize(self, strings: tf.Tensor) -> tf.RaggedTensor:
        """Returns the token ids of each normalized string."""
        spaced = tf.strings.regex_replace(strings, self._single_character_word, r" \0 ")
        words = tf.strings.split(spaced)
        is_too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > _MAX_WORD_LENGTH
        ids = self._word_pieces.tokenize(tf.where(is_too_long, "[UNK]", words.values))
        return ragged_ops.concatenate_spans(words, ids)
