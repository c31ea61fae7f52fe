"""The law of the weights, as the overlap Q that a scalar Gaussian channel of strength h achieves.

Every prior is a table against w = ln(1 + h) of two functions: the smooth part of

    ln(Q / (1 − Q)) = ln h + decay · h + smooth(w),

which keeps the digits of both Q and 1 − Q, and the cost of reaching Q, which is ½ ∫ h dQ.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..numerics.chebyshev import evaluate, panel_of, tabulate
from ..numerics.compression import compress
from ..numerics.jit import kernel
from ..numerics.roots import bracketed_newton, bracketed_root
from ..numerics.rules import normal_grid

LARGEST_LOG_FIELD = 240.0
SMALLEST_DEFICIT = 1e-100
_EDGES = (0, 0.5, 1, 2, 3, 4, 6, 9, 14, 22, 40, 80, LARGEST_LOG_FIELD + 1)


class Prior(NamedTuple):
    table: np.ndarray
    decay: float
    is_plain: bool = False
    """Gaussian weights on white inputs, whose closed forms need no table."""


class Overlap(NamedTuple):
    """The channel at one strength. Slopes are derivatives in w."""

    overlap: float
    deficit: float
    """1 − Q."""
    slope: float
    ratio: float
    """h / Q."""
    log_ratio_slope: float


@cache
def white_prior(weights: str) -> Prior:
    """Return the prior of Gaussian or ±1 weights on white inputs."""
    if weights == "gaussian":
        return Prior(np.zeros((1, 1, 1)), 0.0, True)
    return Prior(tabulate(_rademacher, _EDGES, 3e-15, scale=1.0), 0.5)


def correlated_prior(spectrum: np.ndarray) -> Prior:
    """Return the prior of Gaussian weights on inputs whose covariance has these eigenvalues, with mean 1."""
    positive = np.ascontiguousarray(np.sort(spectrum[spectrum > 0])[::-1])
    eigenvalues, counts = compress(positive, positive, 0.0)[:2]

    def functions(w: np.ndarray) -> list[np.ndarray]:
        signal = np.expm1(w)[:, None] * eigenvalues
        left = eigenvalues / (1 + signal)
        cost = (np.log1p(signal) - signal / (1 + signal)) @ counts / (2 * len(spectrum))
        return [np.log((left * eigenvalues) @ counts / (left @ counts)), cost]

    return Prior(tabulate(functions, _EDGES, 3e-15, scale=1.0), 0.0)


def _rademacher(w: np.ndarray) -> np.ndarray:
    """Trapezoid sums: over the noise for weak fields, and over the field itself for strong ones."""
    h, result = np.expm1(w), np.empty((2, len(w)))
    weak, (noise, weights), s = h < 1, normal_grid(np.arange(-96, 97) / 8), np.arange(-400, 401) / 8

    field = h[weak, None] + np.sqrt(h[weak, None]) * noise
    overlap = np.tanh(field) ** 2 @ weights
    result[0, weak] = np.log(overlap / (h[weak] * (1 - overlap))) - h[weak] / 2
    result[1, weak] = (1 + overlap) * h[weak] / 2 - np.log1p(2 * np.sinh(field / 2) ** 2) @ weights

    strong = h[~weak]
    density = np.exp(-(s**2) / (2 * strong[:, None])) / (8 * np.sqrt(2 * math.pi * strong[:, None]))
    damping = np.exp(-strong / 2)
    undamped_deficit = density @ (1 / np.cosh(s))
    result[0, ~weak] = np.log((1 - damping * undamped_deficit) / (strong * undamped_deficit))
    result[1, ~weak] = math.log(2) - damping * (
        density @ (np.exp(s) * np.logaddexp(0, -2 * s)) + undamped_deficit * strong / 2
    )
    return result


@kernel
def overlap_at(prior: Prior, h: float, w: float) -> Overlap:
    """Return the channel at strength h, given w = ln(1 + h) too."""
    if prior.is_plain:
        deficit = 1 / (1 + h)
        return Overlap(h * deficit, deficit, deficit, 1 + h, 1.0)
    w = min(w, LARGEST_LOG_FIELD)
    smooth, smooth_slope = evaluate(prior.table, 0, panel_of(prior.table, w), w)
    boost = math.exp(min(prior.decay * h + smooth, 400.0))
    deficit = 1 / (1 + h * boost)
    if deficit < SMALLEST_DEFICIT:
        return Overlap(1.0, SMALLEST_DEFICIT, 0.0, h, (1 + h) / h)
    growth, ratio = prior.decay * (1 + h) + smooth_slope, 1 / boost + h
    slope = deficit * boost * deficit * (1 + h + h * growth)
    return Overlap(h * boost * deficit, deficit, slope, ratio, (1 + h - growth / boost) / ratio)


@kernel
def cost_at(prior: Prior, w: float) -> float:
    """Return ½ ∫ h dQ, which is Q h/2 minus the channel's free entropy."""
    if prior.is_plain:
        return 0.5 * (w + math.expm1(-w))
    w = min(w, LARGEST_LOG_FIELD)
    return evaluate(prior.table, 1, panel_of(prior.table, w), w)[0] if w > 1e-9 else 0.0


@kernel
def _log_work_excess(log_field: float, args: tuple[Prior, float]) -> tuple[float, float]:
    h = math.exp(log_field)
    channel = overlap_at(args[0], h, math.log1p(h))
    return math.log(channel.overlap * h / args[1]), 1 + channel.slope * channel.ratio / (1 + h)


@kernel
def field_for_work(prior: Prior, work: float) -> float:
    """Return the h at which Q h equals `work`."""
    plain = 0.5 * work * (1 + math.sqrt(1 + 4 / work))
    if prior.is_plain:
        return plain
    guess = math.log(plain)
    return math.exp(bracketed_newton(_log_work_excess, guess, guess - 20, guess + 1, (prior, work), 1e-9))


@kernel
def _log_odds_excess(log_field: float, args: tuple[Prior, float]) -> float:
    h = math.exp(log_field)
    channel = overlap_at(args[0], h, math.log1p(h))
    return math.log(channel.overlap / channel.deficit) - args[1]


@kernel
def log_fields_for(prior: Prior, overlaps: np.ndarray) -> np.ndarray:
    """Return ln h for each overlap: −inf for 0, and the largest tabulated value for 1."""
    log_fields = np.empty(len(overlaps))
    for i in range(len(overlaps)):
        if overlaps[i] < 1e-100 or overlaps[i] == 1:
            log_fields[i] = LARGEST_LOG_FIELD if overlaps[i] == 1 else -math.inf
            continue
        args = (prior, math.log(overlaps[i] / (1 - overlaps[i])))
        low, high = args[1] - 40, 80.0
        at_low, at_high = _log_odds_excess(low, args), _log_odds_excess(high, args)
        log_fields[i] = bracketed_root(_log_odds_excess, low, high, at_low, at_high, args, 1e-15)
    return log_fields
