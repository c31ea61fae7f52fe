"""The segments of a network with one readout amplitude, or a continuum of them."""

import math
from functools import lru_cache, partial

import numpy as np

from ...errors import ConvergenceError
from ...models.readouts import UNIFORM, readout_law
from ...numerics.branches import Stretch, split_at_folds
from ..maxwell import FROM_ABOVE, FROM_BELOW, MAXWELL, Population, turning_places
from ..model import MLP
from ..segments import FOLD, INSTABILITY, Segment
from .graph import HIGHEST_LOG_ALPHA, LOG_ALPHA, LOG_DRIVE, Graph, points_at, points_with
from .system import Theory, theory_of

_LAST_PLACE = 225.0


@lru_cache(64)
def graph_of(net: MLP, rule: int) -> Graph:
    theory = theory_of(net)
    if theory.classes is not None:
        return Graph(theory.system, theory.classes[0, 0], None)
    is_uniform = readout_law(net.readouts) == UNIFORM
    return Graph(theory.system, 0.0, Population(is_uniform, rule, turning_places(theory.system.layer)))


def stable_segments(theory: Theory, rule: int = MAXWELL) -> list[Segment]:
    """Return the stable segments in order of rising overlap, Q = 0 first."""
    limit, specialized = _specialized_segments(theory.net, MAXWELL if theory.classes is not None else rule)
    universal = [Segment(-math.inf, limit, True, (None, INSTABILITY), theory.universal_states)]
    return (universal if limit > -math.inf else []) + [segment for segment in specialized if segment.stable]


def all_segments(theory: Theory) -> list[Segment]:
    """Return every segment. A continuum has a family for each rule."""
    rules = (MAXWELL,) if theory.classes is not None else (MAXWELL, FROM_ABOVE, FROM_BELOW)
    limit = _specialized_segments(theory.net, rules[-1])[0]
    return [
        Segment(-math.inf, limit, True, (None, INSTABILITY), theory.universal_states),
        Segment(limit, math.inf, False, (INSTABILITY, None), theory.universal_states),
        *(segment for rule in rules for segment in _specialized_segments(theory.net, rule)[1]),
    ]


@lru_cache(64)
def _specialized_segments(net: MLP, rule: int) -> tuple[float, list[Segment]]:
    """Return the ln α at which the curve leaves Q = 0, and its segments."""
    theory, graph = theory_of(net), graph_of(net, rule)
    never_leaves = theory.system.quadratic == 0 and (graph.population is None or rule == FROM_BELOW)
    if never_leaves and graph.population:
        return math.inf, []
    places, points = _scan(graph)

    def points_near(where: np.ndarray) -> np.ndarray:
        return _checked(points_at(graph, where, float(np.interp(where[0], places, points[:, LOG_DRIVE]))))

    def states(stretch: Stretch, log_alphas: np.ndarray) -> np.ndarray:
        drives = np.interp(stretch.places, places, points[:, LOG_DRIVE])
        found = _checked(points_with(graph, log_alphas, stretch.places.copy(), stretch.parameters, drives))
        found = found[:, :LOG_DRIVE]
        if unbounded and stretch.places[0] == places[0]:
            before = log_alphas < stretch.parameters[0]
            found[before] = theory.universal_states(log_alphas[before])
        return found

    # Of Gaussian readouts some are specialized at every α, though at first too few to change a digit.
    unbounded = graph.population is not None and not graph.population.is_uniform
    segments = []
    for stretch in split_at_folds(lambda where: points_near(where)[:, LOG_ALPHA], places, points[:, LOG_ALPHA]):
        low = -math.inf if unbounded and stretch.places[0] == places[0] else stretch.parameters[0]
        ends = FOLD if stretch.folds[0] else None, FOLD if stretch.folds[1] else None
        stable = bool(stretch.places[-1] > stretch.places[0])
        segments.append(Segment(low, stretch.parameters[-1], stable, ends, partial(states, stretch), rule))
    return math.inf if never_leaves else -math.inf if unbounded else points[0, LOG_ALPHA], segments


def _scan(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Sample the curve, most finely where Q is neither small nor near 1, until α has left all use behind."""
    first, step = (
        (-70.0, 0.03) if graph.population is None else (-120.0 if graph.population.is_uniform else -36.0, 0.08)
    )
    places = 3 * np.sinh(np.arange(math.asinh(first / 3), math.asinh(_LAST_PLACE / 3), step))
    points = points_at(graph, places[places < 12], 0.0)
    while len(points) < len(places) and points[-1, LOG_ALPHA] < HIGHEST_LOG_ALPHA:
        more = places[len(points) : len(points) + round(0.5 / step)]
        points = np.vstack([points, points_at(graph, more, points[-1, LOG_DRIVE])])
    return places[: len(points)], _checked(points)


def _checked(points: np.ndarray) -> np.ndarray:
    if np.isnan(points).any():
        raise ConvergenceError("the saddle-point equations could not be solved along the specialized branch")
    return points
