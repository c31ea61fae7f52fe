"""One readout amplitude, or a continuum: all specialized solutions lie on one curve, and need no iteration.

A place on the curve fixes E v²Q², and with it the tilt. One increasing equation then gives the drive, and the drive
gives α. The place is ln h for one amplitude, and the log odds of E v²Q² for a continuum.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import kernel
from ...numerics.roots import bracketed_newton, bracketed_root
from ..maxwell import Fields, Population, respond
from ..priors import cost_at
from ..units import MOMENTS, Moments, Unit, unit_at
from .coupling import boost_for, log_alpha_for, tilt_for
from .system import System

HIGHEST_LOG_ALPHA = 28.0
"""Where no drive suffices, α is infinite. The curve is cut off here instead."""
_LOG_DRIVES = (-200.0, 130.0)
# Columns of a point: the moments, then these.
OVERLAP, LOG_DRIVE, LOG_ALPHA = range(MOMENTS, MOMENTS + 3)


class Graph(NamedTuple):
    system: System
    square: float
    """v² of the one amplitude."""
    population: Population | None
    """The continuum, if there is one. Numba compiles only the case that it meets."""


@kernel
def _one_amplitude(log_drive: float, args: tuple[System, float, float, Unit]) -> tuple[float, float]:
    system, tilt, square, unit = args
    drive = math.exp(log_drive)
    boost, boost_slope, _ = boost_for(system, tilt, drive)
    field = drive * unit.pull + boost
    return math.log(square * field / unit.ratio), drive * (unit.pull + boost_slope) / field


@kernel
def _continuum(log_drive: float, args: tuple[System, Population, float, float]) -> tuple[float, float]:
    system, population, tilt, place = args
    drive = math.exp(log_drive)
    boost, boost_slope, _ = boost_for(system, tilt, drive)
    moments, mean_square, by_drive, by_boost = respond(Fields(system.layer, drive, boost), population)
    slope = by_drive + (by_boost * drive * boost_slope / boost if boost > 0 else 0.0)
    return math.log(mean_square / moments.deficit) - place, slope / (mean_square * moments.deficit)


@kernel
def _solve_point(system: System, square: float, population: Population | None, place: float, point: np.ndarray) -> None:
    """Fill in a point, starting from the drive that it holds."""
    low, high = _LOG_DRIVES
    log_drive, overlap = high, 0.0
    if population is None:
        h = math.exp(place)
        unit = unit_at(system.layer, h, math.log1p(h))
        cost, overlap = cost_at(system.layer.prior, math.log1p(h)) / square, unit.overlap
        moments = Moments(unit.deficit * (1 + unit.overlap), unit.loss, cost)
        tilt = tilt_for(system, moments.deficit)
        args = (system, tilt, square, unit)
        if system.layer.nonlinear_variance > 0 or _one_amplitude(high, args)[0] > 0:
            log_drive = bracketed_newton(_one_amplitude, point[LOG_DRIVE], low, high, args, 1e-10)
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
    if population is not None:
        tilt = tilt_for(system, 1 / (1 + math.exp(place)))
        # Just past the onset of uniform readouts the logarithm is singular, and Newton's steps understate the error.
        tolerance = 1e-13 if place < -8 and population.is_uniform else 1e-9
        log_drive = bracketed_newton(
            _continuum, point[LOG_DRIVE], low, high, (system, population, tilt, place), tolerance
        )
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
        moments = respond(Fields(system.layer, math.exp(log_drive), boost), population).moments
    log_alpha = log_alpha_for(system, math.exp(log_drive), matrix_error, moments.loss)
    point[0], point[1], point[2] = moments
    point[OVERLAP], point[LOG_DRIVE], point[LOG_ALPHA] = overlap, log_drive, min(log_alpha, HIGHEST_LOG_ALPHA)


@kernel
def points_at(graph: Graph, places: np.ndarray, guess: float) -> np.ndarray:
    """Return the point at each place, starting each search from the drive of the one before."""
    points = np.empty((len(places), LOG_ALPHA + 1))
    for i in range(len(places)):
        points[i, LOG_DRIVE] = points[i - 1, LOG_DRIVE] if i else guess
        _solve_point(graph.system, graph.square, graph.population, places[i], points[i])
    return points


@kernel
def _log_alpha_excess(place: float, args: tuple[Graph, float, np.ndarray]) -> float:
    graph, log_alpha, point = args
    _solve_point(graph.system, graph.square, graph.population, place, point)
    return point[LOG_ALPHA] - log_alpha


@kernel
def points_with(
    graph: Graph, log_alphas: np.ndarray, places: np.ndarray, heights: np.ndarray, drives: np.ndarray
) -> np.ndarray:
    """Return the point with each ln α on a stretch whose samples have these rising ln α and these ln A."""
    points = np.empty((len(log_alphas), LOG_ALPHA + 1))
    for i in range(len(log_alphas)):
        k = 1
        while k < len(places) - 1 and heights[k] < log_alphas[i]:
            k += 1
        below, above = min(heights[k - 1] - log_alphas[i], 0.0), max(heights[k] - log_alphas[i], 0.0)
        points[i, LOG_DRIVE] = 0.5 * (drives[k - 1] + drives[k])
        args = (graph, log_alphas[i], points[i])
        place = bracketed_root(_log_alpha_excess, places[k - 1], places[k], below, above, args, 2e-15)
        _log_alpha_excess(place, args)
    return points
