"""A network with one hidden layer, in units where E v² = 1 and the error of the linear fit is 1."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...hciz.table import denoiser_table, scalar_table
from ...models.readouts import Atoms, readout_law
from ..channels import Channel, make_channel
from ..model import MLP
from ..priors import correlated_prior, white_prior
from ..units import MOMENTS, Layer, Moments

SMALLEST_NOISE, LARGEST_NOISE = 1e-20, 1e12
VANISHING_NOISE = 1e-36
"""Stands in for no noise."""


class System(NamedTuple):
    """What the kernels need."""

    layer: Layer
    channel: Channel
    denoiser: np.ndarray
    width: float
    quadratic: float
    """μ₂²."""


class Theory(NamedTuple):
    """A `System`, with what is needed to speak of it in the network's own terms."""

    net: MLP
    system: System
    unit: float
    """The error of the linear fit. It is 0 for a linear activation, whose `system` is then a placeholder."""
    amplitudes: np.ndarray
    """The distinct |v|, ascending; for a continuous law, those at which overlaps are reported."""
    classes: np.ndarray | None
    """For atoms: a row of the positive v², ascending, and a row of their probabilities."""

    @property
    def class_count(self) -> int:
        """The number of positive amplitudes, or 0 for a continuum."""
        return 0 if self.classes is None else self.classes.shape[1]

    @property
    def atoms(self) -> np.ndarray:
        assert self.classes is not None
        return self.classes

    def universal_states(self, alphas: np.ndarray) -> np.ndarray:
        """Return a row for each α: the moments of Q = 0, then the overlap of each amplitude (one for a continuum)."""
        states = np.zeros((len(alphas), MOMENTS + max(self.class_count, 1)))
        states[:, :MOMENTS] = Moments(1.0, self.system.layer.nonlinear_variance, 0.0)
        return states

    def status(self, is_universal: bool) -> str:
        """Say how far the theory can be trusted."""
        if self.unit == 0 or (is_universal and self.universal_is_exact):
            return "exact"
        return "approximate" if self.system.quadratic else "conjectured exact"

    @property
    def universal_is_exact(self) -> bool:
        """Whether the labels depend only on a rotation-invariant matrix."""
        return self.unit == 0 or (self.system.layer.nonlinear_variance == 0 and self.net.weights == "gaussian")


@lru_cache(64)
def theory_of(net: MLP) -> Theory:
    """Rescale a network exactly, or raise if the theory does not cover it."""
    if len(net.width_ratios) != 1:
        raise ValueError(
            f"width_ratios must have one entry: the theory covers one hidden layer, not {len(net.width_ratios)}"
        )
    (width,), law, activation = net.width_ratios, readout_law(net.readouts), net.activation
    prior = white_prior(net.weights)
    if (spectrum := net.input_spectrum) is not None:
        if abs(spectrum.mean() - 1) > 1e-13:
            activation = activation.stretched(math.sqrt(spectrum.mean()))
        if np.ptp(spectrum) > 0:
            if activation.hermite(2)[2] != 0 or net.weights != "gaussian":
                raise ValueError(
                    "input_spectrum needs Gaussian weights and an activation with no quadratic part, such as an odd "
                    "one: no theory of correlated inputs is known otherwise"
                )
            prior = correlated_prior(spectrum / spectrum.mean())

    linear, quadratic = (law.mean_square * activation.hermite(2)[1:] ** 2).tolist()
    nonlinear = law.mean_square * activation.expansion.nonlinear_variance
    unit = quadratic / 2 + nonlinear
    variance = linear + unit + quadratic / 2 * width * law.mean**2 / law.mean_square
    if net.channel == "sign" and variance == 0:
        raise ValueError("activation must not be constant with the sign channel")
    scale = unit or 1.0
    if unit and net.noise_variance and not SMALLEST_NOISE <= net.noise_variance / unit <= LARGEST_NOISE:
        raise ValueError(
            f"noise_variance must be 0, or between {SMALLEST_NOISE * unit:g} and {LARGEST_NOISE * unit:g} for this "
            f"activation and these readouts; got {net.noise_variance:g}"
        )
    system = System(
        Layer(prior, activation.covariance, nonlinear / scale),
        make_channel(net.channel, net.noise_variance / scale or VANISHING_NOISE, variance / scale),
        denoiser_table(width, law) if quadratic else scalar_table(),
        width,
        quadratic / scale,
    )
    if not isinstance(law, Atoms):
        return Theory(net, system, unit, np.linspace(0, min(law.largest, 4.0), 81), None)
    # ±v share an overlap, also if rounding has made them differ.
    sizes = np.sort(np.abs(law.values))
    amplitudes = sizes[np.diff(sizes, prepend=-np.inf) > 1e-13 * sizes[-1]]
    masses = np.bincount(np.searchsorted(amplitudes, np.abs(law.values), "right") - 1, law.probabilities)
    classes = np.array([amplitudes**2 / (masses @ amplitudes**2), masses]).compress(amplitudes > 0, axis=1)
    return Theory(net, system, unit, amplitudes, classes)
