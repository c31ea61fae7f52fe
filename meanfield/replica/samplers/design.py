"""A network at one input dimension, in units where inputs, readouts and each layer's output have mean square 1."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from ...models.activation import Activation
from ...models.readouts import UNIFORM, Atoms, Law, group_by_amplitude, readout_law
from ..model import MLP
from .units import Unit, make_unit

_LEAST_SINGLE_NOISE = 1e-5
"""Below this share of the output's variance, rounding in single precision would show in the energy."""


class Layer(NamedTuple):
    """One hidden layer, whose pre-activations have variance 1."""

    unit: Unit
    linear: float
    """μ₁."""
    quadratic: float
    """μ₂."""
    parity: int
    """Of the part of degree two and higher: 1 if even, −1 if odd, else 0."""
    has_jump: bool


class Design(NamedTuple):
    """All that a run needs, as plain numbers that can be hashed and sent to a worker."""

    sizes: tuple[int, ...]
    """d, then the width of each hidden layer."""
    layers: tuple[Layer, ...]
    readouts: np.ndarray
    amplitudes: np.ndarray
    """The distinct |v| of the law that the readouts stand for, in the network's own units."""
    classes: np.ndarray
    """The place of each readout among the amplitudes."""
    spectrum: np.ndarray
    noise: float
    probit: Unit | None
    """For the sign channel, −ln Φ."""
    is_binary: bool
    error_unit: float
    """Turns squared outputs into the network's own units."""
    readout_power: float
    """E v², in the network's own units."""
    dtype: Any


def whole_part(size: float) -> int:
    """Round down, but not for a rounding error as in 0.29 · 100."""
    return math.floor(size * (1 + 1e-12))


def layer_sizes(net: MLP, dim: int) -> tuple[int, ...]:
    """Return d, and each ⌊γ d⌋."""
    sizes = (dim, *(whole_part(ratio * dim) for ratio in net.width_ratios))
    if min(sizes) < 1:
        least = math.ceil(1 / min(net.width_ratios) - 1e-9)
        raise ValueError(f"dim must be at least {least}, so that every hidden layer has a unit; got {dim}")
    return sizes


def make_design(net: MLP, sizes: tuple[int, ...]) -> Design:
    """Lay out the readouts and the spectrum, and rescale the layers."""
    law = readout_law(net.readouts)
    values = _quantiles(law, sizes[-1])
    if not values.any():
        raise ValueError(f"dim must be larger for these readouts: all {sizes[-1]} of them would be 0")
    amplitudes, classes = group_by_amplitude(values)
    spectrum = np.ones(sizes[0]) if net.input_spectrum is None else _shares(net.input_spectrum, sizes[0])

    power, stages = float(spectrum.mean()), []
    for number, given in enumerate(net.activations, 1):
        stretch = math.sqrt(power) if abs(power - 1) > 1e-12 else 1.0
        activation = given if stretch == 1 else given.stretched(stretch)
        coefficients, nonlinear_variance = activation.expansion
        variance = float(coefficients[1:3] @ coefficients[1:3]) + nonlinear_variance
        if not variance:
            raise ValueError(f"the activation of layer {number}, {given.name}, must not be constant")
        mean, power = (coefficients[0], variance) if number == len(net.activations) else (0.0, activation.mean_square)
        stages.append((activation, stretch, mean, math.sqrt(power)))

    error_unit = power * law.mean_square
    if not 1e-100 < error_unit < 1e100:
        raise ValueError(f"the network's output must have a variance between 1e-100 and 1e100, got {error_unit:g}")
    noise = net.noise_variance / error_unit
    if noise > 1e12:
        raise ValueError(f"noise_variance must be at most {1e12 * error_unit:g} for this network")
    is_sign = net.channel == "sign"
    dtype = np.float32 if noise >= _LEAST_SINGLE_NOISE or (is_sign and noise == 0) else np.float64
    return Design(
        sizes=sizes,
        layers=tuple(_layer(*stage, dtype) for stage in stages),
        readouts=values / math.sqrt(np.mean(values**2)),
        amplitudes=amplitudes,
        classes=classes,
        spectrum=spectrum / spectrum.mean(),
        noise=noise,
        probit=make_unit(lambda margin: -log_ndtr(margin), np.empty(0), dtype) if is_sign else None,
        is_binary=net.weights == "rademacher",
        error_unit=error_unit,
        readout_power=law.mean_square,
        dtype=dtype,
    )


def _layer(activation: Activation, stretch: float, mean: float, size: float, dtype: Any) -> Layer:
    unit = make_unit(lambda u: (activation(u) - mean) / size, activation.kinks, dtype, (stretch, 2 * stretch))
    coefficients = activation.expansion.coefficients / size
    has_even, has_odd = (np.abs(coefficients[first::2]).max() > 1e-10 for first in (2, 3))
    parity = -1 if not has_even else 0 if has_odd else 1
    return Layer(unit, float(coefficients[1]), math.sqrt(2) * float(coefficients[2]), parity, activation.has_jump)


def _quantiles(law: Law, count: int) -> np.ndarray:
    """Return the law's values at evenly spaced probabilities: random readouts would scatter every result."""
    levels = (np.arange(count) + 0.5) / count
    if isinstance(law, Atoms):
        return law.values[np.searchsorted(np.cumsum(law.probabilities)[:-1], levels)]
    values = law.largest * (2 * levels - 1) if law == UNIFORM else ndtri(levels)
    return (values - values[::-1]) / 2


def _shares(spectrum: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of each of `count` equal shares of the sorted eigenvalues."""
    if len(spectrum) == count or np.ptp(spectrum) == 0:
        return np.resize(spectrum, count)
    totals = np.r_[0, np.cumsum(np.sort(spectrum))]
    edges = np.linspace(0, len(spectrum), count + 1)
    return np.diff(np.interp(edges, np.arange(len(totals)), totals)) / edges[1]
