"""What the theory and the simulator of data reuse return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..models.optimizer import GradientDescent
from ..results import plots
from ..results.base import Result, Simulated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCORES = ("train_loss", "test_loss", "train_error", "test_error")
_MOST_MARKERS = 25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Training(Result):
    """Losses and errors after each number of steps. Under decoupled descent, train values use the corrected fields."""

    dimensions: ClassVar = {
        "overlap": ("cluster", "unit"),
        "self_overlap": ("unit", "other_unit"),
        "head": ("parameter",),
        **dict.fromkeys(("correlation", "memory", "response"), ("other_times", "unit", "other_unit")),
    }
    axis: str = "times"
    optimizer: GradientDescent
    decoupled: bool
    times: np.ndarray
    train_loss: np.ndarray
    """The mean over all training samples, without the ridge term."""
    test_loss: np.ndarray
    train_error: np.ndarray
    """The share misclassified, or the mean squared error of a regression."""
    test_error: np.ndarray
    overlap: np.ndarray
    """M = means · W, or teacher · W, indexed [t, cluster, unit]."""
    self_overlap: np.ndarray
    """Q = WᵀW, indexed [t, unit, unit]."""
    head: np.ndarray | None = None
    """The head's parameters, indexed [t, parameter]."""
    correlation: np.ndarray | None = None
    """W_sᵀW_t, indexed [t, s, unit, unit]."""
    memory: np.ndarray | None = None
    """K(s, t), indexed [t, s, unit, unit]; 0 for s > t."""
    response: np.ndarray | None = None
    """R(s, t), indexed [t, s, unit, unit]; 0 for s ≥ t."""
    train_loss_stderr: np.ndarray
    test_loss_stderr: np.ndarray
    train_error_stderr: np.ndarray
    test_error_stderr: np.ndarray
    overlap_stderr: np.ndarray
    self_overlap_stderr: np.ndarray
    head_stderr: np.ndarray | None = None
    correlation_stderr: np.ndarray | None = None
    memory_stderr: np.ndarray | None = None
    response_stderr: np.ndarray | None = None

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the test and train loss against the step, and return the axes."""
        ax = plots.axes_or_new(ax)
        for name in ("test_loss", "train_loss", "certified_loss"):
            if getattr(self, name, None) is not None:
                self._draw(ax, name, style)
        ax.set(xlabel="step", ylabel="loss")
        ax.locator_params(axis="x", integer=True)
        ax.legend(frameon=False)
        return ax

    def _draw(self, ax: "Axes", name: str, style: plots.Style) -> None:
        plots.draw_line(ax, self.times, getattr(self, name), from_zero=True, **plots.predicted(name, style))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictedTraining(Training):
    """The limit of many dimensions. Each ``<field>_stderr`` is a Monte Carlo error, and so is 0 for quadrature."""

    numerical_error: np.ndarray
    """The largest error among the two losses and the two errors: a standard error, or the change on refining."""
    method: str
    """Either "quadrature" or "sampling"."""
    seed: int | None = None
    paths: int | None = None
    """The number of effective samples, over all replicates."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedTraining(Training, Simulated):
    """Means over data sets. The certified fields estimate the test values from the training set alone."""

    dim: int
    start: str
    certified_loss: np.ndarray | None = None
    certified_error: np.ndarray | None = None
    certified_loss_stderr: np.ndarray | None = None
    certified_error_stderr: np.ndarray | None = None

    def _draw(self, ax: "Axes", name: str, style: plots.Style) -> None:
        shown = slice(None, None, -(-len(self.times) // _MOST_MARKERS))
        values, stderr = getattr(self, name)[shown], getattr(self, f"{name}_stderr")[shown]
        plots.draw_points(ax, self.times[shown], values, stderr, from_zero=True, **plots.simulated(name, style))
