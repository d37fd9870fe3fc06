"""Defines and parses the flags: those of the commands, and one for each setting."""

import dataclasses
import difflib
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from keml_tf import config
from keml_tf.cli import commands
from keml_tf.config import fields
from keml_tf.config.registry import OPTION_FIELDS
from keml_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class CommandFlag:
    """A flag that is not a setting."""

    description: str
    value_type: type = str
    choices: Sequence[str] = ()


COMMAND_FLAGS = {
    "stage": CommandFlag(
        "What to do; all by default. A training stage first runs those that the run lacks.",
        choices=list(dict.fromkeys([*commands.TRAINING_STAGES, *commands.COMMANDS])),
    ),
    "dataset": CommandFlag(
        "wordnet (bundled, the default), khn, bless, root09, evalution, cogalex, "
        "cogalex6-en (-de, -zh, -it), semeval, or "
        "your own file or directory (train.*, optional val.* and test.*)."
    ),
    "taxonomy": CommandFlag(
        "SKOS, OBO, or a table with the columns child and parent, for place, audit and apply. "
        "With a training stage, it is the data set."
    ),
    "root": CommandFlag("For induce: the top concept; by default the most general term."),
    "model": CommandFlag("By default the preset's for the data set.", choices=list(config.MODELS)),
    "run_dir": CommandFlag("The run's directory; checkpoints/<dataset> by default."),
    "start_from": CommandFlag("Another run, whose settings and still valid stages are copied."),
    "seeds": CommandFlag(
        "0,1,2 trains a run for each seed under --run_dir, and prints their mean and spread."
    ),
    "data_dir": CommandFlag("The benchmarks' directory; by default $KEML_DATA_DIR, or a cache."),
    "input": CommandFlag(
        "Examples for predict or evaluate, predictions for score, terms for place or induce, or "
        "decisions for apply; by default standard input."
    ),
    "output": CommandFlag(
        "A new file (.tsv, .jsonl, .csv, .xlsx; .json for scores; .html to review suggestions; "
        ".ttl and others for SKOS) or, for export, directory."
    ),
    "format": CommandFlag(
        "For export. run holds only the files that prediction needs, and none of your examples.",
        choices=fields.get_choices(commands.ExportCommand.__annotations__["format"]),
    ),
    "gold": CommandFlag("For score: the file with the gold labels."),
    "baseline": CommandFlag("For score: other predictions, to compare by a paired bootstrap."),
    "shard": CommandFlag("For predict: 2/8 labels only the second of every eight examples."),
    "all_scores": CommandFlag("For predict: add each label's score.", bool),
    "top_k": CommandFlag(
        "The number of labels (predict) or of parents (place) for each input.", int
    ),
    "threshold": CommandFlag("For predict: show no label whose score is lower.", float),
}
_DEFINE_FUNCTIONS: dict[type, Callable[..., object]] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
}


def parse_flags(arguments: Sequence[str]) -> dict[str, Any]:
    """Returns the value of each flag in `arguments`, by name.

    Raises:
        UserError: A flag is unknown, repeated or has an invalid value.
    """
    flag_values = _define_flags()
    try:
        positional_arguments = flag_values(["keml-tf", *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        close_names = difflib.get_close_matches(error.flagname, list(flag_values), n=1)
        remedy = f"Did you mean --{close_names[0]}?" if close_names else "See --help."
        raise UserError(f"There is no flag --{error.flagname}. {remedy}") from error
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')}. See --help.") from error
    if positional_arguments:
        raise UserError(
            f"{positional_arguments[0]!r} is not a flag. Write flags as --name=value; see --help."
        )
    values: dict[str, Any] = {}
    for name in flag_values:
        flag = flag_values[name]
        if flag.present > 1:
            raise UserError(f"--{name} is given {flag.present} times. Give it once.")
        if flag.present:
            values[name] = flag.value
    if "seeds" in values:
        values["seeds"] = _parse_seeds(values["seeds"])
    if "metric" in values:
        config.Settings(metric=values["metric"])  # validates the name
    return values


def _parse_seeds(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(seed) for seed in text.split(","))
    except ValueError as error:
        raise UserError(f"--seeds must be integers such as 0,1,2, not {text!r}.") from error


def _define_flags() -> flags.FlagValues:
    """Returns a new registry, since TensorFlow's modules add flags to absl's global one."""
    flag_values = flags.FlagValues()
    for name, flag in COMMAND_FLAGS.items():
        if flag.choices:
            flags.DEFINE_enum(name, None, flag.choices, flag.description, flag_values=flag_values)
        else:
            define = _DEFINE_FUNCTIONS[flag.value_type]
            define(name, None, flag.description, flag_values=flag_values)
    for name, field in OPTION_FIELDS.items():
        define = _DEFINE_FUNCTIONS[type(field.default)]
        define(name, None, field.metadata["help"], flag_values=flag_values)
    return flag_values
