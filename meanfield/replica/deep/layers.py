"""Rescaling a deep network so that every layer has unit variance, and checking the theory's hypotheses."""

import math

import numpy as np

from ...models.activation import Activation
from ..model import MLP

_NEGLIGIBLE = 1e-10
"""A relative defect of this size, as from constants typed to a dozen digits, counts as none."""


def unit_variance_layers(net: MLP) -> tuple[list[Activation], float]:
    """Return each activation with the variance of its input moved into its argument, and the last one's variance."""
    if net.input_spectrum is not None and np.ptp(net.input_spectrum) > 0:
        raise ValueError("input_spectrum must be flat: no theory of correlated inputs is known for several layers")
    variance = 1.0 if net.input_spectrum is None else float(net.input_spectrum[0])
    layers, depth = [], len(net.activations)
    for number, given in enumerate(net.activations, 1):
        activation = given if abs(variance - 1) < _NEGLIGIBLE else given.stretched(math.sqrt(variance))
        mean, linear, quadratic = _low_degrees(activation)
        name = f"the activation of layer {number}, {activation.name},"
        if quadratic:
            raise ValueError(
                f"{name} has a quadratic part; the theory of several layers needs μ₂ = 0, as odd activations have"
            )
        if mean and number < depth:  # the last layer's mean is a known constant in the labels
            raise ValueError(f"{name} has a mean; the theory of several layers needs μ₀ = 0, as odd activations have")
        if linear and depth > 2:
            raise ValueError(
                f"{name} has a linear part; the theory of three or more layers needs μ₁ = 0. "
                "Activation.nonlinear_part().normalized() removes it"
            )
        if not (variance := float(activation.expansion.coefficients[1] ** 2) + activation.expansion.nonlinear_variance):
            raise ValueError(f"{name} is constant")
        if activation.covariance.has_jump:
            raise ValueError(f"{name} has a jump; with several layers activations must be continuous")
        layers.append(activation)
    return layers, variance


def has_linear_part(activation: Activation) -> bool:
    return bool(_low_degrees(activation)[1])


def _low_degrees(activation: Activation) -> np.ndarray:
    """Return whether there is a constant, a linear and a quadratic part."""
    return np.abs(activation.expansion.coefficients[:3]) > _NEGLIGIBLE * math.sqrt(activation.mean_square)
