"""Two layers with a linear part and continuous readouts: the layers respond to each other in turn."""

import math

import numpy as np

from ...errors import ConvergenceError
from ..channels import Channel, gain
from ..jumps import Population, quadrature
from .neurons import (
    ALL_IDLE,
    ALL_KNOWN,
    MASS,
    OVERLAP,
    ROW_MASS,
    FirstFields,
    Pair,
    RowFields,
    continuous_rows,
    first_layer,
)

MOST_ROUNDS = 20_000


def alternate(
    pair: Pair,
    channel: Channel,
    alpha: float,
    first: Population | None,
    second: Population | None,
    first_known: bool,
    second_known: bool,
) -> tuple[float, float, float, np.ndarray]:
    """Return the error, the cost, θ/γ₁ and the rows, once what is left of the way is negligible.

    Each layer starts known or with no overlap. One whose population is None is held at no overlap.
    """
    neurons, first_error, first_cost = first_layer(pair, ALL_KNOWN if first_known else ALL_IDLE)
    error = first_error + (0.0 if second_known else pair.second.nonlinear_variance)
    before, last_change = np.full(4, np.inf), np.inf
    for _ in range(MOST_ROUNDS):
        drive = alpha * gain(channel, error)[0] / pair.first_width
        felt = RowFields(pair, drive, neurons)
        rows, overlaps, row_error, row_cost = continuous_rows(
            felt, quadrature(felt, second).copy() if second else ALL_IDLE
        )
        error = first_error + row_error
        now = np.r_[math.log(error + channel.noise), neurons[OVERLAP] @ neurons[MASS], overlaps @ rows[ROW_MASS]]
        change = float(np.abs(now - before).max())
        if math.isnan(change):
            break
        if change < 1e-13 or change < 1e-11 * (1 - change / last_change):
            return error, first_cost + row_cost, drive, rows
        nodes = quadrature(FirstFields(pair, drive, rows), first).copy() if first else ALL_IDLE
        neurons, first_error, first_cost = first_layer(pair, nodes)
        error, before, last_change = first_error + row_error, now, min(change, 1e300)
    raise ConvergenceError(f"the saddle-point iteration did not converge at alpha = {alpha:g}, next to a spinodal")
