"""The errors at t = inf, where both Laplace nodes are z = 0."""

import math
from collections.abc import Callable

import numpy as np

from ...numerics.jit import kernel
from ...numerics.slices import blocks
from .kappa import node_at
from .modes import EIGENVALUE
from .nodes import real_nodes
from .pairs import BIAS, TRAIN, VARIANCE, pair_errors, real_pair_sums, setting_of
from .problem import Problem
from .terms import TERMS, THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY, uncertainty


def equilibrium_terms(
    problem: Problem, samples: np.ndarray, ridges: np.ndarray, temperatures: np.ndarray
) -> np.ndarray:
    """Return the terms at rest for each sample count, with its own ridge and temperature in natural units."""

    def at(rho: np.ndarray) -> np.ndarray:
        terms = np.zeros((TERMS, len(rho)))
        for part in blocks(len(rho), 10**7 // (problem.table.shape[1] + 100)):
            _fill_terms(
                problem, samples, temperatures, real_nodes(problem, samples[part], rho[part]), part.start, terms
            )
        return terms

    terms = at_ridge(problem, ridges, at)
    if min(problem.width, problem.modes) == math.inf:
        # Infinitely many free modes each hold the same thermal error.
        terms[THERMAL_TEST:UNCERTAINTY, (samples == math.inf) & (ridges == 0) & (temperatures > 0)] = math.inf
    if problem.width == problem.modes < problem.rows:
        # With samples = width = modes the limits of large size, late time and small ridge do not commute.
        # Noiseless labels then determine the teacher exactly, at any finite size.
        terms[VARIANCE, (samples == problem.modes) & (ridges == 0) & (terms[VARIANCE] < math.inf)] = 0.0
    terms[UNCERTAINTY] = uncertainty(problem, 4 * np.abs(terms).sum(axis=0, where=terms < math.inf))
    return terms


def at_ridge(problem: Problem, ridges: np.ndarray, evaluate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Evaluate functions of ρ at each ridge, taking the limit ρ → 0 where the ridge is 0.

    Far below the smallest eigenvalue each is a power of ρ, with an exponent that is 0 or at least ⅓ in size.
    Two such ρ therefore tell a finite limit from 0 and from inf, at every threshold and with no list of cases.
    """
    tiny = 1e-60 * problem.table[EIGENVALUE, -1]
    values = evaluate(np.where(ridges > 0, ridges, 1e-20 * tiny))
    if not ridges.all():
        before = np.abs(evaluate(np.where(ridges > 0, ridges, tiny)))
        values[np.abs(values) < 1e-3 * before] = 0.0
        values[1e-3 * np.abs(values) > before] = math.inf
    return values


@kernel
def _fill_terms(
    problem: Problem, samples: np.ndarray, temperatures: np.ndarray, nodes: np.ndarray, first: int, terms: np.ndarray
) -> None:
    for i in range(first, first + len(nodes)):
        node = node_at(nodes, i - first)
        sums = real_pair_sums(problem.table, node.kappa.real)
        bias, variance, train = pair_errors(setting_of(problem, samples[i]), node, node, sums)
        terms[BIAS, i], terms[VARIANCE, i], terms[TRAIN, i] = bias.real, variance.real, train.real
        terms[THERMAL_TRAIN, i] = temperatures[i] * node.df.real
        terms[THERMAL_TEST, i] = terms[THERMAL_TRAIN, i] / node.free_samples.real
