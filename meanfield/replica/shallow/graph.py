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
    """v² of the one amplitude, or 0 for a continuum."""
    population: Population


@kernel
def _one_amplitude(log_drive: float, args: tuple[System, float, float, Unit]) -> tuple[float, float]:
    system, tilt, square, unit = args
    drive = math.exp(log_drive)
    boost, boost_slope, _ = boost_for(system, tilt, drive)
    field = drive * unit.pull + boost
    return math.log(square * field / unit.ratio), drive * (unit.pull + boost_slope) / field


@kernel
def _continuum(log_drive: float, args: tuple[Graph, float, float]) -> tuple[float, float]:
    graph, tilt, place = args
    drive = math.exp(log_drive)
    boost, boost_slope, _ = boost_for(graph.system, tilt, drive)
    moments, mean_square, by_drive, by_boost = respond(Fields(graph.system.layer, drive, boost), graph.population)
    slope = by_drive + (by_boost * drive * boost_slope / boost if boost > 0 else 0.0)
    return math.log(mean_square / moments.deficit) - place, slope / (mean_square * moments.deficit)


@kernel
def _solve_point(graph: Graph, place: float, guess: float, point: np.ndarray) -> None:
    system, (low, high) = graph.system, _LOG_DRIVES
    may_be_unreachable = system.layer.nonlinear_variance == 0 or graph.square == 0
    log_drive, overlap = high, 0.0
    if graph.square > 0:
        h = math.exp(place)
        unit = unit_at(system.layer, h, math.log1p(h))
        cost, overlap = cost_at(system.layer.prior, math.log1p(h)) / graph.square, unit.overlap
        moments = Moments(unit.deficit * (1 + unit.overlap), unit.loss, cost)
        tilt = tilt_for(system, moments.deficit)
        args = (system, tilt, graph.square, unit)
        if not may_be_unreachable or _one_amplitude(high, args)[0] > 0:
            log_drive = bracketed_newton(_one_amplitude, guess, low, high, args, 1e-10)
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
    else:
        tilt = tilt_for(system, 1 / (1 + math.exp(place)))
        log_drive = bracketed_newton(_continuum, guess, low, high, (graph, tilt, place), 1e-10)
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
        moments = respond(Fields(system.layer, math.exp(log_drive), boost), graph.population).moments
    log_alpha = log_alpha_for(system, math.exp(log_drive), matrix_error, moments.loss)
    point[0], point[1], point[2] = moments
    point[OVERLAP], point[LOG_DRIVE], point[LOG_ALPHA] = overlap, log_drive, min(log_alpha, HIGHEST_LOG_ALPHA)


@kernel
def points_at(graph: Graph, places: np.ndarray, guess: float) -> np.ndarray:
    """Return the point at each place, starting each search from the drive of the one before."""
    points = np.empty((len(places), LOG_ALPHA + 1))
    for i in range(len(places)):
        _solve_point(graph, places[i], guess, points[i])
        guess = points[i, LOG_DRIVE]
    return points


@kernel
def _log_alpha_excess(place: float, args: tuple[Graph, float, np.ndarray]) -> float:
    graph, log_alpha, point = args
    _solve_point(graph, place, point[LOG_DRIVE], point)
    return point[LOG_ALPHA] - log_alpha


@kernel
def points_with(graph: Graph, log_alphas: np.ndarray, places: np.ndarray, heights: np.ndarray, drives: np.ndarray) -> np.ndarray:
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
