"""Adaptive panels for any mean, with edges at the integrands' kinks and graded toward their steep places.

Each call takes in the integrands' last values, and places the points for the next.
"""

import math

import numpy as np

from ...numerics.elementary import vector_exp
from ...numerics.jit import kernel
from ...numerics.quadrature import NODES, POINTS, SMOOTH, WARY, add_if_resolved, smooth_step
from .features import ROOT, STEEPNESS, merged
from .groups import FARTHEST, REACH, SUM_ROWS, TOLERANCE, TOTAL, Group
from .instructions import LANES
from .tape import STATUS

# Rows of an array of sums, after the total.
_SIZE, _LEFT, _RIGHT, _PEAK, _ALLOWED = range(1, SUM_ROWS)
_EDGES = np.array([-REACH, -6, -3, 0, 3, 6, REACH])
QUEUE = 2048
_MOST_PANELS = 6000
# The state: the queue's ends, the panels in flight, and the two reaches.
_HEAD, _TAIL, _PLACED, _FROM, _TO = range(5)


@kernel
def _push(queue: np.ndarray, state: np.ndarray, low: float, high: float, start: float, width: float) -> None:
    """Queue the part of the panel from `low` to `high` that begins at the share `start`."""
    slot = state[_TAIL] % QUEUE
    queue[slot, 0], queue[slot, 1], queue[slot, 2], queue[slot, 3] = low, high, start, width
    state[_TAIL] += 1


@kernel
def _push_span(queue: np.ndarray, state: np.ndarray, edges: np.ndarray, features: np.ndarray, count: int) -> None:
    more, size = np.empty(66 * count), 0
    for k in range(count):
        center, width, offset = features[ROOT, k], max(2 / features[STEEPNESS, k], 1e-15), 0.0
        while abs(offset) < 1:
            more[size] = center + offset
            size += edges[0] < center + offset < edges[-1]
            offset, width = (-offset, 3 * width) if offset > 0 else (width, width)
    edges = merged(edges, more, size)
    for j in range(1, len(edges)):
        _push(queue, state, edges[j - 1], edges[j], 0.0, 1.0)


