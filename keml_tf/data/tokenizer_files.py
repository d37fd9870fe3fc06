"""Reads a tokenizer from any of the files in which Hugging Face stores one."""

import base64
import dataclasses
import functools
import shutil
from pathlib import Path
from typing import Any

from keml_tf.common import files
from keml_tf.data import model_config
from keml_tf.data.tokenizer_spec import (
    BERT_SPECIAL_TOKENS,
    ROBERTA_SPECIAL_TOKENS,
    AddedToken,
    BytePairSpec,
    SubwordSpec,
    TokenizerSpec,
    UnigramSpec,
    WordPieceSpec,
)
from keml_tf.errors import UserError

TOKENIZER_CONFIG = "tokenizer_config.json"
TOKENIZER_JSON = "tokenizer.json"
WORD_PIECE_VOCABULARY = "vocab.txt"
SENTENCEPIECE_MODEL = "sentencepiece.bpe.model"  # a unigram model, despite its name
BYTE_PAIR_VOCABULARY, MERGES = "vocab.json", "merges.txt"
ADDED_TOKENS, SPECIAL_TOKENS_MAP = "added_tokens.json", "special_tokens_map.json"
SUPPLEMENTARY_FILES = (TOKENIZER_JSON, ADDED_TOKENS, SPECIAL_TOKENS_MAP)
VOCABULARY_ALTERNATIVES = (  # by priority
    (WORD_PIECE_VOCABULARY,),
    (TOKENIZER_JSON,),
    (SENTENCEPIECE_MODEL,),
    (BYTE_PAIR_VOCABULARY, MERGES),
)
# transformers gives these classes tokenizer.json as it is, and ignores tokenizer_config's flags.
_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_PATH_KEYS = ("name_or_path", "special_tokens_map_file", "tokenizer_file", "full_tokenizer_file")


