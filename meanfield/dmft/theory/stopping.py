"""The best time to stop training, alone or together with the best ridge."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import DivergenceError
from ...models.optimizer import GradientDescent
from ...numerics.minima import smooth_minimum
from ...results import plots
from ...results.base import Result
from ...validation import check_flag, check_type
from ..model import Regression
from .asymptote import Asymptote, asymptote
from .curves import solve, step_errors
from .modes import EIGENVALUE, RANK
from .nodes import spectral_gap
from .problem import LONGEST_TIME, clock_of, natural_problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PER_DECADE = 6
_DECADES_AT_ONCE = 14


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoppingPoint(Result):
    """The least test error of a run. `model` has the best ridge."""

    axis: str = "time"
    time: np.floating | np.integer
    """For an optimizer, the step. For a flow, inf if the error has no minimum before the end."""
    ridge: np.floating
    test_error: np.floating
    numerical_error: np.floating
    optimizer: GradientDescent | None
    asymptotic: Asymptote | None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the training curve with its best point, and return the axes."""
        first, last = _time_span(self.model)
        last = min(last, 1e4 * self.time) if self.time else last
        ax = solve(self.model, self.optimizer or np.append(np.geomspace(first, last, 200), math.inf)).plot(ax)
        plots.draw_line(ax, self.time, self.test_error, marker="*", markersize=10, color="k", label="best")
        ax.legend(frameon=False)
        return ax

    def __repr__(self) -> str:
        return (
            f"<StoppingPoint {self.axis_label}: {self.time:g}, ridge: {self.ridge:g}, test_error: {self.test_error:g}>"
        )


class Best(NamedTuple):
    time: float
    error: float
    uncertainty: float


def early_stopping(
    model: Regression, optimizer: GradientDescent | None = None, tune_ridge: bool = False
) -> StoppingPoint:
    """Return the time, or the step, with the least test error.

    For eigenvalues i^−a and power i^−b with no ridge, the leading order in `asymptotic` is ::

        u = ((b − 1) A P / V)^(1/b),        time = u^a / (2P),        test_error = b V u / ((b − 1) P)
        A = Γ((b − 1)/a) / a,               V = Γ(1 − 1/a) (temperature + (2^(1 − 1/a) − 1) noise_variance)

    Parameters
    ----------
    model : Regression
    optimizer : GradientDescent or None
        None is the flow. For an optimizer the best of the steps 0, 1, …, steps is returned.
    tune_ridge : bool
        Minimize over the ridge too, in place of the model's.

    Returns
    -------
    StoppingPoint

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum.power_law(1.5), samples=1e6, temperature=0.1)
    >>> best = mf.dmft.early_stopping(model)
    >>> print(f"{best.time:.4f} {best.asymptotic.time:.4f}")
    1.5811 1.6667
    """
    check_type("model", model, Regression)
    if optimizer is not None:
        check_type("optimizer", optimizer, GradientDescent)
    if check_flag("tune_ridge", tune_ridge):
        model = replace(model, ridge=_best_ridge(model, optimizer))
    best, leading = _best_point(model, optimizer), asymptote(model)
    if leading and optimizer:
        leading = replace(leading, time=_steps_until(optimizer, leading.time))
    return StoppingPoint(
        model=model,
        time=np.int64(best.time) if optimizer else np.float64(best.time),
        ridge=np.float64(model.ridge),
        test_error=np.float64(best.error),
        numerical_error=np.float64(best.uncertainty),
        optimizer=optimizer,
        asymptotic=leading,
    )


def _steps_until(optimizer: GradientDescent, time: float) -> float:
    distance = time * (1 - optimizer.momentum)
    if np.ndim(optimizer.rate) == 0:
        return distance / float(optimizer.rate)
    return float(
        np.interp(distance, np.append(0, optimizer.rates.cumsum()), range(optimizer.steps + 1), right=math.inf)
    )


def _best_point(model: Regression, optimizer: GradientDescent | None) -> Best:
    if optimizer is None:
        return _best_time(model)
    errors, uncertainty = step_errors(model, optimizer)
    step = int(errors.argmin())
    if errors[-1] <= errors[step] + uncertainty[-1]:  # on a plateau, rounding would pick the step
        step = optimizer.steps
    return Best(step, errors[step], uncertainty[step])


def _time_span(model: Regression) -> tuple[float, float]:
    """Return a time before anything is learned, and one after which the error can only rise or stay."""
    problem, _ = natural_problem(model, np.array([math.inf]))
    capacity, last = min(problem.samples, problem.width, problem.modes), 0.1 * LONGEST_TIME
    if capacity < math.inf:
        last = min(last, 1e12 / np.interp(4 * capacity, problem.table[RANK], problem.table[EIGENVALUE]))
    last = min(last, 50 / max(spectral_gap(problem), 1 / LONGEST_TIME))
    fastest = (1 + problem.trace / problem.samples) * (1 + problem.trace / problem.width) + problem.ridge
    return 0.01 / fastest / clock_of(model), last / clock_of(model)


def _best_time(model: Regression) -> Best:
    first, last = _time_span(model)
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


def _best_ridge(model: Regression, optimizer: GradientDescent | None) -> float:
    ridgeless = replace(model, ridge=0.0)
    first, last = _time_span(ridgeless)
    if optimizer:
        last = max(min(last, float(optimizer.rates.sum()) / (1 - optimizer.momentum)), first)
    without = _best_point(ridgeless, optimizer)

    def at_rest(ridge: float) -> np.ndarray:
        return solve(replace(model, ridge=ridge), [math.inf]).test_error

    def stopped(ridge: float) -> np.ndarray:
        """Return the error of every step, or the least error of the flow."""
        with_ridge = replace(model, ridge=ridge)
        try:
            return step_errors(with_ridge, optimizer)[0] if optimizer else np.array([_best_time(with_ridge).error])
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
