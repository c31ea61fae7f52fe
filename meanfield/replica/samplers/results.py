"""What a simulation of finite networks returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...results import plots
from ...results.base import Simulated
from ..results import WithOverlaps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {"hmc": "HMC", "metropolis": "Metropolis", "gamp_rie": "GAMP-RIE", "adam": "ADAM"}
_DIMENSIONS = {
    **dict.fromkeys(("test_error_trace", "train_error_trace", "overlap_trace"), ("trace_steps",)),
    **dict.fromkeys(("hadamard_diagonal", "hadamard_off_diagonal"), ("powers",)),
    **dict.fromkeys(("Q", "Q21"), ("amplitudes",)),
    "mgf_ratio": ("projections", "tilts"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedNetwork(Simulated, WithOverlaps):
    """Means over teachers and data sets, against α. A field that the method does not measure is None."""

    other_axes: ClassVar = (
        *("amplitudes", "effective_readouts", "readouts"),
        *("trace_steps", "projections", "tilts", "powers"),
    )
    axis: str = "alpha"
    alpha: np.ndarray
    dim: int
    method: str
    start: str
    steps: int
    device: str
    options: dict[str, Any]
    """The method's own keywords."""
    readouts: np.ndarray
    """The teacher's v."""
    equilibrated: np.ndarray
    diagnosis: np.ndarray
    """The checks of equilibration that failed, in words."""
    test_error: np.ndarray
    """For a sampler the Bayes error, which is half that of one draw. Otherwise the predictor's own."""
    test_error_stderr: np.ndarray
    output_error: np.ndarray
    """Likewise, but a mean squared error on the network's output whatever the channel."""
    output_error_stderr: np.ndarray
    train_error: np.ndarray
    """Of one draw or of the predictor, on the noisy training labels."""
    train_error_stderr: np.ndarray
    overlaps: dict[str, np.ndarray]
    """Under the theory's names, after matching the units. "Q_floor" is what matching gives unrelated weights."""
    overlaps_stderr: dict[str, np.ndarray]
    amplitudes: np.ndarray | None = None
    effective_readouts: np.ndarray | None = None

    mean_predictor_error: np.ndarray | None = None
    """The test error of the mean of all measured draws: after a random start, an upper bound on the Bayes error."""
    mean_predictor_error_stderr: np.ndarray | None = None
    two_chain_error: np.ndarray | None = None
    """Half the mean squared difference between the outputs of two chains."""
    two_chain_error_stderr: np.ndarray | None = None
    nishimori_ratio: np.ndarray | None = None
    """two_chain_error / output_error, which is 1 at equilibrium."""
    nishimori_ratio_stderr: np.ndarray | None = None
    teacher_train_error: np.ndarray | None = None
    teacher_train_error_stderr: np.ndarray | None = None
    drift: np.ndarray | None = None
    """The change of `output_error` from the third quarter of the steps to the last."""
    drift_stderr: np.ndarray | None = None
    acceptance: np.ndarray | None = None
    acceptance_stderr: np.ndarray | None = None
    divergences: np.ndarray | None = None
    """Trajectories per run whose energy rose by over 1000, those of the warm-up included."""
    divergences_stderr: np.ndarray | None = None
    step_size: np.ndarray | None = None
    step_size_stderr: np.ndarray | None = None
    gradients: np.ndarray | None = None
    gradients_stderr: np.ndarray | None = None
    passes: np.ndarray | None = None
    """Of GAMP-RIE or of conjugate gradients over the data."""
    passes_stderr: np.ndarray | None = None
    ridge: np.ndarray | None = None
    ridge_stderr: np.ndarray | None = None

    trace_steps: np.ndarray | None = None
    test_error_trace: np.ndarray | None = None
    test_error_trace_stderr: np.ndarray | None = None
    train_error_trace: np.ndarray | None = None
    train_error_trace_stderr: np.ndarray | None = None
    overlap_trace: np.ndarray | None = None
    """Of "Q_mean"."""
    overlap_trace_stderr: np.ndarray | None = None

    projections: np.ndarray | None = None
    tilts: np.ndarray | None = None
    mgf_ratio: np.ndarray | None = None
    """The moment generating function of the standardized outputs, over a Gaussian's."""
    mgf_ratio_stderr: np.ndarray | None = None
    powers: np.ndarray | None = None
    hadamard_diagonal: np.ndarray | None = None
    hadamard_diagonal_stderr: np.ndarray | None = None
    hadamard_off_diagonal: np.ndarray | None = None
    """The spectral norm of an entrywise power of the overlap matrix, without its diagonal."""
    hadamard_off_diagonal_stderr: np.ndarray | None = None

    @property
    def dimensions(self) -> dict[str, tuple[str, ...]]:  # type: ignore[override]
        depth = len(self.model.width_ratios)
        dimensions = {**_DIMENSIONS, "student_readouts": (f"student_units_{depth}",)}
        for who in ("teacher", "student"):
            for layer in range(1, depth + 1):
                columns = f"{who}_units_{layer - 1}" if layer > 1 else "inputs"
                dimensions[f"{who}_{layer}"] = (f"{who}_units_{layer}", columns)
        if self.effective_readouts is not None:
            dimensions |= {"Q1": ("effective_readouts",), "Q2": ("amplitudes", "effective_readouts")}
        return dimensions

    @property
    def label(self) -> str:
        """The method and the size, in words."""
        name = _NAMES.get(self.method, plots.label_of(self.method))
        return f"{name}{' from the teacher' * (self.start == 'teacher')}, d = {self.dim}"

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the test error, with a cross on each point that has not equilibrated, and return the axes."""
        ax = plots.axes_or_new(ax)
        plots.draw_points(
            ax, self.alpha, self.test_error, self.test_error_stderr, **plots.styled(style, label=self.label)
        )
        plots.cross_out(ax, self.alpha, self.test_error, self.equilibrated)
        return plots.finish_log_axes(ax, self.axis, "test_error")

    def plot_trace(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the test error against the step, with a line for each α, and return the axes."""
        if self.trace_steps is None or self.test_error_trace is None:
            raise ValueError(f"method={self.method!r} has no trace; 'hmc', 'metropolis' and 'adam' do")
        ax, traces = plots.axes_or_new(ax), np.atleast_2d(self.test_error_trace)
        for alpha, trace, is_settled in zip(np.ravel(self.alpha), traces, np.ravel(self.equilibrated), strict=True):
            label = f"α = {alpha:g}" + ("" if is_settled else f", {plots.UNSETTLED}")
            ax.plot(self.trace_steps, trace, "-" if is_settled else "--", label=label)
        plots.finish_log_axes(ax, "step", "test_error").set(xscale="linear", title=self.label)
        return ax

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"equilibrated": np.asarray(self.equilibrated)}

    def __repr__(self) -> str:
        failed = np.ravel(self.alpha)[~np.ravel(self.equilibrated)]
        listed = ", ".join(f"{alpha:g}" for alpha in failed[:5]) + ", …" * (len(failed) > 5)
        span = super().__repr__().partition(";")[0]
        warning = f"; {plots.UNSETTLED} at alpha = {listed}" if listed else ""
        return f"{span}; {self.label}, {len(self.runs)} run{'s' * (len(self.runs) > 1)}{warning}>"
