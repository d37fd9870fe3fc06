"""Exports a trained run in one of several formats."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from keml_tf.common import files, tensorflow_import
from keml_tf.data import adapters
from keml_tf.errors import UserError
from keml_tf.inference import loading, run_export
from keml_tf.runs.manifest import Run

type ExportFormat = Literal["saved_model", "model_garden", "run"]


def export_run(run: Run, output_directory: Path, export_format: str) -> None:
    """Writes `run` to a new or empty directory; see `Predictor.export`."""
    if export_format not in _WRITERS:
        raise UserError(f"--format must be one of {', '.join(_WRITERS)}, not {export_format!r}.")
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise UserError(f"{output_directory} holds other files. Export to a new directory.")
    _WRITERS[export_format](run, output_directory)


def _write_saved_model(run: Run, output_directory: Path) -> None:
    if run.settings.precision == "auto":  # the model may be served on other hardware
        settings = dataclasses.replace(run.settings, precision="float32")
        run = dataclasses.replace(run, settings=settings)
    classifier = loading.load_classifier(run)
    from keml_tf.inference import saved_model

    saved_model.write_saved_model(run, classifier, output_directory)


def _write_model_garden_checkpoint(run: Run, output_directory: Path) -> None:
    stage = run.settings.final_encoder_stage
    if stage is None:
        raise UserError(
            f"--format=model_garden exports a transformer, and --model={run.settings.model} has "
            "none. Use --format=saved_model or --format=run."
        )
    loading.verify_prediction_files(run)
    tensorflow_import.import_tensorflow()
    from keml_tf.models.bert import model_garden

    with files.write_atomically(output_directory) as directory:
        directory.mkdir()
        model_garden.write_checkpoint(adapters.open_model(run.directory / stage), directory)


_WRITERS: dict[str, Callable[[Run, Path], None]] = {
    "saved_model": _write_saved_model,
    "model_garden": _write_model_garden_checkpoint,
    "run": run_export.write_run,
}
