import hashlib
import json
import shutil

import ml_dtypes
import numpy as np
import pytest

from keml_tf.common import files
from keml_tf.data.model_files import ModelFiles, fetch_model
from keml_tf.errors import UserError

NORM_WEIGHT = "embeddings.LayerNorm.weight"


@pytest.fixture
def directory(toy_bert, tmp_path):
    return shutil.copytree(toy_bert, tmp_path / "bert")


def update_config(directory, **entries):
    path = directory / "config.json"
    files.write_json(path, json.loads(path.read_text()) | entries)


def test_local_directory_has_no_revision(directory):
    assert fetch_model(str(directory), "1" * 40) == ModelFiles(directory, revision="")


@pytest.mark.parametrize(
    "key", [NORM_WEIGHT, f"roberta.{NORM_WEIGHT}", "bert.embeddings.LayerNorm.gamma"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_weight_is_read_as_writable_float32_under_any_stored_name(directory, key, dtype):
    files.write_arrays(directory / "model.safetensors", {key: np.array([0.5, -3], dtype)})
    model = ModelFiles(directory)
    model.read_weight(NORM_WEIGHT)[0] = 7
    np.testing.assert_array_equal(
        model.read_weight(NORM_WEIGHT), np.float32([0.5, -3]), strict=True
    )


def test_missing_weight_is_named(directory):
    with pytest.raises(UserError, match=r"no weight pooler\.dense\.bias"):
        ModelFiles(directory).read_weight("pooler.dense.bias")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"model_type": "bert", "pad_token_id": 3}, 0),
        ({"model_type": "roberta"}, 2),
        ({"model_type": "roberta", "pad_token_id": None}, 2),
        ({"model_type": "xlm-roberta", "pad_token_id": 0}, 1),
    ],
)
def test_first_position_follows_pad_token_id_in_a_copy(directory, entries, expected, tmp_path):
    update_config(directory, **entries)
    ModelFiles(directory).copy_tokenizer(tmp_path / "copy")
    assert ModelFiles(tmp_path / "copy").read_config().first_position == expected


def test_copy_omits_the_paths_of_its_source(directory, tmp_path):
    update_config(directory, _name_or_path="/home/user")
    files.write_json(directory / "tokenizer_config.json", {"name_or_path": "/home/user"})
    ModelFiles(directory).copy_tokenizer(tmp_path / "copy")
    assert "/home/user" not in "".join(path.read_text() for path in tmp_path.glob("copy/*"))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_checksum_equals_that_in_format_4_runs(family, toy_bert, toy_roberta, tmp_path):
    directory = shutil.copytree(toy_bert if family == "bert" else toy_roberta, tmp_path / "model")
    vocabulary_file = "vocab.txt" if family == "bert" else "tokenizer.json"
    extra_files = ["tokenizer_config.json", "relation_heads.safetensors", "added_tokens.json"]
    for name in [*extra_files, "vocab.txt", "tokenizer.json", "vocab.json", "merges.txt"]:
        if name != vocabulary_file:
            files.write_json(directory / name, {"name": name})
    names = ["config.json", vocabulary_file, "model.safetensors", *extra_files[:2]]
    expected = hashlib.sha256(b"".join((directory / name).read_bytes() for name in names))
    assert ModelFiles(directory).compute_checksum() == expected.hexdigest()


@pytest.mark.parametrize(
    ("file_name", "content", "cause"),
    [
        ("config.json", None, "lacks config.json"),
        ("config.json", "{", "not valid JSON"),
        ("config.json", "[]", "not a JSON object"),
        ("config.json", '{"model_type": "mpnet"}', "BERT, DistilBERT, RoBERTa, XLM-RoBERTa"),
        ("config.json", '{"hidden_act": "relu"}', "hidden_act 'relu'"),
        ("config.json", '{"model_type": "distilbert", "activation": "relu"}', "activation 'relu'"),
        ("vocab.txt", None, "lacks a tokenizer"),
        ("model.safetensors", None, "lacks model.safetensors"),
        ("model.safetensors", "version https", "is damaged"),
    ],
)
def test_invalid_model_is_refused(directory, file_name, content, cause):
    (directory / file_name).unlink()
    if content is not None:
        (directory / file_name).write_text(content)
    with pytest.raises(UserError, match=cause):
        fetch_model(str(directory))


def test_missing_shard_is_named(directory):
    (directory / "model.safetensors").rename(directory / "1.safetensors")
    index = {"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}
    files.write_json(directory / "model.safetensors.index.json", index)
    with pytest.raises(UserError, match=r"lacks 2\.safetensors"):
        fetch_model(str(directory))
