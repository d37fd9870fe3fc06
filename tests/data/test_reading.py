import csv
import datetime
import gzip
import io
import itertools
import json
import sys
import unicodedata
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keml_tf import UserError
from keml_tf.data import reading, sentences, sources
from keml_tf.data.read_options import ReadOptions

CLEAN = [["null", "nan", "false"], ["007", "ice cream", "NA"], ["дуб", "it's", "1"]]
LINES = [",".join(row) for row in CLEAN]
BODY = "\n".join(LINES) + "\n"


def read_file(tmp_path, content, name="data.csv", kind=None, labeled=True, **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return reading.read_examples(path, ReadOptions(kind, labeled, **options))


def get_triples(table):
    return table[["x", "y", "label"]].to_numpy().tolist()


def write_sheet(path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return workbook


SAVED_FORMS = {
    "plain": BODY,
    "header": "x,y,label\n" + BODY,
    "header in another case": " X , Y,LABEL\n" + BODY,
    "other usual names": "Word 1,word_2,Relation\n" + BODY,
    "word-like names": "source,target,relation\n" + BODY,
    "tabs": BODY.replace(",", "\t"),
    "semicolons": "x;y;label\n" + BODY.replace(",", ";"),
    "semicolons without header": BODY.replace(",", ";"),
    "byte-order mark and CRLF": "\ufeffx,y,label\r\n" + BODY.replace("\n", "\r\n"),
    "old Mac line ends": BODY.replace("\n", "\r"),
    "empty rows": "\n\n" + BODY.replace("\n", "\n,,\n \n"),
    "title": "My pairs, second try\n\nx;y;label\n" + BODY.replace(",", ";"),
    "padded title": "My pairs,,\n,,\nx,y,label\n" + BODY,
    "sep line": "sep=;\nx;y;label\n" + BODY.replace(",", ";"),
    "stray spaces": BODY.replace(",", " , "),
    "trailing separators": BODY.replace("\n", ",,\n"),
    "empty first column": "".join(f",{line}\n" for line in LINES),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in LINES),
    "all quoted with tabs": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in LINES),
    "repeated header": f"x,y,label\n{LINES[0]}\nx,y,label\n{LINES[1]}\n{LINES[2]}",
    "concatenated Excel files": "\ufeffx,y,label\n" + "\n\ufeffX,Y,Label\n".join(LINES),
    "no-break spaces": BODY.replace(" ", "\u00a0"),
    "other order": "label,y,x\n" + "".join(",".join(row[::-1]) + "\n" for row in CLEAN),
    "index column": pd.DataFrame(CLEAN, columns=["x", "y", "label"]).to_csv(),
    "JSON Lines": "".join(json.dumps({"X": x, "y": y, "label": r}) + "\n\n" for x, y, r in CLEAN),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
def test_saved_variants_equal_clean_file(form, name, tmp_path):
    assert get_triples(read_file(tmp_path, SAVED_FORMS[form], name)) == CLEAN


def test_reads_workbooks_dataframes_and_lists(tmp_path):
    path = tmp_path / "data.xlsx"
    rows = [["Pairs"], [], [None, "X", "Y", "Label"], [None, "null", "nan", False]]
    workbook = write_sheet(path, [*rows, [None, 7, "ice cream", "NA"], [None, "дуб", "it's", 1]])
    workbook.active["B5"].number_format = "000"
    workbook.save(path)
    for source in (
        path,
        CLEAN,
        pd.DataFrame(CLEAN),
        pd.DataFrame(CLEAN, columns=["x", "Y", "label"]),
    ):
        assert get_triples(reading.read_examples(source, ReadOptions(None, True))) == CLEAN


def test_quotation_marks_in_tsv_are_text_unless_a_spreadsheet_added_them(tmp_path):
    table = read_file(tmp_path, '"oak\t"elm"\ta\n"say ""hi"""\t5"\t"b, c"\n', "data.tsv")
    assert get_triples(table) == [['"oak', '"elm"', "a"], ['say "hi"', '5"', "b, c"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no examples"),
        ("x,y,label\n", "no examples"),
        ("a,b,c\nd,e\n", "line 2: label is empty"),
        ("a,b,c\n\nd,,f\n", "line 3: y is empty"),
        ("a,b,c\nd,e,f,g\n", "line 2: more cells"),
        ("a,b\nc,d\n", "line 1: expected the columns x, y, label"),
        ("a,b,c,d\n", "line 1: expected the columns"),
        ("My pairs\na,b,c\nd,e,f\n", "line 1: .* title"),
        ("x,y,kind\na,b,c\n", "--label_column"),
        ("x,y,label,Label\na,b,c,d\n", "two columns are named label"),
        ("a,b,c\nx,y,label\nd,e,f\n", "line 1 could be a title or an example"),
        ("a,b;c,d;e\nf,g;h,i;j\n", "could separate the columns"),
        ('a,b,c\n"d,e,f\ng,h,i\n', "line 2: a quotation mark"),
        ('a,b,c\n"d,e,f\ng",h,i\n', "line 2: x contains a tab or a line break"),
        ("café,b,c\n".encode("cp1252"), "--encoding="),
        (BODY.encode("utf-16"), "--encoding="),
        ('{"x": "a", "y": "b", "label": "c"}\n{"x": \n', "line 2: invalid JSON"),
        ('{"x": "a", "y": ["b"], "label": "c"}\n', "line 1: y is a list"),
        ('{"x": "a", "y": "\\ud800", "label": "c"}\n', "line 1"),
        ("x,y,label\na,b,#REF!\n", "line 2: label is the spreadsheet error #REF!"),
        ('{"x": ' + "[" * 99_000, "line 1: (the JSON is nested too deeply|invalid JSON)"),
        ("a" * 201 + ",b,c\n", "line 1: x is longer than 200"),
        ("a" * 200_000, "line 1 is longer than 100,000"),
        ("<e1>a</e1> <e2>b</e2>" + " c" * 5000 + ",r\n", "text is longer than 10,000"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_invalid_file_error_names_line_and_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_file(tmp_path, content)


def test_nan_and_date_values_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"row 1: x is missing.*keep_default_na"):
        reading.read_examples(
            pd.DataFrame({"x": [float("nan")], "y": ["a"]}), ReadOptions("pairs", False)
        )
    write_sheet(tmp_path / "a.xlsx", [["x", "y"], [datetime.date(2020, 3, 1), "gene"]])
    with pytest.raises(UserError, match="line 2: x is a datetime"):
        reading.read_examples(tmp_path / "a.xlsx", ReadOptions("pairs", False))


characters = st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" \",;'=")
terms = (
    st.text(characters, min_size=1, max_size=8)
    .map(str.strip)
    .filter(bool)
    .filter(lambda term: unicodedata.is_normalized("NFC", term))
)
tables = st.lists(st.tuples(terms, terms, terms).map(list), min_size=1, max_size=6)


@given(rows=tables, delimiter=st.sampled_from(",;|"))
def test_reads_csv_module_output_unchanged(rows, delimiter, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "reference.txt"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["x", "y", "label"], *rows])
    assert get_triples(reading.read_examples(path, ReadOptions(None, True))) == rows


TAGGED = "A <e2>big fire</e2> , from <e1>sparks</e1>"
TOKENS = ["A", "big", "fire", ",", "from", "sparks"]
SENTENCE_FORMS = {
    "semeval.txt": f'7\t"{TAGGED}"\r\nr(e1,e2)\r\nComment: so\r\n\r\n',
    "plain.tsv": f"{TAGGED}\tr(e1,e2)\n",
    "label_first.tsv": f"r(e1,e2)\t{TAGGED}\n",
    "with_id.tsv": f"7\t{TAGGED}\tr(e1,e2)\n",
    "plain.csv": f'"{TAGGED}","r(e1,e2)"\n',
    "header.csv": f"Sentence;Label\n{TAGGED};r(e1,e2)\n",
    "opennre_tokens.txt": json.dumps(
        {"token": TOKENS, "h": {"pos": [5, 6]}, "t": {"pos": [1, 3]}, "relation": "r(e1,e2)"}
    ),
    "opennre_characters.jsonl": json.dumps(
        {
            "text": " ".join(TOKENS),
            "h": {"pos": [18, 24]},
            "t": {"pos": [2, 10]},
            "relation": "r(e1,e2)",
        }
    ),
    "tacred.json": json.dumps(
        [
            {
                "token": TOKENS,
                "subj_start": 5,
                "subj_end": 5,
                "obj_start": 1,
                "obj_end": 2,
                "relation": "r(e1,e2)",
            }
        ],
        indent=1,
    ),
}


@pytest.mark.parametrize("name", SENTENCE_FORMS)
def test_reads_sentence_formats(name, tmp_path):
    table = read_file(tmp_path, SENTENCE_FORMS[name], name)
    assert table[["text", "label"]].to_numpy().tolist() == [[TAGGED, "r(e1,e2)"]]


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("<e1>a</e1> b", "<e2> is missing"),
        ("<e1>a <e2>b</e2>", "<e1> is never closed"),
        ("<e1>a</e1> <e1>b</e1> <e2>c</e2>", "<e1> occurs twice"),
        ("a</e1> <e2>b</e2>", "</e1> has no <e1>"),
        ("<e1> </e1> <e2>b</e2>", "<e1> is empty"),
    ],
)
def test_invalid_tag_error_names_line(sentence, message, tmp_path):
    with pytest.raises(UserError, match=f"line 2: {message}"):
        read_file(tmp_path, f"{TAGGED}\n{sentence}\n", "in.txt", "sentences", labeled=False)


