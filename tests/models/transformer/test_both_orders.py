import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keml_tf
from keml_tf.common import files
from keml_tf.data import datasets
from keml_tf.metrics import calibration
from keml_tf.models.transformer import both_orders
from tests import samples


def test_a_label_gets_the_head_of_its_inverse():
    relations = ["part_of", "has_part", "hypernym", "made_of", "synonym", None, "random"]
    trained = np.arange(1, 8, dtype="f4")[:, None]
    learned = {"hyponym": [10], "has_part": [20], "synonym": [30]}
    head = both_orders.build_reverse_head(trained, relations, learned)
    assert head.columns.ravel().tolist() == [2, 1, 10, 0, 5, 0, 7]
    assert head.blend_weights.tolist() == [1, 1, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(("agreement", "weight"), [(1, 0.5), (-1, 0)])
def test_validation_selects_the_weight(agreement, weight):
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=2000)
    first, second = (rng.normal(sign * np.eye(2)[gold]).astype("f4") for sign in (1, agreement))
    head = both_orders.ReverseHead(np.eye(2, 3, dtype="f4"), np.ones(2, "f4"))
    assert (
        both_orders.fit_reverse_weight(head, first, second[:, :, None], gold).blend_weights.tolist()
        == [weight] * 2
    )


def test_validation_prediction_and_export_blend_alike(
    pairs_file, toy_roberta, tmp_path, monkeypatch
):
    monkeypatch.setattr(both_orders, "CANDIDATE_WEIGHTS", [0.25])
    options = samples.QUICK_TEMPLATE | {"epochs": 1, "relations": "has part=none"}
    model = keml_tf.train(pairs_file, tmp_path / "run", bert=toy_roberta, **options)
    pairs = datasets.load_dataset(pairs_file, model.run.settings).val[["x", "y"]]
    head = files.read_arrays(model.run.directory / "finetune/head.safetensors")
    hyponym = files.read_arrays(model.run.directory / "encoder/relation_heads.safetensors")[
        "hyponym"
    ]

    forward, backward = (
        model.embed(pairs[[*order]].to_numpy().tolist()).relation for order in ("xy", "yx")
    )
    logits, reversed_logits = (
        v @ head["head_kernel"] + head["head_bias"] for v in (forward, backward)
    )
    assert model.labels == ["has part", "hypernym", "random"]
    margins = np.diff(np.sort(logits, axis=1))[:, -1]

    def blend_logits(max_margin):
        weights, blended = 0.25 * (margins < max_margin), logits.copy()
        blended[:, 1] += weights * (backward @ hyponym[:-1] + hyponym[-1] - logits[:, 1])
        blended[:, 2] += weights * (reversed_logits[:, 2] - logits[:, 2])
        return blended

    validated = files.read_arrays(model.run.directory / "finetune/validation.safetensors")
    np.testing.assert_allclose(validated["logits"], blend_logits(2.0), atol=1e-4)

    # With the median as the margin, only half of the pairs consult their reverse.
    stored_head = both_orders.load_reverse_head(model.run.directory / both_orders.FILE)
    stored_head = dataclasses.replace(stored_head, max_margin=float(np.median(margins)))
    monkeypatch.setattr(both_orders, "load_reverse_head", lambda _: stored_head)
    model = keml_tf.load(model.run.directory)
    expected_logits = blend_logits(stored_head.max_margin)
    expected = calibration.compute_probabilities(expected_logits, model.run.temperature)
    predicted = model.predict(pairs, all_scores=True).filter(like="score:")
    np.testing.assert_allclose(predicted, expected, atol=1e-4)
    model.export(tmp_path / "export")
    loaded = tf.saved_model.load(tmp_path / "export")
    exported = loaded.predict(pairs.x.tolist(), pairs.y.tolist())
    np.testing.assert_allclose(exported["probabilities"], expected, atol=1e-4)

    monkeypatch.delattr(both_orders, "reverse_pairs")  # embedding has no use for a second pass
    np.testing.assert_array_equal(model.embed(pairs).relation, forward)


def test_downsampling_preserves_the_label_prior(toy_roberta, tmp_path):
    """If the terms are uninformative, the optimal prediction is the training set's prior."""
    examples = pd.DataFrame(
        {"x": "oak", "y": "tax", "label": ["random"] * 80 + ["other kind"] * 20}
    )
    (tmp_path / "data").mkdir()
    for part in ("train", "val", "test"):
        examples.to_csv(tmp_path / f"data/{part}.csv", index=False)
    options = samples.QUICK_TEMPLATE | {"kb_size": 0, "batch_size": 40, "epochs": 60}
    run = keml_tf.train(tmp_path / "data", tmp_path / "run", bert=toy_roberta, **options).run
    logits = files.read_arrays(run.directory / "finetune/validation.safetensors")["logits"]
    assert run.settings.drop_random == 0.75
    assert calibration.compute_probabilities(logits, 1)[0] == pytest.approx([0.2, 0.8], abs=0.05)
