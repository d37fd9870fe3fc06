"""KEML's Figures 3 and 4, with a panel for each data set whose first seed has run."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.benchmarks import TITLES
from experiments.paper.trials import PAIR_DATASETS
from experiments.stored_results import StoredResults
from keml_tf.common import files
from keml_tf.evaluation import confusion_matrix

PANELS_PER_ROW = 3


def draw_figures(results: StoredResults, output_directory: Path) -> None:
    """Writes keml-3.png and keml-4.png, if `results` has KEML with seed 0 on any data set."""
    curves, predictions = {}, {}
    for dataset in PAIR_DATASETS:
        if 0 in results.find_files(dataset, "keml", "json"):
            path = results.find_files(dataset, "keml", "meta.csv")[0]
            curves[dataset] = pd.read_csv(path, index_col="iteration")
            predictions[dataset] = results.read_predictions(dataset, "keml")[0]
    if curves:
        _write_figure(output_directory / "keml-3.png", _draw_meta_curves, curves)
        draw_matrix = confusion_matrix.draw_confusion_matrix
        _write_figure(output_directory / "keml-4.png", draw_matrix, predictions)


def _draw_meta_curves(axes: Axes, curves: pd.DataFrame) -> None:
    axes.plot(curves.index, curves.to_numpy(), label=list(curves.columns), linewidth=1)
    axes.set(xlabel="iteration", ylabel="accuracy on a fresh training batch", ylim=(0, 1.02))
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="lower right", fontsize="small")


def _write_figure(
    path: Path,
    draw_panel: Callable[[Axes, pd.DataFrame], None],
    tables: Mapping[str, pd.DataFrame],
) -> None:
    column_count = min(PANELS_PER_ROW, len(tables))
    row_count = math.ceil(len(tables) / PANELS_PER_ROW)
    figure = Figure(figsize=(4.6 * column_count, 4.2 * row_count), layout="constrained")
    for index, (dataset, table) in enumerate(tables.items(), 1):
        axes = figure.add_subplot(row_count, column_count, index)
        draw_panel(axes, table)
        axes.set_title(TITLES[dataset])
    with files.write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=90)
