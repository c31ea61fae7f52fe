"""Optimizers, early stopping and compute-optimal training."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
from baselines import regression as plain
from baselines.floors import products
from inputs import modes, regression
from rows import Reading, breadth, floor, row, script
from timing import best_time, warm_time

import meanfield as mf


def large_model():
    return mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100_000), 2000, 1e-5, 1e-5, 0.1, reduction="mean")


def solving(rate, steps):
    listed = modes(3000)
    optimizer = partial(mf.GradientDescent, rate, steps, 0.8, 48)
    yield lambda: mf.dmft.solve(regression(listed), optimizer()).test_error
    yield script("10 runs of SGD", partial(plain.simulated_sgd, regression(listed), optimizer(), 10), 0.25)


@breadth("`GradientDescent` and `dmft.solve`, {} steps at a constant rate", 700)
def constant(steps):
    return solving(0.11, steps)


@breadth("The same, {} steps of a schedule", 700)
def schedule(steps):
    return solving(np.linspace(0.2, 0, steps), steps)


@breadth("`dmft.early_stopping`, {} modes", 3000)
def early_stopping(count):
    listed, times = modes(count), np.geomspace(1, 1e5, 100)
    yield lambda: mf.dmft.early_stopping(regression(listed)).test_error
    yield script("10 simulations", lambda: plain.simulated_flow(regression(listed), times, 10).min(), 0.05)


@breadth("`dmft.compute_optimal`, a budget of {}", 10**7)
def compute_optimal(budget):
    model, optimizer = replace(regression(modes(3000), np.inf), ridge=0), mf.GradientDescent(0.2, 1, batch=96)
    yield lambda: mf.dmft.compute_optimal(model, optimizer, budget).test_error
    widths = np.geomspace(16, 512, 11).astype(int)
    yield script("moments at 11 widths", partial(plain.least_error, model, optimizer, budget, widths), 0.1)


@breadth("`dmft.simulate`, 8 runs of {} SGD steps", 200)
def simulate(steps):
    yield partial(mf.dmft.simulate, regression(modes(230), 170), mf.GradientDescent(0.1, steps, 0.8, 24), 8, rng=0)
    shapes = [(8 * steps, 24, 230, 1), (8 * steps, 1, 24, 230), (8, steps, 230, 170)]
    yield floor("draws, products of the steps and the train error", products(shapes, 8 * 170 * 230))


def optimizers(steps, at_most):
    def measure():
        model, cosine = large_model(), (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2
        for rate in (0.5, np.linspace(0.5, 0, 10)):  # loads the kernels
            mf.dmft.solve(model, mf.GradientDescent(rate, 10, batch=512))
        shapes = {"rate": 1, "cosine from": cosine}
        for (momentum, rate), name in itertools.product(((0.0, 0.5), (0.9, 0.1), (0.9, 3.0)), shapes):
            call = partial(mf.dmft.solve, model, mf.GradientDescent(rate * shapes[name], steps, momentum, 512))
            yield Reading(f"momentum {momentum:g}, {name} {rate:g}", best_time(call), at_most)

    row(f"`dmft.solve`, {steps:,} steps, N = 10⁵", f"solve_{steps}")(measure)


optimizers(1000, 0.01)
optimizers(10_000, 0.3)
optimizers(100_000, 10)


@row("`dmft.early_stopping` of a flow")
def stopping():
    model = large_model()
    for case, one in (("N = 10⁵", model), ("N = ∞", replace(model, spectrum=mf.Spectrum.power_law(2.0), ridge=0))):
        yield Reading(case, warm_time(partial(mf.dmft.early_stopping, one)), 0.01)


@row("The same with `tune_ridge`, N = 10⁵")
def tune_ridge():
    yield Reading("", warm_time(partial(mf.dmft.early_stopping, large_model(), tune_ridge=True)))


@row("`dmft.compute_optimal`, 9 budgets up to 10¹⁰, N = 10⁵")
def frontier():
    model, optimizer = (
        mf.dmft.Regression(large_model().spectrum, np.inf, reduction="mean"),
        mf.GradientDescent(0.5, 1, 0, 512),
    )
    yield Reading("", warm_time(partial(mf.dmft.compute_optimal, model, optimizer, np.geomspace(1e6, 1e10, 9))))
