"""What is chosen for which hardware, with fake descriptions of it."""

import json
import logging

import pytest
import tensorflow as tf
from tensorflow.python.distribute import multi_worker_util

from keml_tf import UserError
from keml_tf.common import cluster, rendezvous
from keml_tf.runtime import devices, error_translation, hardware


@pytest.mark.parametrize(
    ("gpus", "bfloat16_processor", "expected"),
    [
        ([], False, "float32"),
        ([], True, "bfloat16"),
        ([(6, 0)], True, "float32"),  # P100
        ([(7, 5)], False, "float16"),  # T4
        ([(9, 0)], False, "bfloat16"),  # H100
        ([(8, 0), (7, 0)], False, "float16"),
    ],
)
def test_auto_precision_and_compiling(gpus, bfloat16_processor, expected, monkeypatch):
    monkeypatch.setattr(
        hardware, "get_gpu_details", lambda: [{"compute_capability": c} for c in gpus]
    )
    monkeypatch.setattr(hardware, "has_cpu_bfloat16", lambda: bfloat16_processor)
    assert (hardware.resolve_precision("auto"), hardware.resolve_precision("float32")) == (
        expected,
        "float32",
    )
    assert not hardware.is_xla_enabled()
    with hardware.declare_step_count(hardware.MIN_XLA_STEP_COUNT):
        assert hardware.is_xla_enabled() == bool(gpus)
        monkeypatch.setenv("KEML_XLA", "0")
        assert not hardware.is_xla_enabled()


@pytest.mark.parametrize(("visible", "warnings"), [("0", 1), ("", 0)])
def test_a_driver_without_a_usable_gpu_is_reported(
    visible, warnings, tmp_path, monkeypatch, caplog
):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(hardware, "get_gpu_details", list)
    with caplog.at_level(logging.INFO, "keml_tf"):
        devices.log_device_info("float32")
    assert caplog.messages[0] == "Device: CPU; float32; 1 replica"
    assert caplog.text.count("NVIDIA driver") == warnings


def test_running_out_of_memory_names_accumulation(tmp_path):
    with (
        pytest.raises(UserError, match="--accumulation"),
        error_translation.translate_resource_errors(tmp_path),
    ):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")


@pytest.mark.parametrize(
    ("roles", "task", "is_chief"),
    [
        ({"worker": 2}, ("worker", 0), True),
        ({"worker": 2}, ("worker", 1), False),
        ({"worker": 1, "chief": 1}, ("worker", 0), False),
        ({"worker": 1, "chief": 1}, ("chief", 0), True),
    ],
)
def test_the_chief_is_tensorflows(roles, task, is_chief, monkeypatch):
    spec = {role: ["localhost:1"] * count for role, count in roles.items()}
    task_spec = {"type": task[0], "index": task[1]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": spec, "task": task_spec}))
    assert (cluster.is_chief(), cluster.get_worker_count()) == (is_chief, 2)
    assert multi_worker_util.is_chief(spec, *task) == is_chief


def test_workers_with_different_flags_are_refused(keml_copy, cli, run_failing_cli, monkeypatch):
    sent = []
    monkeypatch.setattr(rendezvous, "wait_until_workers_start", lambda: None)
    monkeypatch.setattr(cluster, "get_worker_count", lambda: 2)
    monkeypatch.setattr(
        devices, "gather_from_replicas", lambda number: sent.append(number) or sent[:1] * 2
    )
    cli(run_dir=keml_copy)
    monkeypatch.setattr(devices, "gather_from_replicas", lambda number: [sent[0], number])
    assert "The workers differ" in run_failing_cli(run_dir=keml_copy, accumulation=2)


@pytest.mark.parametrize("content", ["{", '{"cluster": {"worker": ["localhost:1"]}}', "3"])
def test_a_bad_tf_config_is_refused(content, keml_copy, run_failing_cli, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", content)
    assert "TF_CONFIG must list" in run_failing_cli(run_dir=keml_copy)
