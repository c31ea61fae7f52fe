"""A continuum of bistable units, and where their state jumps.

A unit with readout v is stationary at the state w where v² equals the level V(w). Where V falls, the state jumps at
some readout, and every readout in a window would do. A rule picks one: the Maxwell rule maximizes the potential, and
the other two are where iteration from above or from below ends.

What a unit is, and the fields that it feels, is left to the two hooks `probe` and `areas`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..numerics.jit import hook, kernel
from ..numerics.roots import bracketed_newton, bracketed_root
from .priors import LARGEST_LOG_FIELD

MAXWELL, FROM_ABOVE, FROM_BELOW = range(3)
FIRST_PLACE = 1e-13
# A row for each stretch of w on which V rises: its ends, the part that is used, and the level of the jump onto it.
START, END, ENTRY, EXIT, JUMP_LEVEL = range(5)
SAMPLED_TURNS = np.r_[
    FIRST_PLACE, np.geomspace(2e-3, 0.2, 8)[:-1], np.geomspace(0.2, 14, 20), 25, 50, LARGEST_LOG_FIELD
]


class Population(NamedTuple):
    """Uniform or Gaussian readouts, and the rule for their jumps."""

    is_uniform: bool
    rule: int
    turns: np.ndarray
    """Values of w between which the slope of V changes sign at most once, or that sample it finely."""


class Probe(NamedTuple):
    """Stationarity reads need = v² · pull + own. All are positive; slopes are derivatives in w."""

    need: float
    log_need_slope: float
    pull: float
    pull_slope: float
    own: float
    own_slope: float


@hook
def probe(fields: Any, w: float, _: float) -> Probe:
    """Return the terms of a unit's equation at w."""
    raise NotImplementedError


@hook
def areas(fields: Any, low: float, high: float) -> tuple[float, float]:
    """Return what a jump from one w to another costs in potential, and what it gains per v²."""
    raise NotImplementedError


@kernel
def level_and_rise(fields: Any, w: float) -> tuple[float, float]:
    """Return V and its slope in w."""
    terms = probe(fields, w, 0.0)
    level = (terms.need - terms.own) / terms.pull
    return level, (terms.need * terms.log_need_slope - terms.own_slope - level * terms.pull_slope) / terms.pull


@kernel
def level_at(fields: Any, w: float) -> float:
    return level_and_rise(fields, w)[0]


@kernel
def _tilt(w: float, fields: Any) -> float:
    """Return a number of moderate size that has the sign of the slope of V."""
    terms = probe(fields, w, 0.0)
    slope = (
        terms.need * terms.log_need_slope - terms.own_slope - (terms.need - terms.own) * (terms.pull_slope / terms.pull)
    )
    return slope / (terms.need + terms.own) * w / (w + 0.1)


@kernel
def _turning(w: float, fields: Any) -> float:
    """Like `_tilt`, but not small at small w, where that would pass for a root."""
    tilt = _tilt(w, fields)
    return tilt / (w / (w + 0.1) + 0.1 * abs(tilt))


@kernel
def level_excess(w: float, args: tuple[Any, float]) -> tuple[float, float]:
    """Return a residual of V(w) = level for Newton's method, and its slope."""
    terms, above, below = probe(args[0], w, 0.0), max(args[1], 0.0), max(-args[1], 0.0)
    left, right = terms.need + below * terms.pull, terms.own + above * terms.pull
    slope = (terms.need * terms.log_need_slope + below * terms.pull_slope) / left
    return math.log(left / right), slope - (terms.own_slope + above * terms.pull_slope) / right


@kernel
def reach(fields: Any, level: float, low: float, high: float, guess: float) -> float:
    """Return the w at which a rising stretch reaches a level, or its nearer end."""
    if level <= level_at(fields, low):
        return low
    if level >= level_at(fields, high):
        return high
    return bracketed_newton(level_excess, guess if low < guess < high else low + 1, low, high, (fields, level), 1e-10)


@kernel
def _place_jump(fields: Any, arcs: np.ndarray, before: int, after: int, level: float) -> None:
    arcs[before, EXIT] = reach(fields, level, arcs[before, START], arcs[before, END], arcs[before, EXIT])
    arcs[after, ENTRY] = reach(fields, level, arcs[after, START], arcs[after, END], arcs[after, ENTRY])


@kernel
def _unequal_area(scaled_level: float, args: tuple[Any, np.ndarray, int, int]) -> tuple[float, float]:
    """Levels are scaled by asinh, which is a logarithm that also takes negative ones."""
    fields, arcs, before, after = args
    _place_jump(fields, arcs, before, after, 1e-100 * math.sinh(scaled_level))
    cost, gain = areas(fields, arcs[before, EXIT], arcs[after, ENTRY])
    arcs[after, JUMP_LEVEL] = cost / (gain + 1e-200)
    return scaled_level - math.asinh(1e100 * arcs[after, JUMP_LEVEL]), 1.0


