"""From a start to one solution.

The search follows the flow dx/dt = residual by implicit steps that grow into Newton's, so it ends where damped
iteration would. A program's outputs are the n residuals, their Jacobian by rows, and margins that must not be negative.
"""

import math

import numpy as np

from ..numerics.jit import inlined, kernel
from ..numerics.vectors import copy, eliminate
from .compiler.instructions import LANES
from .compiler.machine import evaluate

SOLVED, BAD_START, STUCK = range(3)
MOST_STEPS, FULL_EFFORT = 300, 1500
_TOLERANCE, _PATIENCE = 1e-13, 30
LARGEST_UNIT = 1e3
"""A start sets the size below which an unknown counts as small, but one far out says nothing about the solution."""
_STEP, _NEWTON, _DEFECT, _POINT, _LEFT, _UNIT = range(6)


@kernel
def _largest(vector: np.ndarray, n: int) -> float:
    size = 0.0
    for i in range(n):
        size = max(size, abs(vector[i])) if abs(vector[i]) < math.inf else math.inf
    return size


@kernel
def _is_valid(out: np.ndarray, n: int) -> bool:
    """Check the residuals and margins. A Jacobian that is not finite becomes that of a plain iteration."""
    for i in range(n + n * n, len(out)):
        if not out[i] >= 0:
            return False
    if _largest(out[n:], n * n) == math.inf:
        for i in range(n * n):
            out[n + i] = -1.0 if i % (n + 1) == 0 else 0.0
    return _largest(out, n) < math.inf


@kernel
def _implicit_step(
    out: np.ndarray, n: int, damping: float, force: np.ndarray, matrix: np.ndarray, step: np.ndarray
) -> bool:
    """Solve (damping − Jacobian) step = force. Return whether that goes with the flow, and not toward a repeller."""
    for i in range(n):
        least = 1e-15 * _largest(out[n + n * i :], n) + 1e-300  # serves directions in which nothing changes
        for j in range(n):
            matrix[i, j] = (damping + least) * (i == j) - out[n + n * i + j]
        matrix[i, n] = force[i]
    positive, along = eliminate(matrix), 0.0
    for i in range(n):  # `step` may be the array of the force
        along += force[i] * np.sign(matrix[i, n]) * min(abs(matrix[i, n]), 1e100)
        step[i] = matrix[i, n]
    return positive and along >= 0


@kernel
def _is_within(step: np.ndarray, point: np.ndarray, relative: float, absolute: float) -> bool:
    for i in range(len(step)):  # noqa: SIM110
        if not abs(step[i]) <= relative * abs(point[i]) + absolute:
            return False
    return True


@kernel
def _is_each_settled(out: np.ndarray, newton: np.ndarray, point: np.ndarray, units: np.ndarray, noise: float) -> bool:
    """Return whether each unknown is at rest by its own size, or has a residual within rounding and `noise`."""
    n = len(point)
    for i in range(n):
        size, terms = max(abs(point[i]), units[i]), 0.0
        for j in range(n):
            terms += abs(out[n + n * i + j] * point[j])
        if not (abs(newton[i]) <= 1e-11 * size or abs(out[i]) <= 1e-14 * size + 1e-13 * terms + noise):
            return False
    return True


@kernel
def _move(values: np.ndarray, point: np.ndarray, step: np.ndarray, attempt: int, scale: float) -> bool:
    """Set the next trial, and return whether it is new. Later attempts stop at or before 0, where domains often end."""
    is_new = attempt == 0
    for i in range(len(point)):
        values[i] = point[i] + step[i]
        if attempt and values[i] * np.sign(point[i]) <= 0:
            values[i], is_new = 0.0 if attempt == 1 and abs(point[i]) < 1e-8 * scale else 1e-4 * point[i], True
    return is_new


@kernel
def _is_predicted(
    here: np.ndarray, there: np.ndarray, values: np.ndarray, damping: float, work: np.ndarray, matrix: np.ndarray
) -> bool:
    """Return whether the residual at the trial is about what the step assumed, measured as a distance."""
    n = work.shape[1]
    for i in range(n):
        work[_DEFECT, i] = there[i] - damping * (values[i] - work[_POINT, i])
    _implicit_step(here, n, damping, work[_DEFECT], matrix, work[_DEFECT])
    return _largest(work[_DEFECT], n) <= 0.5 * _largest(work[_STEP], n)


