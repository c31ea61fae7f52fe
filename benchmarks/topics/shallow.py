"""One hidden layer. Every call has a new width, so its time includes the denoising table."""

from functools import partial

import numpy as np
from baselines import shallow as plain
from inputs import FOUR_AMPLITUDES, network
from rows import Reading, breadth, cold, row, script
from timing import best_time, compiling, warm_time

import meanfield as mf

ALPHAS = np.linspace(0.06, 6, 100)
usual = partial(network, widths=0.5, noise=0.1)


def mish(x):
    return x * np.tanh(np.logaddexp(0, x))


def iteration(amplitudes=(1.0,), **options):
    net = network(**options)
    return plain.Iteration(net, plain.series(net.activations[0]), amplitudes)


@breadth("`Activation` of a new function, {} Hermite coefficients", 10)
def activation(orders):
    yield lambda: mf.Activation(lambda x: mish(x)).hermite(orders)
    yield script("Gauss–Hermite rule", partial(plain.hermite, mish, orders), 1e-6, relative=False)


def equilibrium(points, readouts, amplitudes, within):
    alphas = np.linspace(0.1, 9, points)
    yield lambda: mf.replica.solve(network(readouts=readouts()), alphas).test_error
    yield script("plain iteration", partial(iteration(amplitudes, readouts=readouts()).equilibrium, alphas), within)


@breadth("`replica.MLP` and `replica.solve`, {} points", 30)
def solve(points):
    return equilibrium(points, lambda: "ones", [1.0], 1e-5)


@breadth("The same with `Atoms` of three amplitudes, {} points", 10)
def atoms(points):
    amplitudes = np.array([0.4, 0.9, 1.7]) / np.sqrt(3.86 / 3)
    return equilibrium(points, partial(mf.Atoms, amplitudes), amplitudes, 1e-5)


@breadth("The same with uniform readouts, {} points", 10)
def continuum(points):
    return equilibrium(points, lambda: "uniform", np.arange(60) + 0.5, 0.02)


@breadth("`replica.transitions`, α up to {}", 9)
def transitions(top):
    yield lambda: next(one.alpha for one in mf.replica.transitions(network(), (0.1, top)) if one.kind == "first_order")
    yield script("bisection for the jump alone", partial(iteration().jump, 0.1, top), 1e-5)


@breadth("`replica.branches`, α up to {}", 9)
def branches(top):
    def stable_points():
        found = [one for one in mf.replica.branches(network(), (0.1, top)) if one.stable]
        return [(one, np.linspace(0, len(one.alpha) - 1, 12).astype(int)[1:-1]) for one in found]

    yield lambda: np.concatenate([one.test_error[places] for one, places in stable_points()])
    starts = []
    for one, places in stable_points():
        overlap = one.overlaps["Q"].max()
        starts += [(alpha, 0.999 if overlap > 0.5 else min(overlap, 0.01)) for alpha in one.alpha[places]]
    settle = iteration().settle
    yield script("10 points of each stable branch", lambda: [settle(*start)[1] for start in starts], 1e-5)


@breadth("`replica.potential`, {} overlaps", 100)
def potential(points):
    overlaps = np.linspace(0, 0.99, points)
    yield lambda: mf.replica.potential(network(), 2.3, overlaps)
    settle = iteration().settle
    yield script("plain iteration", lambda: [settle(2.3, Q, True)[0] for Q in overlaps], 1e-6, relative=False)


def curves(cases, at_most=None):
    for case, make in cases.items():
        yield Reading(case, warm_time(lambda make=make: mf.replica.solve(make(), ALPHAS)), at_most)


@row("`replica.solve`, ReLU, 100 points")
def relu():
    def ours():
        return mf.replica.solve(usual("relu"), ALPHAS).test_error

    baseline = script("plain iteration", partial(plain.Iteration(usual("relu"), plain.RELU).equilibrium, ALPHAS), 1e-5)
    yield Reading("", warm_time(ours), 0.02, baseline(ours()))


@row("The same, other networks of one amplitude")
def one_amplitude():
    cases = {
        "tanh2": lambda: usual("tanh2"),
        "h23, ±1 weights": lambda: network("h23", 0.1, 1.25, "rademacher", weights="rademacher"),
        "ELU, sign channel": lambda: usual("elu", widths=3, channel="sign"),
        "a new smooth callable": lambda: usual(lambda z: mish(z)),
        "a new callable with a kink": lambda: usual(lambda z: np.maximum(z, 0.1 * z)),
    }
    return curves(cases, 0.02)


@row("The same, four amplitudes")
def four_amplitudes():
    four = partial(usual, readouts=mf.Atoms(FOUR_AMPLITUDES))
    return curves(
        {"ReLU": partial(four, "relu"), "tanh2, ±1 weights": partial(four, "tanh2", weights="rademacher")}, 0.1
    )


@row("The same, Gaussian readouts")
def gaussian():
    return curves({name: partial(usual, name, readouts="gaussian") for name in ("relu", "tanh2")}, 0.3)


@row("The same, tanh2 with 40 amplitudes")
def many_amplitudes():
    return curves({"": partial(usual, "tanh2", readouts=mf.Atoms(np.arange(1, 41) / 23))})


@row("`replica.transitions`, one amplitude")
def thresholds():
    for name, noise in (("relu", 0.01), ("tanh2", 0.1)):
        make = partial(usual, name, noise=noise)
        yield Reading(name, warm_time(lambda make=make: mf.replica.transitions(make(), (0, 6))), 0.02)


@row("Phases of tanh2 with four amplitudes")
def many_phases():
    make = partial(usual, "tanh2", readouts=mf.Atoms(FOUR_AMPLITUDES))
    mf.replica.transitions(make(), (0, 6))
    for call in (mf.replica.transitions, mf.replica.branches):
        yield Reading(f"`{call.__name__}`", best_time(lambda call=call: call(make(), (0, 6))))


@row("First `replica.solve` with nothing compiled", needs="compile")
def compilation():
    codes = (f"mf.replica.solve(mf.replica.MLP('relu', 0.5, 0.1, {law!r}), 1)" for law in ("ones", "gaussian"))
    return map(cold, ("one amplitude", "then Gaussian readouts"), compiling(*codes))
