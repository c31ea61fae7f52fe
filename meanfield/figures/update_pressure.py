"""The update-pressure density beside the gap, after arXiv:2610.01425.

The task, the formulas and the controls are our reconstruction.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import pressure
from ..pressure.correlation import STATISTICS
from ..pressure.results import SimulatedTask
from ..pressure.task.network import LAYERS
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHARES = (0.3, 0.5, 0.7)
_CONDITIONS: dict[str, dict[str, Any]] = {
    **{f"p = {share}": {"private_share": share} for share in _SHARES},
    "p = 0": {"private_share": 0.0},
    "p = 0, label noise": {"private_share": 0.0, "label_noise": 0.4},
    "p = 0.5, fresh data": {"private_share": 0.5, "fresh_data": True},
}


def private_share(figure: "Figure", effort: Effort) -> list[Table]:
    """Private features widen the gap: they help the training set and hurt held-out data."""
    left, right = figure.subplots(1, 2)
    shares = effort.pick(trial=[0.3, 0.7], quick=[0.0, 0.15, 0.3, 0.5, 0.7, 0.85], full=[i / 10 for i in range(10)])
    tasks = [_simulate(effort, private_share=share) for share in shares]
    columns = {}
    for ax, field, label, color in (
        (left, "final_gap", "final gap", "C2"),
        (right, "train_masking", "training set", "C1"),
        (right, "test_masking", "validation set", "C0"),
    ):
        mean, stderr = ([getattr(task, name) for task in tasks] for name in (field, f"{field}_stderr"))
        ax.errorbar(shares, mean, stderr, fmt="o-", markersize=3.5, color=color, label=label)
        columns.update({field: mean, f"{field}_stderr": stderr})
    left.set(xlabel="private share p", ylabel="final train − validation accuracy")
    right.set(xlabel="private share p", ylabel="loss without private slots − loss with them")
    right.axhline(0, color="k", linewidth=0.8)
    right.legend(frameon=False)
    return [table(private_share=shares, **columns)]


def pressure_controls(figure: "Figure", effort: Effort) -> list[Table]:
    """The density rises with the gap, and also in the controls that have no gap."""
    axes, tables = figure.subplots(2, 2, sharex=True).ravel(), []
    fields = {"gap": "accuracy gap", "total": "density", "within": "within classes", "coherence": "coherence"}
    for i, (condition, settings) in enumerate(_CONDITIONS.items()):
        task, columns = _simulate(effort, **settings), {}
        for ax, field in zip(axes, fields, strict=True):
            mean, stderr = getattr(task, field), getattr(task, f"{field}_stderr")
            ax.plot(task.times, mean, "-" if i < len(_SHARES) else "--", color=f"C{i}", label=condition)
            ax.fill_between(task.times, mean - stderr, mean + stderr, color=f"C{i}", alpha=0.2, linewidth=0)
            columns.update({field: mean, f"{field}_stderr": stderr})
        tables.append(table(condition=condition, epoch=task.times, **columns))
    for i, (ax, label) in enumerate(zip(axes, fields.values(), strict=True)):
        ax.set(ylabel=label, xlabel="epoch" if i >= 2 else "")
    figure.legend(handles=list(axes[0].lines), loc="outside upper center", ncols=3, frameon=False)
    return tables


def pressure_layers(figure: "Figure", effort: Effort) -> list[Table]:
    """The sign of the correlation between density and gap depends on the monitored layer."""
    axes, tables = figure.subplots(1, len(STATISTICS), sharey=True), []
    for i, share in enumerate(effort.pick(trial=_SHARES[-1:], quick=_SHARES, full=_SHARES)):
        task = _simulate(effort, private_share=share, layers=list(LAYERS))
        columns = _correlations([(task, density) for density in np.moveaxis(task.runs.total, -1, 0)])
        _draw_correlations(axes, np.arange(len(LAYERS)) + 0.15 * (i - 1), columns, fmt="o", label=f"p = {share}")
        tables.append(table(private_share=share, layer=list(LAYERS), **columns))
    for ax in axes:
        ax.set_xticks(range(len(LAYERS)), list(LAYERS), rotation=90)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return tables


def pressure_probes(figure: "Figure", effort: Effort) -> list[Table]:
    """How many probes it takes for the density of the head to follow the gap."""
    axes = figure.subplots(1, len(STATISTICS), sharey=True)
    counts = effort.pick(trial=[20, 200], quick=[10, 20, 50, 200, 1000], full=[10, 20, 50, 100, 200, 500, 1000])
    tasks, tables = [_simulate(effort, private_share=0.5, probes=count) for count in counts], []
    # With one probe in each class there is nothing within classes.
    for field, skipped in (("total", 0), ("within", counts.count(10))):
        columns = _correlations([(task, getattr(task.runs, field)) for task in tasks[skipped:]])
        _draw_correlations(axes, np.array(counts[skipped:]), columns, fmt="o-", label=f"{field}, p = 0.5")
        tables.append(table(readout=field, probes=counts[skipped:], **columns))
    for ax in axes:
        ax.set(xscale="log", xlabel="probes")
    axes[0].legend(frameon=False, loc="lower right")
    return tables


def _simulate(effort: Effort, **settings: Any) -> SimulatedTask:
    runs, epochs = effort.pick(trial=(2, 3), quick=(4, 30), full=(50, 30))
    return pressure.simulate(runs=runs, epochs=epochs, rng=0, n_jobs=effort.n_jobs, cache=effort.cache, **settings)


def _correlations(densities: list[tuple[SimulatedTask, np.ndarray]]) -> Table:
    found = [pressure.association(density, task.runs.gap, task.lag) for task, density in densities]
    names = [name + part for name in STATISTICS for part in ("", "_stderr")]
    return {name: np.array([getattr(one, name) for one in found]) for name in names}


def _draw_correlations(axes: "list[Axes]", x: np.ndarray, columns: Table, **style: Any) -> None:
    for ax, name in zip(axes, STATISTICS, strict=True):
        ax.errorbar(x, columns[name], columns[f"{name}_stderr"], markersize=3.5, **style)
        ax.axhline(0, color="k", linewidth=0.8)
        ax.set(title=name, ylim=(-1.05, 1.05))
    axes[0].set(ylabel="correlation of the density with the gap")


FIGURES = (private_share, pressure_controls, pressure_layers, pressure_probes)
