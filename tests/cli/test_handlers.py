"""The commands' inputs and outputs."""

import json
import os
import shutil
import sys

import pytest

from keml_tf import Predictor
from keml_tf.cli import standard_input
from tests import samples


@pytest.fixture
def stdin_writer(monkeypatch):
    """The write end of a pipe that replaces standard input."""
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as reader, os.fdopen(write_end, "w") as writer:
        monkeypatch.setattr(sys, "stdin", reader)
        yield writer


def test_evaluate_scores_piped_rows(keml, cli, stdin_writer):
    stdin_writer.write("the,plant,hypernym\nthe,leaf,hypernym\n")
    stdin_writer.close()
    report = cli(stage="evaluate", run_dir=keml.run.directory).out
    assert report.split()[-2:] == ["the", "leaf"]  # the one error


def test_evaluate_does_not_block_on_an_idle_pipe(keml_copy, cli, stdin_writer, monkeypatch):
    monkeypatch.setattr(standard_input, "_TIMEOUT_SECONDS", 0.01)
    output = cli(stage="evaluate", run_dir=keml_copy)
    assert "Test set:" in output.out
    assert "add --input=-" in output.err


def test_evaluate_with_an_empty_pipe_prints_the_test_report(keml_copy, cli, stdin_writer):
    stdin_writer.close()
    assert "Test set:" in cli(stage="evaluate", run_dir=keml_copy).out


def test_evaluate_with_a_training_flag_leaves_stdin_unread(keml_copy, cli, stdin_writer):
    stdin_writer.write("next seed\n")
    stdin_writer.close()
    cli(stage="evaluate", run_dir=keml_copy, seed=0)
    assert sys.stdin.read() == "next seed\n"


def test_evaluate_writes_scores_under_the_given_metric(keml, cli, tmp_path):
    rows = ["the,plant,Hypernym"] * 6 + ["a,leaf,has part"] * 3 + ["the,tax,has part"]
    source, output = tmp_path / "more.csv", tmp_path / "scores.json"
    source.write_text("\n".join(rows))
    cli(
        stage="evaluate", run_dir=keml.run.directory, input=source, output=output, metric="weighted"
    )
    scores = json.loads(output.read_text())
    assert scores["metric"] == "weighted"
    assert scores["recall"] == pytest.approx(0.9)
    assert scores["f1_interval"][0] < scores["f1"] < scores["f1_interval"][1]


def test_predict_takes_an_encoding_and_skips_invalid_rows(keml, cli, tmp_path):
    source = tmp_path / "pairs.csv"
    source.write_text("x,y\ncafé,plant\noak,\n", encoding="cp1252")
    flags = {"run_dir": keml.run.directory, "input": source, "encoding": "cp1252"}
    output = cli("--skip_invalid_rows", stage="predict", **flags)
    assert [line.split("\t")[0] for line in output.out.splitlines()] == ["x", "café"]


def test_score_compares_with_a_baseline(cli, tmp_path):
    for name, labels in {
        "gold": "ab" * 20,
        "input": "ab" * 19 + "ba",
        "baseline": "ba" * 20,
    }.items():
        (tmp_path / name).write_text("\n".join(labels))
    paths = {name: tmp_path / name for name in ("gold", "input", "baseline")}
    assert "excludes 0" in cli(stage="score", output=tmp_path / "scores.json", **paths).out
    assert json.loads((tmp_path / "scores.json").read_text())["difference"] == pytest.approx(0.95)


def test_cli_does_not_overwrite_existing_files(keml, pairs_file, run_failing_cli, tmp_path):
    existing_file = shutil.copy(pairs_file, tmp_path / "kb.tsv")
    link = tmp_path / "link.tsv"
    link.symlink_to(existing_file)
    before = samples.compute_checksums(tmp_path)
    predict = {"stage": "predict", "run_dir": keml.run.directory}
    assert "holds other files" in run_failing_cli(run_dir=tmp_path)
    assert "holds other files" in run_failing_cli(run_dir=existing_file)
    assert "holds other files" in run_failing_cli(
        stage="export", run_dir=keml.run.directory, output=tmp_path
    )
    assert "also an input" in run_failing_cli(**predict, input=existing_file, output=link)
    assert "exists already" in run_failing_cli(**predict, input=pairs_file, output=existing_file)
    assert samples.compute_checksums(tmp_path) == before


def test_file_created_at_output_during_prediction_is_kept(
    keml, run_failing_cli, tmp_path, monkeypatch
):
    output = tmp_path / "out.tsv"
    predictions = keml.predict([("oak", "plant")])

    def stream(*arguments, **options):
        yield predictions
        output.write_text("corrections")

    monkeypatch.setattr(Predictor, "stream", stream)
    assert "out.tsv" in run_failing_cli(
        stage="predict", run_dir=keml.run.directory, input="x", output=output
    )
    assert output.read_text() == "corrections"


def test_invalid_row_leaves_no_output(keml, run_failing_cli, tmp_path):
    source = tmp_path / "in.tsv"
    source.write_text("oak\tplant\n" * 5000 + "oak\n")
    message = run_failing_cli(
        stage="predict", run_dir=keml.run.directory, input=source, output=tmp_path / "out.csv"
    )
    assert "in.tsv, line 5001: y is" in message
    assert list(tmp_path.iterdir()) == [source]


def test_moved_run_predicts_offline_in_a_pipe(keml_copy, tmp_path):
    manifest = json.loads((keml_copy / "run.json").read_text())
    manifest["dataset"] = manifest["settings"]["bert"] = "/gone"
    (keml_copy / "run.json").write_text(json.dumps(manifest))
    (keml_copy / "embed/vectors.safetensors").unlink()
    result = samples.run_python(
        *["-m", "keml_tf.main", "--stage=predict", f"--run_dir={keml_copy}"],
        input="oak\tplant\nnull\ttail\n",
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")},
    )
    assert result.stderr == ""
    assert [line.split("\t")[:3] for line in result.stdout.splitlines()] == [
        ["x", "y", "label"],
        ["oak", "plant", "hypernym"],
        ["null", "tail", "has part"],
    ]
