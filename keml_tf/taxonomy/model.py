"""The interface through which taxonomy jobs call the neural models."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from keml_tf.common.progress import create_progress_bar

MIN_LOG_PROBABILITY = -10.0  # bounds the influence of one overconfident prediction
_PAIRS_PER_CALL = 4096

type TextPair = tuple[str, str]  # child label, parent label


class TextEmbedder(Protocol):
    """A sentence encoder."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns one unit-length vector for each text, `[n, d]`."""


class TaxonomyModel(TextEmbedder, Protocol):
    """A sentence encoder and the cross-encoders for links and synonyms."""

    def score_links(self, children: Sequence[str], parents: Sequence[str]) -> np.ndarray:
        """Returns the log-probabilities of `config.LINK_LABELS` for each pair, `[n, 3]`."""

    def score_synonyms(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """Returns the probability that each pair is a pair of synonyms, `[n]`."""


class LinkScorer:
    """Calls the cross-encoder in large batches, and once for each distinct pair."""

    def __init__(self, model: TaxonomyModel) -> None:
        self._model = model
        self._scores: dict[TextPair, list[float]] = {}

    def prefetch_scores(self, pairs: Iterable[TextPair]) -> None:
        """Computes the scores of the pairs that are not cached yet."""
        new_pairs = [pair for pair in dict.fromkeys(pairs) if pair not in self._scores]
        if not new_pairs:
            return
        with create_progress_bar("Scoring links", len(new_pairs), "pairs") as progress_bar:
            for batch in itertools.batched(new_pairs, _PAIRS_PER_CALL, strict=False):
                children, parents = zip(*batch, strict=True)
                parent, ancestor, _ = self._model.score_links(children, parents).T
                scores = np.column_stack([parent, np.logaddexp(parent, ancestor)])
                scores = np.maximum(scores, MIN_LOG_PROBABILITY)
                self._scores.update(zip(batch, scores.tolist(), strict=True))
                progress_bar.update(len(batch))

    def score_pairs(self, pairs: Sequence[TextPair]) -> np.ndarray:
        """Returns log P(parent) and log P(parent or ancestor) for each pair, `[n, 2]`."""
        self.prefetch_scores(pairs)
        return np.array([self._scores[pair] for pair in pairs], np.float32).reshape(-1, 2)
