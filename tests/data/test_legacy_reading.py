"""Runs of format 1 to 4 must get the examples, labels and splits that their release gave them."""

import hashlib
import json

import openpyxl
import pytest

from keml_tf.config import DataSettings
from keml_tf.data import datasets


def build_lines(template, header="x,y,label\n", count=40):
    """Formats `template` with a row number n and a label that alternates."""
    return header + "".join(
        template.format(n=n, label=("isa", "random")[n % 2]) + "\n" for n in range(count)
    )


def build_record(n):
    tokens = ["-LRB-", f"a{n}", "b", "c"]
    entities = {"h": {"name": "b", "pos": [1, 2]}, "t": {"pos": [3, 4]}}
    return json.dumps({"token": tokens, **entities, "relation": "pq"[n % 2]}) + "\n"


PLAIN = build_lines("a{n},b{n},{label}")
SENTENCE = "<e1>a{n}</e1> is <e2>b</e2>"
CASES = {
    "NFD": {
        "train.csv": build_lines("\u00e9{n},b,{label}\ne\u0301{n},b,{label}\nc\u00a0{n},b,isa")
    },
    "suffixes": {"train.csv": build_lines("a{n},b,{label}\na{n}-n,b-n,{label}")},
    "sentence spacing": {
        "train.tsv": build_lines(f"{SENTENCE}.\tX(e1,e2)\n{SENTENCE} .\tX(e1, e2)", "text\tlabel\n")
    },
    "ignored test file": {"train.csv": PLAIN, "test_data.csv": "x,y,label\nc,d,isa\n"},
    "integer labels": {"train.csv": build_lines("a{n},b,{n}\nc{n},d,{n}\ne{n},f,{n}", count=12)},
    "ratings": {"train.csv": build_lines("a{n},b,{n}.5\nc{n},d,{n}.5\ne{n},f,{n}.5", count=12)},
    "word split": {"train.csv": build_lines("a{n},b{n},{label}\nb{n},c{n},isa\nA{n},hub,isa")},
    "joined files": {"train.csv": PLAIN + "\ufeffx,y,label\nX,Y,Label\n'=a,b,#N/A\n"},
    "no-rel": {"train.csv": PLAIN.replace("random", "no-rel")},
    "entity columns": {
        "train.csv": build_lines(SENTENCE + ",a{n},b,{label}", "text,subject,object,label\n")
    },
    "quoted lines": {"train.tsv": build_lines('"a{n}\tb\t{label}\nc{n}"\tb\tisa', "x\ty\tlabel\n")},
    "index-like terms": {"train.csv": build_lines("{n},b{n},{label}", "")},
    "offsets": {"train.jsonl": "".join(map(build_record, range(40)))},
    "workbook": {"train.xlsx": build_lines("a{n}_x000D_,b,{label}") + "=A1,=B1,=C1\n"},
}
# The digest, none label and metric that commit ec6608f gives for each case.
EXPECTED = {
    "NFD": ("461e58551879", "random", "weighted"),
    "suffixes": ("40745916a00a", "random", "weighted"),
    "sentence spacing": ("07459cf7849c", None, "semeval"),
    "ignored test file": ("ad0922b7b502", "random", "weighted"),
    "integer labels": ("e271a4cd3c6b", None, "weighted"),
    "ratings": ("e1a72526e1bc", None, "weighted"),
    "word split": ("b4ae31fa0c3d", "random", "weighted"),
    "joined files": ("bb96f744a707", "random", "weighted"),
    "no-rel": ("b4d05dbc863d", None, "weighted"),
    "entity columns": ("babfa66a7c06", "random", "weighted"),
    "quoted lines": ("5225ebb3cb27", "random", "weighted"),
    "index-like terms": ("0a15c38ecc39", "random", "weighted"),
    "offsets": ("ff4ad30db8e4", None, "weighted"),
    "workbook": ("8218780f796f", "random", "weighted"),
}


def write_case(case, directory):
    for name, content in CASES[case].items():
        if name.endswith(".xlsx"):
            workbook = openpyxl.Workbook()
            for line in content.splitlines():
                workbook.active.append(line.split(","))
            workbook.save(directory / name)
        else:
            (directory / name).write_text(content, "utf-8")


def compute_digest(checksums, labels):
    return hashlib.sha256(json.dumps([checksums, labels]).encode()).hexdigest()[:12]


@pytest.mark.parametrize("case", CASES)
def test_reader_version_1_reproduces_released_splits(case, tmp_path):
    write_case(case, tmp_path)
    settings = DataSettings(reader_version=1, split="word" if case == "word split" else "pair")
    dataset = datasets.load_dataset(tmp_path, settings)
    digest = compute_digest(dataset.compute_checksums(), dataset.labels)
    assert (digest, dataset.none_label, dataset.metric) == EXPECTED[case]
