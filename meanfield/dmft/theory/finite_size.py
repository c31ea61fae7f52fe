"""The term of order 1/P, for Gaussian features of infinite width.

It consists of divided differences between two nodes. Each is expanded here by the product rule into plain
sums over modes, so that it stays accurate for close nodes and exact for equal ones.
"""

import math
import warnings
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...errors import ConvergenceError, FiniteSizeWarning
from ...numerics import laplace
from ..model import Regression
from .edges import spectral_gap
from .equilibrium import at_ridge
from .flow import batches, moving, solve_contours, solve_doubled
from .kappa import FREE_SAMPLES, KAPPA, KAPPA_SLOPE, RHO
from .modes import COUNT, EIGENVALUE, POWER
from .nodes import real_nodes
from .pairs import VARIANCE
from .problem import Problem
from .terms import RELATIVE_ERROR, TERMS, THERMAL_TEST, UNCERTAINTY, add_up

LARGEST_TRUSTED_SHARE = 0.2
# The term has stronger singularities than the leading order, and the contours resolve them less well.
_RELATIVE_ERROR = 100 * RELATIVE_ERROR


@dataclass(frozen=True)
class _Secant:
    """A function of κ at left nodes (a column) and right nodes (a row), with its divided differences."""

    left: np.ndarray
    right: np.ndarray
    slope: np.ndarray

    def __add__(self, other: "_Secant") -> "_Secant":
        return _Secant(self.left + other.left, self.right + other.right, self.slope + other.slope)

    def __mul__(self, other: "_Secant") -> "_Secant":
        slope = self.slope * other.left + self.right * other.slope
        return _Secant(self.left * other.left, self.right * other.right, slope)


def check_supported(model: Regression) -> None:
    """Refuse the models for which the term is not known."""
    if model.width < math.inf:
        raise ValueError("finite_size=True needs width=inf: there is no theory of the 1/P term at finite width")
    if model.spectrum.rows < math.inf:
        raise ValueError("finite_size=True needs rows=inf: there is no theory of the 1/P term for measured rows")


def flow_correction(problem: Problem, times: np.ndarray) -> np.ndarray:
    """Return the 1/P part of each term at sorted natural times."""
    terms, span = np.zeros((TERMS, len(times))), moving(times)
    if span.stop < len(times):
        terms[:, span.stop :] = equilibrium_correction(problem)[:, None]
    for batch in batches(span):
        terms[:, batch] = _moving_correction(problem, times[batch])
    return terms


def equilibrium_correction(problem: Problem) -> np.ndarray:
    """Return the 1/P part of each term at t = inf."""

    def at(rho: np.ndarray) -> np.ndarray:
        node = real_nodes(problem, np.array([problem.samples]), rho)
        with np.errstate(all="ignore"):  # it diverges at the interpolation threshold, which `corrected` reports
            return np.concatenate([part.real.reshape(-1, 1) for part in _transforms(problem, node, node)])

    terms = at_ridge(problem, np.array([problem.ridge]), at)[:, 0]
    if problem.ridge == 0 and problem.samples == problem.modes and problem.target_power > 0:
        terms[VARIANCE] = np.inf  # the expansion fails here, whatever rounding makes of it
    return np.append(terms, _RELATIVE_ERROR * np.abs(terms).sum(where=np.isfinite(terms)))


def corrected(terms: np.ndarray, correction: np.ndarray, axis: str, points: np.ndarray) -> np.ndarray:
    """Add the 1/P term; warn where it is large, and raise where it makes an error negative or infinite."""
    correction = np.where(np.isinf(terms), 0.0, correction)
    total = terms + correction
    broken = (~np.isfinite(correction) | (total < -total[UNCERTAINTY])).any(axis=0)
    if broken.any():
        raise ConvergenceError(
            f"at {axis} = {points[broken][0]:g} the 1/P term outweighs the leading order, so the large-size "
            "expansion fails for this model; simulate it instead"
        )
    leading, change = add_up(terms), add_up(correction)
    for name in ("test_error", "train_error"):
        large = np.abs(change[name]) > LARGEST_TRUSTED_SHARE * leading[name] + total[UNCERTAINTY]
        if large.any():
            message = (
                f"the 1/P term changes {name} by more than {LARGEST_TRUSTED_SHARE:.0%} at {large.sum()} of the {axis}, "
                f"first at {points[large][0]:g}; neither order can be trusted there"
            )
            warnings.warn(message, FiniteSizeWarning, stacklevel=3)
    return total


