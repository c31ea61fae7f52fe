"""Letting Ctrl-C through. Python cannot act on it during a call of a kernel or of LAPACK."""

import contextvars
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_QUICK_WORK = 5e9


def decomposed(decompose: Callable[..., T], matrix: np.ndarray, **options: Any) -> T:
    """Call one of NumPy's decompositions, `patiently`."""
    return patiently(decomposition_work(matrix.shape), partial(decompose, matrix, **options))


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

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return outcome.result()
