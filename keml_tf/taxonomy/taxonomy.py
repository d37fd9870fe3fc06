"""The in-memory form of a taxonomy: concepts, and links from child to parent."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx
import pandas as pd

if TYPE_CHECKING:
    import rdflib

type Link = tuple[str, str]  # child ID, parent ID


@dataclasses.dataclass(frozen=True, slots=True)
class Concept:
    """One node of a taxonomy.

    Attributes:
        id: A URI for SKOS and OBO; the label, or the path, for a table or a path list.
        label: The preferred label. Empty if the concept has none in the taxonomy's language.
        alternative_labels: Synonyms of the label.
        definition: The definition, or an empty string.
        is_deprecated: Whether the concept is marked `owl:deprecated`.
    """

    id: str
    label: str
    alternative_labels: tuple[str, ...] = ()
    definition: str = ""
    is_deprecated: bool = False

    @property
    def display_name(self) -> str:
        """The label, or the ID of a concept without a label."""
        return self.label or self.id


@dataclasses.dataclass(frozen=True, repr=False)
class Taxonomy:
    """An immutable hierarchy. A concept may have several parents, and two may share a label.

    Attributes:
        concepts: Each concept by its ID.
        links: The distinct (child ID, parent ID) pairs.
        language: The labels' language tag, or None if they have none.
        link_scores: The probability of each link, for an induced taxonomy.
        source_graph: The triples of a SKOS input, which `write` preserves.

    Example:
        >>> Taxonomy.from_pairs([("oak", "tree"), ("tree", "plant")]).top_concept_ids
        ['plant']
    """

    concepts: Mapping[str, Concept]
    links: Sequence[Link]
    language: str | None = None
    link_scores: Mapping[Link, float] = dataclasses.field(default_factory=dict, compare=False)
    source_graph: rdflib.Graph | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def from_pairs(cls, pairs: Sequence[tuple[str, str]], language: str | None = None) -> Taxonomy:
        """Builds a taxonomy from (child label, parent label) pairs. Each label is a concept."""
        concepts = {label: Concept(label, label) for pair in pairs for label in pair}
        links = dict.fromkeys((child, parent) for child, parent in pairs)
        return cls(concepts, tuple(links), language)

    def __repr__(self) -> str:
        return f"<Taxonomy of {len(self.concepts):,} concepts and {len(self.links):,} links>"

    @functools.cached_property
    def graph(self) -> nx.DiGraph:
        """A read-only NetworkX graph of concept IDs, with an edge from each child to its parent."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.concepts)
        graph.add_edges_from(self.links)
        return nx.freeze(graph)

    @property
    def top_concept_ids(self) -> list[str]:
        """The IDs of the concepts that have no parent."""
        return [node for node, parent_count in self.graph.out_degree if parent_count == 0]

    def find_cyclic_links(self) -> list[Link]:
        """Returns the links that are part of a cycle, including a concept's link to itself."""
        components = nx.strongly_connected_components(self.graph)
        numbers = {node: number for number, nodes in enumerate(components) for node in nodes}
        return [link for link in self.links if numbers[link[0]] == numbers[link[1]]]

    def find_redundant_links(self) -> dict[Link, str]:
        """Maps each link that other links imply to the ID of the more specific parent.

        Links in cycles are ignored.
        """
        acyclic_graph = self.graph.copy()
        acyclic_graph.remove_edges_from(self.find_cyclic_links())
        redundant_links = {}
        for child, parents in acyclic_graph.adjacency():
            if len(parents) < 2:
                continue
            for parent in parents:
                for ancestor in nx.descendants(acyclic_graph, parent).intersection(parents):
                    redundant_links[child, ancestor] = parent
        return redundant_links

    def to_frame(self) -> pd.DataFrame:
        """Returns one row for each link: `child`, `parent` and, if induced, `score`."""
        rows = [[self.concepts[node].display_name for node in link] for link in self.links]
        frame = pd.DataFrame(rows, columns=["child", "parent"])
        if self.link_scores:
            frame["score"] = [self.link_scores.get(link) for link in self.links]
        return frame

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the taxonomy to a new file, in the format that the suffix names.

        Args:
            path: Ends in `.ttl`, `.rdf`, `.nt` or `.jsonld` for SKOS, in `.html` for a review
                page, or in a table's suffix such as `.tsv`, `.csv` or `.xlsx`.

        Raises:
            UserError: If the file exists, or the format cannot be written.
        """
        from keml_tf.taxonomy.writing import write_taxonomy  # the writers import this module

        write_taxonomy(self, Path(path))
