"""What the readout, the monitor and the constructed task return."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..results import plots
from ..results.base import Result, Simulated
from ..results.storage import Variables
from ..validation import check_choice
from .readout.moments import Readout

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FINAL_FIELDS = ("final_gap", "train_masking", "test_masking")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Readouts(Result):
    """Statistics of the probes' gradients g, with ρ = |g| scaled to mean 1 over the coordinates."""

    total: np.ndarray
    """The variance of ρ over probes, averaged over coordinates."""
    within: np.ndarray
    """The part of `total` inside classes."""
    between: np.ndarray
    """The part of `total` between the means of classes."""
    participation_variance: np.ndarray
    """The variance over probes of (mean |g|)² / mean g², another reading of "density dispersion"."""
    coherence: np.ndarray
    """The mean cosine between the signed gradients of two different probes; 0 if there is no such pair."""
    within_coherence: np.ndarray
    """The same over pairs from one class."""
    dropped: np.ndarray
    """How many probes had a zero gradient and were left out."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Density(Readouts):
    """The readout of one set of gradients."""

    axis: str = "probes"
    probes: np.ndarray
    """How many probes entered."""

    @classmethod
    def of(cls, readout: Readout, classes: np.ndarray, coordinates: int) -> "Density":
        """Wrap the numbers as a result."""
        numbers: dict[str, Any] = {name: np.float64(value) for name, value in readout._asdict().items()}
        numbers.update(dropped=readout.dropped, probes=len(classes) - readout.dropped)
        return cls(model={"coordinates": coordinates, "classes": int(classes.max()) + 1}, **numbers)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the density and its two parts as bars, and return the axes."""
        ax = plots.axes_or_new(ax)
        ax.bar(["total", "within classes", "between classes"], [self.total, self.within, self.between], **style)
        ax.set(ylabel="update-pressure density")
        return ax

    def _arrays(self) -> dict[str, Any]:
        return {**super()._arrays(), "probes": np.int32(self.probes), "dropped": np.int32(self.dropped)}

    def __repr__(self) -> str:
        if self.probes == 0:
            return "<Density: no probe has a gradient>"
        values = ", ".join(f"{name} {getattr(self, name):.4g}" for name in ("total", "within", "between", "coherence"))
        return f"<Density of {self.probes} probes{f', {self.dropped} dropped' if self.dropped else ''}: {values}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LayerReadouts(Readouts):
    """Readouts against time. They have a last axis over `layers`, unless that is a single name."""

    axis: str = "times"
    times: np.ndarray
    layers: np.ndarray

    def variables(self) -> Variables:
        return {**super().variables(), "layers": (("layers",), np.atleast_1d(self.layers))}

    def _variable(self, name: str, array: np.ndarray, *outer: str) -> tuple[tuple[str, ...], np.ndarray]:
        if name.removesuffix("_stderr") in Readout._fields:
            return (*outer, "times", "layers"), array if self.layers.ndim else array[..., None]
        return super()._variable(name, array, *outer)

    def _draw_layers(self, ax: "Axes", style: plots.Style) -> None:
        layers = np.atleast_1d(self.layers)
        for layer, total in zip(layers, self.total.reshape(-1, len(layers)).T, strict=True):
            look = plots.styled_part(style, layer.lstrip("_") or "model", marker="o" if len(total) == 1 else "")
            ax.plot(self.times, total, **look)
        ax.set(xlabel="time", ylabel="update-pressure density")
        if len(layers) > 1 and (self.total > 0).any():
            ax.set_yscale("log", nonpositive="mask")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class History(LayerReadouts):
    """All that a monitor has recorded. ``history[name]`` is the history of one layer."""

    def __getitem__(self, layer: str) -> "History":
        names = np.atleast_1d(self.layers).tolist()
        column = names.index(check_choice("layer", layer, names))
        fields: dict[str, Any] = {
            name: getattr(self, name).reshape(-1, len(names))[:, column] for name in Readout._fields
        }
        return replace(self, layers=np.array(layer), **fields)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the total density of each layer, and return the axes."""
        ax = plots.axes_or_new(ax)
        self._draw_layers(ax, style)
        if self.layers.size <= 10:  # beyond that the colors repeat
            ax.legend(frameon=False)
        return ax


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedTask(LayerReadouts, Simulated):
    """Training on the constructed task, against time in epochs. "test" is the validation set."""

    lag: int
    """The number of readouts in an epoch."""
    train_loss: np.ndarray
    test_loss: np.ndarray
    train_error: np.ndarray
    test_error: np.ndarray
    gap: np.ndarray
    """Train accuracy − validation accuracy."""
    final_gap: np.ndarray
    train_masking: np.ndarray
    """The final loss with the private slots removed, minus that with them."""
    test_masking: np.ndarray
    total_stderr: np.ndarray
    within_stderr: np.ndarray
    between_stderr: np.ndarray
    participation_variance_stderr: np.ndarray
    coherence_stderr: np.ndarray
    within_coherence_stderr: np.ndarray
    dropped_stderr: np.ndarray
    train_loss_stderr: np.ndarray
    test_loss_stderr: np.ndarray
    train_error_stderr: np.ndarray
    test_error_stderr: np.ndarray
    gap_stderr: np.ndarray
    final_gap_stderr: np.ndarray
    train_masking_stderr: np.ndarray
    test_masking_stderr: np.ndarray

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the density, and the gap on a second scale; return the axes of the density."""
        ax = plots.axes_or_new(ax)
        self._draw_layers(ax, style)
        right = ax.twinx()
        gap = right.plot(self.times, self.gap, "k--", label="gap")
        right.set(
            ylabel="train − validation accuracy", ylim=(min(self.gap.min(), -0.02), max(1.1 * self.gap.max(), 0.2))
        )
        ax.set(xlabel="epoch")
        ax.legend(handles=[*ax.lines, *gap], frameon=False)
        return ax

    def variables(self) -> Variables:
        return {**super().variables(), "final_time": (("final_time",), self.times[-1:])}

    def _variable(self, name: str, array: np.ndarray, *outer: str) -> tuple[tuple[str, ...], np.ndarray]:
        if name.removesuffix("_stderr") in FINAL_FIELDS:
            return (*outer, "final_time"), np.expand_dims(array, -1)
        return super()._variable(name, array, *outer)
