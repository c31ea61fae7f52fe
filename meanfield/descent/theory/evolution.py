"""The state evolution of decoupled descent for one or two units, by quadrature.

W = v + N, where v lies in the span of the task's vectors and N is accumulated noise with V(s, t) = N_sᵀN_t::

    v ← v D − η Σ_c π_c μ_c E[g | c],        N ← N D − η ξ,        D = (1 − η ridge) I − η E[C]

ξ has the covariance Ξ(s, t) = E[g_sᵀg_t]/α, and the fields h_t are jointly Gaussian within each cluster.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...numerics.jit import kernel
from ...progress import progress
from ..course import Course
from ..objective import Smoothness
from ..population import Trajectory, misclassified, without_label_noise
from ..tasks.base import Clusters, Geometry
from ..watch import Watch
from .mehler import Grid, grid_of

_MOST_COEFFICIENTS = 60_000_000
_DEGREES = {1: (32, 56, 112, 224, 448, 896, 1792, 3584, 7168), 2: (20, 32, 48, 72, 108, 162)}
_HIGHEST_ROUGH_DEGREE = 448


def refinements(course: Course, geometry: Geometry, keep: tuple[str, ...]) -> Iterator[dict[str, np.ndarray]]:
    """Yield solutions at rising resolution, for as long as they fit in memory."""
    task = course.task
    is_smooth = task.objective().smoothness is Smoothness.SMOOTH
    degrees = _DEGREES[task.units]
    for degree in degrees:
        clusters = task.clusters(geometry, int(2.5 * math.sqrt(degree)))
        # The first solution is of no use unless the second fits too.
        terms = math.comb(max(degree, degrees[1]) + task.units, task.units) * task.units * len(clusters.labels)
        if terms * (course.steps + 1) > _MOST_COEFFICIENTS or (degree > _HIGHEST_ROUGH_DEGREE and not is_smooth):
            return
        if task.units == 1:  # at a kink of g the rule is of second order only
            density = 0.6 * math.sqrt(degree) if is_smooth else float(degree)
        else:
            density = 0.4 * math.sqrt(degree) + 1
        yield _evolve(course, geometry, clusters, grid_of(task.units, degree, density), keep)


def _evolve(
    course: Course, geometry: Geometry, clusters: Clusters, grid: Grid, keep: tuple[str, ...]
) -> dict[str, np.ndarray]:
    task, times, units, objective = course.task, course.steps + 1, course.task.units, course.task.objective()
    path, (loss, error), watch = Trajectory.empty(task, geometry, times), np.empty((2, times)), Watch()
    labels, shares = clusters.labels[:, None], np.sqrt(clusters.probabilities)
    weights = np.outer(clusters.probabilities, grid.weights).ravel()
    within = np.eye(len(geometry.start)) - np.outer(clusters.explained, clusters.explained)
    coefficients = np.empty((times, units * len(labels), grid.terms))
    whiteners, decays, noise, overlaps, correlations = np.zeros((5, times, units, units))
    correlation = np.empty((times, times, units, units)) if "correlation" in keep else None
    v, head, identity = geometry.start, task.head_start, np.eye(units)
    for t in progress(times, "step"):
        path.signal[t], path.self_overlap[t], path.head[t] = v, v.T @ v + overlaps[t], head
        norm = np.vdot(path.self_overlap[t], identity)
        watch.weights(t, norm)
        if correlation is not None:
            correlation[t, : t + 1] = path.signal[: t + 1].mT @ v + overlaps[: t + 1]
            correlation[:t, t] = correlation[t, :t].mT
        spread = within @ v
        root, whiteners[t], is_flat = _roots(v.T @ spread + overlaps[t], norm)
        fields = (clusters.means @ v).T[:, :, None] + (root @ grid.points)[:, None]
        terms = objective.terms(fields, labels, head, curvature=is_flat)
        loss[t] = terms.loss.ravel() @ weights
        watch.loss(t, loss[t])
        if not objective.classifies:
            error[t] = objective.error(terms.output, labels).ravel() @ weights
        if t == course.steps:
            break

        rate, gradient = course.rates[t], terms.gradient * shares[:, None]
        weighted = gradient * grid.weights
        coefficients[t] = grid.expand(gradient.reshape(-1, len(grid.weights)), np.vecdot(weighted, gradient).ravel())
        _correlate(path.signal, spread, overlaps, whiteners, t, correlations)
        grid.products(coefficients[:t], coefficients[t], correlations, noise)
        noise[t] = weighted.reshape(units, -1) @ gradient.reshape(units, -1).T / course.share
        lowest = coefficients[t].reshape(units, len(labels), -1)[:, :, : units + 1]
        # Stein's lemma gives E[C] from g alone, wherever the fields spread in every direction.
        curvature = (
            terms.curvature.reshape(units, units, -1) @ weights if is_flat else shares @ lowest[..., 1:] @ whiteners[t]
        )
        decays[t] = (1 - rate * task.ridge) * identity - rate * curvature
        _advance_noise(overlaps, noise, decays, course.rates, task.alpha, t)
        v = (1 - rate * task.ridge) * v - rate * (spread @ curvature + ((lowest[..., 0] * shares) @ clusters.means).T)
        if terms.head_gradient is not None:
            head = head - course.head_rates[t] * (terms.head_gradient.reshape(len(head), weights.size) @ weights)

    if objective.classifies:
        nodes = 2 * grid.degree if units == 1 else 8 + grid.degree // 3
        error = misclassified(objective, clusters, path, 8 * grid.degree, nodes, 0.382)
    found = {"train_loss": loss, "test_loss": loss.copy(), "train_error": error}
    found |= {"test_error": without_label_noise(task, error.copy()), **path.order_parameters(geometry)}
    return found if correlation is None else {**found, "correlation": correlation}


def _roots(covariance: np.ndarray, norm: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return L with L Lᵀ = covariance, its pseudo-inverse, and whether some direction has next to no variance."""
    if len(covariance) == 1 and covariance[0, 0] > 1e-8 * (1 + norm):
        root = np.sqrt(covariance)
        return root, 1 / root, False
    variances, axes = np.linalg.eigh(covariance)
    spreads = np.sqrt(np.where(variances > 1e-14 * norm + 1e-280, variances, 0.0))
    return axes * spreads, (axes / np.where(spreads > 0, spreads, np.inf)).T, variances[0] <= 1e-8 * (1 + norm)


