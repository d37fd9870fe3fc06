"""The features of a candidate parent that need no cross-encoder."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from keml_tf.taxonomy import words
from keml_tf.taxonomy.concept_index import ConceptIndex, Hierarchy, Query, Similarities
from keml_tf.taxonomy.lexical_matches import LexicalMatches

# Each is computed for the labels' embeddings, the character n-grams and the definitions.
_SIMILARITY_FEATURES = ("own", "own_if_leaf", "nearest_child", "children", "votes", "parents",
                        "siblings")  # fmt: skip
_SIMILARITY_KINDS = ("label", "ngram", "definition")
FEATURE_NAMES = (
    *(f"{kind}_{feature}" for kind in _SIMILARITY_KINDS for feature in _SIMILARITY_FEATURES),
    "definition_to_label",
    "is_mentioned",
    "mention_reciprocal_rank",
    "is_head",
    "is_longest_head",
    "is_compound_head",
    "is_contained",
    "contained_fraction",
    "shared_word_fraction",
    "contains_query",
    "has_same_head",
    "children_with_same_head",
    "has_contained_child",
    "log_inclusion_count",
    "log_word_count",
    "has_children",
    "log_child_count",
    "is_top_concept",
)
# Similarities are scaled to the range of the other features, so that one L2 penalty suits all.
_SIMILARITY_SCALE = 10.0
_VOTE_TEMPERATURE = 0.7
_MIN_VOTE = 0.02


@dataclasses.dataclass(frozen=True)
class QueryContext:
    """What retrieval and the features need to know about one query.

    Attributes:
        query: The term.
        similarities: Its similarities to all concepts.
        matches: The concepts that its label and definition name.
        is_visible: False for concepts that must not inform the ranking, such as the query itself.
    """

    query: Query
    similarities: Similarities
    matches: LexicalMatches
    is_visible: np.ndarray


class _Groups:
    """The visible relatives of each of `size` concepts, with reductions over each group."""

    def __init__(self, links: tuple[np.ndarray, np.ndarray], size: int, mask: np.ndarray) -> None:
        positions, members = links
        self._positions = positions[mask[members]]
        self.members = members[mask[members]]
        self.counts = np.bincount(self._positions, minlength=size)

    def reduce_sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._positions, values, minlength=len(self.counts))

    def reduce_mean(self, values: np.ndarray, default: np.ndarray | float) -> np.ndarray:
        means = self.reduce_sum(values) / np.maximum(self.counts, 1)
        return np.where(self.counts > 0, means, default)

    def reduce_max(self, values: np.ndarray, default: np.ndarray) -> np.ndarray:
        maxima = np.full(len(self.counts), -np.inf, dtype=values.dtype)
        np.maximum.at(maxima, self._positions, values)
        return np.where(self.counts > 0, maxima, default)


class _Relatives:
    """The children, parents and siblings of the candidates."""

    def __init__(self, hierarchy: Hierarchy, candidates: np.ndarray, mask: np.ndarray) -> None:
        self.candidates = candidates
        self.children = _Groups(hierarchy.gather_children(candidates), len(candidates), mask)
        self.parents = _Groups(hierarchy.gather_parents(candidates), len(candidates), mask)
        parents, self.parent_positions = np.unique(self.parents.members, return_inverse=True)
        self.siblings = _Groups(hierarchy.gather_children(parents), len(parents), mask)


def compute_features(
    index: ConceptIndex, hierarchy: Hierarchy, context: QueryContext, candidates: np.ndarray
) -> np.ndarray:
    """Returns the values of `FEATURE_NAMES` for each candidate, `[len(candidates), features]`.

    The definition features are differences from the label features. They are zero where there
    are no definitions, so that one set of default weights serves both cases.
    """
    if len(candidates) == 0:
        return np.zeros((0, len(FEATURE_NAMES)), dtype=np.float32)
    relatives = _Relatives(hierarchy, candidates, context.is_visible)
    similarities = context.similarities
    label = _summarize_similarity(similarities.label, relatives)
    ngram = _summarize_similarity(similarities.ngram, relatives)
    definition = _summarize_similarity(similarities.definition, relatives)
    features = {}
    for name in _SIMILARITY_FEATURES:
        features[f"label_{name}"] = label[name]
        features[f"ngram_{name}"] = ngram[name]
        features[f"definition_{name}"] = definition[name] - label[name]
    to_label = _SIMILARITY_SCALE * similarities.definition_to_label[candidates]
    features["definition_to_label"] = to_label - to_label.max() - label["own"]
    features |= _compute_lexical_features(index, context, relatives)
    features["has_children"] = relatives.children.counts > 0
    features["log_child_count"] = np.log1p(relatives.children.counts)
    features["is_top_concept"] = hierarchy.parent_counts[candidates] == 0
    return np.array([features[name] for name in FEATURE_NAMES], dtype=np.float32).T


def _summarize_similarity(similarity: np.ndarray, relatives: _Relatives) -> dict[str, np.ndarray]:
    """Returns `_SIMILARITY_FEATURES`, relative to the most similar candidate."""
    maximum = similarity[relatives.candidates].max()

    def get_values(indices: np.ndarray) -> np.ndarray:
        return _SIMILARITY_SCALE * (similarity[indices] - maximum)

    own = get_values(relatives.candidates)
    children = get_values(relatives.children.members)
    sibling_means = relatives.siblings.reduce_mean(get_values(relatives.siblings.members), 0.0)
    # Each similar concept votes for its parents, with a softmax weight.
    votes = relatives.children.reduce_sum(np.exp(children / _VOTE_TEMPERATURE))
    vote_total = np.exp(own / _VOTE_TEMPERATURE).sum()
    return {
        "own": own,
        "own_if_leaf": np.where(relatives.children.counts == 0, own, 0.0),
        "nearest_child": relatives.children.reduce_max(children, default=own),
        "children": relatives.children.reduce_mean(children, default=own),
        "votes": np.log1p(votes / vote_total / _MIN_VOTE),
        "parents": relatives.parents.reduce_max(get_values(relatives.parents.members), default=own),
        "siblings": relatives.parents.reduce_max(sibling_means[relatives.parent_positions], own),
    }


def _compute_lexical_features(
    index: ConceptIndex, context: QueryContext, relatives: _Relatives
) -> dict[str, np.ndarray]:
    candidates, children, matches = relatives.candidates, relatives.children, context.matches
    candidate_list = candidates.tolist()

    def get_strengths(strengths: Mapping[int, float]) -> np.ndarray:
        return np.array([strengths.get(candidate, 0.0) for candidate in candidate_list])

    query_words = frozenset(words.split_words(context.query.label))
    word_sets = [index.word_sets[candidate] for candidate in candidate_list]
    shared_counts = np.array([len(query_words & word_set) for word_set in word_sets])
    word_counts = np.maximum(index.word_counts[candidates], 1)
    head_number = index.head_numbers.get(words.get_head_phrase(context.query.label)[-1:], -1)
    child_has_same_head = index.concept_head_numbers[children.members] == head_number
    child_is_contained = np.isin(children.members, list(matches.contained))
    mentions, contained = get_strengths(matches.mentions), get_strengths(matches.contained)
    inclusion_counts = index.inclusion_counts[candidates]
    if context.query.concept_index is not None:  # a new term is not counted either
        inclusion_counts = np.maximum(inclusion_counts - (contained > 0), 0)
    return {
        "is_mentioned": mentions > 0,
        "mention_reciprocal_rank": mentions,
        "is_head": np.array([candidate in matches.heads for candidate in candidate_list]),
        "is_longest_head": get_strengths(matches.heads),
        "is_compound_head": get_strengths(matches.compound_heads),
        "is_contained": contained > 0,
        "contained_fraction": contained,
        "shared_word_fraction": shared_counts / word_counts,
        "contains_query": np.array([query_words < word_set for word_set in word_sets]),
        "has_same_head": index.concept_head_numbers[candidates] == head_number,
        "children_with_same_head": children.reduce_mean(child_has_same_head, default=0.0),
        "has_contained_child": children.reduce_sum(child_is_contained) > 0,
        "log_inclusion_count": np.log1p(inclusion_counts),
        "log_word_count": np.log(word_counts),
    }
