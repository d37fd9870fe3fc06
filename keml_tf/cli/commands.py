"""A typed command for each `--stage`. A command's fields are the flags that it accepts."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from keml_tf import config
from keml_tf.cli import standard_input
from keml_tf.config.registry import OPTION_FIELDS
from keml_tf.errors import UserError

TRAINING_STAGES = (*config.STAGES, "all")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Command:
    """The base of all commands."""

    data_dir: str | None = None  # accepted everywhere, since scripts pass it to every command


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunCommand(Command):
    """A command on a run, which is named by its directory or its data set."""

    run_dir: str | None = None
    dataset: str | None = None
    model: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainCommand(RunCommand):
    """Trains up to and including `last_stage`."""

    last_stage: str
    options: Mapping[str, Any]  # the flags that `keml_tf.config` declares
    start_from: str | None = None
    taxonomy: str | None = None
    seeds: tuple[int, ...] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelCommand(RunCommand):
    """A command that applies a trained model."""

    pretrained: str | None = None
    precision: config.Precision | None = None
    output: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputCommand(Command):
    """A command that reads a file, or standard input."""

    input: str = "-"
    label_column: str = ""
    encoding: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExamplesCommand(ModelCommand, InputCommand):
    """A command that applies a trained model to examples."""

    x_column: str = ""
    y_column: str = ""
    text_column: str = ""
    skip_invalid_rows: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictCommand(ExamplesCommand):
    """Labels examples."""

    all_scores: bool = False
    top_k: int = 1
    threshold: float = 0.0
    shard: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateCommand(ExamplesCommand):
    """Scores a trained model on labelled examples."""

    metric: config.Metric = "auto"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportCommand(ModelCommand):
    """Writes a trained model for use elsewhere."""

    format: Literal["saved_model", "model_garden", "run"] = "saved_model"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreCommand(InputCommand):
    """Compares a file of predictions with a file of gold labels."""

    gold: str | None = None
    baseline: str | None = None
    metric: config.Metric = "auto"
    none_label: str = ""
    output: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaxonomyCommand(Command):
    """A command that reads a taxonomy or a list of terms."""

    language: str | None = None
    encoding: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaxonomyModelCommand(TaxonomyCommand, ModelCommand):
    """A taxonomy command that applies a model, which is a bundled one by default."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlaceCommand(TaxonomyModelCommand):
    """Ranks parents for new terms."""

    taxonomy: str | None = None
    input: str = "-"
    top_k: int = 5


@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditCommand(TaxonomyModelCommand):
    """Lists a taxonomy's links, the most suspect first."""

    taxonomy: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class InduceCommand(TaxonomyModelCommand):
    """Builds a taxonomy from terms."""

    input: str = "-"
    root: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ApplyCommand(TaxonomyCommand):
    """Applies the decisions from a review page to a taxonomy."""

    taxonomy: str | None = None
    input: str = "-"
    output: str | None = None


# The stages that do not train. `evaluate` is also the last training stage.
COMMANDS: dict[str, type[Command]] = {
    "predict": PredictCommand,
    "evaluate": EvaluateCommand,
    "export": ExportCommand,
    "score": ScoreCommand,
    "place": PlaceCommand,
    "audit": AuditCommand,
    "induce": InduceCommand,
    "apply": ApplyCommand,
}


def build_command(flag_values: Mapping[str, Any]) -> Command:
    """Returns the command for the flags that the user gave.

    Raises:
        UserError: A flag has no effect with the stage.
    """
    stage = flag_values.get("stage", "all")
    values = {name: value for name, value in flag_values.items() if name != "stage"}
    command_class = _choose_command_class(stage, values)
    if command_class is TrainCommand:
        options = {name: value for name, value in values.items() if name in OPTION_FIELDS}
        values = {name: value for name, value in values.items() if name not in options}
        values |= {"last_stage": "evaluate" if stage == "all" else stage, "options": options}
    unused_names = sorted(values.keys() - _get_field_names(command_class))
    if unused_names:
        cause = f"--stage={stage}"
        if command_class is EvaluateCommand:
            cause += " and --input"
        raise UserError(f"--{unused_names[0]} has no effect with {cause}. Remove one of them.")
    return command_class(**values)


def _choose_command_class(stage: str, values: Mapping[str, Any]) -> type[Command]:
    if stage == "evaluate":
        if "input" in values:
            return EvaluateCommand
        # With a training flag, standard input is left alone: it may belong to a shell's loop.
        has_training_flag = not values.keys() <= _get_field_names(EvaluateCommand)
        is_bundled_model = "pretrained" in values and "run_dir" not in values
        if not has_training_flag and (is_bundled_model or standard_input.has_piped_data()):
            return EvaluateCommand
    return TrainCommand if stage in TRAINING_STAGES else COMMANDS[stage]


def _get_field_names(command_class: type[Command]) -> set[str]:
    return {field.name for field in dataclasses.fields(command_class)}
