"""The spectrum of the inputs' covariance, as far as the correction needs it, from the training rows alone."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ...numerics.interruptible import decomposed

_SMALLEST, _PROBES, _NODES, _CAP = 0.03, 30, 22, 1.5
_MOST_ROWS = 20_000  # these give the mean leverage to within a percent


class Nodes(NamedTuple):
    """Eigenvalues σ_j, each with ω_j = σ_j × multiplicity / n. Only smooth sums over them are well determined."""

    eigenvalues: np.ndarray
    weights: np.ndarray
    top: float
    """The largest eigenvalue of XᵀX/n."""


def deconvolve(inputs: np.ndarray) -> Nodes:
    """Undo the Marchenko–Pastur spreading of the spectrum of centered rows whose entries have mean square 1.

    With S = XXᵀ/n and r(z) the capped mean over rows of 1/[(S + z)⁻¹]_ii, non-negative least squares fits::

        r(z) − z = Σ_j ω_j / (1 + σ_j / r(z))
    """
    samples, features = inputs.shape
    if samples <= features:
        spectrum, vectors = decomposed(np.linalg.eigh, inputs @ inputs.T / samples)
        loads = vectors**2 * np.maximum(spectrum, 0.0)
    else:
        spectrum, vectors = decomposed(np.linalg.eigh, inputs.T @ inputs / samples)
        loads = inputs[np.random.default_rng(0).permutation(samples)[:_MOST_ROWS]] @ vectors
        loads *= loads / samples
    if (top := float(spectrum[-1])) < _SMALLEST:  # every feature is constant
        return Nodes(np.zeros(1), np.zeros(1), 1.0)
    z = np.geomspace(_SMALLEST, 10 * top, _PROBES)
    # The leverage is 1 − z (S + z)⁻¹_ii, without the null vector that centering leaves.
    leverage = loads @ (1 / np.add.outer(np.maximum(spectrum, 0.0), z)) * (samples / (samples - 1))
    odds = leverage / (1 - leverage)
    # A few outlying rows would otherwise set the correction of all; with light tails the cap is never reached.
    capped = np.minimum(odds, _CAP * np.quantile(odds, 0.75, axis=0))
    excess = np.maximum(z * capped.mean(axis=0), 1e-12)
    eigenvalues = np.append(0.0, np.geomspace(_SMALLEST, top, _NODES))
    design = 1 / (1 + eigenvalues / (z + excess)[:, None]) / excess[:, None]
    weights = nnls(design, np.ones(_PROBES), maxiter=1000)[0]
    return Nodes(eigenvalues[weights > 0], weights[weights > 0], top)
