"""Letting Ctrl-C through. Python cannot act on it during a call of a kernel or of LAPACK."""

import atexit
import contextvars
import math
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
_QUICK_WORK = 5e9
_THREAD_NAME = "meanfield: a long call"


def decomposition_work(shape: tuple[int, ...]) -> float:
    """Return about the number of operations that diagonalize a matrix, or pass over a thin one."""
    return math.prod(shape) * (10.0 * min(shape) + 300)


def patiently(operations: float, call: Callable[[], T]) -> T:
    """Return ``call()``. A long one runs in a thread, which an interrupt leaves to end unheeded."""
    if operations < _QUICK_WORK or threading.current_thread() is not threading.main_thread():
        return call()
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name=_THREAD_NAME, daemon=True).start()
    return outcome.result()


def abandoned() -> list[threading.Thread]:
    """Return the threads whose calls are still running."""
    return [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]


@atexit.register
def _outlast_abandoned_calls() -> None:
    """Wait for them, since a normal exit unloads BLAS under a running call, and then crashes or hangs."""
    # A script that an interrupt has ended kills itself by the signal, which unloads nothing.
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    if threads := abandoned():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that another Ctrl-C ends the process at once
        for thread in threads:
            thread.join()
