"""Trains one run for each of several seeds, and summarizes their scores."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

from keml_tf import config
from keml_tf.common import cluster, files
from keml_tf.errors import UserError
from keml_tf.evaluation import results
from keml_tf.evaluation.seed_summary import SeedSummary
from keml_tf.pipeline import stage_runner
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs import manifest
from keml_tf.runs.manifest import Run

_DIRECTORY_PREFIX = "seed"


def run_seeds(request: TrainingRequest, seeds: Sequence[int]) -> list[Run]:
    """Runs `request` once for each seed, in the subdirectories `seed<N>`, on the same split.

    Raises:
        UserError: The seeds or the request are invalid, or the directory holds other files.
    """
    _validate_request(request, seeds)
    if isinstance(request.source, Iterator):
        request = dataclasses.replace(request, source=list(request.source))
    return [stage_runner.run_stages(_build_seed_request(request, seed)) for seed in seeds]


def summarize_runs(runs: Sequence[Run]) -> SeedSummary:
    """Returns the scores of the finished `runs`, and writes them to seeds.json beside them.

    Raises:
        UserError: The runs differ in more than their seed.
    """
    for run in runs[1:]:
        differing_fields = config.find_differing_fields(runs[0].settings, run.settings)
        names = [f"--{field.name}" for field in differing_fields if field.name != "seed"]
        if run.inputs != runs[0].inputs:
            names.append("their inputs")
        if names:
            raise UserError(
                f"{runs[0].directory} and {run.directory} differ in {', '.join(names)}, so their "
                "scores cannot be averaged. Use a new --run_dir."
            )
    directories = {run.settings.seed: run.directory for run in runs}
    metrics = {
        seed: json.loads((directory / results.METRICS).read_bytes())
        for seed, directory in directories.items()
    }
    summary = SeedSummary(
        metric=runs[0].metric,
        run_directories=directories,
        val_f1={seed: scores["val"]["f1"] for seed, scores in metrics.items()},
        test_f1={seed: scores["test"]["f1"] for seed, scores in metrics.items()},
    )
    if cluster.is_chief():
        files.write_json(runs[0].directory.parent / manifest.SEED_SUMMARY, summary.as_dict())
    return summary


def _validate_request(request: TrainingRequest, seeds: Sequence[int]) -> None:
    if "seed" in request.options:
        raise UserError("--seed has no effect with --seeds. Remove one of the two.")
    for seed in seeds:
        config.Settings(seed=seed)  # validates the value
    if len(seeds) < 2 or len(set(seeds)) < len(seeds):
        raise UserError(f"--seeds must be two or more different seeds, not {list(seeds)}.")
    directory = request.run_directory
    other_files = set(directory.glob("[!.]*")) - set(directory.glob(f"{_DIRECTORY_PREFIX}[0-9]*/"))
    if other_files - {directory / manifest.SEED_SUMMARY}:
        raise UserError(
            f"{directory} holds a single run or other files. With --seeds, give --run_dir a new "
            "directory."
        )


def _build_seed_request(request: TrainingRequest, seed: int) -> TrainingRequest:
    """A new seed takes its data set and settings from the seeds that have started."""
    run_directory = request.run_directory / f"{_DIRECTORY_PREFIX}{seed}"
    manifests = sorted(request.run_directory.glob(f"{_DIRECTORY_PREFIX}*/{manifest.MANIFEST}"))
    start_from = request.start_from
    if manifests and not start_from and not (run_directory / manifest.MANIFEST).exists():
        start_from = manifests[0].parent
    return dataclasses.replace(
        request,
        run_directory=run_directory,
        options={**request.options, "seed": seed},
        start_from=start_from,
    )
