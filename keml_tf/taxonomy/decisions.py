"""A maintainer's decisions on suggested changes, and their application to a taxonomy."""

import dataclasses
import os
from collections.abc import Iterable

from keml_tf.common.progress import log
from keml_tf.data.named_columns import read_named_columns
from keml_tf.data.normalization import fold_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.label_lookup import LabelLookup
from keml_tf.taxonomy.taxonomy import Concept, Link, Taxonomy
from keml_tf.taxonomy.terms import clean_text

ACTIONS = ("add", "add_label", "link", "move", "remove", "reverse")


@dataclasses.dataclass(frozen=True)
class Change:
    """One edit. Each concept is found by its ID or, failing that, by its label.

    Attributes:
        action: `add` links `child`, which is created if it is new, to `parent`. `add_label` makes
            `child` an alternative label of `parent`. `move` replaces `parent` with `new_parent`.
            `remove` and `reverse` delete and invert the link. `link` is an induced link: both
            concepts are created even if it is rejected.
        definition: The definition of a new `child`.
    """

    action: str
    child: str
    parent: str
    new_parent: str = ""
    child_id: str = ""
    parent_id: str = ""
    new_parent_id: str = ""
    definition: str = ""


@dataclasses.dataclass(frozen=True)
class Decision:
    """A change, whether it was accepted, and its location for error messages."""

    change: Change
    is_accepted: bool = True
    location: str = "A decision"


def read_decisions(path: str | os.PathLike[str], encoding: str = "") -> list[Decision]:
    """Reads the review page's JSON, or a table with `decision` and the fields of `Change`.

    Rows with an empty `decision` are skipped.

    Raises:
        UserError: If the file cannot be read, or has an unknown action or decision.
    """
    required = ("decision", "action", "child", "parent")
    optional = tuple(f.name for f in dataclasses.fields(Change) if f.name not in required)
    decisions = []
    for line_number, cells in read_named_columns(path, required, optional, encoding):
        location = f"{path}, row {line_number}"
        row = {name: clean_text(value) for name, value in cells.items()}
        decision, action = row.pop("decision").lower(), row.pop("action").lower()
        if decision not in ("accept", "reject", ""):
            raise UserError(f"{location}: decision must be accept or reject, but is {decision!r}.")
        if action not in ACTIONS:
            raise UserError(
                f"{location}: action must be one of {', '.join(ACTIONS)}, but is {action!r}."
            )
        if decision:
            decisions.append(Decision(Change(action, **row), decision == "accept", location))
    return decisions


def apply_decisions(taxonomy: Taxonomy, decisions: Iterable[Decision]) -> Taxonomy:
    """Returns a copy of `taxonomy` with the accepted changes. Repeating them changes nothing.

    Raises:
        UserError: If a decision names an unknown concept, or the changes would add a cycle.
    """
    editor = _Editor(taxonomy)
    for decision in decisions:
        editor.apply_decision(decision)
    result = dataclasses.replace(taxonomy, concepts=editor.concepts, links=tuple(editor.links))
    for link in result.find_cyclic_links():
        if not taxonomy.graph.has_edge(*link):
            child, parent = (result.concepts[node].display_name for node in link)
            raise UserError(
                f"{editor.links[link]}: {child!r} under {parent!r} would create a cycle. "
                "Reject that change, or another link of the cycle."
            )
    log.info(
        "Concepts added: %d; links added: %d; links removed: %d; labels added: %d.",
        len(result.concepts) - len(taxonomy.concepts),
        len(set(result.links) - set(taxonomy.links)),
        len(set(taxonomy.links) - set(result.links)),
        editor.added_label_count,
    )
    return result


class _Editor:
    """A mutable copy of a taxonomy. `links` maps each link to the location that added it."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.concepts = dict(taxonomy.concepts)
        self.links: dict[Link, str] = dict.fromkeys(taxonomy.links, "")
        self.added_label_count = 0
        self._lookup = LabelLookup(self.concepts.values())

    def apply_decision(self, decision: Decision) -> None:
        change, location = decision.change, decision.location
        if change.action == "link":
            child = self._find_or_create(change.child_id, change.child, location, change.definition)
            parent = self._find_or_create(change.parent_id, change.parent, location)
            if decision.is_accepted:
                self.links[child, parent] = location
            else:
                self.links.pop((child, parent), None)
        elif decision.is_accepted:
            self._apply_change(change, location)

    def _apply_change(self, change: Change, location: str) -> None:
        parent = self._require(change.parent_id, change.parent, location)
        if change.action == "add_label":
            self._add_label(self.concepts[parent], change.child)
        elif change.action == "add":
            child = self._find_or_create(change.child_id, change.child, location, change.definition)
            self.links[child, parent] = location
        else:
            child = self._require(change.child_id, change.child, location)
            self.links.pop((child, parent), None)
            if change.action == "reverse":
                self._reverse_link(child, parent, location)
            elif change.action == "move":
                new_parent = self._require(change.new_parent_id, change.new_parent, location)
                self.links[child, new_parent] = location

    def _reverse_link(self, child: str, parent: str, location: str) -> None:
        """A child without another parent takes over the parent's parents."""
        if not any(source == child for source, _ in self.links):
            for source, target in list(self.links):
                if source == parent and target != child:
                    del self.links[parent, target]
                    self.links[child, target] = location
        self.links[parent, child] = location

    def _add_label(self, concept: Concept, label: str) -> None:
        if fold_text(label) not in map(fold_text, ("", concept.label, *concept.alternative_labels)):
            labels = (*concept.alternative_labels, label)
            self.concepts[concept.id] = dataclasses.replace(concept, alternative_labels=labels)
            self.added_label_count += 1

    def _find(self, concept_id: str, label: str, location: str) -> str | None:
        return concept_id if concept_id in self.concepts else self._lookup.find_id(label, location)

    def _require(self, concept_id: str, label: str, location: str) -> str:
        found_id = self._find(concept_id, label, location)
        if found_id is None:
            raise UserError(
                f"{location}: the taxonomy has no concept {label or concept_id!r}. "
                "Apply the decisions to the taxonomy that they were made for."
            )
        return found_id

    def _find_or_create(
        self, concept_id: str, label: str, location: str, definition: str = ""
    ) -> str:
        if not label:
            return self._require(concept_id, label, location)
        found_id = self._find(concept_id, label, location)
        if found_id is None:
            found_id = concept_id or label
            while found_id in self.concepts:  # the label equals another concept's ID
                found_id += "'"
            self.concepts[found_id] = Concept(found_id, label)
            self._lookup.add_concept(self.concepts[found_id])
        concept = self.concepts[found_id]
        self.concepts[found_id] = dataclasses.replace(
            concept, definition=concept.definition or definition
        )
        return found_id
