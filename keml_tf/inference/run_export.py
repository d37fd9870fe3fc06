"""Writes a copy of a run for sharing, without the user's examples or paths."""

import dataclasses
import json
from pathlib import Path

from keml_tf import config
from keml_tf.common import files
from keml_tf.data import model_files
from keml_tf.errors import UserError
from keml_tf.inference import loading
from keml_tf.runs.manifest import Run

_REDACTED = "(removed on export)"


def write_run(run: Run, output_directory: Path) -> None:
    """Writes the files that prediction reads, and a run.json that describes only those.

    Raises:
        UserError: Prediction needs the training set's words, or a file of `run` has changed.
    """
    if isinstance(run.settings, config.CrcnnSettings) and run.settings.tune_vectors:
        raise UserError(
            f"{run.directory} has a tuned vector for each word of its training set, so it cannot "
            "predict without those words. To share a model without them, train with "
            "--notune_vectors."
        )
    loading.verify_prediction_files(run)
    with files.write_atomically(output_directory) as directory:
        exported_run = Run(
            directory=directory,
            settings=_redact_paths(run.settings),
            dataset=None,
            data_dir=None,
            labels=run.labels,
            none_label=run.none_label,
            metric=run.metric,
            column_names=run.column_names,
            bert_revision=run.bert_revision,
            is_export=True,
        )
        for stage, names in loading.list_prediction_files(run).items():
            record = run.stages[stage].copy()
            record["files"] = {name: _export_file(run, name, directory) for name in names}
            exported_run.stages[stage] = record
        exported_run.save()


def _redact_paths(settings: config.Settings) -> config.Settings:
    """Uses a placeholder, since whether such a setting is empty can affect prediction."""
    names = [name for name in ("kb", "word_vectors", "shared_with") if getattr(settings, name, "")]
    # A model's path is absolute, unlike its name on the hub.
    names += [
        name for name in config.MODEL_SETTINGS if Path(getattr(settings, name, "")).is_absolute()
    ]
    return dataclasses.replace(settings, **dict.fromkeys(names, _REDACTED))  # type: ignore[arg-type]


def _export_file(run: Run, name: str, output_directory: Path) -> str:
    """Copies one file, and returns the copy's checksum."""
    source, destination = run.directory / name, output_directory / name
    if source.name == model_files.TOKENIZER_CONFIG:
        # transformers records the paths that a tokenizer was loaded from.
        content = json.loads(source.read_bytes())
        keys = [key for key in content if not key.endswith(("_file", "_path"))]
        files.write_json(destination, {key: content[key] for key in keys})
    else:
        files.copy_file(source, destination)
    return files.compute_checksum(destination)
