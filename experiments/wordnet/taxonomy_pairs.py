"""Samples the (child, candidate) pairs that train the taxonomy head."""

import collections
import random
from collections.abc import Iterator

from experiments.wordnet.database import Key
from experiments.wordnet.lexicon import Lexicon

MIN_SENSE_PROBABILITY = 0.15
# The probability that a child is paired with one candidate of each kind, besides its parents.
CANDIDATE_PROBABILITIES = {
    "grandparent": 0.3,
    "ancestor": 0.2,
    "sibling": 0.25,
    "uncle": 0.35,
    "cousin": 0.1,
    "shared_word": 0.25,
    "random": 0.1,
}


def get_taxonomy_label(lexicon: Lexicon, child: str, candidate: str) -> str:
    """Returns `parent`, `ancestor` or `other`, or "" if the reversed pair is not `other`."""
    if lexicon.has_ancestor(candidate, child):
        return ""
    if lexicon.has_parent(child, candidate):
        return "parent"
    return "ancestor" if lexicon.has_ancestor(child, candidate) else "other"


class TaxonomyPairSampler:
    """Pairs each noun with its parents and with hard negatives."""

    def __init__(self, lexicon: Lexicon, generator: random.Random) -> None:
        self._lexicon, self._generator = lexicon, generator
        self._terms: dict[Key, list[str]] = collections.defaultdict(list)
        for (lemma, key), probability in lexicon.probabilities.items():
            is_first_lemma = lemma == lexicon.synsets[key].words[0]
            if key[0] == "n" and (is_first_lemma or probability >= MIN_SENSE_PROBABILITY):
                self._terms[key].append(lexicon.terms[lemma])
        self._children: dict[Key, list[Key]] = collections.defaultdict(list)
        self._keys_by_word: dict[str, list[Key]] = collections.defaultdict(list)
        for key, terms in self._terms.items():
            for parent in lexicon.get_parents(key):
                self._children[parent].append(key)
            for word in terms[0].split():
                self._keys_by_word[word].append(key)
        self._inner_keys = list(self._children)

    def sample_pairs(self) -> Iterator[tuple[str, str]]:
        """Yields (child, candidate) for every noun synset, in random order."""
        for key in self._generator.sample(list(self._terms), len(self._terms)):
            candidates = self._lexicon.get_parents(key)
            for kind, keys in self._list_candidates(key).items():
                if keys and self._generator.random() < CANDIDATE_PROBABILITIES[kind]:
                    candidates.append(self._generator.choice(keys))
            for candidate in candidates:
                if candidate in self._terms:
                    yield self._sample_term(key), self._sample_term(candidate)

    def _list_candidates(self, key: Key) -> dict[str, list[Key]]:
        parents = self._lexicon.get_parents(key)
        grandparents = [one for parent in parents for one in self._lexicon.get_parents(parent)]
        uncles = [one for one in self._list_children(grandparents) if one not in parents]
        inner_uncles = [uncle for uncle in uncles if uncle in self._children]
        word = self._generator.choice(self._terms[key][0].split())
        return {
            "grandparent": grandparents,
            "ancestor": sorted(self._lexicon.get_ancestors(key).difference(parents)),
            "sibling": self._list_children(parents),
            "uncle": inner_uncles or uncles,
            "cousin": self._list_children(inner_uncles),
            "shared_word": self._keys_by_word[word],
            "random": self._inner_keys,
        }

    def _list_children(self, keys: list[Key]) -> list[Key]:
        return [child for key in keys for child in self._children.get(key, ())]

    def _sample_term(self, key: Key) -> str:
        """Samples a term of the synset, with a bias towards its first lemma."""
        terms = self._terms[key]
        return self._generator.choice([terms[0], self._generator.choice(terms)])
