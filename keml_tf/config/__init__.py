"""Typed, frozen settings. The command line's flags and help are generated from their fields."""

from keml_tf.config.base import (
    DEFAULT_DATASET,
    LINK_LABELS,
    MODEL_SETTINGS,
    STAGES,
    DataSettings,
    ExampleKind,
    Metric,
    PairSettings,
    Precision,
    Preset,
    Settings,
    are_link_labels,
)
from keml_tf.config.crcnn import CrcnnSettings
from keml_tf.config.fields import find_differing_fields
from keml_tf.config.keml import MAX_SRR_CELL_COUNT, KemlSettings
from keml_tf.config.overrides import override_settings
from keml_tf.config.pretrained import PRETRAINED
from keml_tf.config.registry import MODELS
from keml_tf.config.runtime_options import RuntimeOptions
from keml_tf.config.transformer import MarkerSettings, TemplateSettings, TransformerSettings

__all__ = [
    "DEFAULT_DATASET",
    "LINK_LABELS",
    "MAX_SRR_CELL_COUNT",
    "MODELS",
    "MODEL_SETTINGS",
    "PRETRAINED",
    "STAGES",
    "CrcnnSettings",
    "DataSettings",
    "ExampleKind",
    "KemlSettings",
    "MarkerSettings",
    "Metric",
    "PairSettings",
    "Precision",
    "Preset",
    "RuntimeOptions",
    "Settings",
    "TemplateSettings",
    "TransformerSettings",
    "are_link_labels",
    "find_differing_fields",
    "override_settings",
]
