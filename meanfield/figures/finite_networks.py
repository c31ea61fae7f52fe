"""Finite networks beside the replica theory, after the experiments of arXiv:2510.24616."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import replica
from ..models.activation import Activation
from ..replica.model import MLP
from ..replica.samplers.results import SimulatedNetwork
from ..results import plots
from ..results.base import mean_and_stderr
from ..results.comparison import compare
from ..results.scaling import finite_size_scaling
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _simulate(effort: Effort, net: MLP, alpha: ArrayLike, dim: int, *choices: str, **options: Any) -> SimulatedNetwork:
    """Simulate with a seed that differs between sizes."""
    return replica.simulate(net, alpha, dim, *choices, rng=dim, n_jobs=effort.n_jobs, cache=effort.cache, **options)  # type: ignore[arg-type]


def _theory(ax: "Axes", panel: str, net: MLP, alphas: np.ndarray, branch: str, **style: Any) -> Table:
    errors = replica.solve(net, alphas, branch).test_error
    ax.plot(alphas, errors, **{"label": f"theory, {branch}", **style})
    return table(panel=panel, curve=branch, alpha=alphas, test_error=errors)


def _points(ax: "Axes", panel: str, result: SimulatedNetwork, **style: Any) -> Table:
    result.plot(ax, **style).set_title(panel)
    ax.legend(frameon=False, fontsize="small", loc="lower left")
    return table(
        panel=panel,
        curve=result.label,
        alpha=result.alpha,
        test_error=result.test_error,
        stderr=result.test_error_stderr,
        equilibrated=result.equilibrated,
    )


def _caveat(results: list[SimulatedNetwork]) -> str:
    dims = ", ".join(str(result.dim) for result in results if not result.equilibrated)
    return dims and f"; not equilibrated at d = {dims}"


def algorithms(figure: "Figure", effort: Effort) -> list[Table]:
    """The Bayes-optimal error against HMC, GAMP-RIE, the kernel and random features (Fig. 2)."""
    figure.set_size_inches(11, 4.6)
    alphas = effort.pick(trial=np.array([2.0]), quick=np.array([0.5, 1.5, 3, 5]), full=np.arange(0.25, 8.3, 0.5))
    sizes = effort.pick(
        trial=[(6, 1)] * 4, quick=[(20, 3), (60, 3), (30, 2), (30, 2)], full=[(200, 12)] * 2 + [(150, 10)] * 2
    )
    methods: dict[str, dict[str, Any]] = {
        "hmc": {"start": "teacher", "steps": effort.pick(trial=8, quick=60, full=4000)},
        "gamp_rie": {},
        "kernel": {},
        "random_features": {},
    }
    grid, tables = np.linspace(0.05, alphas[-1] + 0.25, effort.pick(trial=10, quick=150, full=300)), []
    for ax, name in zip(figure.subplots(1, 2), ("relu", "tanh2"), strict=True):
        net, panel = MLP(name, 0.5, 0.1, "gaussian"), f"{name}, Gaussian readouts, noise 0.1"
        tables.append(_theory(ax, panel, net, grid, "equilibrium", color="C0"))
        tables.append(_theory(ax, panel, net, grid, "universal", color="C1", linestyle="--"))
        for method, (dim, runs), style in zip(methods, sizes, ("C0o", "C1s", "C2D", "C4^"), strict=True):
            result = _simulate(effort, net, alphas, dim, method, runs=runs, **methods[method])
            tables.append(_points(ax, panel, result, fmt=style))
    return tables


def binary_weights(figure: "Figure", effort: Effort) -> list[Table]:
    """Networks with ±1 weights against Metropolis, from the teacher and from a random start."""
    figure.set_size_inches(13, 4.4)
    alphas = effort.pick(trial=np.array([1.0]), quick=np.arange(0.5, 2.6, 0.5), full=np.arange(0.2, 4.1, 0.2))
    dim, runs, steps = effort.pick(trial=(6, 1, 8), quick=(36, 4, 120), full=(150, 15, 400))
    grid, tables = np.linspace(0.05, alphas[-1] + 0.2, 300), []
    for ax, name in zip(figure.subplots(1, 3), ("h2", "h3", "h23"), strict=True):
        net, panel = MLP(name, 0.5, 1.25, weights="rademacher"), f"{name}, ±1 weights, noise 1.25"
        tables.append(_theory(ax, panel, net, grid, "equilibrium", color="0.82", linewidth=6))
        for start, branch, color in (("teacher", "informed", "C0"), ("random", "universal", "C1")):
            tables.append(_theory(ax, panel, net, grid, branch, color=color))
            result = _simulate(effort, net, alphas, dim, "metropolis", start, runs=runs, steps=steps)
            tables.append(_points(ax, panel, result, color=color))
    return tables


def deep_sampling(figure: "Figure", effort: Effort) -> list[Table]:
    """The theory of several hidden layers against HMC from the teacher."""
    figure.set_size_inches(11, 4.6)
    (left, right), tanh, tables = figure.subplots(1, 2), Activation("tanh2"), []
    dim, runs, steps = effort.pick(trial=(4, 1, 4), quick=(14, 2, 60), full=(50, 9, 8000))
    per_layer = effort.pick(trial=np.array([3.0]), quick=np.array([2.0, 3, 4]), full=np.r_[7:13, 14:25:2] / 6)
    nonlinear, panel = tanh.nonlinear_part().normalized(), "nonlinear part of tanh 2x, widths 1, noise 0.1"
    for depth in (1, 2, 3):
        net, style = MLP(nonlinear, [1.0] * depth, 0.1), {"color": f"C{depth - 1}"}
        grid, name = depth * np.linspace(1, 4.2, 200), f"{panel}, depth {depth}"
        tables.append(_theory(left, name, net, grid, "informed", label=f"depth {depth}, informed branch", **style))
        result = _simulate(effort, net, depth * per_layer, dim, "hmc", "teacher", runs=runs, steps=steps)
        tables.append(_points(left, name, result, label=result.label if depth == 3 else None, **style))
    left.set_title(panel)
    left.legend(frameon=False, fontsize="small", loc="upper right")

    readouts, dim, runs, steps = effort.pick(
        trial=("ones", 4, 1, 4), quick=("ones", 20, 2, 80), full=("gaussian", 200, 20, 25_000)
    )
    alphas = effort.pick(trial=np.array([4.0]), quick=np.array([1.0, 2, 4, 6]), full=np.arange(0.25, 8.3, 0.5))
    net, panel = MLP(tanh.normalized(), [0.5, 0.5], 0.2, readouts), "two layers of tanh 2x, widths 0.5, noise 0.2"
    grid = np.linspace(0.2, alphas[-1] + 0.25, effort.pick(trial=3, quick=120, full=120))
    tables.append(_theory(right, panel, net, grid, "equilibrium", color="0.82", linewidth=6))
    tables.append(_theory(right, panel, net, grid, "informed", color="C0"))
    result = _simulate(effort, net, alphas, dim, "hmc", "teacher", runs=runs, steps=steps)
    return [*tables, _points(right, panel, result, color="C0")]


def adam_plateau(figure: "Figure", effort: Effort) -> list[Table]:
    """ADAM rests near the universal error before it specializes, and for longer as d grows."""
    figure.set_size_inches(11, 4.6)
    (left, right), net, alpha = figure.subplots(1, 2), MLP("tanh2", 0.5, 1e-4), 5.0
    dims = effort.pick(trial=(6, 8), quick=(20, 30, 40, 50, 60), full=tuple(range(80, 221, 20)))
    runs, steps = effort.pick(trial=(2, 20), quick=(3, 2000), full=(10, 25_000))
    plateau, tables, times = float(replica.solve(net, alpha, "universal").test_error), [], []
    for dim in dims:
        result = _simulate(effort, net, alpha, dim, "adam", runs=runs, steps=steps)
        marks, traces = np.asarray(result.trace_steps), result.runs.test_error_trace
        typical = np.median(traces, axis=0)
        plots.draw_line(left, marks, typical, label=f"d = {dim}")
        below = traces < plateau / 2
        times.append(np.where(below.any(axis=1), marks[below.argmax(axis=1)], steps))
        tables.append(table(dim=dim, step=marks, median_test_error=typical))
    left.axhline(plateau, color="0.4", linestyle="--", label="universal error")
    plots.finish_log_axes(left, "step", "median test error").set_title("tanh 2x, α = 5, noise 1e-4")
    mean, stderr = mean_and_stderr(np.transpose(times))
    plots.draw_points(right, dims, mean, stderr, fmt="o-")
    right.set(xlabel="d", ylabel=f"steps, at most {steps}", yscale="log", title="time to half the universal error")
    return [*tables, table(dim=dims, steps_to_specialize=mean, stderr=stderr)]


def wide_students(figure: "Figure", effort: Effort) -> list[Table]:
    """ADAM with students wider than the teacher, against averages of posterior draws."""
    figure.set_size_inches(11, 4.6)
    (left, right), net, alpha = figure.subplots(1, 2, sharey=True), MLP("relu", 0.5, 0.03), 4.0
    dim, runs, steps, iterations = effort.pick(
        trial=(6, 1, 20, 8), quick=(24, 3, 3000, 120), full=(200, 10, 25_000, 4000)
    )
    tables, bayes = [], float(replica.solve(net, alpha).test_error)
    for width in effort.pick(trial=(1, 2), quick=(1, 2, 4, 8), full=(1, 2, 4, 8, 20)):
        result = _simulate(effort, net, alpha, dim, "adam", runs=runs, steps=steps, student_width=width, batch=0.2)
        marks, trace = np.asarray(result.trace_steps), np.asarray(result.test_error_trace)
        plots.draw_line(left, marks, trace, label=f"{width} × the teacher's width")
        tables.append(table(student_width=width, step=marks, test_error=trace))
    draws, counts = _simulate(effort, net, alpha, dim, "hmc", "teacher", runs=runs, steps=iterations), np.arange(1, 11)
    # Averaging c independent draws leaves 1/c of their variance, which is the error between two chains.
    errors = 2 * draws.runs.output_error[:, None] - np.outer(draws.runs.two_chain_error, 1 - 1 / counts)
    mean, stderr = mean_and_stderr(errors)
    plots.draw_points(right, counts, mean, stderr, label=draws.label + _caveat([draws]))
    for ax in (left, right):
        ax.axhline(bayes, color="0.4", linestyle="--", label="Bayes error")
    plots.finish_log_axes(left, "step", "test_error").set_title(f"ADAM, d = {dim}")
    plots.finish_log_axes(right, "chains averaged", "test_error").set_title("ReLU, α = 4, noise 0.03")
    right.set(xscale="linear", ylim=(0.7 * min(bayes, *mean), 0.3))
    return [*tables, table(chains=counts, test_error=mean, stderr=stderr)]


def size_deviation(figure: "Figure", effort: Effort) -> list[Table]:
    """How the deviation from the theory, and the scatter between teachers, shrink with d."""
    figure.set_size_inches(11, 4.6)
    net, tables = MLP("relu", 0.5, 0.1), []
    hmc = effort.pick(trial=((4, 6), 3), quick=((6, 10, 16, 24), 14), full=((20, 40, 80, 150), 48))
    gamp = effort.pick(trial=((6, 8), 3), quick=((14, 20, 30, 44, 64), 24), full=((25, 50, 100, 200), 96))
    cases = (("hmc", "HMC", "equilibrium", *hmc), ("gamp_rie", "GAMP-RIE", "universal", *gamp))
    for ax, (method, name, branch, dims, runs) in zip(figure.subplots(1, 2), cases, strict=True):
        theory = replica.solve(net, 1.0, branch)
        steps = effort.pick(trial=4, quick=50, full=1000) if method == "hmc" else None
        results = [_simulate(effort, net, 1.0, dim, method, runs=runs, steps=steps) for dim in dims]
        fit = finite_size_scaling({result.dim: compare(theory, result) for result in results})
        fit.plot(ax).set(xlabel="d", title=f"{name}, ReLU, α = 1{_caveat(results)}")
        tables.append(
            table(method=method, dim=dims, deviation=fit.deviation, stderr=fit.deviation_stderr, scatter=fit.scatter)
        )
    return tables


def theory_assumptions(figure: "Figure", effort: Effort) -> list[Table]:
    """The outputs become Gaussian (Fig. 4), and powers of the overlap matrix diagonal, as d grows."""
    figure.set_size_inches(11, 4.6)
    (left, right), net, tables = figure.subplots(1, 2), MLP("relu", 0.5, 0.1, "rademacher"), []
    dims = effort.pick(trial=(4, 6), quick=(10, 16, 26, 42), full=(25, 50, 100, 200))
    runs, steps = effort.pick(trial=(2, 4), quick=(6, 40), full=(12, 2000))
    options = {"runs": runs, "steps": steps, "keep": ("mgf", "hadamard"), "chains": 1}
    results = [_simulate(effort, net, 2.0, dim, "hmc", "teacher", **options) for dim in dims]
    for result in results:
        tilts, (mean, stderr) = np.asarray(result.tilts), mean_and_stderr(result.runs.mgf_ratio[:, 0])
        left.errorbar(tilts, mean, stderr, fmt="o-", markersize=3.5, label=f"d = {result.dim}")
        tables.append(table(dim=result.dim, tilt=tilts, mgf_ratio=mean, stderr=stderr))
    left.axhline(1, color="0.4", linestyle="--")
    left.set(
        xlabel="t", ylabel="E exp(t λ) over a Gaussian's, λ standardized", title=f"output of a draw{_caveat(results)}"
    )
    left.legend(frameon=False)
    mean, stderr = mean_and_stderr(np.stack([result.runs.hadamard_off_diagonal for result in results], axis=1))
    for power in (1, 2, 3, 4, 5):
        plots.draw_points(right, dims, mean[:, power - 1], stderr[:, power - 1], fmt="o-", label=f"power {power}")
        tables.append(table(dim=dims, power=power, off_diagonal=mean[:, power - 1], stderr=stderr[:, power - 1]))
    plots.finish_log_axes(right, "d", "spectral norm without the diagonal").set_title("entrywise powers of W W⁰ᵀ/d")
    return tables


FIGURES = (algorithms, binary_weights, deep_sampling, adam_plateau, wide_students, size_deviation, theory_assumptions)
