"""A data set in the eigenbasis of its own rows, from a Gram matrix or from features."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.interruptible import decomposition_work, patiently
from ..validation import (
    as_real_array,
    as_square_matrix,
    check_between,
    check_entries,
    check_finite,
    check_size,
    symmetrized,
)

MOST_RANK = 20_000
MOST_ENTRIES = 1_000_000_000
LARGEST_FEATURE = 1e90
_DOUBLE, _SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)


class Dataset(NamedTuple):
    """M rows, rotated so that ``features.T @ features / M`` is ``diag(eigenvalues)``, largest first."""

    features: np.ndarray
    targets: np.ndarray
    eigenvalues: np.ndarray
    power: np.ndarray
    residual: float
    rounding: np.ndarray
    """For each column of `features`, the norm of the error that it may carry from rounding in the input."""


def precision_of(array: np.ndarray) -> float:
    """Return the relative spacing of an array's numbers, and never less than that of float64."""
    return max(float(np.finfo(array.dtype).eps), _DOUBLE) if array.dtype.kind == "f" else _DOUBLE


def decompose_kernel(gram: ArrayLike, targets: ArrayLike) -> Dataset:
    """Diagonalize a Gram matrix, dropping the modes that its rounding errors could have made."""
    given = as_square_matrix("gram", gram, MOST_RANK)
    labels = _check_targets(targets, len(given), "gram")
    return patiently(decomposition_work(given.shape), partial(_diagonalize, given, labels))


def _diagonalize(given: np.ndarray, labels: np.ndarray) -> Dataset:
    matrix = check_finite("gram", given)
    unit = _largest_entry("gram", matrix, LARGEST_FEATURE**2)
    precision = precision_of(given)
    with np.errstate(over="ignore"):  # a float64 copy of a float32 matrix still carries float32 errors
        coarsest = max(precision, _SINGLE if (matrix.astype(np.float32) == matrix).all() else 0.0)
    matrix = symmetrized("gram", matrix, unit * math.sqrt(coarsest))
    matrix /= unit
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1], vectors[:, ::-1]

    solver_noise = 4 * math.sqrt(len(matrix)) * _DOUBLE * values[0]
    # Entry (i, j) is uncertain by precision * sqrt(K_ii K_jj), so each mode is judged by the rows that it uses.
    diagonal = np.abs(matrix.diagonal())
    sizes = np.sqrt(diagonal.sum() * np.einsum("ik,ik,i->k", vectors, vectors, diagonal))
    if (negative := values < -(64 * coarsest * sizes + solver_noise)).any():
        raise ValueError(
            f"gram must be positive semi-definite, but has the negative eigenvalue {values[negative][-1] * unit:.6g} "
            f"(the largest is {values[0] * unit:.6g})"
        )
    noise = np.maximum(precision * sizes + solver_noise, -4 * values[-1])  # negative eigenvalues show the real noise
    kept = values > noise
    singular = np.sqrt(values[kept]) * math.sqrt(unit)
    return _project(vectors[:, kept], singular, singular * (noise[kept] / values[kept]), labels)


def decompose_features(X: ArrayLike, targets: ArrayLike) -> Dataset:
    """Take the SVD of features, dropping the modes that their rounding errors could have made."""
    given = as_real_array("X", X, (2,))
    check_size("the number of entries of X", given.size, MOST_ENTRIES)
    check_size("the shorter side of X", min(given.shape), MOST_RANK)
    labels = _check_targets(targets, len(given), "X")
    return patiently(decomposition_work(given.shape), partial(_factorize, given, labels))


def _factorize(given: np.ndarray, labels: np.ndarray) -> Dataset:
    matrix = check_finite("X", given)
    unit = _largest_entry("X", matrix, LARGEST_FEATURE)
    matrix /= unit
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    # Each mode is judged by the rows and columns it uses, so that a column in small units survives.
    matrix *= matrix
    size_squared = np.einsum("kj,kj,j->k", right, right, matrix.sum(axis=0))
    size_squared += np.einsum("ik,ik,i->k", left, left, matrix.sum(axis=1))
    solver_noise = 4 * math.sqrt(max(matrix.shape)) * _DOUBLE * singular[0]
    entry_noise = precision_of(given) * np.sqrt(size_squared)
    kept = singular > 4 * entry_noise + solver_noise
    return _project(left[:, kept], singular[kept] * unit, (entry_noise[kept] + solver_noise) * unit, labels)


def _check_targets(targets: ArrayLike, rows: int, partner: str) -> np.ndarray:
    labels = as_real_array("targets", targets, (1, 2))
    if len(labels) != rows:
        raise ValueError(f"targets must have one row per row of {partner}: got {len(labels)} for {rows} rows")
    labels = check_finite("targets", labels)
    check_entries("targets", labels, np.abs(labels) <= LARGEST_FEATURE, f"at most {LARGEST_FEATURE:g} in size")
    return labels.reshape(rows, -1)


def _largest_entry(name: str, matrix: np.ndarray, most: float) -> float:
    largest = max(matrix.max(), -matrix.min())
    if largest == 0:
        raise ValueError(f"{name} must not be all zeros")
    return check_between(f"the largest entry of {name}", largest, 1 / most, most)


def _project(vectors: np.ndarray, singular: np.ndarray, rounding: np.ndarray, targets: np.ndarray) -> Dataset:
    rows = len(targets)
    loads = vectors.T @ targets
    residual = float(np.sum((targets - vectors @ loads) ** 2))
    if len(singular) == rows or residual <= rows * (16 * _DOUBLE) ** 2 * np.sum(targets**2):
        residual = 0.0
    return Dataset(
        np.ascontiguousarray(vectors * singular),
        targets,
        singular**2 / rows,
        loads**2 / rows,
        residual / rows,
        rounding,
    )
