"""Two layers with a linear part and continuous readouts: the layers respond to each other in turn."""

import math

import numpy as np

from ...errors import ConvergenceError
from ..channels import Channel, gain
from ..jumps import Population
from ..readout_means import quadrature
from .neurons import (
    ALL_IDLE,
    ALL_KNOWN,
    MASS,
    OVERLAP,
    ROW_MASS,
    FirstFields,
    Pair,
    first_error_and_cost,
    first_nodes,
    neurons_at,
)
from .row_continuum import FIELDS, OVERLAPS, ROW_ERROR, RowFields, continuous_rows, rows_cost

MOST_ROUNDS = 20_000
End = tuple[float, float, float, np.ndarray]


def alternate(
    pair: Pair,
    channel: Channel,
    alpha: float,
    first_rule: int,
    second: Population | None,
    first_known: bool,
    second_known: bool,
    reached: list[tuple[np.ndarray, End]],
) -> End:
    """Return the error, the cost, θ/γ₁ and the rows, once what is left of the way is negligible.

    Each layer starts known or with no overlap. A `second` of None holds that layer at none. `reached`
    collects the ends of other starts at this α; one that comes very near any of them is taken to end there.
    """
    neurons, first_error, first_cost = _first_layer(pair, ALL_KNOWN if first_known else ALL_IDLE)
    error = first_error + (0.0 if second_known else pair.second.nonlinear_variance)
    before, last_change, last_ratio = np.full(4, np.inf), np.inf, np.inf
    plain: tuple[np.ndarray, float, float] | None = None
    origin, reach, geometric_below = before, np.inf, 1e-2
    for _ in range(MOST_ROUNDS):
        drive, used_error = alpha * gain(channel, error)[0] / pair.first_width, error
        felt = RowFields(pair, drive, neurons)
        table = continuous_rows(felt, quadrature(felt, second).copy() if second else ALL_IDLE)
        rows, overlaps, row_error = table[FIELDS], table[OVERLAPS], table[ROW_ERROR].sum()
        error = first_error + row_error
        now = np.array([math.log(error + channel.noise), neurons[OVERLAP] @ neurons[MASS], *overlaps @ rows[ROW_MASS]])
        change = float(np.abs(now - before).max())
        if plain is not None and not np.abs(now - origin).max() < reach:  # negative masses have misled the rows
            (neurons, first_error, error), plain = plain, None
            geometric_below = reach / 1e3
            continue
        if math.isnan(change):
            break
        plain = None
        ratio = change / last_change if last_change < np.inf else np.inf
        if change < 1e-13 or change < 1e-11 * (1 - ratio):
            reached.append((now, (error, first_cost + rows_cost(felt, table), drive, rows)))
            return reached[-1][1]
        for place, end in reached if 0 < ratio < 0.9 else ():
            if np.abs(now - place).max() < 1e-3:
                return end
        nodes = first_nodes(FirstFields(pair, drive, rows), first_rule)
        older, older_error = neurons, error
        neurons, first_error, first_cost = _first_layer(pair, nodes)
        error = first_error + row_error
        if change < geometric_below and ratio < 0.9 and abs(ratio - last_ratio) < 0.02 * ratio:
            # What is left is a geometric series. Its sum is a population with some negative masses.
            rest, plain = ratio / (1 - ratio), (neurons, first_error, error)
            origin, reach = now, 4 * (1 + rest) * change
            earlier, later = older.copy(), neurons.copy()
            earlier[MASS] *= -rest
            later[MASS] *= 1 + rest
            neurons = np.hstack([earlier, later])
            first_error, error = first_error + rest * (error - older_error), error + rest * (error - used_error)
            now, change, ratio = np.full(4, np.inf), np.inf, np.inf
        before, last_change, last_ratio = now, change, ratio
    raise ConvergenceError(f"the saddle-point iteration did not converge at alpha = {alpha:g}, next to a spinodal")


def _first_layer(pair: Pair, nodes: np.ndarray) -> tuple[np.ndarray, float, float]:
    neurons = neurons_at(pair, nodes)
    return neurons, *first_error_and_cost(pair, nodes, neurons)
