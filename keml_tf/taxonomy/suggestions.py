"""Converts the results of the three jobs to the changes that the review page offers."""

import dataclasses
from collections.abc import Sequence

import pandas as pd

from keml_tf.taxonomy.decisions import Change
from keml_tf.taxonomy.taxonomy import Taxonomy
from keml_tf.taxonomy.terms import Term


@dataclasses.dataclass(frozen=True)
class Suggestion:
    """A change with its score, a note on its term, and the decision that the page starts with."""

    change: Change
    score: float | None
    note: str = ""
    decision: str = ""


def list_placement_suggestions(placements: pd.DataFrame, terms: Sequence[Term]) -> list[Suggestion]:
    """Offers each ranked parent and, for a probable synonym, the alternative label."""
    definitions = {term.label: term.definition for term in terms}
    suggestions = []
    for row in placements.to_dict("records"):
        note, child_id = "", ""
        if row["status"] == "existing":
            note, child_id = f"already present as “{row['match']}”", row["match_id"]
        elif row["status"] == "synonym":
            note = "probable synonym"
            if row["rank"] == 1:
                change = Change("add_label", row["term"], row["match"], parent_id=row["match_id"])
                suggestions.append(Suggestion(change, None, note))
        if row["parent_id"]:
            change = Change(
                "add",
                row["term"],
                row["parent"],
                child_id=child_id,
                parent_id=row["parent_id"],
                definition=definitions[row["term"]],
            )
            suggestions.append(Suggestion(change, row["score"], note))
    return suggestions


def list_audit_suggestions(audit: pd.DataFrame, taxonomy: Taxonomy) -> list[Suggestion]:
    """Offers one repair for each link with a problem."""
    suggestions = []
    for row in audit[audit["problem"] != ""].to_dict("records"):
        change = Change(
            "remove",
            row["child"],
            row["parent"],
            child_id=row["child_id"],
            parent_id=row["parent_id"],
        )
        is_only_parent = taxonomy.graph.out_degree[row["child_id"]] == 1
        if row["problem"] == "reversed":
            change = dataclasses.replace(change, action="reverse")
        elif row["suggested_parent_id"] and is_only_parent:
            change = dataclasses.replace(
                change,
                action="move",
                new_parent=row["suggested_parent"],
                new_parent_id=row["suggested_parent_id"],
            )
        suggestions.append(Suggestion(change, row["score"], row["problem"]))
    return suggestions


def list_induction_suggestions(taxonomy: Taxonomy) -> list[Suggestion]:
    """Offers each induced link as accepted, the least probable first."""
    suggestions = []
    for link in sorted(taxonomy.link_scores, key=taxonomy.link_scores.__getitem__):
        if taxonomy.graph.has_edge(*link):
            child, parent = (taxonomy.concepts[node] for node in link)
            change = Change(
                "link",
                child.label,
                parent.label,
                child_id=child.id,
                parent_id=parent.id,
                definition=child.definition,
            )
            suggestions.append(Suggestion(change, taxonomy.link_scores[link], decision="accept"))
    return suggestions
