"""The tables of the presets' scores, computed from the stored predictions."""

from pathlib import Path
from typing import Any, NamedTuple

from experiments import benchmarks, markup, record
from experiments.benchmarks import LANGUAGE_TITLES, TITLES
from experiments.markup import NOT_RUN, Rows, format_mean_and_spread, format_score
from experiments.paper import comparison
from experiments.stored_results import StoredResults
from keml_tf.common import files

PAGE = Path(__file__).parents[1] / "docs/presets.md"
README = Path(__file__).parents[1] / "README.md"
PRESETS = ("small", "fast", "best")
SAMPLES = [("evalution", 50), ("evalution", 200), ("evalution", 1000), ("semeval", 1000)]
ALL_LANGUAGES = "all-languages"  # the prefix of the Italian run's results in the other languages
LANGUAGE_ROWS = [  # the title, the preset, the system, and the system for Italian if any
    ("`small`, trained on each language", "small", "small", ""),
    ("`small`, trained on all three", "small", f"{ALL_LANGUAGES}-small", "small"),
    ("`fast`, trained on each language", "fast", "fast", ""),
    ("`best` with 12,000 triples, trained on each language", "best", "less-wordnet", ""),
    (
        "XLM-RoBERTa-base, 12 epochs on all three",
        "fast",
        f"{ALL_LANGUAGES}-xlm-roberta",
        "xlm-roberta",
    ),
]
ABLATED_DATASETS = ("evalution", "cogalex")
# From Pitarch et al. 2023, Wang et al. 2021 and Baldini Soares et al. 2019, in the order of TITLES.
PUBLISHED = {
    "RoBERTa-base, published": (".988", ".949", ".933", ".754", ".709", ""),
    "the best that we could verify": (".993", ".956", ".937", ".771", ".762", "89.5"),
}
PUBLISHED_BY_LANGUAGE = (".877", ".543", ".486", ".449")  # Lang et al. 2021


class Variant(NamedTuple):
    title: str
    options: dict[str, Any]


# The recipe `own-wordnet` with one part changed.
ABLATIONS = {
    "no-wordnet": Variant("without WordNet", {"kb_size": 0}),
    "less-wordnet": Variant("with a third of the triples", {"kb_size": 12_000}),
    "one-order": Variant("without the reversed pair", {"both_orders": False}),
    "last-weights": Variant("without weight averaging", {"averaged_steps": 0.0}),
    "all-random": Variant("with every random pair in each epoch", {"drop_random": 0.0}),
    "baseline": Variant(
        "plain fine-tuning", {"kb_size": 0, "both_orders": False, "averaged_steps": 0.0}
    ),
}
VARIANTS = {
    "own-wordnet": Variant("`fast`, `--pretrained=none`", {"pretrained": "none"}),
    **ABLATIONS,
    "distilbert": Variant("DistilBERT", {"bert": "distilbert/distilbert-base-uncased"}),
    "xlm-roberta": Variant(
        "XLM-RoBERTa-base",
        {
            "bert": "FacebookAI/xlm-roberta-base",
            "kb_size": 0,
            "epochs": 12,
            "batch_size": 128,
            "learning_rate": 6e-5,
            "averaged_steps": 0.0,
        },
    ),
}


def format_system_name(name: str, size: int) -> str:
    """Returns the name under which results with a non-default `size` are stored."""
    return f"{name}-{size}" if size else name


def format_mean_f1(results: StoredResults, dataset: str, system: str) -> str:
    """Returns the mean test F1 over the stored seeds, with their spread."""
    f1_scores = [report.overall.f1 for report in results.compute_reports(dataset, system)]
    return format_mean_and_spread(f1_scores, dataset) or NOT_RUN


