"""Gives the taxonomy jobs a sentence encoder, and the scores of a run's cross-encoder."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import scipy.special

from keml_tf import config
from keml_tf.common import tensorflow_import
from keml_tf.errors import UserError
from keml_tf.inference import inputs, loading
from keml_tf.metrics import calibration
from keml_tf.models.interfaces import Classifier
from keml_tf.runs import pretrained
from keml_tf.runs.manifest import Run
from keml_tf.taxonomy.model import TextEmbedder


class RunTaxonomyModel:
    """Implements `taxonomy.model.TaxonomyModel`. Each network is loaded on first use.

    Args:
        run: A bundled model, or a run that was trained with `--taxonomy`.
        get_classifier: Returns that run's classifier.
        language: The terms' language, which selects the sentence encoder.

    Raises:
        UserError: `run` cannot tell a parent from an ancestor.
    """

    def __init__(self, run: Run, get_classifier: Callable[[], Classifier], language: str) -> None:
        self._is_bundled = pretrained.is_bundled(run)
        if not self._is_bundled and not config.are_link_labels(run.labels):
            raise UserError(
                f"{run.directory} was not trained with --taxonomy, so it cannot tell a parent "
                "from an ancestor. Remove --run_dir to use the bundled weights."
            )
        self._run = run
        self._get_classifier = get_classifier
        self._language = language or run.settings.language

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a unit-length vector for each text."""
        return self._sentence_encoder.embed_texts(texts)

    def score_links(self, children: Sequence[str], parents: Sequence[str]) -> np.ndarray:
        """Returns the log-probabilities of `config.LINK_LABELS` for each pair."""
        logits = [np.zeros((0, len(config.LINK_LABELS)))]
        for chunk in inputs.split_into_chunks(pd.DataFrame({"x": children, "y": parents})):
            logits.append(self._compute_link_logits(chunk))
        return scipy.special.log_softmax(np.concatenate(logits), axis=1)

    def score_synonyms(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """Returns the probability that each pair is a pair of synonyms."""
        if not len(first):
            return np.zeros(0)
        run, classifier = self._relation_model
        logits = classifier.infer(pd.DataFrame({"x": first, "y": second})).logits
        probabilities = calibration.compute_probabilities(logits, run.temperature)
        return probabilities[:, run.labels.index("synonym")]

    def _compute_link_logits(self, pairs: pd.DataFrame) -> np.ndarray:
        inference = self._get_classifier().embed(pairs)
        if self._is_bundled:
            return inference.relations @ self._link_head[:, :-1].T + self._link_head[:, -1]
        # A flat taxonomy has no example of `ancestor`.
        logits = pd.DataFrame(inference.logits / self._run.temperature, columns=self._run.labels)
        return logits.reindex(columns=config.LINK_LABELS, fill_value=-np.inf).to_numpy()

    @functools.cached_property
    def _link_head(self) -> np.ndarray:
        from keml_tf.models.bert import relation_heads

        columns = relation_heads.read_relation_heads(self._run.directory / "finetune")
        return np.stack([columns[label] for label in config.LINK_LABELS])

    @functools.cached_property
    def _relation_model(self) -> tuple[Run, Classifier]:
        """A run that was tuned on a taxonomy has no synonym label, so a bundled one stands in."""
        if self._is_bundled:
            return self._run, self._get_classifier()
        is_small = self._run.settings.preset == "small"
        run = pretrained.load_pretrained_run("small" if is_small else pretrained.DEFAULT_NAME)
        return run, loading.load_classifier(run)

    @functools.cached_property
    def _sentence_encoder(self) -> TextEmbedder:
        tensorflow_import.import_tensorflow()
        from keml_tf.models.bert import sentence_encoder

        return sentence_encoder.load_sentence_encoder(self._language)
