import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keml_tf import config
from keml_tf.config import CrcnnSettings
from keml_tf.models.crcnn import trigram_tracing, words
from keml_tf.models.crcnn.classifier import SentenceClassifier
from keml_tf.models.crcnn.network import build_crcnn
from keml_tf.models.crcnn.ranking_loss import RankingLoss, select_negative_classes
from keml_tf.models.crcnn.sentence_batches import TokenizedSentences
from keml_tf.models.crcnn.training import CrcnnTask
from tests import samples

LABELS = ["a", "Other", "b", "c"]
TEXTS = [
    "<e1>Fire</e1> and <e2>smoke</e2>",
    "The <e2>old oak tree</e2>, felled in 1987, had (<e1>deep roots</e1>).",
    "so so so so so <e1>x</e1> " + "far " * 300 + "<e2>y</e2>",
]


def look_up_vectors(vocabulary):
    return np.array([np.sin(np.arange(5) + sum(word.encode())) for word in vocabulary], "f4")


def build_network(**settings):
    settings = CrcnnSettings(units=7, position_size=2, farthest_position=6, **settings)
    model = build_crcnn(settings, LABELS, "Other", word_size=5)
    model.bias.assign(np.linspace(-1, 0, 7))
    return model


def build_batch(texts):
    return TokenizedSentences(texts, CrcnnSettings(), look_up_vectors).build_batch(
        np.arange(len(texts))
    )


@pytest.mark.parametrize(
    ("span_only", "expected", "entities"),
    [
        (False, "the old oak tree , felled in 0000 , had ( deep roots ) .", [11, 13, 1, 4]),
        (True, "the old oak tree , felled in 0000 , had ( deep roots )", [11, 13, 1, 4]),
    ],
)
def test_words_and_entities(span_only, expected, entities):
    split = words.split_words(tf.constant([TEXTS[1], "a\x00 b c <E1>d</E1> <e2>e</e2>"]), span_only)
    second = "c d e" if span_only else "a\x01 b c d e"
    assert b" ".join(split.words.numpy()).decode() == f"{expected} {second}"
    assert split.entities.numpy().tolist() == [
        entities,
        [1, 2, 2, 3] if span_only else [3, 4, 4, 5],
    ]


def test_scores_equal_the_formula():
    model, batch = build_network(), build_batch(TEXTS[1:2])
    positions = model.position_table.numpy().reshape(2, 13, 2)

    def embed_word(n):
        if not 0 <= n < 15:
            return np.zeros(5), np.zeros(4)
        distances = [min((e - n for e in entity), key=abs) for entity in ([11, 12], [1, 2, 3])]
        return batch.vectors[n], np.hstack(positions[[0, 1], np.clip(distances, -6, 6) + 6])

    w1 = np.vstack([model.word_kernel, model.position_kernel])
    windows = [list(zip(*map(embed_word, (n - 1, n, n + 1)), strict=True)) for n in range(15)]
    z = np.array(
        [np.hstack([*word_parts, *position_parts]) for word_parts, position_parts in windows]
    )
    r = np.tanh(z @ w1 + model.bias.numpy()).max(axis=0)
    expected = np.insert(r @ model.class_embeddings.numpy(), 1, 0)
    np.testing.assert_allclose(model(batch)[0], expected, atol=1e-5)


def test_scores_dont_depend_on_the_batch():
    model = build_network()
    alone = np.concatenate([model(build_batch([text])) for text in TEXTS])
    np.testing.assert_allclose(model(build_batch(TEXTS)), alone, atol=1e-6)
    np.testing.assert_allclose(model(build_batch(TEXTS[::-1])), alone[::-1], atol=1e-6)
    assert build_batch(TEXTS).entities[2].tolist() == [5, 6, 306, 307]  # nothing is truncated


def test_loss_and_gradient_equal_the_formula():
    scores = np.random.default_rng(0).normal(0, 2, (40, 4)).astype("f4")
    labels = np.arange(40) % 4
    variable = tf.Variable(scores)
    with tf.GradientTape() as tape:
        losses = RankingLoss(other_class=1, reduction="none")(labels, variable)
    expected, gradient = np.zeros(40), np.zeros((40, 4))
    for row, (s, y) in enumerate(zip(scores, labels, strict=True)):
        negative = max({0, 2, 3} - {y}, key=lambda c, s=s: s[c])
        expected[row] = np.log(1 + np.exp(2 * (0.5 + s[negative])))
        gradient[row, negative] = 2 / (1 + np.exp(-2 * (0.5 + s[negative])))
        if LABELS[y] != "Other":
            expected[row] += np.log(1 + np.exp(2 * (2.5 - s[y])))
            gradient[row, y] = -2 / (1 + np.exp(-2 * (2.5 - s[y])))
    np.testing.assert_allclose(losses, expected, atol=1e-5)
    np.testing.assert_allclose(
        tf.convert_to_tensor(tape.gradient(losses, variable)), gradient, atol=1e-5
    )


