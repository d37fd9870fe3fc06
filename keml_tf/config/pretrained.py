"""The bundled weights, and the settings that each set requires or implies."""

import dataclasses
from typing import Literal

type PretrainedName = Literal["none", "base", "small", "lkb-bert"]
type ConstantTokens = Literal["none", "ends", "all"]


@dataclasses.dataclass(frozen=True)
class PretrainedSpec:
    """A set of bundled weights.

    Attributes:
        model: The `--model` that can start from it.
        bert: The hub model that its adapter is merged into.
        revision: That model's commit.
        constant_tokens: The `--constant_tokens` with which it was trained.
    """

    model: str
    bert: str
    revision: str
    constant_tokens: ConstantTokens = "none"


PRETRAINED = {
    "base": PretrainedSpec(
        "template", "FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", "all"
    ),
    "small": PretrainedSpec(
        "template",
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "all",
    ),
    "lkb-bert": PretrainedSpec(
        "keml", "google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594"
    ),
}
