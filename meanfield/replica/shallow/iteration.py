"""The starts from which a network with several readout amplitudes is iterated."""

import numpy as np

from ...errors import ConvergenceError
from ..priors import LARGEST_LOG_FIELD
from .atoms import FLOOR, relax_all
from .system import Theory


def ordered_starts(theory: Theory) -> np.ndarray:
    """Return log fields with the j largest amplitudes at Q = 1 and the others at Q = 0, for j = 0, 1, …

    The last start has all of them halfway.
    """
    specialized = np.arange(theory.class_count) >= np.arange(theory.class_count, -1, -1)[:, None]
    return np.vstack([np.where(specialized, LARGEST_LOG_FIELD, FLOOR), np.zeros(theory.class_count)])


def iterate(theory: Theory, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the log fields at which iteration ends, indexed by α, start and amplitude."""
    ends = relax_all(theory.system, theory.atoms, alphas, starts)
    if (failed := np.isnan(ends).any(axis=(1, 2))).any():
        raise ConvergenceError(f"the saddle-point iteration did not converge at alpha = {alphas[failed][0]:g}")
    return ends
