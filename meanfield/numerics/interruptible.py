"""Letting Ctrl-C through. Python cannot act on it during a call of a kernel or of LAPACK."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_QUICK_WORK = 5e8


def blocks(count: int, size: int) -> list[slice]:
    """Cut `count` points into blocks of `size`, so that each call of a kernel is short."""
    size = max(size, 1)
    return [slice(first, first + size) for first in range(0, count, size)]


def decomposed(decompose: Callable[..., T], matrix: np.ndarray, **options: Any) -> T:
    """Call one of NumPy's decompositions. A large one runs in a thread, which an interrupt leaves to end unheeded."""
    if matrix.size * min(matrix.shape) < _QUICK_WORK or threading.current_thread() is not threading.main_thread():
        return decompose(matrix, **options)
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(decompose(matrix, **options))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return outcome.result()
