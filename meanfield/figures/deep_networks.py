"""Bayes-optimal learning with several hidden layers, after Results 3 and 4 of arXiv:2510.24616."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import replica
from ..models.activation import Activation
from ..replica.model import MLP
from ..results import plots
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _two_layers(readouts: str = "ones") -> MLP:
    return MLP(Activation("tanh2").normalized(), [0.5, 0.5], 0.2, readouts)


def _chains(depths: np.ndarray) -> list[MLP]:
    activation = Activation("tanh2").nonlinear_part().normalized()
    return [MLP(activation, [1.0] * depth, 0.1) for depth in depths]


def two_layer_branches(figure: "Figure", effort: Effort) -> list[Table]:
    """The learning curve of two hidden layers with its branches: the first layer specializes first."""
    figure.set_size_inches(11, 4.6)
    (left, right), net, alphas, tables = figure.subplots(1, 2), _two_layers(), np.linspace(0.02, 8, 400), []
    styles: dict[str, dict[str, Any]] = {
        "equilibrium": {"color": "0.82", "linewidth": 7},
        "universal": {},
        "first_layer": {},
        "product": {"linestyle": "--"},
        "informed": {"linestyle": ":"},
    }
    results = {branch: replica.solve(net, alphas, branch) for branch in styles}
    for branch, result in results.items():
        plots.draw_line(left, alphas, result.test_error, label=plots.label_of(branch), **styles[branch])
        tables.append(table(branch=branch, alpha=alphas, test_error=result.test_error))
    plots.finish_log_axes(left, "alpha", "test_error").set(title="tanh 2x, widths 0.5, noise 0.2")
    means = {name: results["equilibrium"].overlaps[f"{name}_mean"] for name in ("Q1", "Q2", "Q21")}
    for (name, mean), what in zip(means.items(), ("first layer", "second layer", "their product"), strict=True):
        right.plot(alphas, mean, label=f"{name}, {what}")
    right.set(xlabel=plots.label_of("alpha"), ylabel="mean overlap", title="at equilibrium")
    right.legend(frameon=False)
    return [*tables, table(branch="equilibrium", alpha=alphas, **means)]


def overlap_maps(figure: "Figure", effort: Effort) -> list[Table]:
    """The overlap of the second layer's weights over the readouts v and the effective readouts u."""
    figure.set_size_inches(12, 6.2)
    result, tables = replica.solve(_two_layers("gaussian"), [1.0, 2.0, 3.5]), []
    axes = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=(1, 2.4))
    v, u = result.amplitudes, np.asarray(result.effective_readouts)
    for alpha, (top, bottom), first, second in zip(
        result.alpha, axes.T, result.overlaps["Q1"], result.overlaps["Q2"], strict=True
    ):
        top.plot(u, first, drawstyle="steps-mid")
        top.set(title=f"α = {alpha:g}", ylim=(-0.05, 1.05))
        image = bottom.pcolormesh(u, v, second, vmin=0, vmax=1, cmap="YlOrBr", rasterized=True)
        bottom.set(xlabel="effective readout |u|")
        tables.append(
            table(
                alpha=alpha, v=np.repeat(v, len(u)), u=np.tile(u, len(v)), Q1=np.tile(first, len(v)), Q2=second.ravel()
            )
        )
    axes[0, 0].set_ylabel("Q1(u)")
    axes[1, 0].set_ylabel("readout |v|")
    figure.colorbar(image, ax=axes[1], label="Q2(v, u)")
    return tables


def depth_curves(figure: "Figure", effort: Effort) -> list[Table]:
    """Error and overlap of each layer against α, for one to five layers: deeper is harder."""
    figure.set_size_inches(11, 4.6)
    (left, right), tables = figure.subplots(1, 2), []
    for depth, net in enumerate(_chains(np.arange(1, 6)), 1):
        spinodal, transition = (one.alpha for one in replica.transitions(net, (0, 100)))
        alphas, color = (
            np.union1d(spinodal + np.linspace(1e-4, np.sqrt(25 - spinodal), 200) ** 2, transition),
            f"C{depth - 1}",
        )
        result, stable = replica.solve(net, alphas, "informed"), alphas >= transition
        left.plot(
            np.r_[0, transition, alphas[stable]],
            np.r_[1, 1, result.test_error[stable]],
            color=color,
            label=f"depth {depth}",
        )
        left.plot(alphas[~stable], result.test_error[~stable], "--", color=color)
        layers = [*(result.overlaps[f"Q{layer}"] for layer in range(1, depth)), result.overlaps["Q"][:, 0]]
        for layer, overlap in enumerate(layers, 1):
            right.plot(alphas, 1 - overlap, color=color, linewidth=2 if layer == depth else 0.8)
            tables.append(
                table(
                    depth=depth,
                    layer=layer,
                    alpha=alphas,
                    test_error=result.test_error,
                    overlap=overlap,
                    is_equilibrium=stable,
                )
            )
    plots.finish_log_axes(left, "alpha", "test_error").set(title="equilibrium; dashed: metastable")
    right.set(
        yscale="log",
        xlabel=plots.label_of("alpha"),
        ylabel="1 − Q",
        title="each layer when specialized; thick: the last",
    )
    return tables


def depth_thresholds(figure: "Figure", effort: Effort) -> list[Table]:
    """The spinodal grows like the depth, and the first-order transition like its square."""
    ax, depths = figure.subplots(), np.unique(np.geomspace(1, 100, 24).round().astype(int))
    spinodal, transition = np.transpose(
        [[one.alpha for one in replica.transitions(net, (0, 1e6))] for net in _chains(depths)]
    )
    ax.plot(depths, transition, "o-", label="first-order transition")
    ax.plot(depths, spinodal, "o--", label="spinodal")
    plots.finish_log_axes(ax, "hidden layers", "alpha").set_title("nonlinear part of tanh 2x, widths 1, noise 0.1")
    return [table(depth=depths, spinodal=spinodal, first_order=transition)]


FIGURES = (two_layer_branches, overlap_maps, depth_curves, depth_thresholds)
