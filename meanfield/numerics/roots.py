"""Root finding in one unknown, for use inside kernels.

Each loop takes a module-level kernel ``function(x, args)`` and reports failure as NaN, which the
Python layer turns into a `ConvergenceError`.
"""

import math
from collections.abc import Callable
from typing import Any

from .jit import inlined


@inlined
def newton(
    step: Callable[[Any, Any], Any], start: Any, args: Any, rtol: float, travel_rtol: float, most_steps: int
) -> Any:
    """Iterate x += step(x, args), for real or complex x.

    Stops once a step is below ``rtol |x| + travel_rtol |x - start|``.
    """
    x = start
    for _ in range(most_steps):
        change = step(x, args)
        x += change
        if magnitude(change) <= rtol * magnitude(x) + travel_rtol * magnitude(x - start):
            return x
    return x * math.nan


@inlined
def magnitude(x: Any) -> float:
    """Return |Re x| + |Im x|, a size that is cheap and cannot underflow."""
    return abs(x.real) + abs(x.imag)


@inlined
def bracketed_newton(
    function: Callable[[float, Any], tuple[float, float]],
    start: float,
    low: float,
    high: float,
    args: Any,
    tolerance: float,
) -> float:
    """Return the root in [low, high] of an increasing function, which returns its value and slope.

    Bisects whenever Newton's step leaves the bracket or shrinks too slowly.
    """
    x = min(max(start, low), high)
    last = before_last = high - low
    for _ in range(400):
        value, slope = function(x, args)
        if value == 0 or math.isnan(value):
            return x + value
        if value > 0:
            high = x
        else:
            low = x
        change = -value / slope
        if not (low <= x + change <= high and 2 * abs(change) <= before_last):
            change = 0.5 * (low + high) - x
        before_last, last = last, abs(change)
        x += change
        if last <= tolerance:
            return x
    return math.nan


@inlined
def bracketed_root(
    function: Callable[[float, Any], float], a: float, b: float, at_a: float, at_b: float, args: Any, tolerance: float
) -> float:
    """Return a root between a and b, where the function has opposite signs, without derivatives.

    Chandrupatla's method: inverse quadratic interpolation where it is safe, and bisection elsewhere. It stops once
    the bracket or the function's size is below `tolerance`.
    """
    share = min(max(at_a / (at_a - at_b), 0.01), 0.99) if at_a != at_b and abs(at_a - at_b) < math.inf else 0.5
    for _ in range(200):
        best, least = (a, abs(at_a)) if abs(at_a) < abs(at_b) else (b, abs(at_b))
        width = tolerance * (1 + abs(best))
        if least <= tolerance or abs(b - a) <= width:
            return best
        margin = 0.5 * width / abs(b - a)
        x = a + min(max(share, margin), 1 - margin) * (b - a)
        value = function(x, args)
        if math.isnan(value):
            return value
        if (value > 0) == (at_a > 0):
            c, at_c = a, at_a
        else:
            c, at_c, b, at_b = b, at_b, a, at_a
        a, at_a = x, value
        place, rise = (a - b) / (c - b), (at_a - at_b) / (at_c - at_b)
        share = 0.5
        if rise * rise < place and (1 - rise) ** 2 < 1 - place:
            share = at_a / (at_b - at_a) * at_c / (at_b - at_c)
            share += (c - a) / (b - a) * at_a / (at_c - at_a) * at_b / (at_c - at_b)
    return math.nan


@inlined
def bisect(holds: Callable[[float, Any], bool], inside: float, outside: float, args: Any, steps: int) -> float:
    """Return the point nearest to `outside` at which a condition that holds at `inside` was seen to hold."""
    for _ in range(steps):
        middle = 0.5 * (inside + outside)
        if holds(middle, args):
            inside = middle
        else:
            outside = middle
    return inside
