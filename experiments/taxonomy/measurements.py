"""Scores the three jobs on the benchmarks. Each function returns the rows to store."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from experiments.taxonomy import datasets
from keml_tf.taxonomy import held_out
from keml_tf.taxonomy.auditing import audit_taxonomy
from keml_tf.taxonomy.induction import induce_taxonomy
from keml_tf.taxonomy.model import TaxonomyModel
from keml_tf.taxonomy.placing import place_terms
from keml_tf.taxonomy.ranker import SHORTLIST_SIZE, ParentRanker
from keml_tf.taxonomy.taxonomy import Link, Taxonomy

PLANTED_FRACTION = 0.02
# The first three plant any concept that has children; the last plants a sibling of the parent.
AUDIT_RUNS = (("random", 0), ("random", 1), ("random", 2), ("nearby", 0))


def measure_induction(model: TaxonomyModel, data_directory: Path) -> pd.DataFrame:
    """Returns the predicted edges of each TExEval-2 taxonomy. It uses no definitions."""
    tables = []
    for name, root in datasets.TEXEVAL_ROOTS.items():
        terms, gold_edges = datasets.read_texeval(data_directory, name)
        edges = induce_taxonomy(model, terms, root).to_frame()
        is_correct = [edge in gold_edges for edge in zip(edges.child, edges.parent, strict=True)]
        tables.append(edges.assign(dataset=name, is_correct=is_correct, gold_count=len(gold_edges)))
    return pd.concat(tables)


def measure_placement(model: TaxonomyModel, data_directory: Path) -> pd.DataFrame:
    """Returns the best parent and the gold parent's rank for each expansion query."""
    rows = []
    for name in datasets.EXPANSION_NAMES:
        queries = datasets.read_expansion_queries(data_directory, name)
        taxonomy = datasets.read_seed_taxonomy(data_directory, name)
        placements = place_terms(model, [term for term, _ in queries], taxonomy, SHORTLIST_SIZE)
        for term, gold_parent in queries:
            ranking = placements[placements["term"] == term.label]
            rank = held_out.find_rank(ranking["parent"].to_numpy(), np.array([gold_parent]))
            best = ranking.iloc[0]
            rows.append((name, term.label, best["parent"], best["score"], rank))
    return pd.DataFrame(rows, columns=["dataset", "term", "parent", "score", "gold_rank"])


def measure_held_out_leaves(model: TaxonomyModel, data_directory: Path) -> pd.DataFrame:
    """Returns the ranks behind the metrics that `place` prints for PhySH."""
    taxonomy = datasets.read_physh(data_directory)
    return ParentRanker(model, taxonomy, use_definitions=False).held_out_ranks


def measure_audit(model: TaxonomyModel, data_directory: Path) -> pd.DataFrame:
    """Returns the audit's row for each wrong link that was planted in PhySH."""
    taxonomy = datasets.read_physh(data_directory)
    tables = []
    for kind, seed in AUDIT_RUNS:
        corrupted, original_parents = plant_wrong_parents(taxonomy, kind, seed)
        audit = audit_taxonomy(model, corrupted)
        links = zip(audit["child_id"], audit["parent_id"], strict=True)
        audit["original_parent_id"] = [original_parents.get(link) for link in links]
        audit["is_restored"] = audit["suggested_parent_id"] == audit["original_parent_id"]
        audit = audit.assign(kind=kind, seed=seed, row=audit.index + 1, row_count=len(audit))
        planted = audit[audit["original_parent_id"].notna()]
        tables.append(planted.drop(columns=[name for name in audit if str(name).endswith("_id")]))
    return pd.concat(tables)


def plant_wrong_parents(
    taxonomy: Taxonomy, kind: str, seed: int
) -> tuple[Taxonomy, dict[Link, str]]:
    """Replaces `PLANTED_FRACTION` of the parents, never by an ancestor or a descendant.

    Returns:
        The corrupted taxonomy, and the original parent's ID for each planted link.
    """
    rng = np.random.default_rng(seed)
    graph = taxonomy.graph.copy()
    inner_concepts = {parent for _, parent in taxonomy.links}
    original_parents: dict[Link, str] = {}
    for position in rng.permutation(len(taxonomy.links)):
        if len(original_parents) >= PLANTED_FRACTION * len(taxonomy.links):
            break
        child, parent = taxonomy.links[position]
        options = inner_concepts
        if kind == "nearby":
            options = options & {node for top in graph[parent] for node in graph.predecessors(top)}
        options = options - nx.ancestors(graph, child) - nx.descendants(graph, child) - {child}
        options = options.difference(taxonomy.graph[child])
        if options:
            wrong_parent = sorted(options)[rng.integers(len(options))]
            graph.remove_edge(child, parent)
            graph.add_edge(child, wrong_parent)
            original_parents[child, wrong_parent] = parent
    return dataclasses.replace(taxonomy, links=tuple(graph.edges)), original_parents


def measure_times(load_model: Callable[[], TaxonomyModel], data_directory: Path) -> pd.DataFrame:
    """Times each job on PhySH, including reading the file and loading the model."""

    def place(model: TaxonomyModel, taxonomy: Taxonomy) -> None:
        leaf_ids = held_out.split_leaves(taxonomy)[0][:100]
        remainder = datasets.select_concepts(taxonomy, set(taxonomy.concepts).difference(leaf_ids))
        place_terms(model, [taxonomy.concepts[leaf_id].label for leaf_id in leaf_ids], remainder)

    def induce(model: TaxonomyModel, taxonomy: Taxonomy) -> None:
        labels = dict.fromkeys(concept.label for concept in taxonomy.concepts.values())
        induce_taxonomy(model, list(filter(None, labels))[:1500], root="Physics")

    jobs: dict[str, Callable[[TaxonomyModel, Taxonomy], object]]
    jobs = {"place": place, "induce": induce, "audit": audit_taxonomy}
    rows = []
    for name, run_job in jobs.items():
        start_time = time.perf_counter()
        run_job(load_model(), datasets.read_physh(data_directory))
        rows.append((name, round(time.perf_counter() - start_time, 1)))
    return pd.DataFrame(rows, columns=["job", "seconds"])
