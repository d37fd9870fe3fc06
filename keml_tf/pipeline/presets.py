"""Which model a preset trains on a data set, and with which defaults."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from typing import Any

from keml_tf import config
from keml_tf.config import Settings, encoder_choice
from keml_tf.data import benchmarks
from keml_tf.data.columns import Kind
from keml_tf.data.datasets import Dataset


@dataclasses.dataclass(frozen=True)
class PresetDefinition:
    """A preset's model for each kind of example, and its departures from that model's defaults."""

    settings_classes: Mapping[Kind, type[Settings]]
    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    pretrained: str = "none"  # the bundled weights that a model for pairs starts from
    pair_values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    sentence_values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    benchmark_values: Mapping[str, Mapping[str, Any]] | None = None  # replace size-based defaults
    large_batch_epoch_count: int = 3  # a large batch costs less for each pair
    min_sentence_epoch_count: int = config.MarkerSettings.epochs


_TRANSFORMERS: dict[Kind, type[Settings]] = {
    "pairs": config.TemplateSettings,
    "sentences": config.MarkerSettings,
}
_ROBERTA_LARGE = "FacebookAI/roberta-large"
_SHORT_SCHEDULE: dict[str, Any] = {"meta_iterations": 20, "epochs": 2}
_DEMONSTRATION: dict[str, Any] = {
    "pretrained": "lkb-bert",
    "kb_size": 0,
    "encoder_epochs": 1,
    "meta_iterations": 10,
    "meta_batch_size": 64,
    "epochs": 4,
}
PRESETS = {
    "paper": PresetDefinition(
        {"pairs": config.KemlSettings, "sentences": config.CrcnnSettings},
        sentence_values={"bert": "google-bert/bert-large-uncased", "second_bert": _ROBERTA_LARGE},
        benchmark_values={
            "wordnet": _DEMONSTRATION,
            "khn": _SHORT_SCHEDULE | {"encoder_batch_size": 64, "encoder_learning_rate": 1e-4},
            "bless": _SHORT_SCHEDULE,
            "cogalex": {"encoder_epochs": 8, "encoder_drop_random": 0.7, "drop_random": 0.7},
        },
    ),
    "fast": PresetDefinition(_TRANSFORMERS, pretrained="base"),
    "small": PresetDefinition(
        _TRANSFORMERS,
        values={
            "bert": config.PRETRAINED["small"].bert,
            "encoder_learning_rate": encoder_choice.MINILM_LEARNING_RATE,
        },
        pretrained="small",
    ),
    "best": PresetDefinition(
        _TRANSFORMERS,
        values={"bert": _ROBERTA_LARGE, "encoder_learning_rate": 2e-5},
        pair_values={"kb_size": 100_000},
        large_batch_epoch_count=6,
        min_sentence_epoch_count=5,
    ),
}

_LARGE_BATCH_MIN_PAIR_COUNT = 15_000  # in an epoch
_LARGE_BATCH_SCHEDULE: dict[str, Any] = {"batch_size": 128, "rate_factor": 3.0}
_MAX_META_TASK_COUNT = 8  # otherwise meta-learning's time is quadratic in the label count


def choose_preset(
    dataset: Dataset, model: str | None, last_stage: str, option_names: Collection[str]
) -> str:
    """Returns the preset of a new run whose command names none.

    A benchmark gets `paper` and users' own data gets `fast`, unless the command names a model,
    `--system`, or a stage that `fast` lacks. No other setting affects the choice.
    """
    if model in config.MODELS:
        return config.MODELS[model].preset
    fast_stages = PRESETS["fast"].settings_classes[dataset.kind]().stages
    if dataset.benchmark or "system" in option_names or last_stage not in fast_stages:
        return "paper"
    return "fast"


def build_default_settings(preset: str, dataset: Dataset) -> Settings:
    """Returns the settings of `preset` on `dataset`.

    Raises:
        UserError: `preset` is unknown.
    """
    values: dict[str, Any] = {"preset": preset}
    Settings(**values)  # validates the name
    definition = PRESETS[preset]
    settings_class = definition.settings_classes[dataset.kind]
    if dataset.benchmark and definition.benchmark_values is not None:
        values |= definition.benchmark_values.get(dataset.benchmark, {})
    elif issubclass(settings_class, config.TransformerSettings):
        values |= _compute_transformer_defaults(definition, settings_class, dataset)
    else:
        values |= _compute_paper_defaults(settings_class, dataset)
    values |= definition.values
    values |= definition.pair_values if dataset.kind == "pairs" else definition.sentence_values
    settings = settings_class(**values)
    if dataset.kind == "pairs" and definition.pretrained != "none":
        settings = config.override_settings(settings, {"pretrained": definition.pretrained})
    language = benchmarks.BENCHMARKS[dataset.benchmark].language if dataset.benchmark else "en"
    return (
        settings if language == "en" else config.override_settings(settings, {"language": language})
    )


def _compute_transformer_defaults(
    definition: PresetDefinition, settings_class: type[config.TransformerSettings], dataset: Dataset
) -> dict[str, Any]:
    """Returns the defaults that depend on the size and the balance of the training set."""
    row_count = len(dataset.train)
    unrelated_count = int(dataset.is_unrelated.sum())
    # An epoch has no more examples without a relation than with one.
    dropped_fraction = max(0, 2 * unrelated_count - row_count) / max(1, unrelated_count)
    example_count = 14_000 if dataset.kind == "pairs" else 3_000
    values: dict[str, Any] = {
        "epochs": _count_epochs(example_count, row_count, settings_class.epochs, maximum=10),
        "drop_random": math.floor(100 * dropped_fraction) / 100,
    }
    if dataset.kind == "pairs":
        if config.are_link_labels(dataset.labels):
            values["both_orders"] = False  # a reversed link has no label of its own
        epoch_pair_count = row_count - dropped_fraction * unrelated_count
        if epoch_pair_count >= _LARGE_BATCH_MIN_PAIR_COUNT:
            values |= _LARGE_BATCH_SCHEDULE | {"epochs": definition.large_batch_epoch_count}
    else:
        values["epochs"] = max(values["epochs"], definition.min_sentence_epoch_count)
    return values


def _compute_paper_defaults(settings_class: Any, dataset: Dataset) -> dict[str, Any]:
    """Returns KEML's or CR-CNN's defaults for users' own data."""
    row_count = len(dataset.train)
    values: dict[str, Any] = {
        "epochs": _count_epochs(10_000, row_count, settings_class.epochs, maximum=50)
    }
    if settings_class is config.KemlSettings:
        default_epochs = settings_class.encoder_epochs
        values["encoder_epochs"] = _count_epochs(3_000, row_count, default_epochs, maximum=15)
        values["leakage_rule"] = "pair"  # the paper's stricter rule matters only on benchmarks
        if len(dataset.labels) > _MAX_META_TASK_COUNT:
            values["meta_tasks"] = _MAX_META_TASK_COUNT
    return values


def _count_epochs(example_count: int, row_count: int, minimum: int, maximum: int) -> int:
    """Returns the epochs over `row_count` rows that add up to `example_count`, within bounds."""
    return max(minimum, min(maximum, math.ceil(example_count / row_count)))
