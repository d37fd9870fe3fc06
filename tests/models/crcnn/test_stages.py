import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keml_tf
from keml_tf.models.crcnn.classifier import SentenceClassifier
from tests import samples


def test_a_run_learns_explains_itself_and_writes_answers(crcnn):
    run_directory = crcnn.run.directory
    metrics = json.loads((run_directory / "metrics.json").read_text())
    assert (metrics["metric"], metrics["test"]["f1"]) == ("semeval", 1)
    predicted = pd.read_csv(run_directory / "predictions.tsv", sep="\t")
    answers = (run_directory / "evaluate/answers.txt").read_text().splitlines()
    assert answers == [f"{n}\t{label}" for n, label in enumerate(predicted.label, 1)]
    best = (
        pd.read_csv(run_directory / "evaluate/trigrams.tsv", sep="\t")
        .groupby("label")
        .trigram.first()
    )
    assert len(best) == 3
    assert all(samples.LINKS[label] in trigram for label, trigram in best.items())


@pytest.mark.parametrize(
    "variant",
    [
        {"context": "span", "position_size": 0, "other_embedding": True, "negative_classes": 2},
        {"loss": "softmax", "tune_vectors": True, "refit": True},
        {"folds": 4},
    ],
    ids=str,
)
def test_variants_learn(variant, crcnn, tmp_path):
    sentences = samples.build_toy_sentences()
    model = keml_tf.train(run_dir=tmp_path, start_from=crcnn.run.directory, units=32, **variant)
    assert (model.predict(sentences).label == sentences.label).mean() > 0.95
    folds = variant.get("folds", variant.get("refit", 0))
    assert len(model.run.stages["finetune"].get("fold_f1", [])) == folds
    embedded = SentenceClassifier(model.run).model.class_embeddings.shape[1]
    assert embedded == (3 if "folds" in variant else 4)


def test_three_entities_give_every_pair(crcnn):
    text = "<e1>oak</e1> causes the <e2>dog</e2> inside the <e3>big hen</e3>"
    table = crcnn.predict(
        pd.DataFrame({"text": [text, text.partition(" inside")[0]], "note": ["a", "b"]})
    )
    assert table[["e1", "e2", "note"]].to_numpy().tolist() == [
        ["oak", "dog", "a"],
        ["oak", "big hen", "a"],
        ["dog", "big hen", "a"],
        ["oak", "dog", "b"],
    ]
    assert table.text[2] == "oak causes the <e1>dog</e1> inside the <e2>big hen</e2>"


def test_a_new_word_gets_its_vector_after_the_file_is_deleted(sentences_file, tmp_path):
    rng = np.random.default_rng(0)
    vectors = {word: rng.normal(size=8).round(3) for word in samples.LINKS.values()}
    vectors["triggers"] = vectors["causes"]
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items()]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    options = samples.QUICK_CRCNN | {"tune_vectors": True, "learning_rate": 0.01}
    keml_tf.train(
        sentences_file, tmp_path / "run", word_vectors=tmp_path / "vectors.txt", **options
    )
    (tmp_path / "vectors.txt").unlink()
    model = keml_tf.load(shutil.move(tmp_path / "run", tmp_path / "moved #1?"))
    texts = [f"The <e1>oak</e1> {word} the <e2>elm</e2>, you see." for word in ("triggers", "zzz")]
    table = model.predict(texts, all_scores=True)
    cause = table["score:Cause-Effect(e1,e2)"]
    assert cause[0] > 0.5 > cause[1]
    model.export(tmp_path / "saved")
    exported = tf.saved_model.load(str(tmp_path / "saved"))
    np.testing.assert_allclose(exported.predict(texts)["score"], table.score, atol=1e-5)


def test_second_model_is_stored_in_the_run_and_its_exports(
    sentences_file, toy_bert, toy_roberta, tmp_path
):
    second_bert = shutil.copytree(toy_roberta, tmp_path / "private-model")
    options = samples.QUICK_CRCNN | {"bert": toy_bert, "second_bert": second_bert, "word_size": 6}
    keml_tf.train(sentences_file, tmp_path / "run", **options)
    shutil.rmtree(second_bert)
    model = keml_tf.train(run_dir=tmp_path / "run")
    assert SentenceClassifier(model.run).model.word_size == 12
    texts = samples.build_toy_sentences().text[:5].tolist()
    expected = model.predict(texts).score

    model.export(tmp_path / "saved")
    saved_model = tf.saved_model.load(str(tmp_path / "saved"))
    np.testing.assert_allclose(saved_model.predict(texts)["score"], expected, atol=1e-5)
    model.export(tmp_path / "shared", format="run")
    np.testing.assert_allclose(keml_tf.load(tmp_path / "shared").predict(texts).score, expected)
    assert "private-model" not in (tmp_path / "shared/run.json").read_text()
