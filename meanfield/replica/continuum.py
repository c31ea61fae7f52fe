"""How a continuum of readouts in the last layer responds to given fields.

With the level V made flat across each jump, means over readouts become integrals over Q, with no binning.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.jit import kernel
from . import jumps
from .jumps import ENTRY, EXIT, FIRST_PLACE, FROM_BELOW, JUMP_LEVEL, MAXWELL, Population, Probe
from .priors import LARGEST_LOG_FIELD, cost_at
from .readout_means import POINTS, WEIGHTS, tails
from .units import Layer, Moments, Unit, critical_boosts, explained, level_of, unit_at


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
    steps, turns = np.sign(np.diff(boosts)), [FIRST_PLACE]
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


@jumps.probe.register(Fields)
@kernel
def _probe(fields: Fields, w: float, _: float) -> Probe:
    unit = _unit(fields, w)
    pull = fields.drive * unit.pull + fields.boost + 1e-200
    return Probe(unit.ratio, unit.log_ratio_slope, pull, fields.drive * unit.pull_slope, 0.0, 0.0)


@kernel
def _gains(fields: Fields, low: float, high: float) -> tuple[float, float]:
    """Return what a jump gains from the drive and from the boost, per v²."""
    before, after = _unit(fields, low), _unit(fields, high)
    by_boost = 0.25 * fields.boost * (after.overlap**2 - before.overlap**2)
    return 0.5 * fields.drive * explained(fields.layer, before, after), by_boost


@jumps.areas.register(Fields)
@kernel
def _areas(fields: Fields, low: float, high: float) -> tuple[float, float]:
    by_drive, by_boost = _gains(fields, low, high)
    return cost_at(fields.layer.prior, high) - cost_at(fields.layer.prior, low), by_drive + by_boost


@kernel
def _drive_share(fields: Fields, rule: int, low: float, high: float) -> float:
    """Return −d ln(level) / d ln A for a jump; the rest of 1 goes to B."""
    by_drive, by_boost = fields.drive * _unit(fields, low if rule == FROM_BELOW else high).pull, fields.boost
    if rule == MAXWELL:
        by_drive, by_boost = _gains(fields, low, high)
    return by_drive / (by_drive + by_boost + 1e-300)


@kernel
def respond(fields: Fields, population: Population) -> Response:
    """Return the means over readouts."""
    arcs, prior = jumps.monotone_arcs(fields, population), fields.layer.prior
    lowest = jumps.lowest_level(fields, arcs)
    highest = 3.0 if population.is_uniform else lowest + 90
    if lowest >= min(highest, 1400.0):
        return Response(Moments(1.0, fields.layer.nonlinear_variance, 0.0), 0.0, 0.0, 0.0, 0.0, 0.0)
    guess = math.log1p(highest * (fields.drive * fields.layer.nonlinear_variance + fields.boost))
    end = jumps.place_of(fields, arcs, highest, guess)
    saturated = math.log(100 / prior.decay) if prior.decay > 0 else math.inf
    deficit = loss = cost = mean_square = by_drive = by_boost = pull = pull_by_drive = 0.0
    for arc in range(len(arcs)):
        if arc > 0 and arcs[arc, ENTRY] <= end:
            low, high = arcs[arc - 1, EXIT], arcs[arc, ENTRY]
            before, after = _unit(fields, low), _unit(fields, high)
            below, above, chance, density = tails(population.is_uniform, arcs[arc, JUMP_LEVEL])
            rise = (before.deficit - after.deficit) * (before.overlap + after.overlap)
            deficit, mean_square = deficit + rise * below, mean_square + rise * above
            loss += (before.loss - after.loss) * below
            cost += (cost_at(prior, high) - cost_at(prior, low)) * chance
            share = _drive_share(fields, population.rule, low, high)
            by_drive += rise * density * share
            by_boost += rise * density * (1 - share)
            rise = after.overlap**2 * after.pull - before.overlap**2 * before.pull
            pull, pull_by_drive = pull + rise * above, pull_by_drive + rise * density
        left, stop = arcs[arc, ENTRY], min(arcs[arc, EXIT], end, saturated)
        while left < stop:
            # Far from both ends the integrands are plain exponentials in w.
            width = min(0.7 + 0.25 * max(0.0, min(left - 6, stop - left - 8)), 5.0, stop - left)
            for node in range(len(POINTS)):
                w = left + width * POINTS[node]
                unit = _unit(fields, w)
                level = level_of(unit, fields.drive, fields.boost)[0]
                below, above, chance, density = tails(population.is_uniform, level)
                rise = 2 * width * WEIGHTS[node] * unit.overlap * unit.slope  # of Q²
                deficit, mean_square = deficit + rise * below, mean_square + rise * above
                loss += 0.5 * rise * unit.pull * below
                cost += 0.25 * rise * unit.ratio * chance
                pull_rise = rise * unit.pull + width * WEIGHTS[node] * unit.overlap**2 * unit.pull_slope
                pull, pull_by_drive = pull + pull_rise * above, pull_by_drive + pull_rise * density
                density *= rise * level / unit.ratio
                by_drive, by_boost = by_drive + density * fields.drive * unit.pull, by_boost + density * fields.boost
            left = stop if width == stop - left else left + width
    top = _unit(fields, end)  # no unit gets further
    moments = Moments(deficit + top.deficit * (1 + top.overlap), loss + top.loss, cost)
    return Response(moments, mean_square, by_drive, by_boost, pull, pull_by_drive)


@kernel
def fill_profile(
    fields: Fields, population: Population, squares: np.ndarray, overlaps: np.ndarray
) -> tuple[float, float]:
    """Fill in Q at each v². Return the least amplitude with Q > 0, and Q just above it."""
    threshold, place = jumps.fill_places(fields, population, squares, overlaps)
    for i in range(len(overlaps)):
        overlaps[i] = _unit(fields, overlaps[i]).overlap
    return threshold, _unit(fields, place).overlap
