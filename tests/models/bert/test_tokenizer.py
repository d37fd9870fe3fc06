import functools
import json
import re
import shutil

import pytest
import sentencepiece
import tensorflow as tf
import tf_keras
import transformers
from hypothesis import given
from hypothesis import strategies as st

from keml_tf.common import files
from keml_tf.data import hub
from keml_tf.data.model_files import ModelFiles
from keml_tf.errors import UserError
from keml_tf.models.bert.tokenizer import Tokenizer

DISTILBERT = "distilbert/distilbert-base-uncased"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
ROBERTA = "FacebookAI/roberta-base"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Each variant: a model on the hub, and the only vocabulary files that the tokenizer may read.
VARIANTS = {
    "uncased vocab.txt": (DISTILBERT, ["vocab.txt"]),
    "cased tokenizer.json": (MULTILINGUAL_BERT, ["tokenizer.json"]),
    "bpe tokenizer.json": (ROBERTA, ["tokenizer.json"]),
    "bpe merges.txt": (ROBERTA, ["vocab.json", "merges.txt"]),
    "unigram tokenizer.json": (MULTILINGUAL_MINILM, ["tokenizer.json"]),
    "unigram sentencepiece": (XLM_ROBERTA, ["sentencepiece.bpe.model"]),
}
EDGE_CASES = [
    "",
    " ",
    "Café naïve Ångström",
    "cafe\u0301",
    "Straße İstanbul ΟΔΟΣ ﬁne ２ Ⅳ",
    "日本語のテキスト 中文 한국어",
    "a [SEP] b",
    "x[SEP]y [sep] [CLS][MASK] [unused5]",
    "soft\u00adhyphen zero\u200bwidth bell\x07 nul\x00l \ufffd",
    "tab\tand\u00a0no-break\u2028line\u3000wide\x0bvertical\x85next",
    "don't “quote” $5 + 3^2 — ¿qué? ice_cream 🙂 ▁under 𓀀𓀁",
    " it's DON'T we'll 'tis 12,5% ६ madeupword0000 ",
    "x" * 100,
    "x" * 101,
    "é" * 60,
]


def fetch_tokenizer_files(name, vocabulary_files):
    file_names = ["config.json", "tokenizer_config.json", *vocabulary_files]
    return [hub.fetch_files(name, "", file_names) / file_name for file_name in file_names]


@functools.cache
def load_reference(name):
    snapshot = fetch_tokenizer_files(name, ["tokenizer.json"])[0].parent
    return transformers.AutoTokenizer.from_pretrained(snapshot)


def tokenize_with_reference(reference, strings):
    strings = [string.replace("\0", "\1") for string in strings]
    if isinstance(reference, transformers.RobertaTokenizer):  # ours collapses whitespace
        strings = [re.sub(r"[^\S\x1c-\x1f]+", " ", string).rstrip(" ") for string in strings]
    rows = reference(strings, add_special_tokens=False)["input_ids"]
    return [ids or [reference.unk_token_id] for ids in rows]


@functools.cache
def load_sentencepiece():
    path = fetch_tokenizer_files(XLM_ROBERTA, ["sentencepiece.bpe.model"])[-1]
    return sentencepiece.SentencePieceProcessor(str(path))


def is_unigram(reference):
    return type(reference.backend_tokenizer.model).__name__ == "Unigram"


def is_unigram_tie(ids, expected_ids):
    """Returns whether both segment one text with equal probability, so that rounding decides."""
    model = load_sentencepiece()
    rows = [[token_id - 1 for token_id in row] for row in (ids, expected_ids)]
    text, expected_text = ("".join(model.id_to_piece(row)) for row in rows)
    score, expected_score = (sum(model.get_score(row)) for row in rows)
    return text == expected_text and abs(score - expected_score) < 1e-5


def find_differences(tokenizers, strings):
    tokenizer, reference = tokenizers
    rows = zip(
        strings, tokenizer(strings), tokenize_with_reference(reference, strings), strict=True
    )
    return {
        string: (ids, expected_ids)
        for string, ids, expected_ids in rows
        if ids != expected_ids and not (is_unigram(reference) and is_unigram_tie(ids, expected_ids))
    }


@pytest.fixture(scope="module", params=VARIANTS)
def tokenizers(request, tmp_path_factory):
    name, vocabulary_files = VARIANTS[request.param]
    directory = tmp_path_factory.mktemp("tokenizer")
    for path in fetch_tokenizer_files(name, vocabulary_files):
        shutil.copy(path, directory)
    return Tokenizer(ModelFiles(directory)), load_reference(name)


