"""Inverse Laplace transforms of functions whose singularities lie on the negative real axis.

One hyperbola serves each decade of times (Weideman and Trefethen, Math. Comp. 76, 2007). Only its upper
half is stored, as the functions are real on the real axis.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import summing_kernel

NODES = 32
# Found by minimizing the largest error in exp(-x t) over x >= 0 and 1 <= t <= 10, which is 5e-14.
_ANGLE, _STEP, _SCALE = 0.81149155, 0.12988875, 1.16230536
_PARAMETER = 1j * _STEP * (np.arange(NODES) + 0.5) - _ANGLE
HYPERBOLA = _SCALE * (1 + np.sin(_PARAMETER))
_MEASURE = _SCALE * _STEP * np.cos(_PARAMETER) / math.pi

# exp(z t) is a tabulated value times a short Taylor series, which is ten times faster than the library call.
_TICKS, _TAYLOR_TERMS = 32, 10
_EXPONENTIALS = np.exp(np.outer(np.arange(10 * _TICKS + 1) / _TICKS, HYPERBOLA))
_TAYLOR = np.array([HYPERBOLA**n / math.factorial(n) for n in range(_TAYLOR_TERMS)]).view(float)

# exp(-SETTLED) is below the smallest float: a transient this old is exactly gone.
SETTLED = 800.0


class Contours(NamedTuple):
    """The hyperbolas for a set of times, and which of them serves each time."""

    times: np.ndarray
    serving: np.ndarray
    starts: np.ndarray
    """Contour c is good from ``starts[c]`` to 10 times that."""
    shifts: np.ndarray
    """Its nodes are ``HYPERBOLA / starts[c] - shifts[c]``, and z = 0 last."""


def contours_for(times: np.ndarray, gap: float = 0.0) -> Contours:
    """Cover positive finite times with hyperbolas.

    If the transform has no singularity to the right of ``-gap``, late contours move left by `gap`, which
    keeps an exponential decay accurate relative to its own size.
    """
    decades = np.floor(np.log10(times)).astype(np.int64)
    first = decades.min()
    used = np.bincount(decades - first) > 0
    serving, starts = np.cumsum(used)[decades - first] - 1, 10.0 ** (first + np.flatnonzero(used))
    return Contours(times, serving, starts, np.where(gap * starts > 0.3, gap, 0.0))


def step_weights(contours: Contours) -> np.ndarray:
    """Return w, one row per time, such that the inverse transform of F(z)/z is Re Σ w F(node)."""
    weights = np.empty((len(contours.times), NODES + 1), dtype=complex)
    measures = _MEASURE / (HYPERBOLA - (contours.shifts * contours.starts)[:, None])
    _fill_step_weights(*contours, measures, weights)
    return weights


def node_positions(contours: Contours) -> np.ndarray:
    """Return z, one row per contour. The step response of z F(z) is the impulse response of F(z)."""
    positions = np.zeros((len(contours.starts), NODES + 1), dtype=complex)
    positions[:, :NODES] = HYPERBOLA / contours.starts[:, None] - contours.shifts[:, None]
    return positions


def invert(weights: np.ndarray, contours: Contours, values: np.ndarray) -> np.ndarray:
    """Sum the weights against one function, given at the nodes with one row per contour."""
    return np.einsum("tj,tj->t", weights, values[contours.serving]).real


@summing_kernel
def _fill_step_weights(
    times: np.ndarray,
    serving: np.ndarray,
    starts: np.ndarray,
    shifts: np.ndarray,
    measures: np.ndarray,
    weights: np.ndarray,
) -> None:
    series = np.empty(2 * NODES)
    for i in range(len(times)):
        c = serving[i]
        age = times[i] / starts[c]
        tick = int(age * _TICKS + 0.5)
        remainder = age - tick / _TICKS
        for j in range(2 * NODES):
            value = 0.0
            for n in range(_TAYLOR_TERMS - 1, -1, -1):
                value = value * remainder + _TAYLOR[n, j]
            series[j] = value
        damping, total = math.exp(-shifts[c] * times[i]), 0.0
        for j in range(NODES):
            weight = measures[c, j] * _EXPONENTIALS[tick, j] * complex(series[2 * j], series[2 * j + 1])
            weights[i, j] = complex(damping * weight.real, damping * weight.imag)
            total += damping * weight.real
        # A shifted contour may miss the pole at 0; this weight makes the inverse of 1/z exactly 1.
        weights[i, NODES] = 1 - total if shifts[c] > 0 else 0.0


@summing_kernel
def invert_on_diagonal(weights: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """Invert symmetric two-node functions F(z, z')/(z z') at equal times that share one contour.

    ``transforms[function, mirrored, j, k]`` holds F(z_j, z_k), or F(z_j, conj z_k) if mirrored, for k <= j.
    Returns a row per function, and a last row that bounds the sum of all absolute terms if each F is a
    positive kernel (by Cauchy-Schwarz). Rounding errors are proportional to that row.
    """
    size = NODES + 1
    parts = weights.view(np.float64)
    form, sizes = np.zeros((2 * size, 2 * size)), np.empty(size)
    values = np.zeros((len(transforms) + 1, len(weights)))
    for f in range(len(transforms)):
        for j in range(size):
            for k in range(j + 1):
                a, b, share = transforms[f, 0, j, k], transforms[f, 1, j, k], 0.5 if k == j else 1.0
                form[2 * j, 2 * k], form[2 * j, 2 * k + 1] = (
                    share * (a.real + b.real),
                    share * (b.imag - a.imag),
                )
                form[2 * j + 1, 2 * k], form[2 * j + 1, 2 * k + 1] = (
                    -share * (a.imag + b.imag),
                    share * (b.real - a.real),
                )
            sizes[j] = math.sqrt(abs(transforms[f, 1, j, j].real))
        halves = np.dot(parts, form)
        for i in range(len(weights)):
            total = scale = 0.0
            for j in range(2 * size):
                total += halves[i, j] * parts[i, j]
            for j in range(size):
                scale += (abs(parts[i, 2 * j]) + abs(parts[i, 2 * j + 1])) * sizes[j]
            values[f, i] = total
            values[-1, i] += scale * scale
    return values


def invert_on_grid(left: np.ndarray, right: np.ndarray, same: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Invert F(z, z')/(z z') at every pair of times, from the weights of two contours."""
    return 0.5 * (left @ same @ right.T + left @ mirrored @ right.conj().T).real
