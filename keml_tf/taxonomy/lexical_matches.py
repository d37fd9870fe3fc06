"""Finds the concepts whose labels occur in a query's label or definition."""

import dataclasses

from keml_tf.taxonomy import words
from keml_tf.taxonomy.concept_index import MAX_DEFINITION_LENGTH, ConceptIndex, Query


@dataclasses.dataclass(frozen=True)
class LexicalMatches:
    """For each kind of match, the strength by concept index.

    Attributes:
        contained: Labels that are phrases of the query, with the fraction of its words they cover.
        heads: Labels that end its head phrase, with 1 for the longest and 0 for the others.
        compound_heads: Labels that end its head word, as "physics" ends "biophysics".
        mentions: Labels in its definition, with the reciprocal rank of their first mention.
    """

    contained: dict[int, float]
    heads: dict[int, float]
    compound_heads: dict[int, float]
    mentions: dict[int, float]

    @property
    def concept_indices(self) -> list[int]:
        """The indices of all matched concepts."""
        return [*self.contained, *self.heads, *self.compound_heads, *self.mentions]


def find_lexical_matches(index: ConceptIndex, query: Query) -> LexicalMatches:
    """Looks up each phrase of the query, so that the time is independent of the taxonomy's size."""
    label_words = words.split_words(query.label)
    contained = {
        concept: len(phrase) / len(label_words)
        for _, phrase in words.iterate_phrases(label_words)
        if phrase != label_words
        for concept in index.indices_by_phrase.get(phrase, ())
    }

    head_phrase = words.get_head_phrase(query.label)
    heads: dict[int, float] = {}
    for start in range(len(head_phrase)):
        if head_phrase[start:] != label_words:
            concepts = index.indices_by_phrase.get(head_phrase[start:], ())
            heads = dict.fromkeys(concepts, 0.0 if heads else 1.0) | heads

    head_word = head_phrase[-1] if head_phrase else ""
    compound_heads = {
        concept: 1.0
        for start in range(2, len(head_word) - words.MIN_COMPOUND_HEAD_LENGTH + 1)
        for concept in index.indices_by_phrase.get((head_word[start:],), ())
    }
    mentions = _find_mentions(index, query.definition, label_words)
    return LexicalMatches(contained, heads, compound_heads, mentions)


def _find_mentions(
    index: ConceptIndex, definition: str, label_words: words.Words
) -> dict[int, float]:
    """Matches longest phrases from left to right, and skips the defined term itself."""
    mentions: dict[int, float] = {}
    mention_count = next_start = 0
    definition_words = words.split_words(definition[:MAX_DEFINITION_LENGTH])
    for start, phrase in words.iterate_phrases(definition_words):
        if start < next_start:
            continue
        if phrase == label_words:
            next_start = start + len(phrase)
        elif phrase in index.indices_by_phrase:
            next_start = start + len(phrase)
            mention_count += 1
            mentions = dict.fromkeys(index.indices_by_phrase[phrase], 1 / mention_count) | mentions
    return mentions
