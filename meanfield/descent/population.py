"""Loss and error on a fresh sample, whose fields are exactly Gaussian within each cluster at any dimension."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..errors import ConvergenceError
from ..numerics.slices import blocks
from .boundary import Lines
from .objective import Objective, Smoothness
from .tasks.base import Clusters, Geometry, Task

_REACH, _PLANE_REACH = 7.5, 6.5
"""In standard deviations."""
_SOBOL_BITS = 30
_CHUNK = 32_768


class Trajectory(NamedTuple):
    """What determines the network's behavior on fresh samples, with time first."""

    signal: np.ndarray
    """The coordinates of W in the task's `Geometry`."""
    self_overlap: np.ndarray
    """WᵀW."""
    head: np.ndarray

    @classmethod
    def empty(cls, task: Task, geometry: Geometry, times: int) -> "Trajectory":
        """Allocate."""
        shapes = geometry.start.shape, (task.units, task.units), task.head_start.shape
        return cls(*(np.empty((times, *shape)) for shape in shapes))

    def order_parameters(self, geometry: Geometry) -> dict[str, np.ndarray]:
        """Return the fields that results show."""
        directions = geometry.teacher[None] if geometry.teacher.any() else geometry.means
        head = {"head": self.head} if self.head.size else {}
        return {"overlap": directions @ self.signal, "self_overlap": self.self_overlap, **head}


def two_time_overlaps(weights: np.ndarray) -> np.ndarray:
    """Return W_sᵀW_t as [t, s, unit, unit], from weights stored as [time, coordinate, unit]."""
    return np.tensordot(weights, weights, (1, 1)).transpose(2, 0, 1, 3)


def fresh_scores(task: Task, geometry: Geometry, path: Trajectory, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return the test loss and error at each time.

    The rules of integration are placed at random, so their small error averages out and counts in a standard error.
    """
    objective, widest = task.objective(), math.sqrt(path.self_overlap.max())
    clusters = task.clusters(geometry, int(min(18 + 4 * math.sqrt(widest), 100)))
    centers, roots = _gaussians(clusters, path)
    z, weights = _random_rule(objective, task.units, roots.max(), len(clusters.labels), rng)
    loss, error, labels = np.empty(len(roots)), np.empty(len(roots)), clusters.labels[:, None]
    by_lines = objective.classifies and task.units <= 2
    for part in blocks(len(roots), _CHUNK / (len(labels) * len(weights))):
        output = _outputs(objective, centers[part], roots[part], path.head[part], z)
        loss[part] = objective.value(output, labels) @ weights @ clusters.probabilities
        if not by_lines:
            error[part] = objective.error(output, labels) @ weights @ clusters.probabilities
    if not np.isfinite(loss).all():
        raise ConvergenceError(f"the test loss is not finite at step {np.isfinite(loss).argmin()}")
    if by_lines:
        error = misclassified(objective, clusters, path, 32, 128 if task.units == 1 else 16, rng.random())
    return {"test_loss": loss, "test_error": without_label_noise(task, error)}


def _random_rule(
    objective: Objective, units: int, spread: float, clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return points and weights for a standard normal mean: a grid for one or two units, Sobol points for more."""
    is_smooth = objective.smoothness is Smoothness.SMOOTH
    if units == 1:
        density = np.clip((3.0 if objective.head else 1.4) * spread, 1.4 if is_smooth else 24.0, 500.0)
        half = math.ceil(_REACH * density)
        z, stretch = (np.arange(-half, half) + rng.random())[None] / density, math.inf
    elif units == 2:
        density = np.clip(0.6 * spread, 1.5 if is_smooth else 3.0, 6.0)
        half, turn = math.ceil(_REACH * density), np.exp(2j * np.pi * rng.random())
        across, up = (np.arange(-half, half) + rng.random((2, 1))) / density
        plane = turn * np.add.outer(across, 1j * up).ravel()
        z, stretch = np.array([plane.real, plane.imag])[:, np.abs(plane) < _PLANE_REACH], math.inf
    else:
        stretch = 1 + 1 / units  # points spread wider than the Gaussian resolve its tails better
        z = stretch * sobol_normals(units, 4096 if clusters <= 8 else 1024, rng)
    weights = np.exp(-0.5 * (1 - stretch**-2) * np.vecdot(z.T, z.T))
    return z, weights / weights.sum()


def without_label_noise(task: Task, error: np.ndarray) -> np.ndarray:
    """Follow the package's rule that the test error of a regression leaves out the noise on the labels."""
    return error if task.classifies else np.maximum(error - task.noise_variance, 0.0)


def sobol_normals(dimensions: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return standard normal quasi-random numbers as [dimension, point], from a freshly scrambled Sobol sequence."""
    from scipy.stats import qmc

    points = qmc.Sobol(dimensions, bits=_SOBOL_BITS, seed=rng).random_base2((count - 1).bit_length())[:count]
    return ndtri(np.add(points.T, 0.5 / 2**_SOBOL_BITS, order="C"))


def _gaussians(clusters: Clusters, path: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean field of each cluster, and a root L of the covariance L Lᵀ that they share."""
    known = clusters.explained @ path.signal
    variances, axes = np.linalg.eigh(path.self_overlap - known[:, :, None] * known[:, None])
    return clusters.means @ path.signal, (axes * np.sqrt(np.maximum(variances, 0.0))[:, None]) @ axes.mT


def _outputs(
    objective: Objective, centers: np.ndarray, roots: np.ndarray, head: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """Return f as [time, cluster, point]."""
    fields = np.add(centers.transpose(2, 0, 1)[..., None], (roots @ z).transpose(1, 0, 2)[:, :, None], order="C")
    return objective.output(fields, head.T[:, :, None, None])


def misclassified(
    objective: Objective, clusters: Clusters, path: Trajectory, lines: int, nodes: int, offset: float
) -> np.ndarray:
    """Return the test error of one or two units, from the sign changes of f along lines through each cluster.

    Each line is searched at `nodes` points, and `offset`, from 0 to 1, turns the fan of lines. One unit has one line.
    """
    centers, roots = _gaussians(clusters, path)
    if objective.head is None and clusters.explained.any():  # the angle between the student's field and the teacher's
        angles = np.arctan2(roots[:, 0, 0], path.signal[:, :, 0] @ clusters.explained)
        return np.where(path.self_overlap[:, 0, 0] > 0, angles / np.pi, 0.5)
    if objective.head is None:
        return ndtr(-clusters.labels * centers[..., 0] / np.maximum(roots[:, 0], 1e-200)) @ clusters.probabilities
    angles = np.pi * (np.arange(lines) + offset) / lines
    directions = np.ones((1, 1)) if roots.shape[1] == 1 else np.array([np.cos(angles), np.sin(angles)])
    radii = np.sinh(np.linspace(-1, 1, nodes) * math.asinh(_PLANE_REACH))
    error = np.empty(len(roots))
    for part in blocks(len(roots), _CHUNK / (len(clusters.labels) * directions.shape[1] * nodes)):
        shape = (len(roots[part]), len(clusters.labels), directions.shape[1])
        t, c, line = np.indices(shape).reshape(3, -1)
        steps = (roots[part] @ directions)[t, :, line]
        fan = Lines(objective, centers[part][t, c].T, steps.T, path.head[part][t].T, clusters.labels[c])
        error[part] = fan.wrong_share(radii).reshape(shape).mean(axis=2) @ clusters.probabilities
    return np.clip(error, 0.0, 1.0)
