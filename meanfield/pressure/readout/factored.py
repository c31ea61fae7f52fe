"""The readout of gradients that are outer products, inputs ⊗ errors, without forming them."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise

import numpy as np

from ...numerics.slices import blocks
from .moments import Readout, from_sums, not_finite

Factors = tuple[np.ndarray, np.ndarray]
_PRODUCTS_PER_CALL = 4_000_000_000  # keeps Ctrl-C prompt
_LEAST_SQUARE, _MOST_SQUARE = 1e-90, 1e90
_NO_EXPONENT = -10_000


def factored_readout(name: str, parts: Sequence[Factors], classes: np.ndarray, coordinates: int) -> Readout:
    """Return the readout of gradients that consist of one outer product per part, and zeros up to `coordinates`."""
    order, edges = classes.argsort(kind="stable"), [0, *np.bincount(classes).cumsum().tolist()]
    squares = np.zeros((len(edges), 2))
    with np.errstate(all="ignore"):
        factors = [[_Factor(name, rows, order) for rows in sorted(part, key=np.size)] for part in parts]
        shape = len(factors), len(classes)
        sizes = np.reshape([a.size * b.size for a, b in factors], shape)
        powers = np.reshape([a.square * b.square for a, b in factors], shape)
        exponents = np.reshape([a.exponent + b.exponent for a, b in factors], shape)
        scales = np.exp2(exponents - exponents.max(axis=0, initial=2 * _NO_EXPONENT))
        size, power = (scales * sizes).sum(axis=0), (scales**2 * powers).sum(axis=0)
        norms = np.where(size > 0, [size, np.sqrt(power)], np.inf)
        for (a, b), scale in zip(factors, scales, strict=True):
            a.rows *= (scale / norms)[:, :, None]
            squares += _squared_sums(a.rows, b.rows, edges)
    return from_sums(coordinates, classes[order], power / norms[0] ** 2, squares)


class _Factor:
    """|rows| and rows in the order of their classes, each divided by a 2**exponent that keeps its square in range."""

    def __init__(self, name: str, rows: np.ndarray, order: np.ndarray) -> None:
        unsigned, signed = self.rows = np.empty((2, *rows.shape))
        signed[:] = rows[order]
        self.square, self.exponent = np.vecdot(signed, signed), np.zeros(len(rows), int)
        if not _LEAST_SQUARE < self.square.min() <= self.square.max() < _MOST_SQUARE:
            unsafe = np.flatnonzero(~((self.square > _LEAST_SQUARE) & (self.square < _MOST_SQUARE)))
            largest = np.abs(signed[unsafe]).max(axis=1)
            if not np.isfinite(largest).all():
                raise not_finite(name, order[unsafe[~np.isfinite(largest)]].min())
            self.exponent[unsafe] = exponent = np.where(largest > 0, np.frexp(largest)[1], _NO_EXPONENT)
            signed[unsafe] = scaled = np.ldexp(signed[unsafe], -exponent[:, None])
            self.square[unsafe] = np.vecdot(scaled, scaled)
        self.size = np.abs(signed, out=unsigned) @ np.ones(rows.shape[1])


def _squared_sums(a: np.ndarray, b: np.ndarray, edges: list[int]) -> np.ndarray:
    """Return |Σ a_i ⊗ b_i|², unsigned and signed, over each range of rows and last over all rows."""
    (_, rows, narrow), wide = a.shape, b.shape[2]
    ranges = [slice(*ends) for ends in pairwise(edges)]
    # A class costs about as much as four more rows.
    if (rows + 4 * len(ranges)) * narrow * wide > min(0.7 * rows**2 * (narrow + wide), _PRODUCTS_PER_CALL):
        ranges.append(slice(None))
        return np.array([[_squared_sum(a[kind, some], b[kind, some]) for kind in (0, 1)] for some in ranges])
    squares, (own, common) = np.empty((len(edges), 2)), np.zeros((2, 2, narrow * wide))
    for label, some in enumerate(ranges):
        np.matmul(a[:, some].mT, b[:, some], out=own.reshape(2, narrow, wide))
        squares[label] = np.vecdot(own, own)
        common += own
    squares[-1] = np.vecdot(common, common)
    return squares


def _squared_sum(a: np.ndarray, b: np.ndarray) -> float:
    """Go through the Gram matrices of the rows or through the sum itself, whichever is less work."""
    (rows, narrow), wide = a.shape, b.shape[1]
    if rows * (narrow + wide) < 2 * narrow * wide:
        pairs = combinations_with_replacement(blocks(rows, math.isqrt(_PRODUCTS_PER_CALL // wide)), 2)
        return sum((1 if i == k else 2) * np.vdot(a[i] @ a[k].T, b[i] @ b[k].T) for i, k in pairs)
    strips = (a.T @ b[:, columns] for columns in blocks(wide, _PRODUCTS_PER_CALL // (rows * narrow)))
    return sum(np.vdot(strip, strip) for strip in strips)
