"""RoBERTa's byte-level BPE, as a SentencePiece model that tensorflow-text runs."""

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text
from sentencepiece import sentencepiece_model_pb2

from keml_tf.data.tokenizer_spec import BytePairSpec
from keml_tf.models.bert import ragged_ops
from keml_tf.models.bert.added_tokens import WHITESPACE

_WORD = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^ \p{L}\p{N}]+"
# The vocabulary encodes a byte as its Latin-1 character or, if that is unprintable, from U+0100 on.
_UNPRINTABLE_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_CHARACTER_BY_BYTE = [
    chr(256 + _UNPRINTABLE_BYTES.index(byte) if byte in _UNPRINTABLE_BYTES else byte)
    for byte in range(256)
]


class BytePairs(tf.Module):
    """Merges the bytes of each word into pieces. Special tokens such as `<s>` are plain text."""

    def __init__(self, spec: BytePairSpec) -> None:
        super().__init__()
        id_by_piece = {piece: token_id for token_id, piece in enumerate(spec.vocabulary)}
        pieces = [*dict.fromkeys(["<unk>", *_CHARACTER_BY_BYTE, *spec.merged_pieces])]
        token_ids = [id_by_piece.get(piece, id_by_piece["<unk>"]) for piece in pieces]
        self._id_by_rank = tf.constant(np.array(token_ids, np.int32))
        self._serialized_model = _serialize_model(pieces)

    def normalize(self, strings: tf.Tensor) -> tf.Tensor:
        """Replaces each run of whitespace with one space, and removes a trailing one."""
        collapsed = tf.strings.regex_replace(strings, WHITESPACE, " ")
        return tf.strings.regex_replace(collapsed, " $", "")

    def tokenize(self, strings: tf.Tensor) -> tf.RaggedTensor:
        """Returns the token ids of each normalized string."""
        words = ragged_ops.split_matches(strings, _WORD)
        byte_values = tf.strings.unicode_decode(words.values, "ISO-8859-1")
        encoded_words = tf.raw_ops.UnicodeEncode(
            input_values=tf.gather([*map(ord, _CHARACTER_BY_BYTE)], byte_values.values),
            input_splits=byte_values.row_splits,
            output_encoding="UTF-8",
        )
        # Created in the graph: `tf.random.set_seed` and `clear_session` destroy an eager one.
        ranks = text.SentencepieceTokenizer(self._serialized_model).tokenize(encoded_words)
        ids = ranks.with_values(tf.gather(self._id_by_rank, ranks.values))
        return ragged_ops.concatenate_spans(words, ids)


def _serialize_model(pieces: list[str]) -> bytes:
    """Returns a BPE model that prefers the earlier of `pieces`; the first is the unknown piece."""
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.trainer_spec.model_type = model.trainer_spec.BPE
    add_piece = model.pieces.add
    for rank, piece in enumerate(pieces):
        add_piece(piece=piece, score=-rank)
    model.pieces[0].type = model.SentencePiece.UNKNOWN
    # A model without normalization rules logs a warning, so it gets a rule that never applies.
    sentencepiece.set_min_log_level(1)
    normalizer = sentencepiece.SentencePieceNormalizer(norm_map=[("\t", " ")])
    model.normalizer_spec.ParseFromString(normalizer.serialized_normalizer_spec())
    model.normalizer_spec.add_dummy_prefix = False
    return model.SerializeToString()
