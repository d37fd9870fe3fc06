import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from keml_tf import UserError
from keml_tf.data import normalization, reading, writing
from keml_tf.data.read_options import ReadOptions

characters = st.characters(categories=["L", "N", "P", "S"])
fragments = characters | st.sampled_from([*" \",;'=-@\x01", "_x000D_", "0.5"])


def join_text(fragment_strategy):
    return st.lists(fragment_strategy, max_size=6).map("".join).map(str.strip)


terms = join_text(fragments).map(normalization.normalize_text).filter(bool)
notes = join_text(fragments | st.sampled_from("\t\r\n"))
rows = st.lists(st.tuples(terms, terms, terms, notes).map(list), min_size=1, max_size=5)
COLUMNS = ["x", "y", "label", "note"]


@pytest.mark.parametrize("suffix", [*writing.SUFFIXES, ".csv.gz"])
@settings(max_examples=25)
@given(rows=rows)
@example(rows=[['"a', "'=1", "-0.5", 'b"\n"\tc'], ['d"', '"e"', "=f", "_x0041_\r\ng"]])
def test_written_table_reads_back_unchanged(suffix, rows, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    writing.write_tables([pd.DataFrame(rows, columns=COLUMNS)], path)
    assert reading.read_examples(path, ReadOptions("pairs", True)).to_numpy().tolist() == rows


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"x": ["=1+1", "-0.5"], "=y": ["+1", "-ness"], "score": [-0.5, 1.0]})
    writing.write_tables([table], tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert lines == ["x,'=y,score", "'=1+1,'+1,-0.5", "-0.5,'-ness,1.0"]
    writing.write_tables([table], tmp_path / "out.xlsx")
    row = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [
        ("=1+1", "s"),
        ("+1", "s"),
        (-0.5, "n"),
    ]


@pytest.mark.parametrize("suffix", writing.SUFFIXES)
def test_large_nullable_integer_is_exact(suffix, tmp_path):
    source = pd.DataFrame({"x": ["a", "b"], "y": "c", "key": pd.array([2**53 + 1, None], "Int64")})
    path = tmp_path / f"out{suffix}"
    writing.write_tables([reading.read_examples(source, ReadOptions("pairs"))], path)
    assert str(reading.read_examples(path, ReadOptions("pairs")).key.iloc[0]) == "9007199254740993"


def test_json_output_is_one_document(tmp_path):
    writing.write_tables(
        [pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [None]})], tmp_path / "a.json"
    )
    assert json.loads((tmp_path / "a.json").read_text()) == [{"a": 1}, {"a": None}]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("a.xlsx", "a\uffff", r"U\+FFFF"),
        ("a.xlsx", "a" * 32_768, "32,767"),
        ("a.xls", "a", "can't write"),
    ],
    ids=["character", "length", "suffix"],
)
def test_unrepresentable_output_is_refused(name, value, message, tmp_path):
    with pytest.raises(UserError, match=message):
        writing.write_tables([pd.DataFrame({"x": [value]})], tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_file_created_during_writing_is_kept(tmp_path):
    path = tmp_path / "out.tsv"

    def generate_tables():
        yield pd.DataFrame({"x": ["elm"]})
        path.write_text("someone else's")

    with pytest.raises(UserError, match="exists already and was kept"):
        writing.write_tables(generate_tables(), path, overwrite=False)
    assert path.read_text() == "someone else's"
    assert [file.read_text() for file in tmp_path.glob("*-out.tsv")] == ["x\nelm\n"]


@pytest.mark.parametrize("is_precreated", [False, True])
def test_missing_or_empty_file_is_written_without_overwrite(is_precreated, tmp_path):
    if is_precreated:
        (tmp_path / "out.tsv").touch()
    writing.write_tables([pd.DataFrame({"x": ["elm"]})], tmp_path / "out.tsv", overwrite=False)
    assert (tmp_path / "out.tsv").read_text() == "x\nelm\n"


FULL_DISK_SCRIPT = """
import pathlib, resource, sys
import openpyxl, pandas
from keml_tf.data import writing
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for row_count in (1, 2000):
    table = pandas.DataFrame({"x": ["elm"] * row_count})
    try:
        writing.write_tables([table], pathlib.Path(sys.argv[1]))
    except OSError:
        print("OSError")
"""


def test_workbook_on_a_full_disk_raises_without_a_traceback(tmp_path):
    command = [sys.executable, "-B", "-c", FULL_DISK_SCRIPT, tmp_path / "out.xlsx"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "OSError\nOSError\n"
    assert result.stderr == ""
    assert list(tmp_path.iterdir()) == []
