"""The distribution strategy, and the devices that a process computes on."""

import functools
import os
import shutil
import zlib

import tensorflow as tf

from keml_tf.common import cluster
from keml_tf.common.progress import log
from keml_tf.errors import UserError
from keml_tf.runtime import error_translation, hardware

_IMPORTING_PROCESS_ID = os.getpid()


@functools.cache
def get_strategy() -> tf.distribute.Strategy:
    """Returns the strategy. Call it before any other operation, which would preclude a cluster."""
    if cluster.get_worker_count() > 1:
        log.info("Waiting for all %d workers of TF_CONFIG to start.", cluster.get_worker_count())
        return tf.distribute.MultiWorkerMirroredStrategy()
    local_devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(local_devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in local_devices])
    return tf.distribute.get_strategy()


def wait_for_all_workers(description: object = None) -> None:
    """Returns once every worker has called it, each with an equal `description` of its job."""
    if cluster.get_worker_count() == 1:
        return
    with error_translation.translate_worker_errors():
        checksums = gather_from_replicas(zlib.crc32(repr(description).encode()))
    if len(set(checksums)) > 1:
        raise UserError(
            "The workers differ in their flags, their data or their run. Start the same command "
            "on each, with --run_dir on a disk that they share."
        )


def gather_from_replicas(value: int) -> list[float]:
    """Blocks until every worker has called it, and returns each replica's `value`."""
    strategy = get_strategy()
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.identity([float(value)])
    )
    return strategy.gather(values, axis=0).numpy().tolist()


def is_forked_after_initialization() -> bool:
    """Returns whether this process is a fork of one that had started TensorFlow's threads."""
    return os.getpid() != _IMPORTING_PROCESS_ID


def log_device_info(precision: str) -> None:
    """Logs the devices, the precision and the replicas, and warns about an unusable GPU."""
    gpus = hardware.get_gpu_details()
    device_names = ", ".join(gpu.get("device_name", "GPU") for gpu in gpus) or "CPU"
    arithmetic = hardware.resolve_precision(precision)
    if hardware.is_xla_enabled():
        arithmetic += ", compiled by XLA"
    replica_count = get_strategy().num_replicas_in_sync
    replicas = "1 replica" if replica_count == 1 else f"{replica_count} replicas"
    if cluster.get_worker_count() > 1:
        replicas += f" on {cluster.get_worker_count()} workers"
    log.info("Device: %s; %s; %s", device_names, arithmetic, replicas)

    is_gpu_disabled = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if shutil.which("nvidia-smi") and not gpus and not is_gpu_disabled:
        log.warning(
            "There is an NVIDIA driver, but TensorFlow can use no GPU. Install keml_tf's gpu "
            "extra, as BUILD.md shows; TF_CPP_MIN_LOG_LEVEL=0 shows what failed to load."
        )
