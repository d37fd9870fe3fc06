"""Converts entity offsets into entity tags, and checks them against the entities' names."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from keml_tf.data import normalization, sentences
from keml_tf.data.rows import RowError

_TACRED_OFFSET_KEYS = ("subj_start", "subj_end", "obj_start", "obj_end")
_INSIDE_WORD = re.compile(r"(?<=[a-zA-Z])[a-z]")
_TREEBANK_BRACKETS = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}


@dataclasses.dataclass(frozen=True)
class _Entity:
    start: int
    end: int  # exclusive
    name: str = ""


def convert_record(record: dict[str, Any], legacy: bool = False) -> list[dict[str, Any]]:
    """Returns the examples of an OpenNRE, TACRED, FewRel or Prodigy record, with tagged `text`.

    Args:
        record: A record of any layout. One without offsets is returned unchanged.
        legacy: Whether to read as reader version 1 did.

    Raises:
        RowError: The offsets are incomplete, out of range, or contradict a name.
    """
    try:
        if isinstance(record.get("relations"), list) and "text" in record and not legacy:
            return _convert_prodigy(record)
        entities = _get_entities(record)
        if entities is None:
            return [record]
        text = _tag_record(record, entities, legacy)
    except RowError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise RowError(f"the sentence or its offsets are missing or invalid ({error})") from error
    consumed_keys = ("text", "token", "tokens", *_TACRED_OFFSET_KEYS)
    return [{"text": text} | {key: record[key] for key in record if key not in consumed_keys}]


def tag_named_entities(text: str, names: Sequence[str], offsets: Sequence[Any] | None) -> str:
    """Tags two entities, given by their names and their start offsets in characters.

    Without `offsets`, each name must occur exactly once.

    Raises:
        RowError: A name is not at its offset, or has no unique occurrence.
    """
    spans = []
    for index, name in enumerate(names):
        if offsets is None:
            occurrences = list(_compile_name(name).finditer(text))
            if len(occurrences) != 1:
                raise RowError(
                    f"{name!r} occurs {len(occurrences)} times in the sentence. "
                    "Mark the entities as <e1>…</e1> and <e2>…</e2>"
                )
            spans.append(occurrences[0].span())
            continue
        offset = str(offsets[index])
        start = int(offset) if offset.isdecimal() else len(text)
        if text[start : start + len(name)].casefold() != name.casefold():
            raise RowError(f"{name!r} is not at the offset {offset!r}. Count characters from 0")
        spans.append((start, start + len(name)))
    return sentences.insert_entity_tags(text, *spans)


def _get_entities(record: dict[str, Any]) -> list[_Entity] | None:
    if "subj_start" in record:  # TACRED, whose ends are inclusive
        return [
            _Entity(_to_offset(record[f"{key}_start"]), _to_offset(record[f"{key}_end"]) + 1)
            for key in ("subj", "obj")
        ]
    if isinstance(record.get("h"), dict):  # OpenNRE
        entities = []
        for entity in (record["h"], record["t"]):
            start, end = map(_to_offset, entity["pos"])
            entities.append(_Entity(start, end, str(entity.get("name") or "")))
        return entities
    if isinstance(record.get("h"), list) and "tokens" in record:  # FewRel
        entities = []
        for name, _, mentions in (record["h"], record["t"]):
            entities.append(_Entity(mentions[0][0], mentions[0][-1] + 1, str(name)))
        return entities
    return None


def _to_offset(value: Any) -> int:
    """Accepts 3, 3.0 and "3", since other programs write integers in all three ways."""
    return int(str(value).removesuffix(".0"))


def _tag_record(record: dict[str, Any], entities: list[_Entity], legacy: bool) -> str:
    """Applies the offsets to the tokens or the text, whichever the record's names agree with."""
    text = record.get("text")
    if isinstance(text, str) and sentences.TAG.search(text):
        return text
    if legacy:
        entities = [dataclasses.replace(entity, name="") for entity in entities]
    tokens = record.get("token", record.get("tokens") if text is None else None)
    if tokens is None:
        return _tag_units(record["text"], "", entities)
    if not legacy:
        tokens = [_TREEBANK_BRACKETS.get(token, token) for token in tokens]
    if text is None or "subj_start" in record:
        return _tag_units(tokens, " ", entities)

    candidates: dict[str, str] = {}
    errors = []
    for units, separator in ((text, ""), (tokens, " ")):
        try:
            tagged = _tag_units(units, separator, entities)
        except RowError as error:
            errors.append(error)
        else:
            candidates.setdefault("".join(tagged.split()), tagged)
    if not candidates:
        raise errors[0]
    if len(candidates) > 1:
        raise RowError("`pos` could count characters or tokens. Remove `text` or `token`")
    return candidates.popitem()[1]


def _tag_units(units: Sequence[str], separator: str, entities: list[_Entity]) -> str:
    """Joins characters or tokens into a sentence, and tags the entities that index them."""
    text = separator.join(units)
    spans = []
    for entity in entities:
        if not 0 <= entity.start < entity.end <= len(units):
            raise RowError(
                f"the offsets {entity.start} to {entity.end} are outside the sentence. Correct them"
            )
        start = len(separator.join([*units[: entity.start], ""]))
        end = len(separator.join(units[: entity.end]))
        _check_name(text, (start, end), entity)
        spans.append((start, end))
    return sentences.insert_entity_tags(text, *spans)


def _check_name(text: str, span: sentences.Span, entity: _Entity) -> None:
    """Accepts a name that matches the span, or a canonical name that the sentence lacks."""
    mention = text[slice(*span)]
    if not entity.name.strip() or _get_letters(mention) == _get_letters(entity.name):
        return
    occurrences = [match.span() for match in _compile_name(entity.name).finditer(text)]
    overlaps = any(start < span[1] and span[0] < end for start, end in occurrences)
    is_short_form = set(mention.casefold().split()) <= set(entity.name.casefold().split())
    splits_word = any(_INSIDE_WORD.match(text, offset) for offset in span)
    is_misaligned = splits_word or mention != mention.strip()
    if overlaps or is_misaligned or (occurrences and not is_short_form):
        raise RowError(
            f"the offsets {entity.start} to {entity.end} select {mention!r}, but the entity's name "
            f"is {entity.name!r}. Offsets count the items of `token` or the characters of `text` "
            "from 0, and the end is exclusive"
        )


def _get_letters(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", normalization.fold_text(text))
    return "".join(filter(str.isalnum, decomposed))


def _compile_name(name: str) -> re.Pattern[str]:
    """Matches `name` in any case. Word boundaries are ASCII, since some scripts have no spaces."""
    words = r"\s*".join(map(re.escape, name.replace("_", " ").split()))
    return re.compile(rf"(?<![a-z0-9]){words}(?![a-z0-9])", re.IGNORECASE)


def _convert_prodigy(record: dict[str, Any]) -> list[dict[str, Any]]:
    if record.get("answer", "accept") != "accept":
        return []
    examples = []
    for relation in record["relations"]:
        spans = (relation["head_span"], relation["child_span"])
        entities = [_Entity(span["start"], span["end"]) for span in spans]
        text = _tag_units(record["text"], "", entities)
        examples.append({"text": text, "label": relation["label"]})
    return examples
