"""Running a tape, with each Gaussian mean resolved to nearly all digits."""

import math
from typing import Any

import numpy as np

from ...numerics.jit import kernel
from .features import FEATURE_ROWS, ROOT, SCAN, list_brackets, list_lines, merged, narrow
from .groups import STATE, SUM_ROWS, TOTAL, enter, place_points
from .instructions import AT_ROOTS, LANES, run_arithmetic
from .panels import QUEUE, step_panels
from .tape import CENTERED, CURVED, ROUGH, STATUS, UNBOUNDED
from .trapezoid import UNSUITED, step_trapezoid

# Numba would compile a kernel anew for each literal argument.
_plain: Any = np.int64


@kernel
def evaluate(tape: np.ndarray, values: np.ndarray, registers: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out` from the registers that the last rows of the tape name. Return whether every mean was resolved."""
    registers[STATUS, 0] = 0.0
    end = len(tape) - len(out)
    _run(tape, values, registers, _plain(0), end, _plain(1))
    for i in range(len(out)):
        out[i] = registers[tape[end + i, 0], 0]
    return registers[STATUS, 0] == 0


@kernel
def _run(tape: np.ndarray, values: np.ndarray, registers: np.ndarray, first: int, last: int, lanes: int) -> None:
    """Run instructions on some lanes. Nested means recurse here alone, as Numba cannot cache mutual recursion."""
    place = run_arithmetic(tape, values, registers, first, last, lanes) if lanes else last
    if place == last:
        return
    zero, state, weights = _plain(0), np.empty(STATE, dtype=np.int64), np.empty(LANES)
    while place < last:
        sums, features = np.empty((SUM_ROWS, tape[place, 3])), np.empty((FEATURE_ROWS, LANES + tape[place, 2]))
        shape, is_sum, end, roots = tape[place, 4], tape[place, 0] == AT_ROOTS, last, features[ROOT]
        for lane in range(lanes):
            group, failures = enter(tape, registers, place, lane), registers[STATUS, 0]
            count, steepest, size, end = zero, 0.0, 0.0, group.end
            if shape & CURVED:
                # Turning points come first and join the scan, since two roots may lie close to one.
                scan = SCAN.copy()
                for stage in range(2):
                    placed = place_points(registers, group, scan, zero, len(scan))
                    _run(tape, values, registers, group.body, group.watched, placed)
                    known = count = zero if is_sum else count
                    count, slope, size = list_brackets(tape, registers, group, scan, stage == 0, features, known)
                    for attempt in range(80):
                        placed = place_points(registers, group, roots, known, count)
                        _run(tape, values, registers, group.body, group.watched, placed)
                        if narrow(registers, features, known, count, attempt < 15):
                            break
                    scan, steepest = merged(scan, roots, count), max(steepest, slope)
            else:
                registers[group.variable, 0], registers[group.variable, 1] = 0.0, group.deviation
                _run(tape, values, registers, group.body, group.watched, _plain(2))
                count, steepest, size = list_lines(tape, registers, group, features)

            if math.isnan(group.deviation) or registers[STATUS, 0] > failures:
                sums.fill(math.nan)
            elif is_sum or group.deviation == 0:
                if not is_sum:  # a single point, so that a vanishing variance is exact
                    roots[0], count = 0.0, zero + 1
                _run(tape, values, registers, group.body, end, place_points(registers, group, roots, zero, count))
                sums.fill(0.0)
                for k in range(sums.shape[1]):
                    for i in range(count):
                        sums[TOTAL, k] += registers[tape[group.outputs + k, 0], i]
            else:
                placed, centers = UNSUITED, count if shape & CENTERED else zero
                if not shape & ROUGH:
                    placed = step_trapezoid(
                        tape, registers, group, features, centers, steepest, zero, state, weights, sums
                    )
                while placed > 0:
                    _run(tape, values, registers, group.body, end, placed)
                    placed = step_trapezoid(
                        tape, registers, group, features, centers, steepest, placed, state, weights, sums
                    )
                queue, unbounded = np.empty((QUEUE if placed else 0, 4)), shape & UNBOUNDED > 0
                while placed:
                    placed = step_panels(
                        tape,
                        registers,
                        group,
                        features,
                        count,
                        unbounded,
                        size,
                        state,
                        queue,
                        weights,
                        sums,
                        placed < 0,
                    )
                    _run(tape, values, registers, group.body, end, placed)
            for k in range(sums.shape[1]):
                registers[tape[group.outputs + k, 1], lane] = sums[TOTAL, k]
        place = run_arithmetic(tape, values, registers, end, last, lanes)
