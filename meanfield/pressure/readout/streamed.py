"""The readout of gradients that arrive row by row."""

import math

import numpy as np

from ...numerics.jit import summing_kernel
from .moments import Readout, from_sums, members_of, not_finite

_ENTRIES_PER_CALL = 100_000_000  # keeps Ctrl-C prompt
_LEAST_SQUARE, _MOST_SQUARE = 1e-250, 1e250


class RowSums:
    """Running sums over the probes of each class.

    A class's sums are folded away with its last probe, so probes that come class by class need the memory of one.
    """

    def __init__(self, name: str, classes: np.ndarray, coordinates: int) -> None:
        self.coordinates = coordinates
        self._name, self._classes = name, classes
        self._awaited = np.bincount(classes)
        self._concentration = np.zeros(len(classes))
        self._squares = np.zeros((len(self._awaited) + 1, 2))
        self._open: dict[int, np.ndarray] = {}
        self._spare: list[np.ndarray] = []
        self._all = np.zeros((2, coordinates))

    def add(self, block: np.ndarray, probes: np.ndarray) -> None:
        """Take in the gradients of these probes, a row each. A C-ordered float32 or float64 block is not copied."""
        block = np.ascontiguousarray(block, np.float32 if block.dtype == np.float32 else np.float64)
        step = max(_ENTRIES_PER_CALL // self.coordinates, 1)
        for rows in members_of(self._classes[probes]):
            label = self._classes[probes[rows[0]]]
            if label not in self._open:
                self._open[label] = self._spare.pop() if self._spare else np.zeros_like(self._all)
            for start in range(0, len(rows), step):
                part = rows[start : start + step]
                self._add_rows(block, part, probes[part], self._open[label])
            self._awaited[label] -= len(rows)
            if self._awaited[label] == 0:
                self._spare.append(self._open.pop(label))
                _fold(self._spare[-1], self._all, self._squares[label])

    def readout(self) -> Readout:
        """Return the readout, once every probe has been added."""
        self._squares[-1] = np.vecdot(self._all, self._all)
        return from_sums(self.coordinates, self._classes, self._concentration, self._squares)

    def _add_rows(self, block: np.ndarray, rows: np.ndarray, probes: np.ndarray, sums: np.ndarray) -> None:
        frozen = block.view()
        frozen.flags.writeable = False  # one compiled signature for writable and read-only input
        concentration = np.zeros(len(rows))
        skipped = _accumulate(frozen, rows, sums, concentration)
        self._concentration[probes] = concentration
        for place in np.flatnonzero(concentration == 0) if skipped else ():
            row = block[rows[place]]
            largest = np.abs(row).max()
            if not np.isfinite(largest):
                raise not_finite(self._name, probes[place])
            if largest > 0:
                self._add_rows(row[None] / largest, np.zeros(1, np.intp), probes[place : place + 1], sums)


@summing_kernel
def _accumulate(block: np.ndarray, rows: np.ndarray, sums: np.ndarray, concentration: np.ndarray) -> int:
    """Add |g|/‖g‖₁ and g/‖g‖₂ of the rows to `sums`. Skip and count those whose squares are 0 or out of range.

    Four rows go together: they are still in the cache for the second pass, and share its traffic to the sums.
    """
    allocation, direction, weights, skipped = sums[0], sums[1], np.empty((4, 2)), 0
    last = len(rows) - 1
    for first in range(0, len(rows), 4):
        a, b = block[rows[first]], block[rows[min(first + 1, last)]]
        c, d = block[rows[min(first + 2, last)]], block[rows[min(first + 3, last)]]
        size_a = size_b = size_c = size_d = square_a = square_b = square_c = square_d = 0.0
        for j in range(len(a)):
            w, x, y, z = np.float64(a[j]), np.float64(b[j]), np.float64(c[j]), np.float64(d[j])
            size_a, size_b, size_c, size_d = size_a + abs(w), size_b + abs(x), size_c + abs(y), size_d + abs(z)
            square_a, square_b = square_a + w * w, square_b + x * x
            square_c, square_d = square_c + y * y, square_d + z * z
        sizes, squares = (size_a, size_b, size_c, size_d), (square_a, square_b, square_c, square_d)
        for k in range(4):
            weights[k, 0] = weights[k, 1] = 0.0
            if first + k > last:
                continue
            if _LEAST_SQUARE < squares[k] < _MOST_SQUARE:
                weights[k, 0], weights[k, 1] = 1 / sizes[k], 1 / math.sqrt(squares[k])
                concentration[first + k] = squares[k] / sizes[k] ** 2
            else:
                skipped += 1
        p, q, r, s = weights[0, 0], weights[1, 0], weights[2, 0], weights[3, 0]
        e, f, g, h = weights[0, 1], weights[1, 1], weights[2, 1], weights[3, 1]
        for j in range(len(a)):
            w, x, y, z = np.float64(a[j]), np.float64(b[j]), np.float64(c[j]), np.float64(d[j])
            allocation[j] += p * abs(w) + q * abs(x) + r * abs(y) + s * abs(z)
            direction[j] += e * w + f * x + g * y + h * z
    return skipped


@summing_kernel
def _fold(sums: np.ndarray, everything: np.ndarray, squares: np.ndarray) -> None:
    """Note the squared lengths of a class's sums, move them to `everything` and leave zeros."""
    for kind in range(2):
        own, common, square = sums[kind], everything[kind], 0.0
        for j in range(len(own)):
            square += own[j] * own[j]
            common[j] += own[j]
            own[j] = 0.0
        squares[kind] = square
