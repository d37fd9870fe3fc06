"""The peers for prediction: a stock model in PyTorch or ONNX Runtime, on length-sorted batches.

As a command, it labels a file of pairs, and imports only what its runtime needs:

    python -m experiments.speed.peer_prediction RUNTIME MODEL_DIRECTORY PRECISION INPUT OUTPUT
"""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tokenizers

ONNX_FILE = "model.onnx"
LABEL_COUNT = 10
MAX_BATCH_TOKEN_COUNT = 2048
MAX_LENGTH_RATIO = 1.1  # between the longest and the shortest sequence of a batch

type Example = Sequence[str] | str  # a pair, or a tagged sentence
type Network = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from ids and a mask to logits


def format_text(example: Example) -> str:
    """Returns the text that `--preset=fast` reads for `example`."""
    if isinstance(example, str):
        marked = re.sub(r"\s*</?e2>\s*", " # ", re.sub(r"\s*</?e1>\s*", " @ ", example))
        return f" {marked.strip()}"
    x, y = example
    return f" {x} and {y}".replace("_", " ").lower()


def group_by_length(lengths: Sequence[int]) -> list[list[int]]:
    """Returns batches of indices, with almost no padding and a bounded number of tokens."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if (
            not batches
            or lengths[index] > MAX_LENGTH_RATIO * lengths[batches[-1][0]]
            or lengths[index] * (len(batches[-1]) + 1) > MAX_BATCH_TOKEN_COUNT
        ):
            batches.append([])
        batches[-1].append(index)
    return batches


def build_predictor(
    runtime: str, model_directory: Path, precision: str
) -> Callable[[Sequence[Example]], np.ndarray]:
    """Returns a function from examples to each label's probability, in the examples' order."""
    tokenizer = tokenizers.Tokenizer.from_file(str(model_directory / "tokenizer.json"))
    if runtime == "onnx":
        network = _load_onnx_network(model_directory)
    else:
        network = _load_pytorch_network(model_directory, precision)

    def predict_examples(examples: Sequence[Example]) -> np.ndarray:
        encodings = tokenizer.encode_batch_fast([format_text(example) for example in examples])
        logits = np.empty((len(examples), LABEL_COUNT), np.float32)
        for indices in group_by_length([len(encoding) for encoding in encodings]):
            batch = [encodings[index] for index in indices]
            for encoding in batch:
                encoding.pad(len(batch[-1]), pad_id=1)  # RoBERTa's <pad>
            ids = np.array([encoding.ids for encoding in batch])
            logits[indices] = network(ids, np.array([item.attention_mask for item in batch]))
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    return predict_examples


def export_model(name: str, output_directory: Path) -> None:
    """Writes `name` with a random head for PyTorch, and as an ONNX graph with fused operators."""
    import torch
    import transformers
    from onnxruntime.transformers import optimizer

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=LABEL_COUNT, attn_implementation="eager"
    ).eval()
    model.save_pretrained(output_directory)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(output_directory)
    path, input_names = str(output_directory / ONNX_FILE), ["input_ids", "attention_mask"]
    torch.onnx.export(
        model,
        (torch.full((2, 5), 4), torch.ones(2, 5, dtype=torch.long)),
        path,
        input_names=input_names,
        dynamic_axes={name: {0: "batch", 1: "length"} for name in input_names},
        dynamo=False,  # in the newer exporter's graph, ONNX Runtime does not fuse the attention
    )
    optimized = optimizer.optimize_model(
        path, num_heads=model.config.num_attention_heads, hidden_size=model.config.hidden_size
    )
    optimized.save_model_to_file(path, use_external_data_format=True)  # which is memory-mapped


def _load_onnx_network(model_directory: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.process_cpu_count()  # its default ignores the affinity
    session = onnxruntime.InferenceSession(model_directory / ONNX_FILE, options)
    return lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask})[0]


def _load_pytorch_network(model_directory: Path, precision: str) -> Network:
    import torch
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        model_directory, dtype=precision
    )

    @torch.inference_mode()
    def compute_logits(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(ids), torch.from_numpy(mask)).logits.float().numpy()

    return compute_logits


def main() -> None:
    runtime, model_directory, precision, input_path, output_path = sys.argv[1:]
    pairs = [line.split("\t") for line in Path(input_path).read_text("utf-8").splitlines()]
    probabilities = build_predictor(runtime, Path(model_directory), precision)(pairs)
    with Path(output_path).open("w", encoding="utf-8") as output:
        for (x, y), scores in zip(pairs, probabilities, strict=True):
            output.write(f"{x}\t{y}\t{scores.argmax()}\t{scores.max():.6f}\n")


if __name__ == "__main__":
    main()
