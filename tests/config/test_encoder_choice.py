import pytest

from keml_tf import UserError, config
from keml_tf.pipeline import presets
from tests import samples

PAIRS = samples.build_dataset(samples.build_toy_pairs())
SENTENCES = samples.build_dataset(samples.build_toy_sentences())


def build_settings(preset, dataset=PAIRS, **options):
    return config.override_settings(presets.build_default_settings(preset, dataset), options)


@pytest.mark.parametrize(
    ("preset", "options", "name"),
    [
        ("fast", {}, "base"),
        ("small", {}, "small"),
        ("best", {}, "none"),
        ("paper", {}, "none"),
        ("fast", {"pretrained": "small"}, "small"),
        ("fast", {"language": "en-GB", "epochs": 1, "learning_rate": 2e-5}, "base"),
        ("fast", {"bert": "FacebookAI/roberta-base", "template": "{x} and {y}"}, "base"),
    ],
    ids=str,
)
def test_preset_starts_from_its_bundled_weights(preset, options, name):
    settings = build_settings(preset, **options)
    assert settings.pretrained == name
    if name != "none":
        assert settings.bert == config.PRETRAINED[name].bert
        assert not settings.uses_triples


@pytest.mark.parametrize(
    "options",
    [
        {"pretrained": "none"},
        {"bert": "another/encoder"},
        {"template": "{x} versus {y}"},
        {"kb": "triples.tsv"},
        {"kb_size": 36_000},
        {"shared_with": "cogalex"},
        {"lower_case": False},
        {"split": "word"},
    ],
    ids=str,
)
def test_another_encoder_or_knowledge_base_restores_the_wordnet_stage(options):
    settings = build_settings("fast", **options)
    assert (settings.pretrained, settings.constant_tokens) == ("none", "none")
    assert settings.uses_triples
    assert settings.peak_learning_rate == 4e-5


@pytest.mark.parametrize(
    ("preset", "options", "cause"),
    [
        ("fast", {"pretrained": "base", "bert": "other"}, "does not fit --bert=other"),
        ("fast", {"pretrained": "base", "kb_size": 9}, "does not fit --kb_size"),
        ("fast", {"pretrained": "base", "language": "de"}, "does not fit another --language"),
        ("paper", {"pretrained": "base"}, "does not fit --model=keml"),
        ("best", {"constant_tokens": "all", "template": "is {x} a {y}"}, "starts with"),
    ],
    ids=str,
)
def test_conflicting_options_are_refused(preset, options, cause):
    with pytest.raises(UserError, match=cause):
        build_settings(preset, **options)


def test_language_selects_a_multilingual_encoder_unless_one_is_named():
    settings = build_settings("fast", language="de")
    assert settings.bert == "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    assert (settings.pretrained, settings.encoder_learning_rate) == ("none", 1e-4)
    assert config.override_settings(settings, {"bert": "mine"}).encoder_learning_rate == 4e-5
    assert build_settings("fast", language="de", bert="mine").encoder_learning_rate == 4e-5
    assert "and" not in settings.template
    assert build_settings("fast", language="de", bert="mine").bert == "mine"
    assert "multilingual" in build_settings("small", SENTENCES, language="zh").bert
