"""The taxonomies that are scored, and those on which settings are chosen."""

import dataclasses
import json
from pathlib import Path

import networkx as nx

from keml_tf.taxonomy import held_out
from keml_tf.taxonomy.reading import read_taxonomy
from keml_tf.taxonomy.taxonomy import Taxonomy
from keml_tf.taxonomy.terms import Term

# The task gives each taxonomy's root.
TEXEVAL_ROOTS = {
    "environment_eurovoc": "environment",
    "science": "science",
    "science_eurovoc": "science",
    "food": "food",
}
EXPANSION_NAMES = ("environment", "science", "food")
BRANCH_SIZES = range(100, 301)


def read_texeval(data_directory: Path, name: str) -> tuple[list[str], set[tuple[str, str]]]:
    """Returns the terms and the gold (child, parent) edges, in lower case."""
    terms = [row[1].lower() for row in _read_rows(data_directory / "texeval" / f"{name}.terms")]
    edges = _read_rows(data_directory / "texeval" / f"{name}.taxo")
    return terms, {(child.lower(), parent.lower()) for _, child, parent in edges}


def read_seed_taxonomy(data_directory: Path, name: str) -> Taxonomy:
    """Returns an expansion benchmark's training taxonomy, with definitions."""
    rows = _read_rows(data_directory / "expansion" / f"{name}_train.taxo")
    taxonomy = Taxonomy.from_pairs([(child, parent) for parent, child in rows])
    definitions = _read_definitions(data_directory)
    concepts = {
        label: dataclasses.replace(concept, definition=definitions.get(label.lower(), ""))
        for label, concept in taxonomy.concepts.items()
    }
    return dataclasses.replace(taxonomy, concepts=concepts)


def read_expansion_queries(data_directory: Path, name: str) -> list[tuple[Term, str]]:
    """Returns an expansion benchmark's test terms, each with its gold parent."""
    definitions = _read_definitions(data_directory)
    terms = _read_rows(data_directory / "expansion" / f"{name}_eval.terms")
    parents = _read_rows(data_directory / "expansion" / f"{name}_eval.gt")
    return [
        (Term(term, definitions.get(term.lower(), "")), parent)
        for (term,), (parent,) in zip(terms, parents, strict=True)
    ]


def read_physh(data_directory: Path) -> Taxonomy:
    """Returns the American Physical Society's thesaurus."""
    return read_taxonomy(data_directory / "thesauri" / "physh_skos_compat.ttl", language="en")


def select_concepts(taxonomy: Taxonomy, concept_ids: set[str]) -> Taxonomy:
    """Returns the given concepts and the links between them."""
    concepts = {key: value for key, value in taxonomy.concepts.items() if key in concept_ids}
    return Taxonomy(concepts, [link for link in taxonomy.links if concept_ids.issuperset(link)])


def list_branches(taxonomy: Taxonomy, count: int) -> dict[str, Taxonomy]:
    """Returns disjoint branches of `BRANCH_SIZES` concepts by their roots' labels.

    They contain no held-out leaf, and their IDs are labels.
    """
    _, leaf_ids = held_out.split_leaves(taxonomy)
    taxonomy = select_concepts(taxonomy, set(taxonomy.concepts).difference(leaf_ids))
    branches: dict[str, Taxonomy] = {}
    used_ids: set[str] = set()
    for root in taxonomy.concepts.values():
        members = nx.ancestors(taxonomy.graph, root.id) | {root.id}  # edges point to parents
        if len(members) in BRANCH_SIZES and used_ids.isdisjoint(members) and len(branches) < count:
            used_ids |= members
            pairs = select_concepts(taxonomy, members).to_frame().itertuples(index=False, name=None)
            branches[root.label] = Taxonomy.from_pairs(list(pairs))
    return branches


def _read_rows(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.strip().split("\t")] for line in lines if line.strip()]


def _read_definitions(data_directory: Path) -> dict[str, str]:
    content = json.loads((data_directory / "expansion" / "dic.json").read_text(encoding="utf-8"))
    return {term.lower(): definitions[0] for term, definitions in content.items()}
