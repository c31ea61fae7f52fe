"""The best time to stop training, alone or together with the best ridge."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...models.optimizer import GradientDescent
from ...results import plots
from ...results.base import Result
from ...validation import check_flag, check_type
from ..model import Regression
from .asymptote import Asymptote, asymptote
from .best_ridge import best_ridge
from .best_time import best_point, time_span
from .curves import solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the training curve with its best point, and return the axes."""
        first, last = time_span(self.model)
        last = min(last, 1e4 * self.time) if self.time else last
        curve = solve(self.model, self.optimizer or np.append(np.geomspace(first, last, 200), math.inf))
        ax, star = curve.plot(ax, **style), plots.styled_part(style, "best", color="k", marker="*", markersize=10)
        plots.draw_line(ax, self.time, self.test_error, **star)
        ax.legend(frameon=False)
        return ax

    def __repr__(self) -> str:
        return (
            f"<StoppingPoint {self.axis_label}: {self.time:g}, ridge: {self.ridge:g}, test_error: {self.test_error:g}>"
        )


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
        model = replace(model, ridge=best_ridge(model, optimizer))
    best, leading = best_point(model, optimizer), asymptote(model)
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
