"""The settings of the presets that fine-tune a whole transformer."""

# ruff: noqa: RUF009 (the calls return dataclasses.field objects)

import dataclasses
from typing import ClassVar

from keml_tf.config.base import ExampleKind, LeakageRule, PairSettings, Preset, Settings
from keml_tf.config.fields import redeclare_setting, setting
from keml_tf.config.pretrained import ConstantTokens
from keml_tf.errors import UserError

ADAPTER_RATE_FACTOR = 10  # low-rank adapters need a higher rate than the matrices themselves
# The settings of a run's own WordNet stage, which bundled weights replace.
KNOWLEDGE_STAGE_SETTINGS = (
    "kb",
    "kb_size",
    "leakage_rule",
    "shared_with",
    "encoder_epochs",
    "encoder_batch_size",
)


@dataclasses.dataclass(frozen=True)
class TransformerSettings(Settings):
    """The settings of a fine-tuned transformer, for both pairs and sentences."""

    prediction_stages: ClassVar[tuple[str, ...]] = ("finetune",)
    final_encoder_stage: ClassVar[str | None] = "finetune"

    preset: Preset = redeclare_setting(Settings, "preset", "fast")
    bert: str = redeclare_setting(Settings, "bert", "FacebookAI/roberta-base")
    encoder_learning_rate: float = setting(
        4e-5, "encoder", "The peak learning rate on the knowledge base; see also --learning_rate."
    )
    learning_rate: float = setting(
        0.0,
        "finetune",
        "The peak learning rate on the training set; "
        f"0 for --encoder_learning_rate times --rate_factor, times {ADAPTER_RATE_FACTOR} with "
        "adapters.",
    )
    epochs: int = setting(2, "finetune", "Passes over the training set.", minimum=1)
    batch_size: int = setting(32, "finetune", "Training examples in a step.", minimum=1)
    rate_factor: float = setting(
        1.0, "finetune", "Multiplies the rate on the training set, to suit a large batch."
    )
    drop_random: float = setting(
        0.0,
        "finetune",
        "Fraction of the examples with no relation dropped from each epoch.",
        below=1,
    )
    averaged_steps: float = setting(
        0.0,
        "finetune",
        "Fraction of the last steps whose weights are averaged; with 0, the rate decays instead.",
        below=1,
    )
    adapter_rank: int = setting(
        0,
        "finetune",
        "Learn the training set with adapters of this rank; 0 trains the whole encoder. "
        "By default positive with --pretrained.",
    )

    @property
    def peak_learning_rate(self) -> float:
        """The peak learning rate on the training set."""
        adapter_factor = ADAPTER_RATE_FACTOR if self.adapter_rank else 1
        return self.learning_rate or adapter_factor * self.encoder_learning_rate * self.rate_factor

    def get_unused_settings(self) -> dict[str, str]:
        unused = super().get_unused_settings()
        if self.learning_rate:
            unused["rate_factor"] = "--learning_rate"
            if "encoder" not in self.stages:
                unused["encoder_learning_rate"] = "--learning_rate"
        return unused


@dataclasses.dataclass(frozen=True)
class TemplateSettings(TransformerSettings, PairSettings):
    """A transformer that reads a pair in a phrase, and learns the knowledge base first."""

    model: ClassVar[str] = "template"

    kb_size: int = redeclare_setting(PairSettings, "kb_size", 36_000)
    leakage_rule: LeakageRule = redeclare_setting(PairSettings, "leakage_rule", "pair")
    template: str = redeclare_setting(PairSettings, "template", "{x} and {y}")
    averaged_steps: float = redeclare_setting(TransformerSettings, "averaged_steps", 0.5)
    lower_case: bool = setting(True, "encoder", "Read terms in lower case, as WordNet's are.")
    constant_tokens: ConstantTokens = setting(
        "none",
        "encoder",
        "The template's tokens that do not attend to the terms, so that pairs share their "
        "computation. By default those that --pretrained has learned.",
    )
    encoder_epochs: int = setting(1, "encoder", "Passes over the knowledge base.", minimum=1)
    encoder_batch_size: int = setting(64, "encoder", "Triples in a step.", minimum=1)
    both_orders: bool = setting(
        True, "finetune", "Also consult (y, x) for uncertain pairs, if that validates better."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_enclosed = self.template.startswith("{x}") and self.template.endswith("{y}")
        if self.constant_tokens != "none" and not is_enclosed:
            raise UserError(
                f"--constant_tokens={self.constant_tokens} needs a --template that starts with "
                f"{{x}} and ends with {{y}}, not {self.template!r}."
            )

    @property
    def uses_triples(self) -> bool:
        return self.kb_size > 0 and not self.uses_pretrained

    @property
    def reads_both_orders(self) -> bool:
        """Whether (y, x) may contribute; only WordNet's relations have known inverses."""
        return self.both_orders and not self.kb

    @property
    def uses_broad_pool(self) -> bool:
        return not self.kb

    @property
    def stages(self) -> tuple[str, ...]:
        return ("kb", "encoder", "finetune", "evaluate")

    def get_unused_settings(self) -> dict[str, str]:
        unused = super().get_unused_settings()
        if self.kb:
            unused["both_orders"] = "--kb"
        if self.uses_pretrained:
            unused |= dict.fromkeys(KNOWLEDGE_STAGE_SETTINGS, f"--pretrained={self.pretrained}")
        return unused


@dataclasses.dataclass(frozen=True)
class MarkerSettings(TransformerSettings):
    """A transformer that reads a sentence with markers around its entities."""

    model: ClassVar[str] = "markers"
    kind: ClassVar[ExampleKind] = "sentences"

    epochs: int = redeclare_setting(TransformerSettings, "epochs", 3)
    batch_size: int = redeclare_setting(TransformerSettings, "batch_size", 16)

    @property
    def stages(self) -> tuple[str, ...]:
        return ("finetune", "evaluate")

    @property
    def input_files(self) -> dict[str, str]:
        return {"bert": "finetune"}
