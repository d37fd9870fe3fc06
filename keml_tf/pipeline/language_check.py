"""Keeps English WordNet from being applied to other languages without the user's knowledge."""

import re

from keml_tf import config
from keml_tf.data import normalization, wordnet
from keml_tf.data.datasets import Dataset
from keml_tf.errors import UserError

MIN_ENGLISH_FRACTION = 0.4
_MIN_WORD_COUNT = 20  # fewer distinct words are no evidence
_WORD = re.compile(r"[^\W\d_]{3,}|[^\W\d_a-z]+")  # unspaced scripts have shorter words


def require_declared_language(settings: config.Settings, dataset: Dataset) -> None:
    """Raises UserError if a run would learn WordNet for terms that do not look English."""
    if not isinstance(settings, config.PairSettings) or settings.language or dataset.benchmark:
        return
    if settings.kb or not (settings.uses_triples or settings.uses_pretrained):
        return
    terms = {*dataset.train.x, *dataset.train.y}
    words = {word for term in terms for word in _WORD.findall(normalization.get_term_key(term))}
    if len(words) < _MIN_WORD_COUNT:
        return
    pool = wordnet.read_pool()
    vocabulary = set(" ".join({*pool.x, *pool.y}).replace("_", " ").split())
    english_count = sum(not vocabulary.isdisjoint((w, w.removesuffix("s"))) for w in words)
    if english_count < MIN_ENGLISH_FRACTION * len(words):
        raise UserError(
            f"Only {english_count} of the training set's {len(words)} words are in English "
            "WordNet. Name their language, as in --language=de, which selects a multilingual "
            "encoder; for English names or jargon, add --language=en."
        )
