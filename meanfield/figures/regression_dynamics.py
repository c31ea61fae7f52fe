"""Training curves in the setting of arXiv:2602.23039, theory over simulation.

The paper has N = P = 100, eigenvalues i^−3/2, temperature 0.1 and ridge 10⁻³. The unit teacher, the largest
eigenvalue of 1 and the values that are varied are our choice.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .. import dmft
from ..dmft.model import Regression
from ..dmft.results import SimulatedCurve
from ..models.spectrum import Spectrum
from ..parallel import Arrays
from ..results import plots
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKED = np.geomspace(1e-3, 1e4, 22)
_DRAWN = np.geomspace(1e-3, 1e4, 211)
_LEGEND = "lines: theory; points: simulation, N = P = 100"


def paper_model(size: int = 100) -> Regression:
    """Return the paper's setting with N = P = size."""
    return Regression(Spectrum.power_law(1.5, modes=size), size, ridge=1e-3, temperature=0.1)


def spectral_bias(figure: "Figure", effort: Effort) -> list[Table]:
    """Modes are learned in the order of their eigenvalues."""
    ax, model, modes = figure.subplots(), paper_model(), np.array([1, 3, 10, 30, 100])
    theory = dmft.order_parameters(model, _DRAWN).mode_means[:, modes - 1]
    mean, stderr = effort.average(_mode_paths, (model, modes), 4000)
    tables = []
    for i, mode in enumerate(modes):
        plots.draw_line(ax, _DRAWN, theory[:, i], color=f"C{i}", label=f"mode {mode}")
        plots.draw_points(ax, _MARKED, mean[:, i], stderr[:, i], color=f"C{i}")
        tables.append(table(mode=mode, times=_DRAWN, theory=theory[:, i]))
        tables.append(table(mode=mode, times=_MARKED, simulation=mean[:, i], stderr=stderr[:, i]))
    ax.set(xscale="log", xlabel="time", ylabel="share of the teacher not yet learned", title=_LEGEND)
    ax.legend(frameon=False)
    return tables


def _mode_paths(model: Regression, modes: np.ndarray, streams: Sequence[np.random.Generator]) -> Arrays:
    simulation = dmft.simulate(model, _MARKED, len(streams), ("mode_means",), rng=streams[0], n_jobs=1)
    return {"values": simulation.runs.mode_means[..., modes - 1]}


def bias_variance(figure: "Figure", effort: Effort) -> list[Table]:
    """The bias falls during training while the variance grows."""
    ax, model = figure.subplots(), paper_model()
    simulation = effort.simulate(model, _MARKED, 4000)
    fields = ("test_error", "bias", "variance", "train_error")
    tables = [one for name in fields for one in _overlay(ax, simulation, name, plots.label_of(name))]
    plots.finish_log_axes(ax, "times", "mean squared error").set_title(_LEGEND)
    return tables


def regularization(figure: "Figure", effort: Effort) -> list[Table]:
    """A ridge caps the late rise of the test error."""
    ax, tables = figure.subplots(), []
    for ridge in (1e-3, 1e-2, 1e-1, 1.0, 10.0):
        simulation = effort.simulate(replace(paper_model(), ridge=ridge), _MARKED, 1000)
        tables += _overlay(ax, simulation, "test_error", f"ridge {ridge:g}")
    plots.finish_log_axes(ax, "times", "test_error").set_title(_LEGEND)
    return tables


def early_stopping(figure: "Figure", effort: Effort) -> list[Table]:
    """The test error has a minimum, which comes earlier at a higher temperature."""
    ax, tables, best = figure.subplots(), [], []
    for temperature in (1.0, 0.3, 0.1, 0.03, 0.01):
        model = replace(paper_model(), temperature=temperature)
        tables += _overlay(ax, effort.simulate(model, _MARKED, 1000), "test_error", f"temperature {temperature:g}")
        stop = dmft.early_stopping(model)
        best.append((stop.time, stop.test_error))
    times, errors = np.transpose(best)
    ax.plot(times, errors, "k*", markersize=9, label="best time to stop", zorder=3)
    plots.finish_log_axes(ax, "times", "test_error").set_title(_LEGEND)
    return [*tables, table(curve="best time to stop", times=times, theory=errors)]


def _overlay(ax: "Axes", simulation: SimulatedCurve, field: str, label: str) -> list[Table]:
    theory = getattr(dmft.solve(simulation.model, _DRAWN), field)
    mean, stderr = getattr(simulation, field), getattr(simulation, f"{field}_stderr")
    plots.draw_line(ax, _DRAWN, theory, label=label)
    plots.draw_points(ax, simulation.times, mean, stderr, color=ax.lines[-1].get_color())
    return [
        table(curve=label, times=_DRAWN, theory=theory),
        table(curve=label, times=simulation.times, simulation=mean, stderr=stderr),
    ]


FIGURES = (spectral_bias, bias_variance, regularization, early_stopping)
