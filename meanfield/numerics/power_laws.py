"""Weighted least squares for amplitude · size^exponent, with the profile interval of the exponent."""

import numpy as np

from .slices import blocks

_GRID = np.linspace(-10.0, 10.0, 401)
_ZOOM = np.linspace(-1.0, 1.0, 17)
_CHI_SQUARED_95 = 3.841458820694124
_VALUES_AT_ONCE = 1000


def fit_power_laws(sizes: np.ndarray, values: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """Return the amplitude, the exponent and the ends of its 95% interval, for each row of values at these sizes."""
    usable = np.isfinite(values) & np.isfinite(stderr) & (stderr > 0)
    values, weights = np.where(usable, values, 0.0), 1 / np.where(usable, stderr, np.inf)
    fits = np.tile([0.0, 0.0, -np.inf, np.inf], (len(values), 1))
    # The other rows hold nothing but rounding, as at t = 0.
    rows = np.flatnonzero((usable.sum(axis=1) >= 2) & (np.abs(values).max(axis=1) >= 1e-12))
    for part in blocks(len(rows), _VALUES_AT_ONCE / len(sizes)):
        fits[rows[part]] = _fit(np.log(sizes), values[rows[part]], weights[rows[part]])
    return fits


def _fit(log_sizes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    each, scores = np.arange(len(values)), (values * weights).T[..., None]

    def profile(exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the best amplitude and its χ², for a row of exponents per fit."""
        shape = weights.T[..., None] * np.exp(log_sizes[:, None, None] * exponents)
        amplitudes = (shape * scores).sum(axis=0) / (shape * shape).sum(axis=0)
        return amplitudes, ((scores - amplitudes * shape) ** 2).sum(axis=0)

    on_grid = profile(_GRID)[1]
    best, reach = _GRID[on_grid.argmin(axis=1)], _GRID[1] - _GRID[0]
    while reach > 1e-10:
        trials = np.clip(best[:, None] + reach * _ZOOM, _GRID[0], _GRID[-1])
        best, reach = trials[each, profile(trials)[1].argmin(axis=1)], reach / 8
    amplitudes, least = profile(best[:, None])
    freedom = np.maximum(np.count_nonzero(weights, axis=1) - 2, 1)[:, None]
    limit = least + _CHI_SQUARED_95 * np.maximum(least / freedom, 1.0)

    ends = []
    for side in (-1, 1):
        outermost = np.maximum(np.where(on_grid <= limit, side * _GRID, -np.inf).max(axis=1), side * best)
        inside, reach = side * outermost, _GRID[1] - _GRID[0]
        while reach > 1e-12:
            trials = inside[:, None] + side * reach * (1 + _ZOOM) / 2
            allowed = np.logical_and.accumulate(profile(trials[:, 1:])[1] <= limit, axis=1)
            inside, reach = trials[each, allowed.sum(axis=1)], reach / 16
        ends.append(np.where(outermost < _GRID[-1], inside, side * np.inf))
    return np.column_stack([amplitudes, best, *ends])