def test_sampled_classes_are_negatives_with_an_embedding():
    labels, sort_keys = np.arange(400) % 40, np.random.default_rng(0).random((400, 40))
    is_sampled = select_negative_classes(labels, 7, 5, sort_keys)
    assert set(is_sampled.sum(axis=1)) == {5}
    assert not is_sampled[np.arange(400), labels].any()
    assert np.flatnonzero(~is_sampled.any(axis=0)).tolist() == [7]


def test_unspaced_scripts_are_split_by_character():
    split = words.split_words(tf.constant(["<e1>火災</e1>は<e2>spark</e2>から"]), span_only=False)
    assert [word.decode() for word in split.words.numpy()] == [*"火災は", "spark", *"から"]
    assert split.entities.numpy().tolist() == [[0, 2, 3, 4]]


def test_padded_inputs_equal_concatenated_ones():
    model, batch = build_network(), build_batch(TEXTS)
    vectors = tf.RaggedTensor.from_row_lengths(batch.vectors, batch.lengths).to_tensor(9.0)
    inputs = {"vectors": vectors, "lengths": batch.lengths, "entities": batch.entities}
    np.testing.assert_allclose(model(inputs), model(batch), atol=1e-6)


def test_other_is_predicted_exactly_when_every_score_is_negative(crcnn):
    table = samples.build_toy_sentences()
    model = SentenceClassifier(crcnn.run).model
    scores = crcnn.embed(table).relation @ model.class_embeddings.numpy()
    assert scores.shape[1] == len(crcnn.labels) - 1
    all_negative = (scores < 0).all(axis=1)
    assert 0 < all_negative.sum() < len(table)
    assert (crcnn.predict(table).label == "Other").tolist() == all_negative.tolist()


@pytest.mark.parametrize("position_size", [2, 0])  # without positions, equal windows tie
def test_contributions_add_up_to_the_score(position_size):
    settings = CrcnnSettings(units=30, position_size=position_size)
    model = build_crcnn(settings, LABELS, "Other", word_size=5)
    output, label_ids = model.compute_outputs(build_batch(TEXTS)), [0, 2, 3]
    class_vectors = model.get_class_matrix().numpy().T[label_ids]
    contributions = trigram_tracing.compute_contributions(output, class_vectors).numpy()
    totals = np.bincount(output.sentence_ids, contributions)
    np.testing.assert_allclose(totals, output.scores.numpy()[range(3), label_ids], atol=1e-5)
    maximum_indices = output.activations.numpy()[:3].argmax(axis=0)
    terms = output.sentence_vectors[0] * class_vectors[0]
    np.testing.assert_allclose(contributions[:3], np.bincount(maximum_indices, terms, 3), atol=1e-6)
    centres, largest = trigram_tracing.find_strongest_windows(output, class_vectors)
    by_sentence = np.split(contributions, [3, 18])
    assert centres.numpy().tolist() == [*map(np.argmax, by_sentence)]
    assert largest.numpy().tolist() == [*map(max, by_sentence)]


def test_trigram_table_sums_over_correct_predictions():
    assert trigram_tracing.format_trigram(list("abcd"), [0, 1, 3, 4], 1, 3) == "e1 b c"
    predicted = pd.DataFrame(
        {"gold": list("pppq"), "label": "p", "trigram": list("stts"), "contribution": [3, 2, 2, 9]}
    )
    assert trigram_tracing.build_trigram_table(predicted).to_numpy().tolist() == [
        ["p", "t", 4, 2],
        ["p", "s", 3, 1],
    ]


def test_a_step_of_the_published_recipe_is_sgd_with_l2():
    settings = config.override_settings(CrcnnSettings(), {"recipe": "published", "units": 6})
    task = CrcnnTask(
        settings,
        samples.build_dataset(samples.build_toy_sentences(), none_label="Other"),
        look_up_vectors,
    )
    np.testing.assert_allclose(
        task.schedule.learning_rates[[0, 167, 168, 336]], [0.025, 0.025, 0.0125, 0.025 / 3]
    )
    model, batch = task.model, task.build_batch(np.array([0]), 1)
    with tf.GradientTape() as tape:
        scores = model(batch[0])
        loss = RankingLoss(other_class=model.other_class)(batch.label_ids, scores)
        used_rows = tf.gather(model.word_table, np.unique(batch[0].tuned_ids))
        for weight in model.trainable_weights:
            loss += 0.001 * tf.reduce_sum(
                (used_rows if weight is model.word_table else weight) ** 2
            )
    gradients = map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))
    expected = [w - 0.025 * g for w, g in zip(model.trainable_weights, gradients, strict=True)]
    samples.run_first_step(task, [0], 0.025)
    for weight, values in zip(model.trainable_weights, expected, strict=True):
        np.testing.assert_allclose(weight, values, atol=1e-6)
