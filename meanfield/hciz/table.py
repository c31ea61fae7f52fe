"""The symmetric denoiser as a Chebyshev table, for solvers that read it many times.

With C = lim x · mmse, the variable is s = ln(1 + x/C). The functions stored are

    (1 + x/C) mmse,        −C (1 + x/C)² mmse',        the mean of the first from its panel's left end to s,

and a last row of plain numbers: C, and the information at the panel's left end. The first two tend to 1, and a final
panel holds just that.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from ..models.readouts import Atoms, Continuum, Law
from ..numerics.chebyshev import FIRST_TERM, LEFT, RIGHT, evaluate, interpolation, make_table, panel_of
from ..numerics.jit import kernel
from .fitting import TERMS, fit_denoiser
from .prior import degrees_of_freedom

_MMSE, _SLOPE, _MEAN, _NUMBERS = range(4)
_LIMIT, _INFORMATION = FIRST_TERM, FIRST_TERM + 1
_LAST_EDGE = 300.0


def denoiser_table(width_ratio: float, law: Law) -> np.ndarray:
    """Return the table for a law rescaled to E v² = 1. It is shared between callers, so do not write to it."""
    key = (law.values.tobytes(), law.probabilities.tobytes()) if isinstance(law, Atoms) else law
    return _cached_table(float(width_ratio), key)


def scalar_table() -> np.ndarray:
    """Return the table of a Gaussian signal: mmse = 1/(1 + x) and information = ¼ ln(1 + x)."""
    return _completed(np.empty((2, 0, FIRST_TERM + TERMS)), 1.0)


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
    return _completed(fit_denoiser(width_ratio, law, limit), limit)


@cache
def _to_running_mean() -> np.ndarray:
    """Return the matrix that takes a series f on [−1, 1] to that of its mean over [−1, t]."""
    points, to_coefficients = interpolation(TERMS)
    nodes, weights = np.polynomial.legendre.leggauss(TERMS // 2)
    inner = np.outer(points + 1, nodes + 1) / 2 - 1
    return (weights / 2 @ chebyshev.chebvander(inner, TERMS - 1)).T @ to_coefficients


def _completed(table: np.ndarray, limit: float) -> np.ndarray:
    """Append the panel of the limit, and the rows that give the information."""
    left = np.r_[0.0, table[0, :, RIGHT]]
    right = np.r_[left[1:], _LAST_EDGE]
    full = make_table(left, right, np.zeros((4, len(left), TERMS)))
    full[:_MEAN, :-1] = table
    full[_MEAN, :, FIRST_TERM:] = full[_MMSE, :, FIRST_TERM:] @ _to_running_mean()
    full[:_NUMBERS, -1, FIRST_TERM] = 1.0
    gains = limit / 4 * (right - left) * full[_MEAN, :, FIRST_TERM:].sum(axis=1)
    full[_NUMBERS, :, _LIMIT] = limit
    full[_NUMBERS, 1:, _INFORMATION] = np.cumsum(gains[:-1])
    return full
