"""Chooses the preprocessing of a run from its settings."""

from keml_tf.config import PairSettings, Settings, TemplateSettings
from keml_tf.data.datasets import Dataset
from keml_tf.data.model_files import ModelFiles
from keml_tf.models.bert import entity_markers, templates, vocabulary_coverage
from keml_tf.models.bert.preprocessor import Preprocessor
from keml_tf.models.bert.tokenizer import Tokenizer


def is_script_aware(settings: Settings) -> bool:
    """Returns whether a run normalizes Unicode and checks scripts; formats 1 to 4 do neither."""
    return settings.reader_version > 1


def build_preprocessor(settings: Settings, bert: ModelFiles) -> Preprocessor:
    """Returns the preprocessor of a run whose model is a transformer."""
    normalize_unicode = is_script_aware(settings)
    if isinstance(settings, TemplateSettings):
        return templates.build_preprocessor(
            bert,
            settings.template,
            settings.lower_case,
            settings.constant_tokens,
            normalize_unicode,
        )
    if isinstance(settings, PairSettings):
        return templates.build_preprocessor(
            bert, settings.template, normalize_unicode=normalize_unicode
        )
    return entity_markers.build_preprocessor(bert, normalize_unicode)


def check_training_set(settings: Settings, tokenizer: Tokenizer, dataset: Dataset) -> None:
    """Raises UserError if the tokenizer's vocabulary does not cover the training set's script."""
    if is_script_aware(settings):
        vocabulary_coverage.check_vocabulary_coverage(tokenizer, dataset.train)
