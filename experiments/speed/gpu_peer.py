"""The peer on a GPU: stock PyTorch in bfloat16, on length-sorted batches.

It imports nothing of the project, since PyTorch's and TensorFlow's CUDA libraries may need separate
environments. It reads a request from the first line of standard input, and warms up. Then it
answers each further line with the examples per second.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

PREDICTION_BATCH_SIZE = 2048
WARM_UP_PASS_COUNT = 3  # CUDA graphs are recorded in the second


def build_pass(request: dict[str, Any]) -> Callable[[], None]:
    """Returns a function that labels the request's texts, or trains on them once."""
    device, texts = request["device"], request["texts"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(request["model"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        request["model"], num_labels=10, dtype="float32" if request["training"] else "bfloat16"
    )
    model.to(device).train(request["training"]).get_input_embeddings().requires_grad_(False)
    network = torch.compile(model, mode="reduce-overhead") if request["compiled"] else model

    def build_batches(batch_size: int) -> list[dict[str, torch.Tensor]]:
        encoded = tokenizer(texts, padding=True, return_tensors="np")
        lengths = encoded["attention_mask"].sum(axis=1)
        order = np.argsort(lengths, kind="stable")
        return [
            {
                name: torch.from_numpy(values[rows, : lengths[rows[-1]]]).to(device)
                for name, values in encoded.items()
            }
            for rows in np.split(order, range(batch_size, len(texts), batch_size))
        ]

    @torch.inference_mode()
    def predict_texts() -> None:
        batches = build_batches(PREDICTION_BATCH_SIZE)
        torch.cat([network(**batch).logits.float().softmax(1) for batch in batches]).cpu()

    if not request["training"]:
        return predict_texts
    batches = build_batches(request["batch_size"])
    label_ids = torch.randint(10, [request["batch_size"]], device=device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def train_on_texts() -> None:
        for batch in batches:
            with torch.autocast(device, torch.bfloat16):
                loss = network(**batch, labels=label_ids).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # waits for the device

    return train_on_texts


def main() -> None:
    request = json.loads(input())
    run_pass = build_pass(request)
    for _ in range(WARM_UP_PASS_COUNT):
        run_pass()
    print(f"torch {torch.__version__}", flush=True)
    for _ in sys.stdin:
        start_time = time.perf_counter()
        run_pass()
        print(len(request["texts"]) / (time.perf_counter() - start_time), flush=True)


if __name__ == "__main__":
    main()
