import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import markup
from experiments.speed import peer_prediction, processes, table, workloads
from experiments.speed.processes import Sample
from experiments.speed.table import Comparison
from keml_tf.data import model_files
from keml_tf.models.bert import entity_markers, templates

COMPARISON = Comparison(
    "work",
    {
        "ours": [Sample(900, 1), Sample(300, 1.5), Sample(240, 1)],
        "pytorch": [Sample(100, 2)],
        "onnx": [Sample(120, 0.5)],
    },
)


def test_the_speedup_is_the_median_against_the_faster_peer():
    _, row = table.build_tables({}, [COMPARISON])["speed"]
    assert row == ["work", "300 (240–900)", "100", "120", "2.50×", "", "", "1.50, 2.00, 0.50"]


def test_a_row_of_seconds_keeps_the_direction_of_its_speedup():
    samples_by_system = {"ours": [Sample(1 / 8, 1)], "onnx": [Sample(1 / 2, 1)]}
    comparison = Comparison("cold", samples_by_system, shows_seconds=True)
    _, row = table.build_tables({}, [comparison])["speed"]
    assert row[1:5] == ["8.0", "", "2.0", "0.25×"]


def test_stored_results_read_back_unchanged(tmp_path):
    table.write_results(tmp_path / "results.json", {"commit": "abc"}, [COMPARISON])
    assert table.read_results(tmp_path / "results.json") == ({"commit": "abc"}, [COMPARISON])


@pytest.mark.skipif(not table.RESULTS.exists(), reason="the benchmark has no stored run")
@pytest.mark.usefixtures("data_dir")
def test_the_page_shows_the_stored_results():
    page = table.PAGE.read_text("utf-8")
    for name, rows in table.build_page_tables().items():
        assert f"<!-- table {name} -->\n{markup.format_markdown(rows)}\n\n" in page


def test_a_rate_counts_whole_passes(monkeypatch):
    steps = []
    monkeypatch.setattr(processes.time, "perf_counter", lambda: 2.0 * len(steps))
    assert processes.measure_rate(steps.append, ["abc", "d"], min_seconds=5) == 8 / 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_command_reports_its_own_peak_memory():
    setup = "import time; block = b'x' * 200_000_000; time.sleep(0.3)"
    sample = processes.measure_command(["timeit", "-n1", "-r1", "-s", setup, "pass"], 1)
    assert sample.peak_gigabytes == pytest.approx(0.22, abs=0.02)


def test_a_failed_command_is_not_a_measurement():
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        processes.measure_command(["timeit", "1 / 0"], 1)


@given(st.lists(st.integers(1, 512), max_size=200))
def test_the_peers_batch_each_example_once_with_little_padding(lengths):
    batches = peer_prediction.group_by_length(lengths)
    assert sorted(itertools.chain(*batches)) == list(range(len(lengths)))
    token_count = sum(len(batch) * max(lengths[index] for index in batch) for batch in batches)
    assert token_count <= 1.1 * sum(lengths)


def test_sorted_batches_span_the_lengths():
    lengths = np.arange(100)[::-1]
    batches = workloads.select_sorted_batches(lengths, batch_size=2, batch_count=2)
    assert lengths[np.array(batches)].tolist() == [[24, 25], [74, 75]]


@pytest.mark.usefixtures("data_dir")
def test_sampled_pairs_are_distinct():
    assert len(set(workloads.sample_pairs("evalution", 5000).itertuples(False))) == 5000


@pytest.mark.parametrize("example", [("Red_oak", "tree"), "An <e1>oak</e1> is a <e2>tree</e2>."])
def test_the_peers_read_the_same_tokens(example, toy_roberta):
    bert = model_files.fetch_model(str(toy_roberta))
    if isinstance(example, str):
        preprocessor, columns = entity_markers.build_preprocessor(bert), {"text": [example]}
    else:
        preprocessor = templates.build_preprocessor(bert, "{x} and {y}", lower_case=True)
        columns = {"x": example[:1], "y": example[1:]}
    ids = preprocessor.tokenize_examples(pd.DataFrame(columns)).tokens.ids
    assert preprocessor.tokenizer([peer_prediction.format_text(example)]) == [ids[1:-1].tolist()]


@pytest.mark.filterwarnings("ignore")  # the exporter's, about tracing
def test_both_peers_compute_the_same_probabilities(toy_roberta, tmp_path):
    peer_prediction.export_model(str(toy_roberta), tmp_path)
    examples = [("oak " * 20 + "a" * index, "tree") for index in (3, 1, 0)] + [("car", "wheel")]
    predict_pytorch, predict_onnx = (
        peer_prediction.build_predictor(runtime, tmp_path, "float32")
        for runtime in ("pytorch", "onnx")
    )
    expected = np.concatenate([predict_pytorch([example]) for example in examples])
    np.testing.assert_allclose(predict_onnx(examples), expected, atol=1e-6)
