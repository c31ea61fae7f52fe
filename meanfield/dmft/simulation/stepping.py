"""Gradient descent on one data set, a block of steps at a time."""

import math
from collections.abc import Collection

import numpy as np

from ...errors import DivergenceError
from ...models.optimizer import GradientDescent
from ..model import Regression
from .run import Run
from .updates import MIXED, SQUARE, step_averages, step_samples

DIVERGED = 1e12
"""A run has diverged once its train error is this many times what a stable one can reach."""


class SteppedRun(Run):
    """Trains with an optimizer. Mini-batches need `sample_noise`."""

    def __init__(
        self, model: Regression, optimizer: GradientDescent, sample_noise: bool, rng: np.random.Generator
    ) -> None:
        duration = float(optimizer.rates.sum()) / (1 - optimizer.momentum)
        super().__init__(model, duration, sample_noise, sample_noise, rng)
        self.optimizer, self.rng, self.drawn = optimizer, rng, sample_noise
        self.heat = 2 * self.temperature / (1 - optimizer.momentum)
        self.averages = np.zeros((5, len(self.curvatures)))
        heating = 2 * self.temperature * duration / self.scale * self.curvatures.sum()
        reach = (self._label_power().sum() + self._train_floor() + heating) / self.count
        self.most_error = DIVERGED * reach / (1 - optimizer.momentum) ** 2
        if self.drawn:
            outputs, batch = self.labels.shape[1], optimizer.batch_size(model.samples)
            self.state = np.zeros((2, outputs * (1 + (self.heat > 0)), len(self.curvatures) - 1))
            self.batch = 0.0 if batch == model.samples else batch / self.count
            has_rows = self.batch > 0 and model.samples < math.inf
            self.rows = self.data.features @ self.directions.vectors if has_rows else np.empty((0, 0))

    def advance(self, first: int, rates: np.ndarray) -> "SteppedRun":
        """Take the next steps, numbered from `first`, and set the arrays for the state before each."""
        self.first, self.rates = first, rates / self.scale
        out = np.zeros((2, len(rates), len(self.curvatures)))
        if not self.drawn or (self.heat > 0 and self.gains[-1] > 0):
            self._step_averages(self.rates, self.averages, out)
        self.relaxed, self.spread = out
        with np.errstate(over="ignore", invalid="ignore"):
            if self.drawn:
                self.spread[:, :-1] = 0.0  # only the directions that no sample constrains are still averaged
                self._follow_samples()
            else:
                self._follow_forces(self.relaxed)
        return self

    def measure(self, keep: Collection[str]) -> dict[str, np.ndarray]:
        with np.errstate(over="ignore", invalid="ignore"):
            fields = super().measure(keep)
        sane = (fields["train_error"] <= self.most_error) & np.isfinite(fields["test_error"])
        if not sane.all():
            raise DivergenceError(
                f"training diverged on one data set by step {self.first + int(sane.argmin())}; "
                "use a smaller rate" + (" or a larger batch" if self.drawn and self.batch > 0 else "")
            )
        return fields

    def _step_averages(self, rates: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
        step_averages(self.curvatures + self.ridge, rates, self.optimizer.momentum, self.heat, state, out)

    def _follow_samples(self) -> None:
        _, curvatures, loads, unfit = self.directions
        outputs, singular, steps = self.labels.shape[1], np.sqrt(curvatures), len(self.rates)
        numbers = (self.optimizer.momentum, self.ridge, self.heat / outputs, self.batch, max(unfit, 0.0))
        path = np.empty((steps, *self.state.shape[1:]))
        labels, loads = np.array(self.labels, order="C"), np.array(loads.T, order="C")
        step_samples(self.rows, labels, singular, loads, numbers, self.rates, self.rng, self.state, path)

        def test_residual(weights: np.ndarray) -> np.ndarray:
            fitted = (
                weights * self.image if self.image.ndim == 1 else weights.reshape(steps * outputs, -1) @ self.image.T
            )
            return self.data.target.T.ravel() - fitted.reshape(steps, -1)

        self.cold_residual = test_residual(path[:, :outputs])
        self.residual = test_residual(path[:, outputs:]) if self.heat > 0 else self.cold_residual
        self.cold_error = np.vecdot(self.cold_residual, self.cold_residual)
        self.train_residual = (loads - singular * path[:, -outputs:]).reshape(steps, -1)

    def _spread(self) -> np.ndarray:
        return self.spread

    def _propagate(self, weights: np.ndarray) -> np.ndarray:
        count, size = len(self.rates), len(self.curvatures)
        # For each earlier step: the effect of a kick then, and the covariance with the thermal noise then.
        values, velocities = np.zeros((2, 2, count, size))
        averages, matrices = np.zeros((5, size)), np.zeros((2, count, count, 2))
        averaged = np.arange(size) >= (size - 1 if self.drawn else 0)
        for t, rate in enumerate(self.rates):
            values[1, t], velocities[1, t] = averages[[SQUARE, MIXED]] * averaged
            matrices[:, t, : t + 1] = values[:, : t + 1] @ weights
            matrices[1, :t, t] = matrices[1, t, :t]
            velocities[:, : t + 1] *= self.optimizer.momentum
            velocities[:, : t + 1] -= (self.curvatures + self.ridge) * values[:, : t + 1]
            velocities[0, t] = self.scale
            values[:, : t + 1] += rate * velocities[:, : t + 1]
            self._step_averages(self.rates[t : t + 1], averages, np.empty((2, 1, size)))
        return matrices
