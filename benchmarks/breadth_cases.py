"""Every public function and command, on inputs that none was tuned to.

A case maps a size to a call, and to the baseline's call if there is one. Each imports only what it needs.
"""

import contextlib
import io
import itertools
from dataclasses import replace
from functools import partial

import numpy as np

import meanfield as mf

CASES = {}
RNG, CALLS = np.random.default_rng(2718), itertools.count()


def case(title, size, unit):
    def register(build):
        CASES[build.__name__] = title, size, unit, build
        return build

    return register


def unseen(value):
    """A value that no cache holds."""
    return value * (1 + 1e-12 * next(CALLS))


def spectrum(modes):
    eigenvalues = RNG.lognormal(0, 0.5, modes) * np.arange(1, modes + 1) ** -1.27
    return mf.Spectrum(eigenvalues, eigenvalues**1.3 * RNG.exponential(size=modes), residual=0.02)


def regression(modes=3000, samples=730):
    return mf.dmft.Regression(spectrum(modes), samples, 3e-5, noise_variance=0.07, reduction="mean")


def spectrum_file(modes):
    listed = spectrum(modes)
    np.savetxt(
        f"spectrum{modes}.csv",
        np.c_[listed.eigenvalues, listed.power],
        delimiter=",",
        header="eigenvalue,power",
        comments="",
    )
    return f"spectrum{modes}.csv"


def network(activation="gelu", widths=0.83, **options):
    return mf.replica.MLP(activation, unseen(np.array(widths)).tolist(), 0.037, **options)


def clusters():
    return mf.descent.Mixture([[1.3, 0], [-0.7, 0.2]], [1, -1], 2.7, [0.1, 0.4], ridge=0.03)


def run_command(*arguments):
    from meanfield.cli import main

    with contextlib.redirect_stdout(io.StringIO()):
        assert main(arguments) == 0


@case("`Spectrum.from_features`", 1000, "rows")
def from_features(rows):
    X, y = RNG.standard_normal((rows, 170)), RNG.standard_normal(rows)
    return partial(mf.Spectrum.from_features, X, y), ("SVD", partial(np.linalg.svd, X, full_matrices=False))


@case("`Spectrum.from_kernel`", 130, "rows")
def from_kernel(rows):
    x = RNG.standard_normal(rows)
    gram = np.exp(-np.abs(x[:, None] - x))
    return partial(mf.Spectrum.from_kernel, gram, np.sign(x)), ("`eigh`", partial(np.linalg.eigh, gram))


@case("`Spectrum.load`", 10_000, "modes")
def load(modes):
    path = spectrum_file(modes)
    return partial(mf.Spectrum.load, path), ("`loadtxt`", partial(np.loadtxt, path, delimiter=",", skiprows=1))


@case("`dmft.solve`, flow", 150, "times")
def flow(times):
    return partial(mf.dmft.solve, regression(), np.geomspace(0.1, 1e5, times))


@case("`dmft.solve`, constant rate", 700, "steps")
def constant_rate(steps):
    return partial(mf.dmft.solve, regression(), mf.GradientDescent(0.11, steps, 0.8, 48))


@case("`dmft.solve`, schedule", 700, "steps")
def schedule(steps):
    return partial(mf.dmft.solve, regression(), mf.GradientDescent(np.linspace(0.2, 0, steps), steps, 0.8, 48))


@case("`dmft.learning_curve`", 30, "counts")
def learning_curve(counts):
    import regression_baselines

    model, samples = replace(regression(), reduction="sum"), np.geomspace(10, 1e4, counts)
    plain = partial(
        regression_baselines.learning_curve, model.spectrum.eigenvalues, model.spectrum.power, samples, 3e-5
    )
    return partial(mf.dmft.learning_curve, model, samples), ("`brentq`", plain)


@case("`dmft.order_parameters`", 70, "times")
def order_parameters(times):
    return partial(mf.dmft.order_parameters, regression(), np.geomspace(0.1, 1e3, times))


@case("`dmft.early_stopping`", 3000, "modes")
def early_stopping(modes):
    return partial(mf.dmft.early_stopping, regression(modes))


