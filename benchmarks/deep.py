"""Speed of the replica theory of several hidden layers: python benchmarks/deep.py"""

import runpy
import tempfile
from pathlib import Path

import numpy as np
from shallow import FOUR_AMPLITUDES, timed, unseen
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, report, seconds

import meanfield as mf
from meanfield.replica import solve, transitions

PLAIN = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "replica" / "plain_iteration.py"))
T = mf.Activation("tanh2").normalized()
T_NL = T.nonlinear_part().normalized()


def chain_curve(depth, **settings):
    net = unseen(T_NL, width=np.ones(depth), **settings)
    return solve(net, np.linspace(1, 6, 300) * depth, "informed"), transitions(net, (0, 1e6))


def chains():
    layers, ours = [PLAIN["series"](T_NL)] * 5, timed(lambda: chain_curve(5))
    plain = best_time(
        lambda: [PLAIN["chain"](layers, [1] * 5, 0.1, alpha, tolerance=1e-10) for alpha in np.linspace(5, 30, 300)]
    )
    report(
        "300 points and the thresholds, depth 5",
        ours,
        5e-3,
        note=f"plain iteration, no thresholds: {seconds(plain)}, {plain / ours:.0f}×",
    )
    for depth in (10, 100):
        report(f"the same, depth {depth}", timed(lambda depth=depth: chain_curve(depth)))
    report("depth 5, ±1 weights", timed(lambda: chain_curve(5, weights="rademacher")))
    report("depth 5, four amplitudes", timed(lambda: chain_curve(5, readouts=FOUR_AMPLITUDES)))
    report("depth 5, Gaussian readouts", timed(lambda: chain_curve(5, readouts="gaussian")))


def two_layers():
    def net(widths=(0.5, 0.5), activation=T, noise=0.2, **settings):
        return unseen(activation, width=np.array(widths), noise=noise, **settings)

    alphas, layers, grid = np.linspace(0.1, 6, 51), [PLAIN["series"](T)] * 2, PLAIN["normal_grid"]()
    ours = timed(lambda: solve(net(), alphas, "informed"))
    plain = best_time(
        lambda: [PLAIN["two_layers"](layers, (0.5, 0.5), 0.2, alpha, grid, tolerance=1e-10) for alpha in alphas]
    )
    report(
        "two layers, 51 informed points",
        ours,
        0.1,
        note=f"plain iteration on 100 values of u: {seconds(plain)}, {plain / ours:.0f}×",
    )
    report(
        "the same, erf, widths 1.2 and 0.4, noise 0.01",
        timed(lambda: solve(net((1.2, 0.4), mf.Activation("erf").normalized(), 0.01), 3 * alphas, "informed")),
        0.1,
    )
    report("two layers, 51 equilibrium points", timed(lambda: solve(net(), alphas)), 1)
    report("the same, Gaussian readouts", timed(lambda: solve(net(readouts="gaussian"), alphas)))
    report("two layers, `transitions`", best_time(lambda: transitions(net(), (0.1, 6))))


def cold_starts():
    first = "import meanfield as mf; mf.replica.solve(mf.replica.MLP('tanh', [0.5, 0.5], 0.1), 1)"
    report("import and first two-layer `solve` in a new process", fresh_process(first))
    with tempfile.TemporaryDirectory() as folder:
        report("the same with nothing compiled yet", fresh_process(first, 1, NUMBA_CACHE_DIR=folder))


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        chains()
        two_layers()
    cold_starts()
