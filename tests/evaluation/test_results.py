"""Which examples the headline scores count."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from keml_tf import config
from keml_tf.data import datasets
from keml_tf.evaluation import results
from keml_tf.runs.manifest import Run
from tests import samples


def build_sentences(*words):
    texts = [f"<e1>{word}</e1> and <e2>it</e2>" for word in words]
    return pd.DataFrame({"text": texts, "label": "a"})


@pytest.mark.parametrize(
    ("benchmark", "refit", "expected_counts", "expected_recall"),
    [
        (None, False, {"training set": 1}, 2 / 3),
        (None, True, {"training set": 1, "validation set": 1}, 1 / 2),
        ("semeval", True, {}, 3 / 4),
    ],
)
def test_overlap_of_splits_is_excluded_unless_official(
    benchmark, refit, expected_counts, expected_recall, tmp_path
):
    splits = build_sentences("oak"), build_sentences("elm"), build_sentences("OAK", "elm", "c", "d")
    dataset = dataclasses.replace(samples.build_dataset(*splits), benchmark=benchmark)
    run = Run(tmp_path, config.CrcnnSettings(refit=refit), None, None, ["a", "b"], None, "weighted")
    run.stages["finetune"] = {"temperature": 1.0, "files": {}}
    logits = {"val": np.eye(2)[[0]], "test": np.eye(2)[[0, 0, 0, 1]]}
    evaluations = results.write_evaluation(run, dataset, logits)
    scores = json.loads((tmp_path / "metrics.json").read_text())["test"]
    assert scores["learned_counts"] == expected_counts
    assert scores["recall"] == pytest.approx(expected_recall)
    assert scores["f1_with_learned"] == pytest.approx(6 / 7)
    assert evaluations["val"].learned_counts == {}
    assert len((tmp_path / "predictions.tsv").read_text().splitlines()) == 1 + 4


def test_evaluate_excludes_training_rows_and_gives_both_scores(keml):
    train = datasets.load_dataset(keml.run.dataset, keml.run.settings).train
    new_rows = pd.DataFrame({"x": "the", "y": ["plant", "leaf", "tax"], "label": "hypernym"})
    evaluation = keml.evaluate(pd.concat([train[:20], new_rows]), metric="weighted")
    table = evaluation.predictions
    assert evaluation.f1 == pytest.approx(
        f1_score(table.gold[20:], table.label[20:], average="weighted")
    )
    assert evaluation.f1_with_learned == pytest.approx(
        f1_score(table.gold, table.label, average="weighted")
    )
    assert "exclude 20 of 23 examples, which the model has learned (training set: 20)" in str(
        evaluation
    )
    assert {name: s.support for name, s in evaluation.by_familiarity.items()} == {
        "one term seen": 3
    }


def test_evaluate_says_when_every_row_is_learned(crcnn):
    train = datasets.load_dataset(crcnn.run.dataset, crcnn.run.settings).train
    evaluation = crcnn.evaluate(train[:9])
    assert "The model has learned all 9 examples" in str(evaluation)
    assert evaluation.f1 == evaluation.f1_with_learned


def test_report_names_the_metric_beside_every_f1(keml):
    lines = (keml.run.directory / results.REPORT).read_text().splitlines()
    f1_lines = [line for line in lines if "F1" in line and not line.startswith("label")]
    assert len(f1_lines) >= 4
    assert [line for line in f1_lines if "F1 (micro)" not in line] == []
