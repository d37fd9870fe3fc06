"""Every run that the tables need."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from experiments import benchmarks
from experiments.provenance import TINY_BERT
from keml_tf import config
from keml_tf.pipeline import presets

SEEDS = (0, 1, 2)
LARGE_DATASETS = ("khn", "bless")  # on these, the seeds share one encoder
SMALL_DATASETS = ("root09", "evalution", "cogalex")
PAIR_DATASETS = (*LARGE_DATASETS, *SMALL_DATASETS)
DATASETS = (*PAIR_DATASETS, "semeval")
BASELINES = ("concat", "diff")

type Options = dict[str, Any]

_BERT_ONLY = {"bert": config.CrcnnSettings.bert}  # BERT-base alone, in the paper's 400 dimensions
# Each system's tables and options.
CRCNN_VARIANTS: dict[str, tuple[list[str], Options]] = {
    "crcnn": (["crcnn-5", "crcnn-6"], {}),
    "crcnn-400": (["crcnn-2", "crcnn-3", "crcnn-4", "crcnn-5"], _BERT_ONLY),
    "crcnn-span": (["crcnn-2"], _BERT_ONLY | {"context": "span"}),
    "crcnn-span-no-positions": (["crcnn-2"], _BERT_ONLY | {"context": "span", "position_size": 0}),
    "crcnn-no-positions": (["crcnn-2"], _BERT_ONLY | {"position_size": 0}),
    "crcnn-other": (["crcnn-3"], _BERT_ONLY | {"other_embedding": True}),
    "cnn-softmax": (["crcnn-4"], _BERT_ONLY | {"loss": "softmax"}),
    "crcnn-published": (["crcnn-5"], _BERT_ONLY | {"recipe": "published"}),
    "crcnn-joined": (["crcnn-5"], {"word_vectors": "joined-vectors.bin"}),  # under --runs
}
_QUICK_ENCODER = {"bert": TINY_BERT, "kb_size": 100, "encoder_epochs": 1}
_QUICK_CRCNN = {"bert": TINY_BERT, "epochs": 1, "units": 16, "word_size": 16, "refit": False}


@dataclasses.dataclass(frozen=True)
class Trial:
    """One system on one data set with one seed.

    Attributes:
        dataset: The benchmark's name.
        system: The system's name in the result files.
        seed: The seed's number in the result files.
        tables: The names of the tables that use the result.
        options: The settings that differ from the preset, after the encoder.
        encoder_options: Those of the encoder; None for a system without one.
    """

    dataset: str
    system: str
    seed: int
    tables: frozenset[str]
    options: Options
    encoder_options: Options | None = None

    @property
    def name(self) -> str:
        """The path of the result files in their directory, without a suffix."""
        return f"{self.dataset}/{self.system}.seed{self.seed}"

    def build_settings(self) -> config.Settings:
        """Returns the preset's settings with all options applied."""
        defaults = presets.build_default_settings("paper", benchmarks.load_benchmark(self.dataset))
        return config.override_settings(defaults, (self.encoder_options or {}) | self.options)

    def build_encoder_settings(self) -> config.Settings:
        """Returns the preset's settings with only `encoder_options` applied."""
        return dataclasses.replace(self, options={}).build_settings()

    def shares_encoder_with(self, other: Trial) -> bool:
        """Returns whether both trials start from the same trained encoder."""
        return (self.dataset, self.encoder_options) == (other.dataset, other.encoder_options)


def list_trials(is_quick: bool = False) -> list[Trial]:
    """Returns all trials, ordered by seed and then with the small data sets first."""
    seeds = SEEDS[:1] if is_quick else SEEDS
    pair_datasets = ("cogalex",) if is_quick else PAIR_DATASETS[::-1]
    trials: list[Trial] = []
    for seed in seeds:
        for dataset in pair_datasets:
            trials += _list_pair_trials(dataset, seed, is_quick)
        for system, (tables, options) in CRCNN_VARIANTS.items():
            if is_quick and "word_vectors" in options:
                continue
            options = options | {"seed": seed}
            if is_quick:
                options |= _QUICK_CRCNN
            trials.append(Trial("semeval", system, seed, _add_claims(tables), options))
    return trials


def _list_pair_trials(dataset: str, seed: int, is_quick: bool) -> Iterator[Trial]:
    def build_trial(
        name: str, tables: list[str], encoder_options: Options, **options: Any
    ) -> Trial:
        if dataset in LARGE_DATASETS:
            encoder_options = encoder_options | {"seed": 0}
            options["learner_seed"] = seed
        else:
            encoder_options = encoder_options | {"seed": seed}
        if is_quick:
            encoder_options = _QUICK_ENCODER | encoder_options
            options["epochs"] = 1
            if "system" not in options:
                options["meta_iterations"] = 2
        return Trial(dataset, name, seed, _add_claims(tables), options, encoder_options)

    is_first_seed = seed == SEEDS[0]
    main_tables = ["keml-3" if dataset == "cogalex" else "keml-1"]
    untested_tables = ["keml-untested"] if dataset in SMALL_DATASETS else []
    loss_tables = ["keml-4"] if is_first_seed else []

    if is_first_seed and dataset != "cogalex":
        for name in BASELINES:
            yield Trial(dataset, name, seed, _add_claims(main_tables), {})
    yield build_trial("lkb-bert", main_tables + loss_tables, {}, system="lkb-bert")
    yield build_trial("keml-s", main_tables, {}, system="keml-s")
    keml = build_trial("keml", [*main_tables, "keml-5", "keml-time", *untested_tables], {})
    yield keml
    if dataset == "cogalex":
        yield build_trial("keml-s-all-random", main_tables, {}, system="keml-s", drop_random=0.0)
        yield build_trial("keml-all-random", main_tables, {}, drop_random=0.0)
    if untested_tables:
        yield build_trial("keml-fomaml", untested_tables, {}, meta_update="fomaml")
        epochs = _count_equivalent_epochs(keml)
        yield build_trial("keml-s-long", untested_tables, {}, system="keml-s", epochs=epochs)
    if untested_tables and is_first_seed:
        yield build_trial("keml-no-wordnet", untested_tables, {"kb_size": 0})
        yield build_trial("keml-pair-rule", untested_tables, {"leakage_rule": "pair"})
    if loss_tables:
        for loss in ("binary", "multi"):
            name = f"lkb-bert-{loss}"
            yield build_trial(name, loss_tables, {"encoder_loss": loss}, system="lkb-bert")


def _count_equivalent_epochs(keml: Trial) -> int:
    """Returns the epochs in which KEML-S sees as many batches as `keml` does in its two stages."""
    settings, dataset = keml.build_settings(), benchmarks.load_benchmark(keml.dataset)
    assert isinstance(settings, config.KemlSettings)
    task_count = settings.meta_iterations * (settings.meta_tasks or len(dataset.relation_ids))
    row_count = len(dataset.train) - settings.drop_random * dataset.is_unrelated.sum()
    batches_per_epoch = math.ceil(row_count / settings.batch_size)
    return settings.epochs + math.ceil(task_count * settings.meta_inner_steps / batches_per_epoch)


def _add_claims(tables: list[str]) -> frozenset[str]:
    """Adds the table of claims, which uses every trial."""
    return frozenset([*tables, "claims"])
