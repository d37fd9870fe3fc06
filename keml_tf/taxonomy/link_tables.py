"""Reads and builds tables with one row for each link from a child to a parent."""

import dataclasses
from pathlib import Path

import pandas as pd

from keml_tf.data.named_columns import read_named_columns
from keml_tf.errors import UserError
from keml_tf.taxonomy.label_lookup import LabelLookup
from keml_tf.taxonomy.taxonomy import Concept, Link, Taxonomy
from keml_tf.taxonomy.terms import clean_text

_OPTIONAL_COLUMNS = ("child_id", "parent_id", "definition", "alternative_labels")
_LABEL_SEPARATOR = " | "


def read_link_table(path: Path, encoding: str) -> Taxonomy:
    """Builds a taxonomy from the columns `child` and `parent`, and optionally their IDs.

    A parent's label finds its child row regardless of case, unless an exact match exists.

    Raises:
        UserError: If a row has no child, or a parent's label fits several concepts.
    """
    rows = []
    concepts: dict[str, Concept] = {}
    for line_number, cells in read_named_columns(
        path, ("child", "parent"), _OPTIONAL_COLUMNS, encoding
    ):
        row = dict.fromkeys(_OPTIONAL_COLUMNS, "") | {k: clean_text(v) for k, v in cells.items()}
        child_id = row["child_id"] or row["child"]
        if not child_id:
            raise UserError(f"{path}, line {line_number}: the column child is empty.")
        concept = concepts.get(child_id, Concept(child_id, row["child"]))
        labels = filter(None, row["alternative_labels"].split(_LABEL_SEPARATOR))
        concepts[child_id] = dataclasses.replace(
            concept,
            definition=concept.definition or row["definition"],
            alternative_labels=tuple(dict.fromkeys([*concept.alternative_labels, *labels])),
        )
        rows.append((line_number, child_id, row["parent"], row["parent_id"]))

    lookup = LabelLookup(concepts.values())
    links: dict[Link, None] = {}
    for line_number, child_id, parent, parent_id in rows:
        if parent and not parent_id:
            parent_id = lookup.find_id(parent, f"{path}, line {line_number}") or parent
        if parent_id:
            if parent_id not in concepts:
                concepts[parent_id] = Concept(parent_id, parent)
                lookup.add_concept(concepts[parent_id])
            links[child_id, parent_id] = None
    return Taxonomy(concepts, tuple(links))


def build_link_table(taxonomy: Taxonomy) -> pd.DataFrame:
    """Returns the table that `read_link_table` reads, without the columns that add nothing."""
    rows = []
    for child in taxonomy.concepts.values():
        parents = [taxonomy.concepts[parent_id] for parent_id in taxonomy.graph[child.id]]
        has_own_data = child.definition or child.alternative_labels
        if not parents and (has_own_data or taxonomy.graph.in_degree[child.id] == 0):
            parents = [Concept("", "")]
        rows += [
            (
                child.label,
                parent.label,
                taxonomy.link_scores.get((child.id, parent.id)),
                child.id,
                parent.id,
                child.definition,
                _LABEL_SEPARATOR.join(child.alternative_labels),
            )
            for parent in parents
        ]
    table = pd.DataFrame(rows, columns=["child", "parent", "score", *_OPTIONAL_COLUMNS])
    concepts = taxonomy.concepts.values()
    columns = ["child", "parent"]
    if taxonomy.link_scores:
        columns.append("score")
    if any(concept.id != concept.label for concept in concepts):
        columns += ["child_id", "parent_id"]
    columns += [name for name in ("definition", "alternative_labels") if table[name].ne("").any()]
    return table[columns]
