import concurrent.futures
import multiprocessing
import pickle
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import keml_tf
from keml_tf.data import reading
from keml_tf.runs import manifest
from tests import samples

PAIRS = [
    ("oak", "plant"),
    ("fox", "tail"),
    ("null", "nan"),
    ("Ice_cream", "\u200b"),
    ("дуб", "[SEP]"),
]


def test_predict_reproduces_the_stored_predictions(keml):
    recorded = pd.read_csv(keml.run.directory / "predictions.tsv", sep="\t", na_filter=False)
    predicted = keml.predict(recorded[["x", "y"]])
    assert predicted.label.tolist() == recorded.label.tolist() == recorded.gold.tolist()
    np.testing.assert_allclose(predicted.score, recorded.score, atol=1e-5)


def test_all_scores_top_k_and_threshold(keml):
    table = keml.predict(PAIRS, all_scores=True, top_k=9)
    scores = table[[f"score:{label}" for label in keml.labels]].to_numpy()
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    assert (
        table[["score", "score_2", "score_3"]].to_numpy().tolist() == (-np.sort(-scores)).tolist()
    )
    assert table.label_3.tolist() == [keml.labels[index] for index in scores.argmin(axis=1)]
    threshold = table.score.median()
    is_missing = keml.predict(PAIRS, threshold=threshold).label.isna()
    assert is_missing.tolist() == (table.score < threshold).tolist()
    assert is_missing.any()


