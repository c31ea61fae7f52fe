"""The symmetric denoiser as a Chebyshev table, for solvers that read it many times.

With C = lim x · mmse, the variable is s = ln(1 + x/C). The functions stored are

    (1 + x/C) mmse,        −C (1 + x/C)² mmse',        the mean of the first from its panel's left end to s,

and a last row of plain numbers: C, and the information at the panel's left end. The first two tend to 1, and a final
panel holds just that.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from ..models.readouts import GAUSSIAN, Atoms, Continuum, Law
from ..numerics.chebyshev import FIRST_TERM, LEFT, RIGHT, evaluate, interpolation, make_table, panel_of, tabulate
from ..numerics.jit import kernel
from .atomic import atomic_curve
from .continuous import continuous_curve
from .poles import gap_openings
from .prior import check_converged, degrees_of_freedom, unit_atoms

_MMSE, _SLOPE, _MEAN, _NUMBERS = range(4)
_LIMIT, _INFORMATION = FIRST_TERM, FIRST_TERM + 1
_TERMS = 16
_SLOPE_TOLERANCE = 1e-11
_LAST_EDGE = 300.0
_FIRST_EDGES = np.array([0, 0.25, 0.5, 1, 1.5, 2.25, 3, 4, 5.5, 7.5, 10, 14, 19, 26, 36, 48, *range(64, 290, 16)])
# The mmse has a term like (s − s₀)³ ln|s − s₀| where a gap opens. Many gaps are each too weak to be worth a mesh.
_GRADING = 0.5 * 3.0 ** -np.arange(5)
_MOST_GRADED = 4


def denoiser_table(width_ratio: float, law: Law) -> np.ndarray:
    """Return the table for a law rescaled to E v² = 1. It is shared between callers, so do not write to it."""
    key = (law.values.tobytes(), law.probabilities.tobytes()) if isinstance(law, Atoms) else law
    return _cached_table(float(width_ratio), key)


def scalar_table() -> np.ndarray:
    """Return the table of a Gaussian signal: mmse = 1/(1 + x) and information = ¼ ln(1 + x)."""
    return _completed(np.empty((2, 0, FIRST_TERM + _TERMS)), 1.0)


@kernel
def mmse_and_slope(table: np.ndarray, x: float) -> tuple[float, float]:
    """Return the mmse at snr x, and its derivative."""
    limit = table[_NUMBERS, 0, _LIMIT]
    s, inverse = min(math.log1p(x / limit), _LAST_EDGE), 1 / (limit + x)
    panel = panel_of(table, s)
    mmse, slope = evaluate(table, _MMSE, panel, s)[0], evaluate(table, _SLOPE, panel, s)[0]
    return min(mmse * limit * inverse, 1 / (1 + x)) if x > 0 else 1.0, -slope * limit * inverse * inverse


@kernel
def information(table: np.ndarray, x: float) -> float:
    """Return the information at snr x: a quarter of the integral of the mmse."""
    limit = table[_NUMBERS, 0, _LIMIT]
    s = math.log1p(x / limit)
    panel = panel_of(table, s)
    mean = evaluate(table, _MEAN, panel, min(s, _LAST_EDGE))[0]
    return table[_NUMBERS, panel, _INFORMATION] + limit / 4 * mean * (s - table[_MEAN, panel, LEFT])


@kernel
def tabulated_curve(table: np.ndarray, snrs: np.ndarray) -> np.ndarray:
    """Return rows of mmse, its derivative and the information."""
    curve = np.empty((3, len(snrs)))
    for point, snr in enumerate(snrs):
        curve[0, point], curve[1, point] = mmse_and_slope(table, snr)
        curve[2, point] = information(table, snr)
    return curve


@lru_cache(maxsize=32)
def _cached_table(width_ratio: float, key: Continuum | tuple[bytes, bytes]) -> np.ndarray:
    law = key if isinstance(key, Continuum) else Atoms(np.frombuffer(key[0]), np.frombuffer(key[1]))
    limit = degrees_of_freedom(width_ratio, law)

    def scaled(s: np.ndarray) -> np.ndarray:
        snrs = limit * np.expm1(s)
        growth = 1 + snrs / limit
        if isinstance(law, Atoms):
            curve = atomic_curve(snrs, width_ratio, *unit_atoms(law)[:2], False)
        else:
            curve = continuous_curve(snrs, width_ratio, law == GAUSSIAN)
        mmse, slope = check_converged(curve, snrs)[:2]
        return np.array([mmse * growth, -slope * limit * growth**2])

    # The kernels subtract from 1/(1 + x), so their rounding grows as the mmse at x = 1 falls.
    least = min(limit, 2 * scaled(np.log1p([1 / limit]))[_MMSE, 0] * limit / (1 + limit))
    tolerance = 1e-13 + 2e-15 / least
    edges = _edges_to_limit(scaled, tolerance)
    if isinstance(law, Atoms):
        openings = gap_openings(width_ratio, *unit_atoms(law)[:2], limit * math.expm1(edges[-1]))
        edges = _graded(edges, np.log1p(openings[openings < math.inf] / limit))

    def padded(s: np.ndarray) -> np.ndarray:
        """Add to the slope a constant per panel, which widens its relative tolerance to its own."""
        mmse, slope = scaled(s).reshape(2, -1, _TERMS)
        pad = np.repeat(slope.min(axis=1, keepdims=True) * (_SLOPE_TOLERANCE / tolerance), _TERMS, axis=1)
        return np.array([mmse, slope + pad, pad])

    table = tabulate(padded, edges, tolerance, _TERMS, most_panels=2000)
    table[_SLOPE, :, FIRST_TERM:] -= table[-1, :, FIRST_TERM:]
    return _completed(table[:-1], limit)


def _edges_to_limit(scaled: Callable[[np.ndarray], np.ndarray], tolerance: float) -> np.ndarray:
    """Return panel ends up to where x · mmse, which increases, has reached its limit."""
    for last in range(int(np.searchsorted(_FIRST_EDGES, 26)), len(_FIRST_EDGES)):
        if np.abs(scaled(_FIRST_EDGES[last : last + 1]) - 1).max() <= tolerance:
            return _FIRST_EDGES[: last + 1]
    return _FIRST_EDGES


def _graded(edges: np.ndarray, openings: np.ndarray) -> np.ndarray:
    """Add panel ends that close in on each gap opening from both sides."""
    openings = np.unique(openings.round(8))
    if not 0 < len(openings) <= _MOST_GRADED:
        return edges
    added = (openings[:, None] + np.r_[-_GRADING, 0, _GRADING]).ravel()
    kept = np.abs(edges[:, None] - openings).min(axis=1) > 1.5 * _GRADING[0]
    return np.unique(np.r_[0, edges[kept], added[(added > 0) & (added < edges[-1])], edges[-1]])


@cache
def _to_running_mean() -> np.ndarray:
    """Return the matrix that takes a series f on [−1, 1] to that of its mean over [−1, t]."""
    points, to_coefficients = interpolation(_TERMS)
    nodes, weights = np.polynomial.legendre.leggauss(_TERMS // 2)
    inner = np.outer(points + 1, nodes + 1) / 2 - 1
    return (weights / 2 @ chebyshev.chebvander(inner, _TERMS - 1)).T @ to_coefficients


def _completed(table: np.ndarray, limit: float) -> np.ndarray:
    """Append the panel of the limit, and the rows that give the information."""
    left = np.r_[0.0, table[0, :, RIGHT]]
    right = np.r_[left[1:], _LAST_EDGE]
    full = make_table(left, right, np.zeros((4, len(left), _TERMS)))
    full[:_MEAN, :-1] = table
    full[_MEAN, :, FIRST_TERM:] = full[_MMSE, :, FIRST_TERM:] @ _to_running_mean()
    full[:_NUMBERS, -1, FIRST_TERM] = 1.0
    gains = limit / 4 * (right - left) * full[_MEAN, :, FIRST_TERM:].sum(axis=1)
    full[_NUMBERS, :, _LIMIT] = limit
    full[_NUMBERS, 1:, _INFORMATION] = np.cumsum(gains[:-1])
    return full