@kernel
def _correlate(
    signal: np.ndarray, spread: np.ndarray, overlaps: np.ndarray, whiteners: np.ndarray, t: int, out: np.ndarray
) -> None:
    """Write the correlation between the whitened fields at each earlier time and at t."""
    units = overlaps.shape[1]
    for s in range(t):
        out[s] = 0.0
        for i in range(units):
            for j in range(units):
                covariance = overlaps[s, i, j]
                for k in range(len(spread)):
                    covariance += signal[s, k, i] * spread[k, j]
                for a in range(units):
                    for b in range(units):
                        out[s, a, b] += whiteners[s, a, i] * covariance * whiteners[t, b, j]


@kernel
def _advance_noise(
    overlaps: np.ndarray, products: np.ndarray, decays: np.ndarray, rates: np.ndarray, alpha: float, t: int
) -> None:
    """Turn V(s, t) into V(s, t + 1) for s up to t + 1, given E[g_sᵀg_t]. `shared` is N_sᵀξ_t."""
    units = overlaps.shape[1]
    shared, scratch = np.zeros((units, units)), np.empty((2, units, units))
    for s in range(t + 2):
        for i in range(units):
            for j in range(units):
                scratch[0, i, j] = -rates[t] * shared[i, j]
                scratch[1, i, j] = -rates[min(s, t)] * products[s, i, j] / alpha
                for k in range(units):
                    scratch[0, i, j] += (overlaps[s, i, k] if s <= t else overlaps[t, k, i]) * decays[t, k, j]
                    scratch[1, i, j] += decays[s, k, i] * shared[k, j]
        for i in range(units):
            for j in range(units):
                overlaps[s, i, j], shared[i, j] = scratch[0, i, j], scratch[1, i, j]
