"""Two layers with a linear part: how the neurons of each layer respond to those of the other.

A first-layer neuron is labeled by its effective readout u ~ N(0, 1), a second-layer neuron (a row) by its readout v.
A row with the fields β and r gives the weight that joins the two the field β g₁(Q1) + r Q1.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...numerics.hermite import covariance_at, covariance_value
from ...numerics.jit import inlined, kernel, summing_kernel
from ..jumps import SAMPLED_TURNS, Population, Probe, areas, probe
from ..priors import Prior, cost_at, overlap_at
from ..readout_means import LEVEL, PLACE, PROBABILITY, quadrature
from ..units import Layer, Unit, explained, unit_at

# Rows of an array of second-layer neurons, and of one of first-layer neurons.
BETA, FEEDBACK, ROW_MASS = range(3)
OVERLAP, DEFICIT, COVARIANCE, LOSS, MASS = range(5)
# Quadratures in which every neuron has no overlap, and a perfect one.
ALL_IDLE, ALL_KNOWN = np.array([[0.0], [1.0], [1.0]]), np.array([[120.0], [1.0], [1.0]])
HELD = -1
"""In place of a rule for jumps: the layer is held at no overlap."""
Respond = Callable[[Prior, float], tuple[float, float, float]]


class Pair(NamedTuple):
    """Two layers of unit variance. Each is its linear share κ plus a nonlinear part."""

    first: Layer
    second: Layer
    first_width: float
    second_width: float
    first_linear: float
    second_linear: float


class FirstFields(NamedTuple):
    pair: Pair
    drive: float
    """θ/γ₁, where θ = 2α dφ/dK."""
    rows: np.ndarray


class RowMeans(NamedTuple):
    """Means over the first layer, for one row."""

    overlap: float
    """E Q2."""
    deficit: float
    """1 − E Q2 Q1."""
    covariance: float
    """E Q2 g₁(Q1)."""
    loss: float
    """g₁(1) minus that."""
    overlap_overlap: float
    overlap_covariance: float
    covariance_covariance: float
    """These three are means of dQ2/dh times two of Q1 and g₁(Q1)."""


@inlined
def _respond_plainly(_: Prior, h: float) -> tuple[float, float, float]:
    deficit = 1 / (1 + h)
    return h * deficit, deficit, deficit * deficit


@kernel
def _respond(prior: Prior, h: float) -> tuple[float, float, float]:
    """Return Q, 1 − Q and dQ/dh. Loops that name `_respond_plainly` instead, where it serves, are vectorized."""
    if prior.is_plain:
        return _respond_plainly(prior, h)
    channel = overlap_at(prior, h, math.log1p(h))
    return channel.overlap, channel.deficit, channel.slope / (1 + h)


@kernel
def _covariance(layer: Layer, overlap: float, deficit: float, loss: float) -> float:
    if loss < 0.9 * layer.nonlinear_variance:
        return layer.nonlinear_variance - loss
    return layer.nonlinear_variance * covariance_value(layer.covariance, overlap, deficit)


@inlined
def _sum_over_rows(respond: Respond, prior: Prior, rows: np.ndarray, unit: Unit, g: float) -> tuple[float, float]:
    q, per_q, own, own_slope = unit.overlap, 1 / unit.overlap, 0.0, 0.0
    for j in range(rows.shape[1]):
        beta, r = rows[BETA, j], rows[FEEDBACK, j] * per_q
        overlap, _, slope = respond(prior, beta * g + rows[FEEDBACK, j] * q)
        reach = beta * unit.pull + r
        own += rows[ROW_MASS, j] * overlap * reach
        own_slope += rows[ROW_MASS, j] * (
            slope * reach * reach * q * unit.slope + overlap * (beta * unit.pull_slope - r * unit.slope * per_q)
        )
    return own, own_slope


@summing_kernel
def _felt_from_rows(prior: Prior, rows: np.ndarray, unit: Unit, g: float) -> tuple[float, float]:
    """Return the field that the rows give a first-layer neuron whatever its u, over its Q, and the slope in w."""
    if prior.is_plain:
        return _sum_over_rows(_respond_plainly, prior, rows, unit, g)
    return _sum_over_rows(_respond, prior, rows, unit, g)


@probe.register(FirstFields)
@kernel
def _probe_first(fields: FirstFields, w: float, _: float) -> Probe:
    pair, rows = fields.pair, fields.rows
    unit = unit_at(pair.first, math.expm1(w), w)
    g = _covariance(pair.first, unit.overlap, unit.deficit, unit.loss)
    own, own_slope = _felt_from_rows(pair.first.prior, rows, unit, g)
    drive = fields.drive * max(pair.second_linear, 1e-18)
    pull = drive * unit.pull + 1e-100
    return Probe(
        unit.ratio,
        unit.log_ratio_slope,
        pull,
        drive * unit.pull_slope,
        pair.second_width * own,
        pair.second_width * own_slope,
    )


@kernel
def _free_entropy_gain(prior: Prior, h: float, more: float) -> float:
    """Return how much ½ h Q − cost rises with a field. A strong one has its ½ h taken apart, lest that cancel."""
    gain = 0.5 * more if h > 1 else 0.0
    for field, sign in ((h, -1.0), (h + more, 1.0)):
        overlap, deficit, _ = _respond(prior, field)
        gain += sign * (0.5 * field * (-deficit if h > 1 else overlap) - cost_at(prior, math.log1p(field)))
    return gain


@areas.register(FirstFields)
@kernel
def _areas_first(fields: FirstFields, low: float, high: float) -> tuple[float, float]:
    pair, rows, prior = fields.pair, fields.rows, fields.pair.first.prior
    before, after = unit_at(pair.first, math.expm1(low), low), unit_at(pair.first, math.expm1(high), high)
    cost = cost_at(prior, high) - cost_at(prior, low)
    g, rise = _covariance(pair.first, before.overlap, before.deficit, before.loss), explained(pair.first, before, after)
    learned = before.deficit - after.deficit if before.overlap > 0.5 else after.overlap - before.overlap
    for j in range(rows.shape[1]):
        beta, r = rows[BETA, j], rows[FEEDBACK, j]
        gained = _free_entropy_gain(prior, beta * g + r * before.overlap, beta * rise + r * learned)
        cost -= pair.second_width * rows[ROW_MASS, j] * gained
    drive = fields.drive * max(pair.second_linear, 1e-18)
    return cost, 0.5 * drive * rise + 0.25e-100 * (after.overlap**2 - before.overlap**2)


@kernel
def first_nodes(fields: FirstFields, rule: int) -> np.ndarray:
    """Return the quadrature over the first layer's neurons."""
    if rule == HELD:
        return ALL_IDLE.copy()
    return quadrature(fields, Population(False, rule, SAMPLED_TURNS.copy())).copy()


