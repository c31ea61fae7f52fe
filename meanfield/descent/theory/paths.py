"""The effective single-sample process, integrated in one pass over a set of paths and without its kernels.

Stein's lemma turns both memory sums of the mean-field equations into projections. W is held as coordinates w in a
growing orthonormal basis, and basis direction j owns a function F_j of the path: its part of the data matrix.

::

    h = Σ F_j w_j,        w_j ← γ w_j − η ⟨F_j, g⟩

A gradient that leaves the span of the earlier ones, along q, opens a direction with F = q/√α + a fresh Gaussian.
The q/√α is the reuse of data; decoupled descent leaves it out of h.
"""

import math
from typing import NamedTuple

import numpy as np

from ..course import Course
from ..objective import Terms
from ..population import Trajectory, fresh_scores, sobol_normals, two_time_overlaps
from ..response import KERNELS, Kernels
from ..tasks.base import Geometry
from ..watch import Watch
from .span import Span

_PATHS_PER_CONSTRAINT = 32
_QUASI_RANDOM_COLUMNS = 16
_LEAST_CUTOFF_BY_NORMS = 1e-6  # below it, a difference of squared norms is lost in rounding


class TooFewPaths(Exception):
    """The gradients span more directions than these paths can hold."""


class Resolution(NamedTuple):
    """How finely one replicate is solved."""

    paths: int
    directions: int
    """The most that may be opened."""
    cutoff: float
    """A gradient opens no direction if less than this share of it is new."""
    precision: type[np.floating]


