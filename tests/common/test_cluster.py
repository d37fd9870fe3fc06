"""TF_CONFIG, and signals while a worker waits for the others."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests import samples


def build_tf_config(index=0, **addresses):
    return json.dumps({"cluster": addresses, "task": {"type": "worker", "index": index}})


def find_free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("task_type", ["ps", "master"])
def test_unsupported_task_type_is_refused(task_type, run_failing_cli, monkeypatch, tmp_path):
    addresses = {"worker": [find_free_address()], task_type: [find_free_address()]}
    monkeypatch.setenv("TF_CONFIG", build_tf_config(**addresses))
    assert f"TF_CONFIG lists '{task_type}' tasks" in run_failing_cli(run_dir=tmp_path)


@pytest.mark.parametrize(
    ("index", "signal_number", "status"),
    [(0, signal.SIGTERM, -signal.SIGTERM), (1, signal.SIGINT, 130)],
)
def test_waiting_worker_ends_on_signal(index, signal_number, status, pairs_file, tmp_path):
    flags = {"stage": "kb", "kb_size": 0, "dataset": pairs_file, "run_dir": tmp_path}
    tf_config = build_tf_config(index, worker=[find_free_address(), find_free_address()])
    with subprocess.Popen(
        [sys.executable, "-m", "keml_tf.main", *samples.format_flags(flags)],
        cwd=samples.ROOT,
        env=os.environ | {"TF_CONFIG": tf_config},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as worker:
        try:
            assert any("Waiting for all 2 workers" in line for line in worker.stderr)
            worker.send_signal(signal_number)
            assert worker.wait(timeout=10) == status
        finally:
            worker.kill()