@inlined
def settle_stepwise(
    tape: np.ndarray, register_count: int, values: np.ndarray, n: int, here: np.ndarray, follow_flow: bool, effort: int
) -> tuple[int, int, float]:
    """Move ``values[:n]`` to a solution, and fill `here` with the outputs there.

    Without `follow_flow` the steps are Newton's, shortened, and unstable solutions attract too. `effort` bounds the
    number of evaluations. Returns the outcome, the number of steps, and the length of the Newton step that remains.
    """
    registers, there = np.empty((register_count, LANES)), np.empty(len(here))
    work, matrix = np.empty((6, n)), np.empty((n, n + 1))
    step, newton, point, units = work[_STEP], work[_NEWTON], work[_POINT], work[_UNIT]
    copy(values, point)
    evaluate(tape, values, registers, here)
    outcome = STUCK if _is_valid(here, n) else BAD_START
    start_size = min(_largest(point, n), LARGEST_UNIT) if _largest(point, n) > 0 else 1.0
    for i in range(n):
        units[i] = min(abs(point[i]), LARGEST_UNIT) if point[i] != 0 else min(start_size, 1.0)
    smallest_unit = start_size
    for i in range(n):
        smallest_unit = min(smallest_unit, units[i])
    damping, size, scale, trust_newton, steps = 0.0, math.inf, start_size, True, 0
    noise, attracts, quiet_steps = 0.0, False, 0
    while outcome == STUCK and steps < MOST_STEPS:
        attracts = _implicit_step(here, n, 0.0, here, matrix, newton)
        before, size, scale = size, _largest(newton, n), max(start_size, _largest(point, n))
        at_rounding = size <= 1e-7 * scale and size >= 0.9 * before and _largest(here, n) <= 1e-14 * scale
        stalled = at_rounding or 0.5 * before <= size <= 1e-11 * scale
        # Terms that cancel may leave noise in a small unknown. Were it no noise, a few more steps would remove it.
        quiet_steps += stalled and _is_each_settled(here, newton, point, units, 1e-14 * min(scale, 1.0))
        stalled = stalled and (quiet_steps > _PATIENCE or _is_each_settled(here, newton, point, units, 0.0))
        if stalled or _is_within(newton, point, _TOLERANCE, 1e-60 * scale):
            is_pole = False
            if _largest(here, n) > 1e-6 * scale:  # Newton's step is short by a pole too, but there the residual fades
                for i in range(n):
                    values[i] = point[i] + 1e3 * newton[i]
                evaluate(tape, values, registers, there)
                is_pole = _largest(there, n) < 0.01 * _largest(here, n)
            if not is_pole:
                outcome = SOLVED
                break
        is_near = _is_within(newton, point, 0.1, 1e-9 * smallest_unit)
        plain, share, accepted = not follow_flow or (is_near and trust_newton), 1.0, False
        for _ in range(60):
            if effort <= 0:
                break
            if plain or _implicit_step(here, n, damping, here, matrix, step):
                for i in range(n if plain else 0):
                    step[i] = share * newton[i]
                valid = False
                for attempt in range(3):
                    if not valid and _move(values, point, step, attempt, scale):
                        evaluate(tape, values, registers, there)
                        valid, effort = _is_valid(there, n) and _largest(values, n) < math.inf, effort - 1
                # A shortened Newton step should leave the rest of the residual.
                for i in range(n if plain and share < 1 else 0):
                    work[_LEFT, i] = there[i] - (1 - share) * here[i]
                left = work[_LEFT] if plain and share < 1 else there
                if valid and (
                    size <= 1e-7 * scale or _is_predicted(here, left, values, 0.0 if plain else damping, work, matrix)
                ):
                    accepted = True
                    break
            if not follow_flow:
                share /= 2
            elif plain:
                plain = trust_newton = False
            else:
                damping = 3 * damping if damping else 0.1 * max(_largest(here[n:], n * n), _largest(here, n) / scale)
        if not accepted:
            break
        noise = max(_largest(here, n), _largest(there, n))
        copy(values, point)
        copy(there, here)
        damping, steps = damping / 4, steps + 1

    # Steps only approach a root at 0, and at a bifurcation rounding hides it long before. It is taken if it is as
    # good as the point reached, and no residual that rounding could tell from 0 lies halfway.
    small = 0.0
    for i in range(n):
        step[i] = point[i] if abs(point[i]) < 1e-4 * max(scale, 1.0) else 0.0
        small = max(small, abs(step[i]))
    is_negligible = _is_within(step, units, 1e-13, 0.0)
    is_attractor = outcome == SOLVED and attracts and _is_within(newton, point, _TOLERANCE, 0.0)
    for halves in range(2 if is_negligible else 1, 3 if small > 0 and outcome != BAD_START else 0):
        for i in range(n):
            values[i] = point[i] - 0.5 * halves * step[i]
        evaluate(tape, values, registers, there)
        allowed = min(_largest(here, n), 1e-14 * scale) if halves == 2 else max(2 * min(noise, 1e-14), 4e-16 * small)
        if not (_is_valid(there, n) and _largest(there, n) <= allowed):
            break
        if not _implicit_step(there, n, 0.0, there, matrix, newton) and is_attractor and small <= 1e-13 * scale:
            break  # however small, the root that was reached is another one
        if (
            halves == 2
            and _largest(newton, n) <= 1e-11 * scale
            and _is_each_settled(there, newton, values[:n], units, 0.0)
        ):
            outcome, size = SOLVED, _largest(newton, n)
            copy(values, point)
            copy(there, here)
    copy(point, values)
    return outcome, steps, size


@kernel
def settle(
    tape: np.ndarray, register_count: int, values: np.ndarray, n: int, here: np.ndarray, follow_flow: bool, effort: int
) -> tuple[int, int, float]:
    """Run `settle_stepwise` in one compiled call."""
    return settle_stepwise(tape, register_count, values, n, here, follow_flow, effort)
