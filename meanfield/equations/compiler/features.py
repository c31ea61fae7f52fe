"""Where an integrand has kinks or is steep: the roots of the expressions that a group watches."""

import math

import numpy as np

from ...numerics.jit import kernel
from .groups import FARTHEST, REACH, Group
from .instructions import KINK, LANES, STEEP, TURNING
from .tape import STATUS

# Rows of an array of features. The last six serve the search for the root.
ROOT, STEEPNESS, _WATCH, _LOW, _HIGH, _SIGN, _BEFORE, _VALUE = range(8)
FEATURE_ROWS = 8
SCAN = np.concatenate([np.linspace(-FARTHEST, -10, 10), np.linspace(-9.03, 9.04, 73), np.linspace(10, FARTHEST, 10)])
_MOST = LANES - len(SCAN)


@kernel
def list_lines(tape: np.ndarray, registers: np.ndarray, group: Group, features: np.ndarray) -> tuple[int, float, float]:
    """List the roots of linear watches from their values at 0 and 1. Returns what `list_brackets` does."""
    count, steepest, size = 0, 0.0, 0.0
    for row in range(group.watches, group.outputs):
        start = registers[tape[row, 1], 0]
        slope = registers[tape[row, 1], 1] - start
        steepness = abs(slope) if tape[row, 0] == STEEP else 0.0
        steepest, size = max(steepest, steepness), max(size, abs(start) if steepness else 0.0)
        if abs(start) < FARTHEST * abs(slope):
            features[ROOT, count], features[STEEPNESS, count] = -start / slope, steepness
            count += 1
    return count, steepest, size


@kernel
def list_brackets(
    tape: np.ndarray,
    registers: np.ndarray,
    group: Group,
    scan: np.ndarray,
    turning: bool,
    features: np.ndarray,
    count: int,
) -> tuple[int, float, float]:
    """Add the sign changes along a scan, either of the watches' derivatives or of the watches.

    Returns the new count, the steepest slope that matters, and the watches' size near the center.
    """
    steepest = size = 0.0
    for row in range(group.watches, group.outputs):
        kind, watch = tape[row, 0], tape[row, 1]
        for i in range(1, len(scan) if (kind == TURNING) == turning else 0):
            a, b = registers[watch, i - 1], registers[watch, i]
            slope, crosses = abs(b - a) / (scan[i] - scan[i - 1]), a < 0 <= b or b < 0 <= a
            steepness = slope if kind == STEEP else math.sqrt(slope) if kind == TURNING else 0.0
            if abs(scan[i]) < REACH and (crosses or (kind == STEEP and min(abs(a), abs(b)) < 10)):
                steepest = max(steepest, steepness)
            if kind == STEEP and abs(scan[i]) < 3:
                size = max(size, abs(b))
            size = max(size, steepness * abs(scan[i])) if crosses else size
            if not crosses or (kind != KINK and a * b == 0 and abs(scan[i]) > REACH):
                continue
            if count >= _MOST:
                registers[STATUS, 0] += kind == KINK  # oscillations need no edges, but jumps do
                continue
            share = a / (a - b) if 0 <= a / (a - b) <= 1 else 0.5
            features[ROOT, count], features[STEEPNESS, count] = scan[i - 1] + share * (scan[i] - scan[i - 1]), steepness
            features[_LOW, count], features[_HIGH, count], features[_SIGN, count] = scan[i - 1], scan[i], b - a
            features[_WATCH, count], features[_BEFORE, count], features[_VALUE, count] = watch, scan[i], b
            count += 1
    return count, steepest, size


@kernel
def narrow(registers: np.ndarray, features: np.ndarray, first: int, count: int, by_secant: bool) -> bool:
    """Improve all roots at once, each from the value in its own lane. Return whether they have settled."""
    settled = True
    for k in range(first, count):
        z, value = features[ROOT, k], registers[int(features[_WATCH, k]), k - first]
        features[_HIGH if (value > 0) == (features[_SIGN, k] > 0) else _LOW, k] = z
        low, high = features[_LOW, k], features[_HIGH, k]
        better = z - value * (z - features[_BEFORE, k]) / (value - features[_VALUE, k])
        if value == 0 or min(abs(better - z), high - low) <= 4e-16 * (1 + abs(z)) or z == features[_BEFORE, k]:
            features[_BEFORE, k] = z
            continue
        features[ROOT, k] = better if by_secant and low < better < high else 0.5 * (low + high)
        features[_BEFORE, k], features[_VALUE, k], settled = z, value, False
    return settled


@kernel
def merged(points: np.ndarray, more: np.ndarray, count: int) -> np.ndarray:
    """Return `points` and the first of `more` in order, without repeats."""
    both, size = np.empty(len(points) + count), 0
    for i in range(len(both)):
        point, at = points[i] if i < len(points) else more[i - len(points)], size
        while at and both[at - 1] > point:
            at -= 1
        if not at or both[at - 1] < point:
            for j in range(size, at, -1):
                both[j] = both[j - 1]
            both[at], size = point, size + 1
    return both[:size]
