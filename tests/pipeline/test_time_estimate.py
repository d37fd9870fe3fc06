import pytest

from keml_tf.pipeline import job_builder, time_estimate
from keml_tf.pipeline.request import TrainingRequest


def test_estimate_counts_the_encoders_arithmetic(toy_roberta, tmp_path):
    rows = [(f"x{index}", f"y{index}", "pq"[index % 2]) for index in range(100)]
    options = {"bert": toy_roberta, "kb_size": 640, "language": "en"}
    job = job_builder.build_job(TrainingRequest(tmp_path, rows, options))
    slow, instant = (time_estimate.estimate_seconds(job, ["encoder"], r) for r in (1e3, 1e30))
    # 640 triples, three passes, five tokens, and one block of six 16 × 16 matrices.
    assert slow - instant == pytest.approx(640 * 3 * 5 * 6 * 256 / (0.6 * 1e3))


@pytest.mark.parametrize(
    ("seconds", "text"), [(12, "20 seconds"), (200, "3 minutes"), (9000, "2.5 hours")]
)
def test_duration_is_rounded(seconds, text):
    assert time_estimate.format_duration(seconds) == text