spans = st.sets(st.integers(0, 8), min_size=2, max_size=2).map(lambda ends: tuple(sorted(ends)))


@given(spans, spans)
def test_tagging_and_untagging_are_inverse(first, second):
    tagged = sentences.insert_entity_tags("abcdefgh", first, second)
    assert sentences.parse_entity_tags(tagged) == ("abcdefgh", {1: first, 2: second})


def test_entity_count_is_limited(tmp_path):
    sentence = " ".join(f"<e{number}>w</e{number}>" for number in range(1, 52))
    with pytest.raises(UserError, match="51 entities; the limit is 50"):
        read_file(tmp_path, sentence, "in.txt", "sentences", labeled=False)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option_decodes_file(encoding, tmp_path):
    table = read_file(tmp_path, "pâté,food,isa\n".encode(encoding), encoding=encoding)
    assert get_triples(table) == [["pâté", "food", "isa"]]


def test_unknown_encoding_is_refused(tmp_path):
    with pytest.raises(UserError, match="--encoding=latin-99 is not a text encoding"):
        read_file(tmp_path, BODY, encoding="latin-99")


def test_decomposed_characters_are_composed(tmp_path):
    assert read_file(tmp_path, "cafe\u0301,shop,isa\n").x.tolist() == ["caf\u00e9"]