@case("`dmft.compute_optimal`", 10**7, "of budget")
def compute_optimal(budget):
    return partial(mf.dmft.compute_optimal, regression(samples=np.inf), mf.GradientDescent(0.2, 1, 0.5, 96), budget)


@case("`dmft.simulate`, flow", 10, "runs")
def simulate_flow(runs):
    return partial(mf.dmft.simulate, regression(230, 170), np.geomspace(0.1, 1e4, 30), runs)


@case("`dmft.simulate`, SGD", 200, "steps")
def simulate_sgd(steps):
    return partial(mf.dmft.simulate, regression(230, 170), mf.GradientDescent(0.1, steps, 0.8, 24), 8)


@case("`hciz.symmetric`", 20, "points")
def symmetric(points):
    from hciz import plain_mmse

    snr = np.geomspace(0.3, 300, points)
    return partial(mf.hciz.symmetric, snr, 0.83), ("`quad`", lambda: [plain_mmse(one, 0.83) for one in snr])


@case("`hciz.rectangular`", 20, "points")
def rectangular(points):
    return partial(mf.hciz.rectangular, np.geomspace(0.3, 300, points), 0.61, 0.83)


@case("`hciz.denoise`", 70, "rows")
def denoise(rows):
    weights, noise = RNG.standard_normal((2, rows, rows)) / np.sqrt(rows)
    Y = 1.7 * weights @ weights.T + (noise + noise.T) / np.sqrt(2)
    return partial(mf.hciz.denoise, Y, 1.7**2, 1.0), ("`eigh`", partial(np.linalg.eigh, Y))


@case("`hciz.log_integral`", 5, "rows")
def log_integral(rows):
    return partial(mf.hciz.log_integral, *RNG.standard_normal((2, rows)))


@case("`Activation`, `hermite`", 10, "orders")
def activation(orders):
    return lambda: mf.Activation(lambda x: x * np.tanh(np.logaddexp(0, x))).hermite(orders)


@case("`replica.solve`, one layer", 30, "points")
def shallow(points):
    return lambda: mf.replica.solve(network(), np.linspace(0.1, 9, points))


@case("`replica.solve`, uniform readouts", 10, "points")
def continuum(points):
    return lambda: mf.replica.solve(network(readouts="uniform"), np.linspace(0.1, 9, points))


@case("`replica.solve`, two layers", 5, "points")
def two_layers(points):
    return lambda: mf.replica.solve(network("erf", [0.83, 0.6]), np.linspace(0.5, 9, points))


@case("`replica.transitions`", 5, "of α")
def transitions(top):
    return lambda: mf.replica.transitions(network(readouts="four_point"), (0.1, top))


@case("`replica.branches`", 5, "of α")
def branches(top):
    return lambda: mf.replica.branches(network("erf"), (0.1, top))


@case("`replica.potential`", 100, "overlaps")
def potential(points):
    return partial(mf.replica.potential, network(), 2.3, np.linspace(0, 0.99, points))


@case("`replica.simulate`, HMC, d = 24", 0.4, "of α")
def hmc(alpha):
    return partial(mf.replica.simulate, network(), alpha, 24, runs=1, steps=40)


@case("`replica.simulate`, Metropolis, d = 24", 0.4, "of α")
def metropolis(alpha):
    return partial(mf.replica.simulate, network(weights="rademacher"), alpha, 24, "metropolis", runs=1)


for method in ("gamp_rie", "adam", "random_features", "kernel"):
    CASES[method] = (
        f"`replica.simulate`, {method}, d = 30",
        0.4,
        "of α",
        lambda alpha, method=method: partial(mf.replica.simulate, network(), alpha, 30, method, runs=1, rng=0),
    )


@case("`descent.solve`, decoupled", 30, "steps")
def decoupled(steps):
    return partial(mf.descent.solve, clusters(), mf.GradientDescent(0.4, steps), True)


@case("`descent.solve`, plain", 30, "steps")
def plain_descent(steps):
    return partial(mf.descent.solve, clusters(), mf.GradientDescent(0.4, steps))


@case("`descent.simulate`, d = 300", 30, "steps")
def simulate_descent(steps):
    return partial(mf.descent.simulate, clusters(), mf.GradientDescent(0.4, steps), 300, True)


