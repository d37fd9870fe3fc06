import pytest

from keml_tf import UserError
from keml_tf.data import named_columns, reading
from keml_tf.data.read_options import ReadOptions

PAIRS = [["elm", "tree"], ["fig", "fruit"]]
HEAD_TAIL = {"x": "head", "y": "tail", "label": "relation"}
POSITIONS = {"x": "3", "y": "1", "label": "4"}
TAGGED = "<e1>Mira</e1> left <e2>Oslo</e2>."


@pytest.fixture
def write_file(tmp_path):
    def write_content(content):
        (tmp_path / "input.txt").write_text(content)
        return tmp_path / "input.txt"

    return write_content


def build_options(**options):
    return ReadOptions("pairs", stored_labels=["isa", "random"], **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("tail,head\ntree,elm\nfruit,fig\n", {"stored_columns": HEAD_TAIL}),
        ("elm,tree\nfig,fruit\n", {"stored_columns": HEAD_TAIL}),
        ('{"tail": "tree", "head": "elm"}\n{"head": "fig", "tail": "fruit"}\n', {}),
        ("elm\tisa\ttree\nfig\trandom\tfruit\n", {}),
        ("isa,elm,tree\nisa,fig,fruit\n", {}),
        ("elm,tree,other\nfig,fruit,other\n", {}),
        ("0,elm,tree\n1,fig,fruit\n", {}),
        ("7,elm,tree,isa\n9,fig,fruit,isa\n", {}),
        ("tree,N,elm\nfruit,N,fig\n", {"stored_columns": POSITIONS}),
        ("elm,tree,isa\nfig,fruit,isa\n", {"stored_columns": POSITIONS}),
        ("N,tree,elm\nN,fruit,fig\n", {"columns": {"x": "3", "y": "2"}}),
        ("elm,new,tree\nfig,new,fruit\n", {"columns": {"label": "2"}}),
        ("parent,child\ntree,elm\nfruit,fig\n", {"columns": {"x": "child", "y": "parent"}}),
    ],
)
def test_prediction_input_resolves_to_the_terms(content, options, write_file):
    table = reading.read_examples(write_file(content), build_options(**options))
    assert table[["x", "y"]].to_numpy().tolist() == PAIRS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("child,parent\nelm,tree\n", {}, "could be a header"),
        ("Begriff 1,Begriff 2\nelm,tree\n", {}, "could be a header"),
        ("Kind,Eltern,Art\nelm,tree,isa\nfig,fruit,isa\n", {}, "line 1 may be a header"),
        ("elm,new,tree\nfig,new,fruit\n", {}, "third column does not hold the model's labels"),
        ("0,elm\n1,fig\n", {}, "expected the columns x, y"),
        ("elm,tree\n", {"columns": {"x": "1", "y": "3"}}, "columns from 1 to 2"),
        (",elm,tree\n", {"columns": {"x": "1", "y": "2"}}, "x is empty"),
        ("elm,tree,N\n", {"columns": {"x": "1"}}, "Give --y_column too"),
        ("elm,tree\n", {"columns": {"x": "kid"}}, "no header has --x_column=kid"),
    ],
)
def test_ambiguous_prediction_input_is_refused(content, options, message, write_file):
    with pytest.raises(UserError, match=message):
        reading.read_examples(write_file(content), build_options(**options))


def test_header_like_terms_below_an_example_are_kept(write_file):
    table = reading.read_examples(write_file("elm\ttree\nx\ty\nhead\ttail\n"), build_options())
    assert table.x.tolist() == ["elm", "x", "head"]


def test_reserved_names_of_other_columns_get_a_prefix(write_file):
    path = write_file("x,From,To,Kind,gold\n1,oak,tree,isa,Au\n")
    options = ReadOptions(labeled=True, columns={"x": "from", "y": "to", "label": "kind"})
    assert reading.read_examples(path, options).to_dict("records") == [
        {"input_x": "1", "x": "oak", "y": "tree", "label": "isa", "input_gold": "Au"}
    ]


def test_gold_column_precedes_the_stored_label_column(write_file):
    path = write_file("x,y,gold,label\nelm,tree,isa,random\n")
    options = build_options(labeled=True, stored_columns={"x": "x", "y": "y", "label": "label"})
    assert reading.read_examples(path, options).label.tolist() == ["isa"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (f"text,subject,object,label\n{TAGGED},Mira,Oslo,left\n", {}),
        (f"text,x,y,label\n{TAGGED},Mira,Oslo,left\n", {}),
        (
            "sentence,relation,head,head_offset,tail,tail_offset\n"
            "Mira left Oslo.,left,Mira,0,Oslo,10",
            {},
        ),
        ("sentence,head,tail,label\nMira left Oslo.,Mira,Oslo,left\n", {"text": "sentence"}),
    ],
)
def test_table_with_sentences_and_entity_names_holds_sentences(content, columns, write_file):
    table = reading.read_examples(write_file(content), ReadOptions(labeled=True, columns=columns))
    assert table.text.tolist() == [TAGGED]
    assert "x" not in table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sentence,head,tail,label\nMira left Oslo.,Mira,Oslo,left\n", "word pairs or sentences"),
        (
            "text,head,head_offset,tail,tail_offset,label\nMira left Oslo.,Mira,1,Oslo,11,r",
            "not at the offset",
        ),
        (
            '{"x": "a", "y": "b"}\n{"x": "c", "y": "d", "label": "p"}\n',
            "line 2: expected the fields",
        ),
    ],
)
def test_ambiguous_training_table_is_refused(content, message, write_file):
    with pytest.raises(UserError, match=message):
        reading.read_examples(write_file(content), ReadOptions(labeled=True, accept_links=True))


@pytest.mark.parametrize(
    ("content", "required", "expected"),
    [
        ("Parent;n;CHILD\n;1;tree\n", ("child", "parent"), [(2, {"child": "tree", "parent": ""})]),
        ("elm\ttree\n", ("child", "parent"), [(1, {"child": "elm", "parent": "tree"})]),
        ("acids, amino\n", ("term",), [(1, {"term": "acids, amino"})]),
        (
            "term,definition\nelm,a tree\n",
            ("term",),
            [(2, {"term": "elm", "definition": "a tree"})],
        ),
        ('{"Term": 7, "other": []}\n', ("term",), [(1, {"term": "7"})]),
    ],
)
def test_reads_named_columns(content, required, expected, write_file):
    rows = named_columns.read_named_columns(write_file(content), required, ("definition",))
    assert list(rows) == expected


@pytest.mark.parametrize("content", ["1\telm\ttree\n", "from,to\nelm,tree\n", '{"child": "elm"}\n'])
def test_missing_named_column_is_refused(content, write_file):
    with pytest.raises(UserError, match="line 1: expected the columns child, parent"):
        list(named_columns.read_named_columns(write_file(content), ("child", "parent")))


def test_example_that_spells_a_role_name_is_not_a_header(write_file):
    options = ReadOptions("pairs", accept_terms=True)
    pairs = reading.read_examples(write_file("concept\tidea\nelm\ttree\n"), options)
    assert pairs.x.tolist() == ["concept", "elm"]
    terms = reading.read_examples(write_file("term life insurance\nelm\n"), options)
    assert terms.term.tolist() == ["term life insurance", "elm"]
    sentence = "<e1>Audio</e1>, text, and <e2>video</e2>"
    texts = reading.read_examples(write_file(sentence), ReadOptions("sentences"))
    assert texts.text.tolist() == [sentence]
