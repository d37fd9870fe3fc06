"""Waits for all workers to start, before TensorFlow does so in a call that ignores SIGTERM."""

import contextlib
import functools
import socket
import time

from keml_tf.common import cluster
from keml_tf.common.progress import log

_RETRY_INTERVAL_SECONDS = 0.2


@functools.cache
def wait_until_workers_start() -> None:
    """Returns once every worker has called it. No data is exchanged.

    The chief accepts a connection from each other worker on its port in `TF_CONFIG`, and closes
    them all to release the workers and to leave the port to TensorFlow.
    """
    log.info("Waiting for all %d workers of TF_CONFIG to connect.", cluster.get_worker_count())
    host, port = cluster.get_chief_address()
    if cluster.is_chief():
        _accept_workers(port, cluster.get_worker_count() - 1)
    else:
        _wait_for_chief(host, port)


def _accept_workers(port: int, connection_count: int) -> None:
    has_ipv6 = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if has_ipv6 else socket.AF_INET
    with (
        contextlib.ExitStack() as connections,
        socket.create_server(("", port), family=family, dualstack_ipv6=has_ipv6) as server,
    ):
        for _ in range(connection_count):
            connections.enter_context(server.accept()[0])


def _wait_for_chief(host: str, port: int) -> None:
    while True:
        with contextlib.suppress(OSError), socket.create_connection((host, port)) as connection:
            connection.recv(1)  # returns when the chief closes the connection
            return
        time.sleep(_RETRY_INTERVAL_SECONDS)
