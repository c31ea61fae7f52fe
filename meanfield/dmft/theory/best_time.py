"""The search for the least test error over time."""

import math
from typing import NamedTuple

import numpy as np

from ...models.optimizer import GradientDescent
from ...numerics.minima import smooth_minimum
from ..model import Regression
from .curves import solve, step_errors
from .edges import spectral_gap
from .modes import EIGENVALUE, RANK
from .problem import LONGEST_TIME, clock_of, natural_problem

_PER_DECADE = 6
_DECADES_AT_ONCE = 14


class Best(NamedTuple):
    time: float
    error: float
    uncertainty: float


def best_point(model: Regression, optimizer: GradientDescent | None) -> Best:
    """Return the best time of the flow, or the best step of an optimizer."""
    if optimizer is None:
        return best_time(model)
    errors, uncertainty = step_errors(model, optimizer)
    step = int(errors.argmin())
    if errors[-1] <= errors[step] + uncertainty[-1]:  # on a plateau, rounding would pick the step
        step = optimizer.steps
    return Best(step, errors[step], uncertainty[step])


def time_span(model: Regression) -> tuple[float, float]:
    """Return a time before anything is learned, and one after which the error can only rise or stay."""
    problem, _ = natural_problem(model, np.array([math.inf]))
    capacity, last = min(problem.samples, problem.width, problem.modes), 0.1 * LONGEST_TIME
    if capacity < math.inf:
        last = min(last, 1e12 / np.interp(4 * capacity, problem.table[RANK], problem.table[EIGENVALUE]))
    last = min(last, 50 / max(spectral_gap(problem), 1 / LONGEST_TIME))
    fastest = (1 + problem.trace / problem.samples) * (1 + problem.trace / problem.width) + problem.ridge
    return 0.01 / fastest / clock_of(model), last / clock_of(model)


def best_time(model: Regression) -> Best:
    """Scan the flow, then refine its deepest dips."""
    first, last = time_span(model)
    ends = solve(model, [0.0, math.inf])
    start, end = map(Best, ends.times, ends.test_error, ends.numerical_error)
    best = end if end.error < start.error else start
    if model.samples == model.width == math.inf and model.temperature == 0:
        return best  # every mode moves straight to its rest
    times, errors = _scan(model, first, last, best.error)
    if errors.argmin() == len(errors) - 1 and errors[-1] < (1 - 1e-6) * best.error - 2 * start.uncertainty:
        times, errors = _scan_late(model, times, errors)
    if errors[0] <= errors[1]:  # with little signal the minimum comes very early
        early_times, early_errors = _scan(model, 1e-12 * first, first, math.inf)
        times, errors = np.append(early_times[:-1], times), np.append(early_errors[:-1], errors)
    inner = errors[1:-1]
    dips = 1 + np.flatnonzero((inner <= errors[:-2]) & (inner <= errors[2:]) & (inner <= 1.1 * errors.min()))
    for i in dips[np.argsort(errors[dips])[:3]]:
        if abs(errors[i] - end.error) <= end.uncertainty < math.inf and errors[i + 1] - errors[i] <= end.uncertainty:
            continue
        low, high = np.log(times[[i - 1, i + 1]])
        time = math.exp(smooth_minimum(lambda logs: solve(model, np.exp(logs)).test_error, low, high, 15))
        there = solve(model, time)
        if there.test_error + there.numerical_error < best.error - best.uncertainty:
            best = Best(time, float(there.test_error), float(there.numerical_error))
    return best


def _scan_late(model: Regression, times: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Extend a scan that ends falling although the error at rest is larger, as it does with very little noise."""
    longest = 0.99 * LONGEST_TIME / clock_of(model)
    while errors.argmin() == len(errors) - 1:
        if times[-1] >= longest:
            raise ValueError(f"the test error of this model is still falling at {longest:.3g}, the limit of times")
        later, more = _scan(model, times[-1], min(1e6 * float(times[-1]), longest), errors[-1])
        times, errors = np.append(times[:-1], later), np.append(errors[:-1], more)
    return times, errors


def _scan(model: Regression, first: float, last: float, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the test error on a logarithmic grid, until its thermal part, which only grows, is too large."""
    times = np.geomspace(first, last, 3 + math.ceil(_PER_DECADE * math.log10(last / first)))
    errors = np.empty(0)
    while len(errors) < len(times):
        curve = solve(model, times[len(errors) :][: _PER_DECADE * _DECADES_AT_ONCE])
        errors = np.append(errors, curve.test_error)
        if (curve.test_error - curve.mean_predictor_error)[-2:].min() > min(least, errors.min()):
            break
    return times[: len(errors)], errors
