"""Products with a large X Xᵀ, for vectors that change smoothly from step to step."""

import numpy as np

from ..products import thin_product

DIRECTIONS = 24


class Span:
    """For each class, orthonormal directions that span its recent vectors, with their products.

    Hundreds of steps stay within rounding of some twenty directions, and only a new direction needs a pass over X.
    """

    def __init__(self, inputs: np.ndarray, units: int, tolerance: float) -> None:
        self._inputs, self._tolerance, self._count = inputs, tolerance, 0
        self._directions, self._images = np.empty((2, units, DIRECTIONS, len(inputs)))

    def times_gram(self, vectors: np.ndarray) -> np.ndarray:
        """Return vectors @ X Xᵀ, after changing each by at most the tolerance times its length."""
        parts, squares = self._parts(vectors), np.vecdot(vectors, vectors)
        if (squares - np.vecdot(parts, parts) > self._tolerance**2 * squares).any():
            self._count %= DIRECTIONS
            rest = vectors
            for _ in range(2):  # the second projection removes the rounding of the first
                rest = rest - self._combine(self._parts(rest), self._directions)
            lengths = np.linalg.norm(rest, axis=1, keepdims=True)
            new = rest / np.where(lengths > 1e-13 * np.sqrt(squares)[:, None], lengths, np.inf)
            self._directions[:, self._count] = new
            self._images[:, self._count] = product(product(new, self._inputs), self._inputs.T)
            self._count += 1
            parts = self._parts(vectors)
        return self._combine(parts, self._images)

    def _parts(self, vectors: np.ndarray) -> np.ndarray:
        return (self._directions[:, : self._count] @ vectors[:, :, None])[:, :, 0]

    def _combine(self, parts: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (parts[:, None] @ rows[:, : self._count])[:, 0]


def product(rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return rows @ inputs in double precision, computed in that of the inputs."""
    return thin_product(rows.astype(inputs.dtype, copy=False), inputs).astype(float, copy=False)
