"""Each table as rows of text, with the paper's figure beside ours."""

import functools
import json
from collections.abc import Callable

import pandas as pd

from experiments import benchmarks
from experiments.benchmarks import TITLES
from experiments.markup import NOT_RUN, Rows, format_mean_and_spread, format_score
from experiments.paper import quoted
from experiments.paper.trials import PAIR_DATASETS, SMALL_DATASETS
from experiments.stored_results import StoredResults
from keml_tf.metrics import bootstrap

QUOTED = "quoted"
ENCODER_HEAD = "the encoder's own head"
KEML_1_DATASETS = PAIR_DATASETS[:4]
KEML_STAGES = ("encoder", "embed", "meta", "finetune")
MEASURES = ("precision", "recall", "f1")
SYSTEMS = {
    "Concat": "concat",
    "Diff": "diff",
    "LKB-BERT": "lkb-bert",
    "KEML-S": "keml-s",
    "KEML": "keml",
    "KEML-S, all random pairs": "keml-s-all-random",
    "KEML, all random pairs": "keml-all-random",
    ENCODER_HEAD: "encoder-head",
}
LOSSES = {"binary": "lkb-bert-binary", "multi-way": "lkb-bert-multi", "full": "lkb-bert"}
UNTESTED = {
    "KEML": "keml",
    "no WordNet": "keml-no-wordnet",
    "the pair rule": "keml-pair-rule",
    "first-order MAML": "keml-fomaml",
    "KEML-S with as many steps": "keml-s-long",
}
# Each claim, its data sets, the system that it favours, and the system to compare with.
CLAIMS = [
    ("LKB-BERT beats Concat", KEML_1_DATASETS, "lkb-bert", "concat"),
    ("LKB-BERT beats Diff", KEML_1_DATASETS, "lkb-bert", "diff"),
    ("SRR cells help", PAIR_DATASETS, "keml-s", "lkb-bert"),
    ("Meta-learning helps", PAIR_DATASETS, "keml", "keml-s"),
    ("Dropping random pairs helps KEML-S", ["cogalex"], "keml-s", "keml-s-all-random"),
    ("Dropping random pairs helps KEML", ["cogalex"], "keml", "keml-all-random"),
    ("The full loss beats the binary one", PAIR_DATASETS, "lkb-bert", "lkb-bert-binary"),
    ("The full loss beats the multi-way one", PAIR_DATASETS, "lkb-bert", "lkb-bert-multi"),
    ("WordNet helps", SMALL_DATASETS, "keml", "keml-no-wordnet"),
    ("Position embeddings help", ["semeval"], "crcnn-400", "crcnn-no-positions"),
    ("The full sentence beats the span", ["semeval"], "crcnn-400", "crcnn-span"),
    ("Other is best left without an embedding", ["semeval"], "crcnn-400", "crcnn-other"),
    ("Ranking beats softmax", ["semeval"], "crcnn-400", "cnn-softmax"),
    ("Untested: two large models' vectors beat BERT-base's", ["semeval"], "crcnn", "crcnn-400"),
    ("Untested: those joined with spaCy's beat them too", ["semeval"], "crcnn-joined", "crcnn-400"),
    ("Untested: KEML beats its encoder's head", PAIR_DATASETS, "keml", "encoder-head"),
    ("Untested: the pair rule beats the word rule", SMALL_DATASETS, "keml-pair-rule", "keml"),
    ("Untested: Reptile beats first-order MAML", SMALL_DATASETS, "keml", "keml-fomaml"),
    ("Untested: meta-learning beats as many plain steps", SMALL_DATASETS, "keml", "keml-s-long"),
]


def format_f1(results: StoredResults, dataset: str, system: str, split: str = "test") -> str:
    """Returns the mean F1 over the seeds with its standard deviation, or `NOT_RUN`."""
    f1_scores = [report.overall.f1 for report in results.compute_reports(dataset, system, split)]
    return format_mean_and_spread(f1_scores, dataset) or NOT_RUN


