"""One step of Anderson acceleration, kept on the way that damped iteration would take."""

import math

import numpy as np

from ..numerics.jit import kernel, summing_kernel
from ..numerics.vectors import dot
from .settling import LARGEST_UNIT

MEMORY, _PATIENCE = 24, 12
_POINT, _RESIDUAL, TRIAL, LOW, HIGH, _BEST = range(6)
# The numbers that carry over between steps.
_STORED, _MIXING, _STRIDE, _SIZE, _LEAST, _STALE, SCALE, _HAS_TURNED, _IS_BOLD, _BACKTRACKS, _FARTHEST = range(11)
GO_ON, CONVERGED, _FAILED = range(3)


@summing_kernel
def _accelerate(
    history: np.ndarray, stored: int, residual: np.ndarray, size: float, mixing: float, step: np.ndarray
) -> int:
    """Fill in Anderson's step from past changes of x and of the residual, newest first. Return how many were of use."""
    moves, changes, own_moves, own_changes = history[0], history[1], history[2], history[3]
    left, used = residual / size, 0
    step.fill(0.0)
    for age in range(min(stored, len(moves))):
        move, change, source = own_moves[used], own_changes[used], (stored - 1 - age) % len(moves)
        for i in range(len(step)):
            move[i], change[i] = moves[source, i] / size, changes[source, i] / size
        length = math.sqrt(dot(change, change))
        for earlier in range(used):
            overlap = dot(change, own_changes[earlier])
            for i in range(len(step)):
                move[i] -= overlap * own_moves[earlier, i]
                change[i] -= overlap * own_changes[earlier, i]
        rest = math.sqrt(dot(change, change))
        if rest > 1e-5 * length:
            weight = dot(left, change) / rest
            for i in range(len(step)):
                move[i], change[i] = move[i] / rest, change[i] / rest
                step[i] -= size * weight * move[i]
                left[i] -= weight * change[i]
            used += 1
    for i in range(len(step)):
        step[i] += mixing * size * left[i]
    return used


@kernel
def advance(
    rows: np.ndarray, history: np.ndarray, state: np.ndarray, image: np.ndarray, tolerance: float, follow_flow: bool
) -> tuple[int, float]:
    """Judge the trial by its image, and set the next one. Returns the outcome and the trial's residual."""
    point, residual, trial, n = rows[_POINT], rows[_RESIDUAL], rows[TRIAL], len(image)
    size = extent = moved = turn = 0.0
    is_first = state[_MIXING] == 0
    for i in range(n):
        gap = image[i] - trial[i]
        size, extent = max(size, abs(gap)) if abs(gap) < math.inf else math.inf, max(extent, abs(trial[i]))
        if not is_first:
            moved, turn = max(moved, abs(trial[i] - point[i])), turn + gap * residual[i]
    if is_first:
        state[_MIXING], state[_STRIDE], state[_LEAST] = 1.0, 1.0, math.inf
        state[SCALE], state[_FARTHEST] = max(min(extent, LARGEST_UNIT), min(size, 1.0)), 1e100 * max(extent, 1.0)
    scale = max(state[SCALE], extent)
    overshot = (
        (state[_IS_BOLD] > 0 or turn < 0) and size > 2 * state[_SIZE] + tolerance * scale and state[_BACKTRACKS] < 8
    )
    if size == math.inf or (overshot and not is_first):
        if is_first or state[_BACKTRACKS] > 60:
            return _FAILED, size
        state[_BACKTRACKS] += 1
        for i in range(n):
            trial[i] = point[i] + 0.3 * (trial[i] - point[i])
        return GO_ON, size
    if size == 0:  # far out, a residual that only fades can round to 0
        return CONVERGED if is_first or moved <= 1e-6 * scale or state[_SIZE] > 1e-9 * scale else _FAILED, size

    if not is_first:
        slot = int(state[_STORED]) % history.shape[1]
        for i in range(n):
            history[0, slot, i], history[1, slot, i] = trial[i] - point[i], image[i] - trial[i] - residual[i]
        state[_STORED] += 1
        state[_HAS_TURNED] += turn < 0
        if turn < 0 and size > 0.9 * state[_SIZE] and not state[_IS_BOLD]:
            state[_MIXING] *= 0.5
    for i in range(n):
        point[i], residual[i] = trial[i], image[i] - trial[i]
    state[_SIZE], state[_BACKTRACKS] = size, 0
    if turn > 0 and not state[_IS_BOLD] and size > 1e3 * state[_LEAST]:  # the best point so far was by a repeller
        state[_LEAST] = math.inf
    state[_STALE] = 0 if size < 0.5 * state[_LEAST] else state[_STALE] + 1
    if size < state[_LEAST]:
        state[_LEAST] = size
        for i in range(n):
            rows[_BEST, i] = point[i]

    step = np.empty(n)
    used = _accelerate(history, int(state[_STORED]), residual, size, state[_MIXING], step)
    converged = used > 0 or (size <= 4e-16 * extent and is_first)
    for i in range(n):
        converged = converged and max(abs(residual[i]), abs(step[i])) <= tolerance * (abs(point[i]) + 1e-18 * scale)
    if converged:
        return CONVERGED, size
    # Rounding in the update has the last word once the residual is small, changes its sign and falls no further.
    if state[_STALE] >= _PATIENCE and state[_HAS_TURNED] > 0 and state[_LEAST] <= tolerance * scale:
        for i in range(n):
            trial[i] = rows[_BEST, i]
        return CONVERGED, size
    if extent > state[_FARTHEST]:
        return _FAILED, size

    is_bold = used > 0 and (not follow_flow or size <= 1e-9 * extent or dot(step, residual / size) > 0)
    # Away from a repeller the plain steps lengthen, since the secants point backward there.
    state[_STRIDE] = 1.0 if is_bold or is_first or turn < 0 else 2 * state[_STRIDE]
    state[_IS_BOLD], longest = is_bold, 0.0
    if not is_bold:
        state[_STORED] = 0
    for i in range(n):
        step[i] = step[i] if is_bold else state[_STRIDE] * state[_MIXING] * residual[i]
        longest = max(longest, abs(step[i]))
    share = (
        min(1.0, max(size, 10 * moved, 0.0 if follow_flow else scale) / longest)
        if is_bold
        else min(1.0, max(size, extent) / longest)
    )
    for i in range(n):
        trial[i] = point[i] + share * step[i]
        edge = min(max(trial[i], rows[LOW, i]), rows[HIGH, i])
        if edge != trial[i]:  # a bound is often a fixed point itself, so it is approached and not jumped on
            trial[i] = edge if abs(edge - point[i]) <= 1e-3 * tolerance * scale else edge + 0.01 * (point[i] - edge)
    return GO_ON, size
