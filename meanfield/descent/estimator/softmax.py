"""Logistic and softmax regression by decoupled descent, on raw rows. Arrays of fields have the class first."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ...numerics.interruptible import decomposition_work, patiently
from ...numerics.slices import blocks
from ..watch import Watch
from .span import DIRECTIONS, Span, product
from .spectrum import Nodes, deconvolve
from .steps import Best, State, softmax, take_step, take_steps

_LARGE_INPUTS = 200_000
_ROUNDING = 1e-6  # of products in single precision
_WORK_PER_CALL = 200_000_000  # keeps Ctrl-C prompt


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

    def __init__(
        self, rows: np.ndarray, labels: np.ndarray, classes: int, ridge: float, nodes: Nodes | None = None
    ) -> None:
        self.labels, self.classes, self.ridge = labels, classes, ridge
        unit = max(rows.max(), -rows.min()) or 1.0  # keeps the squares in range
        inputs = np.divide(rows, unit, order="C")
        first = inputs[0].copy()
        inputs -= first  # makes constant features exactly 0
        inputs -= (mean := inputs.mean(axis=0))
        spread = np.sqrt(np.vdot(inputs, inputs) / rows.size) or 1.0
        inputs /= spread
        self.center, self.scale = unit * (first + mean), unit * spread
        # Large inputs are bound by memory traffic, and seven digits of a feature are plenty.
        self.inputs = inputs.astype(np.float32) if rows.size > _LARGE_INPUTS else inputs
        # With few rows for the features, leverages are too near 1 for that.
        matrix = self.inputs if len(rows) > 2 * rows.shape[1] else inputs
        self.nodes = nodes or patiently(decomposition_work(matrix.shape), partial(deconvolve, matrix))

    def safe_rate(self) -> float:
        """Return half the largest step that is stable at any curvature of the loss."""
        return 1 / ((0.25 if self.classes == 2 else 0.5) * self.nodes.top + self.ridge)

    def local_rate(self, probabilities: np.ndarray) -> float:
        """Return the same for the curvature at these probabilities, bounded by its trace if that is less."""
        traces = (probabilities * (1 - probabilities)).sum(axis=0)
        of_weights = traces @ (1 + np.vecdot(self.inputs, self.inputs)) / len(traces)
        return max(1 / (max(of_weights, self.nodes.top * traces.mean()) + self.ridge + 1e-9), self.safe_rate())

    def predict(self, iterate: Iterate, rows: np.ndarray) -> np.ndarray:
        """Return the fields of other rows."""
        return iterate.weights @ ((rows - self.center) / self.scale).T + iterate.bias[:, None]

    def descend(self, rate: float, decoupled: bool = True) -> Iterator[Iterate]:
        """Yield steps 0, 1, … without end."""
        run = Run(self, rate, decoupled)
        while True:
            yield run.current()
            run.advance(1)


class Run:
    """One training, from the class frequencies.

    Small inputs are stepped through in a kernel. Large ones with many features keep V of W = V X, for `Span`.
    """

    def __init__(self, problem: Problem, rate: float, decoupled: bool = True, tolerance: float = _ROUNDING) -> None:
        inputs, labels, classes = problem.inputs, problem.labels, problem.classes
        (samples, features), units = inputs.shape, 1 if classes == 2 else classes
        priors = np.log(np.bincount(labels, minlength=classes) + 0.5)
        bias = np.diff(priors) if units == 1 else priors - priors.mean()
        self._inputs, self._watch, self.step = inputs, Watch(), 0
        self._columns = np.ascontiguousarray(inputs.T) if inputs.dtype == float else None
        is_wide = self._columns is None and features >= 2 * DIRECTIONS * units  # no more memory than the rows
        self._span = Span(inputs, units, tolerance) if is_wide else None
        self._weights = np.zeros((units, samples if is_wide else features))
        self._state = State(
            labels=labels,
            targets=np.arange(classes - units, classes)[:, None] == labels,
            eigenvalues=problem.nodes.eigenvalues,
            node_weights=problem.nodes.weights,
            rate=float(rate),
            ridge=float(problem.ridge),
            bias=bias,
            memory=np.zeros((len(problem.nodes.weights) if decoupled else 0, units, samples), inputs.dtype),
            pulls=np.empty((units, samples), inputs.dtype),
            offsets=np.repeat(bias[:, None], samples, axis=1),
            fields=np.empty((units, samples)),
            pushes=np.empty((units, samples)),
        )
        self._best = Best(np.array([np.inf, 0]), self._weights.copy(), bias.copy(), self._state.offsets.copy())
        self._first_loss = softmax(self._state.offsets, labels, self._state.pushes)[0]
        self._watch.loss(0, self._first_loss)

    def advance(self, steps: int, rate: float | None = None) -> np.ndarray:
        """Take some steps, at a new rate if one is given, and return the loss and error on H before each, in rows."""
        if rate is not None:
            self._state = self._state._replace(rate=float(rate))
        curves, state = np.empty((steps, 2)), self._state
        work = len(state.bias) * (self._inputs.size + state.memory.size + 10 * len(state.labels))
        for part in blocks(steps, 1 if self._columns is None else _WORK_PER_CALL // work):
            if self._columns is None:
                curves[part] = self._large_step()
            else:
                take_steps(self._columns, self._weights, state, self._best, self.step, curves[part])
            losses = curves[part, 0]
            for turn in np.flatnonzero(~(losses < self._first_loss)).tolist():  # only these can have diverged
                self._watch.loss(self.step + turn, losses[turn])
            self.step += len(losses)
        return curves

    def probabilities(self) -> np.ndarray:
        """Return those of the last step that was taken."""
        return self._state.targets - self._state.pushes * (len(self._inputs) / self._state.rate)

    def current(self) -> Iterate:
        """Return the iterate that the next step starts from."""
        iterate = self._iterate(self.step, self._weights, self._state.bias, None)
        self._watch.loss(self.step, iterate.scores.loss)
        return iterate

    def best(self) -> Iterate:
        """Return the iterate of least loss among those that `advance` has scored, step 0 aside."""
        return self._iterate(int(self._best.loss_and_step[1]), *self._best[1:])

    def _iterate(self, step: int, weights: np.ndarray, bias: np.ndarray, fields: np.ndarray | None) -> Iterate:
        weights = product(weights, self._inputs) if self._span else weights.copy()
        raw = product(weights, self._inputs.T)
        scores = score(raw + self._state.offsets if fields is None else fields, self._state.labels)
        return Iterate(step, weights, bias.copy(), raw + bias[:, None], scores)

    def _large_step(self) -> tuple[float, float]:
        state, weights = self._state, self._weights
        state.fields[:] = self._span.times_gram(weights) if self._span else product(weights, self._inputs.T)
        loss_and_error = take_step(weights, state, self._best, self.step)
        weights *= 1 - state.rate * state.ridge
        weights += state.pushes if self._span else product(state.pushes, self._inputs)
        return loss_and_error


def score(fields: np.ndarray, labels: np.ndarray) -> Scores:
    """Return the cross-entropy and the mistakes of these fields."""
    probabilities = np.empty(fields.shape)
    loss, error = softmax(np.ascontiguousarray(fields), labels, probabilities)
    return Scores(loss, error, -log_probabilities(fields)[labels, np.arange(len(labels))], probabilities)


def log_probabilities(fields: np.ndarray) -> np.ndarray:
    """Return the log probability of every class, also where two share a field."""
    every = np.vstack([np.zeros_like(fields), fields]) if len(fields) == 1 else fields
    every = every - every.max(axis=0)
    return every - np.log(np.exp(every).sum(axis=0))


def decisions(fields: np.ndarray) -> np.ndarray:
    """Return the most probable class of each row."""
    return (fields[0] > 0).astype(int) if len(fields) == 1 else fields.argmax(axis=0)