def _format_scores(results: StoredResults, dataset: str, system: str | None) -> list[str]:
    """Returns the cells for seeds, precision, recall and F1. `system` is None in a quoted row."""
    if system is None:
        return [QUOTED, "", "", ""]
    scores = [report.overall for report in results.compute_reports(dataset, system)]
    cells = [str(len(scores)) if scores else NOT_RUN]
    for measure in MEASURES:
        cells.append(format_mean_and_spread([getattr(score, measure) for score in scores], dataset))
    return cells


def _format_class_f1(results: StoredResults, dataset: str, system: str | None, label: str) -> str:
    reports = results.compute_reports(dataset, system) if system else []
    return format_mean_and_spread([report.classes[label].f1 for report in reports], dataset)


def _format_quoted(scores: str) -> str:
    return ", ".join(scores.split())


def _build_benchmark_table(results: StoredResults) -> Rows:
    rows = [["data set", "system", "seeds", "precision", "recall", "F1", "paper: P, R, F1"]]
    for index, dataset in enumerate(KEML_1_DATASETS):
        paper_scores = {title: scores[index] for title, scores in quoted.KEML_1.items()}
        paper_scores[ENCODER_HEAD] = ""
        for title, scores in paper_scores.items():
            cells = _format_scores(results, dataset, SYSTEMS.get(title))
            rows.append([TITLES[dataset], title, *cells, _format_quoted(scores)])
    return rows


def _build_count_table(results: StoredResults) -> Rows:
    labels = {
        dataset: pd.concat(benchmarks.load_benchmark(dataset).splits.values()).label
        for dataset in PAIR_DATASETS
    }
    rows = [["relation", *(TITLES[dataset] for dataset in PAIR_DATASETS)]]
    paper_totals = dict.fromkeys(PAIR_DATASETS, 0)
    for relation, paper_counts in quoted.KEML_2.items():
        cells = dict.fromkeys(PAIR_DATASETS, "")
        for dataset, (label, paper_count) in paper_counts.items():
            cells[dataset] = f"{(labels[dataset] == label).sum()} ({paper_count})"
            paper_totals[dataset] += paper_count
        rows.append([relation, *cells.values()])
    totals = [f"{len(labels[dataset])} ({paper_totals[dataset]})" for dataset in PAIR_DATASETS]
    return [*rows, ["total", *totals]]


def _build_cogalex_table(results: StoredResults) -> Rows:
    labels = ["SYN", "ANT", "HYPER", "PART_OF"]
    rows = [["system", "seeds", *labels, "overall", "paper, in the same order"]]
    for title, scores in (quoted.KEML_3 | {ENCODER_HEAD: ""}).items():
        system = SYSTEMS.get(title)
        seeds, _, _, f1 = _format_scores(results, "cogalex", system)
        class_f1s = [_format_class_f1(results, "cogalex", system, label) for label in labels]
        rows.append([title, seeds, *class_f1s, f1, _format_quoted(scores)])
    return rows


def _build_loss_table(results: StoredResults) -> Rows:
    rows = [["data set", *LOSSES, "paper, in the same order"]]
    for dataset, scores in quoted.KEML_4.items():
        f1s = [format_f1(results, dataset, system, "val") for system in LOSSES.values()]
        rows.append([TITLES[dataset], *f1s, _format_quoted(scores)])
    return rows


def _build_error_table(results: StoredResults) -> Rows:
    rows = [["data set", "true", "predicted", "pairs", "examples"]]
    for dataset in PAIR_DATASETS:
        predictions = results.read_predictions(dataset, "keml").get(0)
        if predictions is None:
            continue
        groups = predictions[predictions.gold != predictions.label].groupby(["gold", "label"])
        for (gold, label), errors in sorted(groups, key=lambda group: -len(group[1]))[:3]:
            examples = ", ".join(f"({x}, {y})" for x, y in errors[["x", "y"]].to_numpy()[:2])
            rows.append([TITLES[dataset], str(gold), str(label), str(len(errors)), examples])
    return rows


