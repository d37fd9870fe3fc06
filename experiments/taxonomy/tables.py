"""Computes the documentation's tables from the stored predictions."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.taxonomy import datasets
from keml_tf.taxonomy.held_out import compute_ranking_metrics
from keml_tf.taxonomy.ranker import METHOD_NAMES

type Table = list[list[str]]

REVIEWED_FRACTION = 0.05
PUBLISHED_INDUCTION = ["TaxoBranch (published)", "35.9", "42.6", "52.7", "21.1", "38.1"]
PUBLISHED_PLACEMENT = ["QuanTaxo (published)", "49.2, 59.5", "57.3, 67.4", ""]


def build_tables(results_directory: Path) -> dict[str, Table]:
    """Returns each table by its name in the documentation, with rows for each stored model."""

    def read_results(measurement: str) -> Iterator[tuple[str, pd.DataFrame]]:
        for path in sorted(results_directory.glob(f"*/{measurement}.tsv")):
            yield path.parent.name, pd.read_csv(path, sep="\t", keep_default_na=False)

    tables: dict[str, Table] = {
        "induce": [
            ["edge F1, %", "environment", "science", "science (EuroVoc)", "food", "mean"],
            PUBLISHED_INDUCTION,
        ],
        "place": [["accuracy and MRR, %", *datasets.EXPANSION_NAMES], PUBLISHED_PLACEMENT],
        "leaves": [["model", "method", "leaves", "accuracy, %", "MRR, %", "hits at 5, %"]],
        "audit": [
            ["model", "wrong parent", "seed", "planted", "in the first 5%, %", "parent restored, %"]
        ],
        "times": [["seconds", "place 100 terms", "induce 1,500 terms", "audit", "processor"]],
        "scaling": [["job", "concepts", "seconds", "peak memory, MB", "cross-encoder pairs"]],
    }
    for model, edges in read_results("induce"):
        scores = [compute_edge_f1(edges[edges.dataset == name]) for name in datasets.TEXEVAL_ROOTS]
        tables["induce"].append([f"`{model}`", *_format_percentages(*scores, np.mean(scores))])
    for model, placements in read_results("place"):
        cells = []
        for name in datasets.EXPANSION_NAMES:
            metrics = compute_ranking_metrics(
                placements.gold_rank[placements.dataset == name].tolist()
            )
            cells.append(", ".join(_format_percentages(metrics.accuracy, metrics.mrr)))
        tables["place"].append([f"`{model}`", *cells])
    for model, ranks in read_results("leaves"):
        for method, name in METHOD_NAMES.items():
            metrics = compute_ranking_metrics(ranks[method].tolist())
            cells = _format_percentages(metrics.accuracy, metrics.mrr, metrics.hits_at_5)
            tables["leaves"].append([f"`{model}`", name, str(len(ranks)), *cells])
    for model, planted in read_results("audit"):
        for (kind, seed), run in planted.groupby(["kind", "seed"], sort=False):
            is_found = run["row"] <= REVIEWED_FRACTION * run["row_count"]
            cells = _format_percentages(is_found.mean(), run["is_restored"].mean())
            tables["audit"].append([f"`{model}`", str(kind), str(seed), str(len(run)), *cells])
    for model, times in read_results("times"):
        cells = [f"{seconds:.0f}" for seconds in times["seconds"]]
        source = json.loads((results_directory / model / "times.json").read_text(encoding="utf-8"))
        tables["times"].append([f"`{model}`", *cells, source["processor"]])
    for _, runs in read_results("scaling"):
        columns = ["concept_count", "seconds", "peak_megabytes", "pair_count"]
        for row in runs.to_dict("records"):
            tables["scaling"].append([row["job"], *(f"{row[name]:,.0f}" for name in columns)])
    return tables


def compute_edge_f1(edges: pd.DataFrame) -> float:
    """Returns the harmonic mean of the edges' precision and recall."""
    return 2 * edges["is_correct"].sum() / (len(edges) + edges["gold_count"].iloc[0])


def _format_percentages(*values: float | np.floating) -> list[str]:
    return [f"{100 * value:.1f}" for value in values]
