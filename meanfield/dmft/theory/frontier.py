"""The best way to split a budget of compute between width and steps."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...errors import DivergenceError
from ...models.optimizer import MOST_STEPS, GradientDescent
from ...results import plots
from ...results.base import Result
from ...validation import check_axis, check_entries, check_type
from ..model import LARGEST_SIZE, Regression
from .curves import solve, step_errors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BUDGETS = 1000
_SHORT_RUN = 2000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Frontier(Result):
    """The best width and steps for each budget."""

    axis: str = "budgets"
    budgets: np.ndarray
    width: np.ndarray
    steps: np.ndarray
    test_error: np.ndarray
    numerical_error: np.ndarray
    optimizer: GradientDescent
    exponent: float | None
    """The slope of log test_error against log budget, by least squares. None without two budgets to fit."""
    width_exponent: float | None
    steps_exponent: float | None

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the least test error against the budget, and return the axes."""
        ax = plots.axes_or_new(ax)
        label = "compute-optimal" + ("" if self.exponent is None else f", exponent {self.exponent:.3f}")
        plots.draw_line(ax, self.budgets, self.test_error, **plots.styled(style, marker="o", label=label))
        return plots.finish_log_axes(ax, "width × batch × steps", "test_error")


class Plan(NamedTuple):
    error: float
    width: float
    steps: int
    uncertainty: float


def compute_optimal(model: Regression, optimizer: GradientDescent, budgets: ArrayLike) -> Frontier:
    """Return the whole numbers of random features and steps that give the least test error within each budget.

    ::

        width · batch · steps ≤ budget

    For eigenvalues i^−a and power i^−b with b < a + 1, no noise and large batches of fresh samples, the error falls
    as the budget to the power −(b − 1)/(a + 1).

    Parameters
    ----------
    model : Regression
        Its own width is not used. ``samples=inf, reduction="mean"`` is one-pass training.
    optimizer : GradientDescent
        Its own number of steps is not used. A schedule is stretched over each run, which spends the whole budget.
        A constant rate stops earlier where that is better. Widths at which the rate is unstable are left out.
    budgets : float or array_like

    Returns
    -------
    Frontier

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum.power_law(1.5), samples=float("inf"), reduction="mean")
    >>> frontier = mf.dmft.compute_optimal(model, mf.GradientDescent(0.5, 1, batch=100), [1e6, 1e7])
    >>> round(frontier.exponent, 1)
    -0.2
    """
    check_type("model", model, Regression)
    batch = check_type("optimizer", optimizer, GradientDescent).batch_size(model.samples)
    if batch == math.inf:
        raise ValueError("batch must be a whole number of samples when samples is inf, or a step has no finite cost")
    budgets = check_axis("budgets", budgets, most=MOST_BUDGETS, positive=True)
    affordable = (budgets >= batch) & (budgets <= batch * LARGEST_SIZE)
    check_entries("budgets", budgets, affordable, f"from one batch, {batch:g}, to {LARGEST_SIZE:g} batches")
    planner = _Planner(model, optimizer)
    # The largest budget comes first, so that its long runs serve the others.
    plans = {budget: planner.best_plan(math.floor(budget / batch)) for budget in np.unique(budgets)[::-1]}
    error, width, steps, uncertainty = np.array([plans[budget] for budget in budgets.ravel()]).T
    fitted = error > 100 * uncertainty

    def exponent(values: np.ndarray) -> float | None:
        logs = np.log(budgets.ravel()[fitted])
        if len(logs) < 2 or np.ptp(logs) < 1e-6:
            return None
        return float(np.polyfit(logs - logs.mean(), np.log(values[fitted]), 1)[0])

    fields = {"width": width, "steps": steps.astype(int), "test_error": error, "numerical_error": uncertainty}
    return Frontier(
        model=model,
        optimizer=optimizer,
        budgets=budgets[()],
        exponent=exponent(error),
        width_exponent=exponent(width),
        steps_exponent=exponent(steps),
        **{name: values.reshape(budgets.shape)[()] for name, values in fields.items()},
    )


