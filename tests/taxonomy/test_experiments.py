import json

import pytest

from experiments import markup
from experiments.taxonomy import __main__ as command
from experiments.taxonomy import fitting, measurements, tables
from keml_tf.taxonomy.default_weights import WEIGHTS_PATH


def test_documented_tables_match_the_stored_results():
    page = command.PAGE_PATH.read_text(encoding="utf-8")
    assert markup.replace_tables(page, tables.build_tables(command.RESULTS_DIRECTORY)) == page


def test_tables_are_computed_from_predictions(tmp_path, model, write_file, monkeypatch):
    monkeypatch.setattr(measurements.datasets, "TEXEVAL_ROOTS", {"trees": "tree"})
    (tmp_path / "texeval").mkdir()
    write_file("texeval/trees.terms", "0\tOak tree\n")
    write_file("texeval/trees.taxo", "0\tOak tree\ttree\n1\telm\ttree\n2\tash\ttree\n")
    edges = measurements.measure_induction(model, tmp_path)
    (tmp_path / "toy").mkdir()
    edges.to_csv(tmp_path / "toy" / "induce.tsv", sep="\t", index=False)
    assert tables.build_tables(tmp_path)["induce"][-1] == ["`toy`", "50.0", "50.0"]


@pytest.mark.parametrize("kind", ["random", "nearby"])
def test_planted_links_replace_original_links(synthetic_taxonomy, kind):
    corrupted, original_parents = measurements.plant_wrong_parents(synthetic_taxonomy, kind, 0)
    assert len(original_parents) == 3
    assert set(corrupted.links) - set(synthetic_taxonomy.links) == set(original_parents)
    assert len(corrupted.links) == len(synthetic_taxonomy.links)
    assert corrupted.find_cyclic_links() == []


def test_fit_returns_the_stages_of_the_default_weights(model, synthetic_taxonomy):
    taxonomy = synthetic_taxonomy.from_pairs(synthetic_taxonomy.links[:25])
    weights = fitting.fit_placement_weights(model, [taxonomy])
    trees = {taxonomy.top_concept_ids[0]: taxonomy}
    weights |= fitting.fit_induction_weights(model, trees, weights["place_retrieval"])
    stored_weights = json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
    assert {stage: list(values) for stage, values in weights.items()} == {
        stage: list(values) for stage, values in stored_weights.items()
    }
