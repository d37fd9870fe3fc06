"""Process-wide configuration, which the command line applies and the library leaves alone."""

import atexit
import contextlib
import ctypes
import gc
import logging
import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from keml_tf.common.progress import log

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def configure_process() -> None:
    """Tunes logging, garbage collection and the allocator. Call it before importing TensorFlow."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")  # avoids importing Keras 3 as well
    gc.set_threshold(100_000)  # importing TensorFlow creates many objects and little garbage
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step's large tensors are returned to the kernel, and cause page faults.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def skip_final_garbage_collection() -> None:
    """Makes the interpreter exit without traversing TensorFlow's objects, which takes a second."""
    atexit.register(gc.freeze)


def get_program_name() -> str:
    """Returns the command that started this program, for use in suggested commands."""
    if Path(sys.argv[0]).name == "keml-tf":
        return "keml-tf" if shutil.which("keml-tf") else sys.argv[0]
    if shutil.which("python") == sys.executable:
        return "python -m keml_tf.main"
    return f"{shlex.quote(sys.executable)} -m keml_tf.main"


@contextlib.contextmanager
def log_to_stderr() -> Iterator[None]:
    """Prints the package's log to standard error, above any progress bar."""
    with contextlib.ExitStack() as stack:
        handler = logging.StreamHandler()
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        stack.callback(setattr, log, "propagate", log.propagate)
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
        if sys.stderr.isatty():
            from tqdm.contrib.logging import logging_redirect_tqdm

            stack.enter_context(logging_redirect_tqdm([log]))
        yield
