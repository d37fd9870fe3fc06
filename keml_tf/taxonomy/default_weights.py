"""The weights that `induce` uses, and that `place` and `audit` start from.

`python -m experiments.taxonomy fit` writes them.
"""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

WEIGHTS_PATH = Path(__file__).with_name("default_weights.json")
NONE_BIAS = "none_bias"


def get_default_weights(stage: str, feature_names: Sequence[str]) -> np.ndarray:
    """Returns the weights of `feature_names` in one ranking stage, followed by the none bias."""
    weights = _read_weights()[stage]
    return np.array([weights[name] for name in (*feature_names, NONE_BIAS)])


@functools.cache
def _read_weights() -> dict[str, dict[str, float]]:
    return json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
