"""Finite networks, one run each."""

from functools import partial

import numpy as np
from baselines.floors import products
from inputs import network
from rows import Reading, breadth, cold, floor, ratio, row
from timing import compiling, peak_memory, warm_time

import meanfield as mf

DIM, UNITS, TESTS = 30, 24, 10_000


def learning(method, alpha, work, weights="gaussian", **options):
    """`work` maps a result and the sample count to the method's products; those of the teacher are added."""
    call = partial(mf.replica.simulate, network(weights=weights), alpha, DIM, method, runs=1, rng=0, **options)
    yield call
    result, samples = call(), int(alpha * DIM**2)
    # The teacher, and each chain at each step of the trace, is evaluated on all the samples.
    passes = 1 + (0 if result.trace_steps is None else len(result.trace_steps) * result.options.get("chains", 1))
    shapes = [(passes, UNITS, DIM, samples + TESTS), *work(result, samples)]
    decompositions = (result.passes if method == "gamp_rie" else 0, DIM)
    yield floor("draws and products", products(shapes, DIM * (samples + TESTS), np.float32, decompositions))


def gradients(count, samples):
    return [(count, UNITS, DIM, samples), (count, UNITS, samples, DIM)]


@breadth("`replica.simulate`, HMC, 40 trajectories, d = 30, α = {}", 0.4)
def hmc(alpha):
    return learning("hmc", alpha, lambda result, n: gradients(result.gradients, n), steps=40)


@breadth("The same, Metropolis, 40 sweeps, α = {}", 0.4)
def metropolis(alpha):
    return learning("metropolis", alpha, lambda _, n: [(2 * 40 * UNITS, DIM, n, 1)], "rademacher", steps=40)


@breadth("The same, GAMP-RIE, α = {}", 0.4)
def gamp_rie(alpha):
    return learning("gamp_rie", alpha, lambda result, n: [(2 * result.passes, DIM, DIM, n), (1, DIM, DIM, n + TESTS)])


@breadth("The same, ADAM, α = {}", 0.4)
def adam(alpha):
    return learning("adam", alpha, lambda result, n: gradients(result.steps, n // 4))


@breadth("The same, random features, α = {}", 0.4)
def random_features(alpha):
    count = 3 * UNITS * DIM
    return learning(
        "random_features",
        alpha,
        lambda result, n: [(1, count, DIM, n + TESTS), (2 * result.passes, count, 4 * n // 5, 1)],
    )


@breadth("The same, kernel, α = {}", 0.4)
def kernel(alpha):
    return learning("kernel", alpha, lambda result, n: [(1, n, DIM, n + TESTS), (result.passes, n, n, 1)])


def message_passing(dim):
    return partial(mf.replica.simulate, mf.replica.MLP("relu", 0.5, 0.1), 2, dim, "gamp_rie", runs=1, rng=0)


@row("GAMP-RIE with its data and test, ReLU, d = 150, α = 2")
def large_gamp():
    yield Reading("", warm_time(message_passing(150), 1.5), 0.6)


@row("Its peak memory over that of its inputs")
def gamp_memory():
    message_passing(20)()
    for dim in (150, 300):
        peak = peak_memory(message_passing(dim))
        yield Reading(f"d = {dim}", peak / (4 * 2 * dim**3), 3, show=ratio, peak=peak)


@row("One Metropolis proposal, h23, α = 2, within 1/25 of NumPy's time")
def proposal():
    import chains

    return map(chains.proposal, (40, 150))


@row("Energy and gradient, tanh 2x, α = 2, within 1.4 times JAX's time", needs="jax")
def gradient():
    import chains

    return map(chains.gradient, (40, 100, 150))


@row("HMC per effective sample, d = 40, within half of NumPyro's time", needs="jax")
def effective_sample():
    import chains

    yield chains.effective_sample(40, 300, 750)


@row("First run of HMC with nothing compiled, d = 20", needs="compile")
def compilation():
    yield cold("", *compiling("mf.replica.simulate(mf.replica.MLP('relu', 0.5, 0.1), 1, 20, runs=1, rng=0)"))