def test_special_ids_equal_transformers(tokenizers):
    tokenizer, reference = tokenizers
    expected = reference.cls_token_id, reference.sep_token_id, reference.unk_token_id
    assert (tokenizer.cls_id, tokenizer.sep_id, tokenizer.unknown_id) == expected


def test_edge_cases_equal_transformers(tokenizers):
    assert find_differences(tokenizers, EDGE_CASES) == {}


def test_empty_batch_gives_no_rows(tokenizers):
    assert tokenizers[0]([]) == []


def test_robertas_special_tokens_are_plain_text(tokenizers):
    tokenizer, reference = tokenizers
    [ids] = tokenizer(["<s> </s> <mask> <pad> <unk>"])
    assert set(ids).isdisjoint(reference.all_special_ids)


def read_terms(paths):
    lines = [line for path in paths for line in path.read_text("utf-8").splitlines()]
    return {term for line in lines for term in line.split("\t")[:2]}


def test_english_benchmark_words_equal_transformers(tokenizers, data_dir):
    sentence_words = (data_dir / "semeval/TRAIN_FILE.TXT").read_text().split()
    words = sorted(read_terms(data_dir.glob("*/*.tsv")).union(sentence_words))
    assert len(words) > 30_000
    assert find_differences(tokenizers, [*words[::8], *(f" {word}" for word in words[4::8])]) == {}


def test_chinese_german_and_italian_words_equal_transformers(tokenizers, data_dir):
    languages = ("chinese", "german", "italian")
    words = sorted(read_terms(data_dir / f"cogalex6/gold_{name}_data.txt" for name in languages))
    assert len(words) > 1000
    assert find_differences(tokenizers, words) == {}


# Scripts whose characters are old enough for every Unicode table to agree on them.
LETTERS = st.characters(max_codepoint=0x4FF) | st.characters(
    min_codepoint=0x3041, max_codepoint=0x3093
)


TEXTS = st.text(LETTERS, max_size=12).filter(lambda text: not re.search(r"</?[a-z]+>", text))


@given(strings=st.lists(TEXTS, min_size=1, max_size=20))
def test_random_text_equals_transformers(tokenizers, strings):
    if is_unigram(tokenizers[1]):
        # Unlike SentencePiece, transformers drops the marks after a character that it normalizes.
        strings = [re.sub("[\u0300-\u036f\u0483-\u0489]", "", string) for string in strings]
    assert find_differences(tokenizers, strings) == {}


def test_tokenizer_survives_resets_of_tensorflow(tokenizers):
    tokenizer, _ = tokenizers
    expected = tokenizer(EDGE_CASES)
    tf.random.set_seed(None)
    tf_keras.backend.clear_session()
    assert tokenizer(EDGE_CASES) == expected


def test_byte_pairs_load_without_log_output(toy_roberta, capfd):
    assert Tokenizer(ModelFiles(toy_roberta))([" oak"])
    assert capfd.readouterr().err == ""


def build_small_word_pieces(**options):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"aAeEéÉ中文<>1", "##e", "##é", "##文"]
    return transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}, **options)


def save_tokenizer(reference, directory, row_count=None):
    reference.save_pretrained(directory)
    transformers.BertConfig(vocab_size=row_count or len(reference)).save_pretrained(directory)
    return ModelFiles(directory)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
    ],
)
@pytest.mark.parametrize("has_tokenizer_config", [True, False])
def test_word_piece_flags_equal_transformers(options, has_tokenizer_config, tmp_path):
    reference = build_small_word_pieces(**options)
    model = save_tokenizer(reference, tmp_path)
    if not has_tokenizer_config:
        (tmp_path / "tokenizer_config.json").unlink()
    strings = ["Aé É", "中文"]
    assert Tokenizer(model)(strings) == tokenize_with_reference(reference, strings)


ADDED_TOKEN_CASES = [
    "COVID-19 covid-19 Covid xCOVID-19y covid-1",
    "<e1>a</e1> <E1> a <e1> e",
    "a  <left>  a <right>  a <left><right> <left>",
    "whole wholes a-whole awhole",
    "ice cream, Ice Cream 中文 中 Éa",
    "covid",
]


def add_tokens(reference):
    reference.add_tokens(["covid", "COVID-19", "ice cream", "中文", "Éa"])
    reference.add_special_tokens({"extra_special_tokens": ["<e1>", "</e1>"]})
    reference.add_tokens(
        [
            transformers.AddedToken("<left>", lstrip=True),
            transformers.AddedToken("<right>", rstrip=True),
            transformers.AddedToken("whole", single_word=True),
        ]
    )
    return reference


