"""Runs that released versions wrote, finished or interrupted, give the predictions they gave."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keml_tf
from keml_tf.runs import manifest
from keml_tf.runtime import hardware
from keml_tf.training import checkpoints
from tests import samples

STORED_RUNS = samples.ROOT / "tests/stored_runs"
INTERRUPTED_RUNS = STORED_RUNS / "interrupted"


def list_runs(directory):
    return sorted(
        str(path.parent.relative_to(directory)) for path in directory.glob("?/*/run.json")
    )


def read_predictions(path):
    return pd.read_csv(path, sep="\t", na_filter=False)


def assert_same_predictions(actual, expected):
    assert actual.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-4)


@pytest.fixture
def copy_interrupted_run(tmp_path, monkeypatch):
    """The runs name their data set and encoder by paths relative to the working directory."""
    shutil.copytree(INTERRUPTED_RUNS / "inputs", tmp_path / "inputs")
    monkeypatch.chdir(tmp_path)
    return lambda name: shutil.copytree(INTERRUPTED_RUNS / name, tmp_path / "run")


def test_every_format_version_has_stored_runs():
    versions = {int(name[0]) for name in list_runs(STORED_RUNS)}
    assert versions == set(range(1, manifest.FORMAT_VERSION + 1))


@pytest.mark.parametrize("name", list_runs(STORED_RUNS))
def test_finished_run_gives_its_stored_predictions(name, tmp_path, monkeypatch):
    # In format 1, `auto` meant float32 on every processor.
    monkeypatch.setattr(hardware, "has_cpu_bfloat16", lambda: name.startswith("1/"))
    expected = read_predictions(STORED_RUNS / name / "predictions.tsv")
    model = keml_tf.load(shutil.copytree(STORED_RUNS / name, tmp_path / "run"))
    assert_same_predictions(model.evaluate(expected).predictions, expected)


@pytest.mark.parametrize("name", list_runs(INTERRUPTED_RUNS))
def test_interrupted_run_resumes_to_the_released_result(name, copy_interrupted_run, cli):
    run_directory = copy_interrupted_run(name)
    log = cli(run_dir=run_directory).err
    if not name.endswith("embed"):  # that stage stores chunks of vectors instead of a step
        assert "at step 4" in log
    expected = read_predictions(INTERRUPTED_RUNS / f"{name.partition('-')[0]}.expected.tsv")
    assert_same_predictions(read_predictions(run_directory / "predictions.tsv"), expected)


def test_checkpoint_without_a_variable_is_refused(
    copy_interrupted_run, run_failing_cli, monkeypatch
):
    initialize_state = checkpoints.TrainingState.__init__

    def initialize_with_new_variable(state, *arguments):
        initialize_state(state, *arguments)
        state.renamed = tf.Variable(0)

    monkeypatch.setattr(checkpoints.TrainingState, "__init__", initialize_with_new_variable)
    assert "does not match the model" in run_failing_cli(
        run_dir=copy_interrupted_run("4/keml-meta")
    )
