"""Builds a job from a training request, and validates it before anything is written."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from keml_tf import config
from keml_tf.common import files
from keml_tf.data import datasets, model_files, sources
from keml_tf.data.datasets import Dataset
from keml_tf.data.sources import Source
from keml_tf.errors import UserError
from keml_tf.pipeline import language_check, presets, run_comparison
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs import lineage, manifest
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run

_PATH_SETTINGS = (*config.MODEL_SETTINGS, "kb", "word_vectors")


def build_job(request: TrainingRequest, stored_run: Run | None = None) -> Job:
    """Returns the job for `request`.

    A setting comes from the options, else from `stored_run`, else from the run to start from,
    else from the preset.

    Args:
        request: The training command.
        stored_run: The run that is already in the request's directory.

    Raises:
        UserError: An option or an input is invalid, or conflicts with a stage that has started.
    """
    source_run = None
    if request.start_from:
        source_run = manifest.load_run(Path(request.start_from).expanduser())
    base_run = stored_run or source_run
    for existing_run in (stored_run, source_run):
        if existing_run and existing_run.is_export:
            raise UserError(
                f"{existing_run.directory} is an exported run, which only predicts and evaluates "
                "examples that you give it. Train with the original run."
            )

    options = {name: _normalize_option(name, value) for name, value in request.options.items()}
    runtime_values = _select_fields(config.RuntimeOptions, options)
    runtime_options = config.RuntimeOptions(**runtime_values)
    options = {name: value for name, value in options.items() if name not in runtime_values}
    if stored_run and options.get("precision") == "auto":
        del options["precision"]  # auto accepts the choice that the run has made

    source = _choose_source(request, base_run)
    data_dir = base_run.data_dir if base_run else None
    if request.data_dir:
        data_dir = str(files.resolve_path(request.data_dir))
    base_values = dataclasses.asdict(base_run.settings) if base_run else {}
    data_settings = config.DataSettings(
        **_select_fields(config.DataSettings, base_values | dict(options))
    )
    if source_run and not stored_run and request.source is not None:
        if isinstance(source, Iterator):
            source = list(source)  # it may be read twice
        data_settings = _choose_reader_version(source_run, source, data_settings, data_dir)
    dataset = datasets.load_dataset(source, data_settings, data_dir)

    preset = options.get("preset") or base_values.get("preset")
    preset = preset or presets.choose_preset(dataset, request.model, request.last_stage, options)
    default_settings = presets.build_default_settings(preset, dataset)
    settings = _build_settings(request, options, base_run, default_settings, data_settings)
    _validate_settings(settings, dataset, request.last_stage)
    if base_run is None:
        language_check.require_declared_language(settings, dataset)

    checksums = dataset.compute_checksums()
    if settings.metric != "auto":
        dataset = dataclasses.replace(dataset, metric=settings.metric)
    elif base_run and checksums.items() <= base_run.inputs.items():
        dataset = dataclasses.replace(dataset, metric=base_run.metric)
    run = Run(
        directory=request.run_directory,
        settings=settings,
        dataset=dataset.benchmark or _get_source_path(source),
        data_dir=data_dir,
        labels=list(dataset.labels),
        none_label=dataset.none_label,
        metric=dataset.metric,
        inputs=checksums,
        column_names=dict(dataset.columns),
    )
    run.bert_revision = _choose_revision(settings, base_run)
    job = Job(run, dataset, default_settings, runtime_options, source_run)
    _record_input_files(job, base_run, request.last_stage)
    if stored_run:
        run_comparison.require_compatible_run(stored_run, run)
        run.stages = dict(stored_run.stages)
    if source_run:
        job.copied_stages = run_comparison.find_reusable_stages(source_run, run)
    return job


def _normalize_option(name: str, value: Any) -> Any:
    """Makes paths absolute, so that a later command finds them from any working directory."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if name.endswith("_column") and isinstance(value, int):
        return str(value)
    if name not in _PATH_SETTINGS or not value or not isinstance(value, str):
        return value
    is_hub_name = name in config.MODEL_SETTINGS and not Path(value).expanduser().exists()
    return value if is_hub_name else str(files.resolve_path(value))


def _select_fields(settings_class: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(settings_class)]
    return {name: values[name] for name in names if name in values}


def _choose_source(request: TrainingRequest, base_run: Run | None) -> Source:
    if request.source is not None:
        return request.source
    if base_run is None:
        return config.DEFAULT_DATASET
    if base_run.dataset is None:
        raise UserError(
            f"{base_run.directory} was started with --taxonomy or with examples passed in Python. "
            "Pass that input again."
        )
    return base_run.dataset