@kernel
def _join(fields: Any, rule: int, arcs: np.ndarray, before: int, after: int) -> None:
    """Fill in the jump from one rising stretch to a later one."""
    level = arcs[after, JUMP_LEVEL] = level_at(fields, arcs[before, END] if rule == FROM_BELOW else arcs[after, START])
    if rule == MAXWELL:  # the last evaluation leaves Newton's next level in the table
        bracketed_newton(_unequal_area, math.asinh(1e100 * level), -705.0, 705.0, (fields, arcs, before, after), 1e-8)
    _place_jump(fields, arcs, before, after, arcs[after, JUMP_LEVEL])


@kernel
def _sample_tilts(fields: Any, turns: np.ndarray) -> np.ndarray:
    """Return the turns and their tilts. A sample in a dip moves to its bottom, where V might fall unseen."""
    samples = np.empty((2, len(turns)))
    for i in range(len(turns)):
        samples[0, i], samples[1, i] = turns[i], _tilt(turns[i], fields)
    for i in range(2, len(turns) - 2):
        left, right = samples[1, i - 1], samples[1, i + 1]
        if 0 < samples[1, i] <= min(left, right) and 2.5 * samples[1, i] < left + right:
            low, high, best, least = samples[0, i - 1], samples[0, i + 1], samples[0, i], samples[1, i]
            for _ in range(16):  # golden section
                trial = best + 0.382 * ((high if high - best > best - low else low) - best)
                tilt = _tilt(trial, fields)
                worse = best if tilt < least else trial
                if tilt < least:
                    best, least = trial, tilt
                if worse < best:
                    low = worse
                else:
                    high = worse
            samples[0, i], samples[1, i] = best, least
    return samples


@kernel
def monotone_arcs(fields: Any, population: Population) -> np.ndarray:
    """Return the rising stretches that remain once V has been made monotone, by pooling those out of order."""
    samples = _sample_tilts(fields, population.turns)
    arcs = np.zeros((samples.shape[1] + 1, JUMP_LEVEL + 1))
    arcs[0, START] = arcs[0, ENTRY] = fall = samples[0, 0]
    last = 0
    for i in range(1, samples.shape[1]):
        before, after = samples[1, i - 1], samples[1, i]
        if (before > 0) == (after > 0):
            continue
        low, high = samples[0, i - 1], samples[0, i]
        place = bracketed_root(_turning, low, high, _turning(low, fields), _turning(high, fields), fields, 1e-11)
        if before > 0:
            fall = place
        elif place - fall > 1e-5:  # a narrower dip changes no digit
            arcs[last, END], arcs[last + 1, START] = fall, place
            last += 1
    arcs[last, END] = samples[0, -1]

    top = last - last  # not the literal 0, for which Numba would compile every callee again
    for new in range(1, last + 1):
        _join(fields, population.rule, arcs, top, new)
        while top > 0 and arcs[new, JUMP_LEVEL] <= arcs[top, JUMP_LEVEL]:
            top -= 1
            _join(fields, population.rule, arcs, top, new)
        top += 1
        for column in range(arcs.shape[1]):
            arcs[top, column] = arcs[new, column]
    arcs[top, EXIT] = samples[0, -1]
    return arcs[: top + 1]


@kernel
def lowest_level(fields: Any, arcs: np.ndarray) -> float:
    """Return the v² below which units stay at w = 0."""
    return min(level_at(fields, arcs[0, ENTRY]), arcs[1, JUMP_LEVEL] if len(arcs) > 1 else math.inf)


@kernel
def place_of(fields: Any, arcs: np.ndarray, level: float, guess: float) -> float:
    """Return the w of the units with v² = level."""
    arc = 0
    while arc + 1 < len(arcs) and level > arcs[arc + 1, JUMP_LEVEL]:
        arc += 1
    return reach(fields, level, arcs[arc, ENTRY], arcs[arc, EXIT], guess)


@kernel
def fill_places(fields: Any, population: Population, levels: np.ndarray, places: np.ndarray) -> tuple[float, float]:
    """Fill in w for each ascending v². Return the least |v| with w > 0, or inf, and the w just above it."""
    arcs = monotone_arcs(fields, population)
    lowest = lowest_level(fields, arcs)
    for i in range(len(levels)):
        guess = 2 * places[i - 1] - places[i - 2] if i > 1 and places[i - 2] > 0 else places[i - 1] if i else 0.0
        places[i] = place_of(fields, arcs, levels[i], guess) if levels[i] > lowest else 0.0
    if lowest >= (3.0 if population.is_uniform else 1e150):
        return math.inf, 0.0
    if lowest < 0:
        return 0.0, place_of(fields, arcs, 0.0, 0.0)
    return math.sqrt(lowest), arcs[1, ENTRY] if len(arcs) > 1 and lowest == arcs[1, JUMP_LEVEL] else 0.0