@pytest.mark.parametrize("algorithm", ["word pieces", "byte pairs", "unigrams"])
def test_added_tokens_equal_transformers(algorithm, toy_roberta, tmp_path):
    if algorithm == "word pieces":
        reference = build_small_word_pieces()
    elif algorithm == "byte pairs":
        reference = transformers.AutoTokenizer.from_pretrained(toy_roberta)
    else:
        backend = load_reference(XLM_ROBERTA).backend_tokenizer
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"▁acdehilosvwxy-1,"]
        reference = transformers.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces])
        reference.backend_tokenizer.normalizer = backend.normalizer
    save_tokenizer(add_tokens(reference), tmp_path / "source").copy_tokenizer(tmp_path / "copy")
    expected = tokenize_with_reference(reference, ADDED_TOKEN_CASES)
    assert Tokenizer(ModelFiles(tmp_path / "copy"))(ADDED_TOKEN_CASES) == expected


def test_added_tokens_survive_export(tmp_path):
    reference = add_tokens(build_small_word_pieces())
    tokenizer = Tokenizer(save_tokenizer(reference, tmp_path))
    tf.saved_model.save(tokenizer, str(tmp_path / "export"))
    loaded = tf.saved_model.load(str(tmp_path / "export"))
    ids = loaded.tokenize(tf.constant(ADDED_TOKEN_CASES)).to_list()
    assert ids == tokenize_with_reference(reference, ADDED_TOKEN_CASES)


def write_vocabulary_with_added_tokens(directory, file_name):
    """Writes the layouts of transformers 4: vocab.txt, with the added tokens in `file_name`."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"]
    files.write_text(directory / "vocab.txt", "\n".join(pieces))
    transformers.BertConfig(vocab_size=8).save_pretrained(directory)
    if file_name == "added_tokens.json":
        files.write_json(directory / file_name, {"covid": 6, "<e1>": 7})
        special_tokens = {"additional_special_tokens": ["<e1>"]}
        files.write_json(directory / "tokenizer_config.json", special_tokens)
    else:
        decoder = {
            "6": {"content": "covid", "normalized": True, "special": False},
            "7": {"content": "<e1>", "normalized": False, "special": True},
        }
        files.write_json(directory / file_name, {"added_tokens_decoder": decoder})


@pytest.mark.parametrize("file_name", ["added_tokens.json", "tokenizer_config.json"])
def test_added_tokens_beside_vocab_txt_equal_transformers(file_name, tmp_path):
    write_vocabulary_with_added_tokens(tmp_path, file_name)
    expected = tokenize_with_reference(
        transformers.AutoTokenizer.from_pretrained(tmp_path), ADDED_TOKEN_CASES
    )
    assert expected[-1] == [6]
    assert Tokenizer(ModelFiles(tmp_path))(ADDED_TOKEN_CASES) == expected


def test_added_token_without_an_embedding_is_plain_text(tmp_path):
    reference = build_small_word_pieces()
    row_count = len(reference)
    model = save_tokenizer(add_tokens(reference), tmp_path, row_count)
    assert Tokenizer(model)(["covid"]) == [[reference.unk_token_id]]


def test_model_in_a_format_4_run_ignores_added_tokens_as_it_was_trained(tmp_path):
    write_vocabulary_with_added_tokens(tmp_path / "run", "tokenizer_config.json")
    config = json.loads((tmp_path / "run/config.json").read_text())
    stored_keys = [
        *("model_type", "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads"),
        *("intermediate_size", "max_position_embeddings", "type_vocab_size", "layer_norm_eps"),
        *("hidden_dropout_prob", "attention_probs_dropout_prob"),
    ]
    files.write_json(tmp_path / "run/config.json", {key: config[key] for key in stored_keys})
    ModelFiles(tmp_path / "run").copy_tokenizer(tmp_path / "copy")
    assert Tokenizer(ModelFiles(tmp_path / "run"))(["covid [SEP]"]) == [[1, 3]]
    assert Tokenizer(ModelFiles(tmp_path / "copy"))(["covid [SEP]"]) == [[1, 3]]


@pytest.mark.parametrize(
    ("file_name", "content", "cause"),
    [
        ("vocab.txt", "[CLS]\n[UNK]\n", r"lacks \[SEP\]"),
        ("tokenizer.json", '{"model": {"type": "WordLevel"}}', "unsupported .* WordLevel"),
        ("tokenizer.json", "{}", "invalid tokenizer files"),
        ("tokenizer.json", '{"model"', "not valid JSON"),
        ("sentencepiece.bpe.model", "version https", "damaged"),
    ],
)
def test_invalid_tokenizer_files_are_refused(file_name, content, cause, tmp_path):
    (tmp_path / file_name).write_text(content)
    with pytest.raises(UserError, match=cause):
        Tokenizer(ModelFiles(tmp_path))
