"""The package's Numba decorators.

Kernels are serial and release the GIL, so they are safe in threads and in forked workers. One that Python calls must
return numbers or a single array: Numba builds any other result in a way that does not survive Ctrl-C.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from ..fingerprint import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Enough to vectorize sums, while isnan and isfinite keep working.
_REORDERING = {"reassoc", "contract", "nsz"}


def _compile_cached(function: Function, **options: Any) -> Function:
    # Numba checks a cache entry against its own file only; the digest makes an edited callee count too.
    # Nor does its key know about bounds checks, which a cached kernel would silently lack.
    function.__qualname__ += "_" + source_digest() + "_checked" * bool(getattr(numba.config, "BOUNDSCHECK", None))
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def kernel(function: Function) -> Function:
    """Compile on first call, keeping the order of arithmetic, and cache on disk where possible."""
    return _compile_cached(function, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered: for loops whose accuracy does not rest on their order."""
    return _compile_cached(function, fastmath=_REORDERING)


def inlined(function: Function) -> Function:
    """Paste into the calling kernel. A loop that takes a function needs this for its caller to be cached."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def portable(function: Function) -> Function:
    """Compile for kernels only. Python calls the function as it is, so it may return anything."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def uncompiled(function: Function) -> Any:
    """Return a kernel as plain Python, so that it takes any callable or any kind of number."""
    return getattr(function, "py_func", function)


class Hook(Protocol):
    """A function of a named tuple and two numbers, with one kernel for each class of that tuple."""

    def __call__(self, problem: Any, first: float, second: float) -> Any: ...

    def register(self, kind: type) -> Callable[[Function], Function]: ...


def hook(declaration: Callable[..., Any]) -> Hook:
    """Let kernels call whichever kernel is registered for the class of the first argument. They still cache."""
    kernels: dict[type, Callable[..., Any]] = {}

    @overload(declaration, jit_options={"error_model": "numpy"})
    def choose(problem: Any, first: Any, second: Any) -> Callable[..., Any]:
        chosen = kernels[problem.instance_class]

        def call(problem: Any, first: Any, second: Any) -> Any:
            return chosen(problem, first, second)

        return call

    vars(declaration)["register"] = lambda kind: lambda function: kernels.setdefault(kind, function)
    return cast(Hook, declaration)
