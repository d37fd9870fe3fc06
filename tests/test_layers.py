"""The Keras contract of the public layers, and their use in other people's models."""

import doctest
import json
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from official.nlp.modeling.networks import BertEncoder

from keml_tf import layers
from keml_tf.common import files
from keml_tf.data.model_files import ModelFiles
from keml_tf.layers import CrCnn, LkbBert, RankingLoss, RelationLearner, SrrCell, tokenize_pairs
from keml_tf.models.bert import model_garden
from tests import samples

RNG = np.random.default_rng(0)
LABEL_IDS = np.arange(24) % 3
PROTOTYPES = RNG.normal(size=(2, 4))
CONCEPTS = (RNG.normal(size=(24, 2, 4)) + LABEL_IDS[:, None, None]).astype("f4")
PAIRS = [(x, ["plant", "leg", "big tax"][index % 3]) for index, x in enumerate(samples.TERMS * 2)]
CROSS_ENTROPY = tf_keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def build_srr_case(_):
    x, y = tf_keras.Input([4]), tf_keras.Input([4])
    logits = tf_keras.layers.Dense(3)(SrrCell(PROTOTYPES)([x, y]))
    inputs = [CONCEPTS[:, 0], CONCEPTS[:, 1]]
    return tf_keras.Model([x, y], logits), inputs, LABEL_IDS, CROSS_ENTROPY


def build_learner_case(_):
    return RelationLearner(PROTOTYPES, 3, 5, dropout=0.1), CONCEPTS, LABEL_IDS, CROSS_ENTROPY


def build_lkb_bert_case(bert, backbone=None):
    model = LkbBert(backbone, 3) if backbone else LkbBert.from_pretrained(bert, label_count=3)
    targets = {"relation_logits": LABEL_IDS, "random_logit": (LABEL_IDS == 2).astype("f4")}
    losses = {
        "relation_logits": CROSS_ENTROPY,
        "random_logit": tf_keras.losses.BinaryCrossentropy(from_logits=True),
    }
    return model, tokenize_pairs(PAIRS, bert), targets, losses


def build_model_garden_case(bert):
    return build_lkb_bert_case(bert, model_garden.build_bert_encoder(ModelFiles(bert)))


def build_crcnn_case(_):
    inputs = {
        "vectors": np.tile(CONCEPTS, [1, 2, 1]),
        "lengths": 3 + LABEL_IDS % 2,
        "entities": np.tile([0, 1, 2, 3], [24, 1]),
    }
    model = CrCnn(3, 4, other_class=0, units=8, position_size=2, dropout=0.1)
    return model, inputs, LABEL_IDS, RankingLoss(scale=3, other_class=0)


@pytest.mark.parametrize(
    "build_case",
    [
        build_srr_case,
        build_learner_case,
        build_lkb_bert_case,
        build_model_garden_case,
        build_crcnn_case,
    ],
)
def test_model_fits_saves_and_loads(build_case, toy_bert, tmp_path):
    tf_keras.utils.set_random_seed(0)
    model, inputs, targets, loss = build_case(toy_bert)
    model.compile(tf_keras.optimizers.SGD(0.1), loss)
    history = model.fit(inputs, targets, batch_size=12, epochs=10, verbose=0).history
    assert history["loss"][-1] < 0.9 * history["loss"][0]

    model.save(tmp_path / "model.keras")
    loaded = tf_keras.models.load_model(tmp_path / "model.keras")
    assert type(loaded) is type(model)
    tensors = tf.nest.map_structure(tf.constant, inputs)
    tf.nest.map_structure(np.testing.assert_array_equal, loaded(tensors), model(tensors))


@pytest.mark.parametrize(
    "instance",
    [
        SrrCell(PROTOTYPES, seed=3, name="cells", dtype="mixed_bfloat16"),
        RelationLearner(PROTOTYPES, 3, use_srr_cells=False, seed=3, name="learner"),
        CrCnn(3, 4, 1, units=2, window=2, max_distance=3, tuned_word_count=2, seed=3),
        RankingLoss(1.0, 2.0, 3.0, other_class=1),
    ],
    ids=lambda instance: type(instance).__name__,
)
def test_config_is_json_and_rebuilds_the_same_object(instance):
    rebuilt = type(instance).from_config(json.loads(json.dumps(instance.get_config())))
    assert rebuilt.get_config() == instance.get_config()
    for actual, expected in zip(
        getattr(rebuilt, "weights", []), getattr(instance, "weights", []), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", layers.__all__[:-1])
def test_docstring_example_gives_its_output(name):
    public_class = getattr(layers, name)
    namespace = vars(sys.modules[public_class.__module__]).copy()
    test = doctest.DocTestParser().get_doctest(public_class.__doc__, namespace, name, None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0


def test_from_pretrained_opens_a_run_with_its_heads(keml):
    model = LkbBert.from_pretrained(keml.run.directory)
    output = model(tokenize_pairs(PAIRS, keml.run.directory))
    np.testing.assert_allclose(output["concepts"][:, 1], keml.embed(PAIRS).y, atol=1e-5)
    heads = files.read_arrays(keml.run.directory / "encoder/heads.safetensors")
    expected = np.mean(output["concepts"], axis=1) @ heads["head_kernel"] + heads["head_bias"]
    np.testing.assert_allclose(output["relation_logits"], expected[:, :-1], atol=1e-5)


def test_from_pretrained_needs_a_label_count_for_a_bare_encoder(toy_bert):
    with pytest.raises(ValueError, match="label_count is required"):
        LkbBert.from_pretrained(toy_bert)


@pytest.mark.parametrize("fixture", ["tiny_bert", "toy_roberta"])
def test_stock_encoder_restores_our_checkpoint_and_equals_our_encoder(fixture, request, tmp_path):
    source = request.getfixturevalue(fixture)
    directory = getattr(source, "directory", source)
    model_garden.write_checkpoint(ModelFiles(directory), tmp_path)
    stock = BertEncoder(**json.loads((tmp_path / "encoder_config.json").read_text()))
    tf.train.Checkpoint(encoder=stock).read(str(tmp_path / "encoder.ckpt")).assert_consumed()
    inputs = tokenize_pairs(PAIRS[:3], directory)
    actual = LkbBert.from_pretrained(directory, label_count=2)(inputs)["concepts"]
    np.testing.assert_allclose(actual, LkbBert(stock, 2)(inputs)["concepts"], atol=1e-4)
