"""How a continuum of readouts responds to given fields.

Where the level V(Q) falls, the overlap jumps at some readout, and every readout in a window would do. A rule picks
one: the Maxwell rule maximizes the potential, and the other two are where iteration from Q = 1 or Q = 0 ends. With V
made flat across each jump, means over readouts become integrals over Q, with no binning.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.jit import kernel
from ..numerics.roots import bracketed_newton, bracketed_root
from .priors import LARGEST_LOG_FIELD, cost_at
from .units import Layer, Moments, Unit, critical_boosts, explained, level_of, unit_at

MAXWELL, FROM_ABOVE, FROM_BELOW = range(3)
_FIRST_PLACE = 1e-13
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(10)
# A row for each stretch of w on which V rises, and for the jump that leads to it.
_START, _END, _ENTRY, _EXIT, _JUMP_LEVEL, _JUMP_SHARE = range(6)


class Population(NamedTuple):
    """Uniform or Gaussian readouts, and the rule for their jumps."""

    is_uniform: bool
    rule: int
    turns: np.ndarray
    """Values of w between which the slope of V changes sign at most once, whatever the fields."""


class Fields(NamedTuple):
    layer: Layer
    drive: float
    boost: float


class Response(NamedTuple):
    moments: Moments
    mean_square: float
    """E v² Q²."""
    by_drive: float
    """Its derivative in ln A."""
    by_boost: float
    """Its derivative in ln B."""
    pull: float
    """E v² Q g'(Q)."""
    pull_by_drive: float
    """Its derivative in ln A, if B = 0."""


def turning_places(layer: Layer) -> np.ndarray:
    """Return the `turns` of a `Population`: the ends, and the extrema of the critical boost."""
    places = np.geomspace(1e-4, 30, 600)
    boosts = critical_boosts(layer, places)
    steps, turns = np.sign(np.diff(boosts)), [_FIRST_PLACE]
    for i in np.flatnonzero((steps[1:] != steps[:-1]) & (boosts[:-2] > 0)):  # a boost is never negative
        near = places[i : i + 3]
        for _ in range(3):
            near = np.linspace(near[0], near[-1], 41)
            best = np.clip(np.argmax(steps[i] * critical_boosts(layer, near)), 1, 39)
            near = near[best - 1 : best + 2]
        turns.append(near[1])
    # Between a maximum and the next there may be a minimum below zero.
    turns += [places[i] for i in np.flatnonzero((boosts[1:] <= 0) & (boosts[:-1] > 0)) + 1]
    return np.unique([*turns, LARGEST_LOG_FIELD])


@kernel
def _unit(fields: Fields, w: float) -> Unit:
    return unit_at(fields.layer, math.expm1(w), w)


@kernel
def _level(fields: Fields, w: float) -> float:
    return level_of(_unit(fields, w), fields.drive, fields.boost)[0]


@kernel
def _level_slope(w: float, fields: Fields) -> float:
    return level_of(_unit(fields, w), fields.drive, fields.boost)[1] * w / (w + 0.1)  # finite at 0


@kernel
def _log_level_excess(w: float, args: tuple[Fields, float]) -> tuple[float, float]:
    level, slope = level_of(_unit(args[0], w), args[0].drive, args[0].boost)
    return math.log(level / args[1]), slope


@kernel
def _reach(fields: Fields, level: float, low: float, high: float, guess: float) -> float:
    """Return the w at which a rising stretch reaches a level, or its nearer end."""
    if level <= _level(fields, low):
        return low
    if level >= _level(fields, high):
        return high
    return bracketed_newton(
        _log_level_excess, guess if low < guess < high else low + 1, low, high, (fields, level), 1e-10
    )


@kernel
def _gains(fields: Fields, low: float, high: float) -> tuple[float, float]:
    """Return what a jump gains from the drive and from the boost, per v²."""
    before, after = _unit(fields, low), _unit(fields, high)
    return 0.5 * fields.drive * explained(fields.layer, before, after), 0.25 * fields.boost * (
        after.overlap**2 - before.overlap**2
    )


@kernel
def _place_jump(fields: Fields, arcs: np.ndarray, before: int, after: int, level: float) -> None:
    arcs[before, _EXIT] = _reach(fields, level, arcs[before, _START], arcs[before, _END], arcs[before, _EXIT])
    arcs[after, _ENTRY] = _reach(fields, level, arcs[after, _START], arcs[after, _END], arcs[after, _ENTRY])


