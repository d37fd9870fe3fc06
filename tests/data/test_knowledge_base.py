import pandas as pd
import pytest

from keml_tf.config import DataSettings, KemlSettings, TemplateSettings
from keml_tf.data import datasets, knowledge_base, wordnet
from tests import samples


def build_table(*rows):
    return pd.DataFrame([row.split(",") for row in rows], columns=["x", "y", "label"])


def fold_term(word):
    return word.lower().replace("_", " ")


def collect_pairs(*tables):
    return {frozenset(map(fold_term, row[:2])) for t in tables for row in t.to_numpy().tolist()}


@pytest.mark.parametrize("name", ["khn", "bless", "root09", "evalution", "cogalex"])
def test_kb_file_obeys_the_word_rule(name, data_dir, cli, tmp_path):
    cli(stage="kb", dataset=name, run_dir=tmp_path)
    kb = pd.read_csv(tmp_path / "kb.tsv", sep="\t", header=None, dtype=str, na_filter=False)
    dataset = datasets.load_dataset(name, DataSettings())
    assert len(kb) == 16_700
    assert set(kb[2]) <= set(dataset.labels)
    assert (
        set()
        .union(*collect_pairs(kb))
        .isdisjoint(set().union(*collect_pairs(dataset.val, dataset.test)))
    )
    assert collect_pairs(kb).isdisjoint(collect_pairs(dataset.train))
    # The data set's own rows confirm each direction.
    for label, relation in datasets.benchmarks.BENCHMARKS[name].relations.items():
        if relation not in wordnet.SYMMETRIC:
            rows, known = (
                dataset.train[dataset.train.label == label],
                wordnet.get_relation_pairs(relation),
            )
            reverse = known.rename(columns={"x": "y", "y": "x"})
            assert len(rows.merge(known)) > 2 * len(rows.merge(reverse))


@pytest.mark.parametrize("rule", ["word", "pair"])
def test_rules_ignore_case_underscores_and_order(rule):
    train = build_table("hot,cold,synonym", "up,down,antonym", "a,b,isa", "c,d,random")
    dataset = samples.build_dataset(
        train, build_table("BAD,Good,isa"), build_table("Domestic Dog,dog,isa"), "random"
    )
    kb = knowledge_base.build_knowledge_base(
        dataset, KemlSettings(kb_size=200_000, leakage_rule=rule)
    )
    excluded_pairs = collect_pairs(*dataset.splits.values())
    assert len(excluded_pairs & collect_pairs(wordnet.read_pool())) >= 3
    assert excluded_pairs.isdisjoint(collect_pairs(kb))
    shared_words = {"good", "bad", "dog"} & set().union(*collect_pairs(kb))
    assert len(shared_words) == (3 if rule == "pair" else 0)
    assert collect_pairs(kb[kb.label == "random"]).isdisjoint(collect_pairs(wordnet.read_pool()))


def test_relations_are_balanced_within_the_pools_limits():
    dataset = samples.build_dataset(
        build_table("a,b,made of", "c,d,synonyms", "e,f,IsA", "g,h,mine")
    )
    counts = knowledge_base.build_knowledge_base(
        dataset, KemlSettings(kb_size=9000)
    ).label.value_counts()
    assert counts["made of"] == len(wordnet.get_relation_pairs("made_of"))
    assert abs(counts["synonyms"] - counts["IsA"]) <= 1
    assert counts.sum() == 9000


def test_leakage_rule_applies_to_a_users_knowledge_base(tmp_path):
    (tmp_path / "kb.csv").write_text('x,y,label\nB,a,p\nd,c,p\n"""q""",f,P\ng,h,foreign\nc,z,q\n')
    dataset = samples.build_dataset(
        build_table("a,b,q", "m,n,p"), build_table("c,d,p"), build_table("c,d,p")
    )
    for rule, expected in (
        ("word", [['"q"', "f", "p"]]),
        ("pair", [['"q"', "f", "p"], ["c", "z", "q"]]),
    ):
        settings = KemlSettings(kb=str(tmp_path / "kb.csv"), leakage_rule=rule)
        knowledge_base.write_knowledge_base(
            knowledge_base.build_knowledge_base(dataset, settings), settings, tmp_path
        )
        assert knowledge_base.read_knowledge_base(tmp_path).to_numpy().tolist() == expected


def test_word_split_keeps_held_out_words_out_under_the_pair_rule():
    held_out = build_table("good,qqq,isa")
    dataset = samples.build_dataset(build_table("a,b,isa"), held_out, held_out)
    for split, is_present in ("pair", True), ("word", False):
        triples = knowledge_base.build_knowledge_base(dataset, TemplateSettings(split=split))
        assert ("good" in {*triples.x, *triples.y}) == is_present


def test_part_of_speech_suffix_does_not_hide_a_held_out_pair(tmp_path):
    (tmp_path / "kb.csv").write_text("x,y,label\noak,tree,isa\nelm,tree,isa\n")
    held_out = build_table("oak-n,tree-n,isa")
    dataset = samples.build_dataset(build_table("a-n,b-n,isa"), held_out, held_out)
    settings = KemlSettings(kb=str(tmp_path / "kb.csv"), leakage_rule="pair")
    assert knowledge_base.build_knowledge_base(dataset, settings).x.tolist() == ["elm"]


def test_bundled_splits_share_no_pair():
    dataset = datasets.load_dataset("wordnet", DataSettings())
    pair_counts = [len(collect_pairs(split)) for split in dataset.splits.values()]
    assert pair_counts == [999, 147, 147]  # each in both directions
    assert len(collect_pairs(*dataset.splits.values())) == sum(pair_counts)
    assert "Princeton University" in (wordnet.DIRECTORY / "LICENSE").read_text()
