import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import torch
import transformers

from keml_tf import UserError
from keml_tf.config import KemlSettings, TemplateSettings
from keml_tf.data import model_files
from keml_tf.models.bert import packing, projection, templates, weights
from keml_tf.models.keml.lkb_bert import LkbBert, tokenize_pairs
from keml_tf.runtime.batched_inference import BatchedInference
from tests import samples

PAIRS = pd.DataFrame(
    [("oak", "tree"), ("ice_cream", "unbelievably cold dessert"), ("日本", "a"), ("x " * 30, "y")]
    * 5,
    columns=["x", "y"],
)
LARGE_MODELS = [
    pytest.param(name, marks=pytest.mark.large)
    for name in ("google-bert/bert-large-uncased", "FacebookAI/roberta-large")
]
EXAMPLE_INDICES = np.arange(len(PAIRS))


def build_preprocessor(bert):
    settings = TemplateSettings if bert.read_config().model_type == "roberta" else KemlSettings
    return templates.build_preprocessor(bert, settings.template)


def tokenize_examples(bert):
    return build_preprocessor(bert).tokenize_examples(PAIRS)


def pack_all_tokens(examples):
    """Returns the packed batch whose outputs include [CLS] and [SEP]."""
    return packing.pack_sequences(examples.tokens, examples.lengths)


def compute_reference_states(bert):
    """Returns the last layer of each pair, from transformers on a padded batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert.directory)
    texts = [[x.replace("_", " ") for x in PAIRS.x], list(PAIRS.y)]
    if bert.read_config().model_type == "roberta":
        texts = [[f" {x.strip()} and {y}" for x, y in zip(*texts, strict=True)]]
    inputs = tokenizer(*texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(bert.directory)(**inputs).last_hidden_state
    return [row[mask == 1].numpy() for row, mask in zip(states, inputs.attention_mask, strict=True)]


@pytest.mark.parametrize(
    "name", [samples.TINY_BERT, KemlSettings.bert, TemplateSettings.bert, *LARGE_MODELS]
)
def test_hidden_states_equal_transformers(name):
    bert = model_files.fetch_model(name)  # BERT-base names its weights gamma and beta
    hidden = weights.load_encoder(bert)(pack_all_tokens(tokenize_examples(bert)))
    expected = np.concatenate(compute_reference_states(bert))
    np.testing.assert_allclose(hidden, expected, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def model(tiny_bert):
    return LkbBert(weights.load_encoder(tiny_bert), 3, "cls")


@pytest.mark.parametrize("pooling", ["terms", "concatenated", "cls"])
def test_concepts_and_pooling_equal_the_reference(pooling, model, tiny_bert):
    pooled_model = LkbBert(model.bert, 3, pooling)
    output = pooled_model(tokenize_examples(tiny_bert).build_batch(EXAMPLE_INDICES))
    states = compute_reference_states(tiny_bert)[1]  # [CLS] ice cream [SEP] … [SEP]
    x, y = states[1:3].mean(axis=0), states[4:-1].mean(axis=0)
    np.testing.assert_allclose(output["concepts"][1], [x, y], atol=1e-4)
    pooled = {"terms": (x + y) / 2, "concatenated": np.append(x, y), "cls": states[0]}[pooling]
    expected = pooled @ pooled_model.head_kernel.numpy()
    np.testing.assert_allclose(output["relation_logits"][1], expected[:-1], atol=1e-4)
    np.testing.assert_allclose(output["random_logit"][1], expected[-1], atol=1e-4)


def test_packed_single_padded_and_exported_batches_agree(model, tiny_bert):
    examples, inference = tokenize_examples(tiny_bert), BatchedInference(model)
    assert len(examples.build_batch(EXAMPLE_INDICES).packed.sequence_ids) < len(PAIRS) / 2
    packed = examples.run_inference(inference)
    singles = [examples.run_inference(inference, index[None]) for index in EXAMPLE_INDICES]
    strings = [tf.constant(PAIRS[side].tolist()) for side in "xy"]
    exported = model(build_preprocessor(tiny_bert).build_batch_in_graph(*strings))
    padded = model(tokenize_pairs(PAIRS.to_numpy().tolist(), tiny_bert.directory))
    for key, expected in packed.items():
        np.testing.assert_allclose(np.concatenate([s[key] for s in singles]), expected, atol=2e-5)
        np.testing.assert_allclose(exported[key], expected, atol=2e-5)
        np.testing.assert_allclose(padded[key], expected, atol=2e-5)


@pytest.mark.parametrize(("family", "adapter_rank"), [("bert", 0), ("roberta", 0), ("bert", 2)])
def test_saved_encoder_opens_in_transformers_with_its_changes(
    family, adapter_rank, tiny_bert, toy_roberta, tmp_path
):
    bert = tiny_bert if family == "bert" else model_files.ModelFiles(toy_roberta)
    examples, rng = tokenize_examples(bert), np.random.default_rng(0)
    token_ids = examples.compact_token_ids()
    encoder = weights.load_encoder(bert, "float32", token_ids, adapter_rank=adapter_rank)
    for weight in encoder.trainable_weights:
        weight.assign_add(rng.normal(0, 0.02, weight.shape).astype("f4"))
    weights.save_encoder(encoder, bert, token_ids, tmp_path)
    saved = model_files.ModelFiles(tmp_path)
    expected = np.concatenate(compute_reference_states(saved))
    np.testing.assert_allclose(encoder(pack_all_tokens(examples)), expected, atol=1e-4)
    unused_ids = np.setdiff1d(np.arange(bert.read_config().vocab_size), token_ids)
    before, after = (files.read_weight(weights.WORD_TABLE)[unused_ids] for files in (bert, saved))
    np.testing.assert_array_equal(after, before)


def test_adapters_start_as_the_identity_and_freeze_the_matrices(model, tiny_bert):
    encoder = weights.load_encoder(tiny_bert, adapter_rank=2)
    weights.initialize_adapters(encoder, np.random.default_rng(0))
    batch = pack_all_tokens(tokenize_examples(tiny_bert))
    np.testing.assert_allclose(encoder(batch), model.bert(batch), atol=1e-5)
    assert max(min(w.shape) for w in encoder.trainable_weights if w.shape.rank == 2) == 2


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_is_close_but_not_equal(precision, model, tiny_bert):
    batch = tokenize_examples(tiny_bert).build_batch(EXAMPLE_INDICES).packed
    error = np.abs(weights.load_encoder(tiny_bert, precision)(batch) - model.bert(batch)).mean()
    assert 1e-5 < error < 0.03


def test_weights_of_another_shape_are_refused(toy_bert, tmp_path):
    config = shutil.copytree(toy_bert, tmp_path / "bert") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_size": 8}))
    with pytest.raises(UserError, match="the shape of embeddings"):
        weights.load_encoder(model_files.fetch_model(str(config.parent)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0), ("bfloat16", 1e-2)])
def test_gelu_equals_pytorch(dtype, tolerance):
    inputs = tf.cast(tf.range(-3, 3, 0.125), dtype)
    expected = torch.nn.functional.gelu(torch.arange(-3, 3, 0.125))
    actual = tf.cast(projection.compute_gelu(inputs), "float32")
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=2e-6)
