"""Validating and overriding settings."""

import pytest

import keml_tf
from keml_tf import UserError, config
from keml_tf.config import fields, keywords
from keml_tf.config.registry import OPTION_FIELDS
from keml_tf.metrics import classification


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "--epochs must be at least 1, not 0"),
        ({"epochs": "3"}, "--epochs must be of type int, not '3'"),
        ({"dropout": 1}, "at least 0 and below 1"),
        ({"learning_rate": float("nan")}, "must be at least 0, not nan"),
        ({"system": "kml"}, "one of keml, keml-s, lkb-bert"),
        ({"precision": "int8"}, "one of auto, float32"),
        ({"template": "{x} {z}"}, "must have {x} and {y} once each"),
        ({"system": "lkb-bert", "meta_tasks": 3}, "no effect with --system=lkb-bert"),
        ({"units": 3}, "not a setting of --model=keml"),
        ({"rate_factor": 3}, "add --preset=fast"),
    ],
    ids=str,
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        config.override_settings(config.KemlSettings(), options)


@pytest.mark.parametrize(
    ("options", "expected_rate"),
    [
        ({}, 12e-5),
        ({"encoder_learning_rate": 1e-5}, 3e-5),
        ({"batch_size": 8}, 4e-5),
        ({"adapter_rank": 8}, 12e-4),
        ({"learning_rate": 2e-5}, 2e-5),
        ({"learning_rate": 2e-5, "adapter_rank": 8}, 2e-5),
        ({"learning_rate": 2e-5, "encoder_learning_rate": 1e-5}, 2e-5),
    ],
    ids=str,
)
def test_peak_learning_rate(options, expected_rate):
    settings = config.override_settings(config.TemplateSettings(rate_factor=3.0), options)
    assert settings.peak_learning_rate == pytest.approx(expected_rate)


@pytest.mark.parametrize("name", ["rate_factor", "encoder_learning_rate"])
def test_rate_that_learning_rate_replaces_is_refused(name):
    with pytest.raises(UserError, match=f"--{name} has no effect with --learning_rate"):
        config.override_settings(config.MarkerSettings(), {"learning_rate": 1e-5, name: 1.0})


def test_crcnn_computes_in_float32():
    assert config.CrcnnSettings().compute_precision == "float32"
    with pytest.raises(UserError, match="--precision has no effect with --model=crcnn"):
        config.override_settings(config.CrcnnSettings(), {"precision": "bfloat16"})


def test_metric_choices_are_the_implemented_metrics():
    assert set(fields.get_choices(config.Metric)) == {"auto", *classification.METRICS}


@pytest.mark.parametrize("settings_class", config.MODELS.values())
def test_models_agree_on_the_type_of_each_option(settings_class):
    for field in fields.get_option_fields(settings_class):
        assert type(field.default) is type(OPTION_FIELDS[field.name].default)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Use --system=lkb-bert, or --epochs=4.", "Use system='lkb-bert', or epochs=4."),
        ("--kb_size has no effect.", "`kb_size` has no effect."),
        ("Add --notune_vectors.", "Add tune_vectors=False."),
        ("The term --foo in a--seed", "The term --foo in a--seed"),
        ("Resume with --stage=all --run_dir=a b", "Resume with keml_tf.train(run_dir='a b')"),
    ],
)
def test_python_errors_name_keywords(message, expected):
    with pytest.raises(UserError) as raised, keywords.name_keywords_in_errors():
        raise UserError(message)
    assert str(raised.value) == expected
    assert raised.value.command_line_message == message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "no keyword 'epoch'. Did you mean 'epochs'"),
        ({"startfrom": "a"}, "Did you mean 'start_from'"),
        ({"reader_version": 1}, "no keyword 'reader_version'"),
        ({"meta_tasks": 3}, "^`meta_tasks` is not a setting of model='template'.*preset='paper'"),
    ],
    ids=str,
)
def test_train_names_an_invalid_keyword(options, message, pairs_file, tmp_path):
    with pytest.raises(UserError, match=message):
        keml_tf.train(pairs_file, tmp_path, **options)
