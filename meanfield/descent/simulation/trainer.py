"""One training run on one data set."""

from typing import NamedTuple

import numpy as np

from ...numerics.slices import blocks
from ..course import Course
from ..population import Trajectory, two_time_overlaps, without_label_noise
from ..products import thin_product
from ..response import Kernels
from ..tasks.base import Geometry, Task
from ..watch import Watch

_VALUES_PER_DRAW = 4_000_000


class Data(NamedTuple):
    """Training rows whose first coordinates are those of the task's geometry."""

    inputs: np.ndarray
    labels: np.ndarray


def draw_data(task: Task, geometry: Geometry, samples: int, dim: int, rng: np.random.Generator) -> Data:
    """Draw a data set in which each cluster has its share of the rows, rounded up or down at random."""
    inputs, given = np.empty((samples, dim)), len(geometry.teacher)
    for rows in blocks(samples, _VALUES_PER_DRAW / dim):
        rng.standard_normal(out=inputs[rows])
    places = (np.arange(samples) + rng.random()) / samples
    cluster = np.searchsorted(np.cumsum(geometry.probabilities)[:-1], places, side="right")
    inputs[:, :given] += geometry.means[cluster]
    return Data(inputs, task.labels_of(cluster, inputs[:, :given] @ geometry.teacher, rng.standard_normal(samples)))


def train(
    course: Course, geometry: Geometry, data: Data, start: np.ndarray, keep: tuple[str, ...], rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], Trajectory]:
    """Descend from W = `start`, and return what was measured on the training rows with the path that W took."""
    task, times, objective, watch = course.task, course.steps + 1, course.task.objective(), Watch()
    (inputs, labels), (samples, dim) = data, data.inputs.shape
    correction, mean = np.zeros((task.units, samples)), np.full(samples, 1 / samples)
    kernels = Kernels(times, task.units, mean, samples / dim) if set(keep) - {"correlation"} else None
    gradients = np.empty((times if "certificate" in keep else 0, task.units, samples))
    history = np.empty((times if "correlation" in keep else 0, dim, task.units))
    path, scores = Trajectory.empty(task, geometry, times), np.empty((2, 2, times))
    weights, head = np.array(start.T, order="C"), task.head_start

    for t in range(times):
        watch.weights(t, np.vdot(weights, weights))
        path.signal[t], path.head[t] = weights[:, : len(geometry.start)].T, head
        path.self_overlap[t] = weights @ weights.T
        history[t : t + 1] = weights.T
        fields = thin_product(weights, inputs.T)
        if course.decoupled:
            fields += correction
        terms = objective.terms(fields, labels, head, curvature=course.decoupled or kernels is not None)
        scores[0, :, t] = terms.loss @ mean, objective.error(terms.output, labels) @ mean
        watch.loss(t, scores[0, 0, t])
        factor = (rng.random(samples) < course.share) / course.share if course.share < 1 else 1.0
        gradient = terms.gradient * factor
        if kernels:
            kernels.record(terms.curvature * factor)
            if len(gradients):
                gradients[t], output = gradient, objective.output(fields + kernels.reuse_bias(gradients), head)
                scores[1, :, t] = objective.value(output, labels) @ mean, objective.error(output, labels) @ mean
        if t == course.steps:
            break

        rate = course.rates[t]
        weights = (1 - rate * task.ridge) * weights - rate / samples * thin_product(gradient, inputs)
        if terms.head_gradient is not None:
            head = head - course.head_rates[t] * (terms.head_gradient @ (mean * factor))
        if course.decoupled:
            pull = np.dot(terms.curvature @ (mean * factor), correction)
            correction = (1 - rate * task.ridge) * correction + rate * (dim / samples * gradient - pull)
        if kernels:
            kernels.advance(rate, task.ridge)

    found = {"train_loss": scores[0, 0], "train_error": scores[0, 1]}
    if len(gradients):
        found |= {"certified_loss": scores[1, 0], "certified_error": without_label_noise(task, scores[1, 1])}
    if len(history):
        found["correlation"] = two_time_overlaps(history)
    return found | (kernels.fields(keep) if kernels else {}), path
