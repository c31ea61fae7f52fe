"""Plain against decoupled descent, after the ideas of arXiv:2604.27883. All settings are our choice."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import descent
from ..descent.estimator.softmax import Problem, score
from ..descent.results import SimulatedTraining
from ..descent.tasks.base import Task
from ..descent.tasks.mixture import Mixture
from ..models.optimizer import GradientDescent
from ..parallel import Arrays, run_ensemble, split_runs
from ..results import plots
from ..results.base import mean_and_stderr
from .digits import handwritten_digits
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALGORITHMS = {False: "plain descent", True: "decoupled descent"}
_DIGIT_ROWS, _DIGIT_NOISE = 200, 0.3
_RIDGES = [0.0, 0.05, 0.1, 0.2, 0.3, 0.6]


def xor_descent(figure: "Figure", effort: Effort) -> list[Table]:
    """On XOR, the train loss of decoupled descent is its test loss; that of plain descent is not."""
    task, optimizer, tables = Mixture.xor(), GradientDescent(0.5, effort.pick(trial=6, quick=50, full=50)), []
    dim, runs = effort.pick(trial=(50, 2), quick=(1000, 16), full=(4000, 32))
    for ax, (decoupled, title) in zip(figure.subplots(1, 2, sharey=True), _ALGORITHMS.items(), strict=True):
        theory = descent.solve(
            task, optimizer, decoupled, method=effort.pick(trial="sampling", quick="auto", full="auto")
        )
        simulation = _simulate(effort, task, optimizer, dim, decoupled, runs)
        simulation.plot(theory.plot(ax)).set_title(title)
        for name in ("train_loss", "test_loss"):
            measured = {"simulation": getattr(simulation, name), "stderr": getattr(simulation, f"{name}_stderr")}
            tables.append(
                table(algorithm=title, field=name, step=theory.times, theory=getattr(theory, name), **measured)
            )
        ax.label_outer()
    figure.suptitle(f"XOR; lines: theory; points: simulation, n = d = {dim}")
    return tables


def train_test_gap(figure: "Figure", effort: Effort) -> list[Table]:
    """The gap between test and train loss falls as 1/√d under decoupled descent only."""
    ax, tables = figure.subplots(), []
    dims = np.array(
        effort.pick(trial=[20, 40], quick=[62, 125, 250, 500, 1000], full=[125, 250, 500, 1000, 2000, 4000])
    )
    runs, steps = effort.pick(trial=(2, 5), quick=(24, 50), full=(64, 50))
    two_clusters = Mixture([[1, 0], [-1, 0]], [1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
    for name, task, rate, color in (("two clusters", two_clusters, 1.0, "C0"), ("XOR", Mixture.xor(), 0.5, "C1")):
        for decoupled, algorithm in _ALGORITHMS.items():
            found = [_simulate(effort, task, GradientDescent(rate, steps), dim, decoupled, runs).runs for dim in dims]
            squares = np.array([np.mean((one.test_loss - one.train_loss)[:, 1:] ** 2, axis=1) for one in found])
            mean, stderr = mean_and_stderr(squares.T)
            gap, stderr = np.sqrt(mean), stderr / (2 * np.sqrt(mean))
            style: plots.Style = {"fmt": "o-" if decoupled else "s--", "color": color, "label": f"{name}, {algorithm}"}
            plots.draw_points(ax, dims, gap, stderr, **style)
            tables.append(table(task=name, algorithm=algorithm, dim=dims, simulation=gap, stderr=stderr))
    plots.draw_line(ax, dims, 0.5 / np.sqrt(dims), color="gray", linestyle=":", label="slope −½")
    plots.finish_log_axes(ax, "dimension d", f"test − train loss, RMS over {steps} steps")
    return tables


def noisy_digits(figure: "Figure", effort: Effort) -> list[Table]:
    """On handwritten digits with added noise, the corrected train error follows the test error."""
    pixels, labels = handwritten_digits()
    splits, steps = effort.pick(trial=(2, 5), quick=(20, 150), full=(200, 150))
    arguments, times, tables = (pixels, labels, steps), np.arange(1, steps + 1), []
    curves = run_ensemble(_digit_curves, arguments, split_runs(splits, 5), 0, effort.n_jobs, effort.cache)[0]
    for column, (ax, name) in enumerate(zip(figure.subplots(1, 2), ("cross-entropy", "error"), strict=True)):
        for algorithm, color in zip(_ALGORITHMS.values(), ("C3", "C0"), strict=True):
            for part, line in (("test", "-"), ("train", "--")):
                mean, stderr = mean_and_stderr(curves[f"{algorithm}, {part}"][..., column])
                ax.plot(times, mean, line, color=color, label=f"{algorithm.split()[0]}, {part}")
                ax.fill_between(times, mean - stderr, mean + stderr, color=color, alpha=0.2, linewidth=0)
                tables.append(
                    table(algorithm=algorithm, field=f"{part} {name}", step=times, simulation=mean, stderr=stderr)
                )
        ax.set(xscale="log", xlabel="step", ylabel=name, ylim=(0, None))
    figure.axes[0].legend(frameon=False)
    figure.suptitle(f"{_DIGIT_ROWS} digits with pixel noise {_DIGIT_NOISE}, mean of {splits} splits")
    return tables


def _digit_curves(pixels: np.ndarray, labels: np.ndarray, steps: int, streams: Sequence[np.random.Generator]) -> Arrays:
    curves: dict[str, list[Any]] = {
        f"{name}, {part}": [] for name in _ALGORITHMS.values() for part in ("train", "test")
    }
    for stream in streams:
        rows = pixels + _DIGIT_NOISE * stream.standard_normal(pixels.shape)
        train, test = np.split(stream.permutation(len(rows)), [_DIGIT_ROWS])
        problem, held_out = Problem(rows[train], labels[train], 10, ridge=0.01), rows[test]
        for decoupled, name in _ALGORITHMS.items():
            path = list(islice(problem.descend(0.2, decoupled), 1, steps + 1))
            curves[f"{name}, train"].append([one.scores[:2] for one in path])
            curves[f"{name}, test"].append([score(problem.predict(one, held_out), labels[test])[:2] for one in path])
    return {name: np.array(values) for name, values in curves.items()}


def certified_stopping(figure: "Figure", effort: Effort) -> list[Table]:
    """Decoupled descent stopped by its own train loss, against oracles that see the test error."""
    ax, ridges = figure.subplots(), effort.pick(trial=[0.0, 0.3], quick=_RIDGES, full=_RIDGES)
    dim, runs, steps = effort.pick(trial=(30, 2, 5), quick=(500, 10, 200), full=(1000, 40, 200))
    errors: dict[str, list[np.ndarray]] = {}
    for ridge in ridges:
        task, optimizer = Mixture.xor(ridge=ridge), GradientDescent(0.5, steps)
        plain, decoupled = (_simulate(effort, task, optimizer, dim, one, runs, "random").runs for one in _ALGORITHMS)
        stopped = {
            "plain descent, oracle": plain.test_error.min(axis=1),
            "decoupled descent, oracle": decoupled.test_error.min(axis=1),
            "decoupled descent, least train loss": decoupled.test_error[
                range(runs), decoupled.train_loss.argmin(axis=1)
            ],
        }
        for rule, values in stopped.items():
            errors.setdefault(rule, []).append(values)
    tables = []
    for (rule, by_ridge), color, line in zip(errors.items(), ("C3", "C0", "C0"), ("s--", "s--", "o-"), strict=True):
        mean, stderr = mean_and_stderr(np.transpose(by_ridge))
        ax.errorbar(ridges, mean, stderr, fmt=line, color=color, markersize=4, label=rule)
        tables.append(table(stopping=rule, ridge=ridges, simulation=mean, stderr=stderr))
    ax.set(xlabel="ridge", ylabel="test error at the stop", ylim=(0, None))
    ax.set_title(f"XOR from a random start, n = d = {dim}")
    ax.legend(frameon=False)
    return tables


def _simulate(
    effort: Effort, task: Task, optimizer: GradientDescent, dim: int, decoupled: bool, runs: int, start: str = "given"
) -> SimulatedTraining:
    return descent.simulate(
        task, optimizer, dim, decoupled, runs, start=start, rng=dim, n_jobs=effort.n_jobs, cache=effort.cache
    )


FIGURES = (xor_descent, train_test_gap, noisy_digits, certified_stopping)
