"""KEML's settings."""

import dataclasses
from typing import ClassVar, Literal

from keml_tf.config.base import STAGES, PairSettings
from keml_tf.config.fields import setting

MAX_SRR_CELL_COUNT = 100  # on BERT-base, each adds 4.7 million weights


@dataclasses.dataclass(frozen=True)
class KemlSettings(PairSettings):
    """KEML's hyperparameters, with the paper's symbols."""

    model: ClassVar[str] = "keml"
    final_encoder_stage: ClassVar[str | None] = "encoder"

    encoder_loss: Literal["full", "multi", "binary"] = setting(
        "full", "encoder", "LKB-BERT's loss; full is the sum."
    )
    encoder_pooling: Literal["terms", "cls"] = setting(
        "terms", "encoder", "What LKB-BERT's heads read: the mean of x and y, or [CLS]."
    )
    encoder_epochs: int = setting(
        4, "encoder", "LKB-BERT's passes over the training set.", minimum=1
    )
    encoder_batch_size: int = setting(32, "encoder", "Pairs in a step of LKB-BERT.", minimum=1)
    encoder_learning_rate: float = setting(7e-5, "encoder", "LKB-BERT's peak learning rate.")
    encoder_warmup: float = setting(
        0.1, "encoder", "Fraction of LKB-BERT's steps used for warm-up.", below=1
    )
    encoder_drop_random: float = setting(
        0.0, "encoder", "Fraction of random training pairs dropped from an LKB-BERT epoch.", below=1
    )
    encoder_sampled_random: float = setting(
        0.15,
        "encoder",
        "Without a random class: random pairs sampled for the binary loss, per known triple.",
    )

    system: Literal["keml", "keml-s", "lkb-bert"] = setting(
        "keml", "meta", "keml-s skips meta-learning; lkb-bert also has no SRR cells."
    )
    learner_seed: int = setting(
        0, "meta", "Added to --seed after the encoder, to vary only the later stages.", below=2**31
    )
    hidden_size: int = setting(0, "meta", "Units in the dense layer; 0 for BERT's width d.")
    l2: float = setting(1e-3, "meta", "λ, the weight of the L2 penalty.")
    meta_update: Literal["reptile", "fomaml"] = setting(
        "reptile", "meta", "The interpretation of Algorithm 1, line 8."
    )
    meta_iterations: int = setting(100, "meta", "Meta-updates.", minimum=1)
    meta_tasks: int = setting(0, "meta", "N, the tasks in an iteration; 0 for one per relation.")
    meta_inner_steps: int = setting(2, "meta", "Steps that adapt the weights to a task.", minimum=1)
    meta_batch_size: int = setting(256, "meta", "Pairs in a task's batch.", minimum=2)
    meta_inner_rate: float = setting(1e-3, "meta", "α, the rate of adapting to a task.")
    meta_learning_rate: float = setting(1e-3, "meta", "ε, the rate of the meta-update.")
    meta_smoothing: float = setting(
        1.0, "meta", "γ, which smooths the distribution of tasks.", minimum=1e-6
    )

    epochs: int = setting(10, "finetune", "The classifier's epochs; the best is kept.", minimum=1)
    batch_size: int = setting(256, "finetune", "Examples in a step of the classifier.", minimum=1)
    learning_rate: float = setting(1e-3, "finetune", "The classifier's learning rate.")
    dropout: float = setting(0.0, "finetune", "Dropout on the concept vectors.", below=1)
    drop_random: float = setting(
        0.0, "finetune", "Fraction of random pairs dropped from each epoch.", below=1
    )

    @property
    def later_seed(self) -> int:
        """The seed of the stages after the encoder."""
        return self.seed + self.learner_seed

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(stage for stage in STAGES if stage != "meta" or self.system == "keml")

    def get_unused_settings(self) -> dict[str, str]:
        unused = super().get_unused_settings()
        if self.system != "keml":
            for field in dataclasses.fields(self):
                if field.name.startswith("meta_"):
                    unused[field.name] = f"--system={self.system}"
        return unused
