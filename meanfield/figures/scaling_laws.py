"""Scaling laws, early stopping and real optimizers. The formulas beside the solutions are our derivation."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .. import dmft
from ..dmft.model import Regression
from ..models.optimizer import GradientDescent
from ..models.spectrum import Spectrum
from ..results import plots
from .digits import handwritten_digits
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXPONENTS = ((1.5, 1.5), (2.0, 2.6), (1.2, 3.0))


def _population(a: float, b: float) -> Regression:
    return Regression(Spectrum.power_law(a, b), np.inf, reduction="mean")


def power_laws(figure: "Figure", effort: Effort) -> list[Table]:
    """Without noise, the error falls as a power of time, of samples and of width."""
    figure.set_size_inches(11, 3.9)
    axes, sizes, tables = figure.subplots(1, 3, sharey=True), np.geomspace(1, 1e5, 41), []
    for i, (a, b) in enumerate(_EXPONENTS):
        model = _population(a, b)
        by_width = [dmft.solve(replace(model, width=width), np.inf).test_error for width in sizes]
        curves = {
            "time": (dmft.solve(model, sizes).test_error, (b - 1) / a),
            "samples": (dmft.learning_curve(model, sizes).test_error, min(b - 1, 2 * a)),
            "width": (np.array(by_width), min(b - 1, a)),
        }
        for ax, (resource, (errors, exponent)) in zip(axes, curves.items(), strict=True):
            law = errors[-1] * (sizes / sizes[-1]) ** -exponent
            plots.draw_line(ax, sizes, errors, color=f"C{i}", label=f"a = {a:g}, b = {b:g}: slope −{exponent:.3g}")
            plots.draw_line(ax, sizes, law, color="k", linestyle=":", linewidth=1)
            tables.append(table(a=a, b=b, resource=resource, size=sizes, theory=errors, power_law=law))
    for ax, resource, law in zip(axes, curves, ("(b − 1)/a", "min(b − 1, 2a)", "min(b − 1, a)"), strict=True):
        plots.finish_log_axes(ax, resource, "test_error" if ax is axes[0] else "").set_title(f"dotted: slope −{law}")
    axes[0].set_ylim(1e-12, 10)
    return tables


def double_descent(figure: "Figure", effort: Effort) -> list[Table]:
    """A peak at samples = width grows during training, and two scales of features give a second descent in time."""
    figure.set_size_inches(9.5, 4)
    by_time, by_samples = figure.subplots(1, 2)
    tables, times = [], np.geomspace(1e-3, 1e4, 141)
    two_scales = Spectrum(np.repeat([1.0, 1e-3], [60, 20]), np.repeat([0.3 / 60, 0.7 / 20], [60, 20]))
    for i, samples in enumerate((100, 150, 300)):
        model = Regression(two_scales, samples)
        theory, found = dmft.solve(model, times / 10), effort.simulate(model, times[::7] / 10, 300)
        plots.draw_line(by_time, theory.times, theory.test_error, color=f"C{i}", label=f"{samples} samples")
        plots.draw_points(by_time, found.times, found.test_error, found.test_error_stderr, color=f"C{i}")
        tables.append(table(panel="time", samples=samples, times=theory.times, theory=theory.test_error))
        tables.append(table(panel="time", samples=samples, times=found.times, simulation=found.test_error))

    stops, marked = np.array([1.0, 30, 1e3, 1e5]), (10, 20, 35, 45, 55, 70, 120, 300)
    model = Regression(Spectrum.power_law(1.5, modes=200), 1, noise_variance=0.1, width=50, reduction="mean")
    counts = np.geomspace(8, 400, 121)
    theory_errors = np.array([dmft.solve(replace(model, samples=count), stops).test_error for count in counts])
    runs = [effort.simulate(replace(model, samples=count), stops, 300) for count in marked]
    for i, stop in enumerate(stops):
        mean, stderr = np.transpose([(one.test_error[i], one.test_error_stderr[i]) for one in runs])
        plots.draw_line(by_samples, counts, theory_errors[:, i], color=f"C{i}", label=f"time {stop:g}")
        plots.draw_points(by_samples, marked, mean, stderr, color=f"C{i}")
        tables.append(table(panel="samples", samples=counts, times=stop, theory=theory_errors[:, i]))
        tables.append(table(panel="samples", samples=marked, times=stop, simulation=mean, stderr=stderr))
    plots.finish_log_axes(by_time, "times", "test_error").set(
        title="60 fast and 20 slow modes", yscale="linear", ylim=(0, 1.8)
    )
    plots.finish_log_axes(by_samples, "samples", "test_error").set_title("50 random features, noisy labels")
    figure.suptitle("lines: theory; points: simulation")
    return tables


def stopping_laws(figure: "Figure", effort: Effort) -> list[Table]:
    """The best stopping time and its error against the spectral exponent and the ridge, beside the formula."""
    figure.set_size_inches(9, 6.4)
    axes, tables = figure.subplots(2, 2, sharex="col"), []
    count = effort.pick(trial=4, quick=25, full=100)
    for column, (name, values) in enumerate(
        (("exponent", np.linspace(1.2, 4, count)), ("ridge", np.geomspace(1e-3, 1, count)))
    ):
        for i, samples in enumerate((1e2, 1e4, 1e6)):
            settings = [(value, 0.0) if name == "exponent" else (1.5, value) for value in values]
            models = [Regression(Spectrum.power_law(a), samples, ridge, temperature=0.1) for a, ridge in settings]
            stops = [dmft.early_stopping(model) for model in models]
            for ax, field in zip(axes[:, column], ("time", "test_error"), strict=True):
                solved, formula = np.transpose([(getattr(one, field), getattr(one.asymptotic, field)) for one in stops])
                plots.draw_line(ax, values, solved, color=f"C{i}", label=f"P = {samples:,.0f}")
                plots.draw_line(ax, values, formula, color=f"C{i}", linestyle="--", linewidth=1)
                tables.append(
                    table(samples=samples, varied=name, value=values, field=field, theory=solved, formula=formula)
                )
    axes[0, 0].set(ylabel="best time to stop", title="no ridge")
    axes[0, 1].set(title="a = 1.5")
    axes[1, 0].set(xlabel="spectral exponent a", ylabel="least test error", yscale="log")
    axes[1, 1].set(xlabel="ridge", xscale="log", yscale="log")
    axes[0, 0].legend(frameon=False)
    figure.suptitle("solid: solved; dashed: formula for many samples. Unit teacher, temperature 0.1")
    return tables


def compute_optimal(figure: "Figure", effort: Effort) -> list[Table]:
    """The runs of all widths touch one frontier, a power law in compute."""
    ax, (a, b), batch = figure.subplots(), (2.0, 2.4), 1000
    model, tables = _population(a, b), []
    steps = effort.pick(trial=1000, quick=100_000, full=100_000)
    optimizer, shown = (
        GradientDescent(np.full(steps, 0.5), steps, batch=batch),
        np.unique(np.geomspace(1, steps, 100).astype(int)),
    )
    for i, width in enumerate((8, 16, 32, 64, 128, 256, 512)):
        errors, cost = dmft.solve(replace(model, width=width), optimizer).test_error[shown], width * batch * shown
        plots.draw_line(ax, cost, errors, color="0.7", linewidth=1, label=None if i else "widths 8, 16, …, 512")
        tables.append(table(curve="run", width=width, steps=shown, budgets=cost, theory=errors))
    budgets = np.geomspace(1e5, 1e5 * steps, effort.pick(trial=3, quick=11, full=21))
    best, exponent = dmft.compute_optimal(model, optimizer, budgets), -(b - 1) / (a + 1)
    law = best.test_error[-1] * (budgets / budgets[-1]) ** exponent
    plots.draw_line(ax, budgets, law, color="k", linestyle=":", label=f"−(b − 1)/(a + 1) = {exponent:.3f}")
    best.plot(ax).set_title(f"one-pass SGD, a = {a:g}, b = {b:g}, batch {batch}")
    return [
        *tables,
        table(curve="frontier", width=best.width, steps=best.steps, budgets=budgets, theory=best.test_error),
    ]


def sgd_on_digits(figure: "Figure", effort: Effort) -> list[Table]:
    """SGD with momentum and a cosine schedule on handwritten digits: theory over real training."""
    pixels, digits = handwritten_digits()
    spectrum = Spectrum.from_features(pixels, 2.0 * (digits % 2) - 1)
    ax, steps, tables = figure.subplots(), effort.pick(trial=100, quick=2000, full=2000), []
    optimizer = GradientDescent(0.02 * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2, steps, 0.9, batch=32)
    model, marked = (
        Regression(spectrum, 300, ridge=1e-4, reduction="mean"),
        np.unique(np.geomspace(1, steps, 36).astype(int)),
    )
    theory, runs = dmft.solve(model, optimizer), effort.pick(trial=4, quick=200, full=10_000)
    found = dmft.simulate(model, optimizer, runs, rng=0, n_jobs=effort.n_jobs, cache=effort.cache)
    for i, name in enumerate(("test_error", "train_error")):
        mean, stderr = getattr(found, name), getattr(found, f"{name}_stderr")
        plots.draw_line(ax, theory.times, getattr(theory, name), color=f"C{i}", label=plots.label_of(name))
        plots.draw_points(ax, marked, mean[marked], stderr[marked], color=f"C{i}")
        tables.append(
            table(field=name, step=theory.times, theory=getattr(theory, name), simulation=mean, stderr=stderr)
        )
    plots.finish_log_axes(ax, "step", "mean squared error")
    ax.set_title("lines: theory; points: SGD on 300 digits, odd against even")
    return tables


FIGURES = (power_laws, double_descent, stopping_laws, compute_optimal, sgd_on_digits)
