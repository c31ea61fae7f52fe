"""Any number of layers whose activations have no constant, linear or quadratic part.

The covariance of two replicas passes through y_l = g_l(Q_l y_{l−1}). At a stationary point the work Q h of each
layer fixes that of the next, so one sweep from the first layer's work gives a solution and its α, with no iteration.

A state holds the columns below, then the overlap of each earlier layer, then that of each class of readouts.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.hermite import Covariance, covariance_at, covariance_value
from ...numerics.jit import kernel, portable
from ...numerics.roots import bracketed_newton, bracketed_root
from ..channels import Channel, gain
from ..continuum import Fields, respond
from ..curve import GUESS, HIGHEST_LOG_ALPHA, LOG_ALPHA, fill_at_alphas, fill_at_places
from ..jumps import Population, fill_places
from ..priors import SMALLEST_DEFICIT, Prior, cost_at, field_for_work, overlap_at
from ..units import Layer, level_of, unit_at

ERROR, COST, INNER, INNER_DEFICIT, DRIVE, FIRST_OVERLAP = range(6)
_LOST = 1e-9
"""A covariance below this needs an α beyond all use."""


class Chain(NamedTuple):
    prior: Prior
    channel: Channel
    tables: np.ndarray
    """The covariance table of each distinct activation."""
    kinds: np.ndarray
    """For each layer, a row with the index of its table and the order of its covariance."""
    sizes: np.ndarray
    """The number of weights in each layer, over d²."""
    offset: float
    """The log work of the first layer at the place 0, where the last layer's is about 1."""
    classes: np.ndarray
    """The specialized classes: a row of v², ascending, and a row of probabilities."""
    idle: float
    """E v² over the other classes."""
    lattice: Population | None
    """Finds the highest solution of each class, if there are several."""
    population: Population | None
    """The continuum of readouts, if there is one."""


@portable
def _covariance(chain: Chain, layer: int) -> Covariance:
    return Covariance(chain.tables[chain.kinds[layer, 0]], chain.kinds[layer, 1], False)


@kernel
def _pass_layer(chain: Chain, layer: int, h: float, state: np.ndarray) -> float:
    """Carry the state through an earlier layer with field h, and return the work that the next one must do."""
    w, g = math.log1p(h), _covariance(chain, layer)
    overlap, deficit, _, _, _ = overlap_at(chain.prior, h, w)
    if chain.prior.decay > 0 and deficit <= SMALLEST_DEFICIT:  # later layers would magnify that floor
        deficit = 1e-300
    x, x_deficit = overlap * state[INNER], deficit + overlap * state[INNER_DEFICIT]
    loss, pull, _ = covariance_at(g, x, x_deficit)
    state[INNER], state[INNER_DEFICIT] = 1 - loss if loss < 0.5 else covariance_value(g, x, x_deficit), loss
    state[FIRST_OVERLAP + layer] = overlap
    state[COST] += chain.sizes[layer] * cost_at(chain.prior, w)
    return chain.sizes[layer] / chain.sizes[layer + 1] * overlap * h * state[INNER] / (x * x * pull)


@kernel
def _start(chain: Chain, state: np.ndarray) -> None:
    for column in range(len(state)):
        state[column] = 0.0
    state[ERROR], state[INNER] = chain.idle, 1.0


@kernel
def _sweep(chain: Chain, place: float, state: np.ndarray) -> float:
    """Fill in the earlier layers. Return the last layer's mean work, or 0 if the covariance is lost on the way."""
    _start(chain, state)
    work = math.exp(place + chain.offset)
    for layer in range(len(chain.sizes) - 1):
        work = _pass_layer(chain, layer, field_for_work(chain.prior, work), state)
        if not state[INNER] > _LOST:
            return 0.0
    return work


@portable
def last_layer(chain: Chain, state: np.ndarray) -> Layer:
    return Layer(chain.prior, _covariance(chain, len(chain.sizes) - 1), 1.0, state[INNER], state[INNER_DEFICIT])


@kernel
def level_rises(chain: Chain, state: np.ndarray, h: float) -> bool:
    """Return whether a unit of the last layer is stable by itself at the field h."""
    return level_of(unit_at(last_layer(chain, state), h, math.log1p(h)), 1.0, 0.0)[1] > 0


