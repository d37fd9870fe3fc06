"""The lock that keeps two processes from training in one run directory."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

from keml_tf.errors import UserError

_LOCK_FILE = ".lock"
_SOFT_LOCK_FILE = ".soft_lock"
_FLOCK_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def lock_run(run_directory: Path) -> Iterator[None]:
    """Holds the run's lock, creating the directory if necessary.

    Raises:
        UserError: Another process holds the lock.
    """
    run_directory.mkdir(parents=True, exist_ok=True)
    lock = _acquire_lock(run_directory)
    try:
        yield
    finally:
        lock.release()


def build_busy_error(run_directory: Path) -> UserError:
    """Returns the error for a run that another process is changing."""
    return UserError(
        f"Another process is training in {run_directory}. Wait, or use another --run_dir."
    )


def _acquire_lock(run_directory: Path) -> filelock.BaseFileLock:
    """Prefers flock, which the kernel releases when its process dies."""
    lock = filelock.FileLock(run_directory / _LOCK_FILE, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise build_busy_error(run_directory) from error
    except OSError as error:
        if error.errno not in _FLOCK_UNSUPPORTED:
            raise
        return _acquire_soft_lock(run_directory)
    return lock


def _acquire_soft_lock(run_directory: Path) -> filelock.BaseFileLock:
    """Uses a marker file, which stays behind if its process is killed on another host."""
    path = run_directory / _SOFT_LOCK_FILE
    lock = filelock.SoftFileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise UserError(
            f"{run_directory} is locked by {path}. This file system lacks flock, so a killed "
            "process can leave a stale lock. If no process is training there, delete that file."
        ) from error
    return lock
