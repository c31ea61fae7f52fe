"""The singular directions of one training set, along which training decouples."""

from typing import NamedTuple

import numpy as np

from ...errors import ConvergenceError
from .draws import Draw

_EPS = float(np.finfo(float).eps)
# Relative to the largest curvature: what an eigendecomposition, and what an SVD, resolves to about 1e-6.
_EIGH_RESOLVES, _SVD_RESOLVES = 1e-10, 1e-22
_SVD_NOISE = 1e-26
_COLUMNS_AT_ONCE = 512


class Directions(NamedTuple):
    """features = U diag(√curvatures) vectorsᵀ, and the labels in the basis U."""

    vectors: np.ndarray
    curvatures: np.ndarray
    loads: np.ndarray
    unfit: float
    """The squared norm of the labels outside the span of U."""


def decompose(features: np.ndarray, labels: np.ndarray, slowest_rate: float, full_rank: bool) -> Directions:
    """Diagonalize the smaller Gram matrix, or take an SVD if training is sensitive to its rounding.

    Curvatures far below `slowest_rate`, the ridge plus the inverse of the last time, do not matter.
    """
    wide = features.shape[0] < features.shape[1]
    curvatures, vectors = np.linalg.eigh(features @ features.T if wide else features.T @ features)
    largest = curvatures[-1]
    if largest <= 0 or curvatures[0] + slowest_rate < _EIGH_RESOLVES * largest:
        return _decompose_precisely(features, labels, slowest_rate, full_rank)
    curvatures = np.maximum(curvatures, _EPS * largest)
    singular = np.sqrt(curvatures)
    if wide:
        return Directions(features.T @ vectors / singular, curvatures, vectors.T @ labels, 0.0)
    loads = vectors.T @ (features.T @ labels) / singular[:, None]
    if curvatures[0] > _EIGH_RESOLVES * largest:
        if len(labels) == len(loads):
            return Directions(vectors, curvatures, loads, 0.0)
        unfit = np.sum((labels - features @ (vectors @ (loads / singular[:, None]))) ** 2)
    else:  # errors in the smallest loads cancel against this difference
        unfit = np.sum(labels**2) - np.sum(loads**2)
    return Directions(vectors, curvatures, loads, float(unfit))


def _decompose_precisely(features: np.ndarray, labels: np.ndarray, slowest_rate: float, full_rank: bool) -> Directions:
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    curvatures = singular**2
    if full_rank and curvatures[-1] + slowest_rate < _SVD_RESOLVES * curvatures[0]:
        raise ConvergenceError(
            "the training set's eigenvalues span more than 22 decades, which double precision cannot resolve; "
            "use a larger ridge, shorter times or fewer samples"
        )
    rank = np.count_nonzero(curvatures > _SVD_NOISE * curvatures[0])
    loads = left[:, :rank].T @ labels
    unfit = float(np.sum((labels - left[:, :rank] @ loads) ** 2)) if rank < len(labels) else 0.0
    return Directions(right[:rank].T, curvatures[:rank], loads, unfit)


def free_gain(data: Draw, vectors: np.ndarray, gains: np.ndarray) -> float:
    """Return the probe's squared norm on the directions that no sample constrains."""
    size, rank = vectors.shape
    if rank == size:
        return 0.0
    gain = data.probe_size - float(gains.sum())
    if gain > 1e-8 * data.probe_size:
        return gain
    gain = 0.0  # the difference has lost its digits
    for first in range(0, size, _COLUMNS_AT_ONCE):
        block = vectors[first : first + _COLUMNS_AT_ONCE]
        gain += float(np.sum(data.probe(np.eye(size, len(block), -first) - vectors @ block.T) ** 2))
    return gain
