"""The output channel, as a function of the mean squared error ε on the network's noiseless output.

Its free entropy φ and its gain 2 dφ/dK are those of one label whose input is known up to the variance ε.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..numerics.chebyshev import evaluate, panel_of, tabulate
from ..numerics.jit import kernel
from ..numerics.rules import normal_grid


class Channel(NamedTuple):
    table: np.ndarray
    """For the sign: φ and the gain, without their roots of the unknown share of the variance, against that share."""
    is_sign: bool
    noise: float
    variance: float
    """Of the noiseless output."""


def make_channel(name: str, noise: float, variance: float) -> Channel:
    return Channel(_sign_table() if name == "sign" else np.zeros((1, 1, 1)), name == "sign", noise, variance)


@cache
def _sign_table() -> np.ndarray:
    from scipy.special import log_ndtr

    z, weights = normal_grid(np.arange(-120, 121) / 10)

    def functions(unknown: np.ndarray) -> list[np.ndarray]:
        # The margin has variance (1 − unknown)/unknown. The integrands' own Gaussian decay is moved into the measure.
        t = np.sqrt(1 - unknown)[:, None] * z
        log_chance = log_ndtr(t)
        return [
            2 * (np.exp(log_chance + t * t / 2) * log_chance) @ weights,
            np.exp(-t * t / 2 - log_chance) @ weights / math.pi,
        ]

    return tabulate(functions, [0, 0.5, 1], 3e-15)


@kernel
def gain(channel: Channel, error: float) -> tuple[float, float]:
    """Return 2 dφ/dK, and the derivative of its logarithm in the error."""
    unknown, total = channel.noise + error, channel.noise + channel.variance
    if not channel.is_sign:
        return 1 / unknown, -1 / unknown
    value, slope = evaluate(channel.table, 1, panel_of(channel.table, unknown / total), unknown / total)
    return value / math.sqrt(unknown * total), slope / (value * total) - 0.5 / unknown


@kernel
def _sign_entropy(channel: Channel, error: float) -> float:
    unknown = (channel.noise + error) / (channel.noise + channel.variance)
    return -math.sqrt(unknown) * evaluate(channel.table, 0, panel_of(channel.table, unknown), unknown)[0]


@kernel
def least_entropy(channel: Channel) -> float:
    """Return −φ at no error."""
    return _sign_entropy(channel, 0.0) if channel.is_sign else 0.5 * math.log(2 * math.pi * math.e * channel.noise)


@kernel
def added_entropies(channel: Channel, errors: np.ndarray) -> np.ndarray:
    """Return how much each error adds to −φ."""
    least = least_entropy(channel)
    added = np.empty(len(errors))
    for i, error in enumerate(errors):
        added[i] = _sign_entropy(channel, error) - least if channel.is_sign else 0.5 * math.log1p(error / channel.noise)
    return added


def reported_error(channel: Channel, errors: np.ndarray, unit: float) -> np.ndarray:
    """Return the mean squared error, or for the sign the share of noiseless labels that are misclassified."""
    if not channel.is_sign:
        return unit * errors
    known = 1 - errors / channel.variance  # its rounding would show in the eighth digit, through the root
    return np.arctan2(np.sqrt(errors / channel.variance), np.sqrt(np.where(known > 1e-14, known, 0.0))) / math.pi
