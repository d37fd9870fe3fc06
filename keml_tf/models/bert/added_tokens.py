"""Added tokens, which are matched as a whole before the subword algorithm runs."""

import re
from collections.abc import Callable, Iterable, Sequence

import tensorflow as tf

from keml_tf.data.tokenizer_spec import AddedToken
from keml_tf.models.bert import ragged_ops

WHITESPACE = r"[\s\v\x{85}\p{Z}]+"
_DELIMITED_GROUP = rf"{ragged_ops.DELIMITER}\1{ragged_ops.DELIMITER}"


class AddedTokenMatcher(tf.Module):
    """Matches `tokens` from left to right, the longest first."""

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        super().__init__()
        id_by_content = {token.content: token.token_id for token in tokens}
        self._pattern = _build_pattern(tokens)
        self._lstrip_pattern = _build_pattern(token for token in tokens if token.lstrip)
        self._rstrip_pattern = _build_pattern(token for token in tokens if token.rstrip)
        if tokens:
            entries = tf.lookup.KeyValueTensorInitializer(
                list(id_by_content), list(id_by_content.values()), value_dtype=tf.int32
            )
            self._id_table = tf.lookup.StaticHashTable(entries, default_value=-1)

    def tokenize(
        self, strings: tf.Tensor, tokenize_rest: Callable[[tf.Tensor], tf.RaggedTensor]
    ) -> tf.RaggedTensor:
        """Returns each string's token ids; `tokenize_rest` handles the text between matches."""
        if not self._pattern:
            return tokenize_rest(strings)
        replace = tf.strings.regex_replace
        if self._lstrip_pattern:
            strings = replace(strings, f"{WHITESPACE}({self._lstrip_pattern})", _DELIMITED_GROUP)
        if self._rstrip_pattern:
            strings = replace(strings, f"({self._rstrip_pattern}){WHITESPACE}", _DELIMITED_GROUP)
        spans = ragged_ops.split_matches(strings, self._pattern)
        added_ids = self._id_table.lookup(spans.values)
        other_ids = tokenize_rest(tf.where(added_ids >= 0, "", spans.values))
        return ragged_ops.concatenate_spans(spans, ragged_ops.prepend_ids(other_ids, added_ids))


def _build_pattern(tokens: Iterable[AddedToken]) -> str:
    """Returns an RE2 pattern that matches any of `tokens`."""
    alternatives = []
    for token in sorted(tokens, key=lambda token: -len(token.content)):
        pattern = "".join(rf"\x{{{ord(character):X}}}" for character in token.content)
        if token.single_word:
            pattern = _get_boundary(token.content[0]) + pattern + _get_boundary(token.content[-1])
        alternatives.append(pattern)
    return "|".join(alternatives)


def _get_boundary(character: str) -> str:
    """Returns the assertion that no ASCII word character adjoins `character`; RE2 has no other."""
    return r"\b" if re.fullmatch(r"\w", character, re.ASCII) else r"\B"
