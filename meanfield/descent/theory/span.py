"""A growing orthonormal basis for functions on a set of weighted paths."""

import math

import numpy as np

from ..products import thin_product


class Span:
    """Holds functions in the precision of the weights, and their coordinates in double precision."""

    def __init__(self, weights: np.ndarray, capacity: int) -> None:
        self._weights, self._basis = weights, np.empty((capacity, len(weights)), weights.dtype)
        limits = np.finfo(weights.dtype)
        self._rounding, self._underflow = (300 * float(limits.eps)) ** 2, float(limits.tiny / limits.eps)
        self.size = 0

    def project(self, functions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates of each row, and its mean square."""
        weighted = np.multiply(functions, self._weights, dtype=self._weights.dtype)
        return thin_product(weighted, self._basis[: self.size].T).astype(float), np.vecdot(weighted, functions)

    def evaluate(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the functions that have these coordinates."""
        return thin_product(coordinates[:, : self.size].astype(self._basis.dtype), self._basis[: self.size])

    def include(self, functions: np.ndarray, known: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Extend the basis to hold functions whose `project` is given, and return their new coordinates."""
        first, rests = self.size, np.subtract(functions, self.evaluate(known), dtype=self._basis.dtype)
        coordinates = np.zeros((len(functions), first + len(functions)))
        coordinates[:, :first] = known
        for row, rest in enumerate(rests):
            if self.size > first:
                added = self._basis[first : self.size]
                coordinates[row, first : self.size] = along = added @ (rest * self._weights)
                rest -= along @ added
            square = (rest * self._weights) @ rest
            if square < 0.5 * squares[row]:  # cancellation has cost digits of orthogonality
                again = self.project(rest[None])[0]
                rest -= self.evaluate(again)[0]
                coordinates[row, : self.size] += again[0]
                square = (rest * self._weights) @ rest
            if square > self._rounding * squares[row] + self._underflow:
                coordinates[row, self.size] = norm = math.sqrt(square)
                self._basis[self.size] = rest / norm
                self.size += 1
        return coordinates[:, : self.size]
