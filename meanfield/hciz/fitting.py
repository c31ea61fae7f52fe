"""Choosing and filling the panels of the denoiser's table, in the variables that `table` describes."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np

from ..errors import ConvergenceError
from ..models.readouts import GAUSSIAN, Atoms, Law
from ..numerics.chebyshev import FIRST_TERM, LEFT, evaluate, panel_of, tabulate
from ..numerics.interruptible import patiently
from ..numerics.jit import kernel
from .atomic import atomic_curve, in_blocks, window_curve
from .continuous import continuous_curve
from .poles import gap_openings
from .prior import LOW_RANK, check_converged, unit_atoms
from .product import product_curve
from .quartic import gap_opening

Curve = Callable[[np.ndarray], np.ndarray]
Signal = tuple[float, np.ndarray, np.ndarray]
TERMS = 16
_SLOPE_TOLERANCE = 3e-12
_FIRST_EDGES = np.array([0, 0.25, 0.5, 1, 1.5, 2.25, 3, 4, 5.5, 7.5, 10, 14, 19, 26, 36, 48, *range(64, 290, 16)])
# The mmse is weakly singular where a gap opens.
_GRADING = 0.5 * 3.0 ** -np.arange(6)
_MOST_GRADED = 4
# With more atoms than this, it is too slow to compute the whole spectrum on the mesh that all openings need.
_MOST_TOGETHER = 16


def fit_denoiser(width_ratio: float, law: Law, limit: float) -> np.ndarray:
    """Return a table of the scaled mmse and slope, from s = 0 to where both have reached 1."""
    if isinstance(law, Atoms):
        signal = (width_ratio, *_symmetrized(*unit_atoms(law)[:2]))
        whole = _scaled(lambda snrs: in_blocks(atomic_curve, snrs, *signal, False), limit)
    else:
        whole = _scaled(lambda snrs: continuous_curve(snrs, width_ratio, law == GAUSSIAN, False), limit)
    tolerance = _tolerance(whole, limit)
    edges = _edges_to_limit(whole, tolerance)
    if not isinstance(law, Atoms):
        return _fit(whole, edges, tolerance)
    find_openings = partial(gap_openings, *signal, limit * math.expm1(edges[-1]))
    openings = np.log1p(patiently(3e4 * len(signal[1]) ** 2, find_openings) / limit)
    if np.isfinite(openings).sum() > _MOST_GRADED and len(openings) > _MOST_TOGETHER:
        with suppress(ConvergenceError):  # a part can be noisier than the whole, which is only slower
            return _fit_in_windows(whole, signal, limit, edges, openings, tolerance)
    return _fit(whole, _graded(edges, openings), tolerance)


def _fit_in_windows(
    whole: Curve, signal: Signal, limit: float, edges: np.ndarray, openings: np.ndarray, tolerance: float
) -> np.ndarray:
    """Fit the parts of the spectrum between its gaps one by one."""
    opened = np.flatnonzero(openings < math.inf)
    # A window's integrals change form at x = 1, and are not analytic at x = 0.
    start, unit = openings.min() / 2, math.log1p(1 / limit)

    def after_start(ends: np.ndarray) -> np.ndarray:
        return np.union1d(ends[ends > start], [start, max(start, unit)])

    poles = len(openings) + 1
    cuts = [0, *(opened + 1).tolist(), poles]
    # A symmetric spectrum needs only its right half, counted twice, and the window at its center.
    mirrored = _is_mirrored(*signal[1:], 0.0) and cuts == [poles - cut for cut in reversed(cuts)]
    windows = [
        (
            _scaled(partial(_window, signal, first, stop, 2 if mirrored and first + stop > poles else 1), limit),
            after_start(_graded(edges, openings[max(first - 1, 0) : stop])),
        )
        for first, stop in pairwise(cuts)
        if not mirrored or first + stop >= poles
    ]
    parts = (
        _fit(whole, np.r_[edges[edges < start], start], tolerance),
        _fit_sum(whole, windows, after_start(edges), tolerance),
    )
    return np.concatenate(parts, axis=1)


def fit_product(aspect: float, width: float, limit: float) -> np.ndarray:
    """Return the same table for a product of two Gaussian matrices, with aspect ratio at most 1."""
    whole = _scaled(lambda snrs: product_curve(snrs, aspect, width, False), limit)
    tolerance = _tolerance(whole, limit)
    edges = _edges_to_limit(whole, tolerance)
    opening = math.log1p(gap_opening(aspect, width, limit * math.expm1(edges[-1])) / limit)
    return _fit(whole, _graded(edges, np.array([opening])), tolerance)


def _tolerance(whole: Curve, limit: float) -> float:
    # The kernels subtract from 1/(1 + x), so their rounding grows as the mmse at x = 1 falls.
    unit = math.log1p(1 / limit)
    return 1e-13 + 2e-15 / min(limit, 2 * whole(np.array([unit]))[0, 0] * math.exp(-unit))


def _is_mirrored(values: np.ndarray, probabilities: np.ndarray, tolerance: float) -> bool:
    return bool(np.abs(np.r_[values[::-1] / values + 1, probabilities[::-1] / probabilities - 1]).max() <= tolerance)


def _symmetrized(values: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make a law exactly symmetric if only rounding says otherwise, which halves the work.

    Reflecting a law leaves the mmse unchanged, so this changes it at second order only.
    """
    if not _is_mirrored(values, probabilities, 1e-12):
        return values, probabilities
    return (values - values[::-1]) / 2, (probabilities + probabilities[::-1]) / 2


