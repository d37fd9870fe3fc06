"""Runs the stages that a run still lacks."""

import dataclasses
import functools
import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from keml_tf import config
from keml_tf.common import cluster, rendezvous, signals, tensorflow_import
from keml_tf.common.progress import log
from keml_tf.data import knowledge_base
from keml_tf.pipeline import job_builder, taxonomy_source, time_estimate
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs import lineage, locking, manifest, pretrained, stage_files
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run


def run_stages(request: TrainingRequest) -> Run:
    """Trains up to and including `request.last_stage`, reusing finished stages.

    Raises:
        UserError: The request is invalid, or another process is training in the run directory.
    """
    is_chief = cluster.is_chief()  # validates TF_CONFIG before any slow work
    stored_run = manifest.find_run(request.run_directory)
    job = job_builder.build_job(taxonomy_source.resolve_taxonomy(request), stored_run)
    run = job.run
    stages = job.settings.stages
    requested_stages = stages[: stages.index(request.last_stage) + 1]
    new_stages = [s for s in requested_stages if s not in (*run.stages, *job.copied_stages)]
    triples = None
    if "kb" in new_stages:  # before anything is written, since it validates options and files
        triples = knowledge_base.build_knowledge_base(job.dataset, job.settings, run.data_dir)
    for stage in run.stages:
        run.verify_stage(stage)

    # Every worker reads the run before the chief changes it.
    _wait_for_all_workers(_describe_job(job, requested_stages))
    if not is_chief:
        _log_job(job, new_stages)
        for stage in requested_stages:
            if stage in new_stages and stage != "kb":
                _run_model_stage(job, stage)
            _wait_for_all_workers()
        return run

    with locking.lock_run(run.directory):
        if manifest.find_run(run.directory) != stored_run:
            raise locking.build_busy_error(run.directory)
        _log_job(job, new_stages)
        if new_stages or _has_changed(run, stored_run):
            run.save()
        stage_files.remove_temporary_files(run)
        for stage in requested_stages:
            _complete_stage(job, stage, triples)
            _wait_for_all_workers()
    return run


def _has_changed(run: Run, stored_run: Run | None) -> bool:
    """Ignores what an earlier format lacks, so that reusing its run rewrites nothing."""
    if stored_run is None:
        return True
    return stored_run != dataclasses.replace(run, column_names=stored_run.column_names)


def _complete_stage(job: Job, stage: str, triples: pd.DataFrame | None) -> None:
    if stage in job.run.stages:
        log.info("Stage %s is done already.", stage)
    elif job.source_run and stage in job.copied_stages:
        stage_files.copy_stage(job.source_run, job.run, stage)
        log.info("Stage %s is copied from %s.", stage, job.source_run.directory)
    else:
        log.info("Stage %s", stage)
        execute = functools.partial(_execute_stage, job, stage, triples)
        stage_files.run_stage(job.run, stage, execute)


def _execute_stage(job: Job, stage: str, triples: pd.DataFrame | None) -> Mapping[str, Any] | None:
    if stage == "kb":
        assert triples is not None
        directory = job.run.directory
        metadata: dict[str, Any] = knowledge_base.write_knowledge_base(
            triples, job.settings, directory
        )
        if job.settings.uses_pretrained:
            metadata |= pretrained.copy_weights(job.settings.pretrained, directory / "kb")
        return metadata
    stage_metadata = _run_model_stage(job, stage)
    lineage.record_learned_examples(job, stage)
    return stage_metadata


def _run_model_stage(job: Job, stage_name: str) -> Mapping[str, Any] | None:
    tensorflow_import.import_tensorflow()
    from keml_tf.models.registry import MODEL_FAMILIES
    from keml_tf.runtime import devices, error_translation

    stage = MODEL_FAMILIES[job.settings.model].stages[stage_name]
    with error_translation.translate_resource_errors(job.run.directory):
        if stage.on_all_workers:
            with error_translation.translate_worker_errors(), devices.get_strategy().scope():
                return stage.run(job)
        if cluster.is_chief():
            return stage.run(job)
    return None


def _wait_for_all_workers(description: object = None) -> None:
    if cluster.get_worker_count() == 1:
        return
    rendezvous.wait_until_workers_start()
    tensorflow_import.import_tensorflow()
    from keml_tf.runtime import devices

    with signals.terminate_on_signals():
        devices.wait_for_all_workers(description)


def _describe_job(job: Job, requested_stages: tuple[str, ...]) -> object:
    """Returns what all workers must agree on. Inputs count by checksum, not by path."""
    return (
        dataclasses.asdict(job.settings) | job.run.inputs,
        job.runtime_options.accumulation,
        requested_stages,
        list(job.run.stages),
        job.copied_stages,
    )


def _log_job(job: Job, new_stages: list[str]) -> None:
    settings = job.settings
    flags = [f"--model={settings.model}", f"--preset={settings.preset}"]
    for field in config.find_differing_fields(job.default_settings, settings):
        if field.metadata["is_option"]:
            flags.append(f"--{field.name}={shlex.quote(str(getattr(settings, field.name)))}")
    log.info("Run %s: %s", job.run.directory, " ".join(flags))
    if new_stages:
        log.info("%s", job.dataset.describe())
    if set(new_stages) - {"kb"}:
        tensorflow_import.import_tensorflow()
        from keml_tf.runtime import devices, hardware

        devices.log_device_info(settings.compute_precision)
        if "encoder" in new_stages or not job.run.stages:
            rate = hardware.measure_multiplication_rate(settings.compute_precision)
            seconds = time_estimate.estimate_seconds(job, new_stages, rate)
            log.info("Estimated time: %s", time_estimate.format_duration(seconds))
