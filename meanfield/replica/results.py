"""What the replica theory returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..results import plots
from ..results.base import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class WithOverlaps(Result):
    """A result whose `overlaps` and their standard errors are attributes too, as in a saved file."""

    def _named_overlaps(self) -> dict[str, np.ndarray]:
        stderr = {f"{name}_stderr": values for name, values in vars(self).get("overlaps_stderr", {}).items()}
        return vars(self).get("overlaps", {}) | stderr

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in (overlaps := self._named_overlaps()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return overlaps[name]

    def _fields(self) -> dict[str, Any]:
        fields = {name: value for name, value in super()._fields().items() if not name.startswith("overlaps")}
        return fields | self._named_overlaps()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(WithOverlaps):
    """One branch of the replica-symmetric theory against α = samples / d²."""

    other_axes: ClassVar = ("amplitudes", "effective_readouts")
    axis: str = "alpha"
    alpha: np.ndarray
    branch: str
    status: str
    """How far the theory can be trusted: "exact", "conjectured exact" or "approximate"."""
    test_error: np.ndarray
    """Of the Bayes predictor on noiseless labels: a mean squared error, or for the sign the share misclassified."""
    output_error: np.ndarray
    """The mean squared error on the network's output, whatever the channel."""
    universal_test_error: np.ndarray
    """The test error at Q = 0."""
    free_entropy: np.ndarray
    mutual_information: np.ndarray
    """Between labels and weights. This and the free entropy are per sample, in nats."""
    phase: np.ndarray
    """"universal", "partial" or "specialized": no units have Q > 0, some, or all with a non-zero readout."""
    amplitudes: np.ndarray
    """The values of |v| along the last axis of ``overlaps["Q"]``."""
    overlaps: dict[str, np.ndarray]
    """Under "Q", that of the last layer at each amplitude. One hidden layer adds "Q_squared" for E v²Q² / E v² and
    "R2" for the matrix Wᵀ diag(v) W; several add "Q1", "Q2", … for the earlier layers. Two layers with a
    linear part have "Q1", "Q2" and "Q21" as functions of u and v, and their means as "Q1_mean" and so on."""
    threshold: np.ndarray
    """The smallest |v| with Q > 0, or inf."""
    threshold_overlap: np.ndarray
    """Q there. For continuous readouts it is the height of the jump."""

    effective_readouts: np.ndarray | None = None
    """For two layers with a linear part: the |u| along the last axis of the overlaps "Q1" and "Q2"."""
    first_threshold: np.ndarray | None = None
    """For those too: the smallest |u| with Q1 > 0, or inf."""

    @property
    def dimensions(self) -> dict[str, tuple[str, ...]]:  # type: ignore[override]
        if self.effective_readouts is None:
            return {"Q": ("amplitudes",)}
        v, u = self.other_axes
        return {"Q": (v,), "Q21": (v,), "Q1": (u,), "Q2": (v, u)}

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the test error, and return the axes."""
        ax = plots.axes_or_new(ax)
        plots.draw_line(ax, self.alpha, self.test_error, from_zero=True, **plots.styled(style, **self._style()))
        return plots.finish_log_axes(ax, self.axis, "test_error")

    def _style(self) -> dict[str, Any]:
        return {"label": self.branch}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Branch(Solution):
    """A stretch of stationary points, between folds or changes of stability."""

    stable: bool

    def _style(self) -> dict[str, Any]:
        return {"label": self.branch + ("" if self.stable else ", unstable"), "linestyle": "-" if self.stable else "--"}


class Transition(NamedTuple):
    """A value of α at which the stable solutions change."""

    alpha: float
    kind: str
    """"first_order": the equilibrium jumps. "spinodal": a stable branch ends. "continuous": an overlap leaves 0."""


def shaped(fields: dict[str, np.ndarray], shape: tuple[int, ...]) -> dict[str, Any]:
    """Give arrays the shape of α, and gather the overlaps, whose names are the capitalized ones."""
    result: dict[str, Any] = {name: array.reshape(shape + array.shape[1:])[()] for name, array in fields.items()}
    result["overlaps"] = {name: result.pop(name) for name in fields if name[0].isupper()}
    return result
