"""What the theory of denoising returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.slices import blocks
from ..results import plots
from ..results.base import Result
from ..validation import as_real_array, check_finite, check_size
from .arguments import MOST_POINTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIELDS = ("mmse", "mmse_derivative", "information")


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
        parts = blocks(len(flat), self.model.points_at_once)
        rows = [
            np.hstack([self.model.density(flat[part], snr) for part in parts]) for snr in np.ravel(self.snr).tolist()
        ]
        return np.reshape(rows, np.shape(self.snr) + given.shape)[()]

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the mmse and the information, and return the axes."""
        ax, fields = plots.axes_or_new(ax), self._fields()
        for name, linestyle in (("mmse", "-"), ("information", "--")):
            plots.draw_line(ax, self.snr, fields[name], **plots.styled_part(style, name, linestyle=linestyle))
        return plots.finish_log_axes(ax, self.axis, "mmse and information")

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {name: np.asarray(getattr(self, name), dtype=float)[()] for name in FIELDS}
