"""Rebuilding the bundled weights, on toy models, and the model card's figures."""

import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import keml_tf
from experiments import markup
from experiments.pretrained import building, scores, training
from keml_tf import config
from keml_tf.runs import pretrained
from tests import samples

RECIPE = training.Recipe(adapter_rank=4, example_count=9600, batch_size=32, learning_rate=0.03)


@pytest.fixture
def toy_weights(toy_roberta, toy_bert, tmp_path, monkeypatch):
    """Replaces the hub models with toy ones, and the package's directory with an empty one."""
    rows = samples.build_toy_pairs().replace({"has part": "has_part"})
    rows["taxonomy"] = np.where(rows.label == "hypernym", "parent", "other")
    rows["split"] = np.where(rows.x == "fox", "val", "train")
    rows.to_csv(tmp_path / "pairs.tsv", sep="\t", header=False, index=False)
    monkeypatch.setattr(building, "PAIRS_FILE", tmp_path / "pairs.tsv")
    monkeypatch.setattr(pretrained, "DIRECTORY", tmp_path / "weights")
    for name, bert in ("base", toy_roberta), ("lkb-bert", toy_bert):
        spec = dataclasses.replace(config.PRETRAINED[name], bert=str(bert), revision="")
        monkeypatch.setitem(config.PRETRAINED, name, spec)
    return lambda name: building.build_weights(
        name, RECIPE, tmp_path / "work", tmp_path / "weights"
    )


def test_rebuilt_weights_predict_and_a_run_outlives_them(toy_weights, pairs_file, cli, tmp_path):
    toy_weights("base")
    model = keml_tf.load_pretrained("base")
    pairs = [("fox", "animal"), ("animal", "fox"), ("fox", "tail"), ("fox", "tax")]
    assert model.predict(pairs).label.tolist() == ["hypernym", "hyponym", "has_part", "random"]
    link_scores = model.get_taxonomy_model().score_links(*zip(*pairs, strict=True))
    assert link_scores.argmax(axis=1).tolist() == [0, 2, 2, 2]

    run_directory = tmp_path / "run"
    cli(stage="kb", dataset=pairs_file, run_dir=run_directory, epochs=1)
    shutil.rmtree(pretrained.DIRECTORY)
    assert "pretrained weights" in cli(run_dir=run_directory).out
    test_scores = json.loads((run_directory / "metrics.json").read_text())["test"]
    test_pairs = pd.read_csv(run_directory / "predictions.tsv", sep="\t", na_filter=False)
    assert test_scores["learned_counts"] == {"pretrained weights": (test_pairs.x != "fox").sum()}
    assert test_scores["f1_with_learned"] == 1

    flags = {"dataset": pairs_file, "bert": run_directory / "encoder", "kb_size": 0}
    assert "--constant_tokens" not in cli(stage="kb", run_dir=tmp_path / "reuse", **flags).err


def test_keml_starts_from_the_rebuilt_adapter_and_heads(toy_weights, pairs_file, cli, tmp_path):
    toy_weights("lkb-bert")
    flags = {
        "pretrained": "lkb-bert",
        "kb_size": 0,
        "encoder_epochs": 1,
        "encoder_learning_rate": 0,
    }
    cli(stage="encoder", model="keml", dataset=pairs_file, run_dir=tmp_path / "run", **flags)
    assert json.loads((tmp_path / "run/run.json").read_text())["stages"]["encoder"]["val_f1"] > 0.9


def test_bundled_weights_are_within_their_size_limit():
    paths = [path for path in pretrained.DIRECTORY.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in paths) < 25e6


def test_model_card_shows_the_stored_predictions(data_dir):
    table = markup.format_markdown(scores.build_table())
    assert f"<!-- table scores -->\n{table}\n" in scores.PAGE.read_text("utf-8")


def test_prior_offsets_give_square_root_frequencies_and_keep_the_random_share():
    counts = dict.fromkeys(["antonym", "co_hyponym", "synonym", "random"], 2)
    counts |= {"hypernym": 36, "part_of": 4, "made_of": 4}
    relations = np.repeat(list(counts), list(counts.values()))
    rows = pd.DataFrame({"x": "a", "y": "b", "relation": relations, "taxonomy": ""})
    offsets = building.compute_prior_offsets(rows)
    factors = dict(zip(training.RELATION_LABELS, np.exp(offsets), strict=True))
    # Both directions have 100 related rows, and the square roots of their counts sum to 26.
    assert factors["hyponym"] == pytest.approx(100 * 6 / 26 / 36)
    assert factors["made_of"] == pytest.approx(100 * 2 / 26 / 4)
    assert factors["random"] == 1
