"""One hidden unit under the fields that all the others create.

A unit with readout v is stationary where h/Q = v² (A g'(Q)/Q + B). The drive A comes from the labels, and the
boost B from the quadratic part of the activation. Solved for v², this gives the unit's level V(Q).
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.hermite import Covariance, covariance_at, covariance_value
from ..numerics.jit import kernel
from .priors import Prior, overlap_at


class Layer(NamedTuple):
    prior: Prior
    covariance: Covariance
    nonlinear_variance: float
    """g(1)."""
    inner: float
    """The covariance of the layer's inputs between replicas, which scales the argument of g: 1 for the first layer."""
    inner_deficit: float


class Unit(NamedTuple):
    """A unit at one field h. Slopes are derivatives in w = ln(1 + h)."""

    overlap: float
    deficit: float
    slope: float
    ratio: float
    """h / Q."""
    log_ratio_slope: float
    loss: float
    """g(1) − g(Q)."""
    pull: float
    """g'(Q) / Q."""
    pull_slope: float


class Moments(NamedTuple):
    """All that the rest of the theory needs to know about the overlaps of the units."""

    deficit: float
    """E v² (1 − Q²)."""
    loss: float
    """E v² (g(1) − g(Q))."""
    cost: float
    """The mean of the prior's cost."""


MOMENTS = len(Moments._fields)


@kernel
def unit_at(layer: Layer, h: float, w: float) -> Unit:
    """Return the unit at field h, given w = ln(1 + h) too."""
    overlap, deficit, slope, ratio, log_ratio_slope = overlap_at(layer.prior, h, w)
    size, inner = layer.nonlinear_variance, layer.inner
    loss, pull, pull_slope = covariance_at(layer.covariance, overlap * inner, deficit + overlap * layer.inner_deficit)
    loss, size = size * loss if h > 0 else size, size * inner * inner
    return Unit(overlap, deficit, slope, ratio, log_ratio_slope, loss, size * pull, size * inner * pull_slope * slope)


@kernel
def explained(layer: Layer, before: Unit, after: Unit) -> float:
    """Return how much g rises from one unit to another, from whichever of g and g(1) − g is small."""
    if after.loss < 0.9 * layer.nonlinear_variance:
        return before.loss - after.loss
    rise = 0.0
    for unit, sign in ((before, -1.0), (after, 1.0)):
        deficit = unit.deficit + unit.overlap * layer.inner_deficit
        rise += sign * covariance_value(layer.covariance, unit.overlap * layer.inner, deficit)
    return layer.nonlinear_variance * rise


@kernel
def level_of(unit: Unit, drive: float, boost: float) -> tuple[float, float]:
    """Return V, the v² at which the unit is stationary, and the slope of ln V."""
    field = drive * unit.pull + boost + 1e-250
    return unit.ratio / field, unit.log_ratio_slope - drive * unit.pull_slope / field


@kernel
def critical_boosts(layer: Layer, places: np.ndarray) -> np.ndarray:
    """Return, for each w, the B/A below which the level falls there."""
    boosts = np.empty(len(places))
    for i in range(len(places)):
        unit = unit_at(layer, math.expm1(places[i]), places[i])
        boosts[i] = unit.pull_slope / unit.log_ratio_slope - unit.pull
    return boosts
