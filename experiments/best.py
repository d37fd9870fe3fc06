"""Trains `--preset=fast`, `small` or `best` on the benchmarks, and renders their docs' tables."""

import argparse
import dataclasses
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import keml_tf
from experiments import benchmarks, preset_tables, record
from experiments.benchmarks import LANGUAGE_TITLES, TITLES
from experiments.preset_tables import ALL_LANGUAGES, PRESETS, VARIANTS, format_system_name
from keml_tf.common import process
from keml_tf.config import CrcnnSettings, encoder_choice
from keml_tf.data import writing
from keml_tf.data.benchmarks import BENCHMARKS
from keml_tf.pipeline import stage_runner
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs.manifest import Run

_SHARED_SETTINGS = {"kb_size", "bert"}  # of a variant's WordNet stage


class Trial(NamedTuple):
    preset: str
    dataset: str
    seed: int
    row_count: int  # of the training set; 0 for all
    variant: str  # a key of VARIANTS, or ""


def run_trial(trial: Trial, runs_directory: Path, results_directory: Path) -> None:
    """Trains and records `trial`, unless its result is in `results_directory` already."""
    name = f"{format_system_name(trial.variant or trial.preset, trial.row_count)}.seed{trial.seed}"
    stem = results_directory / trial.preset / trial.dataset / name
    run_directory = runs_directory / trial.preset / trial.dataset / name
    is_sentences = benchmarks.load_benchmark(trial.dataset).kind == "sentences"
    if record.add_suffix(stem, "json").exists():
        return
    if is_sentences and trial.variant not in ("", "baseline"):
        return

    options: dict[str, Any] = {"preset": trial.preset, "seed": trial.seed}
    metadata: dict[str, Any] = {}
    if is_sentences and trial.variant:
        options |= {"preset": "paper", "bert": CrcnnSettings.bert}  # CR-CNN is the baseline
    elif trial.variant:
        options |= VARIANTS[trial.variant].options
    has_bundled_weights = trial.preset != "best" and not trial.variant and _is_english(trial)
    if not (has_bundled_weights or is_sentences or options.get("kb_size") == 0):
        knowledge = _train_shared_encoder(trial, runs_directory)
        options |= {"bert": knowledge.directory / "encoder", "kb_size": 0}
        options["encoder_learning_rate"] = knowledge.settings.encoder_learning_rate
        metadata["knowledge"] = dataclasses.asdict(knowledge.settings)

    source: str | Path = trial.dataset
    if trial.row_count:
        source = write_sample(trial.dataset, trial.row_count, trial.seed, runs_directory)
    model = keml_tf.train(source, run_directory, **options)
    if "knowledge" in metadata:
        settings = dataclasses.asdict(model.run.settings)
        metadata["settings"] = settings | {"bert": "knowledge/encoder"}
    if not is_sentences:
        metadata["reverse_share"] = model.run.stages["finetune"].get("reverse_share", 0)
    for dataset in BENCHMARKS[trial.dataset].training_benchmarks:
        other_stem = stem.parents[1] / dataset / f"{ALL_LANGUAGES}-{name}"
        record.record_predictions(model, dataset, other_stem)
    record.record_run(model, stem, **metadata)
    shutil.rmtree(run_directory)


def write_sample(dataset: str, row_count: int, seed: int, runs_directory: Path) -> Path:
    """Writes the whole validation and test sets, and a training sample that has every label."""
    splits = benchmarks.load_benchmark(dataset).splits
    shuffled = splits["train"].sample(frac=1, random_state=seed)
    is_first = ~shuffled.label.duplicated()
    splits["train"] = pd.concat([shuffled[is_first], shuffled[~is_first]]).head(row_count)
    directory = runs_directory / "samples" / f"{dataset}-{row_count}.seed{seed}"
    for split, examples in splits.items():
        writing.write_tables([examples], directory / f"{split}.jsonl")
    return directory


def _train_shared_encoder(trial: Trial, runs_directory: Path) -> Run:
    """Trains one WordNet stage for all data sets and seeds, without a held-out pair of any."""
    variant_options = VARIANTS[trial.variant].options if trial.variant else {}
    options = {name: variant_options[name] for name in _SHARED_SETTINGS & variant_options.keys()}
    name = f"knowledge-{trial.variant}" if options else "knowledge"
    dataset, shared_with = "evalution", "khn,bless,root09,cogalex"
    if not _is_english(trial):
        name += "-multilingual"
        dataset, shared_with = "cogalex6-it", "cogalex6-en,cogalex6-de,cogalex6-zh"
    elif trial.dataset not in TITLES:
        name, dataset, shared_with = f"{name}-{trial.dataset}", trial.dataset, ""
    options |= {"preset": trial.preset, "shared_with": shared_with}
    request = TrainingRequest(runs_directory / trial.preset / name, dataset, options, "encoder")
    return stage_runner.run_stages(request)


def _is_english(trial: Trial) -> bool:
    return encoder_choice.is_english(BENCHMARKS[trial.dataset].language)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="best")
    parser.add_argument("--datasets", nargs="*", choices=TITLES | LANGUAGE_TITLES, default=TITLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--rows", nargs="+", type=int, default=[0], help="to train on; 0 for all")
    parser.add_argument("--variant", choices=VARIANTS, default="", help="of the recipe")
    parser.add_argument("--runs", type=Path, default=Path("checkpoints"), help="their directory")
    parser.add_argument(
        "--results",
        type=Path,
        default=record.RESULTS,
        help="a new directory, to train trials whose results are stored, and render nothing",
    )
    options = parser.parse_args(arguments)
    process.configure_process()
    combinations = itertools.product(options.seeds, options.datasets, options.rows)
    with process.log_to_stderr():
        for seed, dataset, row_count in combinations:
            trial = Trial(options.preset, dataset, seed, row_count, options.variant)
            run_trial(trial, options.runs, options.results)
    if options.results == record.RESULTS:
        preset_tables.render_page()


if __name__ == "__main__":
    main()