@kernel
def neurons_at(pair: Pair, nodes: np.ndarray) -> np.ndarray:
    """Return the first layer's neurons at the nodes of a quadrature."""
    neurons = np.empty((MASS + 1, nodes.shape[1]))
    for i in range(nodes.shape[1]):
        unit = unit_at(pair.first, math.expm1(nodes[PLACE, i]), nodes[PLACE, i])
        neurons[OVERLAP, i], neurons[DEFICIT, i] = unit.overlap, unit.deficit
        neurons[LOSS, i], neurons[MASS, i] = unit.loss, nodes[PROBABILITY, i]
        neurons[COVARIANCE, i] = _covariance(pair.first, unit.overlap, unit.deficit, unit.loss)
    return neurons


@kernel
def first_error_and_cost(pair: Pair, nodes: np.ndarray, neurons: np.ndarray) -> tuple[float, float]:
    """Return the first layer's part of the error, and its cost over d²."""
    error = cost = 0.0
    for i in range(nodes.shape[1]):
        error += neurons[MASS, i] * nodes[LEVEL, i] * neurons[LOSS, i]
        cost += neurons[MASS, i] * cost_at(pair.first.prior, nodes[PLACE, i])
    return pair.second_linear * error, pair.first_width * cost


@inlined
def _sum_over_neurons(respond: Respond, prior: Prior, neurons: np.ndarray, beta: float, r: float) -> RowMeans:
    mean = deficit = covariance = loss = q_q = q_g = g_g = 0.0
    for i in range(neurons.shape[1]):
        q, g, mass = neurons[OVERLAP, i], neurons[COVARIANCE, i], neurons[MASS, i]
        overlap, missing, slope = respond(prior, beta * g + r * q)
        mean += mass * overlap
        deficit += mass * (neurons[DEFICIT, i] + q * missing)
        covariance += mass * overlap * g
        loss += mass * (neurons[LOSS, i] + g * missing)
        q_q, q_g, g_g = q_q + mass * slope * q * q, q_g + mass * slope * q * g, g_g + mass * slope * g * g
    return RowMeans(mean, deficit, covariance, loss, q_q, q_g, g_g)


@summing_kernel
def row_means(prior: Prior, neurons: np.ndarray, beta: float, r: float) -> RowMeans:
    """Return the means for the row with these fields."""
    if prior.is_plain:
        return _sum_over_neurons(_respond_plainly, prior, neurons, beta, r)
    return _sum_over_neurons(_respond, prior, neurons, beta, r)


@kernel
def row_cost(pair: Pair, neurons: np.ndarray, beta: float, r: float) -> float:
    """Return the cost over d² of the second layer's weights, if all rows were like this one."""
    cost = 0.0
    for i in range(neurons.shape[1]):
        h = beta * neurons[COVARIANCE, i] + r * neurons[OVERLAP, i]
        cost += neurons[MASS, i] * cost_at(pair.first.prior, math.log1p(h))
    return pair.first_width * pair.second_width * cost


@kernel
def second_layer(
    pair: Pair, means: RowMeans, product: float, product_deficit: float
) -> tuple[float, float, float, float]:
    """Return g₂(1) − g₂, g₂, g₂' and g₂'' at the covariance of a row's input, given its Q21 and 1 − Q21."""
    x = min(max(pair.first_linear * product + means.covariance, 0.0), 1.0)
    deficit, size = min(pair.first_linear * product_deficit + means.loss + 1e-200, 1.0), pair.second.nonlinear_variance
    loss, pull, pull_slope = covariance_at(pair.second.covariance, x, deficit)
    return (
        size * loss,
        _covariance(pair.second, x, deficit, size * loss),
        size * x * pull,
        size * (pull + x * pull_slope),
    )


@kernel
def weight_overlaps(prior: Prior, neurons: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return Q2 for each row and each first-layer neuron."""
    overlaps = np.empty((rows.shape[1], neurons.shape[1]))
    for j in range(rows.shape[1]):
        for i in range(neurons.shape[1]):
            overlaps[j, i] = _respond(
                prior, rows[BETA, j] * neurons[COVARIANCE, i] + rows[FEEDBACK, j] * neurons[OVERLAP, i]
            )[0]
    return overlaps
