"""Adaptive Gauss–Legendre quadrature of several integrands at once, for use inside kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .jit import inlined, summing_kernel
from .rules import legendre_rule

NODES = 16
POINTS, _WEIGHTS = legendre_rule(NODES)
_ORDERS = np.array([0, NODES - 6, NODES - 5, NODES - 2, NODES - 1])
# Rows take values to Legendre coefficients: the mean, two from the middle and the last two.
_TO_COEFFICIENTS = np.ascontiguousarray(
    (np.polynomial.legendre.legvander(2 * POINTS - 1, NODES - 1)[:, _ORDERS] * np.outer(_WEIGHTS, 2 * _ORDERS + 1)).T
)
# The most by which a panel's last coefficients may exceed the tolerance, if they decay fast.
SMOOTH, WARY = 1e4, 1.0
_ROUNDING = 1e-14
_DEEPEST, _MOST_PANELS = 50, 4000


@inlined
def integrate(
    fill: Callable[[np.ndarray, Any], None],
    low: float,
    high: float,
    args: Any,
    tolerances: np.ndarray,
    totals: np.ndarray,
    values: np.ndarray,
    credit: float,
) -> None:
    """Add the integrals over [low, high] to `totals`, or make them NaN if they cannot be resolved.

    `values` is scratch space with `NODES` columns. ``fill(values, args)`` finds ascending points in its last row, and
    writes integrand i to row i. Panels are halved until the error of each is below the absolute `tolerances`.
    `credit` is `SMOOTH`, or `WARY` if a faint singularity could hide behind the decay of the coefficients.
    """
    depth, index, width = 0, 0, high - low
    finished = False
    for _ in range(_MOST_PANELS):
        for node in range(NODES):
            values[-1, node] = low + width * (index + POINTS[node])
        fill(values, args)
        if add_if_resolved(values, width, tolerances, totals, credit):
            index += 1
            while depth > 0 and index % 2 == 0:
                depth, index, width = depth - 1, index // 2, 2 * width
            finished = depth == 0
        else:
            depth, index, width = depth + 1, 2 * index, width / 2
        if finished or depth > _DEEPEST:
            break
    if not finished:
        totals[:] = np.nan


@inlined
def smooth_step(position: float, low: float, high: float) -> tuple[float, float]:
    """Map [0, 1] to [low, high] so that square-root ends become smooth. Return the point and its derivative."""
    near = min(position, 1 - position)
    distance = (high - low) * near * near * (3 - 2 * near)
    return low + distance if position < 0.5 else high - distance, 6 * (high - low) * near * (1 - near)


@summing_kernel
def add_if_resolved(
    values: np.ndarray, width: float, tolerances: np.ndarray, totals: np.ndarray, credit: float
) -> bool:
    """Add one panel of `integrate` to the totals if it is resolved, and return whether it was."""
    for row in range(len(totals)):
        size = first = second = third = fourth = 0.0
        for node in range(NODES):
            value = values[row, node]
            size += _TO_COEFFICIENTS[0, node] * abs(value)
            first += _TO_COEFFICIENTS[1, node] * value
            second += _TO_COEFFICIENTS[2, node] * value
            third += _TO_COEFFICIENTS[3, node] * value
            fourth += _TO_COEFFICIENTS[4, node] * value
        middle, tail = abs(first) + abs(second), abs(third) + abs(fourth)
        # The rule's error is the coefficient of order 32, four such decays away; count on three, within a limit.
        decay = tail / middle if tail < middle else 1.0
        if not (tail <= _ROUNDING * size or width * tail * max(decay**3, 1 / credit) <= tolerances[row]):
            return False
    for row in range(len(totals)):
        mean = 0.0
        for node in range(NODES):
            mean += _TO_COEFFICIENTS[0, node] * values[row, node]
        totals[row] += width * mean
    return True
