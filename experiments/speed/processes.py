"""Measures whole commands, and the rates of steps in worker processes. Needs Linux."""

import concurrent.futures
import contextlib
import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import Any, NamedTuple

_POLL_SECONDS = 0.02
_WARM_UP_SIZE = 32

_steps: dict[tuple[str, tuple[Any, ...]], Callable[[Any], object]] = {}  # in a worker


class Sample(NamedTuple):
    rate: float  # examples per second
    peak_gigabytes: float  # of the whole process


class Workload(NamedTuple):
    """Batches for the step that `builder`, a "module:function", returns given `arguments`."""

    builder: str
    arguments: tuple[Any, ...]
    batches: Sequence[Any]


def measure_command(arguments: Sequence[object], example_count: int) -> Sample:
    """Times `python -m` with `arguments`, from the start of the process to its end."""
    command = [sys.executable, "-m", *map(str, arguments)]
    start_time, peak_gigabytes = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, stdout=log, stderr=log)
        while child.poll() is None:
            with contextlib.suppress(OSError, IndexError):  # the child has just exited
                peak_gigabytes = _read_peak_gigabytes(child.pid)
            time.sleep(_POLL_SECONDS)
        seconds = time.perf_counter() - start_time
        if child.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()}")
    return Sample(example_count / seconds, peak_gigabytes)


def start_worker() -> concurrent.futures.ProcessPoolExecutor:
    """Returns a fresh process, which keeps its models between calls of `measure_workload`."""
    return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def measure_workload(workload: Workload, min_seconds: float) -> Sample:
    """Times whole passes over the batches. The step is built and warmed up on first use."""
    key = workload.builder, workload.arguments
    if key not in _steps:
        module_name, function_name = workload.builder.split(":")
        build_step = getattr(importlib.import_module(module_name), function_name)
        _steps[key] = build_step(*workload.arguments)
        _steps[key](workload.batches[0][:_WARM_UP_SIZE])
    rate = measure_rate(_steps[key], workload.batches, min_seconds)
    return Sample(rate, _read_peak_gigabytes(os.getpid()))


def measure_rate(
    step: Callable[[Any], object], batches: Sequence[Sized], min_seconds: float
) -> float:
    """Returns the examples per second over as many passes as fill `min_seconds`, at least one."""
    example_count, start_time = 0, time.perf_counter()
    while True:
        for batch in batches:
            step(batch)
            example_count += len(batch)
        seconds = time.perf_counter() - start_time
        if seconds >= min_seconds:
            return example_count / seconds


def _read_peak_gigabytes(process_id: int) -> float:
    """Returns the peak resident size; `ru_maxrss` would start at the parent's size."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
