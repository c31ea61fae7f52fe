"""The Bayes-optimal estimate of a symmetric signal from one noisy matrix."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..models.readouts import Atoms, Law, readout_law
from ..numerics.interruptible import decomposition_work, patiently
from ..validation import as_square_matrix, check_finite, check_number, symmetrized
from .arguments import check_ratio, check_snr, signal_power
from .spectrum import density_and_hilbert

MOST_ROWS = 20_000
# Below this snr the linear estimate is exact to rounding, which the full one would magnify by snr^(−1/2).
_LINEAR_SNR = 1e-11


def denoise(Y: ArrayLike, snr: float, width_ratio: float, readouts: str | Atoms = "ones") -> np.ndarray:
    """Estimate S from Y = √snr · S + Z, in the model of `symmetric`.

    The estimate keeps the eigenvectors of Y and maps each eigenvalue to ::

        (λ − 2 Re G(λ)) / √snr

    where G is the Stieltjes transform of the limiting spectrum of Y. For large matrices it is the posterior mean, and
    its error ‖S − estimate‖²/d is `symmetric(...).mmse`.

    Parameters
    ----------
    Y : array_like
        Real and symmetric, d × d, scaled so that the noise Z alone has its spectrum on [−2, 2].
    snr : float
    width_ratio : float
    readouts : str or Atoms
        As in `symmetric`.

    Returns
    -------
    ndarray
        Symmetric, d × d, in double precision.

    Notes
    -----
    A finite matrix has eigenvalues a little outside the limiting support, where the formula has an infinite slope.
    There, the difference from the best linear estimate is held at its value at the edge, and interpolated across gaps.

    Examples
    --------
    >>> import numpy as np
    >>> import meanfield as mf
    >>> rng = np.random.default_rng(0)
    >>> W, Z = rng.normal(size=(200, 400)), rng.normal(size=(400, 400))
    >>> S = W.T @ W / np.sqrt(200 * 400)
    >>> estimate = mf.hciz.denoise(S + (Z + Z.T) / np.sqrt(2 * 400), snr=1, width_ratio=0.5)
    >>> print(f"{np.sum((estimate - S) ** 2) / 400:.2f} {mf.hciz.symmetric(1, 0.5).mmse:.2f}")
    0.40 0.40
    """
    law, width_ratio = readout_law(readouts), check_ratio("width_ratio", width_ratio)
    snr = float(check_snr(check_number("snr", snr), signal_power(law)))
    given = as_square_matrix("Y", Y, MOST_ROWS)
    return patiently(decomposition_work(given.shape), partial(_estimate, given, snr, width_ratio, law))


def _estimate(given: np.ndarray, snr: float, width_ratio: float, law: Law) -> np.ndarray:
    (eigenvalues, vectors), power = np.linalg.eigh(_check_symmetric(given)), signal_power(law)
    mean, unit_snr = math.sqrt(width_ratio) * law.mean, snr * power
    centered = eigenvalues - math.sqrt(snr) * mean
    estimates = mean + math.sqrt(snr) * power / (1 + unit_snr) * centered
    if unit_snr > _LINEAR_SNR:
        _, hilbert, (edges, edge_hilbert) = density_and_hilbert(centered, unit_snr, width_ratio, law)
        beyond = np.interp(centered, edges, 2 * edge_hilbert - edges / (1 + unit_snr))
        inside = (np.searchsorted(edges, centered) % 2 == 1) & ~np.isin(centered, edges)
        estimates -= np.where(inside, 2 * hilbert - centered / (1 + unit_snr), beyond) / math.sqrt(snr)
    estimate = (vectors * estimates) @ vectors.T
    return estimate / 2 + estimate.T / 2


def _check_symmetric(given: np.ndarray) -> np.ndarray:
    matrix = check_finite("Y", given)
    largest = np.abs(matrix).max()
    if largest > 1e100:
        raise ValueError(f"Y must have entries below 1e100, got {largest:g}")
    # Allow for the rounding of a product, in the precision that it was computed in.
    rounding = np.finfo(given.dtype if given.dtype.kind == "f" and given.itemsize < 8 else float).eps ** (2 / 3)
    return symmetrized("Y", matrix, rounding * largest)
