"""Readouts with several amplitudes: the equations for the log fields u = ln h of each, and where iteration ends."""

import math

import numpy as np

from ...errors import ConvergenceError
from ...numerics.jit import kernel
from ...numerics.relaxation import CEILING, FLOOR, FORCE, relax
from ...numerics.slices import blocks
from ..priors import cost_at
from ..units import MOMENTS, Moments, unit_at
from .coupling import boost_for, drive_for, tilt_for
from .system import System

# Rows of a linearization. The Jacobian is the diagonal plus two outer products: felt by a class × caused by a class.
DIAGONAL, FELT_DEFICIT, FELT_LOSS, CAUSED_DEFICIT, CAUSED_LOSS, BY_LOG_ALPHA = range(FORCE + 1, FORCE + 7)
ROWS = 7
_NUDGE, _FIELDS_AT_ONCE = 2e-6, 10_000


def ordered_starts(count: int) -> np.ndarray:
    """Return log fields with the j largest amplitudes at Q = 1 and the others at Q = 0, for j = 0, 1, …

    The last start has all of them halfway.
    """
    specialized = np.arange(count) >= np.arange(count, -1, -1)[:, None]
    return np.vstack([np.where(specialized, CEILING, FLOOR), np.zeros(count)])


def iterate(system: System, classes: np.ndarray, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the log fields at which iteration ends, indexed by α, start and amplitude."""
    ends = np.empty((len(alphas), *starts.shape))
    for part in blocks(len(alphas) * len(starts), _FIELDS_AT_ONCE / starts.shape[1]):
        _relax_some(system, classes, alphas, starts, part.start, part.stop, ends)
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
def _slopes(drive: float, boost: float, nudged: tuple[float, float, float], step: float) -> tuple[float, float]:
    return drive * math.log(nudged[0] / drive) / step, boost * math.log(nudged[1] / boost) / step if boost > 0 else 0.0


@kernel
def linearize(
    system: System, classes: np.ndarray, alpha: float, log_fields: np.ndarray, guess: float, rows: np.ndarray
) -> float:
    """Fill in the force, ln(v² (A g'/Q + B) Q/h), and its derivatives. Return A, for the next `guess`."""
    deficit = loss = 0.0
    for j in range(len(log_fields)):
        h = math.exp(min(log_fields[j], CEILING))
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
    # Differences of logarithms are exact for the power laws that hold near perfect recovery.
    unknown, stretch = error + system.channel.noise, math.expm1(_NUDGE)
    nudged = _fields(system, alpha, tilt_for(system, deficit / (1 + stretch)), loss, drive)
    drive_1, boost_1 = _slopes(drive, boost, nudged, -_NUDGE * deficit)
    drive_2, boost_2 = _slopes(
        drive, boost, _fields(system, alpha, tilt, loss + stretch * unknown, drive), _NUDGE * unknown
    )
    drive_3, boost_3 = _slopes(drive, boost, _fields(system, alpha * (1 + stretch), tilt, loss, drive), _NUDGE)
    for j in range(len(log_fields)):
        pull, pull_slope = rows[FELT_DEFICIT, j], rows[FELT_LOSS, j]
        field = drive * pull + boost + 1e-250
        rows[FORCE, j] = math.log(field * rows[FORCE, j] + 1e-300)
        rows[DIAGONAL, j] += drive * pull_slope / field
        rows[FELT_DEFICIT, j] = (drive_1 * pull + boost_1) / field
        rows[FELT_LOSS, j] = (drive_2 * pull + boost_2) / field
        rows[BY_LOG_ALPHA, j] = (drive_3 * pull + boost_3) / field
    return drive


@kernel
def log_fields_at(active: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the log field of every amplitude, given those of the active ones."""
    log_fields, k = np.full(len(active), FLOOR), 0
    for j in range(len(active)):
        if active[j]:
            log_fields[j], k = point[k], k + 1
    return log_fields


@kernel
def rows_at(system: System, classes: np.ndarray, active: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the linearization at a point: the log fields of the active amplitudes, then ln α."""
    rows = np.empty((ROWS, len(active)))
    linearize(system, classes, math.exp(point[-1]), log_fields_at(active, point), 0.0, rows)
    return rows


@kernel
def fill_force_and_jacobian(
    system: System, classes: np.ndarray, active: np.ndarray, point: np.ndarray, force: np.ndarray, jacobian: np.ndarray
) -> None:
    """Fill in the force on each active amplitude, and its derivatives by the point."""
    rows, places = rows_at(system, classes, active, point), [j for j in range(len(active)) if active[j]]
    for a, i in enumerate(places):
        for b, j in enumerate(places):
            coupling = rows[FELT_DEFICIT, i] * rows[CAUSED_DEFICIT, j] + rows[FELT_LOSS, i] * rows[CAUSED_LOSS, j]
            jacobian[a, b] = coupling + (rows[DIAGONAL, i] if i == j else 0.0)
        force[a], jacobian[a, -1] = rows[FORCE, i], rows[BY_LOG_ALPHA, i]


@kernel
def _linearize_held(
    problem: tuple[System, np.ndarray, float, np.ndarray], log_fields: np.ndarray, rows: np.ndarray
) -> bool:
    """Linearize, holding the classes that are stable at Q = 0. The problem's last entry carries the guess of A."""
    system, classes, alpha, drive = problem
    drive[0] = linearize(system, classes, alpha, log_fields, drive[0], rows)
    for j in range(len(log_fields)):
        if log_fields[j] <= FLOOR and rows[FORCE, j] <= 0:
            for row in range(ROWS):
                rows[row, j] = -1.0 if row == DIAGONAL else 0.0
    return not math.isnan(drive[0])


@kernel
def _implicit_step(rows: np.ndarray, rate: float, force: np.ndarray, step: np.ndarray) -> bool:
    """Solve (rate − Jacobian) step = force, by Woodbury's formula. Return whether no mode grows faster than `rate`."""
    a, b, c, d, first, second, growing = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0
    for j in range(len(step)):
        inverse = 1 / (rate - rows[DIAGONAL, j])
        growing += inverse < 0
        by_deficit, by_loss = rows[CAUSED_DEFICIT, j] * inverse, rows[CAUSED_LOSS, j] * inverse
        a, b = a - by_deficit * rows[FELT_DEFICIT, j], b - by_deficit * rows[FELT_LOSS, j]
        c, d = c - by_loss * rows[FELT_DEFICIT, j], d - by_loss * rows[FELT_LOSS, j]
        first, second = first + by_deficit * force[j], second + by_loss * force[j]
    determinant = a * d - b * c
    first, second = (d * first - b * second) / determinant, (a * second - c * first) / determinant
    for j in range(len(step)):
        step[j] = (force[j] + rows[FELT_DEFICIT, j] * first + rows[FELT_LOSS, j] * second) / (rate - rows[DIAGONAL, j])
    return (growing == 0 and determinant > 0) or (growing == 1 and determinant < 0)


@kernel
def _relax_some(
    system: System, classes: np.ndarray, alphas: np.ndarray, starts: np.ndarray, first: int, stop: int, ends: np.ndarray
) -> None:
    """Fill in where iteration ends, or NaN, for a range of the pairs of an α and a start."""
    rows = np.empty((ROWS, starts.shape[1]))
    for pair in range(first, stop):
        i, k = divmod(pair, len(starts))
        u, problem = ends[i, k], (system, classes, alphas[i], np.zeros(1))
        _linearize_held(problem, starts[k], rows)
        for j in range(len(u)):  # from Q = 1 take one plain iteration
            u[j] = min(max(CEILING + rows[FORCE, j], FLOOR), CEILING) if starts[k, j] >= CEILING else starts[k, j]
        if not relax(_linearize_held, _implicit_step, problem, u, ROWS, 1.0, ends[i, :k]):
            u[0] = math.nan
