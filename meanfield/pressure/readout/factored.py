"""The readout of gradients that are outer products, inputs ⊗ errors, without forming them."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise

import numpy as np

from .moments import Readout, from_sums, not_finite

Factors = tuple[np.ndarray, np.ndarray]
_PRODUCTS_PER_CALL = 4_000_000_000  # keeps Ctrl-C prompt


def factored_readout(name: str, parts: Sequence[Factors], classes: np.ndarray, coordinates: int) -> Readout:
    """Return the readout of gradients that consist of one outer product per part, and zeros up to `coordinates`."""
    order = np.argsort(classes, kind="stable")
    factors = [(_Factor(name, inputs, order), _Factor(name, errors, order)) for inputs, errors in parts]
    shape = len(factors), len(classes)
    sizes = np.reshape([a.size * b.size for a, b in factors], shape)
    powers = np.reshape([a.square * b.square for a, b in factors], shape)
    exponents = np.where(sizes > 0, np.reshape([a.exponent + b.exponent for a, b in factors], shape), -10_000)
    with np.errstate(under="ignore"):
        scales = np.exp2(exponents - exponents.max(axis=0, initial=-10_000))
        size, power = (scales * sizes).sum(axis=0), (scales**2 * powers).sum(axis=0)
        size, length = np.where(size > 0, size, np.inf), np.where(size > 0, np.sqrt(power), np.inf)
        edges = np.concatenate([[0], np.cumsum(np.bincount(classes))]).tolist()
        squares = np.zeros((len(edges), 2))
        for (a, b), scale in zip(factors, scales, strict=True):
            a, b = (a, b) if a.signed.shape[1] < b.signed.shape[1] else (b, a)
            squares[:, 0] += _squared_sums(a.unsigned * (scale / size)[:, None], b.unsigned, edges)
            squares[:, 1] += _squared_sums(a.signed * (scale / length)[:, None], b.signed, edges)
    return from_sums(coordinates, classes[order], power / size**2, squares)


class _Factor:
    """Rows in the order of their classes, each divided by a 2**exponent that keeps its square in range."""

    def __init__(self, name: str, rows: np.ndarray, order: np.ndarray) -> None:
        self.signed = rows[order].astype(float, copy=False)
        self.unsigned = np.abs(self.signed)
        largest = self.unsigned.max(axis=1)
        if not np.isfinite(largest).all():
            raise not_finite(name, order[~np.isfinite(largest)].min())
        exponent = np.frexp(largest)[1]
        self.exponent = np.where(np.abs(exponent) > 150, exponent, 0)  # other rows are safe as they are
        with np.errstate(under="ignore"):
            if self.exponent.any():
                self.signed = np.ldexp(self.signed, -self.exponent[:, None])
                self.unsigned = np.abs(self.signed)
            self.size, self.square = self.unsigned.sum(axis=1), np.vecdot(self.signed, self.signed)


def _squared_sums(a: np.ndarray, b: np.ndarray, edges: list[int]) -> list[float]:
    """Return |Σ a_i ⊗ b_i|² over each range of rows, and last over all rows."""
    return [_squared_sum(a[start:stop], b[start:stop]) for start, stop in (*pairwise(edges), (0, len(a)))]


def _squared_sum(a: np.ndarray, b: np.ndarray) -> float:
    """Go through the Gram matrices of the rows or through the sum itself, whichever is less work."""
    (rows, narrow), wide = a.shape, b.shape[1]
    if rows * (narrow + wide) < 2 * narrow * wide:
        step = max(math.isqrt(_PRODUCTS_PER_CALL // wide), 1)
        pairs = combinations_with_replacement([slice(i, i + step) for i in range(0, rows, step)], 2)
        return sum((1 if i == k else 2) * np.vdot(a[i] @ a[k].T, b[i] @ b[k].T) for i, k in pairs)
    step = max(_PRODUCTS_PER_CALL // (rows * narrow), 1)
    strips = (a.T @ b[:, j : j + step] for j in range(0, wide, step))
    return sum(np.vdot(strip, strip) for strip in strips)
