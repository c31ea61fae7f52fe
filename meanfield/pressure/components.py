"""The two-component model: a shared and a private part of the loss, each consumed at its own rate."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..results import plots
from ..results.base import Result
from ..validation import as_real_array, check_axis, check_finite
from .arguments import check_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TIMES = 10_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoComponent(Result):
    """The two-component model against time. Losses leave out their common floor, and start at 1."""

    axis: str = "times"
    times: np.ndarray
    shared: np.ndarray
    """u, the shared part of the training loss that is still to be removed."""
    private: np.ndarray
    """v, the private part."""
    private_share: np.ndarray
    """r = v / (u + v)."""
    train_loss: np.ndarray
    test_loss: np.ndarray
    gap: np.ndarray
    """test_loss − train_loss. It need not move with a gap in accuracy."""
    transfer: np.ndarray
    """The fall of the validation loss per unit fall of the training loss."""
    density: np.ndarray
    """r²: the density, in units of the dispersion of the private allocations."""
    final_gap: float
    """The gap at t = inf."""
    best_time: float
    """The first time at which the validation loss is least; inf if it keeps falling."""

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the losses, their gap and the density, and return the axes."""
        ax = plots.axes_or_new(ax)
        looks = {name: plots.predicted(name, style) for name in ("test_loss", "train_loss")}
        looks["gap"] = plots.styled_part(style, "gap", color="C2", linestyle="-.")
        looks["density"] = plots.styled_part(style, "density", color="C3", linestyle=":")
        for name, look in looks.items():
            plots.draw_line(ax, self.times, getattr(self, name), **look)
        ax.set(xlabel="time", xscale="log" if ax.dataLim.x1 > 0 else "linear")
        ax.legend(frameon=False)
        return ax


def two_component(times: ArrayLike, rates: ArrayLike, transfers: ArrayLike, private_share: float) -> TwoComponent:
    """Solve the model in which training moves from shared features to private ones, which transfer less.

    With p = `private_share`::

        u = (1 − p) exp(−κ_u t),    v = p exp(−κ_v t),    r = v / (u + v)
        gap = (1 − τ_u)(1 − p − u) + (1 − τ_v)(p − v),    density = r²

    The ingredients are those of arXiv:2610.01425; the equations are our reconstruction. The density and the gap both
    rise, so here they correlate by construction.

    Parameters
    ----------
    times : float or array_like
        In any order; 0 and inf are allowed.
    rates : (float, float)
        κ_u > κ_v > 0, at which the shared and the private part are consumed.
    transfers : (float, float)
        1 ≥ τ_u > τ_v, the share of each part's fall that reaches the validation loss. Negative values raise it.
    private_share : float
        The private part of the initial loss, from 0 to 1.

    Returns
    -------
    TwoComponent

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.pressure.two_component([1, 5], rates=(1, 0.2), transfers=(0.9, -0.3), private_share=0.3)
    >>> print(model.gap.round(6), round(model.best_time, 6))
    [0.114943 0.316055] 4.444185
    """
    times = check_axis("times", times, most=MOST_TIMES)
    fast, slow = _check_pair("rates", rates)
    high, low = _check_pair("transfers", transfers)
    if slow <= 0:
        raise ValueError(f"rates must be positive, got {slow:g}")
    if high > 1:
        raise ValueError(f"transfers must be at most 1, got {high:g}")
    share = check_share("private_share", private_share)

    log_rate_ratio = math.log(fast) - math.log(slow)
    with np.errstate(over="ignore", under="ignore"):
        if 0 < share < 1:
            initial_log_odds = math.log(share) - math.log1p(-share)
            log_odds = initial_log_odds + (fast - slow) * times
        else:
            initial_log_odds = math.inf if share else -math.inf
            log_odds = np.full_like(times, initial_log_odds)
        shared, private = (1 - share) * np.exp(-fast * times), share * np.exp(-slow * times)
        gap = -(1 - high) * (1 - share) * np.expm1(-fast * times) - (1 - low) * share * np.expm1(-slow * times)
        remaining_share = _logistic(log_odds)
        transfer = high * _logistic(log_rate_ratio - log_odds) + low * _logistic(log_odds - log_rate_ratio)
        density = remaining_share**2

    if low < 0 < high:
        best_time = max(math.log(high) - math.log(-low) + log_rate_ratio - initial_log_odds, 0.0) / (fast - slow)
    else:
        best_time = math.inf if (low if share == 1 else high) > 0 else 0.0
    return TwoComponent(
        model={"rates": (fast, slow), "transfers": (high, low), "private_share": share},
        times=times[()],
        shared=shared,
        private=private,
        private_share=remaining_share,
        train_loss=shared + private,
        test_loss=shared + private + gap,
        gap=gap,
        transfer=transfer,
        density=density,
        final_gap=(1 - high) * (1 - share) + (1 - low) * share,
        best_time=best_time,
    )


def _check_pair(name: str, values: ArrayLike) -> tuple[float, float]:
    pair = as_real_array(name, values, (1,))
    if len(pair) != 2:
        raise ValueError(f"{name} must be two numbers, (shared, private); got {len(pair)}")
    shared, private = check_finite(name, pair).tolist()
    if shared <= private:
        raise ValueError(f"{name} must be (shared, private) with shared > private, got ({shared:g}, {private:g})")
    return shared, private


def _logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))
