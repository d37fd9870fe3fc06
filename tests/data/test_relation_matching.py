import pandas as pd
import pytest

from keml_tf.data import relation_matching

KNOWN_PAIRS = [("oak", "tree"), ("dog", "animal"), ("car", "vehicle"), ("rose", "flower")]
UNKNOWN_CHILDREN = [(f"zorb{index}", "quux") for index in range(4)]
UNKNOWN_PAIRS = [(f"zorb{index}", f"quux{index}") for index in range(4)]


@pytest.mark.parametrize(
    ("pairs", "label", "expected"),
    [
        (KNOWN_PAIRS, "narrower", "hypernym"),
        (UNKNOWN_CHILDREN, "hypo", "hypernym"),
        ([pair[::-1] for pair in UNKNOWN_CHILDREN], "hypo", "hyponym"),
        (UNKNOWN_PAIRS, "hypo", None),
        (UNKNOWN_CHILDREN, "mero", None),
        (UNKNOWN_PAIRS, "skos:broader", "hypernym"),
        (UNKNOWN_PAIRS, "/r/PartOf", "part_of"),
    ],
)
def test_direction_follows_the_rows(pairs, label, expected):
    train = pd.DataFrame(pairs, columns=["x", "y"]).assign(label=label)
    assert relation_matching.match_relations(train).get(label) == expected


def test_reader_version_1_matches_by_name_alone():
    train = pd.DataFrame(UNKNOWN_CHILDREN, columns=["x", "y"]).assign(
        label=["hypo", "skos:broader"] * 2
    )
    assert relation_matching.match_relations(train, legacy=True) == {"hypo": "hyponym"}
