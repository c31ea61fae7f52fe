"""The checks of the large-size assumptions that a review of arXiv:2602.23039 asked for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import chebyshev

from .. import dmft
from ..dmft.model import Regression
from ..numerics.rules import legendre_rule
from ..parallel import Arrays
from ..results import plots
from ..results.comparison import compare
from ..results.scaling import Scaling, finite_size_scaling
from .effort import Effort, Table, table
from .regression_dynamics import paper_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def finite_size(figure: "Figure", effort: Effort) -> list[Table]:
    """The deviation of simulation from theory against size, with and without the 1/P term."""
    times, tables = [100.0, 1000.0], []
    quick_runs = {50: 20000, 100: 7000, 200: 1200, 400: 240}
    simulations = {size: effort.simulate(paper_model(size), times, runs) for size, runs in quick_runs.items()}
    figure.set_size_inches(10, 4.4)
    axes = figure.subplots(1, 2, sharey=True)
    for corrected, order in ((False, "leading order"), (True, "with the 1/P term")):
        fit = finite_size_scaling(
            {size: compare(dmft.solve(one.model, times, corrected), one) for size, one in simulations.items()}
        )
        for i, ax in enumerate(axes):
            tables.append(table(order=order, times=times[i], **_draw_fit(ax, fit, "deviation", i, order)))
    for time, ax in zip(times, axes, strict=True):
        ax.axhline(0, color="gray", linewidth=0.5)
        ax.set_yscale("asinh", linear_width=2e-3)
        ax.set_title(f"test error at time {time:g}")
        _finish_size_axis(ax, list(quick_runs))
    axes[0].set(ylabel="simulation / theory − 1", ylim=(-0.012, 0.6))
    ticks = (-0.01, -0.003, 0, 0.003, 0.01, 0.03, 0.1)
    axes[0].set_yticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    return tables


def single_runs(figure: "Figure", effort: Effort) -> list[Table]:
    """Single data sets against the mean, and their scatter against size."""
    times, tables = np.geomspace(1e-3, 1e4, 36), []
    quick_runs = {50: 2000, 100: 2000, 200: 1000, 400: 400}
    simulations = {size: effort.simulate(paper_model(size), times, runs) for size, runs in quick_runs.items()}
    comparisons = {size: compare(dmft.solve(one.model, times), one) for size, one in simulations.items()}
    figure.set_size_inches(13, 4.2)
    *curves, trend = figure.subplots(1, 3)
    curves[1].sharey(curves[0])
    for ax, size in zip(curves, (50, 400), strict=True):
        runs, both = simulations[size].runs.test_error[:20], comparisons[size]
        ax.plot(times, runs.T, color="0.7", linewidth=0.5)[0].set_label("20 data sets")
        both.plot(ax).set_title(f"N = P = {size}")
        single = {f"data_set_{i + 1}": run for i, run in enumerate(runs)}
        tables.append(table(size=size, times=times, theory=both.theory, simulation=both.simulation, **single))
    fit = finite_size_scaling(comparisons)
    for i in (15, 25):
        tables.append(table(times=times[i], **_draw_fit(trend, fit, "scatter", i, f"time {times[i]:g}")))
    trend.set(yscale="log", ylabel="standard deviation / mean", ylim=(5e-3, 0.4))
    _finish_size_axis(trend, list(quick_runs))
    return tables


def cumulants(figure: "Figure", effort: Effort) -> list[Table]:
    """The third and fourth cumulants of the correlation C and the response R against size."""
    quick_runs = {12: 16000, 25: 16000, 50: 16000, 100: 6000, 200: 1600}
    kept = {"correlation": "C(2, 1)", "response": "R(2, 1)"}
    runs = [effort.simulate(paper_model(size), [1, 2], count, tuple(kept)).runs for size, count in quick_runs.items()]
    sizes, tables = list(quick_runs), []
    figure.set_size_inches(10, 7.5)
    axes = figure.subplots(2, 2, sharex=True)
    for name, label in kept.items():
        estimates = np.array([_cumulants_with_errors(getattr(one, name)[:, 1, 0]) for one in runs])
        for row, scale in enumerate(("mean", "standard deviation")):
            for column, order in enumerate((3, 4)):
                ax, (value, stderr) = axes[row, column], estimates[:, :, row, column].T
                plots.draw_points(ax, sizes, value if row else np.abs(value), stderr, fmt="o-", label=label)
                ax.set(ylabel=f"cumulant {order} / ({scale})$^{order}$" + ("" if row else ", absolute value"))
                tables.append(
                    table(quantity=label, order=order, scale=scale, size=sizes, cumulant=value, stderr=stderr)
                )
    for top, bottom in axes.T:
        top.set_yscale("log")
        bottom.axhline(0, color="gray", linewidth=0.5)
        _finish_size_axis(bottom, sizes)
    return tables


def _cumulants_with_errors(values: np.ndarray, blocks: int = 50) -> np.ndarray:
    """Return [estimate or jackknife error, scaled by mean or by deviation, third or fourth]."""

    def scaled(sample: np.ndarray) -> np.ndarray:
        second, third, fourth = (np.mean((sample - sample.mean()) ** order) for order in (2, 3, 4))
        scales = np.array([[abs(sample.mean())], [np.sqrt(second)]])
        return np.array([third, fourth - 3 * second**2]) / scales ** np.array([3, 4])

    left_out = [scaled(values[np.arange(len(values)) % blocks != block]) for block in range(blocks)]
    return np.array([scaled(values), np.sqrt(blocks - 1) * np.std(left_out, axis=0)])


def noise_correlator(figure: "Figure", effort: Effort) -> list[Table]:
    """The noise measured on single modes against its prediction, P η K∗C∗Kᵀ."""
    model = replace(paper_model(), temperature=0.0, noise_variance=0.1)
    modes, tables = np.array([1, 10, 100]), []
    times = 0.1 * (1 + chebyshev.chebpts2(33))
    order = dmft.order_parameters(model, times)
    strengths = model.samples * model.spectrum.eigenvalues[modes - 1]
    derivative, convolution = _time_operators(times, order.memory[:, 0])
    operators = derivative + model.ridge * np.eye(len(times)) + strengths[:, None, None] * convolution
    operators /= np.sqrt(strengths)[:, None, None]
    middle = len(times) // 2
    mean, stderr = effort.average(
        _noise_products, (model, times, modes, operators, model.ridge / np.sqrt(strengths)), 6000
    )

    figure.set_size_inches(10, 4.4)
    theories = {"s = t": order.noise.diagonal(), f"s = {times[middle]:g}": order.noise[:, middle]}
    for j, (ax, (title, theory)) in enumerate(zip(figure.subplots(1, 2), theories.items(), strict=True)):
        ax.plot(times, theory, "k", label=r"$K * (C + \sigma^2) * K^\top$")
        for i, mode in enumerate(modes):
            ax.errorbar(times, mean[j, i], stderr[j, i], fmt="o", markersize=3, label=f"measured, mode {mode}")
            tables.append(
                table(
                    cut=title,
                    mode=mode,
                    times=times,
                    theory=theory,
                    simulation=mean[j, i],
                    stderr=stderr[j, i],
                )
            )
        ax.set(xlabel="time t", ylabel=r"$\langle \xi_i(t)\, \xi_i(s) \rangle \,/\, P \eta_i$", title=title)
        ax.legend(frameon=False)
    return tables


def _time_operators(times: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ∂_t and K∗ as matrices that act on values at Chebyshev times from 0."""
    half = times[-1] / 2
    basis = np.linalg.inv(chebyshev.chebvander(times / half - 1, len(times) - 1))
    derivative = chebyshev.chebval(times / half - 1, chebyshev.chebder(basis)).T / half
    points, weights = legendre_rule(len(times))
    earlier = np.outer(times, points)
    kernel = chebyshev.chebval((times[:, None] - earlier) / half - 1, basis @ memory) * np.outer(times, weights)
    return derivative, np.eye(len(times)) + np.einsum(
        "tq,jtq->tj", kernel, chebyshev.chebval(earlier / half - 1, basis)
    )


