"""The correction that turns training fields into leave-one-out fields."""

import numpy as np


class Onsager:
    """What each sample has added to its own field, for inputs whose covariance has eigenvalues σ_j.

    ::

        U_j ← U_j ((1 − rate · ridge) I − rate · σ_j A) + rate · G,        H = X W + Σ ω_j U_j

    ω_j is σ_j times its multiplicity over n, so isotropic inputs have σ = 1 and ω = d/n. Samples come last in arrays.
    """

    def __init__(self, eigenvalues: np.ndarray, weights: np.ndarray, units: int, samples: int) -> None:
        self._eigenvalues, self._weights = eigenvalues[:, None, None], weights
        self._identity, self._memory = np.eye(units), np.zeros((len(weights), units, samples))

    def correction(self) -> np.ndarray:
        """Return H − XW."""
        return np.dot(self._weights, self._memory.reshape(len(self._weights), -1)).reshape(self._memory.shape[1:])

    def advance(self, gradient: np.ndarray, mean_curvature: np.ndarray, rate: float, ridge: float) -> None:
        """Take one step, with G and A evaluated at the corrected fields."""
        decay = (1 - rate * ridge) * self._identity - rate * self._eigenvalues * mean_curvature
        self._memory = decay * self._memory if len(gradient) == 1 else decay @ self._memory
        self._memory += rate * gradient
