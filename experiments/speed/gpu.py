"""Times training and prediction on a GPU in bfloat16, in turn with eager and compiled PyTorch."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import keml_tf
from experiments import benchmarks, provenance
from experiments.speed import ours, processes, workloads
from keml_tf.common import files
from keml_tf.config import KemlSettings, TemplateSettings
from keml_tf.runtime import hardware
from keml_tf.training.train_step import TrainStep

BATCH_SIZE, BATCH_COUNT, PAIR_COUNT, REPEAT_COUNT = 32, 20, 20_000, 3
PEER = Path(__file__).with_name("gpu_peer.py")
MODELS = {
    "predict": TemplateSettings.bert,
    "fast": TemplateSettings.bert,
    "lkb-bert": KemlSettings.bert,
}


def get_pairs(work: str) -> list[tuple[str, str]]:
    """Returns the pairs of one pass of `work`, a key of `MODELS`."""
    if work == "predict":
        return list(workloads.sample_pairs("evalution", PAIR_COUNT).itertuples(False, None))
    examples = benchmarks.load_benchmark("evalution").train[: BATCH_SIZE * BATCH_COUNT]
    return list(zip(examples.x, examples.y, strict=True))


def build_own_pass(work: str) -> Callable[[list], object]:
    """Returns a function that does `work` on the pairs of `get_pairs`, and waits for the device."""
    if work == "predict":
        return keml_tf.load_pretrained("base", precision="bfloat16").predict
    task = (ours.build_fast_task if work == "fast" else ours.build_encoder_task)("bfloat16")
    train_step, step = TrainStep(task), len(task.schedule.learning_rates)

    def train_on_pairs(pairs: list) -> float:
        batches = np.split(np.arange(len(pairs)), BATCH_COUNT)
        return float([train_step(indices, step) for indices in batches][-1]["loss"])

    return train_on_pairs


def build_switched_pass(work: str, uses_xla: bool) -> Callable[[list], object]:
    """Returns `build_own_pass(work)`, which is built and run with or without XLA."""
    with_environment = mock.patch.dict(os.environ, KEML_XLA=str(int(uses_xla)))
    return with_environment(with_environment(build_own_pass)(work))


def start_peer(python: str, work: str, is_compiled: bool) -> subprocess.Popen[str]:
    """Starts `gpu_peer.py`, which prints a line once it has warmed up."""
    pairs = get_pairs(work)
    request = {
        "model": MODELS[work],
        "texts": pairs if work == "lkb-bert" else [f" {x} and {y}" for x, y in pairs],
        "training": work != "predict",
        "batch_size": BATCH_SIZE,
        "compiled": is_compiled,
        "device": "cuda" if hardware.get_gpu_details() else "cpu",
    }
    peer = subprocess.Popen(
        [python, PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    print(json.dumps(request), file=peer.stdin, flush=True)
    return peer


def read_peer_line(peer: subprocess.Popen[str]) -> str:
    """Returns the peer's next line of output."""
    if not (peer.stdout and (line := peer.stdout.readline())):
        raise SystemExit(f"{PEER.name} ended with status {peer.wait()}.")
    return line.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=MODELS)
    parser.add_argument("output", type=Path, help="the JSON file of the rates, in pairs a second")
    parser.add_argument("--peer_python", default=sys.executable, help="one that has PyTorch")
    arguments = parser.parse_args()
    pairs = get_pairs(arguments.work)
    with contextlib.ExitStack() as stack:
        peers = {
            name: stack.enter_context(start_peer(arguments.peer_python, arguments.work, flag))
            for name, flag in {"eager": False, "compiled": True}.items()
        }
        own_passes = {
            name: build_switched_pass(arguments.work, flag)
            for name, flag in {"ours": False, "ours with XLA": True}.items()
        }
        for run_pass in own_passes.values():
            run_pass(pairs)
        [peer_version] = {read_peer_line(peer) for peer in peers.values()}
        rates: dict[str, list[float]] = {name: [] for name in (*own_passes, *peers)}
        for _ in range(REPEAT_COUNT):
            for name, run_pass in own_passes.items():
                rates[name].append(processes.measure_rate(run_pass, [pairs], 0))
            for name, peer in peers.items():
                print(file=peer.stdin, flush=True)
                rates[name].append(float(read_peer_line(peer)))
    print(rates)
    origin = {"device": provenance.describe_training_device(), "commit": provenance.get_commit()}
    files.write_json(arguments.output, origin | {"peer": peer_version, "rates": rates})


if __name__ == "__main__":
    main()
