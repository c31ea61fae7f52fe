"""A theory beside its simulation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..validation import check_choice, check_type
from . import plots
from .base import Result, Simulated

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Derived(Result):
    """A result about one field of other results. Its `points` also go by the name of their axis, as `times`."""

    points: np.ndarray
    field: str

    def __getattr__(self, name: str) -> Any:
        if name == vars(self).get("axis"):
            return self.points
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _arrays(self) -> dict[str, np.ndarray]:
        return {self.axis if name == "points" else name: array for name, array in super()._arrays().items()}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Derived):
    """One field of a theory and a simulation, point by point. `model` is the simulated one."""

    seed: int
    optimizer: Any = None
    equilibrated: np.ndarray | None = None
    """These two are the simulation's, if it has them."""
    theory: np.ndarray
    simulation: np.ndarray
    simulation_stderr: np.ndarray
    deviation: np.ndarray
    """simulation / theory − 1."""
    deviation_stderr: np.ndarray
    z_score: np.ndarray
    """simulation − theory, in units of the standard error and the theory's numerical error combined."""
    scatter: np.ndarray
    """The standard deviation between runs, relative to their mean."""
    scatter_stderr: np.ndarray

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the theory as a line over the simulation's points, and return the axes."""
        ax = plots.axes_or_new(ax)
        from_zero = self.axis == "alpha"
        plots.draw_line(ax, self.points, self.theory, from_zero, **plots.styled_part(style, "theory"))
        points = plots.styled_part({"label": style.get("label")}, "simulation", color=ax.lines[-1].get_color())
        plots.draw_points(ax, self.points, self.simulation, self.simulation_stderr, from_zero, **points)
        if self.equilibrated is not None:
            plots.cross_out(ax, self.points, self.simulation, self.equilibrated)
        return plots.finish_log_axes(ax, "step" if self.optimizer else self.axis, self.field)


def compare(theory: Result, simulation: Simulated, field: str = "test_error") -> Comparison:
    """Measure how far a simulation lies from a theory.

    ::

        deviation = simulation / theory − 1,        z_score = (simulation − theory) / standard error

    A large z-score is expected with many runs, since a finite system differs from the large-size theory.

    Parameters
    ----------
    theory, simulation : results of ``solve`` and ``simulate`` at the same points
    field : str
        Any one-dimensional field that both have.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100), samples=100)
    >>> both = mf.compare(mf.dmft.solve(model, 1.0), mf.dmft.simulate(model, 1.0, rng=0))
    >>> bool(abs(both.deviation) < 0.1)
    True
    """
    if isinstance(check_type("theory", theory, Result), Simulated | Derived):
        raise TypeError(f"theory must be the result of a solver, got {type(theory).__name__}")
    check_type("simulation", simulation, Simulated)
    axis, points = simulation.axis, getattr(simulation, simulation.axis)
    if theory.axis != axis:
        raise ValueError(f"theory runs over {theory.axis} but simulation over {axis}; use solve at the same {axis}")
    if not same_points(getattr(theory, axis), points):
        raise ValueError(f"theory and simulation must have the same {axis}, in the same order")
    shared = [name for name in vars(simulation.runs) if hasattr(theory, name) and name not in simulation.dimensions]
    if not shared:
        raise TypeError(f"theory must share a one-dimensional field with simulation; {type(theory).__name__} has none")
    check_choice("field", field, shared)

    expected, runs = getattr(theory, field), getattr(simulation.runs, field)
    mean, stderr = getattr(simulation, field), getattr(simulation, f"{field}_stderr")
    with np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore"):
        agree = mean == expected
        uncertainty = np.hypot(stderr, getattr(theory, "numerical_error", 0.0))
        z_score = np.where(np.isinf(mean - expected), mean - expected, (mean - expected) / uncertainty)
        relative = runs / mean - 1
        variance = np.mean(relative**2, axis=0) * len(runs) / max(len(runs) - 1, 1)
        variance_stderr = np.std(relative**2, axis=0) / np.sqrt(len(runs) - 2) if len(runs) > 2 else np.inf
        return Comparison(
            model=simulation.model,
            seed=simulation.seed,
            optimizer=getattr(simulation, "optimizer", None),
            equilibrated=getattr(simulation, "equilibrated", None),
            axis=axis,
            points=points,
            field=field,
            theory=expected,
            simulation=mean,
            simulation_stderr=stderr,
            deviation=np.where(agree, 0.0, mean / expected - 1)[()],
            deviation_stderr=_where_undefined(
                np.where(np.isinf(expected), np.inf, uncertainty / np.abs(expected)), np.inf
            ),
            z_score=np.where(agree, 0.0, z_score)[()],
            scatter=_where_undefined(np.sqrt(variance), 0.0),
            scatter_stderr=_where_undefined(variance_stderr / (2 * np.sqrt(variance)), np.inf),
        )


def same_points(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two axes agree up to rounding."""
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=1e-12, atol=0)


def _where_undefined(values: np.ndarray, replacement: float) -> np.ndarray:
    return np.where(np.isnan(values), replacement, values)[()]
