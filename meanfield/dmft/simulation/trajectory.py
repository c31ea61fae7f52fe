"""The exact training curve of one data set. Each singular direction is an Ornstein-Uhlenbeck process."""

import math
from collections.abc import Collection

import numpy as np

from ..model import Regression
from .run import Run


class Trajectory(Run):
    """Trains by gradient flow or Langevin dynamics, at sorted times."""

    def __init__(self, model: Regression, times: np.ndarray, sample_noise: bool, rng: np.random.Generator) -> None:
        # Drawing thermal noise needs orthogonal directions even where their curvature does not matter.
        draw_heat = sample_noise and model.temperature > 0
        super().__init__(model, times[-1], sample_noise, draw_heat, rng)
        self.diverges = times[-1] == math.inf and self.ridge == 0 and self.temperature * self.gains[-1] > 0
        self._set_clock(times / self.scale, self.ridge)
        self._follow_forces(self._relax(self.times))
        if draw_heat:
            self._draw_thermal_noise(rng)

    def measure(self, keep: Collection[str]) -> dict[str, np.ndarray]:
        fields = super().measure(keep)
        for name in fields.keys() & {"test_error", "correlation"} if self.diverges else ():
            fields[name].flat[-1] = math.inf
        return fields

    def _set_clock(self, times: np.ndarray, ridge: float) -> None:
        """Replace t = inf by a time at which all that decays is gone, and a zero rate by a negligible one."""
        self.rates, self.times = self.curvatures + ridge, times.copy()
        if times[-1] == math.inf:
            slowest = float(self.rates.min(where=self.rates > 0, initial=math.inf))
            self.times[-1] = min(2 * float(times[:-1].max(initial=0.0)) + 800 / slowest, 1e300)
        self.rates[-1] = max(ridge, 1e-20 / max(self.times[-1], 1e-20), 1e-300)

    def _relax(self, times: np.ndarray) -> np.ndarray:
        """Return (1 − exp(−rate t)) / rate, with a row per time."""
        with np.errstate(over="ignore"):
            relaxed = times[:, None] * -self.rates
        np.expm1(relaxed, out=relaxed)
        relaxed *= -1 / self.rates
        return relaxed

    def _spread(self) -> np.ndarray:
        spread = self.relaxed * (-self.temperature * self.rates)
        spread += 2 * self.temperature
        spread *= self.relaxed
        return spread

    def _draw_thermal_noise(self, rng: np.random.Generator) -> None:
        vectors, outputs = self.directions.vectors, self.data.labels.shape[1]
        size, rank = vectors.shape
        which = np.minimum(np.arange(rank + size * (rank < size)), rank)
        relaxed = self._relax(np.diff(self.times, prepend=0.0))[:, which]
        decays = 1 - self.rates[which] * relaxed
        path = rng.standard_normal((len(self.times), outputs, len(which)))
        path *= np.sqrt(self.temperature / outputs * relaxed * (1 + decays))[:, None]
        for i in range(1, len(path)):
            path[i] += decays[i] * path[i - 1]
        bound, free = path[..., :rank], path[..., rank:].reshape(len(path) * outputs, -1)
        self.residual = self.residual - (bound @ self.image.T).reshape(len(path), -1)
        if rank < size:
            self.residual -= self.data.probe(free.T - vectors @ (free @ vectors).T).T.reshape(len(path), -1)
        cold = self._remaining()[:, None, :-1] * self.directions.loads.T
        self.train_residual = (cold - bound * np.sqrt(self.directions.curvatures)).reshape(len(path), -1)
        self.temperature = 0.0

    def _propagate(self, weights: np.ndarray) -> np.ndarray:
        count = len(self.times)
        decays = 1 - self.rates * self._relax(np.diff(self.times, prepend=0.0))
        spread, since = self._spread(), np.ones((count, len(self.rates)))
        kernels, thermal = matrices = np.zeros((2, count, count, 2))
        for i in range(count):
            since[:i] *= decays[i]
            kernels[i, : i + 1] = since[: i + 1] @ weights
            thermal[i, : i + 1] = thermal[: i + 1, i] = (since[: i + 1] * spread[: i + 1]) @ weights
        return matrices