def _choose_reader_version(
    source_run: Run, source: Source, data_settings: config.DataSettings, data_dir: str | None
) -> config.DataSettings:
    """Keeps an earlier reader version only where it reproduces the splits of `source_run`."""
    current_version = config.DataSettings.reader_version
    if data_settings.reader_version == current_version:
        return data_settings
    if lineage.reload_dataset(source_run, source, data_settings, data_dir):
        return data_settings
    return dataclasses.replace(data_settings, reader_version=current_version)


def _choose_revision(settings: config.Settings, base_run: Run | None) -> str:
    """Returns the commit of `settings.bert` that the run is tied to, or "" if there is none yet."""
    if base_run and base_run.settings.bert == settings.bert and base_run.bert_revision:
        return base_run.bert_revision
    spec = config.PRETRAINED.get(getattr(settings, "pretrained", "none"))
    return spec.revision if spec else ""


def _get_source_path(source: Source) -> str | None:
    return str(files.resolve_path(str(source))) if sources.is_file(source) else None


def _build_settings(
    request: TrainingRequest,
    options: Mapping[str, Any],
    base_run: Run | None,
    default_settings: config.Settings,
    data_settings: config.DataSettings,
) -> config.Settings:
    """Applies `options` to the base run's settings or, under another preset, to its defaults."""
    settings = default_settings
    if base_run and base_run.settings.preset == default_settings.preset:
        settings = base_run.settings
    settings = dataclasses.replace(settings, **dataclasses.asdict(data_settings))
    model = request.model or settings.model
    if model != default_settings.model:
        message = (
            f"The data set holds {default_settings.kind}, which under "
            f"--preset={default_settings.preset} need --model={default_settings.model}, not {model}"
        )
        if base_run:
            message += f" as in {base_run.directory}. Use a new --run_dir"
        raise UserError(f"{message}.")
    return config.override_settings(
        settings, _get_encoder_options(settings, options) | dict(options)
    )


def _get_encoder_options(settings: config.Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the attention pattern that another run's encoder, given as `bert`, has learned."""
    run_directory = Path(options.get("bert") or "").parent
    is_run = run_directory.is_absolute() and (run_directory / manifest.MANIFEST).exists()
    if not is_run or not isinstance(settings, config.TemplateSettings):
        return {}
    source_settings = manifest.load_run(run_directory).settings
    if getattr(source_settings, "template", None) != options.get("template", settings.template):
        return {}
    return {"constant_tokens": getattr(source_settings, "constant_tokens", "none")}


def _validate_settings(settings: config.Settings, dataset: Dataset, last_stage: str) -> None:
    has_srr_cells = isinstance(settings, config.KemlSettings) and settings.system != "lkb-bert"
    relation_count = len(dataset.relation_ids)
    if has_srr_cells and relation_count > config.MAX_SRR_CELL_COUNT:
        raise UserError(
            f"KEML has an SRR cell for each relation, at most {config.MAX_SRR_CELL_COUNT}, but the "
            f"data set has {relation_count} relations. Use --system=lkb-bert, which has no cells."
        )
    if last_stage not in settings.stages:
        raise UserError(
            f"This run has no stage {last_stage}, only {', '.join(settings.stages)}. "
            "Change --stage, or --preset or --system."
        )


def _record_input_files(job: Job, base_run: Run | None, last_stage: str) -> None:
    """Adds the checksums of the files that settings name, and the hub's revision, to the run."""
    run = job.run
    for name, stage in job.settings.input_files.items():
        location = getattr(job.settings, name)
        is_consumed = (
            base_run is not None
            and stage in base_run.stages
            and getattr(base_run.settings, name, None) == location
        )
        if base_run and is_consumed and not Path(location).exists():
            run.inputs[name] = base_run.inputs[name]  # only a finished stage needed the file
        elif name == "bert":
            # Stage kb alone needs no download.
            if last_stage != "kb" or (base_run and name in base_run.inputs):
                run.inputs[name] = job.bert.compute_checksum()
                run.bert_revision = job.bert.revision
        elif name in config.MODEL_SETTINGS:
            run.inputs[name] = model_files.fetch_model(location).compute_checksum()
        elif Path(location).is_file():
            run.inputs[name] = files.compute_checksum(Path(location))
        else:
            raise UserError(f"--{name}: {location} is not a file. Check the path.")