def _noise_products(
    model: Regression,
    times: np.ndarray,
    modes: np.ndarray,
    operators: np.ndarray,
    drives: np.ndarray,
    streams: Sequence[np.random.Generator],
) -> Arrays:
    """Read ξ off the effective equation, ξ = (∂_t + ridge + P η K∗) v − ridge, on simulated paths v."""
    simulation = dmft.simulate(model, times, len(streams), ("mode_means",), sample_noise=True, rng=streams[0], n_jobs=1)
    noise = np.einsum("its,rsi->rit", operators, simulation.runs.mode_means[..., modes - 1]) - drives[:, None]
    return {"values": np.stack([noise**2, noise * noise[..., len(times) // 2, None]], axis=1)}


def _draw_fit(ax: "Axes", fit: Scaling, name: str, point: int, label: str) -> Table:
    values, stderr, amplitude, exponent, (low, high) = (
        getattr(fit, name + part)[point] for part in ("", "_stderr", "_amplitude", "_exponent", "_interval")
    )
    resolved = np.isfinite([low, high]).all()
    verdict = f"exponent {exponent:.2f} ({low:.2f} to {high:.2f})" if resolved else "exponent not resolved"
    plots.draw_points(ax, fit.sizes, values, stderr, label=f"{label}: {verdict}")
    if resolved:
        sizes = np.geomspace(fit.sizes[0], fit.sizes[-1])
        plots.draw_line(ax, sizes, amplitude * sizes**exponent, color=ax.lines[-1].get_color())
    return {"size": fit.sizes, name: values, "stderr": stderr, "exponent": exponent, "low": low, "high": high}


def _finish_size_axis(ax: "Axes", sizes: list[int]) -> None:
    ax.set(xscale="log", xlabel="N = P")
    ax.set_xticks(sizes, [str(size) for size in sizes])
    ax.set_xticks([], minor=True)
    ax.legend(frameon=False, loc="upper right", fontsize="small")


FIGURES = (finite_size, single_runs, cumulants, noise_correlator)