@kernel
def _take_panels(
    tape: np.ndarray,
    registers: np.ndarray,
    group: Group,
    rounding: float,
    credit: float,
    state: np.ndarray,
    queue: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> bool:
    """Add the panels in flight to the totals, or queue their halves. Return whether all values were finite."""
    values = np.empty((state[_PLACED], sums.shape[1], NODES))
    noise = np.zeros((state[_PLACED], sums.shape[1]))
    for panel in range(state[_PLACED]):
        slot = (state[_HEAD] + panel) % QUEUE
        low, high, start, width = queue[slot, 0], queue[slot, 1], queue[slot, 2], queue[slot, 3]
        for k in range(sums.shape[1]):
            row, first, size, peak = group.outputs + k, np.uint64(NODES * panel), 0.0, sums[_PEAK, k]
            source, difference, operand = np.uint64(tape[row, 0]), tape[row, 3], tape[row, 4]
            for i in range(NODES):
                value = registers[source, first + np.uint64(i)]
                term = values[panel, k, i] = value * weights[first + np.uint64(i)]
                size, peak = size + abs(term), max(peak, abs(value))
            for i in range(NODES if difference else 0):
                if values[panel, k, i] != 0:
                    lane = NODES * panel + i
                    lost = abs(values[panel, k, i] * registers[operand, lane] / registers[difference, lane])
                    noise[panel, k] = max(noise[panel, k], lost * width)
            sums[_PEAK, k] = peak
            if not size < math.inf:
                registers[STATUS, 0] += size == math.inf or width < 1e-4  # else the integrand itself is undefined
                return False
            sums[_SIZE, k] = max(sums[_SIZE, k], size * width / NODES)
            if low == state[_FROM] and start == 0:
                sums[_LEFT, k] = abs(values[panel, k, 1]) / (high - low)
            if high == state[_TO] and start + width == 1:
                sums[_RIGHT, k] = abs(values[panel, k, NODES - 2]) / (high - low)
    for panel in range(state[_PLACED]):
        slot = (state[_HEAD] + panel) % QUEUE
        for k in range(sums.shape[1]):
            floor = noise[panel, k] + tape[group.outputs + k, 2] * min(sums[_PEAK, k], 1.0)
            sums[_ALLOWED, k] = (TOLERANCE + rounding) * sums[_SIZE, k] + 2e-16 * floor + 1e-305
        if not add_if_resolved(values[panel], queue[slot, 3], sums[_ALLOWED], sums[TOTAL], credit):
            for half in range(2):
                _push(
                    queue,
                    state,
                    queue[slot, 0],
                    queue[slot, 1],
                    queue[slot, 2] + half * queue[slot, 3] / 2,
                    queue[slot, 3] / 2,
                )
    state[_HEAD] += state[_PLACED]
    return True


@kernel
def _has_faded(sums: np.ndarray, end: int, reach: float, features: np.ndarray, count: int) -> bool:
    """Return whether nothing is left past an end. A small integral may yet have all its weight at a far feature."""
    more_to_come = False
    for k in range(count):
        more_to_come = more_to_come or features[ROOT, k] / reach >= 1
    for k in range(sums.shape[1]):
        if sums[end, k] > TOLERANCE * sums[_SIZE, k] or (
            more_to_come and sums[_SIZE, k] < 1e-6 * max(sums[_PEAK, k], 1)
        ):
            return False
    return True


@kernel
def step_panels(
    tape: np.ndarray,
    registers: np.ndarray,
    group: Group,
    features: np.ndarray,
    count: int,
    unbounded: bool,
    size: float,
    state: np.ndarray,
    queue: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    is_first: bool,
) -> int:
    """Return the number of lanes to evaluate next, or 0 once the totals are resolved or NaN.

    `size` is that of the arguments within the integrands, whose rounding errors limit the tolerance.
    """
    rounding, credit, failed = 2e-16 * min(size, 1e6), WARY if unbounded else SMOOTH, False
    if is_first:
        sums.fill(0.0)
        state[_HEAD], state[_TAIL], state[_FROM], state[_TO] = 0, 0, -int(REACH), int(REACH)
        _push_span(queue, state, _EDGES.copy(), features, count)
    elif not _take_panels(tape, registers, group, rounding, credit, state, queue, weights, sums):
        sums.fill(math.nan)
        return 0
    for side in range(2 if state[_HEAD] == state[_TAIL] else 0):
        reach, span = float(state[_FROM + side]), np.empty(2)
        if not _has_faded(sums, _LEFT + side, reach, features, count):
            failed = failed or abs(reach) >= FARTHEST
            state[_FROM + side] += 8 * side - 4
            span[side], span[1 - side] = state[_FROM + side], reach
            _push_span(queue, state, span, features, count)
    waiting = state[_TAIL] - state[_HEAD]
    if (
        failed
        or waiting > QUEUE - 32
        or state[_TAIL] > _MOST_PANELS
        or (waiting and queue[state[_HEAD] % QUEUE, 3] < 1e-15)
    ):
        registers[STATUS, 0] += 1
        sums.fill(math.nan)
        return 0

    state[_PLACED] = min(waiting, LANES // NODES)
    _place_panels(registers[group.variable], group.deviation, unbounded, state, queue, weights)
    return NODES * state[_PLACED]


@kernel
def _place_panels(
    variable: np.ndarray, deviation: float, unbounded: bool, state: np.ndarray, queue: np.ndarray, weights: np.ndarray
) -> None:
    for panel in range(state[_PLACED]):
        slot, first = (state[_HEAD] + panel) % QUEUE, np.uint64(NODES * panel)
        low, high, start, width = queue[slot, 0], queue[slot, 1], queue[slot, 2], queue[slot, 3]
        for i in range(NODES):
            share, lane = start + width * POINTS[i], first + np.uint64(i)
            variable[lane], weights[lane] = (
                smooth_step(share, low, high) if unbounded else (low + (high - low) * share, high - low)
            )
    for i in range(NODES * state[_PLACED]):
        weights[i] *= vector_exp(-0.5 * variable[i] * variable[i]) * (1 / math.sqrt(2 * math.pi))
        variable[i] *= deviation
