import pytest

from experiments import benchmarks, best, markup, preset_tables
from keml_tf.config import DataSettings
from keml_tf.data import datasets

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize(
    ("path", "build_tables"),
    [
        (preset_tables.PAGE, preset_tables.build_tables),
        (preset_tables.README, lambda: {"results": preset_tables.build_headline_table()}),
    ],
    ids=["presets", "readme"],
)
def test_docs_show_the_scores_of_the_stored_predictions(path, build_tables):
    page = path.read_text("utf-8")
    for name, rows in build_tables().items():
        assert f"<!-- table {name} -->\n{markup.format_markdown(rows)}\n\n" in page


def test_sample_has_every_label_and_the_benchmarks_held_out_sets(tmp_path):
    benchmark = benchmarks.load_benchmark("evalution")
    sample = datasets.load_dataset(best.write_sample("evalution", 9, 0, tmp_path), DataSettings())
    assert len(sample.train) == 9
    assert sample.labels == benchmark.labels
    assert len(sample.compute_checksums().items() & benchmark.compute_checksums().items()) == 2
