"""Applies users' options to settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from keml_tf.config import encoder_choice
from keml_tf.config.base import Settings
from keml_tf.config.registry import MODELS
from keml_tf.errors import UserError

# The defaults that one choice of a setting brings for other settings.
_IMPLIED_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    ("loss", "softmax"): {"units": 400},
    ("recipe", "published"): {
        "optimizer": "sgd",
        "learning_rate": 0.025,
        "batch_size": 1,
        "epochs": 15,
        "tune_vectors": True,
        "word_dropout": 0.0,
        "dropout": 0.0,
        "weight_averaging": 0.0,
    },
}


def override_settings[S: Settings](settings: S, options: Mapping[str, Any]) -> S:
    """Returns `settings` with `options` and the defaults that they imply.

    Raises:
        UserError: An option is invalid, belongs to another model, or would have no effect.
    """
    current_values = dataclasses.asdict(settings)
    for name in options:
        if name not in current_values:
            raise UserError(
                f"--{name} is not a setting of --model={settings.model}, which "
                f"--preset={settings.preset} trains on this data set. "
                + _suggest_remedy(settings, name)
            )
    implied_values = _get_implied_values(settings, options)
    implied_values |= encoder_choice.get_implied_values(settings, options)
    result = dataclasses.replace(settings, **(implied_values | dict(options)))
    for name, cause in result.get_unused_settings().items():
        if name in options:
            raise UserError(f"--{name} has no effect with {cause}. Remove one of the two.")
    return result


def _get_implied_values(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    changed_names = {name for name, value in options.items() if value != getattr(settings, name)}
    implied_values: dict[str, Any] = {}
    for (name, choice), values in _IMPLIED_DEFAULTS.items():
        if name not in changed_names:
            continue
        if options[name] == choice:
            implied_values |= values
        else:
            implied_values |= {key: getattr(type(settings), key) for key in values}
    if "batch_size" in changed_names and hasattr(settings, "rate_factor"):
        implied_values["rate_factor"] = 1.0  # the factor was chosen for the previous batch size
    return implied_values


def _suggest_remedy(settings: Settings, name: str) -> str:
    for settings_class in MODELS.values():
        if settings_class.kind == settings.kind and hasattr(settings_class, name):
            return (
                f"Remove it, or add --preset={settings_class.preset} to train "
                f"--model={settings_class.model}."
            )
    return "Remove it."
