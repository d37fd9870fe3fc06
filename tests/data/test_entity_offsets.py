import json

import pytest

from keml_tf import UserError
from keml_tf.data import reading
from keml_tf.data.read_options import ReadOptions

TEXT = "Mira Holt left New Oslo today"
TOKENS = TEXT.split()
TAGGED = "<e1>Mira Holt</e1> left <e2>New Oslo</e2> today"
TACRED_OFFSETS = {"subj_start": 0, "subj_end": 1, "obj_start": 3, "obj_end": 4}


def build_entities(head_span, tail_span, head_name="Mira Holt", tail_name="New Oslo"):
    return {"h": {"name": head_name, "pos": head_span}, "t": {"name": tail_name, "pos": tail_span}}


def read_texts(record):
    return reading.read_examples([record], ReadOptions("sentences")).text.tolist()


@pytest.mark.parametrize(
    "record",
    [
        {"token": TOKENS, **build_entities([0, 2], [3, 5], "mira holt", "City of Oslo")},
        {"token": TOKENS, **build_entities([0.0, 2.0], ["3", "5"])},
        {"token": TOKENS, "text": TEXT, **build_entities([0, 2], [3, 5])},
        {"token": TOKENS, "text": TEXT, **build_entities([0, 9], [15, 23])},
        {"token": TOKENS, "text": TEXT, **TACRED_OFFSETS},
    ],
)
def test_offsets_select_the_named_entities(record):
    assert read_texts(record) == [TAGGED]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"token": TOKENS, **build_entities([0, 1], [3, 4])}, "select 'Mira', but"),
        ({"token": TOKENS, **build_entities([0, 2], [5, 6])}, "select 'today', but"),
        ({"text": TEXT, **build_entities([0, 2], [3, 5])}, "select 'Mi', but"),
        ({"text": TEXT, **build_entities([0, 2], [3, 5], "Q1", "Q2")}, "select 'Mi', but"),
        ({"text": f"🙂 {TEXT}", **build_entities([3, 12], [18, 26])}, "select 'ira Holt ', but"),
        ({"token": TOKENS, **build_entities([0, 2], [5, 7])}, "offsets 5 to 7 are outside"),
        ({"token": TOKENS, "text": TEXT, **build_entities([0, 2], [3, 5], "", "")}, "could count"),
        ({"token": TOKENS, "h": {"pos": [0, 2]}}, "missing or invalid"),
    ],
)
def test_contradictory_offsets_are_refused(record, message):
    with pytest.raises(UserError, match=message):
        read_texts(record)


def test_treebank_brackets_are_restored():
    record = {"token": [*TOKENS[:5], "-LRB-", "today", "-RRB-"], **TACRED_OFFSETS}
    assert read_texts(record) == [TAGGED.replace("today", "( today )")]


FEWREL = {
    "left": [
        {"tokens": TOKENS, "h": ["mira holt", "Q1", [[0, 1]]], "t": ["new oslo", "Q2", [[3, 4]]]}
    ]
}
PRODIGY_RELATION = {
    "label": "left",
    "head_span": {"start": 0, "end": 9},
    "child_span": {"start": 15, "end": 23},
}
PRODIGY = [
    {"text": TEXT, "answer": answer, "relations": [PRODIGY_RELATION]}
    for answer in ("reject", "accept")
]


@pytest.mark.parametrize("document", [FEWREL, PRODIGY], ids=["FewRel", "Prodigy"])
def test_reads_grouped_and_annotated_records(document, tmp_path):
    (tmp_path / "data.json").write_text(json.dumps(document))
    table = reading.read_examples(tmp_path / "data.json", ReadOptions(labeled=True))
    assert table[["text", "label"]].to_numpy().tolist() == [[TAGGED, "left"]]
