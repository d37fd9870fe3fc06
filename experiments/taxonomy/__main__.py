"""Runs the steps that its arguments name, stores their results, and updates the documentation.

python -m experiments.taxonomy                      # induce, place, leaves and audit
python -m experiments.taxonomy leaves --run_dir=RUN --model=tuned
python -m experiments.taxonomy times scaling        # on an idle machine
python -m experiments.taxonomy fit                  # rewrites the package's default weights
python -m experiments.taxonomy tables               # only renders the stored results
"""

import argparse
import functools
import os
from pathlib import Path

import pandas as pd

import keml_tf
from experiments import markup, provenance
from experiments.taxonomy import datasets, fitting, measurements, scaling, tables
from experiments.wordnet.subtrees import build_subtrees
from keml_tf.common import files
from keml_tf.taxonomy.default_weights import WEIGHTS_PATH
from keml_tf.taxonomy.model import TaxonomyModel
from keml_tf.taxonomy.taxonomy import Taxonomy

RESULTS_DIRECTORY = Path(__file__).parents[1] / "results" / "taxonomy"
PAGE_PATH = Path(__file__).parents[2] / "docs" / "taxonomies.md"
PHYSH_BRANCH_COUNT = 5
ACCURACY_STEPS = {
    "induce": measurements.measure_induction,
    "place": measurements.measure_placement,
    "leaves": measurements.measure_held_out_leaves,
    "audit": measurements.measure_audit,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "steps", nargs="*", choices=[*ACCURACY_STEPS, "times", "scaling", "fit", "tables"]
    )
    parser.add_argument("--model", default="base", help="a bundled model, or a name for --run_dir")
    parser.add_argument("--run_dir", help="a run to measure in place of a bundled model")
    parser.add_argument("--data_dir", type=Path, default=os.environ.get("KEML_DATA_DIR", "."))
    parser.add_argument("--wordnet_dir", type=Path, default="/usr/share/wordnet", help="for fit")
    parser.add_argument("--results_dir", type=Path, default=RESULTS_DIRECTORY)
    parser.add_argument("--concept_counts", type=int, nargs="+", default=scaling.CONCEPT_COUNTS)
    return parser.parse_args()


def load_model(name: str, run_directory: str | None) -> TaxonomyModel:
    if run_directory:
        return keml_tf.load(run_directory).get_taxonomy_model()
    return keml_tf.load_pretrained(name).get_taxonomy_model()


def fit_default_weights(
    model: TaxonomyModel, data_directory: Path, wordnet_directory: Path
) -> None:
    seeds = [datasets.read_seed_taxonomy(data_directory, name) for name in datasets.EXPANSION_NAMES]
    weights = fitting.fit_placement_weights(model, seeds)
    trees = datasets.list_branches(datasets.read_physh(data_directory), PHYSH_BRANCH_COUNT)
    for edges in build_subtrees(wordnet_directory).values():
        tree = Taxonomy.from_pairs(list(zip(edges["child"], edges["parent"], strict=True)))
        trees[tree.top_concept_ids[0]] = tree
    weights |= fitting.fit_induction_weights(model, trees, weights["place_retrieval"])
    files.write_json(WEIGHTS_PATH, weights)


def store_results(results: pd.DataFrame, path: Path) -> None:
    """Writes the rows, and beside them the commit and the processor."""
    files.write_text(path, results.to_csv(sep="\t", index=False, lineterminator="\n"))
    source = {"commit": provenance.get_commit(), "processor": provenance.describe_processor()}
    files.write_json(path.with_suffix(".json"), source)


def main() -> None:
    arguments = parse_arguments()
    load_new_model = functools.partial(load_model, arguments.model, arguments.run_dir)
    get_model = functools.cache(load_new_model)
    for step in arguments.steps or ACCURACY_STEPS:
        path = arguments.results_dir / arguments.model / f"{step}.tsv"
        if step == "fit":
            fit_default_weights(get_model(), arguments.data_dir, arguments.wordnet_dir)
        elif step == "times":
            store_results(measurements.measure_times(load_new_model, arguments.data_dir), path)
        elif step == "scaling":
            results = scaling.measure_scaling(scaling.JOBS, arguments.concept_counts)
            store_results(results, arguments.results_dir / "synthetic" / "scaling.tsv")
        elif step in ACCURACY_STEPS:
            store_results(ACCURACY_STEPS[step](get_model(), arguments.data_dir), path)
    page = PAGE_PATH.read_text(encoding="utf-8")
    files.write_text(
        PAGE_PATH, markup.replace_tables(page, tables.build_tables(arguments.results_dir))
    )


if __name__ == "__main__":
    main()
