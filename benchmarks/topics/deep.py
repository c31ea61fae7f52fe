"""Several hidden layers. Every call has new widths."""

from functools import cache, partial

import numpy as np
from inputs import FOUR_AMPLITUDES, network
from rows import Reading, breadth, cold, row, script
from timing import compiling, warm_time

import meanfield as mf

ALPHAS = np.linspace(0.1, 6, 51)


@cache
def unit(name, is_nonlinear=False):
    activation = mf.Activation(name).normalized()
    return activation.nonlinear_part().normalized() if is_nonlinear else activation


@breadth("`replica.solve`, a chain of four layers, {} informed points", 30)
def chain(points):
    activation, widths, alphas = unit("tanh2", True), [0.83, 1.2, 0.9, 0.6], np.linspace(4, 20, points)
    yield lambda: mf.replica.solve(network(activation, widths), alphas, "informed").test_error
    from tests.replica import plain_iteration as plain

    settle = partial(plain.chain, [plain.series(activation)] * 4, widths, 0.037, tolerance=1e-10)
    yield script("plain iteration", lambda: [settle(alpha)[0] for alpha in alphas], 1e-6)


@breadth("`replica.solve`, two layers, {} informed points", 5)
def two_layers(points):
    activation, widths, alphas = unit("erf"), [0.83, 0.6], np.linspace(0.5, 9, points)
    yield lambda: mf.replica.solve(network(activation, widths), alphas, "informed").test_error
    from tests.replica import plain_iteration as plain

    settle = partial(plain.two_layers, [plain.series(activation)] * 2, widths, 0.037, tolerance=1e-10)
    yield script(
        "plain iteration on 100 values of u", lambda: [settle(a, plain.normal_grid())[0] for a in alphas], 0.05
    )


def chain_curve(depth, **settings):
    net = network(unit("tanh2", True), np.ones(depth), 0.1, **settings)
    return mf.replica.solve(net, np.linspace(1, 6, 300) * depth, "informed"), mf.replica.transitions(net, (0, 1e6))


@row("300 points and the thresholds of a chain of five layers")
def five_layers():
    yield Reading("", warm_time(partial(chain_curve, 5)), 5e-3)


@row("The same, other chains")
def other_chains():
    cases = {
        "depth 100": partial(chain_curve, 100),
        "±1 weights": partial(chain_curve, 5, weights="rademacher"),
        "four amplitudes": partial(chain_curve, 5, readouts=mf.Atoms(FOUR_AMPLITUDES)),
        "Gaussian readouts": partial(chain_curve, 5, readouts="gaussian"),
    }
    return (Reading(case, warm_time(call)) for case, call in cases.items())


def pair(**settings):
    return network(unit("tanh2"), [0.5, 0.5], 0.2, **settings)


@row("Two layers, 51 informed points")
def informed():
    yield Reading("tanh2", warm_time(lambda: mf.replica.solve(pair(), ALPHAS, "informed")), 0.1)
    other = partial(network, unit("erf"), [1.2, 0.4], 0.01)
    yield Reading("erf, noise 0.01", warm_time(lambda: mf.replica.solve(other(), 3 * ALPHAS, "informed")), 0.1)


@row("Two layers, 51 equilibrium points")
def equilibrium():
    yield Reading("", warm_time(lambda: mf.replica.solve(pair(), ALPHAS)), 1)


@row("Two layers, other calls")
def other_pairs():
    yield Reading("`transitions`", warm_time(lambda: mf.replica.transitions(pair(), (0.1, 6))))
    yield Reading(
        "51 points, Gaussian readouts", warm_time(lambda: mf.replica.solve(pair(readouts="gaussian"), ALPHAS))
    )


@row("First `replica.solve` of two layers with nothing compiled", needs="compile")
def compilation():
    yield cold("", *compiling("mf.replica.solve(mf.replica.MLP('tanh', [0.5, 0.5], 0.1), 1)"))
