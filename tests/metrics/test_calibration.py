import numpy as np
import pytest

from keml_tf.metrics import calibration


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    true_probabilities = rng.dirichlet([0.5] * 4, 5000)
    gold = rng.multinomial(1, true_probabilities).argmax(axis=1)
    logits = 3 * np.log(true_probabilities)
    temperature = calibration.fit_temperature(logits, gold)
    assert temperature == pytest.approx(3, rel=0.1)
    is_correct = logits.argmax(axis=1) == gold
    before, after = (
        calibration.compute_probabilities(logits, t).max(axis=1) for t in (1, temperature)
    )
    assert calibration.compute_calibration_error(before, is_correct) > 0.15
    assert calibration.compute_calibration_error(after, is_correct) < 0.03


def test_error_free_validation_set_keeps_probabilities_below_one():
    logits, gold = 9 * np.eye(3), np.arange(3)
    best = calibration.compute_probabilities(
        logits, calibration.fit_temperature(logits, gold)
    ).max()
    assert best == pytest.approx(4 / 5, abs=0.02)


def test_calibration_error_matches_manual_calculation():
    confidence, is_correct = np.array([0.95, 0.95, 0.55, 1.0]), np.array([1, 0, 1, 1])
    assert calibration.compute_calibration_error(confidence, is_correct) == pytest.approx(
        (0.9 + 0.45) / 4
    )
