"""The signal S = Wᵀ diag(v) W/√(kd) of symmetric denoising, reduced to the form that the kernels take."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError
from ..models.readouts import Atoms, Law

LOW_RANK = "a small width or a rare large readout may give the signal too low a rank for double precision"


class UnitAtoms(NamedTuple):
    """The nonzero atoms of a law, rescaled to E v² = 1. Units with v = 0 add nothing to S."""

    values: np.ndarray
    probabilities: np.ndarray
    mean_square: float
    """Before the rescaling."""


@lru_cache(maxsize=32)
def unit_atoms(law: Atoms) -> UnitAtoms:
    """Return the atoms for the kernels."""
    largest = float(np.abs(law.values).max())
    values = law.values / largest
    mean_square = float(law.probabilities @ values**2)
    kept = law.probabilities * values**2 > 0
    return UnitAtoms(values[kept] / math.sqrt(mean_square), law.probabilities[kept], mean_square * largest * largest)


def degrees_of_freedom(width_ratio: float, law: Law) -> float:
    """Return C = lim snr · mmse = γ'(2 − γ'), where γ' = min(1, γ P(v ≠ 0)) is the rank of S over its size."""
    rank = min(1.0, width_ratio * (float(unit_atoms(law).probabilities.sum()) if isinstance(law, Atoms) else 1.0))
    return rank * (2 - rank)


def check_converged(curve: np.ndarray, snrs: np.ndarray) -> np.ndarray:
    """Return a kernel's rows, unless it has marked a point as failed."""
    if math.isnan(curve.sum()):
        snr = snrs[np.isnan(curve).any(axis=0)][0]
        raise ConvergenceError(f"the spectral integrals did not reach their tolerance at snr {snr:g}; {LOW_RANK}")
    return curve
