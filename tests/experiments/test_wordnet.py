"""The bundled training data lacks every held-out pair. Files are parsed independently here."""

import lzma
from pathlib import Path

import pytest
import rdflib

from experiments.wordnet import exclusions, subtrees
from keml_tf.data import wordnet

INVERSES = {"hypernym": "hyponym", "part_of": "has_part", "made_of": "substance_of"}
INVERSES |= {inverse: relation for relation, inverse in INVERSES.items()}
LABELS = {"antonym", "synonym", "co_hyponym", "random", *INVERSES}
EVERYDAY_FILES = list(exclusions.EVERYDAY_FILES.values())
V2_FILES = {part: wordnet.DIRECTORY / f"dataset_v2/{part}.tsv" for part in ("train", "val", "test")}
WORDNET_DIRECTORY = Path("/usr/share/wordnet")


def read_rows(*paths):
    return [line.split("\t") for path in paths for line in path.read_text("utf-8").splitlines()]


def normalize_term(term):
    return term.lower().replace("_", " ").strip()


def get_pairs(rows):
    return {tuple(sorted(map(normalize_term, row[:2]))) for row in rows}


@pytest.fixture(scope="module")
def pretraining_rows():
    with lzma.open(wordnet.DIRECTORY / "pretraining.tsv.xz", "rt") as lines:
        return [tuple(line.removesuffix("\n").split("\t")) for line in lines]


@pytest.fixture(scope="module")
def pretraining_pairs(pretraining_rows):
    return get_pairs(pretraining_rows)


@pytest.fixture(scope="module")
def bundled_pairs(pretraining_pairs):
    return pretraining_pairs | get_pairs(read_rows(*V2_FILES.values()))


def test_pretraining_data_has_each_unordered_pair_once(pretraining_rows, pretraining_pairs):
    assert len(pretraining_pairs) == len(pretraining_rows)


def test_pretraining_columns_have_the_documented_values(pretraining_rows):
    _, _, relations, taxonomy_labels, splits = map(set, zip(*pretraining_rows, strict=True))
    assert relations == LABELS - {"hyponym", "has_part", "substance_of"} | {""}
    assert taxonomy_labels == {"parent", "ancestor", "other", ""}
    assert splits == {"train", "val"}


def test_every_pretraining_row_has_a_label(pretraining_rows):
    assert [row for row in pretraining_rows if row[2:4] == ("", "")] == []


@pytest.mark.parametrize(
    "pattern",
    ["*/val.tsv", "*/test.tsv", "cogalex/train.tsv", "evalution/train.tsv", "cogalex6/*gold_*"],
)
def test_bundled_data_lacks_held_out_benchmark_pairs(pattern, bundled_pairs, data_dir):
    held_out_pairs = get_pairs(read_rows(*data_dir.glob(pattern)))
    assert len(held_out_pairs) > 1000
    assert bundled_pairs & held_out_pairs == set()


@pytest.mark.parametrize(
    "pattern",
    [
        "texeval/environment_eurovoc.*",
        "texeval/food.*",
        "texeval/science.*",
        "texeval/science_eurovoc.*",
        "expansion/environment_*",
        "expansion/food_*",
        "expansion/science_*",
        "thesauri/physh*",
        "thesauri/yso*",
    ],
)
def test_bundled_data_pairs_no_two_terms_of_a_benchmark_taxonomy(pattern, bundled_pairs, data_dir):
    paths = list(data_dir.glob(pattern))
    if pattern.startswith("thesauri"):
        graph = rdflib.Graph().parse(paths[0])
        cells = [str(value) for _, name, value in graph if name.lower().endswith("label")]
    else:
        cells = [cell for row in read_rows(*paths) for cell in row]
    terms = set(map(normalize_term, cells))
    assert len(terms) > 100
    assert [pair for pair in bundled_pairs if terms.issuperset(pair)] == []


def test_bundled_data_lacks_the_everyday_pairs(bundled_pairs):
    assert bundled_pairs & get_pairs(read_rows(*EVERYDAY_FILES)) == set()


@pytest.mark.parametrize("name", ["val", "test", "dataset_v2/val", "dataset_v2/test"])
def test_pretraining_data_lacks_held_out_wordnet_pairs(name, pretraining_pairs):
    assert pretraining_pairs & get_pairs(read_rows(wordnet.DIRECTORY / f"{name}.tsv")) == set()


@pytest.mark.skipif(not WORDNET_DIRECTORY.exists(), reason="needs Debian's wordnet-base")
def test_training_rows_pair_no_two_terms_of_a_validation_taxonomy(pretraining_rows):
    training_pairs = get_pairs(row for row in pretraining_rows if row[4] == "train")
    for edges in subtrees.build_subtrees(WORDNET_DIRECTORY).values():
        terms = {*edges.child, *edges.parent}
        assert [pair for pair in training_pairs if terms.issuperset(pair)] == []


@pytest.mark.parametrize("paths", [EVERYDAY_FILES, list(V2_FILES.values())], ids=["everyday", "v2"])
def test_parts_share_no_pair(paths):
    assert sum(len(get_pairs(read_rows(path))) for path in paths) == len(
        get_pairs(read_rows(*paths))
    )


@pytest.mark.parametrize("path", [*EVERYDAY_FILES, *V2_FILES.values()], ids=lambda path: path.name)
def test_part_has_every_label_in_both_directions(path):
    triples = set(map(tuple, read_rows(path)))
    assert {label for _, _, label in triples} == LABELS
    assert {(y, x, INVERSES.get(label, label)) for x, y, label in triples} == triples


def test_pair_set_ignores_order_case_separators_and_plurals():
    pairs = exclusions.PairSet()
    pairs.add_pairs([("Ice_cream", "desserts")])
    assert ("dessert", "ice-cream") in pairs
    assert ("dessert", "ice") not in pairs


def test_pair_set_keeps_vocabularies_separate():
    pairs = exclusions.PairSet()
    pairs.add_vocabulary(["oak", "tree", "elm"])
    pairs.add_vocabulary(["oak", "wood"])
    assert ("elm", "oak") in pairs
    assert ("elm", "wood") not in pairs


def test_missing_benchmark_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"khn/val\.tsv"):
        exclusions.collect_held_out_pairs(tmp_path)
