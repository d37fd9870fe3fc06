import pandas as pd
import pytest

from keml_tf import UserError
from keml_tf.config import DataSettings
from keml_tf.data import datasets, wordnet
from tests import samples


def load_files(directory, files, **settings):
    for name, content in files.items():
        (directory / name).write_text(content)
    return datasets.load_dataset(directory, DataSettings(**settings))


def build_pairs(labels):
    rows = [(f"x{index}", f"y{index}", label) for index, label in enumerate(labels)]
    return pd.DataFrame(rows, columns=["x", "y", "label"])


def test_one_file_is_split_by_label_and_by_seed():
    first, again, other = (
        datasets.load_dataset(samples.build_toy_pairs(), DataSettings(split_seed=seed))
        for seed in (0, 0, 1)
    )
    assert first.test.label.value_counts().tolist() == [5, 5, 5]
    assert first.compute_checksums() == again.compute_checksums()
    assert first.compute_checksums() != other.compute_checksums()


def test_word_split_fills_all_splits():
    dataset = datasets.load_dataset(wordnet.DIRECTORY / "train.tsv", DataSettings(split="word"))
    train, val, test = (set(split.x) | set(split.y) for split in dataset.splits.values())
    assert train.isdisjoint(val | test)
    assert val.isdisjoint(test)
    assert min(len(dataset.val), len(dataset.test)) > 0.08 * len(dataset.train) > 80


def test_label_spellings_merge_and_singleton_label_stays_in_training():
    table = samples.build_toy_pairs()
    table.loc[[0, 1, 2, 3], "label"] = ["HYPERNYM", "7", "hypernym.", "ｈｙｐｅｒｎｙｍ"]
    dataset = datasets.load_dataset(table, DataSettings())
    assert dataset.labels == ("7", "has part", "hypernym", "random")
    assert (dataset.train.label == "7").sum() == 1


@pytest.mark.parametrize(
    ("name", "flag", "expected"),
    [
        ("No relation", "", "No relation"),
        ("N/A", "", "N/A"),
        ("no-rel", "", "no-rel"),
        ("zero", "ZERO", "zero"),
        ("other", "-", None),
    ],
)
def test_finds_none_label(name, flag, expected):
    table = samples.build_toy_pairs().replace({"label": {"random": name}})
    assert datasets.load_dataset(table, DataSettings(none_label=flag)).none_label == expected


