"""Imports TensorFlow on demand, so that help and input errors do not wait for it."""

import contextlib
import functools
import importlib
import os
import re
import tempfile
from collections.abc import Iterator

_STDERR_DESCRIPTOR = 2
_STARTUP_NOTICE = re.compile(rb".*(before absl::InitializeLog|oneDNN custom operations are on).*\n")


@functools.cache
def import_tensorflow() -> None:
    """Imports TensorFlow quietly. Call it before importing a module that uses TensorFlow."""
    is_quiet = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") != "0"
    with _filter_startup_notices() if is_quiet else contextlib.nullcontext():
        importlib.import_module("tensorflow")


@contextlib.contextmanager
def _filter_startup_notices() -> Iterator[None]:
    """Drops the notices that TensorFlow's native code prints before it reads its log level."""
    with (
        os.fdopen(os.dup(_STDERR_DESCRIPTOR), "wb") as stderr,
        tempfile.TemporaryFile() as captured_output,
    ):
        os.dup2(captured_output.fileno(), _STDERR_DESCRIPTOR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR_DESCRIPTOR)
            captured_output.seek(0)
            stderr.write(_STARTUP_NOTICE.sub(b"", captured_output.read()))
