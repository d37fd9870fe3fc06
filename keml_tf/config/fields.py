"""Declares, inspects and validates the dataclass fields that hold settings."""

import dataclasses
import math
import typing
from typing import Any

from keml_tf.errors import UserError


def setting(
    default: Any,
    stage: str,
    description: str,
    *,
    minimum: float = 0,
    below: float = math.inf,
    is_option: bool = True,
) -> Any:
    """Declares a setting, like `dataclasses.field`. A `Literal` annotation lists its choices.

    Args:
        default: The default value, whose type is the setting's type.
        stage: The first stage whose result depends on the setting.
        description: The text in `--help`.
        minimum: The inclusive lower bound of a number.
        below: The exclusive upper bound of a number.
        is_option: False for a value that a run records but that users cannot set.
    """
    metadata = {
        "stage": stage,
        "help": description,
        "range": (minimum, below),
        "is_option": is_option,
    }
    return dataclasses.field(default=default, metadata=metadata)


def redeclare_setting(base_class: Any, name: str, default: Any) -> Any:
    """Declares the setting `name` of `base_class` again, with another default."""
    fields = {field.name: field for field in dataclasses.fields(base_class)}
    return dataclasses.field(default=default, metadata=fields[name].metadata)


def get_option_fields(settings: Any) -> list[dataclasses.Field]:
    """Returns the fields of a settings class or instance that users can set."""
    return [field for field in dataclasses.fields(settings) if field.metadata["is_option"]]


def get_choices(annotation: Any) -> tuple[str, ...]:
    """Returns the values of a `Literal` annotation or its alias, and () for any other type."""
    if isinstance(annotation, typing.TypeAliasType):
        return get_choices(annotation.__value__)
    if typing.get_origin(annotation) is not typing.Literal:
        return ()
    return typing.get_args(annotation)


def find_differing_fields(old: Any, new: Any) -> list[dataclasses.Field]:
    """Returns the fields in which two settings of one model differ."""
    return [
        field
        for field in dataclasses.fields(new)
        if getattr(old, field.name) != getattr(new, field.name)
    ]


def validate_fields(settings: Any) -> None:
    """Raises `UserError` for the first value with a wrong type, choice or range."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        violation = _find_violated_constraint(field, value)
        if violation:
            raise UserError(f"--{field.name} must be {violation}, not {value!r}.")


def _find_violated_constraint(field: dataclasses.Field, value: Any) -> str | None:
    value_type = type(field.default)
    accepted_types = (int, float) if value_type is float else value_type
    if not isinstance(value, accepted_types):
        return f"of type {value_type.__name__}"
    choices = get_choices(field.type)
    if choices and value not in choices:
        return "one of " + ", ".join(choices)
    minimum, below = field.metadata["range"]
    if value_type in (int, float) and not minimum <= value < below:
        if below == math.inf:
            return f"at least {minimum}"
        return f"at least {minimum} and below {below}"
    return None
