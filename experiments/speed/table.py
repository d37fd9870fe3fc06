"""The benchmark's stored figures, and their table in the docs."""

import dataclasses
import json
import statistics
from pathlib import Path

from experiments import markup, preset_tables, record
from experiments.markup import Rows
from experiments.speed.processes import Sample
from experiments.stored_results import StoredResults
from keml_tf.common import files

PAGE = Path(__file__).parents[2] / "docs/speed.md"
RESULTS = record.RESULTS / "speed/float32.json"
SYSTEM_TITLES = {"ours": "ours", "pytorch": "PyTorch", "onnx": "ONNX Runtime"}
# By the file that `experiments.speed.gpu` wrote, and by its names for the systems.
GPU_WORK_TITLES = {
    "h100-predict": "`base`, Python, 20,000 pairs",
    "h100-fast": "`fast`, training, batch 32",
    "h100-lkb-bert": "LKB-BERT, training, batch 32",
}
GPU_SYSTEM_TITLES = {
    "ours": "ours",
    "ours with XLA": "ours with XLA",
    "eager": "PyTorch",
    "compiled": "compiled",
}


@dataclasses.dataclass
class Comparison:
    """One row of the table.

    Attributes:
        title: The work.
        samples: Each repeat's figures, by key of `SYSTEM_TITLES`.
        system: The stored system whose test F1 is shown, such as `fast`; "" for none.
        dataset: The benchmark of that F1.
        shows_seconds: Whether the cells are seconds for one example, not examples per second.
        shows_memory: Whether the processes did only this work, so that their peaks describe it.
    """

    title: str
    samples: dict[str, list[Sample]]
    system: str = ""
    dataset: str = "evalution"
    shows_seconds: bool = False
    shows_memory: bool = True

    def compute_speedup(self) -> float | None:
        """Returns our median rate divided by that of the faster peer, if there is a peer."""
        rates = {
            system: statistics.median(sample.rate for sample in samples)
            for system, samples in self.samples.items()
        }
        own_rate = rates.pop("ours")
        return own_rate / max(rates.values()) if rates else None


def write_results(path: Path, provenance: dict[str, str], comparisons: list[Comparison]) -> None:
    """Stores the figures of one run."""
    entries = [dataclasses.asdict(comparison) for comparison in comparisons]
    for entry, comparison in zip(entries, comparisons, strict=True):
        entry["samples"] = {
            system: [sample._asdict() for sample in samples]
            for system, samples in comparison.samples.items()
        }
    files.write_json(path, {"provenance": provenance, "comparisons": entries})


def read_results(path: Path) -> tuple[dict[str, str], list[Comparison]]:
    """Returns the arguments of `write_results`."""
    content = json.loads(path.read_text("utf-8"))
    for entry in content["comparisons"]:
        entry["samples"] = {
            system: [Sample(**sample) for sample in samples]
            for system, samples in entry["samples"].items()
        }
    return content["provenance"], [Comparison(**entry) for entry in content["comparisons"]]


def build_tables(provenance: dict[str, str], comparisons: list[Comparison]) -> dict[str, Rows]:
    """Returns each table under the name of its comment in the page."""
    header = ["work", *SYSTEM_TITLES.values(), "speed-up", "F1, ours", "F1, peers", "peak GB"]
    return {
        "speed": [header, *map(_format_row, comparisons)],
        "provenance": [["run", ""], *map(list, provenance.items())],
    }


def build_page_tables() -> dict[str, Rows]:
    """Returns every table of `PAGE`, from the stored figures and predictions."""
    gpu_rows = [["work", *GPU_SYSTEM_TITLES.values()]]
    for stem, title in GPU_WORK_TITLES.items():
        rates = json.loads(RESULTS.with_stem(stem).read_text("utf-8"))["rates"]
        gpu_rows.append([title, *(_format_median(rates[system]) for system in GPU_SYSTEM_TITLES)])
    return build_tables(*read_results(RESULTS)) | {"gpu": gpu_rows}


def render_page() -> None:
    """Updates the tables of `PAGE`."""
    files.write_text(PAGE, markup.replace_tables(PAGE.read_text("utf-8"), build_page_tables()))


def _format_row(comparison: Comparison) -> list[str]:
    speedup = comparison.compute_speedup()
    peaks = [
        f"{max(sample.peak_gigabytes for sample in samples):.2f}"
        for samples in comparison.samples.values()
    ]
    return [
        comparison.title,
        *(_format_samples(comparison, system) for system in SYSTEM_TITLES),
        f"{speedup:.2f}×" if speedup else "",
        *_format_f1_scores(comparison.system, comparison.dataset),
        ", ".join(peaks) if comparison.shows_memory else "",
    ]


def _format_samples(comparison: Comparison, system: str) -> str:
    rates = [sample.rate for sample in comparison.samples.get(system, [])]
    values = [1 / rate for rate in rates] if comparison.shows_seconds else rates
    return _format_median(values) if values else ""


def _format_median(values: list[float]) -> str:
    """Returns the median, and the range if there are several values."""
    median, low, high = (
        f"{value:,.0f}" if value >= 99.5 else f"{value:.1f}"
        for value in (statistics.median(values), min(values), max(values))
    )
    return f"{median} ({low}–{high})" if len(values) > 1 else median


def _format_f1_scores(system: str, dataset: str) -> tuple[str, str]:
    """Returns our F1, and that of the peers' network."""

    def format_f1(preset: str, name: str) -> str:
        return preset_tables.format_mean_f1(StoredResults(record.RESULTS / preset), dataset, name)

    if not system:
        return "", ""
    if system not in preset_tables.PRESETS:
        return format_f1("paper", system), "the same network"
    if dataset == "semeval":
        return format_f1(system, system), "the same network"
    stock_f1, plain_f1 = format_f1("fast", "own-wordnet"), format_f1("fast", "baseline")
    if plain_f1 != markup.NOT_RUN:
        stock_f1 += f"; plain {plain_f1}"
    return format_f1(system, system), stock_f1
