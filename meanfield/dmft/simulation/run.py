"""One data set in the basis of its singular directions, and the errors of a path through it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np

from ..model import Regression
from .directions import Directions, decompose, free_gain
from .draws import draw


class Run(ABC):
    """Draws a data set, in the units of the summed loss. A subclass trains on it and sets the arrays below.

    Label and thermal noise are averaged exactly, unless `sample_noise` draws them. Arrays have a row per time.
    """

    relaxed: np.ndarray
    """How far a unit force has moved each direction."""
    residual: np.ndarray
    """The test residual, whose squared norm is the error."""
    cold_residual: np.ndarray
    cold_error: np.ndarray
    train_residual: np.ndarray | None = None
    """Set if noise is drawn."""

    def __init__(
        self, model: Regression, duration: float, sample_noise: bool, orthogonal: bool, rng: np.random.Generator
    ) -> None:
        self.model, self.data = model, draw(model, rng)
        self.count = model.samples if model.samples < math.inf else 1.0
        self.scale = self.count if model.reduction == "mean" else 1.0
        self.ridge = model.ridge * self.scale
        self.temperature = model.temperature * self.scale * model.spectrum.outputs
        self.noise = model.noise_variance * model.spectrum.outputs + self.data.floor
        self.labels = labels = self.data.labels
        if sample_noise and model.samples < math.inf:
            self.labels = labels + math.sqrt(self.noise / labels.shape[1]) * rng.standard_normal(labels.shape)
            self.noise = 0.0

        # One more direction, the last, stands for all those that no sample constrains.
        if self.data.features.ndim == 1:
            self.image = self.data.features
            self.directions = Directions(np.empty(0), self.image**2, labels, 0.0)
            self.gains = np.append(self.image**2, 0.0)
        else:
            slowest_rate = self.ridge + 1 / max(duration / self.scale, 1e-300)
            self.directions = decompose(self.data, self.labels, slowest_rate, orthogonal)
            self.image = self.data.probe(self.directions.vectors)
            gains = np.einsum("ij,ij->j", self.image, self.image)
            self.gains = np.append(gains, free_gain(self.data, self.directions.vectors, gains))
        self.curvatures = np.append(self.directions.curvatures, 0.0)
        if model.samples == math.inf:  # no weights can fit the noise of fresh labels
            self.directions, self.noise = self.directions._replace(unfit=self.directions.unfit + self.noise), 0.0

    def measure(self, keep: Collection[str]) -> dict[str, np.ndarray]:
        """Return the errors and the order parameters named in `keep`."""
        cold = self.cold_error
        test = cold if self.residual is self.cold_residual else np.einsum("ti,ti->t", self.residual, self.residual)
        common = np.full(len(test), self.data.floor)
        if self.noise > 0:
            common += self.noise * (self.relaxed[:, :-1] ** 2 @ (self.curvatures * self.gains)[:-1])
        if self.train_residual is None:
            train = self._remaining() ** 2 @ self._label_power() + self._train_floor()
        else:
            train = np.einsum("ti,ti->t", self.train_residual, self.train_residual) + self._train_floor()
        if self.temperature > 0:
            spread = self._spread()
            test, train = test + spread @ self.gains, train + spread @ self.curvatures
        fields = {
            "test_error": test + common,
            "train_error": np.maximum(train, 0.0) / self.count,
            "mean_predictor_error": cold + common,
        }
        if set(keep) - {"mode_means"}:
            fields |= {name: matrix for name, matrix in self._two_time().items() if name in keep}
        if "mode_means" in keep:
            fields["mode_means"] = self.residual / np.sqrt(self.model.spectrum.eigenvalues)
        return fields

    @abstractmethod
    def _spread(self) -> np.ndarray:
        """Return the thermal variance of each direction that is averaged exactly, with a row per time."""

    @abstractmethod
    def _propagate(self, weights: np.ndarray) -> np.ndarray:
        """Return the response and the thermal covariance of the directions, indexed [which, t, s, column].

        Directions are summed with each column of `weights`.
        """

    def _follow_forces(self, relaxed: np.ndarray) -> None:
        """Set the residuals of a path without noise."""
        _, curvatures, loads, _ = self.directions
        # A row per output and test direction: the response to one unit of relaxation of each direction.
        pull = (self.image * (loads.T * -np.sqrt(curvatures))[:, None]).reshape(self.data.target.size, -1)
        self.relaxed = relaxed
        self.cold_residual = self.residual = relaxed[:, :-1] @ pull.T
        self.residual += self.data.target.T.ravel()
        self.cold_error = np.vecdot(self.cold_residual, self.cold_residual)

    def _remaining(self) -> np.ndarray:
        """Return the share of the labels along each direction that is not yet fitted."""
        remaining = self.relaxed * -self.curvatures
        remaining += 1
        return remaining

    def _label_power(self) -> np.ndarray:
        """Return the mean square of the labels along each direction."""
        return np.append(np.sum(self.directions.loads**2, axis=1) + self.noise, 0.0)

    def _train_floor(self) -> float:
        return self.directions.unfit + self.noise * (self.count - len(self.directions.curvatures))

    def _two_time(self) -> dict[str, np.ndarray]:
        kernels, thermal = self._propagate(np.stack([self.gains, self.curvatures / self.count], axis=1))
        fitted = self.relaxed[:, :-1] * np.sqrt(self.noise * self.curvatures * self.gains)[:-1]
        misfit = (
            self._remaining() * np.sqrt(self._label_power()) if self.train_residual is None else self.train_residual
        )
        return {
            "correlation": self.residual @ self.residual.T + fitted @ fitted.T + self.data.floor + thermal[..., 0],
            "noise": (misfit @ misfit.T + self._train_floor()) / self.count + thermal[..., 1],
            "response": -kernels[..., 0],
            "memory": -kernels[..., 1] / (self.model.samples if self.model.reduction == "mean" else 1.0),
        }
