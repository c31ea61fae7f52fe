"""Two layers with a linear part and atomic readouts: the equations for the log fields, and where iteration ends.

The unknowns are ln(θ/γ₁), then ln β of each amplitude, then ln r of each.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...errors import ConvergenceError
from ...numerics.jit import kernel, uncompiled
from ...numerics.relaxation import CEILING, FLOOR, FORCE, relax
from ..channels import Channel, gain
from ..matching import Denoiser, feedback, product_cost, tilt_with
from .neurons import (
    BETA,
    FEEDBACK,
    ROW_MASS,
    FirstFields,
    Pair,
    first_error_and_cost,
    first_nodes,
    neurons_at,
    row_cost,
    row_means,
    second_layer,
)

_NUDGE = 1e-6


class Rows(NamedTuple):
    pair: Pair
    channel: Channel
    tables: np.ndarray
    """The denoising table of each amplitude's product of weights."""
    classes: np.ndarray
    first_rule: int
    """For the jumps of the first layer, or HELD."""


@kernel
def rows_from(problem: Rows, u: np.ndarray) -> np.ndarray:
    count = problem.classes.shape[1]
    rows = np.empty((3, count))
    for j in range(count):
        rows[BETA, j] = math.exp(u[1 + j]) if u[1 + j] > FLOOR else 0.0
        rows[FEEDBACK, j] = math.exp(u[1 + count + j]) if u[1 + count + j] > FLOOR else 0.0
        rows[ROW_MASS, j] = problem.classes[1, j]
    return rows


@kernel
def _denoiser(problem: Rows, j: int) -> Denoiser:
    return Denoiser(problem.tables[j], 0.5, min(1.0, problem.pair.first_width / (problem.pair.second_width + 1)))


@kernel
def iterate_once(
    problem: Rows, alpha: float, rows: np.ndarray, nodes: np.ndarray, image: np.ndarray, overlaps: np.ndarray
) -> tuple[float, float]:
    """Fill in the log fields that these rows and this first layer create, and return their error and cost.

    The cost, and each row's E Q2 and Q21, are worked out only if `overlaps` has room for them.
    """
    pair, count = problem.pair, rows.shape[1]
    neurons = neurons_at(pair, nodes)
    error, cost = first_error_and_cost(pair, nodes, neurons)
    tilts, to_strength = np.empty(count), pair.first_linear * pair.first_width
    for j in range(count):
        beta, r, mass = rows[BETA, j], rows[FEEDBACK, j], rows[ROW_MASS, j]
        means, denoiser = row_means(pair.first.prior, neurons, beta, r), _denoiser(problem, j)
        tilts[j] = tilt_with(denoiser, means.deficit if beta + r > 0 else 1.0)
        left = feedback(denoiser, tilts[j], to_strength * beta)[2]
        loss, _, pull, _ = second_layer(pair, means, 1 - left, left)
        error += mass * problem.classes[0, j] * loss
        image[1 + j] = problem.classes[0, j] * pull / pair.second_width
        if overlaps.size:
            overlaps[0, j], overlaps[1, j], weight_cost = means.overlap, 1 - left, row_cost(pair, neurons, beta, r)
            cost += mass * (weight_cost + pair.second_width * product_cost(denoiser, tilts[j], to_strength * beta))
    drive = alpha * gain(problem.channel, error)[0] / pair.first_width
    image[0] = math.log(drive)
    for j in range(count):
        beta = drive * image[1 + j]
        r = feedback(_denoiser(problem, j), tilts[j], to_strength * beta)[0] / pair.first_width
        image[1 + j], image[1 + count + j] = math.log(beta + 1e-30), math.log(r + 1e-30)
    return error, cost


@kernel
def _fill_force(problem: Rows, alpha: float, u: np.ndarray, force: np.ndarray) -> None:
    rows = rows_from(problem, u)
    nodes = first_nodes(FirstFields(problem.pair, math.exp(u[0]), rows), problem.first_rule)
    iterate_once(problem, alpha, rows, nodes, force, np.empty((2, 0)))
    for j in range(len(u)):
        force[j] -= u[j]


@kernel
def _fill_linearization(problem: Rows, alpha: float, u: np.ndarray, rows: np.ndarray) -> None:
    """Fill in the force, then the columns of its Jacobian."""
    _fill_force(problem, alpha, u, rows[FORCE])
    nudged, held = u.copy(), np.empty(len(u), dtype=np.bool_)
    for j in range(len(u)):
        held[j] = u[j] <= FLOOR and rows[FORCE, j] <= 0
    for j in range(len(u)):
        nudge = _NUDGE
        for attempt in range(2 if u[j] > FLOOR else 0):
            nudge = nudge if attempt == 0 else -nudge
            nudged[j] = u[j] + nudge
            _fill_force(problem, alpha, nudged, rows[1 + j])
            nudged[j] = u[j]
            # If the second layer has no linear part, the whole first layer jumps at once. Stay on this side of that.
            if abs(rows[1 + j, 0] - rows[FORCE, 0]) + abs(rows[1 + j, j] - rows[FORCE, j]) < 1e3 * _NUDGE:
                break
        for i in range(len(u)):
            moves = u[j] > FLOOR and not held[i]
            rows[1 + j, i] = (rows[1 + j, i] - rows[FORCE, i]) / nudge if moves else -1.0 * (i == j)
    for j in range(len(u)):
        rows[FORCE, j] = 0.0 if held[j] else rows[FORCE, j]


def _linearize(args: tuple[Rows, float, dict[str, np.ndarray]], u: np.ndarray, rows: np.ndarray) -> bool:
    """The last row holds the growth rates. A firmly stable Jacobian from close by serves again."""
    problem, alpha, last = args
    if last and np.abs(u - last["u"]).max() < 2e-3 and last["rows"][-1].max() < -0.05:
        rows[1:] = last["rows"][1:]
        _fill_force(problem, alpha, u, rows[FORCE])
        rows[FORCE, (u <= FLOOR) & (rows[FORCE] <= 0)] = 0.0
        return math.isfinite(rows[FORCE].sum())
    _fill_linearization(problem, alpha, u, rows)
    if not math.isfinite(rows[:-1].sum()):
        return False
    rows[-1] = lapack.dgeev(rows[1:-1], compute_vl=False, compute_vr=False)[0]
    last.update(u=u.copy(), rows=rows.copy())
    return True


def _implicit_step(rows: np.ndarray, rate: float, force: np.ndarray, step: np.ndarray) -> bool:
    if max(rows[-1].tolist()) >= rate:
        step.fill(0.0)
        return False
    matrix = -rows[1:-1].T
    matrix.flat[:: len(step) + 1] += rate
    step[:] = lapack.dgesv(matrix, force)[2]  # NumPy's wrappers cost ten times the work at this size
    return True


def settle(problem: Rows, alpha: float, start: np.ndarray, memory: dict[str, np.ndarray] | None = None) -> np.ndarray:
    """Return the log fields at which iteration from `start` ends.

    Calls that each start from the end of the one before may share a `memory`, and then begin with a long step.
    """
    duration, memory = (1e3, memory) if memory else (1.0, {} if memory is None else memory)
    u, loop = np.clip(start, FLOOR, CEILING), uncompiled(relax)
    if not loop(_linearize, _implicit_step, (problem, alpha, memory), u, len(u) + 2, duration, ()):
        raise ConvergenceError(f"the saddle-point iteration did not converge at alpha = {alpha:g}")
    return u
