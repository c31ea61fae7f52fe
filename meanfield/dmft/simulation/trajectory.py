"""The exact training curve of one data set. Each singular direction is an Ornstein-Uhlenbeck process."""

import math
from collections.abc import Collection

import numpy as np

from ..model import Regression
from .directions import decompose, free_gain
from .draws import draw


class Trajectory:
    """Draws a data set and trains on it, at sorted times.

    Label and thermal noise are averaged exactly, unless `sample_noise` draws them.
    """

    def __init__(self, model: Regression, times: np.ndarray, sample_noise: bool, rng: np.random.Generator) -> None:
        self.model, self.data = model, draw(model, rng)
        # Work with the summed loss.
        scale = model.samples if model.reduction == "mean" else 1.0
        ridge, times = model.ridge * scale, times / scale
        self.temperature = model.temperature * scale * model.spectrum.outputs
        self.noise = model.noise_variance * model.spectrum.outputs + self.data.floor
        labels = self.data.labels
        if sample_noise:
            labels = labels + math.sqrt(self.noise / labels.shape[1]) * rng.standard_normal(labels.shape)
            self.noise = 0.0
        draw_heat = sample_noise and self.temperature > 0

        # Drawing thermal noise needs orthogonal directions even where their curvature does not matter.
        self.directions = decompose(self.data, labels, ridge + 1 / max(times[-1], 1e-300), orthogonal=draw_heat)
        vectors, curvatures, loads, _ = self.directions
        self.image = self.data.probe(vectors)
        gains = np.einsum("ij,ij->j", self.image, self.image)
        # One more direction, the last, stands for all those that no sample constrains.
        self.gains = np.append(gains, free_gain(self.data, vectors, gains))
        self.curvatures = np.append(curvatures, 0.0)
        self.diverges = times[-1] == math.inf and ridge == 0 and self.temperature * self.gains[-1] > 0
        self._set_clock(times, ridge)

        self.relaxed = self._relax(self.times)
        self.remaining = self.relaxed * -self.curvatures
        self.remaining += 1
        # A row per output and test direction: the response to one unit of relaxation of each direction.
        pull = (self.image * (loads.T * -np.sqrt(curvatures))[:, None]).reshape(self.data.target.size, -1)
        self.cold_residual = self.residual = self.relaxed[:, :-1] @ pull.T
        self.residual += self.data.target.T.ravel()
        self.cold_error = np.vecdot(self.cold_residual, self.cold_residual)
        self.train_residual: np.ndarray | None = None
        if draw_heat:
            self._draw_thermal_noise(rng)

    def measure(self, keep: Collection[str]) -> dict[str, np.ndarray]:
        """Return the errors and the order parameters named in `keep`."""
        cold = self.cold_error
        test = cold if self.residual is self.cold_residual else np.einsum("ti,ti->t", self.residual, self.residual)
        common = np.full(len(test), self.data.floor)
        if self.noise > 0:
            common += self.noise * (self.relaxed[:, :-1] ** 2 @ (self.curvatures * self.gains)[:-1])
        if self.train_residual is None:
            train = self.remaining**2 @ self._label_power() + self._train_floor()
        else:
            train = np.einsum("ti,ti->t", self.train_residual, self.train_residual) + self._train_floor()
        if self.temperature > 0:
            spread = self._spread()
            test, train = test + spread @ self.gains, train + spread @ self.curvatures
        fields = {
            "test_error": test + common,
            "train_error": np.maximum(train, 0.0) / self.model.samples,
            "mean_predictor_error": cold + common,
        }
        if set(keep) - {"mode_means"}:
            fields |= {name: matrix for name, matrix in self._two_time().items() if name in keep}
        if "mode_means" in keep:
            fields["mode_means"] = self.residual / np.sqrt(self.model.spectrum.eigenvalues)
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
        """Return the thermal variance of each direction, with a row per time."""
        spread = self.relaxed * (-self.temperature * self.rates)
        spread += 2 * self.temperature
        spread *= self.relaxed
        return spread

    def _label_power(self) -> np.ndarray:
        """Return the mean square of the labels along each direction."""
        return np.append(np.sum(self.directions.loads**2, axis=1) + self.noise, 0.0)

    def _train_floor(self) -> float:
        return self.directions.unfit + self.noise * (self.model.samples - len(self.directions.curvatures))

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
        cold = self.remaining[:, None, :-1] * self.directions.loads.T
        self.train_residual = (cold - bound * np.sqrt(self.directions.curvatures)).reshape(len(path), -1)
        self.temperature = 0.0

    def _two_time(self) -> dict[str, np.ndarray]:
        count, samples = len(self.times), self.model.samples
        decays = 1 - self.rates * self._relax(np.diff(self.times, prepend=0.0))
        spread, since = self._spread(), np.ones((count, len(self.rates)))
        weights = np.stack([self.gains, self.curvatures / samples], axis=1)
        kernels, thermal = np.zeros((2, count, count, 2))
        for i in range(count):
            since[:i] *= decays[i]
            kernels[i, : i + 1] = -since[: i + 1] @ weights
            thermal[i, : i + 1] = thermal[: i + 1, i] = (since[: i + 1] * spread[: i + 1]) @ weights
        fitted = self.relaxed[:, :-1] * np.sqrt(self.noise * self.curvatures * self.gains)[:-1]
        misfit = self.remaining * np.sqrt(self._label_power()) if self.train_residual is None else self.train_residual
        return {
            "correlation": self.residual @ self.residual.T + fitted @ fitted.T + self.data.floor + thermal[..., 0],
            "noise": (misfit @ misfit.T + self._train_floor()) / samples + thermal[..., 1],
            "response": kernels[..., 0],
            "memory": kernels[..., 1] / (samples if self.model.reduction == "mean" else 1.0),
        }
