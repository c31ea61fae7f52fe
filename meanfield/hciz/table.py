"""A denoiser as a Chebyshev table, for solvers that read it many times.

With C = lim x · mmse, the variable is s = ln(1 + x/C). The functions stored are

    (1 + x/C) mmse,        −C (1 + x/C)² mmse',        the mean of the first from its panel's left end to s,

and a last row of plain numbers: C, the information at the panel's left end, and the limit of its slope in s. The first
two functions tend to 1, and a final panel holds just that.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from ..models.readouts import Atoms, Continuum, Law
from ..numerics.chebyshev import FIRST_TERM, LEFT, RIGHT, evaluate, interpolation, make_table, panel_of
from ..numerics.jit import kernel
from ..numerics.rules import legendre_rule
from .arguments import check_ratio
from .fitting import TERMS, fit_denoiser, fit_product
from .prior import degrees_of_freedom
from .product import wide_ratios

_MMSE, _SLOPE, _MEAN, _NUMBERS = range(4)
_LIMIT, _INFORMATION, _RATE = range(FIRST_TERM, FIRST_TERM + 3)
# The derivative of the information over the mmse.
_SYMMETRIC, _RECTANGULAR = 1 / 4, 1 / 2
_LAST_EDGE = 300.0


def denoiser_table(width_ratio: float, law: Law) -> np.ndarray:
    """Return the table for a law rescaled to E v² = 1. It is shared between callers, so do not write to it."""
    key = (law.values.tobytes(), law.probabilities.tobytes()) if isinstance(law, Atoms) else law
    return _cached_table(float(width_ratio), key)


def product_table(aspect_ratio: float, width_ratio: float) -> np.ndarray:
    """Return the table of the rectangular denoiser. It is shared between callers, so do not write to it.

    An aspect ratio of 0 gives the scalar channel: mmse = 1/(1 + x) and information = ½ ln(1 + x).
    """
    if aspect_ratio == 0:
        return _gaussian_table(_RECTANGULAR)
    ratios = check_ratio("aspect_ratio", aspect_ratio), check_ratio("width_ratio", width_ratio)
    return _cached_product_table(*wide_ratios(*ratios))


def scalar_table() -> np.ndarray:
    """Return the table of a Gaussian signal: mmse = 1/(1 + x) and information = ¼ ln(1 + x)."""
    return _gaussian_table(_SYMMETRIC)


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
    """Return the information at snr x: the integral of the mmse, times ¼ if symmetric and ½ if rectangular."""
    limit = table[_NUMBERS, 0, _LIMIT]
    s = math.log1p(x / limit)
    panel = panel_of(table, s)
    mean = evaluate(table, _MEAN, panel, min(s, _LAST_EDGE))[0]
    return table[_NUMBERS, panel, _INFORMATION] + table[_NUMBERS, 0, _RATE] * mean * (s - table[_MEAN, panel, LEFT])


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
    return _completed(fit_denoiser(width_ratio, law, limit), limit, _SYMMETRIC)


@lru_cache(maxsize=256)
def _cached_product_table(aspect: float, width: float) -> np.ndarray:
    # A p × d matrix of rank k < p has k(p + d − k) degrees of freedom.
    limit = width * (1 + (aspect - width)) / aspect if width < aspect else 1.0
    return _completed(fit_product(aspect, width, limit), limit, _RECTANGULAR)


@cache
def _gaussian_table(factor: float) -> np.ndarray:
    return _completed(np.empty((2, 0, FIRST_TERM + TERMS)), 1.0, factor)


@cache
def _to_running_mean() -> np.ndarray:
    """Return the matrix that takes a series f on [−1, 1] to that of its mean over [−1, t]."""
    points, to_coefficients = interpolation(TERMS)
    nodes, weights = legendre_rule(TERMS // 2)
    return (weights @ chebyshev.chebvander(np.outer(points + 1, nodes) - 1, TERMS - 1)).T @ to_coefficients


def _completed(table: np.ndarray, limit: float, factor: float) -> np.ndarray:
    """Append the panel of the limit, and the rows that give the information."""
    left = np.r_[0.0, table[0, :, RIGHT]]
    right = np.r_[left[1:], _LAST_EDGE]
    full = make_table(left, right, np.zeros((4, len(left), TERMS)))
    full[:_MEAN, :-1] = table
    full[_MEAN, :, FIRST_TERM:] = full[_MMSE, :, FIRST_TERM:] @ _to_running_mean()
    full[:_NUMBERS, -1, FIRST_TERM] = 1.0
    gains = factor * limit * (right - left) * full[_MEAN, :, FIRST_TERM:].sum(axis=1)
    full[_NUMBERS, :, _LIMIT], full[_NUMBERS, :, _RATE] = limit, factor * limit
    full[_NUMBERS, 1:, _INFORMATION] = np.cumsum(gains[:-1])
    return full
