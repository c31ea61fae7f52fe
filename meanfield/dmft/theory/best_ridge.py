"""The search for the ridge that makes the least test error smallest."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...errors import DivergenceError
from ...models.optimizer import GradientDescent
from ...numerics.minima import smooth_minimum
from ..model import Regression
from .best_time import Best, best_point, best_time, time_span
from .curves import solve, step_errors


def best_ridge(model: Regression, optimizer: GradientDescent | None) -> float:
    """Return the ridge at which the best point is best; 0 if none helps."""
    ridgeless = replace(model, ridge=0.0)
    first, last = time_span(ridgeless)
    if optimizer:
        last = max(min(last, float(optimizer.rates.sum()) / (1 - optimizer.momentum)), first)
    without = best_point(ridgeless, optimizer)

    def at_rest(ridge: float) -> np.ndarray:
        return solve(replace(model, ridge=ridge), [math.inf]).test_error

    def stopped(ridge: float) -> np.ndarray:
        """Return the error of every step, or the least error of the flow."""
        with_ridge = replace(model, ridge=ridge)
        try:
            return step_errors(with_ridge, optimizer)[0] if optimizer else np.array([best_time(with_ridge).error])
        except DivergenceError:
            return np.array([math.inf])

    # Stopping can mimic a ridge so well that only the equilibrium by itself tells the best one precisely.
    best = without.error, 0.0
    for errors in (stopped,) if optimizer else (at_rest, stopped):
        found = _least_over_ridge(errors, 1e-2 / last, 0.1 / first, without)
        if found[0] < best[0] - without.uncertainty:
            best = found
    return best[1]


def _least_over_ridge(
    errors: Callable[[float], np.ndarray], smallest: float, largest: float, ridgeless: Best
) -> tuple[float, float]:
    """Return the least of some errors over positive ridges, and its ridge. The range grows where it must."""
    grid = np.linspace(math.log(smallest), math.log(largest), min(2 + int(math.log(largest / smallest) / 2), 60))
    least = {point: errors(math.exp(point)).min() for point in grid}
    for _ in range(15):
        best, low, high = min(least, key=least.__getitem__), min(least), max(least)
        if best == low and abs(least[low] - ridgeless.error) > 2 * ridgeless.uncertainty:
            least[low - 3] = errors(math.exp(low - 3)).min()
        elif best == high and least[high] < ridgeless.error:
            least[high + 3] = errors(math.exp(high + 3)).min()
    if best in (low, high):
        return least[best], math.exp(best)
    low, high = max(point for point in least if point < best), min(point for point in least if point > best)
    top = least[high]
    while top == math.inf:
        high = 0.5 * (best + high)
        top = errors(math.exp(high)).min()

    # The least error over time is smooth in the ridge only nearby, so the interval narrows in rounds.
    ceiling = high
    for terms in (9, 7, 5):
        found = smooth_minimum(lambda logs: np.array([errors(one) for one in np.exp(logs)]), low, high, terms)
        low, high = found - (high - low) / 16, min(found + (high - low) / 16, ceiling)
    return min((errors(math.exp(found)).min(), math.exp(found)), (least[best], math.exp(best)))