def build_tables() -> dict[str, Rows]:
    """Returns each table under the name of its comment in the page."""
    stored = {preset: StoredResults(record.RESULTS / preset) for preset in PRESETS}
    fast = stored["fast"]
    scores = [["test F1", *TITLES.values()]]
    for preset, results in stored.items():
        scores.append([f"`{preset}`", *(_format_f1(results, name, preset) for name in TITLES)])
    own_wordnet = [_format_f1(fast, name, "own-wordnet") for name in TITLES if name != "semeval"]
    scores.append([VARIANTS["own-wordnet"].title, *own_wordnet, ""])
    scores += [[title, *figures] for title, figures in PUBLISHED.items()]

    samples = [["data set", "training rows", "baseline F1", "`fast` F1"]]
    for dataset, row_count in SAMPLES:
        systems = [format_system_name(name, row_count) for name in ("baseline", "fast")]
        cells = [_format_f1(fast, dataset, system) for system in systems]
        samples.append([TITLES[dataset], str(row_count), *cells])

    ablation = [["change in test F1", *(TITLES[dataset] for dataset in ABLATED_DATASETS)]]
    for name, variant in ABLATIONS.items():
        cells = [_format_change(fast, dataset, name) for dataset in ABLATED_DATASETS]
        ablation.append([variant.title, *cells])

    encoders = [["test F1", *(TITLES[dataset] for dataset in ABLATED_DATASETS)]]
    for name, title in ("own-wordnet", "RoBERTa-base"), ("distilbert", "DistilBERT"):
        encoders.append([title, *(_format_f1(fast, dataset, name) for dataset in ABLATED_DATASETS)])

    languages = [["test F1", *LANGUAGE_TITLES.values()]]
    for title, preset, system, italian_system in LANGUAGE_ROWS:
        system_by_dataset = dict.fromkeys(LANGUAGE_TITLES, system) | {"cogalex6-it": italian_system}
        cells = [
            _format_f1(stored[preset], dataset, name) if name else ""
            for dataset, name in system_by_dataset.items()
        ]
        languages.append([title, *cells])
    languages.append(["XLM-RoBERTa-base, published", *PUBLISHED_BY_LANGUAGE])
    return {
        "scores": scores,
        "samples": samples,
        "ablation": ablation,
        "encoders": encoders,
        "languages": languages,
    }


def build_headline_table() -> Rows:
    """Returns the README's table of each preset's mean test F1."""
    presets = ("paper", *PRESETS)
    entries = comparison.list_entries()
    rows = [["test F1", "in the papers", *(f"`{preset}`" for preset in presets)]]
    paper_f1_scores = {
        (entry.dataset, entry.system): entry.paper_f1
        for table in ("keml-1", "keml-3", "crcnn-5")
        for entry in entries[table]
    }
    for dataset, title in TITLES.items():
        systems = ("crcnn" if dataset == "semeval" else "keml", *PRESETS)
        cells = [
            format_mean_f1(StoredResults(record.RESULTS / preset), dataset, system)
            for preset, system in zip(presets, systems, strict=True)
        ]
        rows.append([title, paper_f1_scores[dataset, systems[0]], *cells])
    return rows


def render_page() -> None:
    """Updates the tables in `PAGE` and `README`."""
    for path, tables in (PAGE, build_tables()), (README, {"results": build_headline_table()}):
        files.write_text(path, markup.replace_tables(path.read_text("utf-8"), tables))


def _format_f1(results: StoredResults, dataset: str, system: str) -> str:
    """Returns the mean over the seeds, with its 95% interval."""
    mean = format_mean_f1(results, dataset, system)
    if mean == NOT_RUN:
        return mean
    low, high = (
        format_score(bound, dataset) for bound in results.compute_interval(dataset, system)
    )
    return f"{mean} ({low} to {high})"


def _format_change(results: StoredResults, dataset: str, variant: str) -> str:
    if variant == "all-random" and not benchmarks.load_benchmark(dataset).none_label:
        return "has none"
    change = results.compute_difference(dataset, variant, "own-wordnet", "test")
    if change is None:
        return NOT_RUN
    mean, low, high = (format_score(value, dataset, "+") for value in change[:3])
    return f"{mean} ({low} to {high})"
