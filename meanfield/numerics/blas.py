"""Holding BLAS to one thread, so that results do not depend on the number of cores or workers."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, which only counts once it is loaded

    return ThreadpoolController().select(user_api="blas")


def _is_limited() -> bool:
    return all(library.num_threads == 1 for library in _controller().lib_controllers)


class _SharedLimit:
    """The process-wide limit, held for as long as any thread needs it.

    threadpoolctl lets only the thread that set such a limit lift it, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._cleanup = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0 and not _is_limited():
                owner = self._cleanup.enter_context(ThreadPoolExecutor(1))
                limit = owner.submit(_controller().limit, limits=1).result()
                self._cleanup.callback(owner.submit, limit.restore_original_limits)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._cleanup.close()


_shared_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within the block, whether its limit is per process (OpenBLAS) or per thread (MKL)."""
    with _shared_limit, nullcontext() if _is_limited() else _controller().limit(limits=1):
        yield
