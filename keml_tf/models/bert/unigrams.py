"""XLM-RoBERTa's SentencePiece unigram model, which tensorflow-text runs."""

import tensorflow as tf
import tensorflow_text as text
from sentencepiece import sentencepiece_model_pb2

from keml_tf.data.tokenizer_spec import ROBERTA_SPECIAL_TOKENS, UnigramSpec


class Unigrams(tf.Module):
    """Segments text into the most probable pieces. Special tokens such as `<s>` are plain text."""

    def __init__(self, spec: UnigramSpec) -> None:
        super().__init__()
        self._serialized_model = _serialize_model(spec)

    def normalize(self, strings: tf.Tensor) -> tf.Tensor:
        """Replaces U+0085, the only whitespace that the precompiled normalizer would keep."""
        return tf.strings.regex_replace(strings, r"\x{85}", " ")

    def tokenize(self, strings: tf.Tensor) -> tf.RaggedTensor:
        """Applies the precompiled normalizer, and returns the token ids of each string."""
        # Created in the graph: `tf.random.set_seed` and `clear_session` destroy an eager one.
        return text.SentencepieceTokenizer(self._serialized_model).tokenize(strings)


def _serialize_model(spec: UnigramSpec) -> bytes:
    """Returns a SentencePiece model whose piece indices are the token ids."""
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.trainer_spec.model_type = model.trainer_spec.UNIGRAM
    model.normalizer_spec.precompiled_charsmap = spec.precompiled_charsmap
    add_piece = model.pieces.add
    for piece, score in zip(spec.vocabulary, spec.scores, strict=True):
        entry = add_piece(piece=piece, score=score)
        if piece in ROBERTA_SPECIAL_TOKENS:
            entry.type = entry.UNKNOWN if piece == "<unk>" else entry.CONTROL
    return model.SerializeToString()