class _Planner:
    """Searches over widths, and remembers the runs of a constant rate, which serve every shorter run too."""

    def __init__(self, model: Regression, optimizer: GradientDescent) -> None:
        self.model, self.optimizer = model, optimizer
        self.constant = bool((optimizer.rates == optimizer.rates[0]).all())
        self.time_per_step = float(optimizer.rates.mean()) / (1 - optimizer.momentum)
        self.settling = 20 / (1 - optimizer.momentum)
        self.runs: dict[float, tuple[np.ndarray, np.ndarray]] = {}
        self.instability = DivergenceError()

    def best_plan(self, units: int) -> Plan:
        """Return the best plan with width × steps at most `units`."""
        from scipy.optimize import minimize_scalar

        best = self._best_power_of_two(units)
        if self.optimizer.momentum > 0 and best.steps < 2 * self.settling:
            best = min(best, *self._short_runs(units))

        def smooth_error(log_width: float) -> float:
            steps = max(round(units / math.exp(log_width)), 1)
            return math.log(min(max(self._plan(units / steps, steps, best.error).error, 1e-300), 1e300))

        bounds = math.log(max(best.width / 2, 1)), math.log(min(2 * best.width, units))
        width = math.exp(minimize_scalar(smooth_error, bounds=bounds, method="bounded", options={"xatol": 2e-3}).x)
        # Rounding wastes least if the smaller of width and steps is chosen, and the other fills the budget.
        by_width = width * width < units
        middle = round(width if by_width else units / width)
        nearby = range(max(middle - 3, 1), min(middle + 3, units) + 1)
        widths = {max(round(width), 1), *(count if by_width else units // count for count in nearby)}
        return min(best, *(self._plan(one, units // one, best.error) for one in widths if one <= units))

    def _short_runs(self, units: int) -> list[Plan]:
        """Try runs so short that momentum makes the error swing with their length, and powers of two miss the dips."""
        longest = min(self.settling, units, _SHORT_RUN)
        lengths = np.geomspace(1, longest, 2 + int(16 * math.log(longest))).round()
        return [self._plan(width, units // width, math.inf) for width in {units // int(one) for one in lengths}]

    def _best_power_of_two(self, units: int) -> Plan:
        """Halve the width until the error has risen twice, below any peak at width = samples."""
        width, rises = units, 0
        best = self._plan(width, 1, math.inf)
        while width > 1:
            width = 1 << (width - 1).bit_length() - 1
            plan = self._plan(width, units // width, best.error)
            settled = units // width > self.settling and 2 * width < self.model.samples
            best, rises = min(best, plan), rises + 1 if plan.error > best.error and settled else 0
            if rises == 2:
                break
        if best.error == math.inf:
            raise self.instability
        return best

    def _plan(self, width: float, steps: int, to_beat: float) -> Plan:
        model = replace(self.model, width=width)
        if steps > _SHORT_RUN:
            steps, flow_error = self._useful_steps(model, steps)
            # Runs this long follow the flow closely, and batches only add to the error.
            if flow_error > 1.01 * to_beat and steps > 10 * _SHORT_RUN / (1 - self.optimizer.momentum):
                return Plan(flow_error, width, steps, 0.0)
            if steps > MOST_STEPS:
                raise ValueError(
                    f"budgets must be smaller or the rate larger: width {width:.0f} would have to be tried "
                    f"for {steps:,} steps, above the size limit of {MOST_STEPS:,}"
                )
        try:
            errors, uncertainty = self._run(model, steps)
        except DivergenceError as error:
            self.instability = error
            return Plan(math.inf, width, steps, 0.0)
        if self.constant:
            steps = 1 + int(np.argmax(errors[1:] <= errors[1:].min() + uncertainty[0]))
        return Plan(errors[steps], width, steps, uncertainty[steps])

    def _useful_steps(self, model: Regression, steps: int) -> tuple[int, float]:
        """Return how many steps can still matter, and the error that the flow reaches."""
        counts = np.geomspace(1, float(steps), 100)
        flow = solve(model, counts * self.time_per_step)
        if not self.constant:
            return steps, flow.test_error[-1]
        least = flow.test_error.min()
        arrival = counts[np.argmax(flow.test_error <= least + 1e-12 * flow.test_error[0])]
        return min(steps, math.ceil(3 * arrival + 5 * self.settling)), least

    def _run(self, model: Regression, steps: int) -> tuple[np.ndarray, np.ndarray]:
        if len(self.runs.get(model.width, [()])[0]) > steps:
            errors, uncertainty = self.runs[model.width]
            return errors[: steps + 1], uncertainty[: steps + 1]
        # Each step takes the mean rate of its share of the schedule. As an array, it goes by the faster contour.
        given = self.optimizer.rates
        reached = np.interp(np.linspace(0, len(given), steps + 1), range(len(given) + 1), np.append(0, given.cumsum()))
        rates = np.full(steps, given[0]) if self.constant else np.maximum(np.diff(reached), 0) * (steps / len(given))
        run = step_errors(model, replace(self.optimizer, rate=rates, steps=steps))
        if self.constant and model.width.is_integer() and int(model.width).bit_count() == 1:
            self.runs[model.width] = run
        return run
