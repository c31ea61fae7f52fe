"""Bayes-optimal learning with one hidden layer, after Results 1 and 2 and Remark 4 of arXiv:2510.24616."""

from typing import TYPE_CHECKING

import numpy as np

from .. import hciz, replica
from ..replica.model import MLP
from ..results import plots
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRANSITION_STYLES = {"first_order": "-", "spinodal": ":", "continuous": "--"}


def learning_branches(figure: "Figure", effort: Effort) -> list[Table]:
    """Learning curves with every branch, for ReLU and tanh."""
    figure.set_size_inches(11, 4.6)
    tables, cases = [], (("relu", 0.005, (0.05, 2.0)), ("tanh2", 0.1, (0.05, 5.0)))
    for ax, (name, noise, span) in zip(figure.subplots(1, 2), cases, strict=True):
        net = MLP(name, 0.5, noise)
        best = replica.solve(net, np.linspace(*span, 800))
        ax.plot(best.alpha, best.test_error, color="0.82", linewidth=7, label="equilibrium")
        tables.append(table(activation=name, branch="equilibrium", alpha=best.alpha, test_error=best.test_error))
        labels = set()
        for one in replica.branches(net, span):
            label = one.branch + ("" if one.stable else ", unstable")
            color, style = "C0" if one.branch == "universal" else "C1", "-" if one.stable else "--"
            ax.plot(one.alpha, one.test_error, style, color=color, label=None if label in labels else label)
            labels.add(label)
            tables.append(table(activation=name, branch=label, alpha=one.alpha, test_error=one.test_error))
        plots.finish_log_axes(ax, "alpha", "test_error").set(title=f"{name}, width 0.5, noise {noise:g}")
    return tables


def readout_overlaps(figure: "Figure", effort: Effort) -> list[Table]:
    """Units with large readouts specialize first."""
    figure.set_size_inches(11, 4.6)
    tables = []
    for ax, name in zip(figure.subplots(1, 2, sharey=True), ("relu", "tanh2"), strict=True):
        result = replica.solve(MLP(name, 0.5, 0.1, "gaussian"), [0.25, 0.5, 1, 2, 4, 8])
        rows = zip(result.alpha, result.overlaps["Q"], result.threshold, result.threshold_overlap, strict=True)
        for alpha, overlaps, threshold, jump in rows:
            place = np.searchsorted(result.amplitudes, threshold)
            amplitudes, overlaps = (
                np.insert(result.amplitudes, place, [threshold] * 2),
                np.insert(overlaps, place, [0, jump]),
            )
            ax.plot(amplitudes, overlaps, label=f"α = {alpha:g}")
            tables.append(table(activation=name, alpha=alpha, amplitude=amplitudes, overlap=overlaps))
        ax.set(xlabel="readout amplitude |v|", ylabel="overlap Q(v)", xlim=(0, 4))
        ax.set_title(f"{name}, Gaussian readouts, width 0.5, noise 0.1")
    ax.legend(frameon=False, loc="lower right")
    return tables


def phase_diagram(figure: "Figure", effort: Effort) -> list[Table]:
    """The equilibrium overlap and the transitions against α and width."""
    figure.set_size_inches(11.5, 4.8)
    widths, alphas, tables = np.geomspace(0.1, 3, 140), np.geomspace(0.02, 30, 300), []
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (name, noise) in zip(axes, (("relu", 0.01), ("tanh2", 0.1)), strict=True):
        nets = [MLP(name, width, noise) for width in widths]
        overlaps, found = zip(
            *(
                (replica.solve(net, alphas).overlaps["Q"][:, 0], replica.transitions(net, alphas[[0, -1]]))
                for net in nets
            ),
            strict=True,
        )
        image = ax.pcolormesh(alphas, widths, overlaps, vmin=0, vmax=1, cmap="YlOrBr", rasterized=True)
        for kind, style in _TRANSITION_STYLES.items():
            places = [[one.alpha for one in at_width if one.kind == kind] for at_width in found]
            for rank in range(max(map(len, places))):
                line = np.array([row[rank] if rank < len(row) else np.nan for row in places])
                ax.plot(line, widths, "k", linestyle=style, linewidth=1.2, label=None if rank else plots.label_of(kind))
                tables.append(table(activation=name, kind=kind, width=widths[line > 0], alpha=line[line > 0]))
        ax.set(
            xscale="log",
            yscale="log",
            xlabel=plots.label_of("alpha"),
            ylabel="width k / d",
            title=f"{name}, noise {noise:g}",
        )
        ax.legend(frameon=False, loc="upper left")
    figure.colorbar(image, ax=axes, label="overlap Q at equilibrium")
    return tables


