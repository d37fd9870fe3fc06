"""Makes Ctrl-C and SIGTERM take effect while native code or a finalizer is running."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

_REDELIVERY_DELAY_SECONDS = 1.0  # the time that clean-up code has after an interrupt


@contextlib.contextmanager
def propagate_interrupts() -> Iterator[None]:
    """Ends the block with a `KeyboardInterrupt` if SIGINT arrives while it runs.

    Python raises the exception wherever the main thread is. A finalizer discards it, and native
    code may discard it or replace it with an unrelated error. So the signal is recorded, and is
    raised again periodically until the block exits.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    timers: list[threading.Timer] = []  # one for each signal received
    is_active = True
    previous_hook = sys.unraisablehook

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        if is_active:
            timer = threading.Timer(_REDELIVERY_DELAY_SECONDS, signal.raise_signal, [signal_number])
            timers.append(timer)
            timer.start()
            raise KeyboardInterrupt

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            previous_hook(unraisable)

    try:
        sys.unraisablehook = handle_unraisable
        signal.signal(signal.SIGINT, handle_interrupt)
        yield
    finally:
        is_active = False
        for timer in timers:
            timer.cancel()
            if timer.is_alive():
                timer.join()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = previous_hook
        if timers:
            raise KeyboardInterrupt from None


@contextlib.contextmanager
def terminate_on_signals() -> Iterator[None]:
    """Gives SIGINT its default action, for a native call that may block for long.

    Python's handlers do not run until such a call returns. On joining a cluster, TensorFlow also
    installs a SIGTERM handler that does not exit, so the previous one is restored afterwards.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupt_handler = signal.getsignal(signal.SIGINT)
    termination_handler = signal.getsignal(signal.SIGTERM)
    if interrupt_handler is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt_handler or signal.SIG_DFL)
        signal.signal(signal.SIGTERM, termination_handler or signal.SIG_DFL)