@kernel
def _unequal_area(log_level: float, args: tuple[Fields, np.ndarray, int, int]) -> tuple[float, float]:
    fields, arcs, before, after = args
    _place_jump(fields, arcs, before, after, math.exp(log_level))
    low, high, prior = arcs[before, _EXIT], arcs[after, _ENTRY], fields.layer.prior
    by_drive, by_boost = _gains(fields, low, high)
    return log_level - math.log((cost_at(prior, high) - cost_at(prior, low)) / (by_drive + by_boost)), 1.0


@kernel
def _join(fields: Fields, rule: int, arcs: np.ndarray, before: int, after: int) -> None:
    """Fill in the jump from one rising stretch to a later one."""
    anchor = arcs[before, _END] if rule == FROM_BELOW else arcs[after, _START]
    level = _level(fields, anchor)
    if rule == MAXWELL:
        level = math.exp(
            bracketed_newton(_unequal_area, math.log(level), -600.0, 600.0, (fields, arcs, before, after), 1e-9)
        )
    _place_jump(fields, arcs, before, after, level)
    by_drive, by_boost = fields.drive * _unit(fields, anchor).pull, fields.boost
    if rule == MAXWELL:
        by_drive, by_boost = _gains(fields, arcs[before, _EXIT], arcs[after, _ENTRY])
    arcs[after, _JUMP_LEVEL], arcs[after, _JUMP_SHARE] = level, by_drive / (by_drive + by_boost + 1e-300)


@kernel
def _monotone_arcs(fields: Fields, population: Population) -> np.ndarray:
    """Return the rising stretches that remain once V has been made monotone, by pooling those out of order."""
    turns = population.turns
    arcs = np.zeros((len(turns) + 1, 6))
    arcs[0, _START] = arcs[0, _ENTRY] = fall = turns[0]
    last, slope = 0, _level_slope(turns[0], fields)
    for i in range(1, len(turns)):
        previous, slope = slope, _level_slope(turns[i], fields)
        if (previous > 0) == (slope > 0):
            continue
        place = bracketed_root(_level_slope, turns[i - 1], turns[i], previous, slope, fields, 1e-11)
        if previous > 0:
            fall = place
        elif place - fall > 1e-5:  # a narrower dip changes no digit
            arcs[last, _END], arcs[last + 1, _START] = fall, place
            last += 1
    arcs[last, _END] = turns[-1]

    top = last - last  # not the literal 0, for which Numba would compile every callee again
    for new in range(1, last + 1):
        _join(fields, population.rule, arcs, top, new)
        while top > 0 and arcs[new, _JUMP_LEVEL] <= arcs[top, _JUMP_LEVEL]:
            top -= 1
            _join(fields, population.rule, arcs, top, new)
        top += 1
        for column in range(6):
            arcs[top, column] = arcs[new, column]
    arcs[top, _EXIT] = turns[-1]
    return arcs[: top + 1]


@kernel
def _lowest_level(fields: Fields, arcs: np.ndarray) -> float:
    return min(_level(fields, arcs[0, _ENTRY]), arcs[1, _JUMP_LEVEL] if len(arcs) > 1 else math.inf)


@kernel
def _place_of(fields: Fields, arcs: np.ndarray, level: float) -> float:
    """Return the w of the units with v² = level."""
    arc = 0
    while arc + 1 < len(arcs) and level > arcs[arc + 1, _JUMP_LEVEL]:
        arc += 1
    guess = math.log1p(level * (fields.drive * fields.layer.nonlinear_variance + fields.boost))
    return _reach(fields, level, arcs[arc, _ENTRY], arcs[arc, _EXIT], guess)


@kernel
def _tails(is_uniform: bool, level: float) -> tuple[float, float, float, float]:
    """Return E v² below the level and above it, the probability above it, and the slope of the first in ln level."""
    if is_uniform:
        x = min(math.sqrt(level / 3), 1.0)
        return x**3, 1 - x**3, 1 - x, 1.5 * x**3
    x = math.sqrt(level / 2)
    chance, density = math.erfc(x), 2 * x * math.exp(-x * x) / math.sqrt(math.pi)
    below = 1 - chance - density
    if x < 0.3:  # that difference cancels
        series = 1.0
        for n in range(10, 1, -1):
            series = 1 + series * level / (2 * n + 1)
        below = density * series * level / 3
    return below, chance + density, chance, density * x * x


