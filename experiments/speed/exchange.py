"""The bytes that two workers exchange in a step, from Linux's counter of loopback traffic.

python -m experiments.speed.exchange
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from experiments import markup, provenance
from experiments.speed import ours
from keml_tf.common import cluster
from keml_tf.runtime import devices

STEP_COUNT = 3
TASK_BUILDERS = {
    "LKB-BERT": ours.build_encoder_task,
    "meta-learning": ours.build_meta_learning_task,
    "fine-tuning": ours.build_finetuning_task,
    "CR-CNN": ours.build_crcnn_task,
}


def read_loopback_byte_count() -> int:
    """Returns the bytes sent on the loopback interface, once all workers are idle."""
    devices.wait_for_all_workers()
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def run_worker() -> None:
    """Runs each task's steps; the chief prints the table."""
    table = [["stage", "trained weights", "MB sent by each worker", "MB of float32 weights"]]
    with devices.get_strategy().scope():
        for name, build_task in TASK_BUILDERS.items():
            task = build_task()
            run_step, indices = ours.build_step(task), task.schedule.batches[0]
            run_step(indices)
            initial_byte_count = read_loopback_byte_count()
            for _ in range(STEP_COUNT):
                run_step(indices)
            byte_count = read_loopback_byte_count() - initial_byte_count
            megabytes = byte_count / STEP_COUNT / cluster.get_worker_count() / 1e6
            size = sum(weight.shape.num_elements() for weight in task.model.trainable_weights)
            table.append([name, f"{size:,}", f"{megabytes:.1f}", f"{4 * size / 1e6:.1f}"])
    if cluster.is_chief():
        print(f"Commit {provenance.get_commit()}\n\n{markup.format_markdown(table)}")


def main() -> None:
    any_port = ("127.0.0.1", 0)
    with socket.create_server(any_port) as first, socket.create_server(any_port) as second:
        addresses = [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]
    command = [sys.executable, "-m", "experiments.speed.exchange", "worker"]
    workers = []
    for index in range(len(addresses)):
        tf_config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        environment = os.environ | {"TF_CONFIG": json.dumps(tf_config)}
        workers.append(subprocess.Popen(command, env=environment))
    sys.exit(max(abs(worker.wait()) for worker in workers))


if __name__ == "__main__":
    if sys.argv[1:] == ["worker"]:
        run_worker()
    else:
        main()
