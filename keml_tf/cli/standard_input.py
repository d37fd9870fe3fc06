"""Detects whether examples are piped into the command, without blocking."""

import select
import sys

from keml_tf.common.progress import log

_TIMEOUT_SECONDS = 2.0


def has_piped_data() -> bool:
    """Returns whether standard input is not a terminal and delivers data within the timeout."""
    try:
        if sys.stdin is None or sys.stdin.isatty():
            return False
        readable_streams, _, _ = select.select([sys.stdin], [], [], _TIMEOUT_SECONDS)
    except OSError, ValueError:  # it is closed, or has no file descriptor
        return False
    if not readable_streams:
        log.warning(
            "Standard input delivered nothing within %g seconds, so the report is of the run's "
            "test set. To wait for piped examples, add --input=-.",
            _TIMEOUT_SECONDS,
        )
        return False
    return bool(sys.stdin.buffer.peek(1))  # type: ignore[union-attr]