def test_description_reports_conflicts_and_overlap(tmp_path):
    table = samples.build_toy_pairs()
    pd.concat([table, table.head(1).assign(label="random")]).to_csv(
        tmp_path / "train.csv", index=False
    )
    table.head(3).to_json(tmp_path / "dev.jsonl", orient="records", lines=True)
    (tmp_path / "Test.tsv").write_text("Plant\tOak\trandom\nnew\tpair\thypernym\n")
    report = datasets.load_dataset(tmp_path, DataSettings()).describe()
    assert "1 training examples have two labels, as ('oak', 'plant')" in report
    assert "3 examples of val are also in train" in report
    assert "1 examples of test are also in train" in report


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"val.tsv": "a\tb\tp\n"}, "has no train"),
        ({"train.tsv": "", "train.csv": ""}, "has both"),
        ({"train.csv": "p,a,b\nq,c,d\np,e,f\n"}, "may not hold the labels"),
        ({"train.csv": "a,b,none\nc,d,none\n"}, "Found 1 different labels"),
        ({"train.csv": "".join(f"a,b,{n}\n" for n in range(1001))}, "Found 1,001 different labels"),
        ({"train.csv": "x,y,label\na,b,p\nc,d,q\n"}, "too few"),
        ({"train.csv": "Left,Right,Type\n" + "a,b,p\nc,d,q\n" * 9}, "line 1 .*could be a header"),
        ({"train.csv": "Kind,Eltern,Art\n" + "a,b,p\nc,d,q\n" * 9}, "line 1 may be a header"),
        ({"train.csv": "x,y,label\n" + "".join(f"a{n},b,{n}.5\n" for n in range(4))}, "ratings"),
        ({"a_train.csv": "", "b_train.csv": ""}, "has both"),
        ({"train_test.csv": ""}, "named after two splits"),
        (
            {"train.csv": "x,y,label\na,b,syn\nc,d,ant\ng,h,syn\n", "test.csv": "e,f,synn\n"},
            "line 1: .* Is it 'syn'",
        ),
    ],
)
def test_invalid_dataset_is_refused(files, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_files(tmp_path, files)


@pytest.mark.parametrize(
    ("train_name", "test_name"),
    [
        ("train.csv", "test_data.csv"),
        ("set80_train.txt", "set80_test.txt"),
        ("pairs.train", "pairs.test"),
        ("myTrain.csv", "myTest.csv"),
    ],
)
def test_split_files_are_found_by_a_word_of_their_name(train_name, test_name, tmp_path):
    files = {
        train_name: build_pairs("pq" * 5).to_csv(index=False),
        test_name: "x,y,label\nelm,tree,p\n",
        "latest.csv": "",
        "train.py": "",
    }
    assert load_files(tmp_path, files).test.x.tolist() == ["elm"]


def test_label_that_training_lacks_stays_in_the_test_set(tmp_path):
    held_out = "x,y,label\nelm,tree,p\nfig,fruit,new\n"
    train = build_pairs("pq" * 5).to_csv(index=False)
    dataset = load_files(tmp_path, {"train.csv": train, "dev.csv": held_out, "test.csv": held_out})
    assert dataset.labels == ("p", "q")
    assert dataset.encode_labels(dataset.test).tolist() == [0, -1]
    assert dataset.encode_labels(dataset.val).tolist() == [0]


@pytest.mark.parametrize(
    ("labels", "expected_labels", "expected_metric"),
    [
        (["r(e1,e2)", "r(e1,e2)", "r (e1, e2)", "Other"], ("Other", "r(e1,e2)"), "semeval"),
        ([10, 2, 1, 1, "1.0"], ("1", "2", "10"), "weighted"),
        (["isa", "no_relation"], ("isa", "no_relation"), "micro"),
        (["1.1", "1.2"], ("1.1", "1.2"), "weighted"),
    ],
)
def test_labels_and_default_metric(labels, expected_labels, expected_metric):
    dataset = datasets.load_dataset(build_pairs(labels * 4), DataSettings())
    assert dataset.labels == expected_labels
    assert dataset.metric == expected_metric


def test_dataset_exposes_resolved_header_names():
    table = build_pairs("pq" * 5).set_axis(["Head", "Tail", "relation"], axis=1)
    columns = datasets.load_dataset(table, DataSettings()).columns
    assert columns == {"x": "Head", "y": "Tail", "label": "relation"}


def test_positional_flags_select_columns_of_a_headerless_file(tmp_path):
    content = "".join(f"x{n}\ty{n}\tN\t{'pq'[n % 2]}\t3\n" for n in range(10))
    positions = {"x_column": "2", "y_column": "1", "label_column": "4"}
    dataset = load_files(tmp_path, {"train.tsv": content}, **positions)
    assert dataset.labels == ("p", "q")
    assert dataset.train.x.str.startswith("y").all()
    assert dataset.columns == {"x": "2", "y": "1", "label": "4"}


# A binary tree, in which the ancestors of a node are the prefixes of its name.
TREE_LINKS = [(f"n{node:b}", f"n{node // 2:b}") for node in range(2, 64)]


@pytest.mark.parametrize(
    ("header", "suffix", "expected_labels"),
    [
        ("", "", ("random", "related")),
        ("child,parent\n", "", ("random", "related")),
        ("x,y,label\n", ",isa", ("isa", "random")),
    ],
)
def test_links_get_unconnected_negatives(header, suffix, expected_labels, tmp_path):
    content = header + "".join(f"{x},{y}{suffix}\n" for x, y in TREE_LINKS)
    dataset = load_files(tmp_path, {"train.csv": content})
    examples = pd.concat(dataset.splits.values())
    negatives = examples[examples.label == "random"][["x", "y"]].to_numpy().tolist()
    assert dataset.labels == expected_labels
    assert dataset.has_sampled_negatives
    assert len(set(map(frozenset, negatives))) == len(TREE_LINKS)
    assert [(x, y) for x, y in negatives if x.startswith(y) or y.startswith(x)] == []
    assert (dataset.test.label == "random").mean() == 0.5


def test_negatives_depend_on_split_seed_only():
    first, again, other = (
        datasets.load_dataset(TREE_LINKS, DataSettings(split_seed=seed)).compute_checksums()
        for seed in (0, 0, 1)
    )
    assert first == again
    assert first != other


def test_large_cycle_of_links_still_gets_negatives():
    ring = [(f"n{node}", f"n{(node + 1) % 150}") for node in range(150)]
    assert datasets.load_dataset(ring, DataSettings()).is_unrelated.mean() == 0.5


def test_fully_connected_links_are_refused():
    chain = [(f"n{node}", f"n{node + 1}") for node in range(20)]
    with pytest.raises(UserError, match="no unrelated pair can be sampled"):
        datasets.load_dataset(chain, DataSettings())
