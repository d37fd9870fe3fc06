"""The settings that several models share."""

# ruff: noqa: RUF009 (the calls return dataclasses.field objects)

import dataclasses
import re
from collections.abc import Collection
from typing import ClassVar, Literal

from keml_tf.config.fields import setting, validate_fields
from keml_tf.config.pretrained import PretrainedName
from keml_tf.errors import UserError

type ExampleKind = Literal["pairs", "sentences"]
type Preset = Literal["paper", "fast", "small", "best"]
type Precision = Literal["auto", "float32", "bfloat16", "float16"]
type Metric = Literal["auto", "weighted", "micro", "cogalex", "semeval"]
type LeakageRule = Literal["word", "pair"]

STAGES = ("kb", "encoder", "embed", "meta", "finetune", "evaluate")
DEFAULT_DATASET = "wordnet"
MODEL_SETTINGS = ("bert", "second_bert")  # each names a directory or a model on the hub
LINK_LABELS = ("parent", "ancestor", "other")  # what y is to x, in a taxonomy


def are_link_labels(labels: Collection[str]) -> bool:
    """Returns whether `labels` are those of pairs that were built from a taxonomy."""
    return {"parent", "other"} <= set(labels) <= set(LINK_LABELS)


@dataclasses.dataclass(frozen=True)
class DataSettings:
    """How examples are read and split."""

    x_column: str = setting("", "kb", "Header or number of the first term's column, if not x.")
    y_column: str = setting("", "kb", "Header or number of the second term's column, if not y.")
    text_column: str = setting("", "kb", "Header or number of the sentence column, if not text.")
    label_column: str = setting("", "kb", "Header or number of the label column, if not label.")
    encoding: str = setting("", "kb", "The encoding of text files, if not UTF-8.")
    skip_invalid_rows: bool = setting(False, "kb", "Report invalid rows and continue past them.")
    reader_version: int = setting(
        2, "kb", "The rules for splitting; 1 in runs of format 1 to 4.", is_option=False
    )
    none_label: str = setting(
        "", "kb", "The label for no relation, or - if there is none; by default found by name."
    )
    split: Literal["pair", "word"] = setting(
        "pair", "kb", "What the splits made from the training file never have in common."
    )
    split_seed: int = setting(0, "kb", "Seed for the splits made from the training file.")

    @property
    def columns(self) -> dict[str, str]:
        """The column that the user named for each role, or an empty string."""
        return {role: getattr(self, f"{role}_column") for role in ("x", "y", "text", "label")}

    def __post_init__(self) -> None:
        validate_fields(self)


@dataclasses.dataclass(frozen=True)
class Settings(DataSettings):
    """The settings of every model."""

    model: ClassVar[str]
    kind: ClassVar[ExampleKind]
    # The stages whose files prediction reads.
    prediction_stages: ClassVar[tuple[str, ...]] = ("encoder", "embed", "finetune")
    # The stage that trains the transformer on the training set and stores it, if there is one.
    final_encoder_stage: ClassVar[str | None] = None

    preset: Preset = setting(
        "paper",
        "kb",
        "A model with its defaults: the paper's, for the benchmarks; RoBERTa-base (fast), for "
        "your own data; MiniLM (small); or RoBERTa-large (best).",
    )
    language: str = setting(
        "",
        "kb",
        "The terms' language, such as de. It selects a taxonomy's labels and, unless it is en, a "
        "multilingual encoder for a new run.",
    )
    seed: int = setting(0, "kb", "Seed for sampling, initial weights and dropout.", below=2**31)
    bert: str = setting(
        "google-bert/bert-base-uncased",
        "encoder",
        "An encoder's name on the Hugging Face hub, or its directory.",
    )
    precision: Precision = setting(
        "auto",
        "encoder",
        "Number format of the matrix products; auto is the fastest that the hardware supports.",
    )
    metric: Metric = setting(
        "auto",
        "encoder",
        "The F1 that selects epochs and heads the report; auto is the run's or the data set's.",
    )

    @property
    def stages(self) -> tuple[str, ...]:
        """The stages of a run with these settings, in order."""
        raise NotImplementedError

    @property
    def input_files(self) -> dict[str, str]:
        """Maps each setting that names a file or a model to the stage that reads it."""
        raise NotImplementedError

    @property
    def compute_precision(self) -> Precision:
        """The precision in which the model computes."""
        return self.precision

    @property
    def trains_on_validation_set(self) -> bool:
        """Whether the final weights are fitted to the validation set too."""
        return False

    def get_unused_settings(self) -> dict[str, str]:
        """Maps each setting that has no effect to the flag that disables it."""
        names = ["text_column"] if self.kind == "pairs" else ["x_column", "y_column"]
        if self.precision not in ("auto", self.compute_precision):
            names.append("precision")
        return dict.fromkeys(names, f"--model={self.model}")


@dataclasses.dataclass(frozen=True)
class PairSettings(Settings):
    """The settings of the models for word pairs: the knowledge base and the template."""

    kind: ClassVar[ExampleKind] = "pairs"

    pretrained: PretrainedName = setting(
        "none",
        "kb",
        "Bundled weights that have learned WordNet: a run starts from them, and the other stages "
        "use them in place of --run_dir. By default base under fast, and small under small.",
    )
    kb: str = setting("", "kb", "A file of your own triples, which replaces WordNet.")
    kb_size: int = setting(16_700, "kb", "Number of triples taken from WordNet; 0 for none.")
    leakage_rule: LeakageRule = setting(
        "word",
        "kb",
        "Drop a triple that shares a word, or only one that shares its pair, with the validation "
        "or test set. --split=word implies word.",
    )
    relations: str = setting(
        "", "kb", "WordNet's relation for each label, as label=relation,...; else found by name."
    )
    shared_with: str = setting(
        "", "kb", "Comma-separated data sets whose held-out pairs the triples must exclude too."
    )
    template: str = setting(
        "{x} {sep} {y}", "encoder", "The phrase that a pair is inserted into; {sep} is [SEP]."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        placeholders = [name for name in re.findall(r"\{\w*\}", self.template) if name != "{sep}"]
        if sorted(placeholders) != ["{x}", "{y}"]:
            raise UserError(
                "--template must have {x} and {y} once each, and no other placeholder but {sep}, "
                f"as in '{{x}} and {{y}}', not {self.template!r}."
            )

    @property
    def input_files(self) -> dict[str, str]:
        if self.kb:
            return {"bert": "encoder", "kb": "kb"}
        return {"bert": "encoder"}

    @property
    def uses_pretrained(self) -> bool:
        """Whether the run starts from bundled weights."""
        return self.pretrained != "none"

    @property
    def uses_triples(self) -> bool:
        """Whether the run learns a knowledge base itself."""
        return self.kb_size > 0

    @property
    def effective_leakage_rule(self) -> LeakageRule:
        """`leakage_rule`, except that a split by word keeps held-out words from all training."""
        return "word" if self.split == "word" else self.leakage_rule

    @property
    def uses_broad_pool(self) -> bool:
        """Whether the knowledge base has all of WordNet's relations, under WordNet's names."""
        return False

    def get_unused_settings(self) -> dict[str, str]:
        unused = super().get_unused_settings()
        if self.kb:
            unused["relations"] = "--kb"
        if not self.kb_size:
            unused["kb"] = "--kb_size=0"
        return unused