@case("`DecoupledClassifier.fit`", 300, "rows")
def classifier(rows):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    labels = np.arange(rows) % 4
    X = RNG.standard_normal((rows, 120)) + 0.2 * RNG.standard_normal((4, 120))[labels]
    folds = partial(cross_val_score, LogisticRegression(), X, labels)
    return partial(mf.descent.DecoupledClassifier().fit, X, labels), ("5-fold CV", folds)


@case("`pressure.density`", 130, "probes")
def density(probes):
    from pressure import plain_density

    gradients, labels = RNG.standard_normal((probes, 7000)), np.arange(probes) % 10
    return partial(mf.pressure.density, gradients, labels), ("NumPy", partial(plain_density, gradients, labels))


@case("`pressure.Monitor.record`", 60, "probes")
def monitor(probes):
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(300, 200), torch.nn.GELU(), torch.nn.Linear(200, 7))
    return mf.pressure.Monitor(
        model, torch.nn.CrossEntropyLoss(), torch.randn(probes, 300), torch.arange(probes) % 7
    ).record


@case("`pressure.association`", 300, "points")
def association(points):
    return partial(mf.pressure.association, *RNG.standard_normal((2, points)).cumsum(axis=1), 6)


@case("`pressure.two_component`", 300, "times")
def two_component(times):
    return partial(mf.pressure.two_component, np.linspace(0, 9, times), (1.3, 0.1), (0.8, -0.1), 0.45)


@case("`pressure.simulate`", 3, "epochs")
def task(epochs):
    return partial(mf.pressure.simulate, 0.45, 1, epochs=epochs)


@case("`fixed_point`", 1000, "entries")
def fixed_point(size):
    from scipy.optimize import anderson

    field = RNG.standard_normal(size)

    def update(m):
        return np.tanh(0.45 * (np.roll(m, 1) + np.roll(m, -1)) + 0.3 * field)

    plain = partial(anderson, lambda m: update(m) - m, 0 * field, alpha=1, f_tol=1e-12)
    return partial(mf.fixed_point, update, 0 * field), ("SciPy", plain)


def rate_network(size):
    import sympy

    rates, (z, gain) = sympy.symbols(f"r:{size}"), sympy.symbols("z gain")
    drives = [gain * (rate + 0.3 * rates[i - 1]) - 3 - 0.01 * i + 0.7 * z for i, rate in enumerate(rates)]
    updates = {
        rate: mf.gaussian_mean(1 / (1 + sympy.exp(-drive)), z) for rate, drive in zip(rates, drives, strict=True)
    }
    return updates, dict.fromkeys(rates, 0.9)


@case("`Equations`", 2, "unknowns")
def build(size):
    return partial(mf.Equations, rate_network(size)[0])


@case("`Equations.solve`", 2, "unknowns")
def equations(size):
    updates, start = rate_network(size)
    return partial(mf.Equations(updates).solve, start, gain=6.3)


@case("`Equations.branches`", 0.9, "of range")
def diagram(span):
    updates, start = rate_network(2)
    return partial(mf.Equations(updates).branches, "gain", (4, 4 + span), [start])


@case("`sweep`", 300, "cells")
def sweep(cells):
    return partial(mf.sweep, lambda x: {"square": x * x}, x=range(cells))


@case("`compare`, `finite_size_scaling`", 10, "times")
def scaling(count):
    times, models = np.geomspace(1, 100, count), [regression(size, size) for size in (20, 40, 80)]
    pairs = {one.samples: (mf.dmft.solve(one, times), mf.dmft.simulate(one, times, 30)) for one in models}
    return lambda: mf.finite_size_scaling({size: mf.compare(*pair) for size, pair in pairs.items()})


@case("`save` as `.nc`", 3000, "times")
def save(times):
    return partial(mf.dmft.solve(regression(), np.geomspace(0.1, 1e5, times)).save, "curve.nc")


@case("`meanfield curve`", 10_000, "modes")
def curve(modes):
    return partial(run_command, "curve", spectrum_file(modes), "--samples", "730", "--ridge", "0.02")
