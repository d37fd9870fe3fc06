"""The settings class of each model, and the options that they define."""

import dataclasses

from keml_tf.config.base import Settings
from keml_tf.config.crcnn import CrcnnSettings
from keml_tf.config.fields import get_option_fields
from keml_tf.config.keml import KemlSettings
from keml_tf.config.runtime_options import RuntimeOptions
from keml_tf.config.transformer import MarkerSettings, TemplateSettings

MODELS: dict[str, type[Settings]] = {
    settings_class.model: settings_class
    for settings_class in (KemlSettings, CrcnnSettings, TemplateSettings, MarkerSettings)
}

# Every training option by name. Models that share a name agree on its type.
OPTION_FIELDS: dict[str, dataclasses.Field] = {
    field.name: field
    for settings_class in (RuntimeOptions, *MODELS.values())
    for field in get_option_fields(settings_class)
}
