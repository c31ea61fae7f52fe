"""The compiled symmetric denoiser for readouts that are atoms: ascending, nonzero and with E v² = 1."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..numerics.jit import kernel
from ..numerics.quadrature import NODES, SMOOTH, WARY, integrate, smooth_step
from ..numerics.slices import blocks
from .integrands import (
    ENERGY,
    ERROR,
    MASS,
    SLOPE,
    checked_mmse,
    information_from_integrals,
    integrands,
    mmse_from_integrals,
    noise_energy,
    set_tolerances,
)
from .poles import HIGH, LOW, NECK, ORIGIN, POLE_MASS, POSITION, RANK, make_poles, split_term, support_pieces
from .series import moment, series_holds, small_snr_series

# Scratch rows, after those of the integrands. Every loop runs over the nodes of a panel, so that it vectorizes.
OFFSET, _STRETCH, HEIGHT, _CONSTANT, _REST, _SQUARES, _CUBES, _MOMENT, PULL = range(4, 13)
ROWS = 14
_MOST_STEPS, _POLE_PAIRS_AT_ONCE = 300, 100_000


def in_blocks(
    curve: Callable[..., np.ndarray], snrs: np.ndarray, width_ratio: float, values: np.ndarray, *more: Any
) -> np.ndarray:
    """Call `atomic_curve` or `window_curve` on so few points at a time that Ctrl-C gets through."""
    at_once = _POLE_PAIRS_AT_ONCE / (len(values) + 2) ** 2
    if len(snrs) <= at_once:
        return curve(snrs, width_ratio, values, *more)
    return np.hstack([curve(snrs[part], width_ratio, values, *more) for part in blocks(len(snrs), at_once)])


@kernel
def solve_heights(poles: np.ndarray, origin: float, work: np.ndarray) -> None:
    """At each u = origin + offset, find the t ≥ 0 with Σ m/D = 1, where D = (u − a)² + t, and the sums there.

    Newton's method on 1/Σ(m/D), which is concave in t, rises to the root from a lower bound.
    """
    nodes = work.shape[1]
    total = first = second = 0.0
    for j in range(poles.shape[1]):
        mass, distance = poles[POLE_MASS, j], origin - poles[POSITION, j]
        total, first, second = total + mass, first + mass * distance, second + mass * distance * distance
    for i in range(nodes):
        # Jensen's bound, lowered by its own rounding error.
        offset = work[OFFSET, i]
        work[HEIGHT, i] = max(0.0, total * (1 - 1e-13) - offset * offset - (2 * offset * first + second) / total)
    for j in range(poles.shape[1]):
        mass, shift = poles[POLE_MASS, j], origin - poles[POSITION, j]
        for i in range(nodes):
            work[HEIGHT, i] = max(work[HEIGHT, i], mass - (work[OFFSET, i] + shift) ** 2)
    for _ in range(_MOST_STEPS):
        if _newton_step(poles, origin, work):
            break
    else:
        work[HEIGHT] = math.nan
    for i in range(nodes):
        work[_SQUARES, i] = work[_MOMENT, i] = work[PULL, i] = 0.0
    for j in range(poles.shape[1]):
        mass, shift = poles[POLE_MASS, j], origin - poles[POSITION, j]
        for i in range(nodes):
            distance = work[OFFSET, i] + shift
            inverse = 1 / (distance * distance + work[HEIGHT, i])
            work[PULL, i] += mass * inverse * distance
            work[_SQUARES, i] += mass * inverse * inverse
            work[_MOMENT, i] += mass * inverse * inverse * distance


@kernel
def _newton_step(poles: np.ndarray, origin: float, work: np.ndarray) -> bool:
    """Improve every height, and say whether all are now exact to rounding."""
    nodes = work.shape[1]
    for i in range(nodes):
        work[_CONSTANT, i] = -1.0
        work[_REST, i] = work[_SQUARES, i] = work[_CUBES, i] = 0.0
    for j in range(poles.shape[1]):
        position, mass, rank = poles[POSITION, j], poles[POLE_MASS, j], poles[RANK, j]
        for i in range(nodes):
            offset, t = work[OFFSET, i], work[HEIGHT, i]
            inverse = 1 / ((offset + (origin - position)) ** 2 + t)
            whole, part = split_term(position, mass, rank, origin + offset, t, inverse)
            work[_CONSTANT, i] += whole
            work[_REST, i] += part
            work[_SQUARES, i] += mass * inverse * inverse
            work[_CUBES, i] += mass * inverse * inverse * inverse
    moving = 0
    for i in range(nodes):
        above, squares = work[_CONSTANT, i] + work[_REST, i], work[_SQUARES, i]
        step = max(above * (1 + above) / squares, -work[HEIGHT, i])
        work[HEIGHT, i] += step
        # Beside a very light pole the curvature is so large that only the residual can show convergence.
        moving += (abs(step) * work[_CUBES, i] > 1e-8 * squares) & (abs(above) > 1e-15 * abs(work[_REST, i]))
    return moving == 0


@kernel
def eigenvalue_slope(work: np.ndarray, i: int) -> float:
    """Return dλ/du on the support, after `solve_heights`."""
    return 2 * (work[HEIGHT, i] * work[_SQUARES, i] + work[_MOMENT, i] ** 2 / work[_SQUARES, i])


@kernel
def _fill_energy(poles: np.ndarray, origin: float, work: np.ndarray) -> None:
    """Weigh the mass by ∫ ln|λ − λ'| ρ(λ') dλ', as `noise_energy` writes it."""
    for i in range(NODES):
        u, t = origin + work[OFFSET, i], work[HEIGHT, i]
        inverse = 1 / (u * u + t)
        energy = noise_energy(u, t)
        for j in range(poles.shape[1]):
            position = poles[POSITION, j]
            if position != 0:
                distance = work[OFFSET, i] + (origin - position)
                square, change = distance * distance + t, position * (position - 2 * u) * inverse
                # A large rank would magnify the rounding of a ratio near 1.
                careful = poles[RANK, j] > 2 and change > -0.5
                logarithm = math.log1p(change) if careful else math.log(square * inverse)
                energy += poles[RANK, j] * (position * distance / square + logarithm / 2)
        work[ENERGY, i] = energy * work[MASS, i]


