"""The peer for training a transformer: full fine-tuning in PyTorch, with fused AdamW."""

from collections.abc import Callable

import numpy as np
import torch
import transformers

from experiments import benchmarks
from experiments.speed.peer_prediction import format_text
from keml_tf.config import KemlSettings, TemplateSettings

MODELS = {"fast": TemplateSettings.bert, "paper": KemlSettings.bert}


def tokenize_training_set(preset: str) -> list[dict[str, list[int]]]:
    """Returns the model's inputs for EVALution's training pairs, in the template of `preset`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[preset])
    pairs = benchmarks.load_benchmark("evalution").train[["x", "y"]].to_numpy().tolist()
    if preset == "fast":
        return [dict(tokenizer(format_text(pair))) for pair in pairs]
    return [dict(tokenizer(x.replace("_", " "), y.replace("_", " "))) for x, y in pairs]


def build_training_step(preset: str, precision: str) -> Callable[[np.ndarray], None]:
    """Returns one update on the pairs of the given indices. The word table is frozen."""
    dataset, inputs = benchmarks.load_benchmark("evalution"), tokenize_training_set(preset)
    label_ids = torch.tensor(dataset.encode_labels(dataset.train)).long()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[preset])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        MODELS[preset], num_labels=len(dataset.labels)
    ).train()
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def run_step(indices: np.ndarray) -> None:
        batch = tokenizer.pad([inputs[index] for index in indices], return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = model(**batch, labels=label_ids[indices]).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return run_step
