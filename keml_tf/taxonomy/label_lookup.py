"""Finds the concept that a label in a user's file refers to."""

from collections.abc import Iterable

from keml_tf.data.normalization import fold_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.taxonomy import Concept


class LabelLookup:
    """Matches preferred labels exactly or, failing that, regardless of case and spacing."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        self._concepts_by_key: dict[str, list[Concept]] = {}
        for concept in concepts:
            self.add_concept(concept)

    def add_concept(self, concept: Concept) -> None:
        """Makes one more concept findable."""
        if concept.label:
            self._concepts_by_key.setdefault(fold_text(concept.label), []).append(concept)

    def find_id(self, label: str, location: str) -> str | None:
        """Returns the ID of the concept with `label`, or None.

        Raises:
            UserError: If several concepts have the label. The message starts with `location`.
        """
        matches = self._concepts_by_key.get(fold_text(label), [])
        matches = [concept for concept in matches if concept.label == label] or matches
        if len(matches) > 1:
            ids = ", ".join(concept.id for concept in matches[:5])
            raise UserError(
                f"{location}: {len(matches)} concepts have the label {label!r} ({ids}). "
                "Name one by its ID, in a column such as parent_id."
            )
        return matches[0].id if matches else None
