"""Extracts `made_of` links from definitions, because WordNet has few substance pointers."""

import re
from collections.abc import Iterator

from experiments.wordnet import database
from experiments.wordnet.database import Sense
from experiments.wordnet.lexicon import Lexicon
from experiments.wordnet.links import Link

PENALTY = 0.5
MIN_SENSE_PROBABILITY = 0.4
_PRODUCT_FILES = (database.ARTIFACT, database.FOOD, database.SUBSTANCE)
_MATERIAL_FILES = (database.FOOD, database.SUBSTANCE)
_GENERIC_WORDS = {"material", "substance", "mixture", "stuff", "solution", "ingredient", "food"}
# Materials whose most frequent sense is in another lexicographer file.
_OTHER_MATERIALS = {"brick", "cloth", "fabric", "felt", "rope", "silk", "stone", "wire", "wool"}
_ADJECTIVES = {"wooden": "wood", "woolen": "wool", "metallic": "metal"}
# Up to three alternatives, each with at most one modifier: "made of wood or soft metal".
_NOUN_PHRASE = r"(?:(?!or |and )\w+ )?\w+"
_MADE_OF_PATTERN = re.compile(
    rf"\bmade (?:\w+ly )?(?:of|from|out of) ((?:{_NOUN_PHRASE} (?:or|and) ){{0,2}}{_NOUN_PHRASE})"
)
_MODIFIER_PATTERN = re.compile(
    r"^(?:an? )?(?:\w+ )?(wooden|woolen|metallic|metal|leather|plastic|glass|steel|iron|rubber"
    r"|cotton|silk|stone|brass|canvas|cardboard) (?!that|which|used|with|for|of|in|on|made)\w"
)


def generate_material_links(lexicon: Lexicon) -> Iterator[Link]:
    """Yields a link for each material that a definition names, as in "a wooden box"."""
    materials = _find_materials(lexicon)
    for key, synset in lexicon.synsets.items():
        if synset.lexicographer_file not in _PRODUCT_FILES:
            continue
        phrases = _MADE_OF_PATTERN.findall(synset.definition)
        if synset.lexicographer_file == database.ARTIFACT:
            phrases += _MODIFIER_PATTERN.findall(synset.definition)
        for word in " ".join(phrases).split():
            singular = _ADJECTIVES.get(word, word.removesuffix("s"))
            if material := materials.get(word) or materials.get(singular):
                for lemma in synset.words:
                    yield "made_of", (lemma, key), material, PENALTY


def _find_materials(lexicon: Lexicon) -> dict[str, Sense]:
    """Returns the dominant sense of each lemma that denotes a material."""
    materials = {}
    for lemma, key in sorted(lexicon.probabilities, key=lexicon.probabilities.__getitem__):
        is_dominant = lexicon.probabilities[lemma, key] >= MIN_SENSE_PROBABILITY
        is_material = lexicon.synsets[key].lexicographer_file in _MATERIAL_FILES
        is_listed = lemma in _OTHER_MATERIALS and key[0] == "n"
        if is_listed or (is_dominant and is_material and lemma not in _GENERIC_WORDS):
            materials[lemma] = lemma, key
    return materials
