"""Logistic and softmax regression by decoupled descent, on raw rows. Arrays of fields have the class first."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import count
from threading import Thread
from typing import NamedTuple

import numpy as np

from ...numerics.jit import summing_kernel
from ..products import thin_product
from ..watch import Watch
from .spectrum import Nodes, deconvolve

_LONG_WORK, _LARGE_INPUTS = 1e9, 500_000


class Scores(NamedTuple):
    """How well fields predict labels: on average, and row by row."""

    loss: float
    error: float
    losses: np.ndarray
    probabilities: np.ndarray


class Iterate(NamedTuple):
    """The model after some steps. Two classes share one row of weights."""

    step: int
    weights: np.ndarray
    bias: np.ndarray
    raw_fields: np.ndarray
    scores: Scores
    """Of H: each row's prediction, as if it had been left out."""


class Problem:
    """A training set, centered and scaled as a whole to mean square 1. Whitening would leak between rows."""

    def __init__(self, rows: np.ndarray, labels: np.ndarray, classes: int, ridge: float) -> None:
        self.labels, self.classes, self.ridge = labels, classes, ridge
        unit = max(rows.max(), -rows.min()) or 1.0  # keeps the squares in range
        self.inputs = np.divide(rows, unit, order="C")
        first = self.inputs[0].copy()
        self.inputs -= first  # makes constant features exactly 0
        self.inputs -= (mean := self.inputs.mean(axis=0))
        spread = np.sqrt(np.vdot(self.inputs, self.inputs) / rows.size) or 1.0
        self.inputs /= spread
        self.center, self.scale = unit * (first + mean), unit * spread
        is_long = rows.size * min(rows.shape) > _LONG_WORK
        self.nodes = _interruptibly(deconvolve, self.inputs) if is_long else deconvolve(self.inputs)
        if (
            rows.size > _LARGE_INPUTS
        ):  # steps are then bound by memory traffic, and seven digits of a feature are plenty
            self.inputs = self.inputs.astype(np.float32)

    def safe_rate(self) -> float:
        """Return half the largest step that is stable at any curvature of the loss."""
        return 1 / ((0.25 if self.classes == 2 else 0.5) * self.nodes.top + self.ridge)

    def predict(self, iterate: Iterate, rows: np.ndarray) -> np.ndarray:
        """Return the fields of other rows."""
        return iterate.weights @ ((rows - self.center) / self.scale).T + iterate.bias[:, None]

    def descend(self, rate: float, decoupled: bool = True) -> Iterator[Iterate]:
        """Yield steps 0, 1, … without end, starting from the class frequencies."""
        (samples, features), units = self.inputs.shape, 1 if self.classes == 2 else self.classes
        priors = np.log(np.bincount(self.labels, minlength=self.classes) + 0.5)
        weights, bias = np.zeros((units, features)), np.diff(priors) if units == 1 else priors - priors.mean()
        memory, watch = np.zeros((units, len(self.nodes.weights) if decoupled else 0, samples)), Watch()
        for step in count():
            raw = _product(weights, self.inputs.T)
            fields = _correct(raw, bias, memory, self.nodes.weights)
            scores = score(fields, self.labels)
            watch.loss(step, scores.loss)
            yield Iterate(step, weights, bias, raw, scores)
            pushes, bias = _advance(
                scores.probabilities, self.labels, bias, memory, self.nodes.eigenvalues, rate, self.ridge
            )
            weights = (1 - rate * self.ridge) * weights - _product(pushes, self.inputs)


def _product(rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return thin_product(rows.astype(inputs.dtype, copy=False), inputs).astype(float, copy=False)


def score(fields: np.ndarray, labels: np.ndarray) -> Scores:
    """Return the cross-entropy and the mistakes of these fields."""
    losses, probabilities = np.empty(len(labels)), np.empty(fields.shape)
    return Scores(*_score(fields, labels, losses, probabilities), losses, probabilities)


def decisions(fields: np.ndarray) -> np.ndarray:
    """Return the most probable class of each row."""
    return (fields[0] > 0).astype(int) if len(fields) == 1 else fields.argmax(axis=0)


@summing_kernel
def _correct(raw: np.ndarray, bias: np.ndarray, memory: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Add the bias to XW in place, and return H. `memory` holds U as [class, node, row]."""
    fields = np.empty(raw.shape)
    for k in range(len(raw)):
        for i in range(raw.shape[1]):
            fields[k, i] = raw[k, i] = raw[k, i] + bias[k]
        for j in range(memory.shape[1]):
            for i in range(raw.shape[1]):
                fields[k, i] += weights[j] * memory[k, j, i]
    return fields


@summing_kernel
def _score(
    fields: np.ndarray, labels: np.ndarray, losses: np.ndarray, probabilities: np.ndarray
) -> tuple[float, float]:
    units, samples = fields.shape
    hidden, loss, wrong = int(units == 1), 0.0, 0  # of two classes, the first has the field 0
    for i in range(samples):
        chosen, top = 0, 0.0 if hidden else fields[0, i]
        for k in range(units):
            if fields[k, i] > top:
                chosen, top = k + hidden, fields[k, i]
        total = math.exp(-top) if hidden else 0.0
        for k in range(units):
            probabilities[k, i] = math.exp(fields[k, i] - top)
            total += probabilities[k, i]
        share = 1 / total
        for k in range(units):
            probabilities[k, i] *= share
        losses[i] = math.log(total) + (top - (fields[labels[i] - hidden, i] if labels[i] >= hidden else 0.0))
        loss, wrong = loss + losses[i], wrong + (chosen != labels[i])
    return loss / samples, wrong / samples


@summing_kernel
def _advance(
    probabilities: np.ndarray,
    labels: np.ndarray,
    bias: np.ndarray,
    memory: np.ndarray,
    eigenvalues: np.ndarray,
    rate: float,
    ridge: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Update U in place, and return rate · G/n with the new bias."""
    units, nodes, samples = memory.shape
    pushes, new_bias = np.empty((units, samples)), np.empty(units)
    curvature = mean_curvature(probabilities)
    pulls, gain = memory, curvature[0, 0]
    if units > 1:
        pulls, gain = np.dot(curvature, memory.reshape(units, nodes * samples)).reshape(memory.shape), 1.0
    for k in range(units):
        label, total = k + (units == 1), 0.0
        for i in range(samples):
            pushes[k, i] = rate / samples * (probabilities[k, i] - (labels[i] == label))
            total += pushes[k, i]
        new_bias[k] = bias[k] - total
        for j in range(nodes):
            keep, damping = 1 - rate * ridge, rate * eigenvalues[j] * gain
            for i in range(samples):
                memory[k, j, i] = keep * memory[k, j, i] - damping * pulls[k, j, i] + samples * pushes[k, i]
    return pushes, new_bias


@summing_kernel
def mean_curvature(probabilities: np.ndarray) -> np.ndarray:
    """Return A, the mean over rows of diag(p) − p pᵀ."""
    units, samples = probabilities.shape
    curvature = np.dot(probabilities, probabilities.T)
    for k in range(units):
        for i in range(samples):
            curvature[k, k] -= probabilities[k, i]
        for other in range(units):
            curvature[k, other] /= -samples
    return curvature


def _interruptibly(function: Callable[[np.ndarray], Nodes], inputs: np.ndarray) -> Nodes:
    """Wait for a long LAPACK call in another thread, so that Ctrl-C gets through."""
    outcome: Future[Nodes] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(inputs))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    return outcome.result()
