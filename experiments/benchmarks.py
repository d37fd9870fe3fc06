"""The benchmarks, with the splits of a run that has default settings."""

import functools

from keml_tf.config import DataSettings
from keml_tf.data import datasets

TITLES = {
    "khn": "K&H+N",
    "bless": "BLESS",
    "root09": "ROOT09",
    "evalution": "EVALution",
    "cogalex": "CogALex-V",
    "semeval": "SemEval",
}
LANGUAGE_TITLES = {
    "cogalex6-zh": "Chinese",
    "cogalex6-en": "English",
    "cogalex6-de": "German",
    "cogalex6-it": "Italian",
}


@functools.cache
def load_benchmark(name: str) -> datasets.Dataset:
    """Returns a benchmark, which is read once."""
    return datasets.load_dataset(name, DataSettings())
