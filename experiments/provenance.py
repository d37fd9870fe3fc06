"""The hardware and the commit that are recorded with every measured figure."""

import os
import subprocess
from pathlib import Path

import cpuinfo

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
_ROOT = Path(__file__).parents[1]


def describe_processor() -> str:
    """Returns the CPU's model, its vector extensions and the number of usable cores."""
    info = cpuinfo.get_cpu_info()
    extensions = [name for name in ("avx2", "avx512f", "avx512_bf16") if name in info["flags"]]
    model = f"family {info.get('family')}, model {info.get('model')}"
    core_count = os.process_cpu_count() or 1
    cores = "1 core" if core_count == 1 else f"{core_count} cores"
    return f"{info['brand_raw']} ({model}; {', '.join(extensions)}), {cores}"


def describe_training_device() -> str:
    """Returns the GPU that TensorFlow uses, or else the processor."""
    from keml_tf.runtime import hardware

    gpu_names = [gpu.get("device_name", "GPU") for gpu in hardware.get_gpu_details()]
    return ", ".join(gpu_names) or describe_processor()


def get_commit() -> str:
    """Returns the short hash, with `-dirty` if keml_tf/ has changed; `unknown` outside a clone."""
    if not (_ROOT / ".git").exists():
        return "unknown"
    commit = _run_git("rev-parse", "--short", "HEAD")
    return f"{commit}-dirty" if _run_git("status", "--porcelain", "keml_tf") else commit


def _run_git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=_ROOT, text=True).strip()