def _moving_correction(problem: Problem, times: np.ndarray) -> np.ndarray:
    terms = np.zeros((TERMS, len(times)))
    solved = solve_contours(problem, times, spectral_gap(problem))
    weights = laplace.step_weights(solved.contours)
    for nodes, span in zip(solved.nodes, solved.spans(), strict=True):
        transforms = _transforms(problem, nodes, np.concatenate([nodes, nodes.conj()]))[0]
        left, right = weights[span], np.concatenate([weights[span], weights[span].conj()], axis=1) / 2
        terms[:THERMAL_TEST, span] = np.sum(left @ transforms * right, axis=-1).real
        terms[UNCERTAINTY, span] = np.sum(np.abs(left) @ np.abs(transforms) * np.abs(right), axis=(0, -1))
    if problem.temperature > 0:
        doubled = solve_doubled(problem, solved)
        weights = laplace.step_weights(doubled.contours)
        for nodes, span in zip(doubled.nodes, doubled.spans(), strict=True):
            thermal = _transforms(problem, nodes, nodes[:1])[1]
            terms[THERMAL_TEST:UNCERTAINTY, span] = (thermal @ weights[span].T).real
            terms[UNCERTAINTY, span] += np.sum(np.abs(thermal) @ np.abs(weights[span]).T, axis=0)
    terms[UNCERTAINTY] *= _RELATIVE_ERROR
    return terms


def _transforms(problem: Problem, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the 1/P part of bias, variance and train error at each pair, and of the thermal terms at the left nodes.

    Symbols follow docs/regression-theory.md: g = 1/(η+κ), f = η g, S = κ g; names ending in 2 are at the right node.
    """
    per_sample, count, power = 1 / problem.samples, problem.table[COUNT], problem.table[POWER]
    unit = abs(left[0, KAPPA]) + problem.table[EIGENVALUE, -1]  # keeps powers of g in range
    eta = problem.table[EIGENVALUE] / unit
    kappa = _Secant(left[:, KAPPA, None] / unit, right[None, :, KAPPA] / unit, np.ones(1))
    g, g2 = 1 / (eta + kappa.left), 1 / (eta + kappa.right.T)
    f, f2, S, S2 = eta * g, eta * g2, kappa.left * g, kappa.right.T * g2

    def pair(weight: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (weight * first) @ second.T

    def moment(weight: np.ndarray, f_order: int, g_order: int) -> _Secant:
        """Σ weight f^a g^b. Either factor has the divided difference −(itself) g'."""
        firsts = np.cumprod([f] * f_order + [g] * g_order, axis=0)
        seconds = np.cumprod([g2] * (g_order + 1) + [f2] * f_order, axis=0)
        slope = -reduce(np.add, (pair(weight, *factors) for factors in zip(firsts, seconds[-2::-1], strict=True)))
        return _Secant(firsts[-1] @ weight[:, None], (f2**f_order * g2**g_order @ weight)[None], slope)

    squares = moment(count, 2, 0)
    rate, rate2 = left[:, KAPPA_SLOPE, None], right[None, :, KAPPA_SLOPE]
    kappa_dot = _Secant(rate, rate2, rate * rate2 * squares.slope * per_sample)
    d = kappa_dot * kappa_dot * moment(-per_sample * count, 2, 1)
    F = 1 / (left[:, FREE_SAMPLES, None] + per_sample * pair(count, f, S2))
    eta_s = kappa * (d * kappa * squares + kappa_dot * moment(count, 3, 0))
    teacher_s = kappa * (d * kappa * moment(power, 0, 2) + kappa_dot * moment(power, 1, 2))
    noise = problem.noise + problem.null_power

    cross = pair(power, S, kappa.right.T * f2 * (d.right.T * S2 + rate2.T * f2 * g2))
    S_S_f2 = pair(power, S * S, f2)
    derivative = rate * (pair(power, S * f * g, f2) - per_sample * F * pair(count, f * g, f2) * S_S_f2)
    difference = F * (
        pair(power, S * f, f2 * g2) - per_sample * rate2 * pair(count, f, f2 * g2) * pair(power, S, f2 * S2)
    )
    test = F * (
        cross
        + per_sample * eta_s.slope * (pair(power, S, S2) + noise)
        + kappa.right * (d.left * S_S_f2 + derivative + difference)
    )
    rho, rho2 = left[:, RHO, None] / unit, right[None, :, RHO] / unit
    train = rho * rho2 * F * (teacher_s.slope + noise * d.slope)
    thermal = problem.temperature * np.array([per_sample * eta_s.left / rho, rho * d.left])[..., 0]
    return per_sample * np.array([2 * cross, test - 2 * cross, train]), thermal
