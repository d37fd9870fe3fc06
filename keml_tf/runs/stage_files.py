"""Records, copies and cleans up the files of a run's stages."""

import contextlib
import json
import shutil
import time
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from keml_tf import config
from keml_tf.common import files
from keml_tf.runs.manifest import CHECKPOINTS, Run, StageRecord

# Each stage owns the directory of its name, and these files.
_TOP_LEVEL_FILES = {"kb": ["kb.tsv"], "evaluate": ["metrics.json", "predictions.tsv"]}


def run_stage(run: Run, stage: str, execute: Callable[[], Mapping[str, Any] | None]) -> None:
    """Calls `execute`, then records `stage` as finished, with the metadata that it returned."""
    if not run.list_checkpoint_files(stage):
        shutil.rmtree(run.tensorboard / stage, ignore_errors=True)  # from an abandoned attempt
    start_time = time.monotonic() - _restart_timer(run, stage)
    stage_metadata = execute() or {}
    paths = [run.directory / name for name in _TOP_LEVEL_FILES.get(stage, [])]
    for path in sorted((run.directory / stage).glob("[!.]*")):
        paths += sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    checksums = {
        path.relative_to(run.directory).as_posix(): files.compute_checksum(path) for path in paths
    }
    seconds = round(time.monotonic() - start_time, 1)
    record = {**stage_metadata, "seconds": seconds, "files": checksums}
    run.stages[stage] = typing.cast(StageRecord, record)
    run.save()
    remove_temporary_files(run)


def copy_stage(source_run: Run, run: Run, stage: str) -> None:
    """Copies the finished `stage` from `source_run` into `run`."""
    source_run.verify_stage(stage)
    for name in source_run.stages[stage]["files"]:
        files.copy_file(source_run.directory / name, run.directory / name)
    if (source_run.tensorboard / stage).is_dir():
        shutil.copytree(source_run.tensorboard / stage, run.tensorboard / stage, dirs_exist_ok=True)
    run.stages[stage] = source_run.stages[stage]
    run.save()


def remove_temporary_files(run: Run) -> None:
    """Removes the checkpoints of finished stages, and partially written files."""
    for stage in run.stages:
        shutil.rmtree(run.get_checkpoint_directory(stage), ignore_errors=True)
    for stage in config.STAGES:
        if not run.list_checkpoint_files(stage):
            _get_timer_path(run, stage).unlink(missing_ok=True)
        stage_directory = run.directory / stage
        for directory in (stage_directory, *stage_directory.glob("[!.]*/")):
            files.remove_partial_files(directory)
    files.remove_partial_files(run.directory)
    files.remove_partial_files(run.directory / CHECKPOINTS)
    with contextlib.suppress(OSError):
        (run.directory / CHECKPOINTS).rmdir()


def _get_timer_path(run: Run, stage: str) -> Path:
    """Returns the file that each attempt writes at its start, with earlier attempts' seconds."""
    return run.get_checkpoint_directory(stage).with_suffix(".seconds")


def _restart_timer(run: Run, stage: str) -> float:
    """Returns the seconds that earlier attempts took to reach the last checkpoint."""
    timer_path = _get_timer_path(run, stage)
    checkpoint_files = run.list_checkpoint_files(stage)
    seconds = 0.0
    if checkpoint_files and timer_path.exists():
        checkpoint_time = max(path.stat().st_mtime for path in checkpoint_files)
        last_attempt_seconds = max(0, checkpoint_time - timer_path.stat().st_mtime)
        seconds = json.loads(timer_path.read_bytes()) + last_attempt_seconds
    files.write_text(timer_path, json.dumps(seconds))
    return seconds
