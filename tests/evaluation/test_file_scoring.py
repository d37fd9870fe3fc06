import re

import pytest

from keml_tf import UserError
from keml_tf.evaluation import file_scoring

GOLD = "x\ty\tlabel\nelm\ttree\tp\nfig\tfruit\tp\nkey\tlock\tq\nink\tpen\tq\n"
PAIRS = ["elm\ttree", "fig\tfruit", "key\tlock", "ink\tpen"]
# With one p predicted as q, p has F1 2/3 and q has 4/5.
F1_WITH_ONE_ERROR = (2 / 3 + 4 / 5) / 2


def build_table(header, *columns):
    rows = ["\t".join(cells) for cells in zip(PAIRS, *columns, strict=True)]
    return "\n".join([f"x\ty\t{header}", *rows])


OWN_OUTPUT = build_table("gold\tlabel\tscore", "ppqq", "pqqq", "1111")


@pytest.fixture
def score(tmp_path):
    def score_contents(gold, predictions, **options):
        (tmp_path / "gold").write_text(gold)
        (tmp_path / "input").write_text(predictions)
        return file_scoring.score_files(tmp_path / "gold", tmp_path / "input", **options)

    return score_contents


@pytest.mark.parametrize(
    ("gold", "predictions"),
    [
        (GOLD, OWN_OUTPUT),
        ("gold\tmetal\tp\na\tclass\tp\nb\tc\tq\nd\te\tq\n", "p\nq\nq\nq\n"),
        (OWN_OUTPUT, OWN_OUTPUT),
        (OWN_OUTPUT, "p\nq\nq\nq\n"),
        (GOLD, "P\nQ\nQ\nQ\n"),
        (GOLD, build_table("gold\tpredicted", "ppqq", "pqqq")),
        (GOLD, build_table("label\tPrediction", "ppqq", "pqqq")),
        (GOLD, build_table("y_true\ty_pred", "ppqq", "pqqq")),
        ("ID\tlabel\n1\tp\n2\tp\n3\tq\n4\tq\n", "Id\tlabel\n4\tq\n3\tq\n2\tq\n1\tp\n"),
    ],
)
def test_scores_predictions_that_have_an_error(gold, predictions, score):
    assert score(gold, predictions).overall.f1 == pytest.approx(F1_WITH_ONE_ERROR)


def test_correct_predictions_score_one(score):
    correct_output = build_table("gold\tlabel\tscore", "ppqq", "ppqq", "1111")
    assert score(GOLD, correct_output).overall.f1 == 1
    assert score(correct_output, correct_output).overall.f1 == 1


def test_none_label_is_excluded_by_default(score):
    report = score("no_relation\n" * 8 + "founder\n" * 2, "no_relation\n" * 10)
    assert report.format_f1() == "F1 (micro) 0.0000"


def test_missing_id_is_a_miss(score):
    assert score("1\tp\n2\tp\n", "2\tp\n").overall.recall == 0.5


@pytest.mark.parametrize(
    ("gold", "predictions", "message"),
    [
        ("a\tb\tS\nc\td\tT\n", "S\n", "has 2 examples"),
        ("a\tb\tS\nc\td\tT\n", "c\td\tT\na\tb\tS\n", "line 1 is another example"),
        ("1\tS\n2\tT\n", "1\tS\n3\tT\n", "line 2: the id 3 is not in"),
        ("1\tS\n2\tT\n", "1\tS\n1\tT\n", "line 2: the id 1 occurs twice"),
        ("1\tS\n", "1\tS(e1,e2)\n", "TEST_FILE_FULL"),
        (OWN_OUTPUT, GOLD, "is a file of predictions"),
        (*[build_table("label\tscore", "pqqq", "1111")] * 2, "is a file of predictions"),
        (GOLD, build_table("gold", "ppqq"), "expected a column named predicted or label"),
        (GOLD, build_table("label\tmine", "ppqq", "qqpp"), "mine also holds labels"),
        (GOLD, build_table("gold\tmine", "ppqq", "qqpp"), "expected a column named predicted"),
    ],
)
def test_mismatched_or_ambiguous_files_are_refused(gold, predictions, message, score):
    with pytest.raises(UserError, match=message):
        score(gold, predictions)


def test_comparison_reports_paired_difference(tmp_path):
    contents = {"gold": "p\nq\n" * 50, "input": "p\nq\n" * 50, "baseline": "p\n" * 100}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    comparison = file_scoring.compare_files(*(tmp_path / name for name in contents), metric="micro")
    assert comparison.as_dict()["difference"] == 0.5
    assert comparison.as_dict()["difference_interval"] == pytest.approx([0.4, 0.6], abs=0.02)
    assert comparison.format_summary().endswith("excludes 0.")


@pytest.mark.parametrize("case", "1235")
def test_semeval_metric_equals_the_official_scorer(case, data_dir):
    cases = data_dir.parent / "scorer-cases"
    if not cases.is_dir():
        pytest.skip("needs the SemEval scorer's examples in scorer-cases, beside KEML_DATA_DIR")
    official = (cases / f"result_scores{case}.txt").read_text().split("-- OFFICIAL >>>")[1]
    *classes, _, macro = re.findall(r"P =.*?([\d.]+)%.*?([\d.]+)%.*?([\d.]+)%", official)
    report = file_scoring.score_files(
        cases / f"answer_key{case}.txt", cases / f"proposed_answer{case}.txt", "semeval"
    )

    def format_percentages(score):
        return tuple(f"{100 * value:.2f}" for value in (score.precision, score.recall, score.f1))

    assert format_percentages(report.overall) == macro
    assert sorted(map(format_percentages, report.classes.values())) == sorted(classes)