@kernel
def respond(fields: Fields, population: Population) -> Response:
    """Return the means over readouts."""
    arcs, prior = _monotone_arcs(fields, population), fields.layer.prior
    lowest = _lowest_level(fields, arcs)
    highest = 3.0 if population.is_uniform else lowest + 90
    if lowest >= min(highest, 1400.0):
        return Response(Moments(1.0, fields.layer.nonlinear_variance, 0.0), 0.0, 0.0, 0.0, 0.0, 0.0)
    end = _place_of(fields, arcs, highest)
    saturated = math.log(100 / prior.decay) if prior.decay > 0 else math.inf
    deficit = loss = cost = mean_square = by_drive = by_boost = pull = pull_by_drive = 0.0
    for arc in range(len(arcs)):
        if arc > 0 and arcs[arc, _ENTRY] <= end:
            low, high = arcs[arc - 1, _EXIT], arcs[arc, _ENTRY]
            before, after = _unit(fields, low), _unit(fields, high)
            below, above, chance, density = _tails(population.is_uniform, arcs[arc, _JUMP_LEVEL])
            rise = (before.deficit - after.deficit) * (before.overlap + after.overlap)
            deficit, mean_square = deficit + rise * below, mean_square + rise * above
            loss += (before.loss - after.loss) * below
            cost += (cost_at(prior, high) - cost_at(prior, low)) * chance
            by_drive += rise * density * arcs[arc, _JUMP_SHARE]
            by_boost += rise * density * (1 - arcs[arc, _JUMP_SHARE])
            rise = after.overlap**2 * after.pull - before.overlap**2 * before.pull
            pull, pull_by_drive = pull + rise * above, pull_by_drive + rise * density
        left, stop = arcs[arc, _ENTRY], min(arcs[arc, _EXIT], end, saturated)
        while left < stop:
            # Far from both ends the integrands are plain exponentials in w.
            width = min(0.7 + 0.25 * max(0.0, min(left - 6, stop - left - 8)), 5.0, stop - left)
            for node in range(len(_POINTS)):
                w = left + 0.5 * width * (1 + _POINTS[node])
                unit = _unit(fields, w)
                level = level_of(unit, fields.drive, fields.boost)[0]
                below, above, chance, density = _tails(population.is_uniform, level)
                rise = width * _WEIGHTS[node] * unit.overlap * unit.slope  # of Q²
                deficit, mean_square = deficit + rise * below, mean_square + rise * above
                loss += 0.5 * rise * unit.pull * below
                cost += 0.25 * rise * unit.ratio * chance
                pull_rise = rise * unit.pull + 0.5 * width * _WEIGHTS[node] * unit.overlap**2 * unit.pull_slope
                pull, pull_by_drive = pull + pull_rise * above, pull_by_drive + pull_rise * density
                density *= rise * level / unit.ratio
                by_drive, by_boost = by_drive + density * fields.drive * unit.pull, by_boost + density * fields.boost
            left = stop if width == stop - left else left + width
    top = _unit(fields, end)  # no unit gets further
    moments = Moments(deficit + top.deficit * (1 + top.overlap), loss + top.loss, cost)
    return Response(moments, mean_square, by_drive, by_boost, pull, pull_by_drive)


@kernel
def fill_places(fields: Fields, population: Population, levels: np.ndarray, places: np.ndarray) -> None:
    """Fill in w for each v²."""
    arcs = _monotone_arcs(fields, population)
    for i in range(len(levels)):
        places[i] = _place_of(fields, arcs, levels[i])


@kernel
def fill_profile(
    fields: Fields, population: Population, amplitudes: np.ndarray, overlaps: np.ndarray
) -> tuple[float, float]:
    """Fill in Q at each readout amplitude. Return the least amplitude with Q > 0, and Q just above it."""
    arcs = _monotone_arcs(fields, population)
    lowest = _lowest_level(fields, arcs)
    for i in range(len(amplitudes)):
        level = amplitudes[i] ** 2
        overlaps[i] = _unit(fields, _place_of(fields, arcs, level)).overlap if level > lowest else 0.0
    if lowest >= (3.0 if population.is_uniform else 1e200):
        return math.inf, 0.0
    jumps = len(arcs) > 1 and lowest == arcs[1, _JUMP_LEVEL]
    return math.sqrt(lowest), _unit(fields, arcs[1, _ENTRY]).overlap if jumps else 0.0
