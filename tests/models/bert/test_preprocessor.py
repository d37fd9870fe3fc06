import unicodedata

import numpy as np
import pandas as pd
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from keml_tf import UserError
from keml_tf.config import KemlSettings, TemplateSettings
from keml_tf.data import model_files
from keml_tf.models.bert import entity_markers, templates
from tests import samples

PAIRS = pd.DataFrame([("Oak", "tree"), ("ice_cream", "unbelievably cold")], columns=["x", "y"])


@pytest.fixture(scope="module")
def roberta():
    return model_files.fetch_model(TemplateSettings.bert)


@pytest.fixture(scope="module")
def reference(roberta):
    return transformers.AutoTokenizer.from_pretrained(roberta.directory)


@pytest.fixture(scope="module")
def tokenize_sentences(roberta):
    preprocessor = entity_markers.build_preprocessor(roberta)
    return lambda texts: preprocessor.tokenize_examples(pd.DataFrame({"text": texts}))


def unpack_examples(examples):
    """Returns, for each sequence, its ids, its segment ids, and the ids of x and of y."""
    batch = examples.build_batch(np.arange(len(examples)))
    tokens, sequence_ids, token_indices = batch.packed
    term_token_ids = tokens.ids.ravel()[token_indices]
    return [
        [field[sequence_ids == index].tolist() for field in tokens[:2]]
        + [term_token_ids[batch.term_ids == 2 * index + side].tolist() for side in (0, 1)]
        for index in range(len(examples))
    ]


@pytest.mark.parametrize("template", ["{x} and {y}", 'Is "{y}" what {x} is?', "{x} {sep} {y}"])
def test_template_gives_the_tokens_of_the_whole_phrase(template, roberta, reference):
    preprocessor = templates.build_preprocessor(roberta, template, lower_case=True)
    sequences = unpack_examples(preprocessor.tokenize_examples(PAIRS))
    pairs = [("oak", "tree"), ("ice cream", "unbelievably cold")]
    for (ids, segment_ids, *term_ids), (x, y) in zip(sequences, pairs, strict=True):
        phrase = " " + template.replace(" {sep}", "</s>").format(x=x, y=y)
        assert ids == reference(phrase).input_ids
        assert not any(segment_ids)
        assert [reference.decode(term).strip() for term in term_ids] == [x, y]


@pytest.mark.parametrize("template", ["x and y", "{x} and {x}", "{X} and {Y}", "{x} {mask} {y}"])
def test_template_needs_both_terms_once(template):
    with pytest.raises(UserError, match=r"\{x\} and \{y\} once each"):
        KemlSettings(template=template)


@pytest.mark.parametrize(
    ("text", "marked", "x", "y"),
    [
        (
            "A <e1>fire</e1> from <e2>hot ash</e2>.",
            "A @ fire @ from # hot ash # .",
            "@ fire @",
            "# hot ash #",
        ),
        ("<E2> b </E2> <E1>a</E1>", "# b # @ a @", "@ a @", "# b #"),
        ("<e1><e2>oak</e2></e1> tree", "@ # oak # @ tree", "@ @", "# oak #"),
    ],
)
def test_markers_surround_the_entities(text, marked, x, y, reference, tokenize_sentences):
    for ids, _, *term_ids in unpack_examples(tokenize_sentences([text, text])):
        assert ids == reference(" " + marked).input_ids
        assert [reference.decode(term).strip() for term in term_ids] == [x, y]


UNTAGGED_TEXT = st.text(max_size=8).filter(lambda text: "<" not in text and "\u0338" not in text)


@given(st.lists(st.lists(UNTAGGED_TEXT, min_size=5, max_size=5), min_size=1, max_size=5))
def test_tokenization_is_independent_of_batch(tokenize_sentences, fragments):
    texts = ["{}<e2>{}</e2>{}<e1>{}</e1>{}".format(*fragment) for fragment in fragments]
    batched = unpack_examples(tokenize_sentences(texts))
    assert batched == [unpack_examples(tokenize_sentences([text]))[0] for text in texts]
    assert min(len(term) for sequence in batched for term in sequence[2:]) >= 2


def test_composed_and_decomposed_text_have_the_same_tokens(tokenize_sentences):
    texts = [unicodedata.normalize(form, "<e1>café</e1> <e2>été</e2>") for form in ("NFC", "NFD")]
    composed, decomposed = unpack_examples(tokenize_sentences(texts))
    assert composed == decomposed


def test_longest_sentence_fits_and_a_longer_one_is_refused(tokenize_sentences):
    longest = "<e1>a</e1> <e2>b</e2>" + " c" * 504
    assert tokenize_sentences([longest]).lengths.tolist() == [512]
    with pytest.raises(UserError, match="needs 513 token positions, but the model has 512"):
        tokenize_sentences([longest + " c"])


def test_overlong_sentence_is_reported_with_file_and_line(
    markers, toy_roberta, run_failing_cli, tmp_path
):
    sentences, path = samples.build_toy_sentences(), tmp_path / "sentences.tsv"
    sentences.loc[40, "text"] += " oak" * 200
    sentences.to_csv(path, sep="\t", index=False)
    assert f"{path}, line 42: " in run_failing_cli(
        dataset=path, run_dir=tmp_path / "run", bert=toy_roberta
    )
    assert f"{path}, line 42: " in run_failing_cli(
        stage="predict", run_dir=markers.run.directory, input=path
    )


def test_script_outside_the_vocabulary_is_refused(run_failing_cli, tmp_path):
    terms = "鲤鲫鳗鹦鹉橡榆蕨"
    rows = [f"{x}\t{y}\t{'pq'[index % 2]}\n" for index, x in enumerate(terms) for y in terms[:4]]
    (tmp_path / "pairs.tsv").write_text("x\ty\tlabel\n" + "".join(rows))
    flags = {"dataset": tmp_path / "pairs.tsv", "run_dir": tmp_path / "run", "kb_size": 0}
    assert "multilingual model" in run_failing_cli(bert=samples.TINY_BERT, **flags)
