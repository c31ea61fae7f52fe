"""The singular directions of one training set, along which training decouples."""

from typing import NamedTuple

import numpy as np

from ...errors import ConvergenceError
from ...numerics.slices import blocks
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


def decompose(data: Draw, labels: np.ndarray, slowest_rate: float, orthogonal: bool) -> Directions:
    """Diagonalize the smaller Gram matrix, or take an SVD if training is sensitive to its rounding.

    Curvatures far below `slowest_rate`, the ridge plus the inverse of the last time, do not matter. Their
    directions are `orthogonal` only on request.
    """
    features = data.features
    wide = features.shape[0] < features.shape[1]
    curvatures, vectors = np.linalg.eigh(features @ features.T if wide else features.T @ features)
    largest = curvatures[-1]
    resolved = _EIGH_RESOLVES * largest
    if data.rounding is not None:
        resolved = max(resolved, float(np.sum(data.rounding**2)))
    if largest <= 0 or curvatures[0] + (0.0 if orthogonal else slowest_rate) < resolved:
        return _decompose_precisely(data, labels, slowest_rate)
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


def _decompose_precisely(data: Draw, labels: np.ndarray, slowest_rate: float) -> Directions:
    left, singular, right = np.linalg.svd(data.features, full_matrices=False)
    curvatures = singular**2
    kept = curvatures > _SVD_NOISE * curvatures[0]
    if data.rounding is not None:
        # Repeated rows and rare features leave null directions, which rounding in the input has lifted.
        errors = right * data.rounding if data.rounding.ndim == 1 else right @ data.rounding.T
        kept &= curvatures + slowest_rate > np.sum(errors**2, axis=1)
    elif curvatures[-1] + slowest_rate < _SVD_RESOLVES * curvatures[0]:
        raise ConvergenceError(
            "the training set's eigenvalues span more than 22 decades, which double precision cannot resolve; "
            "use a larger ridge, shorter times or fewer samples"
        )
    left = left[:, kept]
    loads = left.T @ labels
    unfit = float(np.sum((labels - left @ loads) ** 2)) if len(loads) < len(labels) else 0.0
    return Directions(right[kept].T, curvatures[kept], loads, unfit)


def free_gain(data: Draw, vectors: np.ndarray, gains: np.ndarray) -> float:
    """Return the probe's squared norm on the directions that no sample constrains."""
    size, rank = vectors.shape
    if rank == size:
        return 0.0
    gain = data.probe_size - float(gains.sum())
    if gain > 1e-8 * data.probe_size:
        return gain
    gain = 0.0  # the difference has lost its digits
    for part in blocks(size, _COLUMNS_AT_ONCE):
        axes = np.eye(size, part.stop - part.start, -part.start)
        gain += float(np.sum(data.probe(axes - vectors @ vectors[part].T) ** 2))
    return gain