def _window(signal: Signal, first: int, stop: int, copies: int, snrs: np.ndarray) -> np.ndarray:
    return copies * in_blocks(window_curve, snrs, *signal, first, stop)


def _scaled(curve: Curve, limit: float) -> Curve:
    """Turn the mmse and its derivative, as functions of snr, into the table's two functions of s."""

    def scaled(s: np.ndarray) -> np.ndarray:
        snrs = limit * np.expm1(s)
        mmse, slope = check_converged(curve(snrs), snrs)[:2]
        growth = 1 + snrs / limit
        return np.array([mmse * growth, -slope * limit * growth**2])

    return scaled


def _fit(curve: Curve, edges: np.ndarray, tolerance: float, reference: Curve | None = None) -> np.ndarray:
    """Tabulate both functions, each to its own tolerance relative to itself, or to `reference` if that is given.

    `tabulate` has one relative tolerance, so a constant is added on each panel and taken off again.
    """
    widening = np.array([0.0 if reference is None else 1.0, _SLOPE_TOLERANCE / tolerance])[:, None, None]

    def padded(s: np.ndarray) -> np.ndarray:
        values = curve(s).reshape(2, -1, TERMS)
        sizes = values if reference is None else reference(s).reshape(values.shape)
        pads = np.repeat(widening * np.abs(sizes).min(axis=2, keepdims=True), TERMS, axis=2)
        return np.concatenate([values + pads, pads])

    try:
        table = tabulate(padded, edges, tolerance, TERMS, most_panels=len(edges) + 1000)
    except ConvergenceError as error:
        raise ConvergenceError(f"the spectral integrals did not reach their tolerance; {LOW_RANK}") from error
    table[:2, :, FIRST_TERM:] -= table[2:, :, FIRST_TERM:]
    return table[:2]


def _fit_sum(whole: Curve, windows: list[tuple[Curve, np.ndarray]], edges: np.ndarray, tolerance: float) -> np.ndarray:
    """Tabulate each window between two gaps, which is singular at their two openings only, and add the tables."""
    exact = whole(edges)

    def sizes(s: np.ndarray) -> np.ndarray:
        return np.array([np.interp(s, edges, row) for row in exact])

    tables = [_fit(window, mesh, tolerance / 2, sizes) for window, mesh in windows]

    def total(s: np.ndarray) -> np.ndarray:
        return sum((_read(table, s) for table in tables), np.zeros((2, len(s))))

    # Only the whole spectrum has a mass to check, so it vouches for the parts.
    if not np.all(np.abs(total(edges) / exact - 1) <= 10 * np.array([[tolerance], [_SLOPE_TOLERANCE]])):
        raise ConvergenceError("the parts of the spectrum do not add up to the whole")
    return _fit(total, np.unique(np.concatenate([edges, *(table[0, :, LEFT] for table in tables)])), tolerance)


@kernel
def _read(table: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty((2, len(points)))
    for i, s in enumerate(points):
        panel = panel_of(table, s)
        values[0, i], values[1, i] = evaluate(table, 0, panel, s)[0], evaluate(table, 1, panel, s)[0]
    return values


def _edges_to_limit(curve: Curve, tolerance: float) -> np.ndarray:
    """Return panel ends up to where x · mmse, which increases, has reached its limit."""
    for last in range(int(np.searchsorted(_FIRST_EDGES, 26)), len(_FIRST_EDGES)):
        if np.abs(curve(_FIRST_EDGES[last : last + 1]) - 1).max() <= tolerance:
            return _FIRST_EDGES[: last + 1]
    return _FIRST_EDGES


def _graded(edges: np.ndarray, openings: np.ndarray) -> np.ndarray:
    """End a panel at each gap opening, since one across it underestimates its error. Close in on a few openings."""
    openings = np.sort(openings[openings < edges[-1]])
    openings = openings[np.diff(openings, prepend=0.0) > 1e-7 * openings]
    if not 0 < len(openings) <= _MOST_GRADED:
        return np.union1d(edges, openings)
    added = (openings[:, None] + np.r_[-_GRADING, 0, _GRADING]).ravel()
    kept = np.abs(edges[:, None] - openings).min(axis=1) > 1.5 * _GRADING[0]
    return np.unique(np.r_[0, edges[kept], added[(added > 0) & (added < edges[-1])], edges[-1]])
