"""Reads lists of paths such as `Animals > Birds > Owls`."""

from collections.abc import Iterable, Sequence

from keml_tf.data.normalization import fold_text
from keml_tf.errors import UserError
from keml_tf.taxonomy.taxonomy import Concept, Link, Taxonomy
from keml_tf.taxonomy.terms import clean_text

SEPARATOR = ">"


def is_path_list(lines: Sequence[str]) -> bool:
    """Returns whether the lines of a text file are paths rather than rows of a table."""
    return any(SEPARATOR in line for line in lines) and not any(
        "\t" in line.strip() for line in lines
    )


def read_path_list(lines: Iterable[str], name: str) -> Taxonomy:
    """Builds a taxonomy whose IDs are the paths, so that "Other" under two parents is two concepts.

    Raises:
        UserError: If a path has an empty level.
    """
    concepts: dict[str, Concept] = {}
    links: list[Link] = []
    ids_by_key: dict[tuple[str, str], str] = {}  # by the parent's ID and the folded label
    for line_number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("# "):
            continue
        parent_id = ""
        for label in map(clean_text, line.split(SEPARATOR)):
            if not label:
                raise UserError(f"{name}, line {line_number}: the path has an empty level.")
            new_id = f"{parent_id} {SEPARATOR} {label}" if parent_id else label
            concept_id = ids_by_key.setdefault((parent_id, fold_text(label)), new_id)
            if concept_id not in concepts:
                concepts[concept_id] = Concept(concept_id, label)
                if parent_id:
                    links.append((concept_id, parent_id))
            parent_id = concept_id
    return Taxonomy(concepts, tuple(links))
