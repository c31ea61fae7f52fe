"""Regression in continuous time."""

from dataclasses import replace
from functools import partial

import numpy as np
from baselines import regression as plain
from baselines.floors import products
from inputs import modes, paper_model, regression
from rows import Reading, breadth, cold, floor, row, script
from timing import best_time, compiling, fresh_process, peak_memory, warm_time

import meanfield as mf

TIMES = np.geomspace(1e-3, 1e3, 200)
FIRST = "mf.dmft.solve(mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=1000), 500), [1, float('inf')])"


def uncompressed(model):
    return replace(model, spectrum=replace(model.spectrum))


@breadth("`Spectrum`, `dmft.Regression` and `dmft.solve`, {} times", 150)
def flow(count):
    listed, times = modes(3000), np.geomspace(0.1, 1e5, count)
    yield lambda: mf.dmft.solve(regression(listed), times).test_error
    yield script("10 simulations", partial(plain.simulated_flow, regression(listed), times, 10), 0.1)


@breadth("`dmft.learning_curve`, {} sample counts", 30)
def learning_curve(count):
    listed, samples = modes(3000), np.geomspace(10, 1e4, count)
    yield lambda: mf.dmft.learning_curve(regression(listed), samples).test_error
    yield script("`brentq`", partial(plain.learning_curve, regression(listed), samples), 1e-10)


@breadth("`dmft.order_parameters`, {} times", 70)
def order_parameters(count):
    listed, times = modes(3000), 1e-4 * np.arange(count)
    yield lambda: mf.dmft.order_parameters(mf.dmft.Regression(mf.Spectrum(*listed), 730, 0.02), times).correlation
    yield script("dense two-time grid", partial(plain.dense_two_time_grid, *listed, 730, 0.02, 1e-4, count), 0.1)


@breadth("`dmft.simulate`, {} runs with N = 230 and P = 170", 10)
def simulate(runs):
    yield partial(mf.dmft.simulate, regression(modes(230), 170), np.geomspace(0.1, 1e4, 30), runs, rng=0)
    yield floor("draws, Gram matrix, `eigh`", products([(runs, 170, 230, 170)], runs * 170 * 230, eigh=(runs, 170)))


@row("`dmft.solve`, 200 times, N = 1000")
def variants():
    model = paper_model(1000)
    cases = {"plain": {}, "temperature 0.1": {"temperature": 0.1}, "width 300": {"samples": 2000, "width": 300}}
    for case, changes in cases.items():
        yield Reading(case, warm_time(partial(mf.dmft.solve, replace(model, **changes), TIMES)), 1.5e-3)


@row("`dmft.solve`, 200 uniform times up to 0.2, N = 1000")
def dense_grid():
    model = paper_model(1000)
    ours, eigenvalues = partial(mf.dmft.solve, model, 1e-3 * np.arange(200)), model.spectrum.eigenvalues
    grid = partial(plain.dense_two_time_grid, eigenvalues, eigenvalues, 500, 1e-3, 1e-3, 200)
    baseline = script("dense two-time grid", lambda: grid().diagonal(), 0.1)(ours().test_error)
    yield Reading("", best_time(ours), baseline=baseline)


@row("`Spectrum.power_law` and `dmft.solve`, 200 times, N = 10⁷")
def many_modes():
    def call():
        return mf.dmft.solve(paper_model(10**7), TIMES)

    yield Reading("", warm_time(call), peak=peak_memory(call))


@row("`dmft.solve` with the 1/P term, 200 times, N = 1000")
def finite_size():
    yield Reading("", warm_time(partial(mf.dmft.solve, paper_model(1000), TIMES, finite_size=True)))


@row("Compression and `dmft.learning_curve`, 100 counts, N = 10⁵")
def long_curve():
    model, counts = paper_model(10**5), np.geomspace(10, 1e5, 100)
    yield Reading("", warm_time(lambda: mf.dmft.learning_curve(uncompressed(model), counts)), 5e-3)


@row("`dmft.simulate`, 200 times, within twice its `eigh`")
def simulator():
    for size, runs in ((50, 500), (100, 200), (400, 12), (1000, 4)):
        model = paper_model(size, size, temperature=0.1)
        features = np.random.default_rng(0).standard_normal((runs, size, size)) * np.sqrt(model.spectrum.eigenvalues)
        bare = floor("`eigh`", partial(np.linalg.eigh, features.swapaxes(1, 2) @ features))()
        ours = best_time(partial(mf.dmft.simulate, model, TIMES, runs, rng=0), 0.8)
        yield Reading(f"N = P = {size}", ours, 2 * bare.seconds, bare)


@row("`import meanfield`")
def importing():
    yield cold("", fresh_process("import meanfield"), 0.05)


@row("Import and first `dmft.solve`")
def first_call():
    yield cold("", fresh_process(f"import meanfield as mf; {FIRST}"), 1)


@row("The same with nothing compiled", needs="compile")
def compilation():
    yield cold("", *compiling(FIRST), 20)
