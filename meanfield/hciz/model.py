"""The two denoising models, and the spectra of their observations."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..models.readouts import Atoms, readout_law
from .arguments import signal_power
from .prior import check_converged
from .product import singular_density, wide_ratios
from .spectrum import density_and_hilbert


@dataclass(frozen=True)
class SymmetricModel:
    """Y = √snr · Wᵀ diag(v) W/√(kd) + Z."""

    width_ratio: float
    readouts: str | Atoms

    @property
    def points_at_once(self) -> float:
        """How many values of the density make a short call."""
        law = readout_law(self.readouts)
        return 1e5 / (len(law.values) + 2) if isinstance(law, Atoms) else 1e4

    def density(self, points: np.ndarray, snr: float) -> np.ndarray:
        """Return the density of the eigenvalues of Y."""
        law = readout_law(self.readouts)
        centered = points - math.sqrt(snr * self.width_ratio) * law.mean
        return density_and_hilbert(centered, snr * signal_power(law), self.width_ratio, law)[0]


@dataclass(frozen=True)
class RectangularModel:
    """Y = √snr · UV/√k + Z."""

    aspect_ratio: float
    width_ratio: float
    points_at_once: ClassVar = 1e5

    def wide_ratios(self) -> tuple[float, float]:
        """Return the two ratios of Y or its transpose, whichever is the wider."""
        return wide_ratios(self.aspect_ratio, self.width_ratio)

    def density(self, points: np.ndarray, snr: float) -> np.ndarray:
        """Return the density of the min(p, d) singular values of Y/√d."""
        unit = math.sqrt(max(self.aspect_ratio, 1.0))
        density = singular_density(points / unit, snr, *self.wide_ratios()) / unit
        check_converged(density[:, None], np.array([snr]))
        return density
