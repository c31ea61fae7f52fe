"""One readout amplitude, or a continuum: all specialized solutions lie on one curve, and need no iteration.

A place on the curve fixes E v²Q², and with it the tilt. One increasing equation then gives the drive, and the drive
gives α. The place is ln h for one amplitude, and the log odds of E v²Q² for a continuum.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import kernel
from ...numerics.roots import bracketed_newton
from ..continuum import Fields, respond
from ..curve import GUESS, HIGHEST_LOG_ALPHA, LOG_ALPHA, fill_at_alphas, fill_at_places
from ..jumps import Population
from ..priors import cost_at
from ..units import MOMENTS, Moments, Unit, unit_at
from .coupling import boost_for, log_alpha_for, tilt_for
from .system import System

_LOG_DRIVES = (-200.0, 130.0)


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
    moments, mean_square, by_drive, by_boost, _, _ = respond(Fields(system.layer, drive, boost), population)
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
            log_drive = bracketed_newton(_one_amplitude, point[GUESS], low, high, args, 1e-10)
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
    if population is not None:
        tilt = tilt_for(system, 1 / (1 + math.exp(place)))
        # Just past the onset of uniform readouts the logarithm is singular, and Newton's steps understate the error.
        tolerance = 1e-13 if place < -8 and population.is_uniform else 1e-9
        log_drive = bracketed_newton(_continuum, point[GUESS], low, high, (system, population, tilt, place), tolerance)
        boost, _, matrix_error = boost_for(system, tilt, math.exp(log_drive))
        moments = respond(Fields(system.layer, math.exp(log_drive), boost), population).moments
    log_alpha = log_alpha_for(system, math.exp(log_drive), matrix_error, moments.loss)
    point[0], point[1], point[2] = moments
    point[MOMENTS], point[GUESS], point[LOG_ALPHA] = overlap, log_drive, min(log_alpha, HIGHEST_LOG_ALPHA)


@kernel
def _log_alpha_excess(place: float, args: tuple[Graph, float, np.ndarray]) -> float:
    graph, log_alpha, point = args
    _solve_point(graph.system, graph.square, graph.population, place, point)
    return point[LOG_ALPHA] - log_alpha


@kernel
def at_places(graph: Graph, places: np.ndarray, points: np.ndarray) -> None:
    fill_at_places(_log_alpha_excess, graph, places, points)


@kernel
def at_alphas(graph: Graph, samples: np.ndarray, points: np.ndarray) -> None:
    fill_at_alphas(_log_alpha_excess, graph, samples, points)
