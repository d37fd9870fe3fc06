"""Ctrl-C ends a command with status 130, whatever becomes of the first `KeyboardInterrupt`."""

import contextlib
import signal
import threading
import time

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

import keml_tf
from keml_tf.cli import handlers
from keml_tf.common import signals

TIMEOUT_SECONDS = 10


@pytest.fixture(autouse=True)
def enable_interrupts(monkeypatch):
    monkeypatch.setattr(signals, "_REDELIVERY_DELAY_SECONDS", 0.05)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture
def run_interrupted(cli, monkeypatch, tmp_path):
    def run(function):
        monkeypatch.setattr(handlers, "run_command", lambda command: function())
        log = cli(run_dir=tmp_path, status=130).err
        assert log.startswith("\nInterrupted.\nTraining resumes from its last checkpoint")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert not any(isinstance(thread, threading.Timer) for thread in threading.enumerate())

    return run


def interrupt_and_discard():
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def interrupt_in_finalizer():
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    Finalized()


@pytest.mark.parametrize("error_class", [SystemError, ImportError, OSError, keml_tf.UserError])
def test_error_after_an_interrupt_is_reported_as_the_interrupt(run_interrupted, error_class):
    def replace_interrupt():
        interrupt_and_discard()
        raise error_class("unrelated")

    run_interrupted(replace_interrupt)


def test_interrupt_that_tensorflow_replaces(run_interrupted, monkeypatch):
    def create_tensor():
        with monkeypatch.context() as patch:
            # TensorFlow reads this property from C++, and reports any exception as a TypeError.
            interrupting_property = property(lambda self: signal.raise_signal(signal.SIGINT))
            patch.setattr(context.Context, "_handle", interrupting_property)
            tf.constant(np.zeros(3))

    run_interrupted(create_tensor)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("interrupt", [interrupt_and_discard, interrupt_in_finalizer])
def test_discarded_interrupt_is_raised_again(run_interrupted, interrupt):
    deadline = time.monotonic() + TIMEOUT_SECONDS

    def wait_after_interrupt():
        interrupt()
        while time.monotonic() < deadline:
            time.sleep(0.01)

    run_interrupted(wait_after_interrupt)
    assert time.monotonic() < deadline


def test_error_without_an_interrupt_propagates():
    with pytest.raises(SystemError), signals.propagate_interrupts():
        raise SystemError


def test_ignored_signal_stays_ignored():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with signals.propagate_interrupts():
        assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
