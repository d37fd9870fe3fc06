"""Compares two runs, to find the stages that one can keep from the other."""

from typing import NamedTuple

from keml_tf import config
from keml_tf.errors import UserError
from keml_tf.runs.manifest import Run


class _Difference(NamedTuple):
    description: str
    first_stage: str  # the first stage whose result it changes


def find_reusable_stages(source_run: Run, run: Run) -> tuple[str, ...]:
    """Returns the finished stages of `source_run` that are valid for `run`, which lacks them."""
    reusable_stages = []
    invalid_stages = {difference.first_stage for difference in _find_differences(source_run, run)}
    for stage in config.STAGES:
        if stage in invalid_stages:
            break
        if stage in source_run.stages and stage not in run.stages:
            reusable_stages.append(stage)
    return tuple(reusable_stages)


def require_compatible_run(stored_run: Run, run: Run) -> None:
    """Raises `UserError` if `run` differs in a way that affects a stage that has started."""
    for difference in _find_differences(stored_run, run):
        for stage in config.STAGES[config.STAGES.index(difference.first_stage) :]:
            if stage in stored_run.stages or stored_run.list_checkpoint_files(stage):
                raise UserError(
                    f"Stage {stage} of {stored_run.directory} ran with {difference.description}. "
                    f"Use a new --run_dir; add --start_from={stored_run.directory} to copy its "
                    "settings and the stages that are still valid."
                )


def _find_differences(old_run: Run, new_run: Run) -> list[_Difference]:
    old_settings, new_settings = old_run.settings, new_run.settings
    if old_settings.model != new_settings.model:
        description = f"--preset={old_settings.preset} --model={old_settings.model}"
        return [_Difference(description, config.STAGES[0])]
    input_names = old_run.inputs.keys() & new_run.inputs.keys()
    differences = []
    for field in config.find_differing_fields(old_settings, new_settings):
        if field.name in input_names:
            continue  # an input may move, as long as its content is the same
        old_value = getattr(old_settings, field.name)
        new_value = getattr(new_settings, field.name)
        if field.name == "metric":  # "auto" equals the metric that it resolves to
            old_value, new_value = old_run.metric, new_run.metric
        if old_value != new_value:
            description = f"--{field.name}={old_value}, not {new_value}"
            differences.append(_Difference(description, field.metadata["stage"]))
    for name in sorted(input_names):
        if old_run.inputs[name] == new_run.inputs[name]:
            continue
        if name in new_settings.input_files:
            differences.append(_Difference(f"another --{name}", new_settings.input_files[name]))
        else:
            differences.append(_Difference(f"other {name} examples", config.STAGES[0]))
    return differences
