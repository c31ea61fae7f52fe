"""A constant rate, by causal convolution.

Every function of the step is then a power series in x, whose value is a Laplace transform at
z = (1 − momentum x)(1 − x)/(rate x).
"""

from collections.abc import Callable

import numpy as np

from ....numerics.convolution import Circle, accumulate, convolve, crossed_sums, renew
from ....numerics.slices import blocks
from ..pairs import BIAS, TRAIN, VARIANCE
from ..problem import SHORTEST_TIME
from ..terms import TERMS, THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY
from .training import Training
from .transforms import CACHED_ENTRIES, RESOLUTION, mode_transforms, transforms_along

Crossing = Callable[[np.ndarray, np.ndarray], np.ndarray]


class ConstantRate:
    """The transforms on a circle in x, and the functions of one or two steps that follow from them."""

    def __init__(self, training: Training) -> None:
        self.training, self.steps = training, len(training.rates)
        self.rate = max(float(training.rates[0]), SHORTEST_TIME)
        # Momentum magnifies rounding errors, which more points make up for.
        self.circle = Circle.for_terms(2 * self.steps + 1, 2 if training.momentum <= 0.9 else 4)
        self.gap = -np.expm1(self.circle.log_points)  # 1 − x
        self.z = (1 - training.momentum * (1 - self.gap)) * self.gap / (self.rate * (1 - self.gap))
        self.transforms = transforms_along(training, self.z)
        self._around = self.circle.around(np.stack([self.transforms.kappa, self.transforms.unlearned / self.gap]))

    def series(self, values: np.ndarray) -> np.ndarray:
        """Return the coefficients of x times a function, which may then have a pole at 0."""
        coefficients = np.zeros((*values.shape[:-1], 2 * self.steps + 2))
        coefficients[..., 1:] = self.circle.coefficients(self.circle.around(values))
        return coefficients

    def mode_means(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Return the share of each mode's teacher that is left after each step, indexed [mode, step]."""
        return self.circle.coefficients(mode_transforms(eigenvalues, *self._around), self.steps + 1)

    def bias(self) -> np.ndarray:
        eigenvalues, power = self.transforms.eigenvalues, self.transforms.power
        parts = blocks(len(power), max(CACHED_ENTRIES / len(self.z), 2))
        return sum((power[part] @ self.mode_means(eigenvalues[part]) ** 2 for part in parts), np.zeros(1))

    def correlations(self, cross: Crossing) -> np.ndarray:
        """Return the correlations of residuals, indexed [cold or thermal, test or train, step, lag].

        `cross` is `crossed_sums`, for lag 0 alone, or `crossed_sums_by_lag`.
        """
        training, problem, response = self.training, self.training.problem, self.transforms.response
        lone_z = np.array([1.0, -training.momentum]) / self.rate  # z x/(1 − x)

        def bracket(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return self.rate * accumulate(cross(a, b).reshape(self.steps + 1, -1), training.momentum)

        drift, source = self.series(self.transforms.drift / self.gap), self.series(self.transforms.source / self.gap)
        drift[:, :2] += lone_z
        cold = np.stack([bracket(a, b) for a, b in zip(drift, source, strict=True)])
        cold[0] -= problem.noise
        both = np.stack([cold, np.zeros_like(cold)])
        if problem.temperature > 0:
            heat = 2 * problem.temperature * self.rate / (1 - training.momentum)
            for thermal, b in zip(both[1], self.series(self.z / self.gap * response), strict=True):
                thermal[1:] = heat * bracket(lone_z, b)[:-1].cumsum(axis=0)
        if training.batch_noise > 0:
            kicks = self.series(-(self.z + problem.ridge) * response)
            memories = [training.batch_noise * bracket(np.array([0.0, 1.0]), b) for b in kicks]
            for errors in both[: 1 + (problem.temperature > 0)]:
                train = renew(errors[1, :, 0], memories[1][:, 0])
                for error, memory in zip(errors, memories, strict=True):
                    error += convolve(train, memory)
        return both

    def terms(self, with_bias: bool) -> np.ndarray:
        """Return the terms after each step. Without the bias, all of the cold test error counts as variance."""
        terms = np.zeros((TERMS, self.steps + 1))
        terms[[VARIANCE, TRAIN, THERMAL_TEST, THERMAL_TRAIN]] = self.correlations(crossed_sums).reshape(4, -1)
        terms[UNCERTAINTY] = self._uncertainty(terms)
        if with_bias:
            terms[BIAS] = self.bias()
            terms[VARIANCE] -= terms[BIAS]
        return terms

    def _uncertainty(self, terms: np.ndarray) -> np.ndarray:
        training = self.training
        size = np.abs(terms[:UNCERTAINTY]).sum(axis=0).max() + training.problem.noise
        rounding = self.circle.growth[::2] * training.overshoot * np.sqrt(np.arange(self.steps + 1) + 100)
        return size * (RESOLUTION + 3e-16 * rounding)
