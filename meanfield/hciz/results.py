"""The two denoising models, and what their theory returns."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..models.readouts import Atoms, readout_law
from ..results import plots
from ..results.base import Result
from ..validation import as_real_array, check_finite, check_size
from .arguments import MOST_POINTS, signal_power
from .prior import check_converged
from .product import singular_density, wide_ratios
from .spectrum import density_and_hilbert

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIELDS = ("mmse", "mmse_derivative", "information")


@dataclass(frozen=True)
class SymmetricModel:
    """Y = √snr · Wᵀ diag(v) W/√(kd) + Z."""

    width_ratio: float
    readouts: str | Atoms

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

    def wide_ratios(self) -> tuple[float, float]:
        """Return the two ratios of Y or its transpose, whichever is the wider."""
        return wide_ratios(self.aspect_ratio, self.width_ratio)

    def density(self, points: np.ndarray, snr: float) -> np.ndarray:
        """Return the density of the min(p, d) singular values of Y/√d."""
        unit = math.sqrt(max(self.aspect_ratio, 1.0))
        density = singular_density(points / unit, snr, *self.wide_ratios()) / unit
        check_converged(density[:, None], np.array([snr]))
        return density


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Denoising(Result):
    """The Bayes-optimal error and the information of a denoising model, against snr.

    With `digits`, the three fields hold mpmath numbers. Files, datasets, plots and `density` are in double precision.
    """

    axis: str = "snr"
    snr: np.ndarray
    mmse: np.ndarray
    mmse_derivative: np.ndarray
    """d mmse / d snr."""
    information: np.ndarray
    """The mutual information of signal and observation in nats, over d² (symmetric) or pd (rectangular)."""
    digits: int | None

    def density(self, points: ArrayLike) -> np.ndarray:
        """Return the limiting spectral density of the observation, with shape ``snr.shape + points.shape``.

        It is that of the eigenvalues of a symmetric Y, or of the min(p, d) singular values of a rectangular Y/√d.

        Examples
        --------
        >>> import meanfield as mf
        >>> mf.hciz.symmetric(0, 0.5).density([0, 2]).round(6)  # the semicircle: 1/π at 0
        array([0.31831, 0.     ])
        """
        given = as_real_array("points", points, (0, 1))
        check_size("the number of points times the length of snr", given.size * np.size(self.snr), 10 * MOST_POINTS)
        flat = check_finite("points", given).ravel()
        rows = [self.model.density(flat, snr) for snr in np.ravel(self.snr).tolist()]
        return np.reshape(rows, np.shape(self.snr) + given.shape)[()]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the mmse and the information, and return the axes."""
        ax, fields = plots.axes_or_new(ax), self._fields()
        for name in ("mmse", "information"):
            plots.draw_line(ax, self.snr, fields[name], label=name)
        return plots.finish_log_axes(ax, self.axis, "mmse and information")

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {name: np.asarray(getattr(self, name), dtype=float)[()] for name in FIELDS}
