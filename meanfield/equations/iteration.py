"""Fixed points of any Python or Numba function, by safeguarded Anderson acceleration."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ConvergenceError
from ..numerics.interruptible import patiently
from ..results import plots, storage
from ..results.base import Storable
from ..validation import check_count, check_entries, check_number, check_size
from .anderson import CONVERGED, GO_ON, HIGH, LOW, MEMORY, SCALE, TRIAL, advance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ENTRIES = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class FixedPoint(Storable):
    """A solution of x = update(x)."""

    x: Any
    """A number or an array, like the start."""
    residual: float
    """The largest |update(x) − x|, from a call at this very x."""
    iterations: int
    """The number of calls."""
    residuals: np.ndarray
    """The residual of each call; inf where the update was undefined."""

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the residual of each call, and return the axes."""
        ax = plots.axes_or_new(ax)
        plots.draw_line(
            ax, 1 + np.arange(self.iterations), self.residuals, **plots.styled(style, marker="o", label="residual")
        )
        return plots.finish_log_axes(ax, "call", "residual", most_decades=20)

    def variables(self) -> storage.Variables:
        x = np.asarray(self.x)
        parts = {"x": x.real, "x_imag": x.imag} if x.dtype.kind == "c" else {"x": x}
        variables = {name: (tuple(f"x_dim_{i}" for i in range(x.ndim)), part) for name, part in parts.items()}
        return variables | {"residual": ((), np.array(self.residual)), "iterations": ((), np.array(self.iterations))}

    def settings(self) -> dict[str, Any]:
        return {"result": "FixedPoint", "seed": None}

    def __repr__(self) -> str:
        x = self.x if np.ndim(self.x) == 0 else f"array of shape {self.x.shape}"
        return f"<FixedPoint x: {x}, residual: {self.residual:.2g}, iterations: {self.iterations}>"


def fixed_point(
    update: Callable[..., ArrayLike],
    start: ArrayLike,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    *,
    args: tuple[Any, ...] = (),
    tolerance: float = 1e-12,
    max_iterations: int = 1000,
) -> FixedPoint:
    """Return the fixed point to which damped iteration leads from a start, in far fewer calls.

    ::

        x = update(x, *args)

    If iteration leads nowhere, a fixed point that repels it is returned where one can be found.

    Parameters
    ----------
    update : callable
        A Python or Numba function. Where it gives NaN or an arithmetic error, the step is shortened.
    start : number or array_like
        Real or complex, of any shape.
    bounds : (low, high) or None
        Numbers, arrays or None. `update` is only called within them.
    args : tuple
    tolerance : float
        Relative to x, for the residual and for the estimated distance to the fixed point.
    max_iterations : int

    Returns
    -------
    FixedPoint

    Raises
    ------
    ConvergenceError
        With the last residual.

    Examples
    --------
    >>> import math, meanfield as mf
    >>> round(mf.fixed_point(lambda m: math.tanh(2 * m), 0.01).x, 10)
    0.9575040241
    """
    if not callable(update):
        raise TypeError(f"update must be callable, got {type(update).__name__}")
    tolerance, most = check_number("tolerance", tolerance, positive=True), check_count("max_iterations", max_iterations)
    if not isinstance(args, Iterable):
        raise TypeError(f"args must be a tuple, got {type(args).__name__}")
    try:
        given = np.asarray(start)
    except ValueError as error:
        raise ValueError("start must be a rectangular array of numbers") from error
    if given.dtype.kind not in "iufc" or not given.size:
        raise TypeError(f"start must be a number or a non-empty array of numbers, got {start!r:.60}")
    check_size("the size of start", given.size, MOST_ENTRIES)
    given = np.array(given, dtype=complex if given.dtype.kind == "c" else float, order="C")
    check_entries("start", given, np.isfinite(given), "finite")
    rows = np.empty((6, given.nbytes // 8))
    rows[LOW], rows[HIGH] = _check_bounds(bounds, given)
    memory = min(rows.shape[1], MEMORY, 4 + MOST_ENTRIES // rows.shape[1])
    history, image, work = np.empty((4, memory, rows.shape[1])), np.empty_like(given), 30 * memory**2 * rows.shape[1]
    trial, flat_image = rows[TRIAL].view(given.dtype).reshape(given.shape), image.reshape(-1).view(float)
    residuals: list[float] = []

    def call() -> None:
        try:
            value = update(trial.copy() if given.ndim else trial.item(), *args)
        except (ArithmeticError, ValueError):
            if not residuals:
                raise
            value = np.full_like(given, np.nan)
        if type(value) is not float or given.ndim:
            value = _check_image(value, given, is_first=not residuals)
        image[...] = value

    with np.errstate(all="ignore"):
        for follow_flow, budget in ((True, most - most // 4), (False, most)):
            trial[...], state, outcome = given, np.zeros(11), GO_ON
            step = partial(advance, rows, history, state, flat_image, tolerance, follow_flow)
            while outcome == GO_ON and len(residuals) < budget:
                call()
                outcome, size = patiently(work, step)
                residuals.append(size)
            if outcome == CONVERGED:
                call()  # a function that is random, or has a memory, may not give the same twice
                residual = float(np.abs(image - trial).max())
                residuals.append(residual if residual < math.inf else math.inf)
                if residual <= 2 * tolerance * max(state[SCALE], np.abs(trial).max()):
                    return FixedPoint(
                        trial.copy() if given.ndim else trial.item(), residual, len(residuals), np.array(residuals)
                    )
    last = next((size for size in reversed(residuals) if 0 < size < math.inf), math.nan)
    raise ConvergenceError(
        f"no fixed point was reached in {len(residuals)} calls: the last residual was {last:.3g}"
        + (", and update was undefined at some points; bounds may help" if math.inf in residuals else "")
    )


def _check_bounds(bounds: Any, start: np.ndarray) -> tuple[Any, Any]:
    if bounds is None:
        return -math.inf, math.inf
    if start.dtype.kind == "c":
        raise ValueError("bounds need a real start")
    try:
        low, high = (
            np.broadcast_to(np.asarray(sign * math.inf if one is None else one, dtype=float), start.shape)
            for one, sign in zip(bounds, (-1, 1), strict=True)
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high), each None, a number or an array of shape {start.shape}"
        ) from None
    check_entries("start", start, (low <= start) & (start <= high), "within the bounds")
    return low.ravel(), high.ravel()


def _check_image(value: Any, start: np.ndarray, is_first: bool) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype == object and value is not None:
        array = array.astype(start.dtype)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"update must return numbers, got {type(value).__name__}")
    if array.shape != start.shape:
        raise ValueError(f"update must return the shape of start, {start.shape}; got {array.shape}")
    if array.dtype.kind == "c" and start.dtype.kind != "c":  # as from a fractional power of a negative number
        if is_first:
            raise TypeError("update returns complex numbers, so start must be complex too")
        return np.where(array.imag == 0, array.real, np.nan)
    return array
