"""Logistic and softmax regression by decoupled descent, on raw rows. Arrays of fields have the class first."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import count
from threading import Thread
from typing import NamedTuple

import numpy as np

from ..course import Watch
from ..onsager import Onsager
from ..products import thin_product
from .spectrum import Nodes, deconvolve

_LONG_WORK = 1e9


class Iterate(NamedTuple):
    """The model after some steps. Two classes share one row of weights."""

    step: int
    weights: np.ndarray
    bias: np.ndarray
    raw_fields: np.ndarray
    fields: np.ndarray
    """H: each row's prediction, as if it had been left out."""
    losses: np.ndarray
    probabilities: np.ndarray


class Problem:
    """A training set, centered and scaled as a whole to mean square 1. Whitening would leak each row into the others."""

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

    def safe_rate(self) -> float:
        """Return half the largest step that is stable at any curvature of the loss."""
        return 1 / ((0.25 if self.classes == 2 else 0.5) * self.nodes.top + self.ridge)

    def predict(self, iterate: Iterate, rows: np.ndarray) -> np.ndarray:
        """Return the fields of other rows."""
        return iterate.weights @ ((rows - self.center) / self.scale).T + iterate.bias[:, None]

    def descend(self, rate: float, decoupled: bool = True) -> Iterator[Iterate]:
        """Yield steps 0, 1, … without end, starting from the class frequencies."""
        (samples, features), units = self.inputs.shape, 1 if self.classes == 2 else self.classes
        targets = np.equal.outer(np.arange(self.classes)[-units:], self.labels).astype(float)
        priors = np.log(np.bincount(self.labels, minlength=self.classes) + 0.5)
        weights, bias = np.zeros((units, features)), np.diff(priors) if units == 1 else priors - priors.mean()
        onsager, watch = Onsager(self.nodes.eigenvalues, self.nodes.weights, units, samples), Watch()
        for step in count():
            watch.weights(step, np.vdot(weights, weights))
            raw = thin_product(weights, self.inputs.T) + bias[:, None]
            fields = raw + onsager.correction() if decoupled else raw
            losses, probabilities = cross_entropy(fields, self.labels)
            watch.loss(step, losses.mean())
            yield Iterate(step, weights, bias, raw, fields, losses, probabilities)
            gradient = probabilities - targets
            weights = (1 - rate * self.ridge) * weights - rate / samples * thin_product(gradient, self.inputs)
            bias = bias - rate / samples * gradient.sum(axis=1)
            if decoupled:
                onsager.advance(gradient, mean_curvature(probabilities), rate, self.ridge)


def cross_entropy(fields: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's loss, and the probability that belongs to each field."""
    if len(fields) == 1:
        normalizer = np.logaddexp(fields[0], 0.0)
        return normalizer - fields[0] * labels, np.exp(fields - normalizer)
    shifted = fields - fields.max(axis=0)
    odds = np.exp(shifted)
    total = odds.sum(axis=0)
    odds /= total
    return np.log(total) - shifted[labels, np.arange(len(labels))], odds


def decisions(fields: np.ndarray) -> np.ndarray:
    """Return the most probable class of each row."""
    return (fields[0] > 0).astype(int) if len(fields) == 1 else fields.argmax(axis=0)


def mean_curvature(probabilities: np.ndarray) -> np.ndarray:
    """Return A, the mean over rows of diag(p) − p pᵀ."""
    return (np.diag(probabilities.sum(axis=1)) - probabilities @ probabilities.T) / probabilities.shape[1]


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
