"""Functions of one variable as piecewise Chebyshev series, built in NumPy and read inside kernels.

A table is one array of shape (functions, panels, 2 + terms). Each row holds a panel's two ends, then its
coefficients.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ConvergenceError
from .jit import kernel

LEFT, RIGHT, FIRST_TERM = range(3)


@cache
def interpolation(terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending Chebyshev points inside (−1, 1), and the matrix that takes values there to coefficients."""
    angles = np.pi * (np.arange(terms, 0, -1) - 0.5) / terms
    return np.cos(angles), np.cos(np.outer(angles, np.arange(terms))) * np.r_[1, np.full(terms - 1, 2)] / terms


def tabulate(
    function: Callable[[np.ndarray], ArrayLike],
    edges: ArrayLike,
    tolerance: float,
    terms: int = 16,
    scale: float = 0.0,
    most_panels: int = 400,
) -> np.ndarray:
    """Interpolate one or more functions, halving the panels between `edges` until each is resolved.

    `function` maps n points to n values, or to a row of them per function. A panel is resolved if its last two
    coefficients are below `tolerance` times its largest coefficient, or times `scale` if that is larger.
    """
    points, to_coefficients = interpolation(terms)
    edges = np.asarray(edges, dtype=float)
    left, right, finished = edges[:-1], edges[1:], []
    while len(left):
        middle = (left + right) / 2
        x = middle[:, None] + (right - middle)[:, None] * points
        coefficients = np.reshape(function(x.ravel()), (-1, *x.shape)) @ to_coefficients
        sizes = np.abs(coefficients)
        good = (sizes[..., -2:].max(axis=-1) <= tolerance * np.maximum(sizes.max(axis=-1), scale)).all(axis=0)
        finished.append(make_table(left[good], right[good], coefficients[:, good]))
        left, right = np.append(left[~good], middle[~good]), np.append(middle[~good], right[~good])
        if len(left) and len(left) + sum(part.shape[1] for part in finished) > most_panels:
            raise ConvergenceError(f"a function could not be tabulated to {tolerance:g} near {left[0]:g}")
    table = np.concatenate(finished, axis=1)
    return table.take(np.argsort(table[0, :, LEFT]), axis=1)


def make_table(left: np.ndarray, right: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Join the ends of panels with coefficients of shape (functions, panels, terms)."""
    table = np.empty((*coefficients.shape[:2], FIRST_TERM + coefficients.shape[2]))
    table[..., LEFT], table[..., RIGHT], table[..., FIRST_TERM:] = left, right, coefficients
    return table


def stack_tables(tables: list[np.ndarray]) -> np.ndarray:
    """Put tables with equally many terms into one array, repeating the last panel of the shorter ones."""
    panels = np.arange(max(table.shape[1] for table in tables))
    return np.array([table.take(panels, axis=1, mode="clip") for table in tables])


@kernel
def panel_of(table: np.ndarray, x: float) -> int:
    """Return the panel that holds x, or the nearest one."""
    low, high = 0, table.shape[1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if x > table[0, middle, RIGHT] else (low, middle)
    return low


@kernel
def evaluate(table: np.ndarray, function: int, panel: int, x: float) -> tuple[float, float]:
    """Return the value and slope of one function, by Clenshaw's recurrence."""
    left = table[function, panel, LEFT]
    stretch = 2 / (table[function, panel, RIGHT] - left)
    t = (x - left) * stretch - 1
    value = value_before = slope = slope_before = 0.0
    for term in range(table.shape[2] - 1, FIRST_TERM, -1):
        slope, slope_before = 2 * t * slope + (2 * value - slope_before), slope
        value, value_before = 2 * t * value + (table[function, panel, term] - value_before), value
    return t * value - value_before + table[function, panel, FIRST_TERM], (t * slope - slope_before + value) * stretch
