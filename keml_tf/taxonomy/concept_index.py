"""A taxonomy's concepts as arrays: embeddings, n-gram vectors, phrases and adjacency."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from keml_tf.common.progress import create_progress_bar
from keml_tf.taxonomy import words
from keml_tf.taxonomy.model import TextEmbedder
from keml_tf.taxonomy.taxonomy import Concept, Link, Taxonomy

MAX_DEFINITION_LENGTH = 300  # characters; the start of a definition names the broader class
_SIMILARITIES_PER_BLOCK = 2**22
_TEXTS_PER_CALL = 2048


@dataclasses.dataclass(frozen=True, slots=True)
class Query:
    """A term for which parents are sought.

    Attributes:
        label: The term.
        definition: Its definition, or an empty string.
        concept_index: The term's own index if it is in the taxonomy. It is then left out.
    """

    label: str
    definition: str = ""
    concept_index: int | None = None


@dataclasses.dataclass(frozen=True, slots=True)
class Similarities:
    """The cosine similarities of one query to every concept, each `[concept_count]`."""

    label: np.ndarray
    ngram: np.ndarray
    definition: np.ndarray  # label and definition, on both sides
    definition_to_label: np.ndarray


class Hierarchy:
    """The links between concept indices, as sparse adjacency matrices."""

    def __init__(self, concept_count: int, links: Sequence[tuple[int, int]]) -> None:
        children, parents = np.array(links, dtype=np.int64).reshape(-1, 2).T
        shape = (concept_count, concept_count)
        self._parents = sparse.csr_array((np.ones(len(links)), (children, parents)), shape=shape)
        self._children = self._parents.T.tocsr()
        self.child_counts = np.diff(self._children.indptr)
        self.parent_counts = np.diff(self._parents.indptr)

    def get_parents(self, index: int) -> np.ndarray:
        """Returns the indices of one concept's parents."""
        return self._parents.indices[self._parents.indptr[index] : self._parents.indptr[index + 1]]

    def gather_parents(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the position in `indices` and the parent, for each link from those concepts."""
        return _gather_rows(self._parents, indices)

    def gather_children(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the position in `indices` and the child, for each link to those concepts."""
        return _gather_rows(self._children, indices)

    def build_subtree_mask(self, index: int) -> np.ndarray:
        """Returns a Boolean mask of a concept and its descendants."""
        mask = np.zeros(len(self.child_counts), dtype=bool)
        frontier = np.array([index])
        while len(frontier):
            mask[frontier] = True
            _, children = self.gather_children(frontier)
            frontier = np.unique(children[~mask[children]])
        return mask


class ConceptIndex:
    """The searchable form of a taxonomy.

    Args:
        embedder: The sentence encoder.
        taxonomy: The taxonomy to index.
        use_definitions: Whether to read the concepts' definitions, which take longest to embed.
    """

    def __init__(self, embedder: TextEmbedder, taxonomy: Taxonomy, use_definitions: bool) -> None:
        self._embedder = embedder
        self._embeddings: dict[str, np.ndarray] = {}
        self.concepts: list[Concept] = list(taxonomy.concepts.values())
        self.indices_by_id = {concept.id: index for index, concept in enumerate(self.concepts)}
        self.hierarchy = self._build_hierarchy(taxonomy.links)
        self.labels = [concept.label for concept in self.concepts]
        self.queries = [
            Query(concept.label, concept.definition if use_definitions else "", index)
            for index, concept in enumerate(self.concepts)
        ]
        self.is_eligible = np.array([bool(c.label) and not c.is_deprecated for c in self.concepts])
        self.label_embeddings = self._embed_texts(self.labels)
        self._definition_embeddings = self._embed_texts(map(_join_definition, self.queries))
        self._has_definitions = any(query.definition for query in self.queries)
        self._vectorizer = words.NgramVectorizer(self.labels)
        self._ngram_columns = self._vectorizer.vectorize_labels(self.labels).T.tocsr()
        self._index_phrases()

    def compute_similarities(self, queries: Sequence[Query]) -> Iterator[Similarities]:
        """Yields each query's similarities. Works in blocks of a bounded size."""
        block_size = max(1, _SIMILARITIES_PER_BLOCK // len(self.concepts))
        for block in itertools.batched(queries, block_size, strict=False):
            labels = [query.label for query in block]
            label = self._embed_texts(labels) @ self.label_embeddings.T
            ngram = (self._vectorizer.vectorize_labels(labels) @ self._ngram_columns).toarray()
            definition = definition_to_label = label
            if self._has_definitions or any(query.definition for query in block):
                embeddings = self._embed_texts(map(_join_definition, block))
                definition = embeddings @ self._definition_embeddings.T
                definition_to_label = embeddings @ self.label_embeddings.T
            yield from map(Similarities, label, ngram, definition, definition_to_label, strict=True)

    def _build_hierarchy(self, links: Sequence[Link]) -> Hierarchy:
        indices = self.indices_by_id
        index_links = [(indices[child], indices[parent]) for child, parent in links]
        return Hierarchy(len(self.concepts), index_links)

    def _embed_texts(self, texts: Iterable[str]) -> np.ndarray:
        texts = list(texts)
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._embeddings]
        if new_texts:
            with create_progress_bar("Embedding", len(new_texts), "texts") as progress_bar:
                for batch in itertools.batched(new_texts, _TEXTS_PER_CALL, strict=False):
                    embeddings = self._embedder.embed_texts(batch)
                    self._embeddings.update(zip(batch, embeddings, strict=True))
                    progress_bar.update(len(batch))
        return np.array([self._embeddings[text] for text in texts], dtype=np.float32)

    def _index_phrases(self) -> None:
        label_words = [words.split_words(label) for label in self.labels]
        self.word_sets = [frozenset(label) for label in label_words]
        self.word_counts = np.array([len(label) for label in label_words])
        self.indices_by_phrase: dict[words.Words, list[int]] = {}
        for index, concept in enumerate(self.concepts):
            phrases = {label_words[index], *map(words.split_words, concept.alternative_labels)}
            for phrase in phrases:
                self.indices_by_phrase.setdefault(phrase, []).append(index)

        head_words = [words.get_head_phrase(label)[-1:] for label in self.labels]
        self.head_numbers = {head: number for number, head in enumerate(dict.fromkeys(head_words))}
        self.concept_head_numbers = np.array([self.head_numbers[head] for head in head_words])

        phrase_counts = collections.Counter(
            phrase
            for label in label_words
            for phrase in {phrase for _, phrase in words.iterate_phrases(label)}
            if phrase != label and phrase in self.indices_by_phrase
        )
        # The number of longer labels that contain each concept's label.
        self.inclusion_counts = np.array([phrase_counts[label] for label in label_words])


def _join_definition(query: Query) -> str:
    if not query.definition:
        return query.label
    return f"{query.label}: {query.definition[:MAX_DEFINITION_LENGTH]}"


def _gather_rows(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Equals `matrix[rows].nonzero()`, which is several times slower on small inputs."""
    starts = matrix.indptr[rows]
    lengths = matrix.indptr[rows + 1] - starts
    positions = np.repeat(np.arange(len(rows)), lengths)
    offsets = (starts - np.cumsum(lengths) + lengths)[positions]
    return positions, matrix.indices[np.arange(len(positions)) + offsets]
