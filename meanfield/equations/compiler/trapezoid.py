"""The trapezoid rule for smooth integrands, checked by their spectrum.

Its points are evenly spaced, or crowd around one steep place: z = center + L asinh(width / L · sinh t) for even t,
which takes about a hundred of them however steep that is. Each call takes in the integrands' last values, and places
the points for the next.
"""

import math

import numpy as np

from ...numerics.elementary import vector_exp
from ...numerics.jit import kernel, summing_kernel
from .features import ROOT, STEEPNESS
from .groups import REACH, SUM_ROWS, TOLERANCE, TOTAL, Group
from .instructions import LANES

UNSUITED = -1
# Rows of an array of sums, after the total.
_SIZE, _LEFT, _COSINE, _SINE, _ALTERNATING = range(1, SUM_ROWS)
# The state. A pass runs from one column of a table to another, around a feature or else `_EVEN`.
_FEATURE, _LEVEL, _START, _NEXT, _STOP = range(5)
_EVEN = -1

# A row for each spacing of even points.
_PER_UNIT = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 18, 24])
_POINTS = np.arange(2 * int(REACH) * _PER_UNIT[-1] + 1) / _PER_UNIT[:, None] - REACH
_WEIGHTS = np.exp(-np.minimum(_POINTS**2, 100) / 2) / (math.sqrt(2 * math.pi) * _PER_UNIT[:, None])

# A row for each width of crowded points. t is 0 in the middle column.
_SPACING, _LENGTH, _MIDDLE = 0.105, 3.6, 175
_WIDTHS, _T = 1.9 * 0.85 ** np.arange(75)[:, None], _SPACING * np.arange(-_MIDDLE, _MIDDLE + 1)
_OFFSETS = _LENGTH * np.arcsinh(_WIDTHS / _LENGTH * np.sinh(_T))
_STRETCHES = _SPACING / math.sqrt(2 * math.pi) * _WIDTHS * np.cosh(_T) / np.cosh(_OFFSETS / _LENGTH)
_EXTRA_COLUMNS = np.log(_LENGTH / _WIDTHS[:, 0]) / _SPACING
_POINTS_PER_SLOPE = 4.4

# Waves of 0.45 and of 0.5 periods per point. The spectrum may vanish by chance at one of these, but hardly at both.
_PHASES = np.pi * np.arange(max(_POINTS.shape[1], len(_T)))
_WAVES = np.array([np.cos(0.9 * _PHASES), np.sin(0.9 * _PHASES), np.cos(_PHASES)])


@kernel
def _begin_crowded(features: np.ndarray, count: int, steepest: float, state: np.ndarray) -> bool:
    """Begin a pass around the steepest feature, if those points resolve all the others too."""
    feature = 0
    while feature < count and features[STEEPNESS, feature] < steepest:
        feature += 1
    if feature == count or not abs(features[ROOT, feature]) < REACH:
        return False
    level = 0
    while level < len(_WIDTHS) and _WIDTHS[level, 0] * steepest > 1.3:
        level += 1
    if not 0 < level < len(_WIDTHS):
        return False
    center = features[ROOT, feature]
    for k in range(count):
        gap = _SPACING * min(_WIDTHS[level, 0] + abs(features[ROOT, k] - center), _LENGTH)
        if _POINTS_PER_SLOPE * features[STEEPNESS, k] * gap > 1:
            return False
    state[_FEATURE], state[_LEVEL] = feature, level
    state[_START] = state[_NEXT] = _MIDDLE - 1 - int((REACH + center) / (_SPACING * _LENGTH) + _EXTRA_COLUMNS[level])
    state[_STOP] = _MIDDLE + 2 + int((REACH - center) / (_SPACING * _LENGTH) + _EXTRA_COLUMNS[level])
    return True


@kernel
def _begin_evenly(level: int, steepest: float, state: np.ndarray) -> bool:
    """Begin a pass of even points at this level or a finer one, if any resolves the steepest slope."""
    while level < len(_PER_UNIT) and _PER_UNIT[level] < _POINTS_PER_SLOPE * steepest + 0.7:
        level += 1
    if level >= len(_PER_UNIT):
        return False
    state[_FEATURE], state[_LEVEL], state[_STOP] = _EVEN, level, 2 * int(REACH) * _PER_UNIT[level] + 1
    state[_START] = state[_NEXT] = 0
    return True


@kernel
def _place(variable: np.ndarray, deviation: float, features: np.ndarray, state: np.ndarray, weights: np.ndarray) -> int:
    feature, level, first = state[_FEATURE], state[_LEVEL], np.uint64(state[_NEXT])
    lanes = min(state[_STOP] - state[_NEXT], LANES)
    if feature == _EVEN:
        for i in range(lanes):
            variable[i] = deviation * _POINTS[level, first + np.uint64(i)]
            weights[i] = _WEIGHTS[level, first + np.uint64(i)]
        return lanes
    center = features[ROOT, feature]
    for i in range(lanes):
        z = center + _OFFSETS[level, first + np.uint64(i)]
        variable[i] = deviation * z
        weights[i] = _STRETCHES[level, first + np.uint64(i)] * vector_exp(-0.5 * z * z)
    return lanes


@summing_kernel
def step_trapezoid(
    tape: np.ndarray,
    registers: np.ndarray,
    group: Group,
    features: np.ndarray,
    count: int,
    steepest: float,
    lanes: int,
    state: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Return the number of lanes to evaluate next, 0 once the totals are resolved, or UNSUITED.

    The first call has no `lanes`. The points may crowd around one of the first `count` features.
    """
    if lanes == 0:
        goes_on = _begin_crowded(features, count, steepest, state) or _begin_evenly(lanes, steepest, state)
    else:
        first = state[_NEXT]
        is_last, is_resolved = first + lanes == state[_STOP], True
        cosines, sines, signs = _WAVES[0, first:], _WAVES[1, first:], _WAVES[2, first:]
        for k in range(sums.shape[1]):
            source = np.uint64(tape[group.outputs + k, 0])
            total = size = cosine = sine = alternating = 0.0
            for i in range(lanes):
                term = weights[i] * registers[source, i]
                total, size, alternating = total + term, size + abs(term), alternating + term * signs[i]
                cosine, sine = cosine + term * cosines[i], sine + term * sines[i]
            if first > state[_START]:
                total, size, alternating = (
                    total + sums[TOTAL, k],
                    size + sums[_SIZE, k],
                    alternating + sums[_ALTERNATING, k],
                )
                cosine, sine = cosine + sums[_COSINE, k], sine + sums[_SINE, k]
            else:
                sums[_LEFT, k] = abs(weights[0] * registers[source, 0])
            sums[TOTAL, k], sums[_SIZE, k], sums[_ALTERNATING, k] = total, size, alternating
            sums[_COSINE, k], sums[_SINE, k] = cosine, sine
            ends = sums[_LEFT, k] + abs(weights[lanes - 1] * registers[source, lanes - 1])
            if is_last and not ends <= 0.1 * TOLERANCE * size < math.inf:
                return UNSUITED
            # The error is the spectrum at one period per point, so below the square of this.
            is_resolved = is_resolved and max(abs(cosine) + abs(sine), abs(alternating)) <= 1e-7 * size
        if is_last and is_resolved:
            return 0
        state[_NEXT] += lanes
        finer = state[_LEVEL] + 2 if state[_FEATURE] == _EVEN else 0
        goes_on = not is_last or _begin_evenly(finer, steepest, state)
    return _place(registers[group.variable], group.deviation, features, state, weights) if goes_on else UNSUITED
