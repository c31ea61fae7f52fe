"""The minimum of a smooth function, located by its interpolant's derivative and so to nearly all digits."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from .chebyshev import interpolation

_SCAN = np.linspace(-1, 1, 129)


def smooth_minimum(function: Callable[[np.ndarray], np.ndarray], low: float, high: float, terms: int) -> float:
    """Return where in [low, high] a function is least, from one call at `terms` points.

    It may return a row of values per point. The least over that family of functions is then found.
    """
    points, to_coefficients = interpolation(terms)
    middle, half = 0.5 * (low + high), 0.5 * (high - low)
    family = to_coefficients.T @ function(middle + half * points).reshape(terms, -1)
    member = 0
    if family.shape[1] > 1:
        member = int(reduce(np.minimum, (row @ family for row in chebyshev.chebvander(_SCAN, terms - 1))).argmin())
    stationary = chebyshev.chebroots(chebyshev.chebder(family[:, member])).real
    candidates = np.append(stationary[np.abs(stationary) < 1], (-1.0, 1.0))
    return middle + half * float(candidates[np.argmin(chebyshev.chebval(candidates, family[:, member]))])
