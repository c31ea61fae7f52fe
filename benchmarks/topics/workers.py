"""Two workers. These rows need two idle cores."""

from functools import partial

from rows import Reading, ratio, row
from timing import best_time, warm_time

import meanfield as mf
from topics.results import seconds_per_cell


@row("`dmft.simulate`, 300 runs with N = P = 400, 1.7 times as fast as on one")
def simulate():
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=400), 400, reduction="mean")
    call = partial(mf.dmft.simulate, model, [1, 100], 300, rng=0)
    two, one = warm_time(partial(call, n_jobs=2)), best_time(partial(call, n_jobs=1))
    yield Reading("", two, one / 1.7, note=f"measured: {ratio(one / two)}")


@row("One cell of a `sweep` of 10⁴")
def cell():
    yield Reading("", seconds_per_cell(lambda: {"n_jobs": 2}), 2e-4)
