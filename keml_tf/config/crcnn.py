"""CR-CNN's settings."""

import dataclasses
from typing import ClassVar, Literal

from keml_tf.config.base import MODEL_SETTINGS, ExampleKind, Precision, Settings
from keml_tf.config.fields import setting
from keml_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class CrcnnSettings(Settings):
    """CR-CNN's hyperparameters, with the paper's symbols."""

    model: ClassVar[str] = "crcnn"
    kind: ClassVar[ExampleKind] = "sentences"

    word_vectors: str = setting(
        "", "embed", "A word2vec, GloVe or fastText file; else vectors are made from --bert."
    )
    second_bert: str = setting(
        "",
        "embed",
        "A model whose vectors are appended to those of --bert. By default the two are BERT-large "
        "and RoBERTa-large; with another --bert or --language, there is no second.",
    )
    word_size: int = setting(
        400, "embed", "The size of the vectors made from each model; d^w is their sum.", minimum=1
    )

    recipe: Literal["ours", "published"] = setting(
        "ours",
        "finetune",
        "published sets the paper's training: SGD on single sentences, tuned vectors, no dropout.",
    )
    context: Literal["sentence", "span"] = setting(
        "sentence", "finetune", "span reads only from noun to noun."
    )
    position_size: int = setting(70, "finetune", "d^wpe, for each entity; 0 for no positions.")
    farthest_position: int = setting(50, "finetune", "Distances are clipped to this.", minimum=1)
    units: int = setting(1000, "finetune", "d^c, the convolutional units.", minimum=1)
    window: int = setting(3, "finetune", "k, the words in a window.", minimum=1)
    other_embedding: bool = setting(False, "finetune", "Give the artificial class an embedding.")
    loss: Literal["ranking", "softmax"] = setting(
        "ranking", "finetune", "softmax is CNN+Softmax, with 400 units."
    )
    loss_scale: float = setting(2.0, "finetune", "γ, which scales a margin violation.")
    positive_margin: float = setting(2.5, "finetune", "m⁺, for the gold class's score.")
    negative_margin: float = setting(0.5, "finetune", "m⁻, for the best negative class's score.")
    negative_classes: int = setting(0, "finetune", "Negative classes per example; 0 for all.")
    l2: float = setting(1e-3, "finetune", "β, the weight of the L2 penalty.")
    optimizer: Literal["adam", "sgd"] = setting(
        "adam", "finetune", "sgd divides its rate by the epoch."
    )
    epochs: int = setting(12, "finetune", "Passes over the sentences; the best is kept.", minimum=1)
    batch_size: int = setting(32, "finetune", "Sentences in a step.", minimum=1)
    learning_rate: float = setting(2e-3, "finetune", "λ, the peak learning rate.")
    tune_vectors: bool = setting(False, "finetune", "Train the word vectors too.")
    word_dropout: float = setting(0.3, "finetune", "Dropout on the word vectors.", below=1)
    dropout: float = setting(0.3, "finetune", "Dropout on the sentence vector.", below=1)
    weight_averaging: float = setting(
        0.998, "finetune", "Decay of the weights' moving average; 0 for none.", below=1
    )
    refit: bool = setting(
        True, "finetune", "With the epochs chosen, train again, on the validation set too."
    )
    folds: int = setting(
        0, "finetune", "Choose the epochs by cross-validation, then refit; 0 for none."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError("--folds must be 0, or at least 2, not 1.")

    @property
    def stages(self) -> tuple[str, ...]:
        return ("embed", "finetune", "evaluate")

    @property
    def input_files(self) -> dict[str, str]:
        if self.word_vectors:
            return {"word_vectors": "embed"}
        return {name: "embed" for name in MODEL_SETTINGS if getattr(self, name)}

    @property
    def compute_precision(self) -> Precision:
        return "float32"

    @property
    def trains_on_validation_set(self) -> bool:
        return self.refit or self.folds > 0

    def get_unused_settings(self) -> dict[str, str]:
        unused = super().get_unused_settings()
        if self.folds and not self.refit:
            unused["refit"] = "--folds"
        if self.word_vectors:
            unused |= dict.fromkeys((*MODEL_SETTINGS, "word_size"), "--word_vectors")
        if self.loss == "softmax":
            ranking = ("loss_scale", "positive_margin", "negative_margin", "negative_classes")
            unused |= dict.fromkeys(ranking, "--loss=softmax")
        return unused
