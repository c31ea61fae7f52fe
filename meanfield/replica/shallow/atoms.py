"""Readouts with several amplitudes: the equations for the log fields u = ln h of each, and where iteration ends.

Iteration is the flow du/dt = force(u). It is followed by implicit steps that grow until they are Newton's, so that
the slow passage just below a spinodal costs a few steps more, and is never mistaken for a solution.
"""

import math

import numpy as np

from ...errors import ConvergenceError
from ...numerics.jit import kernel
from ..priors import LARGEST_LOG_FIELD, cost_at
from ..units import MOMENTS, Moments, unit_at
from .coupling import boost_for, drive_for, tilt_for
from .system import System

FLOOR = -30.0
"""A log field at or below this is Q = 0."""
# Rows of a linearization. The Jacobian is the diagonal plus two outer products: felt by a class × caused by a class.
FORCE, DIAGONAL, FELT_DEFICIT, FELT_LOSS, CAUSED_DEFICIT, CAUSED_LOSS, BY_LOG_ALPHA = range(7)
ROWS = 7
_NUDGE = 1e-7


def ordered_starts(count: int) -> np.ndarray:
    """Return log fields with the j largest amplitudes at Q = 1 and the others at Q = 0, for j = 0, 1, …

    The last start has all of them halfway.
    """
    specialized = np.arange(count) >= np.arange(count, -1, -1)[:, None]
    return np.vstack([np.where(specialized, LARGEST_LOG_FIELD, FLOOR), np.zeros(count)])


