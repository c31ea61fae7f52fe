"""Speed of the replica theory of one hidden layer: python benchmarks/shallow.py"""

import itertools
import tempfile

import numpy as np
import shallow_baselines as baselines
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, report, seconds

import meanfield as mf
from meanfield.replica import MLP, branches, solve, transitions

ALPHAS = np.linspace(0.06, 6, 100)
FOUR_AMPLITUDES = mf.Atoms(np.array([1, 2, 3, 4]) / np.sqrt(7.5))
_fresh = itertools.count(1)


def unseen(activation="relu", readouts="ones", width=0.5, noise=0.1, **settings):
    """A network whose width is new, so that no table of it is cached."""
    return MLP(activation, width + 1e-9 * next(_fresh), noise, readouts, **settings)


def timed(call):
    call()
    return best_time(call)


def against_plain_iteration():
    v = (np.arange(60) + 0.5) / 15
    density = np.exp(-v * v / 2) / np.exp(-v * v / 2).sum()
    cases = (
        ("one amplitude", "ones", np.ones(1), np.ones(1), 0.02),
        ("four amplitudes", FOUR_AMPLITUDES, FOUR_AMPLITUDES.values**2, FOUR_AMPLITUDES.probabilities, 0.1),
        ("Gaussian readouts", "gaussian", v * v / (density @ v**2), density, 0.3),
    )
    for name, readouts, squares, masses, target in cases:
        ours = timed(lambda readouts=readouts: solve(unseen(readouts=readouts), ALPHAS))
        arguments, found = (ALPHAS, 0.5, 0.1, squares, masses, baselines.denoising_splines(0.5, readouts)), []
        plain = best_time(lambda arguments=arguments, found=found: found.append(baselines.relu_equilibrium(*arguments)))
        gap = np.abs(found[0] / solve(MLP("relu", 0.5, 0.1, readouts), ALPHAS).test_error - 1).max()
        report(
            f"`solve`, ReLU, {name}",
            ours,
            target,
            note=f"plain iteration: {seconds(plain)}, {plain / ours:.0f}×, {gap:.0e} off",
        )


def other_models():
    cases = {
        "tanh2": (lambda: unseen("tanh2"), 0.02),
        "h23, ±1 weights and readouts, width 0.1": (
            lambda: unseen("h23", "rademacher", 0.1, 1.25, weights="rademacher"),
            0.02,
        ),
        "ELU, sign channel, width 3": (lambda: unseen("elu", width=3, channel="sign"), 0.02),
        "a new smooth callable": (lambda: unseen(lambda z: z * np.tanh(np.logaddexp(z, 0))), 0.02),
        "a new callable with a kink": (lambda: unseen(lambda z: np.maximum(z, 0.1 * z)), 0.02),
        "tanh2, four amplitudes, ±1 weights": (lambda: unseen("tanh2", FOUR_AMPLITUDES, weights="rademacher"), 0.1),
        "tanh2, Gaussian readouts": (lambda: unseen("tanh2", "gaussian"), 0.3),
        "GELU, uniform readouts, noise 0.001": (lambda: unseen("gelu", "uniform", noise=1e-3), None),
        "tanh2, 40 amplitudes": (lambda: unseen("tanh2", mf.Atoms(np.arange(1, 41) / 23)), None),
    }
    for name, (make, target) in cases.items():
        report(f"`solve`, {name}", timed(lambda make=make: solve(make(), ALPHAS)), target)
    report("`solve`, ReLU, 10⁴ points", timed(lambda: solve(unseen(), np.linspace(0.06, 6, 10_000))))
    report("`transitions`, ReLU, noise 0.01", timed(lambda: transitions(unseen(noise=0.01), (0, 6))), 0.02)
    report("`transitions`, tanh2", timed(lambda: transitions(unseen("tanh2"), (0, 6))), 0.02)
    report(
        "`transitions`, tanh2, four amplitudes", timed(lambda: transitions(unseen("tanh2", FOUR_AMPLITUDES), (0, 6)))
    )
    report("`branches`, ReLU, noise 0.01", timed(lambda: branches(unseen(noise=0.01), (0, 6))))
    report("`branches`, tanh2, four amplitudes", best_time(lambda: branches(unseen("tanh2", FOUR_AMPLITUDES), (0, 6))))


def cold_starts():
    first = "import meanfield as mf; mf.replica.solve(mf.replica.MLP('relu', 0.5, 0.1), 1)"
    report("import and first `solve` in a new process", fresh_process(first))
    with tempfile.TemporaryDirectory() as folder:
        report("the same with nothing compiled yet", fresh_process(first, 1, NUMBA_CACHE_DIR=folder))
        report(
            "then the first with Gaussian readouts",
            fresh_process(first.replace("0.1", "0.1, 'gaussian'"), 1, NUMBA_CACHE_DIR=folder),
        )


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        against_plain_iteration()
        other_models()
    cold_starts()
