import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from keml_tf.metrics import classification

outcomes = st.lists(st.tuples(st.sampled_from("abcR"), st.sampled_from("abcdR")), min_size=1)


def get_overall(report):
    return report.overall.precision, report.overall.recall, report.overall.f1


def score_with_scikit_learn(gold, predicted, average, labels=None):
    return precision_recall_fscore_support(
        gold, predicted, labels=labels, average=average, zero_division=0
    )[:3]


@given(outcomes)
def test_weighted_equals_scikit_learn(rows):
    gold, predicted = zip(*rows, strict=True)
    expected = score_with_scikit_learn(gold, predicted, "weighted")
    assert get_overall(
        classification.score_labels(gold, predicted, "weighted", "R")
    ) == pytest.approx(expected)


@given(outcomes)
def test_other_metrics_equal_scikit_learn_without_none_label(rows):
    gold, predicted = zip(*[("a", "b"), *rows], strict=True)
    counted = sorted(set(gold) - {"R"})
    for metric, average in (("cogalex", "weighted"), ("semeval", "macro")):
        expected = score_with_scikit_learn(gold, predicted, average, counted)
        assert get_overall(
            classification.score_labels(gold, predicted, metric, "R")
        ) == pytest.approx(expected)


def test_wrong_direction_counts_against_precision_and_recall():
    gold = ["likes(e1,e2)", "likes(e1,e2)", "likes(e2,e1)", "likes(e2,e1)", "Other"]
    predicted = ["likes(e1,e2)", "likes(e2,e1)", None, "Other", "likes(e1,e2)"]
    assert get_overall(classification.score_labels(gold, predicted, "semeval", "Other")) == (
        1 / 3,
        1 / 4,
        2 / 7,
    )


@given(outcomes)
def test_micro_equals_scikit_learn_without_none_label(rows):
    gold, predicted = zip(*rows, strict=True)
    expected = score_with_scikit_learn(gold, predicted, "micro", list("abcd"))
    report = classification.score_labels(gold, predicted, "micro", "R")
    assert get_overall(report) == pytest.approx(expected)


def test_report_names_its_metric_and_orders_integer_labels():
    report = classification.score_labels(["10", "2", "1"], ["10", "2", "2"], "micro")
    assert report.format_f1() == "F1 (micro) 0.6667"
    assert "overall (micro)" in report.format_table()
    assert list(report.classes) == ["1", "2", "10"]
