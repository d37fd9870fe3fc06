"""Translates TensorFlow's errors for a full disk, exhausted memory or a lost worker."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from keml_tf.common import cluster
from keml_tf.errors import UserError


@contextlib.contextmanager
def translate_resource_errors(output_directory: Path) -> Iterator[None]:
    """Wraps code that writes to `output_directory`; a failed write has no single error class."""
    remedy = "then the same command resumes from the last checkpoint."
    try:
        yield
    except tf.errors.OpError as error:
        if str(output_directory) in error.message:
            cause = error.message.rpartition("; ")[2].splitlines()[0]
            raise UserError(
                f"Writing to {output_directory} failed ({cause}). Check the disk space; {remedy}"
            ) from error
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise UserError(
                "Out of memory. Free some, or add --accumulation=4 (or more), which splits each "
                f"batch into that many micro-batches; {remedy}"
            ) from error
        raise


@contextlib.contextmanager
def translate_worker_errors() -> Iterator[None]:
    """Wraps code that waits for other workers."""
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if cluster.get_worker_count() == 1:
            raise
        raise UserError(
            "Another worker has stopped, or is unreachable. Check its log, then start the "
            "same command on every worker: it resumes from the last checkpoint."
        ) from error
