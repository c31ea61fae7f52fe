"""The spectrum of the inputs' covariance, as far as the correction needs it, from the training rows alone."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import nnls

_SMALLEST, _PROBES, _NODES, _CAP = 0.03, 30, 22, 1.5
_QUICK_FEATURES = 1200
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
        spectrum, vectors = np.linalg.eigh(inputs @ inputs.T / samples)
        loads = vectors**2 * np.maximum(spectrum, 0.0)
    else:
        gram = inputs.T @ inputs / samples
        # Only SciPy's works in single precision, and only NumPy's lets Ctrl-C through.
        is_quick = gram.dtype == np.float32 and features <= _QUICK_FEATURES
        spectrum, vectors = eigh(gram, driver="evd", check_finite=False) if is_quick else np.linalg.eigh(gram)
        rows = np.random.default_rng(0).permutation(samples)[:_MOST_ROWS] if samples > _MOST_ROWS else slice(None)
        loads = inputs[rows] @ vectors
        loads *= loads / samples
    if (top := float(spectrum[-1])) < _SMALLEST:  # every feature is constant
        return Nodes(np.zeros(1), np.zeros(1), 1.0)
    z = _log_spaced(10 * top, _PROBES)
    # The leverage is 1 − z (S + z)⁻¹_ii, without the null vector that centering leaves.
    resolvents = samples / (samples - 1) / np.add.outer(np.maximum(spectrum, 0.0), z)
    leverage = (loads @ resolvents.astype(loads.dtype)).astype(float)
    odds = np.sort(leverage / np.maximum(1 - leverage, 1e-16), axis=0)
    below, quarters = divmod(3 * (len(odds) - 1), 4)
    quartile = odds[below] + quarters / 4 * (odds[below + 1] - odds[below])
    # A few outlying rows would otherwise set the correction of all; with light tails the cap is never reached.
    capped = np.minimum(odds, _CAP * quartile)
    excess = np.maximum(z * capped.mean(axis=0), 1e-12)
    eigenvalues = np.append(0.0, _log_spaced(top, _NODES))
    design = 1 / (1 + eigenvalues / (z + excess)[:, None]) / excess[:, None]
    weights = nnls(design, np.ones(_PROBES), maxiter=1000)[0]
    return Nodes(eigenvalues[weights > 0], weights[weights > 0], top)


def _log_spaced(last: float, count: int) -> np.ndarray:
    return _SMALLEST * (last / _SMALLEST) ** (np.arange(count) / (count - 1))