def _build_untested_table(results: StoredResults) -> Rows:
    rows = [["variant", *(TITLES[dataset] for dataset in SMALL_DATASETS)]]
    for title, system in UNTESTED.items():
        rows.append([title, *(format_f1(results, dataset, system) for dataset in SMALL_DATASETS)])
    return rows


def _build_time_table(results: StoredResults) -> Rows:
    rows = [["data set", *(f"{name} (min)" for name in (*KEML_STAGES, "total")), "processor"]]
    for dataset in PAIR_DATASETS:
        cells = [""] * len(KEML_STAGES) + [NOT_RUN, ""]
        if path := results.find_files(dataset, "keml", "json").get(0):
            metadata = json.loads(path.read_bytes())
            stage_seconds = metadata["wall_seconds"]
            seconds = [stage_seconds[stage] for stage in KEML_STAGES]
            seconds.append(sum(stage_seconds.values()))
            cells = [*(f"{value / 60:.1f}" for value in seconds), metadata["processor"]]
        rows.append([TITLES[dataset], *cells])
    return rows


def _build_crcnn_table(number: int, results: StoredResults) -> Rows:
    has_other_columns = number == 3
    rows = [["system", "seeds", "precision (%)", "recall (%)", "F1 (%)", "paper"]]
    if has_other_columns:
        rows[0] += ["F1 of Other (%)", "paper"]
    for title, system, paper_f1 in quoted.CRCNN[number]:
        row = [title, *_format_scores(results, "semeval", system), paper_f1]
        if has_other_columns and system:
            other_f1 = _format_class_f1(results, "semeval", system, "Other")
            row += [other_f1, quoted.CRCNN_OTHER_F1[system]]
        rows.append(row)
    return rows


def _build_trigram_table(results: StoredResults) -> Rows:
    rows = [["class", "trigrams"]]
    if path := results.find_files("semeval", "crcnn", "trigrams.tsv").get(0):
        groups = pd.read_csv(path, sep="\t", na_filter=False).groupby("label").trigram
        rows += [[str(label), "; ".join(trigrams)] for label, trigrams in groups]
    return rows


def _build_claim_table(results: StoredResults) -> Rows:
    rows = [["claim", "data set", "seeds", "gain in F1", "95% interval", "verdict"]]
    for claim, datasets, system, baseline in CLAIMS:
        split = "val" if baseline.startswith("lkb-bert-") else "test"  # as in Table 4
        missing_titles = []
        for dataset in datasets:
            gain = results.compute_difference(dataset, system, baseline, split)
            if gain is None:
                missing_titles.append(TITLES[dataset])
                continue
            mean, low, high = (format_score(value, dataset, "+") for value in gain[:3])
            cells = [str(gain.seeds), mean, f"{low} to {high}", _get_verdict(gain)]
            rows.append([claim, TITLES[dataset], *cells])
        if missing_titles:
            rows.append([claim, ", ".join(missing_titles), "", "", "", NOT_RUN])
    return rows


def _get_verdict(gain: bootstrap.Difference) -> str:
    if gain.low > 0:
        return "holds"
    if gain.high < 0:
        return "reversed"
    return "no clear gain"


TABLES: dict[str, Callable[[StoredResults], Rows]] = {
    "keml-1": _build_benchmark_table,
    "keml-2": _build_count_table,
    "keml-3": _build_cogalex_table,
    "keml-4": _build_loss_table,
    "keml-5": _build_error_table,
    "keml-untested": _build_untested_table,
    "keml-time": _build_time_table,
    **{f"crcnn-{number}": functools.partial(_build_crcnn_table, number) for number in quoted.CRCNN},
    "crcnn-6": _build_trigram_table,
    "claims": _build_claim_table,
}
