"""The settings that follow from `--pretrained`, `--language` and `--bert`."""

from collections.abc import Mapping
from typing import Any

from keml_tf.common.progress import log
from keml_tf.config.base import PairSettings, Settings
from keml_tf.config.crcnn import CrcnnSettings
from keml_tf.config.pretrained import PRETRAINED
from keml_tf.config.transformer import (
    KNOWLEDGE_STAGE_SETTINGS,
    TemplateSettings,
    TransformerSettings,
)
from keml_tf.errors import UserError

PRETRAINED_ADAPTER_RANK = 16
NEUTRAL_TEMPLATE = "{x} {sep} {y}"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
# XLM-RoBERTa is larger, but learns almost nothing within the presets' schedules.
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MINILM_LEARNING_RATE = 1e-4


def is_english(language: str) -> bool:
    """Returns whether a language tag is English, as an empty one is assumed to be."""
    return language.lower().replace("_", "-").partition("-")[0] in ("", "en", "eng", "english")


def get_implied_values(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values that `options` imply for other settings.

    Raises:
        UserError: `options` name bundled weights that do not fit the other settings.
    """
    values: dict[str, Any] = {}
    if isinstance(settings, PairSettings):
        values |= _get_pretrained_values(settings, options)
    if is_english(settings.language) and not is_english(options.get("language", "")):
        is_transformer = isinstance(settings, TransformerSettings)
        values["bert"] = MULTILINGUAL_MINILM if is_transformer else MULTILINGUAL_BERT
        if isinstance(settings, PairSettings):
            values["template"] = NEUTRAL_TEMPLATE
    bert = options.get("bert", values.get("bert", settings.bert))
    if isinstance(settings, TransformerSettings) and settings.preset != "small":
        values |= _get_rate_values(settings, bert)
    if isinstance(settings, CrcnnSettings) and bert != settings.bert:
        values["second_bert"] = ""  # it was chosen to complement the previous model
    return values


def _get_rate_values(settings: TransformerSettings, bert: str) -> dict[str, Any]:
    """Changes the rate if the encoder changes to or from the multilingual MiniLM."""
    if bert == settings.bert or MULTILINGUAL_MINILM not in (bert, settings.bert):
        return {}
    is_minilm = bert == MULTILINGUAL_MINILM
    rate = MINILM_LEARNING_RATE if is_minilm else TransformerSettings.encoder_learning_rate
    return {"encoder_learning_rate": rate}


def _get_pretrained_values(settings: PairSettings, options: Mapping[str, Any]) -> dict[str, Any]:
    name = options.get("pretrained", settings.pretrained)
    if name in PRETRAINED and (conflict := _find_conflict(settings, options, name)):
        if "pretrained" in options:
            raise UserError(f"--pretrained={name} does not fit {conflict}. Remove one of the two.")
        log.info("The bundled weights `%s` do not fit %s, and are not used.", name, conflict)
        name = "none"
    if name == settings.pretrained:
        return {}
    values: dict[str, Any] = {"pretrained": name}
    spec = PRETRAINED.get(name)
    if spec:
        values["bert"] = spec.bert
    if isinstance(settings, TemplateSettings):
        values["constant_tokens"] = spec.constant_tokens if spec else "none"
        values["adapter_rank"] = PRETRAINED_ADAPTER_RANK if spec else 0
    return values


def _find_conflict(settings: PairSettings, options: Mapping[str, Any], name: str) -> str | None:
    """Returns the flag that rules out the bundled weights `name`, if there is one."""
    spec, defaults = PRETRAINED[name], type(settings)
    if settings.model != spec.model:
        return f"--model={settings.model}"
    if options.get("bert", spec.bert) != spec.bert:
        return f"--bert={options['bert']}"
    if not is_english(options.get("language", settings.language)):
        return "another --language than en"
    # With a split by word, the weights would know the held-out words.
    required_values: dict[str, Any] = {"template": defaults.template, "split": "pair"}
    if isinstance(settings, TemplateSettings):
        required_values["lower_case"] = True
        if options.get("constant_tokens", spec.constant_tokens) != spec.constant_tokens:
            return f"--constant_tokens={options['constant_tokens']}"
        for setting_name in KNOWLEDGE_STAGE_SETTINGS:
            if setting_name in options:
                return f"--{setting_name}"
    for setting_name, required_value in required_values.items():
        value = options.get(setting_name, getattr(settings, setting_name))
        if value != required_value:
            return f"--{setting_name}={value}"
    return None
