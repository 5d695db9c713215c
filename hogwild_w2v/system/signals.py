"""Handling of the stop signals: SIGINT, SIGTERM and SIGHUP."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hogwild_w2v.errors import SignalInterrupt

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_TERMINATION_SIGNALS = [number for number in STOP_SIGNALS if number != signal.SIGINT]


@contextmanager
def handle_stop_signals(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Install `handler` for the stop signals during the block.

    An ignored signal, such as SIGHUP under nohup, stays ignored. Outside the main thread this has no effect.
    """
    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous_handlers[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


@contextmanager
def defer_stop_signals() -> Iterator[None]:
    """Defer stop signals until the block exits. Processes started in the block begin with them blocked."""
    received_signals: list[int] = []
    try:
        # Blocking is not sufficient: another thread can receive the signal, and Python still runs its handler here.
        with handle_stop_signals(lambda number, _: received_signals.append(number)), _block_stop_signals():
            yield
    finally:
        for number in received_signals:
            signal.raise_signal(number)


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    """Block the stop signals in this thread. On Windows, Ctrl-C is discarded instead."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
            stack.callback(ctypes.windll.kernel32.SetConsoleCtrlHandler, None, False)
        else:
            stack.callback(
                signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            )
        yield


def unblock_stop_signals() -> None:
    """Unblock the stop signals in a process that was started under `defer_stop_signals`.

    On Windows, Ctrl-C would interrupt a pipe read, so it stays discarded.
    """
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


@contextmanager
def unwind_on_termination(*, redeliver: bool = True) -> Iterator[None]:
    """Raise SignalInterrupt inside the block on SIGTERM or SIGHUP, so that its `finally` clauses run.

    A signal that is ignored or already has a handler is not changed, so of nested blocks only the outermost acts.
    Outside the main thread it has no effect.

    Args:
        redeliver: After the block has unwound, terminate the process by the signal's default action.

    Raises:
        SignalInterrupt: A signal was received, and the process was not terminated.
    """
    interruption: SignalInterrupt | None = None

    def handle_signal(signal_number: int, frame: object) -> None:
        nonlocal interruption
        if interruption is None:  # A repeated signal must not interrupt the cleanup.
            interruption = create_interrupt(signal_number)
            raise interruption

    is_main_thread = threading.current_thread() is threading.main_thread()
    handled_signals = [
        number for number in _TERMINATION_SIGNALS if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    try:
        for number in handled_signals:
            signal.signal(number, handle_signal)
        yield
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_DFL)
        if interruption is not None:
            if redeliver:
                signal.raise_signal(interruption.signal_number)
            raise interruption  # An extension module may have swallowed or replaced the exception.


def create_interrupt(number: int, detail: str = "") -> SignalInterrupt:
    """Return the exception for signal `number`, with `detail` appended to its message."""
    return SignalInterrupt(f"Stopped by {signal.Signals(number).name}. {detail}".strip(), number)


class StopRequest:
    """A stop signal handler. It raises SignalInterrupt, unless `is_deferred` is set.

    If deferred, it only records `signal_number`, so that the run can write a checkpoint first.
    """

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.is_deferred = False

    def __call__(self, number: int, frame: Any) -> None:
        # SIGINT after any stop signal raises at once. A repeated SIGTERM or SIGHUP does not: supervisors resend them.
        is_forced = number == signal.SIGINT and self.signal_number is not None
        if is_forced or (not self.is_deferred and self.signal_number is None):
            self.signal_number = number
            raise create_interrupt(number)
        self.signal_number = self.signal_number or number