def iterate(system: System, classes: np.ndarray, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the log fields at which iteration ends, indexed by α, start and amplitude."""
    ends = _relax_all(system, classes, alphas, starts)
    if (failed := np.isnan(ends).any(axis=(1, 2))).any():
        raise ConvergenceError(f"the saddle-point iteration did not converge at alpha = {alphas[failed][0]:g}")
    return ends


@kernel
def moments_of(system: System, classes: np.ndarray, log_fields: np.ndarray) -> Moments:
    """Average over classes, whose rows are v² and probability."""
    deficit = loss = cost = 0.0
    for j in range(len(log_fields)):
        h = math.exp(log_fields[j]) if log_fields[j] > FLOOR else 0.0
        unit, weight = unit_at(system.layer, h, math.log1p(h)), classes[0, j] * classes[1, j]
        deficit += weight * unit.deficit * (1 + unit.overlap)
        loss += weight * unit.loss
        cost += classes[1, j] * cost_at(system.layer.prior, math.log1p(h))
    return Moments(deficit, loss, cost)


@kernel
def states_of(system: System, classes: np.ndarray, log_fields: np.ndarray) -> np.ndarray:
    """Return, for each row of log fields, its moments followed by its overlaps."""
    states = np.zeros((len(log_fields), MOMENTS + classes.shape[1]))
    for i in range(len(log_fields)):
        states[i, 0], states[i, 1], states[i, 2] = moments_of(system, classes, log_fields[i])
        for j in range(classes.shape[1]):
            if log_fields[i, j] > FLOOR:
                h = math.exp(log_fields[i, j])
                states[i, MOMENTS + j] = unit_at(system.layer, h, math.log1p(h)).overlap
    return states


@kernel
def _fields(system: System, alpha: float, tilt: float, loss: float, guess: float) -> tuple[float, float, float]:
    drive = drive_for(system, alpha, tilt, loss, guess)
    boost, _, matrix_error = boost_for(system, tilt, drive)
    return drive, boost, 0.5 * system.quadratic * matrix_error + loss


@kernel
def linearize(
    system: System, classes: np.ndarray, alpha: float, log_fields: np.ndarray, guess: float, rows: np.ndarray
) -> float:
    """Fill in the force, ln(v² (A g'/Q + B) Q/h), and its derivatives. Return A, for the next `guess`."""
    deficit = loss = 0.0
    for j in range(len(log_fields)):
        h = math.exp(min(log_fields[j], LARGEST_LOG_FIELD))
        unit, weight, stretch = unit_at(system.layer, h, math.log1p(h)), classes[0, j] * classes[1, j], h / (1 + h)
        deficit += weight * unit.deficit * (1 + unit.overlap)
        loss += weight * unit.loss
        rows[CAUSED_DEFICIT, j] = -2 * weight * unit.overlap * unit.slope * stretch
        rows[CAUSED_LOSS, j] = 0.5 * unit.pull * rows[CAUSED_DEFICIT, j]
        # Parked until the fields are known.
        rows[FORCE, j], rows[DIAGONAL, j] = classes[0, j] / unit.ratio, -unit.log_ratio_slope * stretch
        rows[FELT_DEFICIT, j], rows[FELT_LOSS, j] = unit.pull, unit.pull_slope * stretch

    deficit = min(deficit, 1.0)
    tilt = tilt_for(system, deficit)
    drive, boost, error = _fields(system, alpha, tilt, loss, guess)
    deficit_step, loss_step = -_NUDGE * deficit, _NUDGE * (error + system.channel.noise)
    drive_1, boost_1, _ = _fields(system, alpha, tilt_for(system, deficit + deficit_step), loss, drive)
    drive_2, boost_2, _ = _fields(system, alpha, tilt, loss + loss_step, drive)
    drive_3, boost_3, _ = _fields(system, alpha * (1 + _NUDGE), tilt, loss, drive)
    for j in range(len(log_fields)):
        pull, pull_slope = rows[FELT_DEFICIT, j], rows[FELT_LOSS, j]
        field = drive * pull + boost + 1e-250
        rows[FORCE, j] = math.log(field * rows[FORCE, j] + 1e-300)
        rows[DIAGONAL, j] += drive * pull_slope / field
        rows[FELT_DEFICIT, j] = ((drive_1 - drive) * pull + (boost_1 - boost)) / field / deficit_step
        rows[FELT_LOSS, j] = ((drive_2 - drive) * pull + (boost_2 - boost)) / field / loss_step
        rows[BY_LOG_ALPHA, j] = ((drive_3 - drive) * pull + (boost_3 - boost)) / field / _NUDGE
    return drive


@kernel
def _freeze(log_fields: np.ndarray, rows: np.ndarray) -> None:
    """Hold the classes that have reached Q = 0 and are stable there."""
    for j in range(len(log_fields)):
        if log_fields[j] <= FLOOR and rows[FORCE, j] <= 0:
            for row in range(ROWS):
                rows[row, j] = -1.0 if row == DIAGONAL else 0.0


@kernel
def _implicit_step(rows: np.ndarray, rate: float, step: np.ndarray) -> bool:
    """Solve (rate − Jacobian) step = force, by Woodbury's formula. Return whether no mode grows faster than `rate`."""
    a, b, c, d, first, second, growing = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0
    for j in range(len(step)):
        inverse = 1 / (rate - rows[DIAGONAL, j])
        growing += inverse < 0
        by_deficit, by_loss = rows[CAUSED_DEFICIT, j] * inverse, rows[CAUSED_LOSS, j] * inverse
        a, b = a - by_deficit * rows[FELT_DEFICIT, j], b - by_deficit * rows[FELT_LOSS, j]
        c, d = c - by_loss * rows[FELT_DEFICIT, j], d - by_loss * rows[FELT_LOSS, j]
        first, second = first + by_deficit * rows[FORCE, j], second + by_loss * rows[FORCE, j]
    determinant = a * d - b * c
    first, second = (d * first - b * second) / determinant, (a * second - c * first) / determinant
    for j in range(len(step)):
        step[j] = (rows[FORCE, j] + rows[FELT_DEFICIT, j] * first + rows[FELT_LOSS, j] * second) / (
            rate - rows[DIAGONAL, j]
        )
    return (growing == 0 and determinant > 0) or (growing == 1 and determinant < 0)


@kernel
def distance_scale(log_field: float) -> float:
    """Return how much a change of the log field matters: little where Q is near 0, or very near 1."""
    return 1 / (1 + 0.03 * math.exp(-log_field)) if log_field < 6 else 3 / (log_field - 3)


@kernel
def _relax(system: System, classes: np.ndarray, alpha: float, u: np.ndarray, known: np.ndarray) -> bool:
    """Move u to where the flow ends, or onto a `known` end once it is close. Return whether that succeeded."""
    count = len(u)
    rows, trial_rows, step, trial = np.empty((ROWS, count)), np.empty((ROWS, count)), np.empty(count), np.empty(count)
    drive = linearize(system, classes, alpha, u, 0.0, rows)
    for j in range(count):
        if u[j] >= LARGEST_LOG_FIELD:  # from Q = 1 take one plain iteration
            u[j] = min(max(u[j] + rows[FORCE, j], FLOOR), LARGEST_LOG_FIELD)
    drive = linearize(system, classes, alpha, u, drive, rows)
    _freeze(u, rows)
    duration, force = 1.0, np.empty(count)
    for steps in range(5000):
        # The end that Newton's method predicts.
        stable, largest_force, remaining = _implicit_step(rows, 0.0, step), 0.0, 0.0
        for j in range(count):
            trial[j] = min(max(u[j] + step[j], FLOOR), LARGEST_LOG_FIELD)
            largest_force = max(largest_force, abs(rows[FORCE, j]))
            remaining = max(remaining, abs(step[j]) * max(distance_scale(u[j]), distance_scale(trial[j])))
        # At a threshold without noise the force vanishes faster than the Jacobian can tell.
        if largest_force < (1e-14 if steps < 1000 else 1e-10):
            return True
        if stable and remaining < 1e-10:
            for j in range(count):
                u[j] = trial[j]
            return True
        for k in range(len(known) if stable and remaining < 0.05 else 0):
            apart = 0.0
            for j in range(count):
                apart = max(apart, abs(trial[j] - known[k, j]))
            if apart < 0.1 * remaining:
                for j in range(count):
                    u[j] = known[k, j]
                return True

        if not _implicit_step(rows, 0.6 / duration, step):
            duration /= 2
            continue
        _implicit_step(rows, 1 / duration, step)
        travel = 0.0
        for j in range(count):
            trial[j] = min(max(u[j] + step[j], FLOOR), LARGEST_LOG_FIELD)
            if abs(step[j]) > abs(rows[FORCE, j]):  # a plain iteration passes no solution
                travel = max(travel, abs(trial[j] - u[j]) * max(distance_scale(u[j]), distance_scale(trial[j])))
        if travel > 0.7 and duration > 0.25:
            duration /= 2
            continue
        trial_drive = linearize(system, classes, alpha, trial, drive, trial_rows)
        _freeze(trial, trial_rows)
        # The change that the step would need in order to be exact, against the step itself.
        for j in range(count):
            rows[FORCE, j], force[j] = trial_rows[FORCE, j] - step[j] / duration, rows[FORCE, j]
            if min(u[j], trial[j]) <= FLOOR and step[j] <= 0:
                rows[FORCE, j] = 0.0
        _implicit_step(rows, 1 / duration, step)
        size = surprise = 0.0
        for j in range(count):
            scale, rows[FORCE, j] = max(distance_scale(u[j]), distance_scale(trial[j])), force[j]
            size, surprise = max(size, scale * abs(trial[j] - u[j])), max(surprise, scale * abs(step[j]))
        if math.isnan(trial_drive):
            return False
        if surprise > 0.4 * size + 1e-11 and duration > 0.25:
            duration /= 4
            continue
        for j in range(count):
            u[j] = trial[j]
        rows, trial_rows, drive = trial_rows, rows, trial_drive
        duration = min(duration * (16 if surprise < 0.1 * size else 3), 1e15)
    return False


@kernel
def _relax_all(system: System, classes: np.ndarray, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the log fields at which iteration ends, for each α and each start; NaN where it failed."""
    ends = np.empty((len(alphas), len(starts), starts.shape[1]))
    for i in range(len(alphas)):
        for k in range(len(starts)):
            for j in range(starts.shape[1]):
                ends[i, k, j] = starts[k, j]
            if not _relax(system, classes, alphas[i], ends[i, k], ends[i, :k]):
                ends[i, k, 0] = math.nan
    return ends
