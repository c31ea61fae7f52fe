"""Discrete optimizers, early stopping, compute-optimal frontiers and sweeps."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, peak_memory, report, seconds

import meanfield as mf

sys.path.append(str(Path(__file__).parents[1]))
from tests.dmft.dense import dense_solution

MODEL = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100_000), 2000, 1e-5, 1e-5, 0.1, reduction="mean")


def optimizer(steps, momentum, rate, cosine=False):
    shape = (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2 if cosine else 1
    return mf.GradientDescent(rate * shape, steps, momentum, batch=512)


def solvers():
    for cosine in (False, True):  # loads the kernels
        mf.dmft.solve(MODEL, optimizer(10, 0.0, 0.5, cosine))
    for steps, target in ((1000, 0.01), (10_000, 0.3), (100_000, 10)):
        for momentum, rate in ((0.0, 0.5), (0.9, 0.1), (0.9, 3.0)):
            for cosine in (False, True):
                one = optimizer(steps, momentum, rate, cosine)
                note = (
                    f"peak {peak_memory(lambda one=one: mf.dmft.solve(MODEL, one)) / 1e6:.0f} MB" if steps > 1e4 else ""
                )
                case = (
                    f"`solve`, {steps:,} steps, momentum {momentum:g}, {'cosine from' if cosine else 'rate'} {rate:g}"
                )
                report(case, best_time(lambda one=one: mf.dmft.solve(MODEL, one), 0.5), target, note=note)
    small, short = replace(MODEL, spectrum=mf.Spectrum.power_law(1.5, modes=100)), optimizer(50, 0.9, 0.1)
    ours, dense = best_time(lambda: mf.dmft.solve(small, short)), best_time(lambda: dense_solution(small, short))
    report(
        "`solve`, 50 steps, N = 100", ours, note=f"the tests' matrix equations: {seconds(dense)}, {dense / ours:,.0f}×"
    )
    report(
        "`order_parameters`, 1000 steps, N = 100",
        best_time(lambda: mf.dmft.order_parameters(small, optimizer(1000, 0.9, 0.1))),
    )
    first = "import meanfield as mf; model = mf.dmft.Regression(mf.Spectrum.power_law(1.5), 100)\n"
    first += "mf.dmft.solve(model, mf.GradientDescent(1e-3, 1000))"
    report("import and first `solve` of steps in a new process", fresh_process(first))


def searches():
    for name, model in (
        ("", MODEL),
        (", N = ∞, no ridge", replace(MODEL, spectrum=mf.Spectrum.power_law(2.0), ridge=0)),
    ):
        report(f"`early_stopping` of a flow{name}", best_time(lambda model=model: mf.dmft.early_stopping(model)), 0.01)
    report("the same with `tune_ridge`", best_time(lambda: mf.dmft.early_stopping(MODEL, tune_ridge=True)))
    one_pass, budgets = mf.dmft.Regression(MODEL.spectrum, np.inf, reduction="mean"), np.geomspace(1e6, 1e10, 9)
    call = lambda: mf.dmft.compute_optimal(one_pass, optimizer(1, 0.0, 0.5), budgets)  # noqa: E731
    report("`compute_optimal`, 9 budgets up to 10¹⁰", best_time(call), note=f"up to {call().steps.max():,} steps")


def plain_sgd(model, optimizer, rng):
    """One run as a NumPy loop, with both errors at every step."""
    scales = np.sqrt(model.spectrum.eigenvalues)
    X = rng.standard_normal((int(model.samples), len(scales))) * scales
    y, weights, speed, errors = X.sum(axis=1), np.zeros(len(scales)), 0.0, []
    for rate in optimizer.rates:
        rows = rng.random(len(X)) < optimizer.batch / len(X)
        residual = y - X @ weights
        errors.append((np.mean(residual**2), np.sum((scales * (1 - weights)) ** 2)))
        speed = optimizer.momentum * speed + residual[rows] @ X[rows] / optimizer.batch
        weights += rate * speed
    return errors


def ensembles():
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=400), 400, reduction="mean")
    sgd = mf.GradientDescent(0.05, 2000, 0.9, 32)
    ours = best_time(lambda: mf.dmft.simulate(model, sgd, 8, rng=0)) / 8
    loop = best_time(lambda: plain_sgd(model, sgd, np.random.default_rng(0)))
    report(
        "`simulate`, one run of 2000 SGD steps, N = P = 400",
        ours,
        note=f"NumPy loop: {seconds(loop)}, {loop / ours:.1f}×",
    )
    one, two = (best_time(lambda n=n: mf.dmft.simulate(model, [1, 100], 300, rng=0, n_jobs=n), 8) for n in (1, 2))
    print(f"| `simulate`, two workers against one | {one / two:.2f}× | 1.7×{', MISSED' * (one < 1.7 * two)} | |")

    def sweep(**options):
        return mf.sweep(lambda a, b, rng: {"sum": a + b}, a=range(100), b=range(100), **options)

    report("`sweep`, per cell", best_time(sweep) / 1e4, 2e-4)
    with tempfile.TemporaryDirectory() as folder:
        report(
            "`sweep`, per cell, writing a cache",
            best_time(lambda: sweep(cache=tempfile.mkdtemp(dir=folder))) / 1e4,
            2e-4,
        )
    report("`sweep`, per cell, two workers", best_time(lambda: sweep(n_jobs=2), 3) / 1e4, 2e-4)


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        solvers()
        searches()
        ensembles()
