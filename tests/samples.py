"""Small models and data sets that tests make for themselves."""

import dataclasses
import itertools
import json
import string
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import tokenizers

from keml_tf.common import files
from keml_tf.data.datasets import Dataset
from keml_tf.training.train_step import TrainStep

ROOT = Path(__file__).parents[1]
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
QUICK_KEML = {
    "preset": "paper",
    "precision": "float32",  # for the same tolerances on any processor
    "kb_size": 40,
    "encoder_epochs": 4,
    "encoder_learning_rate": 0.01,
    "meta_iterations": 5,
    "meta_batch_size": 16,
    "epochs": 8,
    "batch_size": 16,
    "learning_rate": 0.01,
}
QUICK_CRCNN = {
    "preset": "paper",
    "units": 32,
    "position_size": 4,
    "epochs": 8,
    "batch_size": 8,
    "learning_rate": 0.02,
    "word_dropout": 0.1,
    "dropout": 0.1,
    "weight_averaging": 0.8,
    "refit": False,
}
QUICK_MARKERS = {"precision": "float32", "epochs": 12, "encoder_learning_rate": 0.02}
QUICK_TEMPLATE = QUICK_MARKERS | {"kb_size": 100, "batch_size": 16}
TERMS = ["oak", "elm", "rose", "fern", "dog", "cat", "cow", "hen", "ant", "bee", "owl", "fox"]
LABEL_OF_Y = {
    "hypernym": ["plant", "animal", "being", "life"],
    "has part": ["leaf", "leg", "tail", "root"],
    "random": ["tax", "idea", "null", "nan"],
}
LINKS = {
    "Cause-Effect(e1,e2)": "causes",
    "Cause-Effect(e2,e1)": "follows",
    "Content-Container(e1,e2)": "inside",
    "Other": "beside",
}


def build_toy_pairs():
    """y gives the label away, so that any model that learns at all gets it right."""
    rows = [(x, y, label) for x in TERMS for label, ys in LABEL_OF_Y.items() for y in ys]
    return pd.DataFrame(rows, columns=["x", "y", "label"])


def build_toy_sentences():
    rows = [
        (f"The <e1>{x}</e1> {link} the <e2>{y}</e2>, you see.", label)
        for x, y in itertools.permutations(TERMS[:7], 2)
        for label, link in LINKS.items()
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


def build_dataset(train, val=None, test=None, none_label=None):
    parts = [train, train if val is None else val, train if test is None else test]
    return Dataset(*parts, tuple(sorted(set(train.label))), none_label, "weighted")


def write_toy_bert(directory, width=16, **config_overrides):
    """A BERT of one layer with random weights, in Hugging Face's layout."""
    words = [*TERMS, *itertools.chain(*LABEL_OF_Y.values()), *LINKS.values(), "the"]
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters]
    config = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": 64,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
    } | config_overrides
    shapes = {
        "embeddings.word_embeddings.weight": (config["vocab_size"], width),
        "embeddings.position_embeddings.weight": (config["max_position_embeddings"], width),
        "embeddings.token_type_embeddings.weight": (config["type_vocab_size"], width),
    }
    attention = [f"attention.self.{name}" for name in ("query", "key", "value")]
    for name in [*attention, "attention.output.dense", "intermediate.dense", "output.dense"]:
        shapes |= {f"encoder.layer.0.{name}.weight": (width, width)}
        shapes |= {f"encoder.layer.0.{name}.bias": (width,)}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.2, shape).astype("f4") for name, shape in shapes.items()}
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(width, "f4")
        weights[f"{name}.LayerNorm.bias"] = np.zeros(width, "f4")
    directory.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    return directory


def write_toy_roberta(directory):
    """The toy BERT as a RoBERTa, with a byte-level BPE learned from the toy examples."""
    bpe = tokenizers.ByteLevelBPETokenizer()
    texts = [
        *build_toy_sentences().text,
        *(f" {x} and {y}" for x, y, _ in build_toy_pairs().to_numpy()),
    ]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train_from_iterator(texts, special_tokens=special, show_progress=False)
    write_toy_bert(
        directory,
        model_type="roberta",
        vocab_size=bpe.get_vocab_size(),
        type_vocab_size=1,
        max_position_embeddings=128,
    )
    (directory / "vocab.txt").unlink()
    bpe.save(str(directory / "tokenizer.json"))
    return directory


def set_learning_rates(task, learning_rates):
    task.schedule = dataclasses.replace(task.schedule, learning_rates=learning_rates)


def run_first_step(task, example_indices, learning_rate):
    set_learning_rates(task, [learning_rate])
    return TrainStep(task)(np.asarray(example_indices), 1)


def format_flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def compute_checksums(directory):
    return {
        p: files.compute_checksum(p)
        for p in directory.rglob("*")
        if p.is_file() and p.name != ".lock"
    }


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)