@kernel
def _add_class(chain: Chain, j: int, h: float, state: np.ndarray) -> float:
    """Add a class with field h, set the drive that makes it stationary, and return its share of the work."""
    w, square, mass = math.log1p(h), chain.classes[0, j], chain.classes[1, j]
    unit = unit_at(last_layer(chain, state), h, w)
    state[ERROR] += mass * square * unit.loss
    state[COST] += chain.sizes[-1] * mass * cost_at(chain.prior, w)
    state[DRIVE] = level_of(unit, 1.0, 0.0)[0] / square
    state[len(state) - chain.classes.shape[1] + j] = unit.overlap
    return mass * unit.overlap * h


@kernel
def _work_excess(place: float, args: tuple[Chain, Population, float, np.ndarray]) -> float:
    """With the smallest class at field h and the others at their highest solution: ln(work supplied / work done)."""
    chain, lattice, h, state = args
    supplied = _sweep(chain, place, state)
    if supplied == 0:
        return -1e3
    done = _add_class(chain, 0, h, state)
    drive, places = state[DRIVE], np.empty(chain.classes.shape[1])
    fill_places(Fields(last_layer(chain, state), drive, 0.0), lattice, chain.classes[0], places)
    for j in range(1, len(places)):
        done += _add_class(chain, j, math.expm1(places[j]), state)
    state[DRIVE] = drive
    return math.log(supplied / done)


@kernel
def _continuum_work(log_drive: float, args: tuple[Layer, Population, float]) -> tuple[float, float]:
    layer, population, work = args
    response = respond(Fields(layer, math.exp(log_drive), 0.0), population)
    return log_drive + math.log(response.pull / work), 1 + response.pull_by_drive / response.pull


@kernel
def _solve_point(
    chain: Chain, lattice: Population | None, population: Population | None, place: float, point: np.ndarray
) -> bool:
    """Fill in the state at a place, and return whether there is one.

    With several classes the place is ln h of the smallest, which keeps the curve single-valued.
    """
    state = point[:GUESS]
    if lattice is not None:
        args = (chain, lattice, math.exp(min(place, 200.0)), state)
        low, high = min(place, 2 * place) - 30, max(place, 0.0) + 150
        found = bracketed_root(_work_excess, low, high, _work_excess(low, args), _work_excess(high, args), args, 4e-15)
        return abs(_work_excess(found, args)) < 1e-9
    work = _sweep(chain, place, state)
    if work == 0:
        return False
    if population is None:
        _add_class(chain, 0, field_for_work(chain.prior, work / chain.classes[1, 0]), state)
    if population is not None:
        layer = last_layer(chain, state)
        point[GUESS] = bracketed_newton(_continuum_work, point[GUESS], -100.0, 300.0, (layer, population, work), 1e-11)
        state[DRIVE] = math.exp(point[GUESS])
        moments = respond(Fields(layer, state[DRIVE], 0.0), population).moments
        state[ERROR], state[COST] = moments.loss, state[COST] + chain.sizes[-1] * moments.cost
    return True


@kernel
def _log_alpha_excess(place: float, args: tuple[Chain, float, np.ndarray]) -> float:
    chain, log_alpha, point = args
    point[LOG_ALPHA] = HIGHEST_LOG_ALPHA
    if _solve_point(chain, chain.lattice, chain.population, place, point):
        alpha = chain.sizes[-1] * point[DRIVE] / gain(chain.channel, point[ERROR])[0]
        point[LOG_ALPHA] = min(math.log(alpha), HIGHEST_LOG_ALPHA)
    return point[LOG_ALPHA] - log_alpha


@kernel
def at_places(chain: Chain, places: np.ndarray, points: np.ndarray) -> None:
    fill_at_places(_log_alpha_excess, chain, places, points)


@kernel
def at_alphas(chain: Chain, samples: np.ndarray, points: np.ndarray) -> None:
    fill_at_alphas(_log_alpha_excess, chain, samples, points)


@kernel
def states_of(chain: Chain, log_fields: np.ndarray) -> np.ndarray:
    """Return the state for each row of ln h, which has one entry per earlier layer and one per class."""
    states, earlier = np.empty((len(log_fields), FIRST_OVERLAP + log_fields.shape[1])), len(chain.sizes) - 1
    for i in range(len(states)):
        _start(chain, states[i])
        for layer in range(earlier):
            _pass_layer(chain, layer, math.exp(log_fields[i, layer]), states[i])
        for j in range(chain.classes.shape[1]):
            _add_class(chain, j, math.exp(log_fields[i, earlier + j]), states[i])
    return states
