"""The record of learned examples, and how runs pass it on."""

import hashlib
import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keml_tf
from keml_tf.data import datasets, knowledge_base
from keml_tf.runs import learned_examples, lineage, manifest
from keml_tf.runs.learned_examples import LearnedExamples, Origin
from tests import samples

TERMS = st.text("abc", min_size=1, max_size=2)
PAIRS = st.lists(st.tuples(TERMS, TERMS), max_size=12)


def build_pairs(pairs):
    return pd.DataFrame(pairs, columns=["x", "y"], dtype=object)


def remove_record(run_directory):
    """Makes a run look like one of an earlier format, and returns it."""
    run = manifest.load_run(run_directory)
    for stage in ("encoder", "finetune"):
        (run_directory / stage / learned_examples.FILE).unlink()
        del run.stages[stage]["files"][f"{stage}/{learned_examples.FILE}"]
    run.save()
    return run


@given(PAIRS, PAIRS)
def test_membership_equals_that_of_a_set_of_unordered_pairs(learned_pairs, queries):
    learned = LearnedExamples().add(Origin.TRAINING_SET, build_pairs(learned_pairs))
    expected = [(x, y) in learned_pairs or (y, x) in learned_pairs for x, y in queries]
    assert (learned.find_origins(build_pairs(queries)) != "").tolist() == expected


def test_stored_hash_is_blake2b_of_the_sorted_normalized_terms():
    learned = LearnedExamples().add(Origin.TRAINING_SET, build_pairs([("Tree-n", "Holm_oak")]))
    expected = hashlib.blake2b(b"holm oak\ttree", digest_size=8).digest()
    assert learned.hashes[Origin.TRAINING_SET].tobytes() == expected


def test_reuse_survives_saving_and_keeps_only_the_pretrained_origin(tmp_path):
    pairs = build_pairs([("a", "b"), ("c", "d"), ("e", "f")])
    learned = LearnedExamples().add(Origin.TRAINING_SET, pairs[:1])
    learned = learned.add(Origin.PRETRAINED_WEIGHTS, pairs[1:2]).add_unknown(Origin.KNOWLEDGE_BASE)
    learned.save(tmp_path)
    reused = LearnedExamples.load(tmp_path).mark_as_reused()
    assert reused.find_origins(pairs).tolist() == ["reused encoder", "pretrained weights", ""]
    assert reused.unknown_origins == {Origin.REUSED_ENCODER}


@pytest.mark.parametrize(("name", "expected"), [("keml", "training set"), ("template", "")])
def test_only_kemls_encoder_learns_the_training_set(name, expected, request):
    run = request.getfixturevalue(name).run
    train = datasets.load_dataset(run.dataset, run.settings).train
    learned = lineage.read_learned_examples(run, "encoder")
    assert set(learned.find_origins(train)) == {expected}
    triples = knowledge_base.read_knowledge_base(run.directory)
    assert set(learned.find_origins(triples)) == {"knowledge base"}


def test_reused_encoder_is_excluded_transitively_without_its_run(template, pairs_file, tmp_path):
    options = {"kb_size": 0, "epochs": 1, "precision": "float32"}
    first_model = shutil.copytree(template.run.directory / "finetune", tmp_path / "model")
    run = keml_tf.train(pairs_file, tmp_path / "run", bert=first_model, split_seed=2, **options).run
    shutil.rmtree(first_model)
    first_train = datasets.load_dataset(pairs_file, template.run.settings).train
    test = datasets.load_dataset(pairs_file, run.settings).test
    overlap_count = len(test.merge(first_train))
    scores = json.loads((run.directory / "metrics.json").read_text())["test"]
    assert 0 < overlap_count < len(test)
    assert scores["learned_counts"] == {"reused encoder": overlap_count}
    assert sum(s["support"] for s in scores["classes"].values()) == len(test) - overlap_count
    assert "" not in LearnedExamples.load(run.directory / "finetune").find_origins(first_train)


def test_run_without_a_record_derives_it_from_its_data_set(keml, keml_copy):
    examples = pd.concat([samples.build_toy_pairs(), knowledge_base.read_knowledge_base(keml_copy)])
    expected = lineage.read_learned_examples(keml.run).find_origins(examples)
    derived = lineage.read_learned_examples(remove_record(keml_copy))
    assert derived.find_origins(examples).tolist() == expected.tolist()
    assert not derived.unknown_origins


def test_run_without_a_record_or_data_set_says_what_is_unknown(keml_copy):
    run = remove_record(keml_copy)
    run.dataset = str(keml_copy / "gone.csv")
    triples = knowledge_base.read_knowledge_base(keml_copy)
    evaluation = keml_tf.Predictor(run).evaluate(pd.concat([samples.build_toy_pairs(), triples]))
    assert evaluation.learned_counts == {"knowledge base": len(triples)}
    assert "no record of the examples of the training set" in str(evaluation)
