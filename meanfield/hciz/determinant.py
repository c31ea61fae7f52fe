"""The unitary spherical integral at finite size, by the Harish-Chandra determinant."""

import math
from itertools import accumulate
from typing import Any

import mpmath
import numpy as np
from mpmath import mp, mpf
from numpy.typing import ArrayLike

from ..errors import ConvergenceError
from ..validation import as_real_array, check_count, check_finite, check_size

MOST_EIGENVALUES = 200
MOST_DIGITS = 1000
_MOST_BITS = 2**16
_GUARD_BITS = 64


def log_integral(a: ArrayLike, b: ArrayLike, digits: int | None = None) -> Any:
    """Return ln E exp tr(A U B U†), for U drawn uniformly from the n × n unitary matrices.

    With Δ(a) = Π_{i<j} (a_j − a_i), the formula of Harish-Chandra, Itzykson and Zuber is ::

        E exp tr(A U B U†) = 1! 2! … (n − 1)! · det[exp(a_i b_j)] / (Δ(a) Δ(b))

    A repeated eigenvalue turns its rows or columns into derivatives. The determinant cancels heavily, so the working
    precision is raised until two evaluations at different precisions agree.

    Parameters
    ----------
    a, b : array_like
        The n eigenvalues of A and of B, in any order; n is at most 200. Each float is taken as exact.
    digits : int or None
        Up to 1000: return an mpmath number with this many correct digits.

    Returns
    -------
    float or mpmath.mpf

    Examples
    --------
    >>> import meanfield as mf
    >>> round(mf.hciz.log_integral([0, 1], [0, 1]), 12)  # ln(e − 1)
    0.541324854613
    """
    a, b = _check_eigenvalues("a", a), _check_eigenvalues("b", b)
    if len(a) != len(b):
        raise ValueError(f"a and b must have the same length, got {len(a)} and {len(b)}")
    wanted = 17 if digits is None else check_count("digits", digits, most=MOST_DIGITS) + 2
    value = _verified(a, b, math.ceil(wanted * math.log2(10)))
    with mp.workdps(wanted):
        return float(value) if digits is None else +value


def _check_eigenvalues(name: str, values: ArrayLike) -> np.ndarray:
    array = as_real_array(name, values, (1,))
    check_size(f"the length of {name}", len(array), MOST_EIGENVALUES)
    array = check_finite(name, array)
    if np.abs(array).max() > 1e100:
        raise ValueError(f"{name} must have entries below 1e100 in size")
    return np.sort(array)


def _verified(a: np.ndarray, b: np.ndarray, bits: int) -> mpf:
    if a[0] == a[-1] or b[0] == b[-1]:
        with mp.workprec(max(bits, 4400)):  # enough to add any doubles exactly, as the answer may be 0
            return mpmath.fsum(a.tolist()) * mpmath.fsum(b.tolist()) / len(a)
    precision = bits + _GUARD_BITS + 8 * len(a)
    while precision <= _MOST_BITS:
        with mp.workprec(precision):
            rough = _log_ratio(a, b)
        if rough is not None:
            with mp.workprec(precision + _GUARD_BITS):
                fine = _log_ratio(a, b)
                if fine and abs(fine - rough) <= mpmath.ldexp(abs(fine), -bits):
                    return fine
        precision *= 2
    raise ConvergenceError(f"the determinant cancels by more than {_MOST_BITS} bits; merge nearly equal eigenvalues")


def _log_ratio(a: np.ndarray, b: np.ndarray) -> mpf | None:
    """Evaluate the formula at the current precision, or return None if that is plainly too low.

    Every leading minor is itself such an integral times positive factors, so no pivot may be 0 or negative.
    """
    rows, columns = _with_orders(a), _with_orders(b)
    matrix, scale = _in_fixed_point(rows, columns)
    ratio = mpf(1)
    for k in range(len(a)):
        pivot = matrix[k, k]
        if pivot <= 0:
            return None
        shift = max(mp.prec, *(entry.bit_length() for entry in matrix[k, k:]))
        matrix[k + 1 :, k + 1 :] -= np.outer((matrix[k + 1 :, k] << shift) // pivot, matrix[k, k + 1 :]) >> shift
        gaps = [points[k][0] - value for points in (rows, columns) for value, _ in points[: k - points[k][1]]]
        ratio *= mpmath.ldexp(pivot * math.factorial(k), -mp.prec) / mpmath.fprod(gaps)
    return mpmath.log(ratio) + scale


def _in_fixed_point(rows: list[tuple[mpf, int]], columns: list[tuple[mpf, int]]) -> tuple[np.ndarray, mpf]:
    """Return the matrix as integers, which multiply far faster than mpmath's numbers, and the log of its scale.

    Rows and columns are scaled so that, of the exponentials, those on the diagonal are 1 and no other is larger.
    """
    a, b = ([value for value, _ in points] for points in (rows, columns))
    by_column = list(accumulate((a[k] * (b[k] - b[k - 1]) for k in range(1, len(a))), initial=mpf(0)))
    matrix = np.empty((len(a), len(a)), dtype=object)
    for i, j in np.ndindex(matrix.shape):
        entry = mpmath.exp(a[i] * (b[j] - b[i]) + (by_column[i] - by_column[j]))
        if rows[i][1] or columns[j][1]:
            entry *= _derivative(*rows[i], *columns[j])
        matrix[i, j] = int(mpmath.ldexp(entry, mp.prec))
    return matrix, mpmath.fdot(a, b)


def _with_orders(values: np.ndarray) -> list[tuple[mpf, int]]:
    """Pair each of the sorted values with the number of equal ones before it."""
    orders = np.arange(len(values)) - np.searchsorted(values, values)
    return [(mpf(value), order) for value, order in zip(values.tolist(), orders.tolist(), strict=True)]


def _derivative(a: mpf, row: int, b: mpf, column: int) -> mpf:
    """Return the coefficient of δ^row ε^column in exp((a + δ)(b + ε) − a b)."""
    shared, product = min(row, column), a * b
    total = mpf(0)
    for m in range(shared + 1):
        total = total * product + math.comb(row, m) * math.perm(column, m)
    powers = b ** (row - shared) * a ** (column - shared)
    return total * powers / (math.factorial(row) * math.factorial(column))
