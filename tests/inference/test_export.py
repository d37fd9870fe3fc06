"""The export formats."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keml_tf
from keml_tf.common import files
from keml_tf.runs import lineage
from keml_tf.runtime import hardware
from tests import samples

PAIRS = [
    ("oak", "plant"),
    ("fox", "tail"),
    ("null", "nan"),
    ("Ice_cream", "\u200b"),
    ("дуб", "[SEP]"),
]


def test_saved_model_loads_without_keml_tf_and_agrees_with_predict(
    keml, crcnn, template, markers, cli, tmp_path
):
    texts = [
        *samples.build_toy_sentences().text[:3],
        "(<e2>Big hen</e2>) inside 12 <e1>zebras</e1>",
    ]
    models = (keml, crcnn, template, markers)
    exports = {}
    for model in models:
        directory = tmp_path / model.run.settings.model
        cli(stage="export", run_dir=model.run.directory, output=directory)
        pairs = dict(zip("xy", zip(*PAIRS, strict=True), strict=True))
        exports[str(directory)] = pairs if model.run.kind == "pairs" else {"text": texts}
    code = f"""
import json, sys, tensorflow as tf, tensorflow_text
sys.modules["keml_tf"] = None
for directory, inputs in {exports!r}.items():
    model = tf.saved_model.load(directory)
    result = model.signatures["serving_default"](**{{k: tf.constant(v) for k, v in inputs.items()}})
    labels = [label.decode() for label in result["label"].numpy()]
    print(json.dumps([labels, result["probabilities"].numpy().tolist()]))
"""
    lines = samples.run_python("-c", code, check=True).stdout.splitlines()
    for line, model, examples in zip(lines, models, (PAIRS, texts) * 2, strict=True):
        labels, probabilities = json.loads(line)
        expected = model.predict(examples, all_scores=True)
        assert labels == expected.label.tolist()
        np.testing.assert_allclose(probabilities, expected.filter(like="score:"), atol=1e-5)


def test_saved_model_is_float32_under_auto_precision(keml, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "has_cpu_bfloat16", lambda: True)
    model = keml_tf.load(keml.run.directory, precision="auto")
    float32_scores = keml.predict(PAIRS).score
    assert 1e-5 < np.abs(model.predict(PAIRS).score - float32_scores).max() < 0.05
    model.export(tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    exported = loaded.predict(*map(list, zip(*PAIRS, strict=True)))
    np.testing.assert_allclose(exported["score"], float32_scores, atol=1e-5)


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["keml", "crcnn", "template", "markers"])
def test_exported_run_evaluates_alike_and_holds_no_hash_or_path(name, request, cli, tmp_path):
    model = request.getfixturevalue(name)
    run = model.run
    cli(stage="export", format="run", run_dir=run.directory, output=tmp_path)
    private_values = [run.dataset, run.settings.bert, str(run.directory), *run.inputs.values()]
    private_bytes = [value.encode() for value in private_values]
    for hashes in lineage.read_learned_examples(run).hashes.values():
        private_bytes += [value.tobytes() for value in hashes]
    content = read_all_bytes(tmp_path)
    assert [value for value in private_bytes if value in content] == []

    expected = pd.read_csv(run.directory / "predictions.tsv", sep="\t", na_filter=False)
    evaluation = keml_tf.load(tmp_path).evaluate(expected)
    assert evaluation.predictions.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(evaluation.predictions.score, expected.score, atol=1e-5)
    assert evaluation.unknown_origins == ("training set",)


@pytest.mark.parametrize("model_name", ["keml", "crcnn"])
def test_exported_run_holds_no_term_of_the_data_set(model_name, toy_bert, tmp_path):
    bert_directory = shutil.copytree(toy_bert, tmp_path / "secret_bert")
    (bert_directory / "tokenizer_config.json").write_text('{"name_or_path": "/home/secret"}')
    if model_name == "keml":
        examples = samples.build_toy_pairs().replace({"x": {"^": "secret"}}, regex=True)
        options = {"system": "lkb-bert", "kb_size": 0, "encoder_epochs": 1}
    else:
        examples = samples.build_toy_sentences().replace(
            {"text": {"<e1>": "<e1>secret"}}, regex=True
        )
        options = {"units": 4, "refit": False}
    examples.to_csv(tmp_path / "secret.csv", index=False)
    options |= {"model": model_name, "bert": bert_directory, "epochs": 1}
    model = keml_tf.train(tmp_path / "secret.csv", tmp_path / "run", **options)
    model.export(tmp_path / "export", format="run")
    assert b"secretoak" in read_all_bytes(tmp_path / "run")
    assert b"secret" not in read_all_bytes(tmp_path / "export")


def test_exported_run_does_not_train(keml, run_failing_cli, tmp_path):
    keml.export(tmp_path, format="run")
    assert "is an exported run" in run_failing_cli(run_dir=tmp_path)


def test_run_with_tuned_words_is_not_exported(run_failing_cli, tmp_path):
    run_directory = samples.ROOT / "tests/stored_runs/4/crcnn"
    message = run_failing_cli(
        stage="export", format="run", run_dir=run_directory, output=tmp_path / "new"
    )
    assert "--notune_vectors" in message
    assert list(tmp_path.iterdir()) == []


def test_crcnn_has_no_model_garden_format(crcnn, tmp_path):
    with pytest.raises(keml_tf.UserError, match="model='crcnn' has none"):
        crcnn.export(tmp_path, format="model_garden")


@pytest.mark.parametrize(("name", "stage"), [("keml", "encoder"), ("template", "finetune")])
def test_model_garden_checkpoint_holds_the_final_encoder(name, stage, request, tmp_path):
    model = request.getfixturevalue(name)
    model.export(tmp_path, format="model_garden")
    (index_file,) = tmp_path.glob("*.index")
    reader = tf.train.load_checkpoint(str(index_file.with_suffix("")))
    exported = [reader.get_tensor(key) for key in reader.get_variable_to_shape_map()]
    weights = files.read_arrays(model.run.directory / stage / "model.safetensors")
    (key,) = [key for key in weights if key.endswith("embeddings.LayerNorm.weight")]
    assert any(np.array_equal(value, weights[key]) for value in exported)
