"""The errors in continuous time, by inverting their Laplace transforms."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics import laplace
from ...numerics.laplace import NODES, Contours
from ...numerics.slices import blocks
from .edges import spectral_gap
from .equilibrium import equilibrium_terms
from .kappa import DF, FREE_SAMPLES
from .nodes import contour_nodes
from .pairs import BIAS, TRAIN, fill_pair_errors
from .problem import Problem
from .terms import RELATIVE_ERROR, TERMS, THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY, uncertainty

_TIMES_AT_ONCE = 4096


class Solved(NamedTuple):
    """Contours for sorted positive finite times, with their solved nodes."""

    contours: Contours
    nodes: np.ndarray

    def spans(self) -> list[slice]:
        """Return the times that each contour serves."""
        ends = np.searchsorted(self.contours.serving, np.arange(len(self.nodes) + 1)).tolist()
        return [slice(*ends[c : c + 2]) for c in range(len(self.nodes))]


def solve_contours(problem: Problem, times: np.ndarray, gap: float = 0.0) -> Solved:
    """Solve the nodes that these times need, on contours that may move left by `gap`."""
    contours = laplace.contours_for(times, gap)
    return Solved(contours, contour_nodes(problem, contours.starts, contours.shifts))


def solve_doubled(problem: Problem, solved: Solved) -> Solved:
    """Return contours for twice the times, unshifted since the thermal terms have a pole at z = −ridge."""
    contours = laplace.contours_for(2 * solved.contours.times)
    unshifted = solved.contours.starts[solved.contours.shifts == 0]
    known = dict(zip(unshifted.tolist(), solved.nodes, strict=False))
    if missing := [start for start in contours.starts.tolist() if start not in known]:
        known.update(zip(missing, contour_nodes(problem, np.array(missing), np.zeros(len(missing))), strict=True))
    return Solved(contours, np.array([known[start] for start in contours.starts.tolist()]))


def thermal_transforms(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Σ η G and df: the thermal test and train errors are their step responses."""
    return nodes[..., DF] / nodes[..., FREE_SAMPLES], nodes[..., DF]


def moving(times: np.ndarray) -> slice:
    """Return the part of sorted times that is neither 0 nor inf."""
    return slice(int(np.searchsorted(times, 0.0, "right")), int(np.searchsorted(times, math.inf)))


def batches(span: slice) -> list[slice]:
    """Cut a span of times into parts whose weights take little memory."""
    return blocks(span.stop, _TIMES_AT_ONCE, span.start)


def flow_terms(problem: Problem, times: np.ndarray) -> np.ndarray:
    """Return the terms at sorted natural times, which may include 0 and inf."""
    terms = np.zeros((TERMS, len(times)))
    span = moving(times)
    if span.start:
        start = problem.target_power
        terms[BIAS, : span.start], terms[TRAIN, : span.start] = start, start + problem.noise
        terms[UNCERTAINTY, : span.start] = RELATIVE_ERROR * (start + problem.noise + 1e-30 * problem.temperature)
    if span.stop < len(times):
        at_rest = (np.array([value]) for value in (problem.samples, problem.ridge, problem.temperature))
        terms[:, span.stop :] = equilibrium_terms(problem, *at_rest)
    for batch in batches(span):
        terms[:, batch] = _moving_terms(problem, times[batch])
    return terms


def _moving_terms(problem: Problem, times: np.ndarray) -> np.ndarray:
    solved = solve_contours(problem, times, spectral_gap(problem))
    weights = laplace.step_weights(solved.contours)
    terms = np.zeros((TERMS, len(times)))
    transforms = np.empty((3, 2, NODES + 1, NODES + 1), dtype=complex)
    for nodes, span in zip(solved.nodes, solved.spans(), strict=True):
        fill_pair_errors(problem, nodes, nodes, True, transforms)
        inverted = laplace.invert_on_diagonal(weights[span], transforms)
        terms[:THERMAL_TEST, span], terms[UNCERTAINTY, span] = inverted[:-1], inverted[-1]
    # The absolute terms grow along a contour's decade, while the quadrature is worst at its start.
    terms[UNCERTAINTY] *= 3 * solved.contours.starts[solved.contours.serving] / times
    if problem.temperature > 0:
        doubled = solve_doubled(problem, solved)
        weights = laplace.step_weights(doubled.contours)
        for row, transform in zip((THERMAL_TEST, THERMAL_TRAIN), thermal_transforms(doubled.nodes), strict=True):
            terms[row] = problem.temperature * laplace.invert(weights, doubled.contours, transform)
            terms[UNCERTAINTY] += 4 * np.abs(terms[row])
    terms[UNCERTAINTY] = uncertainty(problem, terms[UNCERTAINTY])
    return terms
