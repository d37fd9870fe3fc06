"""Puts a user's F1 scores beside the stored ones and the papers'."""

from collections.abc import Iterable
from typing import NamedTuple

from experiments.benchmarks import TITLES
from experiments.markup import NOT_RUN, Rows
from experiments.paper import quoted, tables
from experiments.paper.trials import SMALL_DATASETS
from experiments.stored_results import StoredResults


class Entry(NamedTuple):
    """One F1 score of a table."""

    dataset: str
    title: str
    system: str
    paper_f1: str = ""
    split: str = "test"


def list_entries() -> dict[str, list[Entry]]:
    """Returns the scores that can be retrained, by table."""
    entries = {
        "keml-1": [
            Entry(dataset, title, tables.SYSTEMS[title], scores[index].split()[-1])
            for index, dataset in enumerate(tables.KEML_1_DATASETS)
            for title, scores in quoted.KEML_1.items()
            if title in tables.SYSTEMS
        ],
        "keml-3": [
            Entry("cogalex", title, tables.SYSTEMS[title], scores.split()[-1])
            for title, scores in quoted.KEML_3.items()
            if title in tables.SYSTEMS
        ],
        "keml-4": [
            Entry(dataset, f"{title} loss", system, f1, "val")
            for dataset, scores in quoted.KEML_4.items()
            for (title, system), f1 in zip(tables.LOSSES.items(), scores.split(), strict=True)
        ],
        "keml-untested": [
            Entry(dataset, title, system)
            for dataset in SMALL_DATASETS
            for title, system in tables.UNTESTED.items()
        ],
    }
    for number, rows in quoted.CRCNN.items():
        entries[f"crcnn-{number}"] = [
            Entry("semeval", title, system, f1) for title, system, f1 in rows if system
        ]
    return entries


def build_comparison(
    entries: Iterable[Entry], results: StoredResults, our_results: StoredResults
) -> Rows:
    """Returns a row for each entry, with the mean and the standard deviation over the seeds."""
    rows = [["data set", "system", "split", "your seeds", "your F1", "our F1", "paper's F1"]]
    for dataset, title, system, paper_f1, split in entries:
        seed_count = len(results.compute_reports(dataset, system, split))
        f1, our_f1 = (
            tables.format_f1(source, dataset, system, split) for source in (results, our_results)
        )
        seeds = str(seed_count) if f1 != NOT_RUN else ""
        rows.append([TITLES[dataset], title, split, seeds, f1, our_f1, paper_f1])
    return rows
