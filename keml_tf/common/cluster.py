"""This process's role among the workers that `TF_CONFIG` lists. Needs no TensorFlow."""

import json
import os
from typing import NamedTuple

from keml_tf.errors import UserError

_TASK_TYPES = ("chief", "worker")
_UNSUPPORTED_TASK_TYPES = ("ps", "master")
_EXAMPLE = (
    '{"cluster": {"worker": ["first:2222", "second:2222"]}, "task": {"type": "worker", "index": 0}}'
)


class _Membership(NamedTuple):
    rank: int  # 0 is the chief
    worker_count: int
    chief_address: str = ""


def get_worker_count() -> int:
    """Returns the number of worker processes, the chief included."""
    return _parse_tf_config().worker_count


def is_chief() -> bool:
    """Returns whether this is the one process that writes to the run directory."""
    return _parse_tf_config().rank == 0


def get_chief_address() -> tuple[str, int]:
    """Returns the chief's host and port."""
    address = _parse_tf_config().chief_address
    host, _, port = str(address).rpartition(":")
    if not port.isdecimal():
        raise UserError(f"TF_CONFIG has the address {address!r}, not host:port as in {_EXAMPLE}")
    return host.strip("[]"), int(port)


def _parse_tf_config() -> _Membership:
    try:
        content = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if "cluster" not in content:
            return _Membership(rank=0, worker_count=1)
        addresses = content["cluster"]
        for task_type in _UNSUPPORTED_TASK_TYPES:
            if addresses.get(task_type):
                raise UserError(
                    f"TF_CONFIG lists {task_type!r} tasks, but training is synchronous and uses "
                    f"only 'chief' and 'worker'. List every machine as a worker: {_EXAMPLE}"
                )
        tasks = [
            (task_type, index)
            for task_type in _TASK_TYPES
            for index in range(len(addresses.get(task_type, [])))
        ]
        own_task = (content["task"]["type"], int(content["task"]["index"]))
        return _Membership(
            rank=tasks.index(own_task),
            worker_count=len(tasks),
            chief_address=addresses[tasks[0][0]][0],
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"TF_CONFIG must list the workers, and name one of them as its task: {_EXAMPLE}"
        ) from error
