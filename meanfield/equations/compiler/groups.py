"""A group of means while it is being taken, for one value of all outer variables."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import kernel
from .instructions import LANES

REACH, FARTHEST = 9.0, 37.0
"""In standard deviations: where a bounded integrand has faded, and where the density leaves the range of floats."""
TOLERANCE = 1e-14
TOTAL, SUM_ROWS, STATE = 0, 6, 5
"""A rule works in rows of sums, with a column per integrand and the totals first, and in a state of whole numbers."""


class Group(NamedTuple):
    """Where its parts lie on the tape."""

    variable: int
    watches: int
    outputs: int
    body: int
    watched: int
    end: int
    deviation: float


@kernel
def enter(tape: np.ndarray, registers: np.ndarray, place: int, lane: int) -> Group:
    """Spread what a group imports from one lane over all of its own."""
    watches = place + 2 + tape[place, 1]
    for row in range(place + 2, watches):
        target, value = np.uint64(tape[row, 1]), registers[tape[row, 0], lane]
        for i in range(LANES):
            registers[target, i] = value
    outputs = watches + tape[place, 2]
    body, variance = outputs + tape[place, 3], registers[tape[place + 1, 1], lane]
    deviation = 0.0 if -1e-15 < variance < 0 else math.sqrt(variance)
    return Group(
        tape[place + 1, 0], watches, outputs, body, body + tape[place + 1, 2], body + tape[place + 1, 3], deviation
    )


@kernel
def place_points(registers: np.ndarray, group: Group, points: np.ndarray, first: int, last: int) -> int:
    """Give the variable these standard values, one per lane, and return their number."""
    variable = np.uint64(group.variable)
    for i in range(last - first):
        registers[variable, i] = group.deviation * points[np.uint64(first + i)]
    return last - first
