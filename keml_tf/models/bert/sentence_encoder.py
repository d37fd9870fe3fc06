"""Embeds texts with a sentence-transformers model, on the packed encoder."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keml_tf import config
from keml_tf.config import encoder_choice
from keml_tf.data.model_files import ModelFiles, fetch_model
from keml_tf.models import text_normalization
from keml_tf.models.bert import weights
from keml_tf.models.bert.packing import Tokens
from keml_tf.models.bert.sequences import TermBatch, TokenizedExamples, TokenSequences, X
from keml_tf.models.bert.tokenizer import Tokenizer
from keml_tf.runtime.batched_inference import BatchedInference

MAX_TOKEN_COUNT = 128  # longer texts are truncated


class SentenceEncoder:
    """Maps a text to the mean of its tokens' last layer, scaled to unit length."""

    def __init__(self, bert: ModelFiles, precision: str = "float32") -> None:
        self._tokenizer = Tokenizer(bert)
        self._encoder = weights.load_encoder(bert, precision)
        self._inference = BatchedInference(self._encode_batch)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns [texts, d]."""
        if not len(texts):
            return np.zeros((0, self._encoder.config.hidden_size), np.float32)
        strings = text_normalization.normalize_unicode(tf.constant(list(texts), tf.string))
        pieces = self._tokenizer.tokenize(strings)[:, : MAX_TOKEN_COUNT - 2]
        cls_ids = tf.fill([len(texts), 1], self._tokenizer.cls_id)
        sep_ids = tf.fill([len(texts), 1], self._tokenizer.sep_id)
        rows = tf.concat([cls_ids, pieces, sep_ids], axis=1)
        ids, lengths = rows.values.numpy(), rows.row_lengths().numpy()
        tokens = Tokens(ids, np.zeros_like(ids), tf.ragged.range(lengths).values.numpy())
        # The whole sequence has the role of x, so that the batch selects all of its tokens.
        sequences = TokenSequences(tokens, np.full_like(ids, X), lengths)
        return TokenizedExamples(sequences).run_inference(self._inference)

    def _encode_batch(self, batch: TermBatch) -> tf.Tensor:
        hidden = self._encoder(batch.packed)
        means = tf.math.unsorted_segment_mean(
            hidden, batch.term_ids // 2, tf.size(batch.start_indices)
        )
        return tf.math.l2_normalize(means, axis=1)


def load_sentence_encoder(language: str) -> SentenceEncoder:
    """Returns all-MiniLM-L6-v2 for English, and the multilingual MiniLM for other languages."""
    if not encoder_choice.is_english(language):
        return SentenceEncoder(fetch_model(encoder_choice.MULTILINGUAL_MINILM))
    spec = config.PRETRAINED["small"]
    return SentenceEncoder(fetch_model(spec.bert, spec.revision))
