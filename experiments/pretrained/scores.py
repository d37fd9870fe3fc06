"""Scores the bundled weights without training, and renders the model card's table.

python -m experiments.pretrained.scores [--default_run=checkpoints/wordnet] [--render]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import keml_tf
from experiments import benchmarks, markup, record
from experiments.stored_results import StoredResults
from keml_tf.common import files, process

PAGE = Path(__file__).parents[2] / "docs/pretrained.md"
RESULTS = record.RESULTS / "pretrained"
EVERYDAY_PAIRS = Path(__file__).parents[1] / "wordnet/everyday_test.tsv"
NAMES = ("base", "small")
DATASETS = ("cogalex", "root09", "evalution")
DEFAULT_RUN = "default-run"


def read_everyday_pairs() -> pd.DataFrame:
    """Returns the model-labelled test list, which has each pair in both directions."""
    return pd.read_csv(EVERYDAY_PAIRS, sep="\t", names=["x", "y", "label"])


def record_everyday_predictions(model: keml_tf.Predictor, system: str) -> None:
    """Stores the predictions among all ten labels, with their scores."""
    table = model.predict(read_everyday_pairs())
    files.write_text(RESULTS / "everyday" / f"{system}.tsv", table.to_csv(sep="\t", index=False))


def record_test_predictions(model: keml_tf.Predictor, name: str, dataset: str) -> None:
    """Stores the predictions of `evaluate`, which chooses among the benchmark's labels."""
    benchmark = benchmarks.load_benchmark(dataset)
    evaluation = model.evaluate(benchmark.test, metric=benchmark.metric)  # type: ignore[arg-type]
    metadata = {
        "test_f1": evaluation.f1_with_learned,
        "learned_count": evaluation.learned_count,
        "test_calibration_error": evaluation.calibration_error,
    }
    record.write_result(RESULTS / dataset / f"{name}.seed0", evaluation.predictions.label, metadata)


def build_table() -> markup.Rows:
    """Returns the table of the stored predictions."""
    results = StoredResults(RESULTS)
    titles = [f"{benchmarks.TITLES[dataset]} F1" for dataset in DATASETS]
    rows = [["model", "everyday pairs correct", *titles]]
    for name in NAMES:
        cells = [
            markup.format_score(results.compute_reports(dataset, name)[0].overall.f1, dataset)
            for dataset in DATASETS
        ]
        rows.append([f"`{name}`", _format_everyday_accuracy(name), *cells])
    blanks = [""] * len(DATASETS)
    return [*rows, ["the default KEML run", _format_everyday_accuracy(DEFAULT_RUN), *blanks]]


def _format_everyday_accuracy(system: str) -> str:
    table = pd.read_csv(RESULTS / "everyday" / f"{system}.tsv", sep="\t")
    is_correct = table.gold == table.label
    return f"{is_correct.sum()} of {len(table)} ({is_correct.mean():.0%})"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--default_run", type=Path, default=Path("checkpoints/wordnet"))
    parser.add_argument("--render", action="store_true", help="only from the stored predictions")
    options = parser.parse_args(arguments)
    process.configure_process()
    if not options.render:
        record_everyday_predictions(keml_tf.load(options.default_run), DEFAULT_RUN)
        for name in NAMES:
            model = keml_tf.load_pretrained(name)
            record_everyday_predictions(model, name)
            for dataset in DATASETS:
                record_test_predictions(model, name, dataset)
    page = markup.replace_tables(PAGE.read_text("utf-8"), {"scores": build_table()})
    files.write_text(PAGE, page)


if __name__ == "__main__":
    main()
