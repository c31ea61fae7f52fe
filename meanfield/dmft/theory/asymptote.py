"""The best stopping time for a power law, in the limit of many learned modes and many more samples."""

import math
from dataclasses import dataclass

import numpy as np

from ...numerics.minima import smooth_minimum
from ..model import Regression

_SPACING = 0.25
_LOG_X = _SPACING * np.arange(-160, 200)


@dataclass(frozen=True)
class Asymptote:
    """The leading order of `early_stopping`. Relative corrections are of order 1/learned_modes and learned_modes/P."""

    time: float
    test_error: float
    learned_modes: float
    time_exponent: float
    """Without ridge, time ∝ P to this power, at a fixed noise and a fixed temperature of the summed loss."""
    error_exponent: float
    """Likewise for the test error."""


def asymptote(model: Regression) -> Asymptote | None:
    """Return the asymptote, or None for a model that has none."""
    law, samples = model.spectrum.law, model.samples
    if law is None or min(law.decay, law.target_decay) <= 1 or samples == math.inf:
        return None
    a, b, scale = law.decay, law.target_decay, samples if model.reduction == "mean" else 1.0
    ridge, temperature = model.ridge * scale, model.temperature * scale
    noise = math.gamma(1 - 1 / a) * (temperature + model.noise_variance * (2 ** (1 - 1 / a) - 1))
    if noise == 0 or (ridge > 0 and b >= 2 * a + 1):
        return None
    log_learned = (math.log((b - 1) * samples / (a * noise)) + math.lgamma((b - 1) / a)) / b
    log_time = a * log_learned - math.log(2 * samples)
    if abs(log_time) > 500:
        return None
    time, error = math.exp(log_time), b * noise * math.exp(log_learned) / ((b - 1) * samples)
    if ridge * time > 1e-16:
        time, error = _with_ridge(a, b, samples, ridge, temperature, model.noise_variance, time)
    learned = (2 * samples * min(time, 0.5 / ridge if ridge else math.inf)) ** (1 / a)
    return Asymptote(time * scale, error, learned, a / b - (model.reduction == "sum"), (1 - b) / b)


def _with_ridge(
    a: float, b: float, samples: float, ridge: float, temperature: float, noise: float, ridgeless: float
) -> tuple[float, float]:
    """Minimize the sum over modes, as an integral over x = P η t. Ridge enters through ridge · t alone."""

    def error(log_times: np.ndarray) -> np.ndarray:
        times = np.exp(log_times)[:, None]
        x = np.exp(_LOG_X)
        y = x + ridge * times
        index = (samples * times / x) ** (1 / a)
        bias = index ** (1 - b) * ((ridge * times + x * np.exp(-y)) / y) ** 2
        heat, fit = index * x * -np.expm1(-2 * y) / y, index * (x * np.expm1(-y) / y) ** 2
        # Each integrand ends in a power of x on both sides, whose geometric series completes the trapezoid sum.
        total = _integral(bias, (b - 1) / a, 2 - (b - 1) / a)
        total += temperature / samples * _integral(heat, 1 - 1 / a, 1 / a)
        return (total + noise / samples * _integral(fit, 2 - 1 / a, 1 / a)) / a

    rest = math.log(50 / ridge)
    grid = np.linspace(min(math.log(ridgeless) - 5, rest - 9), min(math.log(ridgeless) + 9, rest), 41)
    errors = error(np.append(grid, rest))
    best = int(np.clip(errors[:-1].argmin(), 1, len(grid) - 2))
    if errors[-1] <= errors[:-1].min() * (1 + 1e-12):
        return math.inf, float(errors[-1])
    log_time = smooth_minimum(error, grid[best - 1], grid[best + 1], 13)
    return math.exp(log_time), float(error(np.array([log_time]))[0])


def _integral(values: np.ndarray, rise: float, fall: float) -> np.ndarray:
    ends = values[:, 0] / math.expm1(_SPACING * rise) + values[:, -1] / math.expm1(_SPACING * fall)
    return _SPACING * (values.sum(axis=1) + ends)
