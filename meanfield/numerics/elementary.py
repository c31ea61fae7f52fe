"""exp and tanh to full precision, in forms that let the loops of a kernel vectorize, as the library's do not."""

import math

import numpy as np

from .jit import inlined, kernel

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 0, -1))


@kernel
def _exp_parts(x: float) -> tuple[float, float]:
    """Return s and r with exp(x) = 2 s (1 + r), for |x| ≤ 710."""
    shifted = np.float64(x * (1 / math.log(2)) + _ROUNDER)
    whole = shifted - _ROUNDER
    rest, series = x - whole * _LN2_HIGH - whole * _LN2_LOW, 0.0
    for coefficient in _TAYLOR:
        series = (series + coefficient) * rest
    return np.int64((shifted.view(np.int64) + 1022) << 52).view(np.float64), series


@inlined
def vector_exp(x: float) -> float:
    scale, series = _exp_parts(710.0 if x > 710 else -707.0 if x < -707 else x)
    return 0.0 if x < -707 else scale * (2 + 2 * series)


@inlined
def vector_tanh(x: float) -> float:
    scale, series = _exp_parts(-40.0 if abs(x) > 20 else -2 * abs(x))
    less_one = 2 * scale * series + (2 * scale - 1)
    return math.copysign(less_one / (2 + less_one), x)
