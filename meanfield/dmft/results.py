"""What the regression theory and its simulator return. Errors are mean squared errors, with no factor ½."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..models.optimizer import GradientDescent
from ..results import plots
from ..results.base import Result, Simulated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER_DIMENSIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("correlation", "response", "memory", "noise"), ("other_times",)),
    "mode_means": ("mode",),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Errors(Result):
    """The errors of a regression, averaged over data sets."""

    test_error: np.ndarray
    """Leaves out `noise_variance`; includes target power that cannot be learned."""
    train_error: np.ndarray
    bias: np.ndarray
    """The test error of the predictor averaged over data sets, noise and random features."""
    variance: np.ndarray
    """test_error − bias."""
    mean_predictor_error: np.ndarray
    """The test error of the thermal average: the Bayes predictor at t = inf."""

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the test and train error, and return the axes."""
        ax = plots.axes_or_new(ax)
        for name in ("test_error", "train_error"):
            self._draw(ax, name, style)
        return plots.finish_log_axes(ax, self.axis_label, "mean squared error")

    def _draw(self, ax: "Axes", name: str, style: plots.Style) -> None:
        plots.draw_line(ax, getattr(self, self.axis), getattr(self, name), **plots.predicted(name, style))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Errors):
    """Errors from the theory."""

    numerical_error: np.ndarray
    """Bounds the absolute error of every finite field at that point, as a solution of the theory's equations."""
    finite_size: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingCurve(Prediction):
    """The theory's errors against time."""

    axis: str = "times"
    times: np.ndarray
    optimizer: GradientDescent | None = None
    """If set, the times count its steps."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearningCurve(Prediction):
    """The theory's errors at t = inf, against sample count."""

    axis: str = "samples"
    samples: np.ndarray

    @property
    def times(self) -> np.ndarray:
        """inf at every point."""
        return np.full_like(self.samples, math.inf)[()]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OrderParameters(Result):
    """The two-time functions of the effective dynamics. Matrices are indexed [t, s]; v = teacher − weights."""

    dimensions: ClassVar = ORDER_DIMENSIONS
    axis: str = "times"
    times: np.ndarray
    optimizer: GradientDescent | None = None
    """If set, the times count its steps."""
    correlation: np.ndarray
    """C(t, s) = Σ η ⟨v(t) v(s)⟩ plus the residual power. Its diagonal is the test error."""
    response: np.ndarray
    """R(t, s) = −Σ η G(t − s) for t ≥ s, and 0 for t < s."""
    memory: np.ndarray
    """The smooth part of the kernel K = δ + memory, for t ≥ s."""
    noise: np.ndarray
    """K ∗ (C + σ²) ∗ Kᵀ. Mode i feels colored noise of P η times this. Its diagonal is the train error."""
    mode_means: np.ndarray
    """⟨v_i(t)⟩ for the teacher +√(power/η), indexed [t, i] in the order of the spectrum's arrays."""

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the correlation, and return the axes."""
        return plots.draw_matrix(
            plots.axes_or_new(ax), self.times, self.correlation, self.axis_label, "correlation", **style
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedCurve(Errors, Simulated):
    """Measured errors against time. The order parameters are None unless they were named in `keep`."""

    dimensions: ClassVar = ORDER_DIMENSIONS
    axis: str = "times"
    times: np.ndarray
    optimizer: GradientDescent | None = None
    """If set, the times count its steps."""
    sample_noise: bool
    test_error_stderr: np.ndarray
    train_error_stderr: np.ndarray
    bias_stderr: np.ndarray
    variance_stderr: np.ndarray
    mean_predictor_error_stderr: np.ndarray
    correlation: np.ndarray | None = None
    correlation_stderr: np.ndarray | None = None
    response: np.ndarray | None = None
    response_stderr: np.ndarray | None = None
    memory: np.ndarray | None = None
    memory_stderr: np.ndarray | None = None
    noise: np.ndarray | None = None
    noise_stderr: np.ndarray | None = None
    mode_means: np.ndarray | None = None
    mode_means_stderr: np.ndarray | None = None

    def _draw(self, ax: "Axes", name: str, style: plots.Style) -> None:
        values, stderr = getattr(self, name), getattr(self, f"{name}_stderr")
        plots.draw_points(ax, self.times, values, stderr, **plots.simulated(name, style))
