"""Fixed points of any Python or Numba function, by safeguarded Anderson acceleration."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ConvergenceError
from ..numerics.jit import kernel, summing_kernel
from ..numerics.vectors import dot
from ..results import plots, storage
from ..results.base import Storable
from ..validation import check_count, check_entries, check_number, check_size
from .settling import LARGEST_UNIT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ENTRIES = 10_000_000
_MEMORY, _PATIENCE = 24, 12
_POINT, _RESIDUAL, _TRIAL, _LOW, _HIGH, _BEST = range(6)
# The numbers that carry over between steps.
_STORED, _MIXING, _STRIDE, _SIZE, _LEAST, _STALE, _SCALE, _HAS_TURNED, _IS_BOLD, _BACKTRACKS, _FARTHEST = range(11)
_GO_ON, _CONVERGED, _FAILED = range(3)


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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the residual of each call, and return the axes."""
        ax = plots.axes_or_new(ax)
        plots.draw_line(ax, 1 + np.arange(self.iterations), self.residuals, marker="o", label="residual")
        return plots.finish_log_axes(ax, "call", "residual")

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
    rows[_LOW], rows[_HIGH] = _check_bounds(bounds, given)
    history, image = (
        np.empty((4, min(rows.shape[1], _MEMORY, 4 + MOST_ENTRIES // rows.shape[1]), rows.shape[1])),
        np.empty_like(given),
    )
    trial, flat_image = rows[_TRIAL].view(given.dtype).reshape(given.shape), image.reshape(-1).view(float)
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
            trial[...], state, outcome = given, np.zeros(11), _GO_ON
            while outcome == _GO_ON and len(residuals) < budget:
                call()
                outcome, size = _advance(rows, history, state, flat_image, tolerance, follow_flow)
                residuals.append(size)
            if outcome == _CONVERGED:
                call()  # a function that is random, or has a memory, may not give the same twice
                residual = float(np.abs(image - trial).max())
                residuals.append(residual if residual < math.inf else math.inf)
                if residual <= 2 * tolerance * max(state[_SCALE], np.abs(trial).max()):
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


@summing_kernel
def _accelerate(
    history: np.ndarray, stored: int, residual: np.ndarray, size: float, mixing: float, step: np.ndarray
) -> int:
    """Fill in Anderson's step from past changes of x and of the residual, newest first. Return how many were of use."""
    moves, changes, own_moves, own_changes = history[0], history[1], history[2], history[3]
    left, used = residual / size, 0
    step.fill(0.0)
    for age in range(min(stored, len(moves))):
        move, change, source = own_moves[used], own_changes[used], (stored - 1 - age) % len(moves)
        for i in range(len(step)):
            move[i], change[i] = moves[source, i] / size, changes[source, i] / size
        length = math.sqrt(dot(change, change))
        for earlier in range(used):
            overlap = dot(change, own_changes[earlier])
            for i in range(len(step)):
                move[i] -= overlap * own_moves[earlier, i]
                change[i] -= overlap * own_changes[earlier, i]
        rest = math.sqrt(dot(change, change))
        if rest > 1e-5 * length:
            weight = dot(left, change) / rest
            for i in range(len(step)):
                move[i], change[i] = move[i] / rest, change[i] / rest
                step[i] -= size * weight * move[i]
                left[i] -= weight * change[i]
            used += 1
    for i in range(len(step)):
        step[i] += mixing * size * left[i]
    return used


@kernel
def _advance(
    rows: np.ndarray, history: np.ndarray, state: np.ndarray, image: np.ndarray, tolerance: float, follow_flow: bool
) -> tuple[int, float]:
    """Judge the trial by its image, and set the next one. Returns the outcome and the trial's residual."""
    point, residual, trial, n = rows[_POINT], rows[_RESIDUAL], rows[_TRIAL], len(image)
    size = extent = moved = turn = 0.0
    is_first = state[_MIXING] == 0
    for i in range(n):
        gap = image[i] - trial[i]
        size, extent = max(size, abs(gap)) if abs(gap) < math.inf else math.inf, max(extent, abs(trial[i]))
        if not is_first:
            moved, turn = max(moved, abs(trial[i] - point[i])), turn + gap * residual[i]
    if is_first:
        state[_MIXING], state[_STRIDE], state[_LEAST] = 1.0, 1.0, math.inf
        state[_SCALE], state[_FARTHEST] = max(min(extent, LARGEST_UNIT), min(size, 1.0)), 1e100 * max(extent, 1.0)
    scale = max(state[_SCALE], extent)
    overshot = (
        (state[_IS_BOLD] > 0 or turn < 0) and size > 2 * state[_SIZE] + tolerance * scale and state[_BACKTRACKS] < 8
    )
    if size == math.inf or (overshot and not is_first):
        if is_first or state[_BACKTRACKS] > 60:
            return _FAILED, size
        state[_BACKTRACKS] += 1
        for i in range(n):
            trial[i] = point[i] + 0.3 * (trial[i] - point[i])
        return _GO_ON, size
    if size == 0:  # far out, a residual that only fades can round to 0
        return _CONVERGED if is_first or moved <= 1e-6 * scale or state[_SIZE] > 1e-9 * scale else _FAILED, size

    if not is_first:
        slot = int(state[_STORED]) % history.shape[1]
        for i in range(n):
            history[0, slot, i], history[1, slot, i] = trial[i] - point[i], image[i] - trial[i] - residual[i]
        state[_STORED] += 1
        state[_HAS_TURNED] += turn < 0
        if turn < 0 and size > 0.9 * state[_SIZE] and not state[_IS_BOLD]:
            state[_MIXING] *= 0.5
    for i in range(n):
        point[i], residual[i] = trial[i], image[i] - trial[i]
    state[_SIZE], state[_BACKTRACKS] = size, 0
    if turn > 0 and not state[_IS_BOLD] and size > 1e3 * state[_LEAST]:  # the best point so far was by a repeller
        state[_LEAST] = math.inf
    state[_STALE] = 0 if size < 0.5 * state[_LEAST] else state[_STALE] + 1
    if size < state[_LEAST]:
        state[_LEAST] = size
        for i in range(n):
            rows[_BEST, i] = point[i]

    step = np.empty(n)
    used = _accelerate(history, int(state[_STORED]), residual, size, state[_MIXING], step)
    converged = used > 0 or (size <= 4e-16 * extent and is_first)
    for i in range(n):
        converged = converged and max(abs(residual[i]), abs(step[i])) <= tolerance * (abs(point[i]) + 1e-18 * scale)
    if converged:
        return _CONVERGED, size
    # Rounding in the update has the last word once the residual is small, changes its sign and falls no further.
    if state[_STALE] >= _PATIENCE and state[_HAS_TURNED] > 0 and state[_LEAST] <= tolerance * scale:
        for i in range(n):
            trial[i] = rows[_BEST, i]
        return _CONVERGED, size
    if extent > state[_FARTHEST]:
        return _FAILED, size

    is_bold = used > 0 and (not follow_flow or size <= 1e-9 * extent or dot(step, residual / size) > 0)
    # Away from a repeller the plain steps lengthen, since the secants point backward there.
    state[_STRIDE] = 1.0 if is_bold or is_first or turn < 0 else 2 * state[_STRIDE]
    state[_IS_BOLD], longest = is_bold, 0.0
    if not is_bold:
        state[_STORED] = 0
    for i in range(n):
        step[i] = step[i] if is_bold else state[_STRIDE] * state[_MIXING] * residual[i]
        longest = max(longest, abs(step[i]))
    share = (
        min(1.0, max(size, 10 * moved, 0.0 if follow_flow else scale) / longest)
        if is_bold
        else min(1.0, max(size, extent) / longest)
    )
    for i in range(n):
        trial[i] = point[i] + share * step[i]
        edge = min(max(trial[i], rows[_LOW, i]), rows[_HIGH, i])
        if edge != trial[i]:  # a bound is often a fixed point itself, so it is approached and not jumped on
            trial[i] = edge if abs(edge - point[i]) <= 1e-3 * tolerance * scale else edge + 0.01 * (point[i] - edge)
    return _GO_ON, size
