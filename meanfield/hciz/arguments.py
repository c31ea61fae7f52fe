"""The limits of the denoisers, and checks of their arguments."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..models.readouts import Atoms, Law
from ..validation import check_axis, check_between, check_count
from .prior import unit_atoms

MOST_POINTS = 1_000_000
MOST_DIGITS = 100
LARGEST_SNR = 1e18
LARGEST_RATIO = 1e4


def check_ratio(name: str, value: Any) -> float:
    """Return a ratio of two sizes."""
    return check_between(name, value, 1 / LARGEST_RATIO, LARGEST_RATIO)


def signal_power(law: Law) -> float:
    """Return E v²."""
    power = unit_atoms(law).mean_square if isinstance(law, Atoms) else 1.0
    if not 1e-100 <= power <= 1e100:
        raise ValueError(f"readouts must have a mean square between 1e-100 and 1e100, got {power:g}")
    return power


def check_snr(snr: ArrayLike, power: float = 1.0) -> np.ndarray:
    """Return an array of 0 or 1 dimensions, for a signal with E v² = `power`."""
    if type(snr) is float and 0 <= snr <= LARGEST_SNR / power:
        return np.array(snr)  # the checks below would cost as much as the answer
    snrs = check_axis("snr", snr, most=MOST_POINTS)
    if snrs.max() > LARGEST_SNR / power:
        raise ValueError(f"snr must be at most {LARGEST_SNR / power:g}, got {snrs.max():g}")
    return snrs


def check_digits(digits: Any) -> int:
    """Return a number of significant digits."""
    return check_count("digits", digits, most=MOST_DIGITS)
