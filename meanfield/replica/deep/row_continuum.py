"""Two layers with a linear part: the second layer's neurons if their readouts are continuous."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import kernel
from ...numerics.roots import bracketed_newton
from ..jumps import Probe, areas, probe
from ..readout_means import LEVEL, PLACE, PROBABILITY
from .neurons import BETA, FEEDBACK, ROW_MASS, Pair, row_cost, row_means, second_layer

# What `continuous_rows` adds to an array of rows. The overlaps are E Q2 and Q21.
WEIGHT_OVERLAP, PRODUCT_OVERLAP, ROW_ERROR, _PRODUCT_COST = range(ROW_MASS + 1, ROW_MASS + 5)
FIELDS, OVERLAPS = slice(WEIGHT_OVERLAP), slice(WEIGHT_OVERLAP, ROW_ERROR)


class RowFields(NamedTuple):
    """What a continuum of rows feels."""

    pair: Pair
    drive: float
    neurons: np.ndarray


class Row(NamedTuple):
    """One row of a continuum, whose product with the first layer is denoised like a scalar."""

    feedback: float
    overlap: float
    product: float
    """E Q2 and Q21."""
    loss: float
    covariance: float
    pull: float
    pull_slope: float
    """g₂(1) − g₂, g₂, g₂', and the derivative of the last in β."""
    product_cost: float


@kernel
def _feedback_excess(log_r: float, args: tuple[RowFields, float, float]) -> tuple[float, float]:
    fields, beta, strength = args
    r, width = math.exp(log_r), fields.pair.first_width
    means = row_means(fields.pair.first.prior, fields.neurons, beta, r)
    room = 1 / strength + means.deficit
    return math.log(width * r * room), 1 - r * means.overlap_overlap / room


@kernel
def row_at(fields: RowFields, beta: float) -> Row:
    """Solve γ₁ r = s / (1 + s (1 − t)) for the row with this β, where s = κ₁ γ₁ β and t = E Q2 Q1."""
    pair, r = fields.pair, 0.0
    strength = pair.first_linear * pair.first_width * beta
    if strength > 0:
        low = math.log(strength / (pair.first_width * (1 + strength)))
        high = math.log(strength / pair.first_width)
        r = math.exp(
            bracketed_newton(_feedback_excess, low + 0.5, low - 0.1, high + 0.1, (fields, beta, strength), 1e-8)
        )
    means = row_means(pair.first.prior, fields.neurons, beta, r)
    news = strength * means.deficit
    left = means.deficit / (1 + news)
    product = (1 - min(means.deficit, 1.0) + news) / (1 + news)
    loss, covariance, pull, curvature = second_layer(pair, means, product, left)

    by_overlap = pair.first_width * r * r
    r_slope = (pair.first_linear / (1 + news) ** 2 + by_overlap * means.overlap_covariance) / (
        1 - by_overlap * means.overlap_overlap
    )
    t_slope = means.overlap_covariance + r_slope * means.overlap_overlap
    product_slope = t_slope / (1 + news) ** 2 + pair.first_linear * pair.first_width * left * left
    slope = pair.first_linear * product_slope + means.covariance_covariance + r_slope * means.overlap_covariance
    cost = 0.5 * pair.second_width * (math.log1p(news) - news / (1 + news))
    return Row(r, means.overlap, product, loss, covariance, pull, curvature * slope, cost)


@probe.register(RowFields)
@kernel
def _probe_row(fields: RowFields, w: float, _: float) -> Probe:
    beta, drive = math.expm1(w), fields.drive / fields.pair.second_width
    row = row_at(fields, beta)
    pull = drive * row.pull + 1e-180 * beta * beta / (1 + beta) ** 2
    return Probe(beta, (1 + beta) / beta, pull, drive * row.pull_slope * (1 + beta), 0.0, 0.0)


@areas.register(RowFields)
@kernel
def _areas_row(fields: RowFields, low: float, high: float) -> tuple[float, float]:
    before, after = row_at(fields, math.expm1(low)), row_at(fields, math.expm1(high))
    cost = after.product_cost + row_cost(fields.pair, fields.neurons, math.expm1(high), after.feedback)
    cost -= before.product_cost + row_cost(fields.pair, fields.neurons, math.expm1(low), before.feedback)
    return cost, 0.5 * fields.drive * fields.pair.first_width * (after.covariance - before.covariance)


@kernel
def continuous_rows(fields: RowFields, nodes: np.ndarray) -> np.ndarray:
    """Return the rows at the nodes of a quadrature, followed by their overlaps and their shares of the error."""
    rows = np.empty((_PRODUCT_COST + 1, nodes.shape[1]))
    for j in range(nodes.shape[1]):
        beta, mass = math.expm1(nodes[PLACE, j]), nodes[PROBABILITY, j]
        row = row_at(fields, beta)
        rows[BETA, j], rows[FEEDBACK, j], rows[ROW_MASS, j] = beta, row.feedback, mass
        rows[WEIGHT_OVERLAP, j], rows[PRODUCT_OVERLAP, j] = row.overlap, row.product if beta > 0 else 0.0
        rows[ROW_ERROR, j], rows[_PRODUCT_COST, j] = mass * nodes[LEVEL, j] * row.loss, row.product_cost
    return rows


@kernel
def rows_cost(fields: RowFields, rows: np.ndarray) -> float:
    """Return the cost over d² of `continuous_rows`."""
    cost = 0.0
    for j in range(rows.shape[1]):
        weight_cost = row_cost(fields.pair, fields.neurons, rows[BETA, j], rows[FEEDBACK, j])
        cost += rows[ROW_MASS, j] * (weight_cost + rows[_PRODUCT_COST, j])
    return cost
