"""What a row of the tables is, and the decorators by which a topic adds one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from timing import best_time, fresh_process, peak_memory, timed

GOALS = {"script": 100, "library": 2, "floor": 0.5}
"""The least time of each kind of baseline, over ours."""
ROWS = {}


def duration(value):
    return (
        f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"
    )


def ratio(value):
    return f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"


class Baseline(NamedTuple):
    kind: str
    name: str
    seconds: float
    difference: float | None = None


class Reading(NamedTuple):
    """One measured case. The last three fields are those of a breadth row."""

    case: str
    value: float
    at_most: float | None = None
    baseline: Baseline | None = None
    show: Callable[[float], str] = duration
    note: str = ""
    new_process: float | None = None
    growth: float | None = None
    peak: float | None = None


class Row(NamedTuple):
    title: str
    measure: Callable
    """Yields the readings."""
    table: str = "speed"
    needs: str | None = None
    """Keeps the row out of a default run: "jax", "compile", or "name" for one that must be named."""


def against(kind, name, call, ours=None, within=None, relative=True, read=np.asarray):
    """Time a baseline. Unless it is a floor, its result must agree with `ours`, entry by entry."""
    theirs, seconds = timed(call)
    if seconds > 0.1 and (seconds < 1 or kind != "script"):  # the only call may have had to load something
        seconds = min(seconds, best_time(call, 0))
    if kind == "floor":
        return Baseline(kind, name, seconds)
    ours, theirs = read(ours), read(theirs)
    assert ours.shape == theirs.shape, f"{name} has the shape {theirs.shape}, not {ours.shape}"
    difference = float(np.max(np.abs(theirs - ours) / (np.abs(ours) if relative else 1)))
    assert difference <= within, f"{name} is {difference:.1e} off, more than {within:g}"
    return Baseline(kind, name, seconds, difference)


def _baseline(kind, name, call, within=None, **options):
    return partial(against, kind, name, call, within=within, **options)


script, library, floor = (partial(_baseline, kind) for kind in GOALS)
"""Each gives a baseline that is measured when it is called with our result."""


def row(title, name=None, **settings):
    """Add a function that yields a `Reading` for each case of a family."""

    def register(measure):
        topic = measure.__module__.removeprefix("topics.")
        ROWS[f"{topic}.{name or measure.__name__}"] = Row(title, measure, **settings)
        return measure

    return register


def breadth(title, size):
    """Add a function of a size that yields our call, and then its baseline. The size fills the {} of the title."""

    def register(build):
        def measure():
            built = build(size)
            result = (small := next(built))()
            seconds, baseline, growth, large = best_time(small), next(built)(result), None, small
            if size:
                large = next(build(10 * size))
                growth = best_time(large) / seconds
            first = f"import {build.__module__} as topic; next(topic.{build.__name__}({size!r}))()"
            first_call, peak = fresh_process(first, 1), peak_memory(large)
            yield Reading("", seconds, baseline=baseline, new_process=first_call, growth=growth, peak=peak)

        measure.__module__ = build.__module__
        row(title.format(f"*{size:,}*" if size else ""), build.__name__)(measure)
        return build

    return register


def cold(case, seconds, at_most=None):
    """A reading that belongs in the column for a new process."""
    return Reading(case, seconds, at_most, new_process=seconds)