def test_columns_index_and_order_survive_chunking(keml, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_PER_CHUNK", 7)
    examples = samples.build_toy_pairs().sample(30, random_state=0).assign(score=range(30))
    table = keml.predict(examples.rename(columns={"x": "first"}), x_column="first")
    assert list(table.columns) == ["x", "y", "gold", "input_score", "label", "score"]
    assert table.input_score.tolist() == list(range(30))
    assert table.label.equals(examples.label)
    assert keml.predict([]).columns.tolist() == ["x", "y", "label", "score"]


@pytest.mark.parametrize("count", [3, 12])
def test_shards_label_each_row_exactly_once(count, keml, crcnn, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_PER_CHUNK", 4)
    texts = samples.build_toy_sentences().text[:10].str.replace("you", "<e3>you</e3>")
    for model, examples in (keml, samples.build_toy_pairs()[:10]), (crcnn, texts.to_frame()):
        source = tmp_path / f"{model.run.kind}.csv"
        examples.to_csv(source, index=False)
        shards = [pd.concat(model.stream(source, shard=f"{n + 1}/{count}")) for n in range(count)]
        assert [set(shard.row) for shard in shards] == [
            set(range(n + 1, 11, count)) for n in range(count)
        ]
        merged = pd.concat(shards[:10]).sort_values("row", kind="stable", ignore_index=True)
        expected = model.predict(source)
        pd.testing.assert_frame_equal(
            merged.drop(columns="row").infer_objects(), expected, atol=1e-5
        )
    lines = cli(
        stage="predict", run_dir=keml.run.directory, input=tmp_path / "pairs.csv", shard="2/5"
    )
    assert [line.split("\t")[3] for line in lines.out.splitlines()] == ["row", "2", "7"]


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", ""])
def test_invalid_shard_is_refused(shard, keml, run_failing_cli, pairs_file):
    message = run_failing_cli(
        stage="predict", run_dir=keml.run.directory, input=pairs_file, shard=shard
    )
    assert "such as 2/8" in message


def test_stream_reads_lazily(keml):
    infinite_examples = iter(lambda: ("oak", "plant"), None)
    assert len(next(keml.stream(infinite_examples))) == reading.ROWS_PER_CHUNK


def test_predictors_are_thread_safe(keml, crcnn):
    models = [keml_tf.load(model.run.directory) for model in (keml, crcnn)]
    inputs = [samples.build_toy_pairs(), samples.build_toy_sentences()]
    jobs = [(n % 2, inputs[n % 2].iloc[n : 3 * n + 1]) for n in range(16)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: models[job[0]].predict(job[1]), jobs))
    for (model_index, examples), result in zip(jobs, results, strict=True):
        pd.testing.assert_frame_equal(result, (keml, crcnn)[model_index].predict(examples))


def test_embed_returns_term_and_relation_vectors(keml, crcnn):
    vectors = keml.embed(PAIRS)
    assert vectors.x.shape == vectors.y.shape == vectors.relation.shape == (5, 16)
    assert not np.allclose(vectors.x, vectors.y)
    entities = crcnn.embed(["<e1>oak</e1> <e2>oak elm</e2>", "a <e2>cat</e2> <e1>elm</e1>"])
    np.testing.assert_allclose(entities.y[0], entities.x.mean(axis=0), atol=1e-6)


def test_threshold_applies_to_every_rank(keml):
    table = keml.predict(PAIRS, top_k=2, threshold=0.6)
    assert table.label_2.isna().all()
    assert table.label.notna().any()


def test_stream_takes_the_options_of_predict(keml):
    assert "label_2" in next(keml.stream(PAIRS, top_k=2))


def test_single_example_is_one_row(keml, crcnn):
    assert keml.predict(("oak", "plant")).label.tolist() == ["hypernym"]
    assert crcnn.predict("The <e1>oak</e1> causes the <e2>elm</e2>.").e2.tolist() == ["elm"]


def test_repeated_example_is_computed_once(keml, crcnn, monkeypatch):
    order = [2, 0, 2, 1, 0]
    for model, examples in (
        (keml, samples.build_toy_pairs()[2::4]),
        (crcnn, samples.build_toy_sentences()),
    ):
        expected = model.predict(examples[:3]).iloc[order]
        classifier = model._get_classifier()
        infer = mock.Mock(wraps=classifier.infer)
        monkeypatch.setattr(classifier, "infer", infer)
        pd.testing.assert_frame_equal(model.predict(examples.iloc[order]), expected, atol=1e-5)
        assert len(infer.call_args.args[0]) == 3


def test_predict_uses_the_column_names_of_training(keml, tmp_path):
    examples = samples.build_toy_pairs().rename(columns={"x": "head", "y": "tail"})
    model = keml_tf.train(examples, tmp_path / "run", start_from=keml.run.directory)
    (tmp_path / "new.csv").write_text("tail,head\nplant,oak\n")
    assert model.predict(tmp_path / "new.csv")[["x", "y"]].to_numpy().tolist() == [["oak", "plant"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topk": 2}, "no keyword 'topk'. Did you mean 'top_k'"),
        ({"top_k": 0}, "^`top_k` must be an integer of at least 1"),
        ({"threshold": 2}, "^`threshold` must be from 0 to 1"),
    ],
    ids=str,
)
def test_invalid_keyword_is_named(options, message, keml):
    with pytest.raises(keml_tf.UserError, match=message):
        keml.predict(PAIRS, **options)


def test_changed_weights_are_refused(keml_copy):
    weights = keml_copy / "finetune/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(keml_tf.UserError, match=r"weights\.safetensors is missing or has changed"):
        keml_tf.load(keml_copy)


def test_pickle_holds_a_reference_and_is_loaded_once(keml):
    payload = pickle.dumps(keml)
    assert len(payload) < 1000
    assert pickle.loads(payload) is pickle.loads(payload)


def test_pickle_of_a_replaced_run_is_refused(keml_copy, crcnn):
    payload = pickle.dumps(keml_tf.Predictor(manifest.load_run(keml_copy)))
    shutil.copytree(crcnn.run.directory, keml_copy, dirs_exist_ok=True)
    with pytest.raises(keml_tf.UserError, match="no longer holds the model"):
        pickle.loads(payload)


def test_spawned_process_predicts(keml):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        table = pool.apply_async(keml.predict, [PAIRS]).get(timeout=120)
    pd.testing.assert_frame_equal(table, keml.predict(PAIRS), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_forked_process_raises_instead_of_hanging(keml):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(keml.predict, [PAIRS])
        with pytest.raises(keml_tf.UserError, match="was forked"):
            result.get(timeout=60)


def test_import_parses_no_flags_and_leaves_logging_alone():
    code = "import logging, sys; from keml_tf import *;"
    code += "print(logging.root.handlers, {'absl', 'filelock', 'tensorflow'} & set(sys.modules))"
    assert samples.run_python("-c", code, "--unknown").stdout == "[] set()\n"
