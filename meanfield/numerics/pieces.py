"""Cutting a function of a standard normal variable into smooth pieces, so that Gauss rules integrate it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .chebyshev import interpolation

Function = Callable[[np.ndarray], np.ndarray]
MOST_KINKS = 16
_TERMS, _TOLERANCE, _MOST_PANELS, _NARROWEST = 24, 3e-14, 3000, 4e-15


class Pieces(NamedTuple):
    """Panels on which a function is a polynomial up to rounding. Beyond them its Gaussian weight is negligible."""

    edges: np.ndarray
    kinks: np.ndarray
    """The edges at which the function or a derivative jumps."""
    has_jump: bool


def smooth_pieces(function: Function, name: str) -> Pieces:
    """Find the pieces, or raise a `ValueError` that calls the function `name`."""
    reach, scale = _reach_and_scale(function, name)
    outer = np.array([0, 1.5, 3, 5.5, *np.linspace(8.5, reach, math.ceil(reach / 5) - 1)])
    coarse = np.union1d(-outer, outer)

    def unresolved(left: np.ndarray, right: np.ndarray, at_ends: bool = False) -> np.ndarray:
        points, to_coefficients = interpolation(_TERMS)
        x = (left + right)[:, None] / 2 + (right - left)[:, None] / 2 * points
        coefficients = _finite(function, x, name) @ to_coefficients
        error = np.abs(coefficients[:, -2:]).max(axis=1)
        if at_ends:  # a kink can hide between the last node and the end
            ends = _finite(function, np.stack([left, right]) + _NARROWEST * np.array([[1], [-1]]), name)
            signs = np.array([[-1.0], [1.0]]) ** np.arange(_TERMS)
            error = np.maximum(error, np.abs(signs @ coefficients.T - ends).max(axis=0) / 100)
        return error * np.exp(-(np.clip(0, left, right) ** 2) / 4) > _TOLERANCE * scale

    # Bisection closes in on each kink; the second pass starts from those places and needs no such ladders.
    edges = _bisect(coarse, lambda left, right: unresolved(left, right, True), name)
    widths = np.diff(edges)
    if widths.min() < 1e-2:
        padded = np.r_[np.inf, widths, np.inf]
        found = (edges[:-1] + widths / 2)[(widths < 1e-2) & (widths < padded[:-2]) & (widths <= padded[2:])]
        found = found[np.diff(found, prepend=-np.inf) > 1e-9]
        apart = np.abs(coarse[:, None] - found).min(axis=1) > 1e-5
        edges = _bisect(np.union1d(coarse[apart], found), unresolved, name)
        widths = np.diff(edges)
        if widths.min() < 1e-7:
            raise ValueError(
                f"{name} is singular near {edges[widths.argmin()]:.6g}: it must be square-integrable under a "
                "Gaussian, and smooth apart from kinks and jumps"
            )
    inner, half = edges[1:-1], np.minimum(widths[1:], widths[:-1]) / 3
    kinks = inner[unresolved(inner - half, inner + half)]
    if len(kinks) > MOST_KINKS:
        raise ValueError(f"{name} has {len(kinks)} kinks, above the size limit of {MOST_KINKS}")
    near, far = (
        np.abs(function(kinks + gap) - function(kinks - gap)) if len(kinks) else kinks for gap in (1e-10, 1e-8)
    )
    return Pieces(edges, kinks, bool(np.any((near > 0.5 * far) & (near > 1e-12 * scale))))


def _finite(function: Function, x: np.ndarray, name: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = function(x)
    if not np.isfinite(values).all():
        where = np.abs(np.where(np.isfinite(values), np.inf, x)).argmin()
        raise ValueError(
            f"{name} must be finite and square-integrable, but is {values.flat[where]} at {x.flat[where]:.6g}"
        )
    return values


def _reach_and_scale(function: Function, name: str) -> tuple[float, float]:
    """Return a bound past which the function times the root of the Gaussian density is negligible, and its size."""
    for reach in (13.0, 19.0, 26.0):
        z = np.linspace(-reach, reach, 400)
        weighted = np.abs(_finite(function, z, name)) * np.exp(-z * z / 4)
        if weighted[np.abs(z) > reach - 0.5].max() <= 1e-14 * weighted.max():
            return reach, float(weighted.max())
    raise ValueError(
        f"{name} must be square-integrable under a Gaussian, but grows about as fast as exp(x²/4) or faster"
    )


def _bisect(edges: np.ndarray, unresolved: Callable[[np.ndarray, np.ndarray], np.ndarray], name: str) -> np.ndarray:
    left, right, found = edges[:-1], edges[1:], [edges]
    while len(left):
        split = unresolved(left, right) & (right - left > 4 * _NARROWEST)
        found.append(middle := (left[split] + right[split]) / 2)
        left, right = np.append(left[split], middle), np.append(middle, right[split])
        if sum(map(len, found)) > _MOST_PANELS:
            raise ValueError(
                f"{name} could not be resolved near {left[np.abs(left).argmin()]:.6g}: it must be square-integrable, "
                f"computed in double precision, and smooth apart from at most {MOST_KINKS} kinks"
            )
    return np.unique(np.concatenate(found))