class TokenizerFiles:
    """The tokenizer in a model directory. The files select the algorithm, not the model type."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def list_vocabulary_files(self) -> tuple[str, ...]:
        """Returns the names of the files that define the vocabulary, or () if there are none."""
        for names in VOCABULARY_ALTERNATIVES:
            if WORD_PIECE_VOCABULARY in names and self._contradicts_word_pieces():
                continue
            if all((self._directory / name).exists() for name in names):
                return names
        return ()

    def read_spec(self) -> TokenizerSpec:
        """Reads the tokenizer.

        Returns:
            The tokenizer's definition. RoBERTa's special tokens, such as `<s>`, are plain text.

        Raises:
            UserError: The files are missing or invalid, or define an unsupported tokenizer.
        """
        try:
            subwords = self._read_subwords()
            added_tokens = self._read_added_tokens()
        except (KeyError, TypeError, ValueError) as error:
            raise self._build_error(f"has invalid tokenizer files ({error!r})") from error
        vocabulary = subwords.vocabulary
        is_word_piece = isinstance(subwords, WordPieceSpec)
        special_tokens = BERT_SPECIAL_TOKENS if is_word_piece else ROBERTA_SPECIAL_TOKENS
        if missing := [token for token in special_tokens[:3] if token not in vocabulary]:
            raise self._build_error(f"lacks {' and '.join(missing)} in its vocabulary")
        cls_id, sep_id, unknown_id = map(vocabulary.index, special_tokens[:3])

        added_tokens = [token for token in added_tokens if token.content not in special_tokens]
        if is_word_piece:
            added_tokens += [
                AddedToken(token, vocabulary.index(token) if token in vocabulary else unknown_id)
                for token in special_tokens
            ]
        if isinstance(subwords, BytePairSpec):  # whitespace is collapsed around every token
            added_tokens = [dataclasses.replace(token, normalized=True) for token in added_tokens]
        return TokenizerSpec(subwords, added_tokens, cls_id, sep_id, unknown_id)

    def copy_to(self, directory: Path) -> None:
        """Copies the tokenizer's files to `directory`, without the paths that they record."""
        for name in {*self.list_vocabulary_files(), *SUPPLEMENTARY_FILES}:
            if (self._directory / name).exists():
                with files.write_atomically(directory / name) as temporary_path:
                    shutil.copyfile(self._directory / name, temporary_path)
        options = {key: value for key, value in self._options.items() if key not in _PATH_KEYS}
        if tokenizer_class := self._read_json(model_config.CONFIG).get("tokenizer_class"):
            options.setdefault("tokenizer_class", tokenizer_class)
        files.write_json(directory / TOKENIZER_CONFIG, options)

    @functools.cached_property
    def _options(self) -> dict[str, Any]:
        """The content of tokenizer_config.json."""
        return self._read_json(TOKENIZER_CONFIG)

    @functools.cached_property
    def _pipeline(self) -> dict[str, Any]:
        """The content of tokenizer.json."""
        return self._read_json(TOKENIZER_JSON)

    def _contradicts_word_pieces(self) -> bool:
        """Returns whether there is a vocab.txt beside a tokenizer.json of another algorithm."""
        has_vocabulary = (self._directory / WORD_PIECE_VOCABULARY).exists()
        return has_vocabulary and self._detect_algorithm() not in ("WordPiece", None)

    def _detect_algorithm(self) -> str | None:
        """Returns the model type of tokenizer.json, which older files leave implicit."""
        model = self._pipeline.get("model")
        if not model:
            return None
        if "type" in model:
            return model["type"]
        if "merges" in model:
            return "BPE"
        return "Unigram" if "unk_id" in model else "WordPiece"

    def _read_subwords(self) -> SubwordSpec:
        names = self.list_vocabulary_files()
        if not names:
            raise self._build_error("lacks a tokenizer")
        if WORD_PIECE_VOCABULARY in names:
            return self._build_word_pieces(self._read_lines(WORD_PIECE_VOCABULARY))
        if SENTENCEPIECE_MODEL in names:
            return self._read_sentencepiece_model()
        if MERGES in names:
            merges = [line for line in self._read_lines(MERGES) if not line.startswith("#version")]
            return _build_byte_pairs(self._read_json(BYTE_PAIR_VOCABULARY), merges)
        return self._read_pipeline_subwords()

    def _read_pipeline_subwords(self) -> SubwordSpec:
        """Reads the subword algorithm from tokenizer.json."""
        algorithm, model = self._detect_algorithm(), self._pipeline["model"]
        normalizers = _index_steps(self._pipeline.get("normalizer"))
        pre_tokenizers = _index_steps(self._pipeline.get("pre_tokenizer"))
        steps = {*normalizers, *pre_tokenizers}
        if algorithm == "BPE" and [*pre_tokenizers] == ["ByteLevel"]:
            return _build_byte_pairs(model["vocab"], model["merges"])
        if (
            algorithm == "WordPiece"
            and steps == {"BertNormalizer", "BertPreTokenizer"}
            and model["continuing_subword_prefix"] == "##"
        ):
            return self._build_word_pieces(_list_pieces(model["vocab"]))
        if (
            algorithm == "Unigram"
            # SentencePiece does the work of these three steps, which only trim whitespace.
            and steps - {"Strip", "Replace", "WhitespaceSplit"} == {"Precompiled", "Metaspace"}
            and not model.get("byte_fallback")
        ):
            return UnigramSpec(
                vocabulary=[piece for piece, _ in model["vocab"]],
                scores=[score for _, score in model["vocab"]],
                precompiled_charsmap=base64.b64decode(
                    normalizers["Precompiled"]["precompiled_charsmap"]
                ),
            )
        raise self._build_error(
            f"has an unsupported {TOKENIZER_JSON}: {algorithm} with the steps {sorted(steps)}"
        )

    def _build_word_pieces(self, vocabulary: list[str]) -> WordPieceSpec:
        normalizer = _index_steps(self._pipeline.get("normalizer")).get("BertNormalizer", {})
        options = {
            "do_lower_case": normalizer.get("lowercase", True),
            "strip_accents": normalizer.get("strip_accents"),
            "tokenize_chinese_chars": normalizer.get("handle_chinese_chars", True),
        }
        if not normalizer or self._options.get("tokenizer_class") not in _GENERIC_CLASSES:
            options |= self._options
        lower_case, strip_accents = options["do_lower_case"], options["strip_accents"]
        return WordPieceSpec(
            vocabulary,
            lower_case=lower_case,
            strip_accents=lower_case if strip_accents is None else strip_accents,
            split_chinese_characters=options["tokenize_chinese_chars"],
        )

    def _read_sentencepiece_model(self) -> UnigramSpec:
        """Reads a SentencePiece model, and numbers its pieces as XLM-RoBERTa does."""
        from google.protobuf.message import DecodeError  # no other format needs these imports
        from sentencepiece import sentencepiece_model_pb2

        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        try:
            model.ParseFromString((self._directory / SENTENCEPIECE_MODEL).read_bytes())
        except DecodeError as error:
            raise self._build_error(f"has a damaged {SENTENCEPIECE_MODEL} ({error})") from error
        if (
            model.trainer_spec.model_type != model.trainer_spec.UNIGRAM
            or model.trainer_spec.byte_fallback
            or [entry.piece for entry in model.pieces[:3]] != ["<unk>", "<s>", "</s>"]
        ):
            raise self._build_error(f"has a {SENTENCEPIECE_MODEL} unlike XLM-RoBERTa's")
        entries = model.pieces[3:]
        return UnigramSpec(
            vocabulary=["<s>", "<pad>", "</s>", "<unk>", *(entry.piece for entry in entries)],
            scores=[0.0] * 4 + [entry.score for entry in entries],
            precompiled_charsmap=model.normalizer_spec.precompiled_charsmap,
        )

    def _read_added_tokens(self) -> list[AddedToken]:
        """Reads the added tokens that have a row in the word embedding table."""
        if model_config.is_legacy_copy(self._directory):
            return []
        special_tokens = [
            token["content"] if isinstance(token, dict) else token
            for options in (self._options, self._read_json(SPECIAL_TOKENS_MAP))
            for key in ("additional_special_tokens", "extra_special_tokens")
            for token in options.get(key) or []
        ]
        entries: dict[int, dict[str, Any]] = {
            token_id: {"content": content, "normalized": content not in special_tokens}
            for content, token_id in self._read_json(ADDED_TOKENS).items()
        }
        entries |= {entry["id"]: entry for entry in self._pipeline.get("added_tokens", [])}
        decoder = self._options.get("added_tokens_decoder", {})
        entries |= {int(token_id): entry for token_id, entry in decoder.items()}
        row_count = model_config.read_config(self._directory).vocab_size
        return [
            AddedToken(
                entry["content"],
                token_id,
                normalized=entry.get("normalized", not entry.get("special")),
                **{flag: entry.get(flag, False) for flag in ("lstrip", "rstrip", "single_word")},
            )
            for token_id, entry in entries.items()
            if token_id < row_count
        ]

    def _read_json(self, name: str) -> dict[str, Any]:
        """Reads an optional JSON file."""
        path = self._directory / name
        return model_config.read_json_object(path) if path.exists() else {}

    def _read_lines(self, name: str) -> list[str]:
        # Not splitlines(): some word pieces are Unicode line separators.
        return (self._directory / name).read_text("utf-8").removesuffix("\n").split("\n")

    def _build_error(self, problem: str) -> UserError:
        return UserError(
            f"{self._directory} {problem}. Use a model with BERT's WordPiece, "
            "RoBERTa's byte-level BPE or XLM-RoBERTa's SentencePiece tokenizer."
        )


def _build_byte_pairs(id_by_piece: dict[str, int], merges: list[Any]) -> BytePairSpec:
    """Builds the spec from `merges` of the form "a b" or ["a", "b"]."""
    merged_pieces = [
        merge.replace(" ", "") if isinstance(merge, str) else "".join(merge) for merge in merges
    ]
    return BytePairSpec(_list_pieces(id_by_piece), [piece for piece in merged_pieces if piece])


def _list_pieces(id_by_piece: dict[str, int]) -> list[str]:
    """Returns the pieces indexed by token id, with "" for an unused id."""
    pieces = [""] * (max(id_by_piece.values()) + 1)
    for piece, token_id in id_by_piece.items():
        pieces[token_id] = piece
    return pieces


def _index_steps(component: dict[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Returns the steps of a normalizer or pre-tokenizer in tokenizer.json, by type."""
    if not component:
        return {}
    steps = component.get("normalizers", component.get("pretokenizers", [component]))
    return {step["type"]: step for step in steps}