def test_reads_gzip(tmp_path):
    assert get_triples(read_file(tmp_path, gzip.compress(BODY.encode()), "a.csv.gz")) == CLEAN


def test_reads_parquet(tmp_path):
    content = pd.DataFrame(CLEAN, columns=["x", "y", "label"]).to_parquet()
    assert get_triples(read_file(tmp_path, content, "a.parquet")) == CLEAN


def test_parquet_without_pyarrow_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UserError, match=r"keml_tf\[parquet\]"):
        read_file(tmp_path, b"", "a.parquet")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(BODY.encode(), mtime=0)[:-9], "not a complete gzip file"),
        ("a.parquet", b"x,y", "can't be read as Parquet"),
        ("a.xlsx", b"x,y", "not an Excel workbook"),
        ("a.json", b"[" * 500_000, "nested too deeply|invalid JSON"),
        ("a.json", b"7", "expected an object"),
    ],
    ids=["gzip", "parquet", "xlsx", "nested json", "scalar json"],
)
def test_damaged_file_raises_user_error(name, content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_file(tmp_path, content, name)


def test_spaces_delimit_columns_under_a_header(tmp_path):
    table = read_file(tmp_path, "W1 W2  KIND\nelm tree  isa\n", "a.txt", columns={"label": "KIND"})
    assert get_triples(table) == [["elm", "tree", "isa"]]


def test_quoted_tsv_cell_spans_lines(tmp_path):
    content = 'x\ty\tnote\nelm\ttree\t"one\ntwo\tthree"\nfig\tfruit\t"open\nyew\ttree\tz\n'
    table = read_file(tmp_path, content, "a.tsv", labeled=False)
    assert table.note.to_dict() == {2: "one\ntwo\tthree", 4: '"open', 5: "z"}


def test_ambiguous_tsv_quotation_is_refused(tmp_path):
    content = 'x\ty\tnote\nelm\ttree\t"\nfig\tfruit\t"\n'
    with pytest.raises(UserError, match="lines 2 to 3 could be separate rows"):
        read_file(tmp_path, content, "a.tsv", labeled=False)


def test_hidden_sheet_is_ignored_and_escapes_are_decoded(tmp_path):
    workbook = write_sheet(tmp_path / "a.xlsx", [["elm_x000D_", "tree", "isa"]])
    hidden = workbook.create_sheet("choices", 0)
    hidden.append(["isa"])
    hidden.sheet_state = "hidden"
    workbook.active = 1
    workbook.save(tmp_path / "a.xlsx")
    table = reading.read_examples(tmp_path / "a.xlsx", ReadOptions(labeled=True))
    assert get_triples(table) == [["elm", "tree", "isa"]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["fig", "fruit", "#N/A"], "line 2: label is the spreadsheet error"),
        (["=A1", "=B1", "=C1"], "cell A2 has a formula but no computed value"),
    ],
)
def test_workbook_cells_without_a_value_are_refused(row, message, tmp_path):
    write_sheet(tmp_path / "a.xlsx", [["elm", "tree", "isa"], row])
    with pytest.raises(UserError, match=message):
        reading.read_examples(tmp_path / "a.xlsx", ReadOptions(labeled=True))


