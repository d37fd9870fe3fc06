"""Scores of the stored predictions, by seed, and paired comparisons between systems."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import benchmarks
from keml_tf.metrics import bootstrap, classification

SUFFIXES = {"test": "txt", "val": "val.txt"}


class StoredResults:
    """The result files `<data set>/<system>.seed<N>.<suffix>` in a directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._resampled: dict[tuple[str, str, str], dict[int, np.ndarray]] = {}

    def find_files(self, dataset: str, system: str, suffix: str) -> dict[int, Path]:
        """Returns the system's files that have `suffix`, by seed."""
        pattern = re.compile(rf"{re.escape(system)}\.seed(\d+)\.{re.escape(suffix)}")
        paths = sorted((self._directory / dataset).glob("*"))
        return {int(match[1]): path for path in paths if (match := pattern.fullmatch(path.name))}

    def read_predictions(
        self, dataset: str, system: str, split: str = "test"
    ) -> dict[int, pd.DataFrame]:
        """Returns the examples with their `gold` and predicted `label`, by seed."""
        examples = (
            benchmarks.load_benchmark(dataset).splits[split].rename(columns={"label": "gold"})
        )
        return {
            seed: examples.assign(label=path.read_text("utf-8").splitlines())
            for seed, path in self.find_files(dataset, system, SUFFIXES[split]).items()
        }

    def compute_reports(
        self, dataset: str, system: str, split: str = "test"
    ) -> list[classification.Report]:
        """Returns each seed's scores under the benchmark's official metric."""
        data = benchmarks.load_benchmark(dataset)
        return [
            classification.score_labels(
                table.gold.tolist(), table.label.tolist(), data.metric, data.none_label
            )
            for table in self.read_predictions(dataset, system, split).values()
        ]

    def compute_interval(self, dataset: str, system: str) -> tuple[float, float]:
        """Returns the 95% bootstrap interval of the seeds' mean test F1."""
        f1s = list(self._resample_f1(dataset, system, "test").values())
        return bootstrap.compute_interval(np.mean(f1s, axis=0)[1:])

    def compute_difference(
        self, dataset: str, first: str, second: str, split: str
    ) -> bootstrap.Difference | None:
        """Compares two systems by a paired bootstrap over the seeds that both have."""
        first_f1s = self._resample_f1(dataset, first, split)
        second_f1s = self._resample_f1(dataset, second, split)
        seeds = sorted(first_f1s.keys() & second_f1s.keys())
        if not seeds:
            return None
        return bootstrap.compute_difference(
            np.array([first_f1s[seed] for seed in seeds]),
            np.array([second_f1s[seed] for seed in seeds]),
        )

    def _resample_f1(self, dataset: str, system: str, split: str) -> dict[int, np.ndarray]:
        """Returns each seed's F1 on all examples, then on each resample."""
        key = (dataset, system, split)
        if key not in self._resampled:
            data = benchmarks.load_benchmark(dataset)
            tables = self.read_predictions(*key)
            gold = data.splits[split].label.tolist()
            runs = [table.label.tolist() for table in tables.values()]
            f1s = bootstrap.resample_f1(gold, runs, data.metric, data.none_label)
            self._resampled[key] = dict(zip(tables, f1s, strict=True))
        return self._resampled[key]
