import pytest

from keml_tf import config
from keml_tf.pipeline import job_builder, presets
from keml_tf.pipeline.request import TrainingRequest
from tests import samples


def build_dataset(row_count, label_count=3, unrelated_count=0):
    names = ["random"] * unrelated_count + [
        str(n % label_count) for n in range(row_count - unrelated_count)
    ]
    pairs = (
        samples.build_toy_pairs()
        .sample(row_count, replace=True, random_state=0)
        .assign(label=names)
    )
    return samples.build_dataset(pairs, none_label="random" if unrelated_count else None)


@pytest.mark.parametrize(
    ("source", "options", "preset", "model"),
    [
        ("pairs_file", {}, "fast", "template"),
        ("pairs_file", {"seed": 1, "kb_size": 0, "epochs": 2}, "fast", "template"),
        ("pairs_file", {"preset": "best"}, "best", "template"),
        ("pairs_file", {"last_stage": "meta"}, "paper", "keml"),
        ("pairs_file", {"model": "keml"}, "paper", "keml"),
        ("pairs_file", {"system": "keml-s"}, "paper", "keml"),
        ("pairs_file", {"learning_rate": 2e-5}, "fast", "template"),
        ("pairs_file", {"preset": "best", "learning_rate": 2e-5}, "best", "template"),
        ("sentences_file", {}, "fast", "markers"),
        ("sentences_file", {"learning_rate": 2e-5}, "fast", "markers"),
        ("wordnet", {}, "paper", "keml"),
        ("wordnet", {"model": "template"}, "fast", "template"),
    ],
    ids=str,
)
def test_command_selects_the_model(source, options, preset, model, toy_bert, request, tmp_path):
    options = options | {"bert": toy_bert}
    last_stage = options.pop("last_stage", "evaluate")
    named_model = options.pop("model", None)
    if source.endswith("file"):
        source = request.getfixturevalue(source)
    job = job_builder.build_job(TrainingRequest(tmp_path, source, options, last_stage, named_model))
    assert (job.settings.preset, job.settings.model) == (preset, model)


def test_another_preset_has_its_own_defaults_and_keeps_the_split(pairs_file, cli, tmp_path):
    cli(stage="kb", dataset=pairs_file, run_dir=tmp_path / "fast", kb_size=0, split_seed=3)
    request = TrainingRequest(
        tmp_path / "best", None, {"preset": "best"}, "kb", start_from=tmp_path / "fast"
    )
    job = job_builder.build_job(request)
    assert job.settings.bert == "FacebookAI/roberta-large"
    assert job.settings.split_seed == 3
    assert job.copied_stages == ()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"preset": "better"}, "one of paper, fast, small, best"),
        ({"meta_tasks": 3}, "add --preset=paper to train --model=keml"),
        ({"preset": "best", "model": "keml"}, "need --model=template"),
        ({"preset": "fast", "stage": "meta"}, "no stage meta"),
        ({"shared_with": "nonsense", "stage": "kb"}, "nonsense is not a file"),
    ],
    ids=str,
)
def test_invalid_combination_is_refused(flags, message, pairs_file, run_failing_cli, tmp_path):
    assert message in run_failing_cli(dataset=pairs_file, run_dir=tmp_path / "new", **flags)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("preset", "name"), [("paper", "encoder_epochs"), ("paper", "epochs"), ("fast", "epochs")]
)
def test_small_data_sets_get_more_epochs(preset, name):
    small, large = (
        presets.build_default_settings(preset, build_dataset(row_count))
        for row_count in (200, 14_000)
    )
    assert getattr(small, name) > getattr(large, name) == getattr(config.MODELS[large.model], name)


def test_crcnn_has_a_second_model_only_with_the_default_one():
    dataset = samples.build_dataset(samples.build_toy_sentences(), none_label="Other")
    defaults = presets.build_default_settings("paper", dataset)
    assert defaults.input_files.keys() == {"bert", "second_bert"}
    for options in {"bert": "google-bert/bert-base-uncased"}, {"language": "de"}:
        assert config.override_settings(defaults, options).input_files.keys() == {"bert"}


def test_meta_task_count_is_at_most_eight():
    assert [
        presets.build_default_settings("paper", build_dataset(200, n)).meta_tasks for n in (5, 40)
    ] == [0, 8]


@pytest.mark.parametrize(
    ("unrelated_count", "dropped"), [(0, 0), (100, 0), (160, 0.75), (199, 0.99)]
)
def test_drop_random_balances_each_epoch(unrelated_count, dropped):
    assert (
        presets.build_default_settings(
            "fast", build_dataset(200, unrelated_count=unrelated_count)
        ).drop_random
        == dropped
    )


@pytest.mark.parametrize(
    ("row_count", "unrelated_count", "options", "schedule"),
    [
        (14_999, 0, {}, (32, 1, 2)),
        (15_000, 0, {}, (128, 3, 3)),
        (30_000, 25_000, {}, (32, 1, 2)),  # 10,000 in an epoch
        (15_000, 0, {"batch_size": 128}, (128, 3, 3)),
        (15_000, 0, {"batch_size": 16}, (16, 1, 3)),
        (15_000, 0, {"batch_size": 64, "rate_factor": 2}, (64, 2, 3)),
    ],
    ids=str,
)
def test_large_data_set_gets_a_larger_batch_and_rate(row_count, unrelated_count, options, schedule):
    defaults = presets.build_default_settings(
        "fast", build_dataset(row_count, unrelated_count=unrelated_count)
    )
    settings = config.override_settings(defaults, options)
    assert (settings.batch_size, settings.rate_factor, settings.epochs) == schedule


@pytest.mark.parametrize(
    ("preset", "row_count", "unrelated_count", "schedule"),
    [
        ("best", 14_999, 0, (32, 2)),
        ("best", 15_000, 0, (128, 6)),
        ("best", 40_000, 33_000, (32, 2)),  # 14,000 in an epoch
        ("fast", 15_000, 0, (128, 3)),
    ],
)
def test_best_trains_longer_on_large_data_sets(preset, row_count, unrelated_count, schedule):
    settings = presets.build_default_settings(
        preset, build_dataset(row_count, unrelated_count=unrelated_count)
    )
    assert (settings.batch_size, settings.epochs) == schedule


@pytest.mark.parametrize(("preset", "epochs"), [("fast", 3), ("best", 5)])
def test_best_trains_longer_on_sentences(preset, epochs):
    sentences = samples.build_toy_sentences().sample(3000, replace=True, random_state=0)
    dataset = samples.build_dataset(sentences, none_label="Other")
    assert presets.build_default_settings(preset, dataset).epochs == epochs
