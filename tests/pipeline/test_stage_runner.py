"""Running, reusing and copying stages."""

import json
import os
import re
import shutil

import pandas as pd
import pytest
from tensorboard import plugin_util
from tensorboard.backend.event_processing import plugin_event_multiplexer

import keml_tf
from keml_tf.data import model_files
from keml_tf.pipeline import job_builder
from keml_tf.pipeline.request import TrainingRequest
from keml_tf.runs import manifest
from tests import samples


def read_manifest(run_directory):
    return json.loads((run_directory / "run.json").read_text())


def downgrade_to_format_4(run_directory):
    content = read_manifest(run_directory) | {"format_version": 4, "metric": "weighted"}
    for name in ("column_names", "bert_revision", "is_export"):
        del content[name]
    for name in ("reader_version", "metric", "encoding", "skip_invalid_rows"):
        del content["settings"][name]
    (run_directory / "run.json").write_text(json.dumps(content))


def test_meta_then_all_on_the_bundled_data(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = cli(stage="meta", bert=samples.TINY_BERT, encoder_learning_rate=5e-4)
    run_directory = tmp_path / "checkpoints/wordnet"
    finished_stages = read_manifest(run_directory)["stages"]
    assert list(finished_stages) == ["kb", "encoder", "embed", "meta"]
    assert first.err.splitlines()[-1].endswith("--stage=all --run_dir=checkpoints/wordnet")

    second = cli()
    assert read_manifest(run_directory)["stages"].items() > finished_stages.items()
    assert re.fullmatch("[0-9a-f]{40}", read_manifest(run_directory)["bert_revision"])
    assert "overall (weighted)" in second.out
    assert "--stage=predict" in second.err.splitlines()[-1]
    test_f1 = json.loads((run_directory / "metrics.json").read_text())["test"]["f1"]
    assert test_f1 > 0.2  # twice the chance level, with a tiny encoder that lacks WordNet
    assert not (run_directory / "unfinished").exists()


def test_resume_fetches_the_recorded_revision(pairs_file, toy_bert, tmp_path, monkeypatch):
    requested_revisions = []

    def fetch_model(name, revision=""):
        requested_revisions.append(revision)
        return model_files.ModelFiles(toy_bert, revision or "first-commit")

    monkeypatch.setattr(model_files, "fetch_model", fetch_model)
    job_builder.build_job(TrainingRequest(tmp_path, pairs_file, {"bert": "hub/name"})).run.save()
    job_builder.build_job(TrainingRequest(tmp_path), manifest.load_run(tmp_path))
    assert requested_revisions == ["", "first-commit"]


@pytest.mark.parametrize(
    "flags",
    [{}, {"stage": "kb"}, {"accumulation": 4, "profile": True, "precision": "auto"}],
    ids=str,
)
def test_finished_run_is_unchanged_by_another_command(flags, keml_copy, cli):
    before = samples.compute_checksums(keml_copy)
    assert "done already" in cli(run_dir=keml_copy, **flags).err
    assert samples.compute_checksums(keml_copy) == before


def test_data_set_may_be_saved_in_another_format(keml_copy, cli, pairs_file, tmp_path):
    other_file = tmp_path / "pairs.txt"
    other_file.write_text(pairs_file.read_text().replace(",", ";").replace("\n", "\r\n"))
    assert cli(run_dir=keml_copy, dataset=other_file).err.count("done already") == 6


def test_finished_run_of_format_4_is_reused_unchanged(keml_copy, cli):
    downgrade_to_format_4(keml_copy)
    before = samples.compute_checksums(keml_copy)
    assert cli(run_dir=keml_copy).err.count("done already") == 6
    assert samples.compute_checksums(keml_copy) == before


def test_start_from_format_4_keeps_its_reader_only_on_the_same_data(
    keml_copy, pairs_file, tmp_path
):
    downgrade_to_format_4(keml_copy)

    def build_job(source):
        return job_builder.build_job(
            TrainingRequest(tmp_path / "new", source, start_from=keml_copy)
        )

    for source in (None, shutil.copy(pairs_file, tmp_path / "moved.csv")):
        job = build_job(source)
        assert (job.settings.reader_version, job.run.metric) == (1, "weighted")
        assert job.copied_stages == job.settings.stages
    job = build_job(samples.build_toy_pairs()[5:])
    assert (job.settings.reader_version, job.run.metric, job.copied_stages) == (2, "micro", ())


def test_metric_option_reaches_the_run_and_validation(pairs_file, toy_bert, tmp_path):
    options = {"metric": "cogalex", "bert": toy_bert}
    job = job_builder.build_job(TrainingRequest(tmp_path, pairs_file, options))
    assert (job.run.metric, job.dataset.metric) == ("cogalex", "cogalex")


def test_naming_the_runs_own_metric_is_no_change(keml_copy, cli):
    assert cli(run_dir=keml_copy, metric="micro").err.count("done already") == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"encoder_epochs": 2}, "Stage encoder of .* ran with --encoder_epochs=4, not 2"),
        ({"system": "keml-s"}, "ran with --system=keml, not keml-s"),
        ({"metric": "weighted"}, "ran with --metric=micro, not weighted"),
        ({"bert": samples.TINY_BERT}, "ran with another --bert"),
        ({"dataset": "wordnet"}, "ran with other test examples"),
        ({"dataset": "missing.tsv"}, "missing.tsv is not a file"),
        ({"bert": samples.ROOT / "tests"}, "lacks config.json"),
        ({"model": "crcnn"}, "need --model=keml"),
        ({"stage": "meta", "system": "keml-s"}, "has no stage meta"),
        ({"accumulation": 0}, "--accumulation must be at least 1"),
        ({"seeds": "0,1"}, "holds a single run"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refused_command_leaves_the_run_unchanged(flags, message, keml_copy, run_failing_cli):
    before = samples.compute_checksums(keml_copy)
    assert re.search(message, run_failing_cli(run_dir=keml_copy, **flags))
    assert samples.compute_checksums(keml_copy) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"dataset": "nonsense"}, "nonsense is not a file"),
        ({"bert": samples.ROOT / "tests"}, "lacks config.json"),
        ({"relations": "a=hypernym"}, "there is no label 'a'"),
        ({"kb": "missing.tsv", "kb_size": 5}, "missing.tsv is not a file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refused_command_creates_no_directory(flags, message, toy_bert, run_failing_cli, tmp_path):
    assert message in run_failing_cli(run_dir=tmp_path / "new", **{"bert": toy_bert} | flags)
    assert not (tmp_path / "new").exists()


def test_too_many_relations_for_srr_cells_are_refused(run_failing_cli, tmp_path):
    rows = [f"a{index},b{index},r{index % 101}\n" for index in range(404)]
    (tmp_path / "pairs.csv").write_text("".join(rows))
    message = run_failing_cli(
        dataset=tmp_path / "pairs.csv", run_dir=tmp_path / "run", preset="paper"
    )
    assert "--system=lkb-bert" in message


def test_uncached_model_while_offline_is_one_message(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    result = samples.run_python(
        "-m", "keml_tf.main", f"--run_dir={tmp_path / 'run'}", env=environment
    )
    assert result.returncode == 1
    assert re.fullmatch("Error: .*google-bert/bert-base-uncased.*\n", result.stderr)


def test_changed_data_set_is_refused(keml_copy, pairs_file, run_failing_cli, tmp_path):
    edited_file = tmp_path / "pairs.csv"
    edited_file.write_text(pairs_file.read_text().replace("oak,plant", "ash,plant"))
    assert "ran with other" in run_failing_cli(run_dir=keml_copy, dataset=edited_file)


def test_changed_stage_file_is_refused(keml_copy, run_failing_cli):
    (keml_copy / "kb.tsv").write_text("a\tb\thypernym\n")
    assert "kb.tsv is missing or has changed" in run_failing_cli(run_dir=keml_copy)


def test_setting_may_change_until_its_stage_starts(keml, cli, run_failing_cli, tmp_path):
    cli(stage="embed", run_dir=tmp_path, start_from=keml.run.directory)
    assert "has not finished" in run_failing_cli(stage="predict", run_dir=tmp_path, input="x")
    cli(run_dir=tmp_path, system="lkb-bert")
    stages = read_manifest(tmp_path)["stages"]
    assert stages["encoder"] == keml.run.stages["encoder"]
    assert "meta" not in stages
    assert json.loads((tmp_path / "metrics.json").read_text())["test"]["f1"] == 1


@pytest.mark.parametrize(
    ("stage", "flags"), [("meta", {"learner_seed": 1}), ("finetune", {"system": "keml-s"})]
)
def test_start_from_copies_only_valid_stages(stage, flags, keml, cli, tmp_path):
    log = cli(stage=stage, run_dir=tmp_path, start_from=keml.run.directory, **flags).err
    assert log.count("is copied from") == 3
    assert read_manifest(tmp_path)["stages"][stage]["files"] != keml.run.stages[stage]["files"]


def test_many_labels_with_markup_stay_text_in_tensorboard(toy_bert, tmp_path):
    labels = ["<b>bold</b>", "$\\frac$", "is a", *map(str, range(37))]
    rows = [(f"<img src={n}>", f"[a](b{n})", label) for n, label in enumerate(labels * 5)]
    frame = pd.DataFrame([*rows, ("lone", "pair", "rare")], columns=["x", "y", "label"])
    options = samples.QUICK_KEML | {"encoder_epochs": 1, "epochs": 1, "meta_tasks": 2}
    model = keml_tf.train(frame, tmp_path, bert=toy_bert, **options)
    assert sorted(model.labels) == sorted([*labels, "rare"])

    events = plugin_event_multiplexer.EventMultiplexer()
    events.AddRunsFromDirectory(str(tmp_path / "tensorboard")).Reload()
    tags = {tag for run in events.Runs().values() for tag in run["tensors"]}
    assert tags >= {
        "encoder/loss_binary",
        "encoder/val_f1",
        "meta/accuracy/is a",
        "finetune/val_f1",
        "evaluate/confusion_matrix",
        "_hparams_/session_start_info",
    }
    report = events.Tensors("evaluate", "evaluate/report")[0].tensor_proto.string_val[0]
    html = plugin_util.markdown_to_safe_html(report)
    assert "&lt;img src=" in html
    assert not re.search("<img|<a |<b>", html)
