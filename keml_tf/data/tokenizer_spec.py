"""What defines a tokenizer, independent of the files that store it and of TensorFlow."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class AddedToken:
    """A string that becomes one token before the subword algorithm runs.

    Attributes:
        content: The string to match.
        token_id: Its row in the word embedding table.
        normalized: Whether to match after normalization, such as lower-casing, instead of before.
        lstrip: Whether the token consumes the whitespace before it.
        rstrip: Whether the token consumes the whitespace after it.
        single_word: Whether the token must not adjoin a word character.
    """

    content: str
    token_id: int
    normalized: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


@dataclasses.dataclass(frozen=True)
class WordPieceSpec:
    """BERT's WordPiece. `vocabulary` is indexed by token id."""

    vocabulary: list[str]
    lower_case: bool
    strip_accents: bool
    split_chinese_characters: bool


@dataclasses.dataclass(frozen=True)
class BytePairSpec:
    """RoBERTa's byte-level BPE. `merged_pieces` has the result of each merge, by priority."""

    vocabulary: list[str]
    merged_pieces: list[str]


@dataclasses.dataclass(frozen=True)
class UnigramSpec:
    """XLM-RoBERTa's SentencePiece unigram model, with a log probability for each piece."""

    vocabulary: list[str]
    scores: list[float]
    precompiled_charsmap: bytes


type SubwordSpec = WordPieceSpec | BytePairSpec | UnigramSpec


@dataclasses.dataclass(frozen=True)
class TokenizerSpec:
    """A subword algorithm, with the tokens that bypass it."""

    subwords: SubwordSpec
    added_tokens: list[AddedToken]
    cls_id: int
    sep_id: int
    unknown_id: int


# Each tuple starts with the classification, separator and unknown token.
BERT_SPECIAL_TOKENS = ("[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]")
ROBERTA_SPECIAL_TOKENS = ("<s>", "</s>", "<unk>", "<pad>", "<mask>")
