"""The bundled model `small`, through the API and the command line."""

import pickle

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keml_tf
from keml_tf.data import wordnet
from keml_tf.runs import pretrained

PAIRS = [("oak", "tree"), ("tree", "oak"), ("hot", "cold"), ("sparrow", "tax return")]
LINKS = {
    "bird": ["sparrow", "eagle", "duck", "owl", "penguin", "parrot"],
    "fish": ["salmon", "trout", "shark", "carp", "herring", "tuna"],
    "tree": ["oak", "elm", "pine", "birch", "maple", "willow"],
    "organism": ["bird", "fish", "tree"],
}


@pytest.fixture(scope="module")
def model():
    return keml_tf.load_pretrained("small")


@pytest.fixture
def taxonomy_file(tmp_path):
    rows = [f"{child},{parent}\n" for parent, children in LINKS.items() for child in children]
    (tmp_path / "links.csv").write_text("child,parent\n" + "".join(rows))
    return tmp_path / "links.csv"


def test_model_labels_both_directions(model):
    assert set(model.labels) == {*wordnet.RELATIONS, "random"}
    assert model.predict(PAIRS).label.tolist() == ["hypernym", "hyponym", "antonym", "random"]


def test_evaluate_maps_the_files_labels_and_excludes_learned_pairs(model):
    pool = pd.read_csv(wordnet.DIRECTORY / "pretraining.tsv.xz", sep="\t", header=None, nrows=1)
    assert pool.iloc[0, -1] == "train"
    rows = [(*PAIRS[0], "Is-A"), (*PAIRS[2], "Opposite"), (*PAIRS[3], "no relation")]
    evaluation = model.evaluate([*rows, (*pool.iloc[0, :2], "colour")])
    assert evaluation.predictions.label.tolist()[:3] == ["Is-A", "Opposite", "no relation"]
    assert evaluation.learned_counts == {"pretrained weights": 1}
    assert (evaluation.metric, evaluation.f1) == ("micro", 1)
    assert evaluation.f1_with_learned < 1


def test_single_terms_are_embedded(model):
    oak, elm, tax = model.embed(["oak", "elm", "tax return"]).x
    assert np.linalg.norm(oak - elm) < np.linalg.norm(oak - tax)


def test_exports_and_pickles_predict_alike(model, tmp_path):
    expected = model.predict(PAIRS).score
    model.export(tmp_path / "saved_model")
    saved_model = tf.saved_model.load(tmp_path / "saved_model")
    exported = saved_model.predict(*map(list, zip(*PAIRS, strict=True)))
    np.testing.assert_allclose(exported["score"], expected, atol=0.01)
    model.export(tmp_path / "run", format="run")
    np.testing.assert_allclose(keml_tf.load(tmp_path / "run").predict(PAIRS).score, expected)
    assert pickle.loads(pickle.dumps(model)).run.directory == model.run.directory


def test_predict_without_a_model_uses_the_default_and_says_so(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "DEFAULT_NAME", "small")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.tsv").write_text("oak\ttree\n")
    output = cli(stage="predict", input="pairs.tsv")
    assert "using --pretrained=small" in output.err
    assert output.out.splitlines()[1].startswith("oak\ttree\thypernym\t")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"stage": "predict", "pretrained": "large"}, "must be base or small"),
        ({"stage": "predict", "pretrained": "base", "run_dir": "run"}, "each name a model"),
        ({"stage": "export", "pretrained": "base"}, "needs --output"),
        ({"stage": "audit"}, "needs --taxonomy"),
        ({"taxonomy": "links.csv", "dataset": "wordnet"}, "each name the data"),
    ],
    ids=str,
)
def test_invalid_commands_are_refused(flags, cause, run_failing_cli):
    assert cause in run_failing_cli(**flags)


def test_taxonomy_methods(model, taxonomy_file):
    taxonomy = keml_tf.read_taxonomy(taxonomy_file)
    placements = model.place_terms(["hawk", "beech"], taxonomy, top_k=1)
    assert placements.parent.tolist() == ["bird", "tree"]
    assert len(model.audit_taxonomy(taxonomy)) == len(taxonomy.links)
    induced = model.induce_taxonomy(["oak tree", "tree", "plant"], root="plant")
    assert len(induced.links) == 2


def test_run_tuned_on_a_taxonomy_places_terms(keml, taxonomy_file, cli, run_failing_cli, tmp_path):
    (tmp_path / "terms.txt").write_text("hawk\n")
    flags = {"stage": "place", "taxonomy": taxonomy_file, "input": tmp_path / "terms.txt"}
    assert "not trained with --taxonomy" in run_failing_cli(run_dir=keml.run.directory, **flags)
    cli(
        stage="finetune", taxonomy=taxonomy_file, preset="small", epochs=1, run_dir=tmp_path / "run"
    )
    output = cli(run_dir=tmp_path / "run", top_k=1, **flags).out
    assert output.splitlines()[1].startswith("hawk\t1\tbird\t")
