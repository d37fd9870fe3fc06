import gc
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import keml_tf
from keml_tf.common import files
from keml_tf.data import knowledge_base, model_files, normalization, wordnet
from keml_tf.models.bert import weights
from keml_tf.models.bert.encoder import PackedBert
from tests import samples


def test_both_models_learn_the_toy_data(template, markers):
    for model in (template, markers):
        assert json.loads((model.run.directory / "metrics.json").read_text())["test"]["f1"] == 1


def test_predictions_equal_transformers_with_the_stored_head(template):
    directory = template.run.directory / "finetune"
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(directory)(
            **tokenizer(" oak and leaf", return_tensors="pt")
        ).last_hidden_state[0]
    assert len(states) == 5
    assert not template.run.stages["finetune"]["reverse_share"]
    head = files.read_arrays(directory / "head.safetensors")
    logits = states[[1, 3]].numpy().ravel() @ head["head_kernel"] + head["head_bias"]
    expected = torch.softmax(torch.tensor(logits / template.run.temperature), dim=0)
    scores = template.predict([("oak", "leaf"), ("OAK", "Leaf")], all_scores=True)
    np.testing.assert_allclose(scores.filter(like="score:"), [expected] * 2, atol=1e-5)


def test_the_word_table_is_frozen(template, toy_roberta):
    before, after = map(model_files.ModelFiles, (toy_roberta, template.run.directory / "finetune"))
    np.testing.assert_array_equal(
        before.read_weight(weights.WORD_TABLE), after.read_weight(weights.WORD_TABLE)
    )


def test_the_knowledge_base_has_each_relation_in_its_direction_and_proportion(template):
    triples = knowledge_base.read_knowledge_base(template.run.directory)
    counts, pool = triples.label.value_counts(), wordnet.read_pool(wordnet.BROAD_POOL)
    assert counts["random"] == 20
    for relation, proportion in pool.label.value_counts(normalize=True).items():
        both_directions = counts.get(relation, 0) + counts.get(wordnet.INVERSES.get(relation), 0)
        assert both_directions == pytest.approx(80 * proportion, abs=1)
    for relation in wordnet.RELATIONS:
        known = wordnet.get_relation_pairs(relation, wordnet.BROAD_POOL)
        assert len(triples[triples.label == relation].merge(known)) == counts.get(relation, 0)
    assert len(set(normalization.get_pair_keys(triples))) == 100


@pytest.mark.parametrize("origin", ["own stage", "bert"])
def test_labels_start_from_the_heads_of_their_relations(
    origin, template, pairs_file, cli, tmp_path
):
    """At a rate of 0, the trained head is the one that it started as."""
    learned = template.run.directory / "encoder"
    if origin == "bert":
        flags = {"bert": learned, "kb_size": 0, "encoder_learning_rate": 0}
    else:
        flags = {"bert": template.run.settings.bert, "kb_size": 100, "encoder_learning_rate": 0}
        learned = tmp_path / "encoder"
    cli(
        stage="finetune",
        dataset=pairs_file,
        run_dir=tmp_path,
        epochs=1,
        relations="hypernym=antonym",
        **flags,
    )
    stored = files.read_arrays(learned / model_files.RELATION_HEADS)
    head = files.read_arrays(tmp_path / "finetune/head.safetensors")
    expected = [stored[relation] for relation in ("has_part", "antonym", "random")]
    np.testing.assert_array_equal(np.vstack([head["head_kernel"], head["head_bias"]]).T, expected)


def test_the_rate_factor_acts_on_the_training_set_alone(pairs_file, toy_roberta, cli, tmp_path):
    options = {"bert": toy_roberta, "kb_size": 20, "epochs": 1, "rate_factor": 0}
    cli(stage="finetune", dataset=pairs_file, run_dir=tmp_path, **options)
    directories = toy_roberta, tmp_path / "encoder", tmp_path / "finetune"
    start, learned, tuned = (
        weights.load_encoder(model_files.ModelFiles(directory), "float32").position_table
        for directory in directories
    )
    assert not np.array_equal(start, learned)
    np.testing.assert_array_equal(learned, tuned)


def test_a_large_model_is_freed_before_the_next_is_loaded(
    pairs_file, toy_roberta, monkeypatch, request, tmp_path
):
    def count_encoders():
        return sum(type(instance) is PackedBert for instance in gc.get_objects())

    monkeypatch.setattr(weights, "LARGE_HIDDEN_SIZE", 1)
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    before = count_encoders()
    keml_tf.train(pairs_file, tmp_path, bert=toy_roberta, kb_size=20, epochs=1)
    assert count_encoders() <= before + 1  # of the three that its stages load


def test_fine_tuning_again_reuses_the_knowledge(template, cli, tmp_path):
    log = cli(stage="finetune", run_dir=tmp_path, start_from=template.run.directory, epochs=1).err
    assert log.count("is copied from") == 2


def test_a_shared_knowledge_base_lacks_every_held_out_pair(data_dir, cli, tmp_path):
    names = ["khn", "bless", "root09", "evalution", "cogalex"]
    flags = {"stage": "kb", "preset": "best", "dataset": "cogalex"}
    paths = [path for name in names for path in (data_dir / name).glob("[tv][ea]*.tsv")]

    def read_pairs(path):
        lines = path.read_text().lower().replace("_", " ").splitlines()
        return {frozenset(line.split("\t")[:2]) for line in lines}

    held_out = set().union(*map(read_pairs, paths))
    cli(run_dir=tmp_path / "own", **flags)
    cli(run_dir=tmp_path / "shared", shared_with=", ".join(names[:-1]), **flags)
    own, shared = (read_pairs(tmp_path / name / "kb.tsv") for name in ("own", "shared"))
    assert len(paths) == 9
    assert len(shared) == 100_000
    assert own & held_out
    assert not shared & held_out


def test_a_run_predicts_without_its_encoder_stage(template, tmp_path):
    ignore = shutil.ignore_patterns("encoder", "tensorboard")
    moved = keml_tf.load(shutil.copytree(template.run.directory, tmp_path / "moved", ignore=ignore))
    pd.testing.assert_frame_equal(
        *(m.predict(samples.build_toy_pairs()) for m in (moved, template))
    )
