"""The text of `--help`."""

import dataclasses
import textwrap
from collections.abc import Sequence

from keml_tf import config
from keml_tf.cli.flags import COMMAND_FLAGS
from keml_tf.config import fields

_LINE_WIDTH = 100
_INDENT = " " * 6
_USAGE = """\
Classifies how two terms are related, as a word pair or as two entities in a sentence.

  keml-tf --stage=predict --pretrained=base --input=pairs.csv
  keml-tf --stage=place --taxonomy=thesaurus.ttl --input=terms.txt --output=review.html
  keml-tf --dataset=my_pairs.csv --run_dir=runs/mine
  keml-tf --stage=predict --run_dir=runs/mine --input=new_pairs.csv
  keml-tf --stage=score --gold=test.tsv --input=predictions.tsv

--preset=paper trains --model=keml or crcnn; the other presets train --model=template or markers.
The defaults shown are those of paper and fast. A data set may have its own; see run.json."""


def format_help() -> str:
    """Returns the usage, the commands' flags, and each model's settings with their defaults."""
    lines = [_USAGE, "", "Commands:"]
    for name, flag in COMMAND_FLAGS.items():
        lines.append(_format_entry(name, flag.choices, flag.description))
    shared_fields = fields.get_option_fields(config.Settings)
    shared_defaults = {(field.name, field.default) for field in shared_fields}
    lines += _format_section("Training", fields.get_option_fields(config.RuntimeOptions))
    lines += _format_section("All models", shared_fields)
    for model, settings_class in config.MODELS.items():
        model_fields = [
            field
            for field in fields.get_option_fields(settings_class)
            if (field.name, field.default) not in shared_defaults
        ]
        lines += _format_section(f"--model={model}", model_fields)
    return "\n".join(lines)


def _format_section(title: str, section_fields: Sequence[dataclasses.Field]) -> list[str]:
    lines = ["", f"{title}:"]
    for field in section_fields:
        choices = fields.get_choices(field.type)
        lines.append(
            _format_entry(f"{field.name}={field.default}", choices, field.metadata["help"])
        )
    return lines


def _format_entry(name: str, choices: Sequence[str], description: str) -> str:
    if choices:
        description = f"<{'|'.join(choices)}>: {description}"
    text = textwrap.fill(
        description, _LINE_WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT
    )
    return f"  --{name}\n{text}"
