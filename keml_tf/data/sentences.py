"""Sentences whose entities are marked with <e1>…</e1>, <e2>…</e2> and so on."""

import itertools
import re
from collections.abc import Iterator

TAG = re.compile(r"<(/?)[eE]([1-9][0-9]{0,2})>")
type Span = tuple[int, int]  # character offsets; the end is exclusive


def parse_entity_tags(text: str) -> tuple[str, dict[int, Span]]:
    """Removes the tags from a sentence.

    Returns:
        The plain text, and the span in it of each entity, by the entity's number.

    Raises:
        ValueError: A tag is repeated, unmatched or empty, or e1 or e2 is missing.
    """
    removed_length = 0
    starts: dict[int, int] = {}
    spans: dict[int, Span] = {}
    for tag in TAG.finditer(text):
        is_closing = bool(tag[1])
        number = int(tag[2])
        offset = tag.start() - removed_length
        removed_length += len(tag[0])
        if number in (spans if is_closing else starts):
            raise ValueError(f"{tag[0]} occurs twice")
        if not is_closing:
            starts[number] = offset
        elif number in starts:
            spans[number] = starts[number], offset
        else:
            raise ValueError(f"{tag[0]} has no <e{number}> before it")
    plain_text = TAG.sub("", text)
    for number in sorted({1, 2, *starts}):
        if number not in spans:
            raise ValueError(f"<e{number}> is {'never closed' if number in starts else 'missing'}")
        if not plain_text[slice(*spans[number])].strip():
            raise ValueError(f"<e{number}> is empty")
    return plain_text, spans


def insert_entity_tags(plain_text: str, first: Span, second: Span) -> str:
    """Tags the span `first` as e1 and `second` as e2. The spans may overlap."""
    # At equal offsets, a closing tag (0) precedes an opening tag (1).
    tags = [(first[0], 1, "<e1>"), (first[1], 0, "</e1>")]
    tags += [(second[0], 1, "<e2>"), (second[1], 0, "</e2>")]
    text = plain_text
    for offset, _, tag in sorted(tags, reverse=True):
        text = text[:offset] + tag + text[offset:]
    return text


def iterate_entity_pairs(text: str, both_orders: bool) -> Iterator[dict[str, str]]:
    """Yields the sentence once for each pair of its entities.

    Args:
        text: A tagged sentence.
        both_orders: Whether to yield both orders of each pair, given more than two entities.

    Yields:
        `text` with the pair tagged as e1 and e2, and the entities' strings as `e1` and `e2`.
    """
    plain_text, spans = parse_entity_tags(text)
    has_many = len(spans) > 2
    select_pairs = itertools.permutations if has_many and both_orders else itertools.combinations
    for first, second in select_pairs([spans[number] for number in sorted(spans)], 2):
        yield {
            "text": insert_entity_tags(plain_text, first, second) if has_many else text,
            "e1": plain_text[slice(*first)].strip(),
            "e2": plain_text[slice(*second)].strip(),
        }
