"""Whole runs on two devices and on two workers end with the weights that one device gives."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import keml_tf
from keml_tf.common import files
from tests import samples

# Odd batches, so that the micro-batches are uneven; of 3 tasks, one replica gets none in round 2.
KEML = {
    "preset": "paper",
    "precision": "float32",
    "kb_size": 9,
    "encoder_epochs": 1,
    "encoder_batch_size": 25,
    "encoder_learning_rate": 1e-3,
    "meta_iterations": 2,
    "meta_tasks": 3,
    "meta_batch_size": 8,
    "epochs": 2,
    "batch_size": 39,
}
CRCNN = {
    "preset": "paper",
    "units": 8,
    "position_size": 2,
    "epochs": 2,
    "batch_size": 27,
    "word_dropout": 0,
    "dropout": 0,
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "tune_vectors": True,
}
PROGRAM = """
import json, os, sys
import keml_tf
from keml_tf.common import cluster, files, process
process.configure_process()
import tensorflow as tf
from keml_tf.training import train_step, trainer

trainer.CHECKPOINT_SECONDS = 0
jobs, devices, exit_step = json.loads(sys.argv[1])
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
if not cluster.is_chief():
    run_step = train_step.TrainStep.__call__
    train_step.TrainStep.__call__ = lambda self, indices, step: (
        os._exit(9) if step == exit_step else run_step(self, indices, step)
    )
    def fail_write(*_, **__):
        raise AssertionError("only the chief writes")
    files.write_atomically = tf.summary.create_file_writer = fail_write
    tf.train.CheckpointManager.save = fail_write
with process.log_to_stderr():
    try:
        for job in jobs:
            keml_tf.train(**job)
    except keml_tf.UserError as error:
        sys.exit(str(error))
"""


@pytest.fixture(scope="module")
def jobs(pairs_file, sentences_file, bert_without_dropout):
    return lambda directory: [
        {
            "dataset": str(data),
            "run_dir": str(directory / name),
            "bert": str(bert_without_dropout),
            **settings,
        }
        for name, data, settings in [("keml", pairs_file, KEML), ("crcnn", sentences_file, CRCNN)]
    ]


@pytest.fixture(scope="module")
def reference_directory(jobs, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_directory")
    for job in jobs(directory):
        keml_tf.train(**job)
    return directory


def run_workers(jobs, workers=1, devices=1, exit_step=0, **environment):
    """Each process's exit status and log."""
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        addresses = [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets][:workers]
    command = [sys.executable, "-c", PROGRAM, json.dumps([jobs, devices, exit_step])]
    processes = []
    for index in range(workers):
        tf_config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        variables = os.environ | environment | {"TF_CONFIG": json.dumps(tf_config)}
        processes.append(
            subprocess.Popen(
                command, cwd=samples.ROOT, env=variables, stderr=subprocess.PIPE, text=True
            )
        )
    deadline = time.monotonic() + 240
    try:
        logs = [p.communicate(timeout=deadline - time.monotonic())[1] for p in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], logs


def assert_same_weights(directory, reference_directory):
    paths = [
        path.relative_to(reference_directory)
        for path in sorted(reference_directory.rglob("*.safetensors"))
    ]
    assert len(paths) >= 9
    for path in paths:
        expected, actual = (
            files.read_arrays(root / path) for root in (reference_directory, directory)
        )
        # Softmax ignores the keys' bias, so its gradient is rounding only, which Adam magnifies.
        for name in (name for name in expected if not name.endswith("key.bias")):
            np.testing.assert_allclose(actual[name], expected[name], atol=2e-5, err_msg=name)


@pytest.mark.parametrize("uses_xla", [False, pytest.param(True, marks=pytest.mark.large)])
def test_two_devices_with_accumulation(uses_xla, jobs, reference_directory, tmp_path):
    accumulated = [job | {"accumulation": 2} for job in jobs(tmp_path)]
    statuses, (log,) = run_workers(accumulated, devices=2, KEML_XLA=str(int(uses_xla)))
    assert statuses == [0], log
    assert "2 replicas" in log, log
    assert ("compiled by XLA" in log) == uses_xla, log
    assert_same_weights(tmp_path, reference_directory)


def test_two_workers_resume_after_one_dies(jobs, reference_directory, tmp_path):
    statuses, logs = run_workers(jobs(tmp_path), workers=2, exit_step=4)
    assert statuses == [1, 9], "".join(logs)
    assert "Another worker has stopped" in logs[0], "".join(logs)
    statuses, logs = run_workers(jobs(tmp_path), workers=2)
    assert statuses == [0, 0], "".join(logs)
    assert "2 replicas on 2 workers" in logs[0], "".join(logs)
    assert all("Resuming stage encoder at step 3" in log for log in logs)
    assert_same_weights(tmp_path, reference_directory)