@kernel
def _fill(work: np.ndarray, args: tuple[np.ndarray, float, float, float, float, bool]) -> None:
    poles, snr, origin, low, high, with_information = args
    for i in range(work.shape[1]):
        work[OFFSET, i], work[_STRETCH, i] = smooth_step(work[ROWS - 1, i], low, high)
    solve_heights(poles, origin, work)
    for i in range(work.shape[1]):
        u, stretch = origin + work[OFFSET, i], work[_STRETCH, i]
        t_slope = -2 * work[_MOMENT, i] / work[_SQUARES, i]
        y = math.sqrt(work[HEIGHT, i])
        mass, error, slope = integrands(snr, u, y, t_slope, u + work[PULL, i], eigenvalue_slope(work, i))
        work[MASS, i], work[ERROR, i], work[SLOPE, i] = mass * stretch, error * stretch, slope * stretch
    if with_information:
        _fill_energy(poles, origin, work)


@kernel
def _integrate_around(
    poles: np.ndarray,
    snr: float,
    first: int,
    stop: int,
    tolerances: np.ndarray,
    totals: np.ndarray,
    work: np.ndarray,
    credit: float,
) -> None:
    pieces = support_pieces(poles, first, stop, NECK)
    mirrored = first + stop == poles.shape[1] and _is_symmetric(poles)
    totals[:] = 0.0
    for k in range(len(pieces)):
        origin, low, high = pieces[k, ORIGIN], pieces[k, LOW], pieces[k, HIGH]
        if mirrored and origin + high < 0:
            continue
        args = (poles, snr, origin, low, high, len(totals) > ENERGY)
        central = mirrored and origin + low < 0
        # One panel resolves a piece only if that is a small share of the whole.
        panels = 1 if poles.shape[1] > 32 and not central else 2
        for panel in range(int(central), panels):
            integrate(_fill, panel / panels, (panel + 1) / panels, args, tolerances, totals, work, credit)
    if mirrored:
        totals *= 2


@kernel
def _credit(probabilities: np.ndarray) -> float:
    """An atom much rarer than the others leaves the bulk as a faint, narrow feature."""
    return WARY if probabilities.min() < 0.1 * probabilities.max() else SMOOTH


@kernel
def _is_symmetric(poles: np.ndarray) -> bool:
    for j in range(poles.shape[1]):
        if poles[POSITION, j] != -poles[POSITION, -1 - j] or poles[RANK, j] != poles[RANK, -1 - j]:
            return False
    return True


@kernel
def atomic_curve(
    snrs: np.ndarray, width_ratio: float, values: np.ndarray, probabilities: np.ndarray, with_information: bool
) -> np.ndarray:
    """Return rows of mmse, its derivative and the information (if asked for), with NaN on failure."""
    curve = np.zeros((3, len(snrs)))
    work, totals, tolerances = np.empty((ROWS, NODES)), np.empty(3 + with_information), np.empty(4)
    rank = width_ratio / moment(values, probabilities, 4)
    for point, snr in enumerate(snrs):
        if series_holds(snr, width_ratio, max(-values[0], values[-1])):
            series = small_snr_series(snr, width_ratio, values, probabilities)
            curve[0, point], curve[1, point], curve[2, point] = series
            continue
        poles = make_poles(snr, width_ratio, values, probabilities)
        set_tolerances(snr, rank, tolerances)
        # Missing mass means that a narrow feature was overlooked, so look again.
        for credit in (_credit(probabilities), WARY):
            _integrate_around(poles, snr, 0, poles.shape[1], tolerances, totals, work, credit)
            curve[0, point], curve[1, point] = checked_mmse(snr, totals)
            if not math.isnan(curve[0, point]):
                break
        if with_information:
            curve[2, point] = information_from_integrals(totals)
    return curve


@kernel
def window_curve(
    snrs: np.ndarray, width_ratio: float, values: np.ndarray, probabilities: np.ndarray, first: int, stop: int
) -> np.ndarray:
    """Return rows of what the spectrum around the poles ``first:stop`` adds to the mmse and to its derivative.

    The terms that involve no integral are counted with the noise's pole.
    """
    curve = np.empty((2, len(snrs)))
    work, totals, tolerances = np.empty((ROWS, NODES)), np.empty(3), np.empty(3)
    rank, holds_noise = width_ratio / moment(values, probabilities, 4), first <= np.sum(values < 0) < stop
    for point, snr in enumerate(snrs):
        set_tolerances(snr, rank, tolerances)
        tolerances[MASS] *= 1e2  # a part of the mass checks nothing
        poles = make_poles(snr, width_ratio, values, probabilities)
        _integrate_around(poles, snr, first, stop, tolerances, totals, work, _credit(probabilities))
        error, slope = totals[ERROR] / math.pi, totals[SLOPE] / math.pi
        curve[0, point], curve[1, point] = (
            mmse_from_integrals(snr, error, slope) if holds_noise else (-error / snr, slope / snr / snr)
        )
    return curve