def denoising(figure: "Figure", effort: Effort) -> list[Table]:
    """The least error in denoising a symmetric matrix of extensive rank, and a product of two matrices."""
    figure.set_size_inches(11, 4.6)
    snr, tables = np.geomspace(1e-2, 1e5, 141), []
    symmetric = {
        f"{law}, width 0.5": hciz.symmetric(snr, 0.5, law) for law in ("ones", "rademacher", "uniform", "gaussian")
    }
    symmetric |= {f"ones, width {width:g}": hciz.symmetric(snr, width) for width in (0.1, 2)}
    rectangular = {f"aspect 0.5, width {width:g}": hciz.rectangular(snr, 0.5, width) for width in (0.05, 0.2, 0.5, 2)}
    cases = {"symmetric": symmetric, "rectangular": rectangular}
    for ax, (shape, curves) in zip(figure.subplots(1, 2, sharey=True), cases.items(), strict=True):
        for label, result in curves.items():
            ax.plot(snr, (1 + snr) * result.mmse, label=label)
            tables.append(table(shape=shape, curve=label, snr=snr, mmse=result.mmse, information=result.information))
        ax.set(
            xscale="log", xlabel="signal-to-noise ratio", ylabel="mmse / that of the best linear estimator", title=shape
        )
        ax.legend(frameon=False, fontsize="small", loc=(0.58, 0.18))
    return tables


def quadratic_potential(figure: "Figure", effort: Effort) -> list[Table]:
    """For x² the potential peaks at Q > 0, although the rigorous error is that of Q = 0."""
    figure.set_size_inches(11, 4.6)
    left, right = figure.subplots(1, 2)
    net, overlaps, alphas, tables = MLP("square", 0.5, 0.1), np.linspace(0, 0.62, 125), np.arange(1.0, 6), []
    peaks, exact = replica.solve(net, alphas, "maximizer"), replica.solve(net, alphas)
    for alpha, values in zip(alphas, replica.potential(net, alphas, overlaps), strict=True):
        left.plot(overlaps, values - values[0], label=f"α = {alpha:g}")
        tables.append(table(alpha=alpha, overlap=overlaps, potential=values))
    left.plot(peaks.overlaps["Q"], peaks.free_entropy - exact.free_entropy, "k.", label="maximizer")
    left.axhline(0, color="gray", linewidth=0.5)
    left.set(
        xlabel="overlap Q",
        ylabel="potential − its value at Q = 0",
        title="x², width 0.5, noise 0.1",
        ylim=(-0.004, 0.007),
    )
    left.legend(frameon=False)

    alphas = np.geomspace(0.05, 5, 200)
    peaks, exact = replica.solve(net, alphas, "maximizer"), replica.solve(net, alphas)
    right.plot(alphas, exact.test_error, "k", label="rigorous (Q = 0)")
    right.plot(alphas, peaks.test_error, "C3--", label="maximizer of the potential")
    plots.finish_log_axes(right, "alpha", "test_error").set(xscale="log")
    right.legend(frameon=False, loc="upper right")
    inset = right.inset_axes((0.12, 0.1, 0.36, 0.33), xscale="log")
    inset.plot(alphas, 100 * (peaks.test_error / exact.test_error - 1), "C3")
    inset.set_title("maximizer / rigorous − 1, in %", fontsize="small")
    return [*tables, table(alpha=alphas, rigorous_error=exact.test_error, maximizer_error=peaks.test_error)]


FIGURES = (learning_branches, readout_overlaps, phase_diagram, denoising, quadratic_potential)
