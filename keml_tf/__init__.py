"""Classifies how two terms are related: `load_pretrained`, `train` or `load`, then `predict`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from keml_tf.errors import UserError

if TYPE_CHECKING:
    from keml_tf.api import (
        Embeddings,
        Evaluation,
        InputOptions,
        Predictor,
        SeedSummary,
        load,
        load_pretrained,
        train,
    )
    from keml_tf.taxonomy.reading import read_taxonomy
    from keml_tf.taxonomy.taxonomy import Taxonomy

__version__ = "0.6.0"
__all__ = [
    "Embeddings",
    "Evaluation",
    "InputOptions",
    "Predictor",
    "SeedSummary",
    "Taxonomy",
    "UserError",
    "load",
    "load_pretrained",
    "read_taxonomy",
    "train",
]
_OTHER_MODULES = {
    "Taxonomy": "keml_tf.taxonomy.taxonomy",
    "read_taxonomy": "keml_tf.taxonomy.reading",
}

# TensorFlow reads these when it is imported.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # its default is off on some processors
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it reserves all of a GPU's memory


def __getattr__(name: str) -> Any:
    """Imports the API on first use, so that `--help` does not wait for pandas."""
    if name in __all__:
        return getattr(importlib.import_module(_OTHER_MODULES.get(name, "keml_tf.api")), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
