"""Enumerates the pairs of WordNet senses that stand in each relation."""

import itertools
import math
from collections.abc import Iterator

from experiments.wordnet.database import Key, Sense, Synset

MAX_HYPERNYM_DISTANCE = 3
MAX_ABSTRACT_DEPTH = 4  # nouns up to this depth ("entity", "object") are uninformative hypernyms
MAX_SIBLING_COUNT = 40

# The relation, x, y, and a penalty for a link that is indirect or one of very many.
type Link = tuple[str, Sense, Sense, float]


class LinkGenerator:
    """Generates links from the pointers between `synsets`."""

    def __init__(self, synsets: dict[Key, Synset]) -> None:
        self._synsets = synsets
        self._depths: dict[Key, int] = {}

    def generate_strict_links(self) -> Iterator[Link]:
        """Yields the relations as WordNet defines them."""
        for key, synset in self._synsets.items():
            for x, y in itertools.combinations(self._list_senses(key), 2):
                yield "synonym", x, y, 0
            for symbol, target, source_word, target_word in synset.pointers:
                if symbol == "!":
                    x = self._list_senses(key)[source_word - 1]
                    y = self._list_senses(target)[target_word - 1]
                    yield "antonym", x, y, 0
            yield from self._link_senses("part_of", key, synset.get_targets("#p"))
            yield from self._link_senses("made_of", key, synset.get_targets("%s"))
            ancestors = [key]
            for step in range(MAX_HYPERNYM_DISTANCE):
                ancestors = self._follow_pointers(ancestors, "@")
                informative = [one for one in ancestors if key[0] != "n" or self._is_concrete(one)]
                penalty = 0.5 * step + (key[0] == "v")
                yield from self._link_senses("hypernym", key, informative, penalty)
            children = synset.get_targets("~")
            if key[0] == "n" and len(children) <= MAX_SIBLING_COUNT and self._is_concrete(key):
                for index, child in enumerate(children):
                    penalty = 0.5 * math.log(len(children))
                    yield from self._link_senses(
                        "co_hyponym", child, children[index + 1 :], penalty
                    )

    def generate_loose_links(self) -> Iterator[Link]:
        """Yields indirect antonyms, near-synonyms, members and indirect parts."""
        for key, synset in self._synsets.items():
            antonyms, holonyms = synset.get_targets("!"), synset.get_targets("#p")
            yield from self._link_senses("antonym", key, antonyms, 0.5)
            yield from self._link_senses("synonym", key, synset.get_targets("&"), 1)
            for similar in synset.get_targets("&"):
                yield from self._link_senses("antonym", similar, antonyms, 1)
            yield from self._link_senses("part_of", key, synset.get_targets("#m"), 0.5)
            for symbol in ("~", "#p"):
                indirect_holonyms = self._follow_pointers(holonyms, symbol)
                yield from self._link_senses("part_of", key, indirect_holonyms, 1)

    def generate_distant_links(self) -> Iterator[Link]:
        """Yields instances' classes, and the hypernyms of nouns beyond `MAX_HYPERNYM_DISTANCE`."""
        for key, synset in self._synsets.items():
            yield from self._link_senses("hypernym", key, synset.get_targets("@i"))
            ancestors, distance = [key], 0
            while key[0] == "n" and (ancestors := self._follow_pointers(ancestors, "@")):
                distance += 1
                if distance > MAX_HYPERNYM_DISTANCE:
                    concrete_ancestors = list(filter(self._is_concrete, ancestors))
                    yield from self._link_senses("hypernym", key, concrete_ancestors, 2)

    def _list_senses(self, key: Key) -> list[Sense]:
        return [(word, key) for word in self._synsets[key].words]

    def _follow_pointers(self, keys: list[Key], symbol: str) -> list[Key]:
        return [target for key in keys for target in self._synsets[key].get_targets(symbol)]

    def _get_depth(self, key: Key) -> int:
        if key not in self._depths:
            parents = self._synsets[key].get_targets("@")
            self._depths[key] = 1 + min(map(self._get_depth, parents), default=0)
        return self._depths[key]

    def _is_concrete(self, key: Key) -> bool:
        return self._get_depth(key) > MAX_ABSTRACT_DEPTH

    def _link_senses(
        self, relation: str, source: Key, targets: list[Key], penalty: float = 0
    ) -> Iterator[Link]:
        for target in targets:
            for x, y in itertools.product(self._list_senses(source), self._list_senses(target)):
                yield relation, x, y, penalty
