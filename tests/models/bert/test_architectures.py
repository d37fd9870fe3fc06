"""Each architecture against transformers, as a tiny random model with the real tokenizer."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
import torch
import transformers

import keml_tf
from keml_tf.data.model_files import fetch_model
from keml_tf.models.bert import packing, weights
from keml_tf.models.bert.tokenizer import Tokenizer
from tests import samples
from tests.models.bert.test_tokenizer import (
    DISTILBERT,
    MULTILINGUAL_MINILM,
    XLM_ROBERTA,
    fetch_tokenizer_files,
    load_reference,
)

TEXTS = ["oak and tree", "壺蓋和木柵", "schützend und Straßenbahn", "casellario e perché"]
TINY_SIZES = {
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "max_position_embeddings": 40,
}
# Each architecture: the source of its tokenizer, its class, its configuration, its storage type.
ARCHITECTURES = {
    "distilbert": (
        DISTILBERT,
        transformers.AutoModelForMaskedLM,
        transformers.DistilBertConfig(dim=8, n_layers=2, n_heads=2, hidden_dim=12),
        torch.float16,
    ),
    "xlm-roberta": (
        XLM_ROBERTA,
        transformers.AutoModelForMaskedLM,
        transformers.XLMRobertaConfig(
            vocab_size=250_002, type_vocab_size=1, pad_token_id=4, **TINY_SIZES
        ),
        torch.bfloat16,
    ),
    "multilingual-minilm": (
        MULTILINGUAL_MINILM,
        transformers.AutoModel,
        transformers.BertConfig(vocab_size=250_037, **TINY_SIZES),
        torch.float32,
    ),
}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def tiny_model(request, tmp_path_factory):
    """Returns a model in several shards, and transformers' tokenizer for it."""
    name, model_class, config, dtype = ARCHITECTURES[request.param]
    directory = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    model = model_class.from_config(config)
    for parameter in model.parameters():  # the initial biases and norms would all be equal
        torch.nn.init.normal_(parameter, std=0.5)
    model.to(dtype).save_pretrained(directory, max_shard_size="100KB")
    assert len([*directory.glob("*.safetensors")]) > 1
    for path in fetch_tokenizer_files(name, ["tokenizer.json"])[1:]:
        shutil.copy(path, directory)
    return fetch_model(str(directory)), load_reference(name)


def compute_hidden_states(model):
    tokenizer = Tokenizer(model)
    rows = [[tokenizer.cls_id, *ids, tokenizer.sep_id] for ids in tokenizer(TEXTS)]
    token_ids = np.concatenate(rows)
    positions = np.concatenate([np.arange(len(row)) for row in rows])
    tokens = packing.Tokens(token_ids, np.zeros_like(token_ids), positions)
    batch = packing.pack_sequences(tokens, np.array([len(row) for row in rows]))
    return weights.load_encoder(model, "float32")(batch)


def compute_reference_states(directory, tokenizer):
    model = transformers.AutoModel.from_pretrained(directory, dtype=torch.float32)
    with torch.no_grad():
        outputs = [model(tokenizer(text, return_tensors="pt").input_ids) for text in TEXTS]
    return np.concatenate([output.last_hidden_state[0] for output in outputs])


def test_hidden_states_equal_transformers(tiny_model):
    model, tokenizer = tiny_model
    expected = compute_reference_states(model.directory, tokenizer)
    np.testing.assert_allclose(compute_hidden_states(model), expected, atol=1e-4, rtol=0)


@pytest.mark.large
@pytest.mark.parametrize("name", [DISTILBERT, XLM_ROBERTA, MULTILINGUAL_MINILM])
def test_hidden_states_of_the_real_model_equal_transformers(name):
    model = fetch_model(name)
    expected = compute_reference_states(model.directory, load_reference(name))
    np.testing.assert_allclose(compute_hidden_states(model), expected, atol=1e-4, rtol=0)


def test_saved_encoder_opens_in_transformers(tiny_model, tmp_path):
    model, tokenizer = tiny_model
    token_ids = np.arange(10)
    encoder = weights.load_encoder(model, "float32", token_ids)
    weights.save_encoder(encoder, model, token_ids, tmp_path)
    states = compute_reference_states(
        tmp_path, transformers.AutoTokenizer.from_pretrained(tmp_path)
    )
    np.testing.assert_array_equal(states, compute_reference_states(model.directory, tokenizer))


@pytest.mark.parametrize(
    "tiny_model",
    ["distilbert", "xlm-roberta", pytest.param("multilingual-minilm", marks=pytest.mark.large)],
    indirect=True,
)
def test_export_takes_strings_and_agrees_with_predict(tiny_model, pairs_file, tmp_path):
    options = samples.QUICK_TEMPLATE | {"model": "template", "epochs": 1, "kb_size": 0}
    model = keml_tf.train(pairs_file, tmp_path / "run", bert=tiny_model[0].directory, **options)
    model.export(tmp_path / "export")
    saved_model = tf.saved_model.load(str(tmp_path / "export"))
    exported = saved_model.predict(TEXTS, TEXTS[::-1])
    expected = model.predict([*zip(TEXTS, TEXTS[::-1], strict=True)], all_scores=True)
    np.testing.assert_allclose(exported["probabilities"], expected.filter(like="score:"), atol=1e-5)
