"""Indexes WordNet by term: rarity, senses and the noun hierarchy."""

import collections
import math
import re
from pathlib import Path

from experiments.wordnet import database, pools
from experiments.wordnet.database import Key, Sense, Synset
from keml_tf.data import normalization

MIN_SENSE_PROBABILITY = 0.005
MULTI_WORD_PENALTY = 3.5
PROPER_NOUN_PENALTY = 2
_TERM_PATTERN = re.compile(r"[A-Za-z][a-z]+([-_'][A-Za-z]+)*")  # no acronyms or numbers
_ORGANISM_FILES = (database.ANIMAL, database.PERSON, database.PLANT)


class Lexicon:
    """WordNet's lemmas as terms, that is, in lower case and with spaces.

    Attributes:
        synsets: All synsets.
        probabilities: P(synset | term) for each (lemma, synset) that is eligible for training.
        rarities: An estimate of the negative log frequency for each of those senses.
        terms: The term for each of their lemmas.
    """

    def __init__(self, directory: Path) -> None:
        self.synsets = database.read_synsets(directory)
        all_probabilities = database.read_sense_probabilities(directory)
        self.probabilities: dict[Sense, float] = {}
        self._keys: dict[str, set[Key]] = collections.defaultdict(set)
        for key, synset in self.synsets.items():
            for lemma in synset.words:
                self._keys[normalization.fold_text(lemma)].add(key)
                probability = all_probabilities.get((lemma.lower(), key), 0)
                if probability >= MIN_SENSE_PROBABILITY and _is_eligible(lemma, synset):
                    self.probabilities[lemma, key] = probability
        self.rarities = {
            (lemma, key): _estimate_rarity(lemma) - math.log(probability) / 2
            for (lemma, key), probability in self.probabilities.items()
        }
        self.terms = {lemma: normalization.fold_text(lemma) for lemma, _ in self.probabilities}
        self._ancestors: dict[Key, set[Key]] = {}
        self._neighbors: dict[str, tuple[set[Key], set[Key]]] = {}

    def get_parents(self, key: Key) -> list[Key]:
        """Returns the direct hypernyms of a synset, or the classes of an instance."""
        return self.synsets[key].get_targets("@", "@i")

    def get_ancestors(self, key: Key) -> set[Key]:
        """Returns the transitive closure of `get_parents`."""
        if key not in self._ancestors:
            parents = self.get_parents(key)
            self._ancestors[key] = set(parents)  # stored first, so that a cycle terminates
            self._ancestors[key].update(*map(self.get_ancestors, parents))
        return self._ancestors[key]

    def count_descendants(self, key: Key) -> int:
        """Returns the number of paths from a noun synset to its direct and indirect hyponyms."""
        children = self.synsets[key].get_targets("~")
        return len(children) + sum(map(self.count_descendants, children))

    def has_parent(self, child: str, candidate: str) -> bool:
        """Returns whether a sense of `candidate` is a direct hypernym of a sense of `child`."""
        keys = self._keys[candidate]
        return any(not keys.isdisjoint(self.get_parents(key)) for key in self._keys[child])

    def has_ancestor(self, child: str, candidate: str) -> bool:
        """Returns whether a sense of `candidate` is a hypernym of a sense of `child`."""
        keys = self._keys[candidate]
        return any(not keys.isdisjoint(self.get_ancestors(key)) for key in self._keys[child])

    def are_related(self, x: str, y: str) -> bool:
        """Returns whether any senses are equal, adjacent, siblings, or descendant and ancestor."""
        (x_neighbors, x_parents), (y_neighbors, y_parents) = map(self._get_neighbors, (x, y))
        return not (
            x_neighbors.isdisjoint(self._keys[y])
            and y_neighbors.isdisjoint(self._keys[x])
            and x_parents.isdisjoint(y_parents)
        )

    def _get_neighbors(self, term: str) -> tuple[set[Key], set[Key]]:
        """Returns the synsets that are related to `term`, and those that are its parents."""
        if term not in self._neighbors:
            neighbors, parents = set(self._keys[term]), set()
            for key in self._keys[term]:
                neighbors.update(target for _, target, _, _ in self.synsets[key].pointers)
                neighbors.update(self.get_ancestors(key))
                parents.update(self.synsets[key].get_targets("@", "@i", "&"))
            self._neighbors[term] = neighbors, parents
        return self._neighbors[term]


def _is_eligible(lemma: str, synset: Synset) -> bool:
    """Rejects marked usage (slang, slurs, trade names), personal names and Latin taxa."""
    is_capitalized = not lemma.islower()
    return (
        len(lemma) > 2
        and _TERM_PATTERN.fullmatch(lemma) is not None
        and not synset.get_targets(";u")
        and not (is_capitalized and synset.lexicographer_file in _ORGANISM_FILES)
    )


def _estimate_rarity(lemma: str) -> float:
    """Returns the log frequency rank of the rarest word, plus the penalties."""
    words = re.split("[-_]", lemma.lower())
    return (
        math.log(max(pools.get_frequency_rank(word, unknown_factor=6) for word in words))
        + MULTI_WORD_PENALTY * (len(words) > 1)
        + PROPER_NOUN_PENALTY * (not lemma.islower())
    )
