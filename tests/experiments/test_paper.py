"""The published figures follow from the stored predictions, and the command that retrains them."""

import concurrent.futures
import json
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from experiments import benchmarks, markup, record
from experiments.paper import __main__ as paper
from experiments.paper import comparison, tables, training, trials
from experiments.stored_results import StoredResults
from keml_tf.data.benchmarks import BENCHMARKS, fetch_benchmark
from keml_tf.evaluation import file_scoring
from keml_tf.pipeline import time_estimate

pytestmark = pytest.mark.usefixtures("data_dir")
RECORDS = sorted(record.RESULTS.glob("*/*/*.json"))
BENCHMARK_RECORDS = [path for path in RECORDS if path.parents[1].name != "taxonomy"]


@pytest.fixture(scope="module")
def all_trials(data_dir):
    return {trial.name: trial for trial in trials.list_trials()}


@pytest.mark.parametrize(
    "path", BENCHMARK_RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_predictions_score_as_recorded(path, data_dir):
    name = path.parent.name
    gold_path = fetch_benchmark(name, data_dir)["test"]
    predictions_path = path.with_suffix(".txt")
    report = file_scoring.score_files(
        str(gold_path), str(predictions_path), BENCHMARKS[name].metric
    )
    assert report.overall.f1 == pytest.approx(json.loads(path.read_text())["test_f1"])


def test_stored_results_have_no_local_paths():
    for path in RECORDS:
        assert '"/' not in path.read_text(), path


def test_local_paths_are_reduced_to_names():
    settings = {"bert": "org/model", "kb": "/home/a/kb.tsv", "shared_with": "khn,/a/b", "seed": 1}
    expected = {"bert": "org/model", "kb": "kb.tsv", "shared_with": "khn,b", "seed": 1}
    assert record.remove_local_paths({"settings": settings}) == {"settings": expected}


def test_rendered_tables_match_the_predictions():
    results, page = StoredResults(paper.STORED_RESULTS), paper.PAGE.read_text("utf-8")
    for name, build_table in tables.TABLES.items():
        rows = build_table(results)
        assert f"<!-- table {name} -->\n{markup.format_markdown(rows)}\n\n" in page + "\n"
        for suffix, format_table in markup.FORMATS.items():
            path = paper.STORED_RESULTS / f"tables/{name}.{suffix}"
            assert path.read_text("utf-8") == format_table(rows) + "\n"


def test_trials_cover_the_claims_and_comparisons(all_trials):
    assert len(all_trials) == len(trials.list_trials())
    systems = {trial.system for trial in all_trials.values()} | {"encoder-head"}
    for _, _, system, baseline in tables.CLAIMS:
        assert {system, baseline} <= systems
    for table, entries in comparison.list_entries().items():
        for entry in entries:
            assert table in all_trials[f"{entry.dataset}/{entry.system}.seed0"].tables


def test_stored_results_are_current(all_trials, tmp_path):
    runner = training.TrialRunner([], tmp_path, paper.STORED_RESULTS)
    for trial in all_trials.values():
        assert trial.tables <= tables.TABLES.keys()
        assert runner.is_current(trial) == bool(runner.read_metadata(trial)), trial.name


@pytest.mark.parametrize(("section", "key"), [("settings", "template"), ("inputs", "val")])
def test_changed_setting_or_split_outdates_a_result(section, key, all_trials, tmp_path):
    trial = all_trials["cogalex/keml.seed0"]
    metadata = json.loads((paper.STORED_RESULTS / f"{trial.name}.json").read_text())
    metadata[section][key] = "{x} and {y}"
    (tmp_path / "cogalex").mkdir()
    (tmp_path / f"{trial.name}.json").write_text(json.dumps(metadata))
    assert not training.TrialRunner([], tmp_path, tmp_path).is_current(trial)


@pytest.mark.parametrize(("dataset", "encoder_count"), [("bless", 1), ("root09", 3)])
def test_estimate_counts_each_encoder_once(
    dataset, encoder_count, all_trials, tmp_path, monkeypatch
):
    def count_encoder_stages(job, stages, multiplication_rate):
        return int("encoder" in stages)

    monkeypatch.setattr(time_estimate, "estimate_seconds", count_encoder_stages)
    names = [f"{dataset}/{system}.seed{seed}" for system in ("keml", "keml-s") for seed in range(3)]
    runner = training.TrialRunner([], tmp_path, tmp_path)
    assert runner.estimate_seconds([all_trials[name] for name in names]) == encoder_count


def test_concurrent_seeds_wait_for_a_shared_encoder(all_trials, tmp_path, monkeypatch):
    events = []

    def record_stages(request):
        events.append(("start", request.run_directory))
        time.sleep(0.2)
        events.append(("end", request.run_directory))

    monkeypatch.setattr(training.stage_runner, "run_stages", record_stages)
    runner = training.TrialRunner([], tmp_path, tmp_path)
    seed_trials = [all_trials[f"bless/keml.seed{seed}"] for seed in (0, 1)]
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        list(executor.map(runner._train_encoder, seed_trials))
    assert [event for event, _ in events] == ["start", "end", "start", "end"]
    assert len({directory for _, directory in events}) == 1


def test_paired_bootstrap_matches_scikit_learn(tmp_path):
    gold = benchmarks.load_benchmark("root09").val.label.to_numpy()
    rng = np.random.default_rng(1)
    first, second = (np.where(rng.random(len(gold)) < rate, gold, "HYPER") for rate in (0.9, 0.7))
    (tmp_path / "root09").mkdir()
    for name, labels in {"a.seed0": first, "b.seed0": second, "b.seed1": gold}.items():
        (tmp_path / f"root09/{name}.val.txt").write_text("\n".join(labels))

    def compute_gain(indices):
        first_f1 = f1_score(gold[indices], first[indices], average="weighted")
        return first_f1 - f1_score(gold[indices], second[indices], average="weighted")

    difference = StoredResults(tmp_path).compute_difference("root09", "a", "b", "val")
    gains = [compute_gain(rng.integers(len(gold), size=len(gold))) for _ in range(200)]
    assert difference.mean == pytest.approx(compute_gain(np.arange(len(gold))))
    assert difference.seeds == 1
    np.testing.assert_allclose(difference[1:3], np.percentile(gains, [2.5, 97.5]), atol=0.01)


def test_latex_and_markdown_escape_cells():
    rows = [["K&H+N", "a|b"], ["PART_OF", "1 ± 2%"]]
    assert markup.format_markdown(rows).splitlines()[0] == r"| K&H+N | a\|b |"
    assert r"K\&H+N & a|b \\" in markup.format_latex(rows)
    assert r"PART\_OF & 1 $\pm$ 2\% \\" in markup.format_latex(rows)


def test_render_says_that_it_trains_nothing(tmp_path, capsys):
    paper.main(["--quick", "--render", f"--runs={tmp_path}"])
    assert "nothing is trained" in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "quick").iterdir()] == ["results"]


