"""Scalar functions in forms that compiled loops and torch can both evaluate, together with their slopes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...numerics.jit import hook, kernel
from ...numerics.pieces import Function

REACH = 32
"""A table covers this many standard deviations, and continues as a parabola."""
_DENSEST = 4096
_LARGEST_VALUE = 1e15

# tanh x = x P(x²)/Q(x²) to 3e-8 for |x| ≤ 9, from a minimax fit. Unlike the library's, it vectorizes.
_P1, _P2, _P3, _P4 = np.array([0.133839802, 0.00349899595, 2.06612606e-05, 1.34198197e-08], np.float32)
_Q1, _Q2, _Q3, _Q4 = np.array([0.467173016, 0.0258902059, 0.000329103817, 7.80472838e-07], np.float32)
_ZERO, _ONE, _TWO, _THREE, _NINE = np.array([0, 1, 2, 3, 9], np.float32)


class Cubic(NamedTuple):
    """c0 + c1 u + c2 u² + gain u³."""

    c0: Any
    c1: Any
    c2: Any
    gain: Any


class Ramp(NamedTuple):
    """c0 + c1 u + c2 u² + gain max(u, 0)."""

    c0: Any
    c1: Any
    c2: Any
    gain: Any


class Tanh(NamedTuple):
    """c0 + c1 u + c2 u² + gain tanh(stretch u)."""

    c0: Any
    c1: Any
    c2: Any
    gain: Any
    stretch: Any


class Table(NamedTuple):
    """A cubic between any two neighbors among the kinks and the multiples of 1/density."""

    coefficients: Any
    """A row for each piece, in powers of the place within the cell."""
    kinks: Any
    density: Any
    cells: Any
    """On each side of 0."""


Unit = Cubic | Ramp | Tanh | Table


def make_unit(function: Function, kinks: np.ndarray, dtype: Any, stretches: tuple[float, ...] = ()) -> Unit:
    """Return a closed form if the function has one, trying these stretches of tanh, and otherwise a table."""
    u = REACH * np.linspace(-1, 1, 1001) ** 3
    values, weights = _bounded(function, u), 1 / (1 + u * u) ** 1.5
    shapes: list[tuple[Callable[..., Unit], np.ndarray, tuple[float, ...]]] = [
        (Cubic, u**3, ()),
        (Ramp, np.maximum(u, 0), ()),
        *((Tanh, np.tanh(stretch * u), (stretch,)) for stretch in stretches),
    ]
    for form, shape, extra in shapes:
        basis = np.column_stack([u**0, u, u * u, shape]) * weights[:, None]
        fit = np.linalg.lstsq(basis, values * weights)[0]
        if np.abs(basis @ fit - values * weights).max() < 1e-12 and np.abs(fit).max() < 100:
            return form(*np.array([*np.where(np.abs(fit) < 1e-12, 0.0, fit), *extra], dtype))
    return _tabulate(function, kinks, dtype)


def apply(xp: Any, unit: Unit, u: Any) -> tuple[Any, Any]:
    """Return values and slopes in the namespace `xp`. The array `u` may be overwritten."""
    if xp is np and (u.dtype == np.float32 or isinstance(unit, Table)):
        values, slopes = np.ascontiguousarray(u), np.empty(u.shape, u.dtype)
        _fill(unit, values.reshape(-1), slopes.reshape(-1))
        return values, slopes
    return _on_arrays(xp, unit, u)


@hook
def value_and_slope(unit: Any, u: Any, shift: Any) -> tuple[Any, Any]:
    """Within a kernel: the function and its slope at u + shift."""
    raise NotImplementedError


@value_and_slope.register(Cubic)
@kernel
def _cubic(unit: Cubic, u: Any, shift: Any) -> tuple[Any, Any]:
    u += shift
    return (
        unit.c0 + u * (unit.c1 + u * (unit.c2 + u * unit.gain)),
        unit.c1 + u * (_TWO * unit.c2 + u * (_THREE * unit.gain)),
    )


@value_and_slope.register(Ramp)
@kernel
def _ramp(unit: Ramp, u: Any, shift: Any) -> tuple[Any, Any]:
    u += shift
    linear = unit.c1 + unit.gain if u > _ZERO else unit.c1
    return unit.c0 + u * (linear + u * unit.c2), linear + u * (_TWO * unit.c2)


@value_and_slope.register(Tanh)
@kernel
def _tanh(unit: Tanh, u: Any, shift: Any) -> tuple[Any, Any]:
    u += shift
    x = unit.stretch * u
    x = x if x < _NINE else _NINE
    x = x if x > -_NINE else -_NINE
    s = x * x
    t = x * (_ONE + s * (_P1 + s * (_P2 + s * (_P3 + s * _P4)))) / (_ONE + s * (_Q1 + s * (_Q2 + s * (_Q3 + s * _Q4))))
    return (
        unit.c0 + u * (unit.c1 + u * unit.c2) + unit.gain * t,
        unit.c1 + u * (_TWO * unit.c2) + unit.gain * unit.stretch * (_ONE - t * t),
    )


@value_and_slope.register(Table)
@kernel
def _table(unit: Table, u: Any, shift: Any) -> tuple[Any, Any]:
    u += shift
    place, lowest = u * unit.density, -unit.cells - _ONE
    cell = np.floor(place if place > lowest else lowest)  # which also keeps NaN inside the table
    cell = cell if cell < unit.cells else unit.cells
    piece, t = np.uint32(cell - lowest), place - cell
    for i in range(len(unit.kinks)):
        piece += np.uint32(u >= unit.kinks[i])
    c = unit.coefficients
    c0, c1, c2, c3 = c[piece, 0], c[piece, 1], c[piece, 2], c[piece, 3]
    return c0 + t * (c1 + t * (c2 + t * c3)), unit.density * (c1 + t * (_TWO * c2 + t * (_THREE * c3)))


@kernel
def _fill(unit: Unit, values: np.ndarray, slopes: np.ndarray) -> None:
    for i in range(len(values)):
        values[i], slopes[i] = value_and_slope(unit, values[i], _ZERO)


def _on_arrays(xp: Any, unit: Unit, u: Any) -> tuple[Any, Any]:
    if isinstance(unit, Table):
        density, cells = float(unit.density), float(unit.cells)
        place = u * density
        cell = xp.floor(xp.clip(xp.where(xp.isnan(place), 0.0, place), -cells - 1, cells))
        piece, t = xp.astype(cell + (cells + 1), xp.int64), place - cell
        for kink in unit.kinks:
            piece += u >= kink
        c0, c1, c2, c3 = xp.unstack(unit.coefficients[piece], axis=-1)
        return c0 + t * (c1 + t * (c2 + t * c3)), density * (c1 + t * (2 * c2 + 3 * t * c3))
    c0, c1, c2, gain = map(float, unit[:4])
    if isinstance(unit, Tanh):
        values = xp.tanh(float(unit.stretch) * u)
        values, slopes = gain * values, gain * float(unit.stretch) * (1 - values * values)
    else:
        ratio = gain * (xp.astype(u > 0, u.dtype) if isinstance(unit, Ramp) else u * u)
        values, slopes = ratio * u, ratio if isinstance(unit, Ramp) else 3 * ratio
    if c1 or c2:
        values, slopes = values + u * (c1 + c2 * u), slopes + (c1 + 2 * c2 * u)
    return values + c0 if c0 else values, slopes


def _bounded(function: Function, u: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.clip(np.nan_to_num(function(u)), -_LARGEST_VALUE, _LARGEST_VALUE)


def _tabulate(function: Function, kinks: np.ndarray, dtype: Any) -> Table:
    """Halve the cells until the error, weighted by the root of a Gaussian density, is that of rounding."""
    density, tolerance = 16, max(np.finfo(dtype).eps / 2, 1e-12)
    while True:
        coefficients, error = _fit_pieces(function, kinks, kinks.astype(dtype), density)
        if error < tolerance or (density == _DENSEST and error < 1e-6):
            return Table(coefficients.astype(dtype), kinks.astype(dtype), dtype(density), dtype(REACH * density))
        if density == _DENSEST:
            raise ValueError(f"activation varies too fast to be simulated: cells of 1/{density} miss it by {error:.1g}")
        density *= 2


def _fit_pieces(function: Function, kinks: np.ndarray, cuts: np.ndarray, density: int) -> tuple[np.ndarray, float]:
    """Interpolate each piece over a cell's width that holds no kink. `cuts` are the kinks, rounded as stored."""
    cells = REACH * density
    grid = np.arange(-cells, cells + 1)
    is_kink = np.argsort(np.r_[grid, cuts * density], kind="stable") >= len(grid)
    cell, side = np.r_[0, np.cumsum(~is_kink)] - cells - 1, np.r_[0, np.cumsum(is_kink)]
    walls = np.r_[-math.inf, kinks * density, math.inf]
    below, above = walls[side] - cell, walls[side + 1] - cell
    high = np.minimum(np.maximum(below, 0) + 1, above)
    low = np.maximum(high - 1, below)
    # Four Chebyshev nodes, and the middle, where their error peaks.
    t = low[:, None] + (high - low)[:, None] * np.r_[(1 + np.cos(np.pi * np.arange(0.5, 4) / 4)) / 2, 0.5]
    u = (cell[:, None] + t) / density
    values, powers = _bounded(function, u), t[..., None] ** np.arange(4)
    coefficients = np.linalg.solve(powers[:, :4], values[:, :4, None])[..., 0]
    error = np.abs(np.vecdot(powers[:, 4], coefficients) - values[:, 4]) * np.exp(-(u[:, 4] ** 2) / 4)
    ends = [0, -1]
    coefficients[ends, :3] = np.linalg.solve(powers[ends, :3, :3], values[ends, :3, None])[..., 0]
    coefficients[ends, 3] = 0.0
    return coefficients, float(error.max())
