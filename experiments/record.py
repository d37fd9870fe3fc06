"""Trains a benchmark, or reuses its finished run, and stores its test predictions in results/.

python -m experiments.record --dataset=cogalex [any other training flag]
"""

import csv
import dataclasses
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import keml_tf
from experiments import benchmarks, provenance
from keml_tf.cli import flags
from keml_tf.common import files, process
from keml_tf.metrics import classification
from keml_tf.runs import migrations
from keml_tf.runs.manifest import Run

RESULTS = Path(__file__).with_name("results")


def add_suffix(stem: Path, suffix: str) -> Path:
    """Returns `stem.suffix`. Unlike `Path.with_suffix`, it keeps the stem's `.seed<N>`."""
    return stem.with_name(f"{stem.name}.{suffix}")


def write_result(stem: Path, predicted: Iterable[str], metadata: dict[str, Any]) -> None:
    """Writes the predicted labels, and then the metadata, which marks the result as complete."""
    _write_labels(add_suffix(stem, "txt"), predicted)
    origin = {"commit": provenance.get_commit(), "processor": provenance.describe_training_device()}
    files.write_json(add_suffix(stem, "json"), origin | remove_local_paths(metadata))
    print(f"{stem}.txt: test F1 {metadata['test_f1']:.4f}", flush=True)


def remove_local_paths(value: Any) -> Any:
    """Returns `value` with each absolute path, also in a comma-separated list, cut to its name."""
    if isinstance(value, dict):
        return {key: remove_local_paths(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    items = value.split(",")
    return ",".join(Path(item).name if item.startswith(("/", "~")) else item for item in items)


def record_run(
    model: keml_tf.Predictor, stem: Path, with_validation: bool = False, **extra_metadata: object
) -> None:
    """Writes a finished run's result files, with what the papers' figures and Table 6 need.

    Args:
        model: The run.
        stem: The files' path without a suffix, ending in `<system>.seed<N>`.
        with_validation: Whether to store the predictions for the validation set too.
        **extra_metadata: Entries to add to the JSON file, or to replace in it.
    """
    from keml_tf.runtime import hardware

    run = model.run
    system, seed = stem.name.split(".")
    predicted = pd.read_csv(
        run.directory / "predictions.tsv",
        sep="\t",
        na_filter=False,
        dtype=str,
        quoting=csv.QUOTE_NONE,
    )
    if system == "keml":
        _write_labels(stem.with_name(f"encoder-head.{seed}.txt"), predicted.encoder_head)
        files.write_text(add_suffix(stem, "meta.csv"), _read_meta_curves(run).to_csv())
    if system == "crcnn":
        files.copy_file(run.directory / "evaluate/trigrams.tsv", add_suffix(stem, "trigrams.tsv"))
    if with_validation:
        val_predictions = model.predict(benchmarks.load_benchmark(str(run.dataset)).val)
        _write_labels(add_suffix(stem, "val.txt"), val_predictions.label)
    scores = json.loads((run.directory / "metrics.json").read_bytes())
    # The stored predictions cover every row, including any that the report's headline excludes.
    gold, labels = predicted.gold.tolist(), predicted.label.tolist()
    test_f1 = classification.score_labels(gold, labels, run.metric, run.none_label).overall.f1
    metadata = {
        "format_version": migrations.FORMAT_VERSION,
        "val_f1": scores["val"]["f1"],
        "test_f1": test_f1,
        "test_f1_interval": scores["test"]["f1_interval"],
        "test_calibration_error": scores["test"]["calibration_error"],
        "wall_seconds": {name: stage["seconds"] for name, stage in run.stages.items()},
        "epoch_kept": run.stages["finetune"]["epoch"],
        "settings": dataclasses.asdict(run.settings),
        "inputs": run.inputs,
    }
    if run.settings.model == "keml":
        metadata["encoder"] = get_encoder_checksum(run)
    if run.settings.model != "crcnn":
        metadata["precision"] = hardware.resolve_precision(run.settings.precision)
    write_result(stem, predicted.label, metadata | extra_metadata)


def record_predictions(model: keml_tf.Predictor, dataset: str, stem: Path) -> None:
    """Writes the result files of `model` on another benchmark than its own."""
    benchmark = benchmarks.load_benchmark(dataset)
    metadata: dict[str, Any] = {"trained_on": model.run.dataset}
    for split in "val", "test":
        examples = benchmark.splits[split]
        predicted = model.predict(examples[["x", "y"]]).label.tolist()
        report = classification.score_labels(
            examples.label.tolist(), predicted, benchmark.metric, benchmark.none_label
        )
        metadata[f"{split}_f1"] = report.overall.f1
    write_result(stem, predicted, metadata)


def get_encoder_checksum(run: Run) -> str:
    """Returns the SHA-256 of a KEML run's encoder weights."""
    return run.stages["encoder"]["files"]["encoder/model.safetensors"]


def _write_labels(path: Path, labels: Iterable[str]) -> None:
    files.write_text(path, "".join(f"{label}\n" for label in labels))


def _read_meta_curves(run: Run) -> pd.DataFrame:
    """Returns each relation's accuracy in each iteration, from the run's TensorBoard files."""
    from tensorboard.backend.event_processing import plugin_event_accumulator
    from tensorboard.util import tensor_util

    events = plugin_event_accumulator.EventAccumulator(str(run.tensorboard / "meta")).Reload()
    curves = {
        tag.removeprefix("meta/accuracy/"): {
            event.step: tensor_util.make_ndarray(event.tensor_proto).item()
            for event in events.Tensors(tag)
        }
        for tag in sorted(events.Tags()["tensors"])
        if tag.startswith("meta/accuracy/")
    }
    return pd.DataFrame(curves).rename_axis("iteration").round(3)


def main(arguments: list[str]) -> None:
    """Runs the command line."""
    options = flags.parse_flags(arguments)
    del options["stage"]
    process.configure_process()
    with process.log_to_stderr():
        model = keml_tf.train(**options)
    settings = model.run.settings
    system = getattr(settings, "system", "crcnn") if settings.preset == "paper" else settings.preset
    name = f"{system}.seed{settings.seed}"
    record_run(model, RESULTS / settings.preset / str(model.run.dataset) / name)


if __name__ == "__main__":
    main(sys.argv[1:])
