"""Trains the trials whose results are missing or outdated."""

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock

import keml_tf
from experiments import benchmarks, record, word_vectors
from experiments.paper import baselines, trials
from experiments.paper.trials import Trial
from keml_tf import config
from keml_tf.common import tensorflow_import
from keml_tf.pipeline import stage_runner, time_estimate
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs import manifest, migrations
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run

_SHARED_STAGES = ("kb", "encoder", "embed")
_BASELINE_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class TrialRunner:
    """Trains trials and records their results. Several processes can share the directories.

    Attributes:
        all_trials: Every trial, to find those that share an encoder.
        runs_directory: Holds the shared encoders and the unfinished runs.
        results_directory: Holds the predictions and the metadata of the finished trials.
    """

    all_trials: list[Trial]
    runs_directory: Path
    results_directory: Path

    def list_pending_trials(self, selected_trials: Iterable[Trial]) -> list[Trial]:
        """Returns the trials without a current result, except any that lack a dependency."""
        pending_trials = []
        for trial in selected_trials:
            if self.is_current(trial):
                continue
            if self._lacks_word_vectors(trial):
                print(f"Skipping {trial.name}. {word_vectors.SPACY_HINT}")
            else:
                pending_trials.append(trial)
        return pending_trials

    def is_current(self, trial: Trial) -> bool:
        """Returns whether the trial has a result, with today's settings and splits."""
        metadata = self.read_metadata(trial)
        if not metadata or trial.system in trials.BASELINES:
            return bool(metadata)
        checksums = benchmarks.load_benchmark(trial.dataset).compute_checksums()
        if not checksums.items() <= metadata["inputs"].items():
            return False
        settings = trial.build_settings()
        setting_names = {field.name for field in dataclasses.fields(settings)}
        migrations.migrate_manifest(metadata, metadata.get("format_version", 1), setting_names)
        # The hardware decides the precision, and the checksums cover the reader's version.
        ignored = {"precision": settings.precision, "reader_version": settings.reader_version}
        ignored |= {name: getattr(settings, name) for name in settings.get_unused_settings()}
        return type(settings)(**metadata["settings"] | ignored) == settings

    def read_metadata(self, trial: Trial) -> dict[str, Any]:
        """Returns the content of the result's JSON file, or {} if there is none."""
        path = record.add_suffix(self._get_stem(trial), "json")
        return json.loads(path.read_bytes()) if path.exists() else {}

    def estimate_seconds(self, pending_trials: Iterable[Trial]) -> float:
        """Returns the duration of the unfinished stages, counting each shared encoder once."""
        seconds_by_run: dict[Path, float] = {}
        for trial in pending_trials:
            directory = self._get_run_directory(trial)
            if trial.system in trials.BASELINES:
                seconds_by_run[directory] = _BASELINE_SECONDS
                continue
            stages = set(trial.build_settings().stages)
            if trial.encoder_options is not None:
                stages -= set(_SHARED_STAGES)
                encoder_directory = self._get_encoder_directory(trial)
                if encoder_directory not in seconds_by_run:
                    seconds = _estimate_run_seconds(trial, encoder_directory, set(_SHARED_STAGES))
                    seconds_by_run[encoder_directory] = seconds
            seconds_by_run[directory] = _estimate_run_seconds(trial, directory, stages)
        return sum(seconds_by_run.values())

    def run_trial(self, trial: Trial) -> None:
        """Trains `trial`, and any finished trial that shares its encoder but had another copy."""
        if trial.system in trials.BASELINES:
            baselines.run_baseline(trial.dataset, trial.system, self._get_stem(trial))
        elif trial.encoder_options is None:
            self._train_trial(trial, None)
        else:
            encoder_run = self._train_encoder(trial)
            self._train_trial(trial, encoder_run)
            for other in self.all_trials:
                if other.shares_encoder_with(trial) and self.read_metadata(other):
                    self._train_trial(other, encoder_run)

    def _train_encoder(self, trial: Trial) -> Run:
        """Trains or reuses the shared stages, and updates the settings of the later ones."""
        settings = trial.build_encoder_settings()
        unused_names = settings.get_unused_settings()
        options = {
            field.name: getattr(settings, field.name)
            for field in dataclasses.fields(settings)
            if field.metadata["is_option"] and field.name not in unused_names
        }
        directory = self._get_encoder_directory(trial)
        request = TrainingRequest(directory, trial.dataset, options, _SHARED_STAGES[-1])
        with _build_lock(directory):
            return stage_runner.run_stages(request)

    def _train_trial(self, trial: Trial, encoder_run: Run | None) -> None:
        """Trains and records `trial`, unless it has a current result from `encoder_run`."""
        directory = self._get_run_directory(trial)
        checksum = record.get_encoder_checksum(encoder_run) if encoder_run else None

        def is_recorded() -> bool:
            return self.is_current(trial) and self.read_metadata(trial).get("encoder") == checksum

        with _build_lock(directory):
            if is_recorded():
                return
            options = dict(trial.options)
            if "word_vectors" in options:
                options["word_vectors"] = self._prepare_word_vectors(options["word_vectors"])
            start_from = encoder_run.directory if encoder_run else None
            model = keml_tf.train(trial.dataset, directory, start_from=start_from, **options)
            record.record_run(model, self._get_stem(trial), "keml-4" in trial.tables)
            shutil.rmtree(directory)  # about 1 GB; the shared encoder stays

    def _lacks_word_vectors(self, trial: Trial) -> bool:
        name = trial.options.get("word_vectors")
        if not name or (self.runs_directory / name).exists():
            return False
        return not word_vectors.is_spacy_installed()

    def _prepare_word_vectors(self, name: str) -> Path:
        path = self.runs_directory / name
        with _build_lock(path):
            if not path.exists():
                word_vectors.write_joined_vectors(path)
        return path

    def _get_stem(self, trial: Trial) -> Path:
        return self.results_directory / trial.name

    def _get_run_directory(self, trial: Trial) -> Path:
        digest = _hash_settings(trial.build_settings(), config.STAGES)
        return self.runs_directory / trial.dataset / f"{trial.system}-{digest}"

    def _get_encoder_directory(self, trial: Trial) -> Path:
        digest = _hash_settings(trial.build_encoder_settings(), _SHARED_STAGES)
        return self.runs_directory / trial.dataset / f"encoder-{digest}"


def _build_lock(path: Path) -> filelock.BaseFileLock:
    """Returns a blocking lock, so that a second process waits for `path` instead of failing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(path.with_name(f".{path.name}.lock"))


def _hash_settings(settings: config.Settings, stages: tuple[str, ...]) -> str:
    """Hashes what `stages` depend on, so that a run of an earlier preset is never reused."""
    values = [
        getattr(settings, field.name)
        for field in dataclasses.fields(settings)
        if field.metadata["stage"] in stages
    ]
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


def _estimate_run_seconds(trial: Trial, directory: Path, stages: set[str]) -> float:
    """Returns the duration of those `stages` that the run in `directory` has not finished."""
    tensorflow_import.import_tensorflow()
    from keml_tf.runtime import hardware

    if (directory / manifest.MANIFEST).exists():
        stages = stages - manifest.load_run(directory).stages.keys()
    settings, dataset = trial.build_settings(), benchmarks.load_benchmark(trial.dataset)
    labels = list(dataset.labels)
    run = Run(directory, settings, trial.dataset, None, labels, dataset.none_label, dataset.metric)
    job = Job(run, dataset, settings, config.RuntimeOptions())
    rate = hardware.measure_multiplication_rate(settings.compute_precision)
    return time_estimate.estimate_seconds(job, stages, rate)
