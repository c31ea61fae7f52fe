"""Interrupts and size limits. POSIX only."""

import signal
import time
from functools import partial

import numpy as np
from inputs import clusters, modes, network, regression, rng
from rows import Reading, row

import meanfield as mf

WATCHED = 4.0


def longest_wait(call):
    """Return the longest stretch in which no signal handler ran, within the first seconds of a call."""
    moments = [time.perf_counter()]

    def note(*_):
        moments.append(time.perf_counter())
        if moments[-1] - moments[0] > WATCHED:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*moments, time.perf_counter()]).max()


def long_calls(share):
    """With a small `share` of their sizes, the same calls only compile."""
    from systems import nested, q

    def grid(low, high, count):
        return np.geomspace(low, high, max(int(share * count), 2))

    steps, rows = max(int(share * 10**6), 5), max(int(share * 2500), 5)
    solve, dmft, replica, model = mf.replica.solve, mf.dmft, mf.replica, regression(modes(3000))
    return {
        "`dmft.solve`, 10⁶ times": partial(dmft.solve, model, grid(0.1, 1e9, 1e6)),
        "`dmft.solve`, 10⁶ steps": partial(dmft.solve, model, mf.GradientDescent(0.1, steps, 0.9, 64)),
        "`dmft.solve`, 10⁶ scheduled steps": partial(
            dmft.solve, model, mf.GradientDescent(np.full(steps, 0.1), steps, 0.9, 64)
        ),
        "`learning_curve`, 10⁶ counts": partial(dmft.learning_curve, model, grid(1, 1e6, 1e6)),
        "`order_parameters`, 2500 times": partial(dmft.order_parameters, model, grid(0.1, 1e3, 2500)),
        "`dmft.simulate`, N = P = 1000": partial(
            dmft.simulate, regression(modes(1000), 1000), [1, 10], max(int(share * 100), 1)
        ),
        "`hciz.symmetric`, 10⁵ points, Gaussian": partial(mf.hciz.symmetric, grid(0.1, 1e3, 1e5), 0.7, "gaussian"),
        "`hciz.symmetric`, 10⁶ points": partial(mf.hciz.symmetric, grid(0.1, 1e3, 1e6), 0.7),
        "`hciz.rectangular`, 10⁶ points": partial(mf.hciz.rectangular, grid(0.1, 1e3, 1e6), 0.7, 0.4),
        "`density` of a denoiser, 10⁷ points": partial(
            mf.hciz.symmetric(2, 0.7, "gaussian").density, grid(0.1, 3, 1e7)
        ),
        "`replica.potential`, 10⁷ overlaps": partial(replica.potential, network(), 2, grid(0.1, 0.9, 1e7)),
        "`replica.solve`, 10⁶ points": partial(solve, network(), grid(0.1, 10, 1e6)),
        "`replica.solve`, 10⁴ points, Gaussian readouts": partial(
            solve, network(readouts="gaussian"), grid(0.1, 10, 1e4)
        ),
        "`replica.solve`, 10⁵ points, two amplitudes": partial(
            solve, network(readouts="four_point"), grid(0.1, 10, 1e5)
        ),
        "`replica.solve`, 1000 atoms": partial(
            solve, network(readouts=mf.Atoms(np.linspace(0.1, 1, 1000 if share == 1 else 3))), 2
        ),
        "`replica.solve`, 10⁴ points, two layers": partial(solve, network("erf", [0.8, 0.6]), grid(0.5, 9, 1e4)),
        "`replica.simulate`, d = 150": partial(replica.simulate, network(), 2, 150 if share == 1 else 8),
        "`descent.solve`, 10⁴ steps": partial(mf.descent.solve, clusters(), mf.GradientDescent(0.3, steps // 100 + 2)),
        "`pressure.simulate`": partial(mf.pressure.simulate, 0.5, max(int(share * 20), 1)),
        "`Equations.solve`, means three deep": partial(nested(3 if share == 1 else 2).solve, {q: 0.9}),
        "`Spectrum.from_features`, 2500 × 2500": partial(
            mf.Spectrum.from_features, rng().random((rows, rows)), rng().random(rows)
        ),
    }


@row("The longest wait for Ctrl-C, in the first four seconds of a long call")
def waits():
    for warm_up, (case, call) in zip(long_calls(1e-6).values(), long_calls(1).items(), strict=True):
        warm_up()
        yield Reading(case, longest_wait(call), 1)


@row("Refusing a size past a limit, under a 2 GB cap")
def refusals():
    from tests.test_size_limits import refusals

    return (Reading(f"`{call}`", seconds, 1) for call, (seconds, _) in refusals().items())
