import numpy as np
import pytest
from sklearn.metrics import f1_score

from keml_tf.metrics import bootstrap

GOLD = np.array(list("ab" * 200))


def flip_labels(count):
    return np.concatenate([np.where(GOLD[:count] == "a", "b", "a"), GOLD[count:]])


def test_interval_matches_normal_approximation():
    interval = bootstrap.compute_f1_interval(GOLD, flip_labels(80), "micro", None)
    margin = 1.96 * np.sqrt(0.8 * 0.2 / len(GOLD))  # without a none label, micro F1 is accuracy
    assert interval == pytest.approx((0.8 - margin, 0.8 + margin), abs=0.006)


def test_resampled_f1_equals_scikit_learn():
    predicted = flip_labels(81)
    rng = np.random.default_rng(0)
    samples = [np.arange(len(GOLD)), *(rng.choice(len(GOLD), len(GOLD)) for _ in range(3))]
    expected = [f1_score(GOLD[rows], predicted[rows], average="weighted") for rows in samples]
    assert bootstrap.resample_f1(GOLD, [predicted], "weighted", None)[0, :4] == pytest.approx(
        expected
    )


def test_difference_is_paired_and_averaged_over_seeds():
    f1s = bootstrap.resample_f1(GOLD, [flip_labels(80), flip_labels(100)], "micro", None)
    baseline_f1s = bootstrap.resample_f1(GOLD, [flip_labels(88), flip_labels(104)], "micro", None)
    difference = bootstrap.compute_difference(f1s, baseline_f1s)
    assert difference.mean == pytest.approx(6 / 400)
    assert difference.low > 0  # unpaired intervals would overlap
    assert difference.seeds == 2