class Process:
    """The weights, and the data matrix as far as training has explored it.

    Rows of `_reused` are the q. Under plain descent `_felt` and `_data` are one array, of the F_j. Under decoupled
    descent an opened direction has its Gaussian in `_felt`, which makes h, and its q/√α in `_data`.
    """

    def __init__(self, course: Course, geometry: Geometry, resolution: Resolution, rng: np.random.Generator) -> None:
        task, (clusters, given), (paths, directions, cutoff, precision) = course.task, geometry.means.shape, resolution
        self._course, self._cutoff, self._rng, self._given = course, cutoff, rng, given
        self._capacity = min(course.steps * task.units, directions)
        cluster = np.repeat(np.arange(clusters), paths // clusters)
        self._quasi_random = sobol_normals(_QUASI_RANDOM_COLUMNS, paths, rng)
        self.weights = (geometry.probabilities[cluster] * (clusters / paths)).astype(precision)
        width = clusters + given + 1 + 2 * self._capacity
        self._span = Span(self.weights, width)
        self._data, self._reused = np.zeros((given + self._capacity, width)), np.zeros((self._capacity, width))
        self._felt = np.zeros_like(self._data) if course.decoupled else self._data
        self._w, self._rank = np.zeros((given + self._capacity, task.units)), 0

        self._include(np.equal.outer(np.arange(clusters), cluster).astype(float))
        self._data[:given, :clusters] = geometry.means.T * np.sqrt(geometry.probabilities)
        self._data[:given, clusters : clusters + given] = np.eye(given)
        self._felt[:given], self._w[:given] = self._data[:given], geometry.start
        self._add_gaussians(given + bool(task.noise_variance))
        self._inputs = self._span.evaluate(self._data[:given])
        noise = self._span.evaluate(np.eye(1, width, clusters + given))[0]
        self.labels = task.labels_of(cluster, geometry.teacher @ self._inputs, noise).astype(precision)

    @property
    def w(self) -> np.ndarray:
        """The coordinates of W: first those of the task's geometry, then one for each opened direction."""
        return self._w[: self._given + self._rank]

    def fields(self) -> np.ndarray:
        """Return h on every path."""
        w = self.w
        return self._span.evaluate(w.T @ self._felt[: len(w), : self._span.size])

    def batch_factor(self, fields: np.ndarray, terms: Terms) -> np.ndarray:
        """Return s/b on every path.

        A batch is independent of the past, so s/b − 1 is uncorrelated with it and has a known variance. Making
        that exact for the few means that steer the order parameters removes most of the Monte Carlo error.
        """
        share, gradient, weights = self._course.share, terms.gradient, self.weights
        plain = (self._rng.random(len(weights)) < share) / share
        noise, power = plain - 1, np.vecdot(gradient.T, gradient.T) * weights
        if len(gradient) * (self._given + 3) <= len(weights) // _PATHS_PER_CONSTRAINT:
            steering = [*(row * self._inputs for row in gradient), gradient * fields, gradient * gradient]
            rows = np.vstack(steering if terms.head_gradient is None else [*steering, terms.head_gradient], dtype=float)
            weighted = rows * weights
            if np.isfinite(products := weighted @ rows.T).all():
                noise -= np.linalg.lstsq(products, weighted @ noise, rcond=1e-10)[0] @ rows
        expected, drawn = (1 / share - 1) * power.sum(), power @ (noise * noise)
        # If only a few paths have a gradient, the adjustment would not be small, and would distort them.
        return 1 + noise * math.sqrt(expected / drawn) if 0.5 * expected < drawn < 2 * expected else plain

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        """Update W with g on every path."""
        task, known_rank = self._course.task, self._rank
        coordinates, squares = self._span.project(gradient)
        if self._is_new(gradient, coordinates, squares):
            coordinates = self._span.include(gradient, coordinates, squares)
            for row, square in zip(coordinates, squares, strict=True):
                self._open_direction(row, square)
        w = self.w
        pull = self._data[: len(w), : self._span.size] @ coordinates.T
        if self._course.decoupled and known_rank:
            # By Stein's lemma ⟨Gaussians, g⟩ lies along w. The rest is chance, and would act as reuse of the paths.
            rows = slice(self._given, self._given + known_rank)
            overlaps = self._felt[rows, : self._span.size] @ coordinates.T
            pull[rows] += w[rows] @ np.linalg.lstsq(w[rows], overlaps, rcond=None)[0]
        w *= 1 - rate * task.ridge
        w -= rate * pull
        if opened := self._rank - known_rank:
            fresh = self._given + known_rank + np.arange(opened), self._span.size + np.arange(opened)
            self._felt[fresh] = 1.0
            self._add_gaussians(opened)

    def _is_new(self, gradient: np.ndarray, coordinates: np.ndarray, squares: np.ndarray) -> bool:
        reused = self._reused[: self._rank, : self._span.size]
        along = coordinates @ reused.T
        if self._cutoff > _LEAST_CUTOFF_BY_NORMS:
            outside = squares - np.vecdot(along, along)
        else:
            outside = (gradient - self._span.evaluate(along @ reused)) ** 2 @ self.weights
        return any((outside > self._cutoff**2 * squares).tolist())

    def _open_direction(self, gradient: np.ndarray, square: float) -> None:
        earlier = self._reused[: self._rank, : len(gradient)]
        rest = gradient - (earlier @ gradient) @ earlier
        rest -= (earlier @ rest) @ earlier
        if rest @ rest > self._cutoff**2 * square:
            if self._rank == self._capacity:
                raise TooFewPaths
            self._reused[self._rank, : len(rest)] = rest / math.sqrt(rest @ rest)
            self._data[self._given + self._rank] = self._reused[self._rank] / math.sqrt(self._course.task.alpha)
            self._rank += 1

    def _add_gaussians(self, count: int) -> None:
        """Append Gaussians that are exactly uncorrelated with all there is. The first are quasi-random."""
        draws, self._quasi_random = self._quasi_random[:count], self._quasi_random[count:]
        others = self._rng.standard_normal((count - len(draws), len(self.weights)), dtype=self.weights.dtype)
        self._include(np.vstack([draws, others]) if len(draws) else others)

    def _include(self, functions: np.ndarray) -> None:
        self._span.include(functions, *self._span.project(functions))


def replicate(
    course: Course, geometry: Geometry, resolution: Resolution, keep: tuple[str, ...], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Solve the effective process once."""
    task, times, objective = course.task, course.steps + 1, course.task.objective()
    process, watch, head = Process(course, geometry, resolution, rng), Watch(), task.head_start
    path, (loss, error) = Trajectory.empty(task, geometry, times), np.empty((2, times))
    weights, labels, history = process.weights, process.labels, []
    kernels = Kernels(times, task.units, weights, task.alpha) if set(KERNELS) & set(keep) else None
    for t in range(times):
        w = process.w
        path.signal[t], path.self_overlap[t], path.head[t] = w[: len(geometry.start)], w.T @ w, head
        watch.weights(t, np.vdot(w, w))
        fields = process.fields()
        terms = objective.terms(fields, labels, head.astype(fields.dtype), curvature=kernels is not None)
        loss[t], error[t] = terms.loss @ weights, objective.error(terms.output, labels) @ weights
        watch.loss(t, loss[t])
        factor = process.batch_factor(fields, terms) if course.share < 1 else 1.0
        if "correlation" in keep:
            history.append(w.copy())
        if kernels:
            kernels.record(terms.curvature * factor)
        if t == course.steps:
            break
        if kernels:
            kernels.advance(course.rates[t], task.ridge)
        process.descend(terms.gradient * factor if course.share < 1 else terms.gradient, course.rates[t])
        if terms.head_gradient is not None:
            head = head - course.head_rates[t] * (terms.head_gradient @ (weights * factor))
    found = {"train_loss": loss, "train_error": error, **path.order_parameters(geometry)}
    if history:
        padded = np.array([np.pad(w, ((0, len(history[-1]) - len(w)), (0, 0))) for w in history])
        found["correlation"] = two_time_overlaps(padded)
    return found | (kernels.fields(keep) if kernels else {}) | fresh_scores(task, geometry, path, rng)