def test_command_ignores_the_stored_results(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(time_estimate, "estimate_seconds", lambda *_: 600)
    paper.main(["--tables", "keml-3", "--seeds", "1", "--estimate", f"--runs={tmp_path}"])
    assert capsys.readouterr().out.splitlines() == [
        f"5 of 5 trials to train in {tmp_path}.",
        "Estimated total time: 60 minutes",  # five learners and their encoder
    ]


def test_quick_mode_trains_compares_and_resumes(tmp_path, capsys):
    page = paper.PAGE.read_bytes()
    arguments = ["--quick", f"--runs={tmp_path}", "--tables", "keml-3", "crcnn-6"]
    arguments += ["--systems", "keml", "crcnn"]
    paper.main(arguments)
    output = capsys.readouterr().out
    results_directory = tmp_path / "quick/results"
    metadata_path = results_directory / "cogalex/keml.seed0.json"
    metadata = json.loads(metadata_path.read_text())
    f1 = markup.format_score(metadata["test_f1"], "cogalex")
    our_f1 = tables.format_f1(StoredResults(paper.STORED_RESULTS), "cogalex", "keml")
    assert output.splitlines()[1].startswith("Estimated total time")
    assert f"| CogALex-V | KEML | test | 1 | {f1} | {our_f1} | .500 |" in output
    assert len(pd.read_csv(results_directory / "tables/keml-5.csv")) == 3
    assert pd.read_csv(results_directory / "cogalex/keml.seed0.meta.csv").shape == (2, 5)
    assert (results_directory / "figures/keml-4.png").exists()
    assert paper.PAGE.read_bytes() == page

    quick_trials = trials.list_trials(is_quick=True)
    runner = training.TrialRunner(quick_trials, tmp_path / "quick", results_directory)
    pending_systems = {trial.system for trial in runner.list_pending_trials(quick_trials)}
    assert pending_systems.isdisjoint({"keml", "crcnn"})

    # A result from another copy of the encoder is trained again with its siblings.
    metadata_path.write_text(json.dumps(metadata | {"encoder": "another"}))
    runner.run_trial(quick_trials[0])
    paths = list(results_directory.glob("cogalex/*.json"))
    assert [json.loads(path.read_text())["encoder"] for path in paths] == [metadata["encoder"]] * 2