def test_workbook_with_damaged_xml_is_refused(tmp_path):
    write_sheet(tmp_path / "a.xlsx", CLEAN)
    damaged = io.BytesIO()
    with zipfile.ZipFile(tmp_path / "a.xlsx") as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", b"<"))
    with pytest.raises(UserError, match="is damaged"):
        read_file(tmp_path, damaged.getvalue(), "b.xlsx")


PARTLY_INVALID = "x,y,label\na,,p\nb,c,p\nd,e,\nf,g,q,r\nh,i,q\n"


def test_invalid_rows_are_counted_in_one_error(tmp_path):
    with pytest.raises(UserError, match=r"line 2: y is empty.* 3 rows are invalid: 2, 4, 5\."):
        read_file(tmp_path, PARTLY_INVALID)


def test_skip_invalid_rows_keeps_the_valid_ones(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(reading.log, "warning", lambda text, *args: warnings.append(text % args))
    table = read_file(tmp_path, PARTLY_INVALID, skip_invalid_rows=True)
    assert table.x.to_dict() == {3: "b", 6: "h"}
    assert "3 rows are invalid: 2, 4, 5" in warnings[0]


@pytest.mark.parametrize(
    "source",
    [("elm", "tree"), ["elm", "tree"], {"x": "elm", "y": "tree"}, {"x": ["elm"], "y": ["tree"]}],
)
def test_reads_bare_pair(source):
    table = reading.read_examples(source, ReadOptions("pairs"))
    assert table.to_dict("records") == [{"x": "elm", "y": "tree"}]


OPENNRE_RECORD = {"token": TOKENS, "h": {"pos": [5, 6]}, "t": {"pos": [1, 3]}}


@pytest.mark.parametrize("source", [TAGGED, OPENNRE_RECORD, pd.DataFrame([OPENNRE_RECORD])])
def test_reads_bare_sentence_and_dataframe_of_records(source):
    assert reading.read_examples(source, ReadOptions("sentences")).text.tolist() == [TAGGED]


@pytest.mark.parametrize("content", ["elm\nice cream\n", "Term\nelm\nice cream\n"])
def test_reads_single_terms(content, tmp_path):
    options = ReadOptions("pairs", accept_terms=True)
    (tmp_path / "a.txt").write_text(content)
    for source in (tmp_path / "a.txt", ["elm", "ice cream"]):
        assert reading.read_examples(source, options).term.tolist() == ["elm", "ice cream"]


def test_source_name_survives_slicing(tmp_path):
    table = read_file(tmp_path, "\n" + BODY).iloc[[2]]
    assert sources.format_row_location(table, table.index[0]) == f"{tmp_path}/data.csv, line 4"


def test_reading_is_lazy():
    endless_pairs = itertools.repeat(("elm", "tree"))
    chunk = next(reading.read_example_chunks(endless_pairs, ReadOptions("pairs")))
    assert len(chunk) == reading.ROWS_PER_CHUNK
