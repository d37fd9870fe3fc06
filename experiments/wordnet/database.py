"""Parses the WordNet database files."""

import collections
import dataclasses
import functools
import operator
from pathlib import Path

PARTS_OF_SPEECH = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}
SENSE_TYPES = dict(zip("12345", "nvara", strict=True))
# Lexicographer file numbers of nouns, from lexnames(5WN).
ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PERSON, PLANT, SUBSTANCE = 5, 6, 8, 13, 17, 18, 20, 27

type Key = tuple[str, str]  # part of speech, offset
type Sense = tuple[str, Key]


@dataclasses.dataclass
class Synset:
    """One record of a WordNet data file."""

    words: list[str]
    pointers: list[tuple[str, Key, int, int]]  # symbol, target, source word, target word
    lexicographer_file: int
    definition: str

    def get_targets(self, *symbols: str) -> list[Key]:
        """Returns the targets of the pointers that have one of `symbols`."""
        return [target for symbol, target, _, _ in self.pointers if symbol in symbols]


@functools.cache
def read_synsets(directory: Path) -> dict[Key, Synset]:
    """Parses the data files in `directory`, whose format is specified in wndb(5WN)."""
    synsets = {}
    for name, part in PARTS_OF_SPEECH.items():
        for line in (directory / f"data.{name}").read_text().splitlines():
            if line.startswith(" "):
                continue
            record, _, gloss = line.partition("|")
            fields = record.split()
            end = 4 + 2 * int(fields[3], 16)
            words = [word.partition("(")[0] for word in fields[4:end:2]]
            pointers = []
            for start in range(end + 1, end + 1 + 4 * int(fields[end]), 4):
                symbol, offset, target_part, link = fields[start : start + 4]
                target = (target_part.replace("s", "a"), offset)
                pointers.append((symbol, target, int(link[:2], 16), int(link[2:], 16)))
            definition = gloss.partition('"')[0].strip(" ;")
            synsets[part, fields[0]] = Synset(words, pointers, int(fields[1]), definition)
    return synsets


@functools.cache
def read_sense_probabilities(directory: Path) -> dict[Sense, float]:
    """Estimates P(synset | lower-case word) from the tag counts and sense numbers."""
    counts_by_word: dict[str, dict[Key, float]] = collections.defaultdict(dict)
    for line in (directory / "index.sense").read_text().splitlines():
        sense_key, offset, number, tag_count = line.split()
        word, _, lexical_sense = sense_key.partition("%")
        key = SENSE_TYPES[lexical_sense[0]], offset
        counts_by_word[word][key] = int(tag_count) + 1 / int(number)
    return {
        # Not `sum`, whose compensated rounding moves a sense across the strict pool's threshold.
        (word, key): count / functools.reduce(operator.add, counts.values())
        for word, counts in counts_by_word.items()
        for key, count in counts.items()
    }
