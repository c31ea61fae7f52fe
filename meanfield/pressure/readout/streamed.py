"""The readout of gradients that arrive row by row."""

import math
from itertools import pairwise

import numpy as np

from ...numerics.jit import summing_kernel
from ...numerics.slices import blocks
from .moments import Readout, from_sums, not_finite

_ENTRIES_PER_CALL = 100_000_000  # keeps Ctrl-C prompt
_ROWS_PER_CALL = _SUMS_IN_CACHE = 65_536
_LEAST_SQUARE, _MOST_SQUARE = 1e-250, 1e250


class RowSums:
    """Running sums over the probes of each class.

    If the sums of all classes fit in the cache, rows are read in their own order. Otherwise they are read class by
    class, and a class's sums are folded away with its last probe, so probes that come in that order need those of one.
    """

    def __init__(self, name: str, classes: np.ndarray, coordinates: int) -> None:
        self.coordinates = coordinates
        self._name, self._classes = name, classes.astype(np.int32, copy=False)
        self._concentration = np.zeros(len(classes))
        count = int(classes.max()) + 1
        self._squares = np.zeros((count + 1, 2))
        self._table = np.zeros((count, 2, coordinates)) if 2 * count * coordinates <= _SUMS_IN_CACHE else None
        if self._table is None:
            self._awaited, self._all = np.bincount(classes), np.zeros((2, coordinates))
        self._open: dict[int, np.ndarray] = {}
        self._spare: list[np.ndarray] = []

    def add(self, block: np.ndarray, probes: np.ndarray) -> None:
        """Take in the gradients of these probes, a row each. A C-ordered float32 or float64 block is not copied."""
        block = np.ascontiguousarray(block, np.float32 if block.dtype == np.float32 else np.float64).view()
        block.flags.writeable = False  # one compiled signature for writable and read-only input
        if self._table is not None:
            self._add_rows(block, probes, None, self._table)
            return
        for rows in _members_of(self._classes[probes]):
            label = self._classes[probes[rows[0]]]
            if label not in self._open:
                self._open[label] = self._spare.pop() if self._spare else np.zeros_like(self._all)
            self._add_rows(block, probes, rows, self._open[label][None])
            self._awaited[label] -= len(rows)
            if self._awaited[label] == 0:
                self._spare.append(self._open.pop(label))
                _fold(self._spare[-1], self._all, self._squares[label])

    def readout(self) -> Readout:
        """Return the readout, once every probe has been added."""
        if self._table is not None:
            self._squares[:-1], self._all = np.vecdot(self._table, self._table), self._table.sum(axis=0)
        self._squares[-1] = np.vecdot(self._all, self._all)
        return from_sums(self.coordinates, self._classes, self._concentration, self._squares)

    def _add_rows(self, block: np.ndarray, probes: np.ndarray, rows: np.ndarray | None, table: np.ndarray) -> None:
        """Add some rows, or all, to a table with the sums of their one class or of every class."""
        step = min(_ENTRIES_PER_CALL // self.coordinates, _ROWS_PER_CALL)
        for part in blocks(len(block if rows is None else rows), step):
            chosen = np.arange(*part.indices(len(block))) if rows is None else rows[part]
            if not _accumulate(block, chosen, probes, self._classes, table, self._concentration):
                continue
            for row in chosen[self._concentration[probes[chosen]] == 0]:
                largest = np.abs(block[row]).max()
                if not np.isfinite(largest):
                    raise not_finite(self._name, probes[row])
                if largest > 0:
                    scaled = block[row][None] / largest
                    scaled.flags.writeable = False
                    self._add_rows(scaled, probes[row : row + 1], None, table)


def _members_of(classes: np.ndarray) -> list[np.ndarray]:
    """Return the positions of each class that occurs, in the order of the classes."""
    order = np.argsort(classes, kind="stable")
    edges = [0, *(np.flatnonzero(np.diff(classes[order])) + 1).tolist(), len(order)]
    return [order[start:stop] for start, stop in pairwise(edges)]


@summing_kernel
def _accumulate(
    block: np.ndarray,
    rows: np.ndarray,
    probes: np.ndarray,
    classes: np.ndarray,
    table: np.ndarray,
    concentration: np.ndarray,
) -> int:
    """Add |g|/‖g‖₁ and g/‖g‖₂ of the rows to `table`. Skip and count those whose squares are 0 or out of range.

    Rows wait until their class has four: those are still in the cache for the second pass, and share its traffic.
    """
    waiting, counts = np.zeros((len(table), 4), np.uintp), np.zeros(len(table), np.intp)
    weights, skipped = np.empty((4, 2)), 0
    for turn in range(len(rows) + len(table)):
        slot = turn - len(rows)  # the last turns take the rows that still wait
        if slot < 0:
            slot = classes[probes[rows[turn]]] if len(table) > 1 else 0
            waiting[slot, counts[slot]] = rows[turn]
            counts[slot] += 1
        count = counts[slot]
        if count < (4 if turn < len(rows) else 1):
            continue
        counts[slot] = 0
        a, b, c, d = (
            waiting[slot, 0],
            waiting[slot, min(1, count - 1)],
            waiting[slot, min(2, count - 1)],
            waiting[slot, count - 1],
        )
        size_a = size_b = size_c = size_d = square_a = square_b = square_c = square_d = 0.0
        for j in range(block.shape[1]):
            w, x = np.float64(block[a, j]), np.float64(block[b, j])
            y, z = np.float64(block[c, j]), np.float64(block[d, j])
            size_a, size_b, size_c, size_d = size_a + abs(w), size_b + abs(x), size_c + abs(y), size_d + abs(z)
            square_a, square_b = square_a + w * w, square_b + x * x
            square_c, square_d = square_c + y * y, square_d + z * z
        sizes, squares = (size_a, size_b, size_c, size_d), (square_a, square_b, square_c, square_d)
        for k in range(4):
            weights[k, 0] = weights[k, 1] = 0.0
            if k >= count:
                continue
            if _LEAST_SQUARE < squares[k] < _MOST_SQUARE:
                weights[k, 0], weights[k, 1] = 1 / sizes[k], 1 / math.sqrt(squares[k])
                concentration[probes[waiting[slot, k]]] = squares[k] / sizes[k] ** 2
            else:
                skipped += 1
        p, q, r, s = weights[0, 0], weights[1, 0], weights[2, 0], weights[3, 0]
        e, f, g, h = weights[0, 1], weights[1, 1], weights[2, 1], weights[3, 1]
        for j in range(block.shape[1]):
            w, x = np.float64(block[a, j]), np.float64(block[b, j])
            y, z = np.float64(block[c, j]), np.float64(block[d, j])
            table[slot, 0, j] += p * abs(w) + q * abs(x) + r * abs(y) + s * abs(z)
            table[slot, 1, j] += e * w + f * x + g * y + h * z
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
