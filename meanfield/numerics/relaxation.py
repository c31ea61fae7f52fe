"""Where a fixed-point iteration ends, for unknowns that are logarithms of fields.

Iteration is the flow du/dt = force(u). It is followed by implicit steps that grow until they are Newton's, so that
the slow passage just below a fold costs a few steps more, and is never mistaken for a solution.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .jit import inlined, kernel
from .vectors import copy

FLOOR, CEILING = -30.0, 240.0
"""An unknown at the floor stands for a field of 0."""
FORCE = 0
"""The first row of a linearization. The others are the problem's own."""


@kernel
def distance_scale(log_field: float) -> float:
    """Return how much a change of a log field matters: little where the field is tiny or huge."""
    return 1 / (1 + 0.03 * math.exp(-log_field)) if log_field < 6 else 3 / (log_field - 3)


@kernel
def _advance(u: np.ndarray, step: np.ndarray, force: np.ndarray, trial: np.ndarray) -> tuple[float, float, float]:
    """Take a step. Return its size, the size of the parts that outrun a plain iteration, and the largest force."""
    size = outrun = largest = 0.0
    for j in range(len(u)):
        trial[j] = min(max(u[j] + step[j], FLOOR), CEILING)
        moved = abs(trial[j] - u[j]) * max(distance_scale(u[j]), distance_scale(trial[j]))
        size, largest = max(size, moved), max(largest, abs(force[j]))
        outrun = max(outrun, moved) if abs(step[j]) > abs(force[j]) else outrun
    return size, outrun, largest


@kernel
def _defect(
    u: np.ndarray, trial: np.ndarray, step: np.ndarray, duration: float, force: np.ndarray, out: np.ndarray
) -> None:
    """Fill in by how much the force at the end of an implicit step differs from what the step assumed."""
    for j in range(len(u)):
        out[j] = 0.0 if min(u[j], trial[j]) <= FLOOR and step[j] <= 0 else force[j] - step[j] / duration


@kernel
def _weighted_size(u: np.ndarray, trial: np.ndarray, change: np.ndarray) -> float:
    size = 0.0
    for j in range(len(u)):
        size = max(size, abs(change[j]) * max(distance_scale(u[j]), distance_scale(trial[j])))
    return size


@kernel
def _is_near(first: np.ndarray, second: np.ndarray, distance: float) -> bool:
    for j in range(len(first)):  # noqa: SIM110
        if not abs(first[j] - second[j]) < distance:
            return False
    return True


@inlined
def relax(
    linearize: Callable[[Any, np.ndarray, np.ndarray], bool],
    implicit_step: Callable[[np.ndarray, float, np.ndarray, np.ndarray], bool],
    problem: Any,
    u: np.ndarray,
    row_count: int,
    duration: float,
    known: np.ndarray,
) -> bool:
    """Move u to where the flow ends, or onto a `known` end once it is close. Return whether that succeeded.

    ``linearize(problem, u, rows)`` fills in the rows, holding any unknown that rests on the floor, and says whether it
    could. ``implicit_step(rows, rate, force, step)`` solves (rate − Jacobian) step = force, and says whether no mode
    grows faster than `rate`. `duration` is that of the first step; a plain iteration lasts 1.
    """
    rows, trial_rows = np.empty((row_count, len(u))), np.empty((row_count, len(u)))
    step, trial, defect = np.empty(len(u)), np.empty(len(u)), np.empty(len(u))
    if not linearize(problem, u, rows):
        return False
    for steps in range(5000):
        stable = implicit_step(rows, 0.0, rows[FORCE], step)
        remaining, _, largest_force = _advance(u, step, rows[FORCE], trial)
        # Right at a threshold with next to no noise, huge fields drift more slowly than the Jacobian can tell.
        if largest_force < (1e-8 if steps > 1000 and u.max() > 15 else 1e-14):
            return True
        if stable and remaining < 1e-10:
            copy(trial, u)
            return True
        for k in range(len(known) if stable and remaining < 0.05 else 0):
            if _is_near(trial, known[k], 0.1 * remaining):
                copy(known[k], u)
                return True

        while not (stable or implicit_step(rows, 0.6 / duration, rows[FORCE], step)) and duration > 1e-9:
            duration /= 2
        implicit_step(rows, 1 / duration, rows[FORCE], step)
        size, outrun, _ = _advance(u, step, rows[FORCE], trial)
        if outrun > 0.7 and duration > 0.25:  # a plain iteration passes no solution, but a long step might
            duration /= 2
            continue
        if not linearize(problem, trial, trial_rows):
            return False
        _defect(u, trial, step, duration, trial_rows[FORCE], defect)
        implicit_step(rows, 1 / duration, defect, step)
        surprise = _weighted_size(u, trial, step)
        if surprise > 0.4 * size + 1e-11 and duration > 0.25:
            duration /= 4
            continue
        copy(trial, u)
        rows, trial_rows = trial_rows, rows
        duration = min(duration * (100 if surprise < 0.02 * size else 16 if surprise < 0.1 * size else 3), 1e15)
    return False
