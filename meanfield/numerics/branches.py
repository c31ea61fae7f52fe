"""Curves of solutions against a parameter: their folds, their continuation, and where their potentials cross."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError
from .jit import uncompiled
from .roots import bracketed_root

Vectorized = Callable[[np.ndarray], np.ndarray]
_FLAT = 1e-11
"""Changes of the parameter below this are rounding, and make no fold."""


def root_between(function: Callable[[float], float], a: float, b: float, tolerance: float = 1e-14) -> float:
    """Return a root of a Python function that changes sign between a and b."""
    at_a, at_b = float(function(a)), float(function(b))
    unit = min(1e3 * abs(at_a - at_b), 1.0) or 1.0  # a function that is small throughout is not at a root
    loop = uncompiled(bracketed_root)
    root = loop(lambda x, _: float(function(x)) / unit, float(a), float(b), at_a / unit, at_b / unit, None, tolerance)
    if math.isnan(root):
        raise ConvergenceError(f"no root could be found between {a:g} and {b:g}")
    return root


class Stretch(NamedTuple):
    """Samples of a curve between two folds, ordered so that the parameter increases."""

    places: np.ndarray
    parameters: np.ndarray
    folds: tuple[bool, bool]
    """Whether its lower and its upper end are folds, and not ends of the curve."""


def split_at_folds(parameter: Vectorized, places: np.ndarray, values: np.ndarray) -> list[Stretch]:
    """Cut a curve, given by its parameter as a function of place and by samples of that, where the parameter turns."""
    places, values = _reveal_wiggles(parameter, places, values)
    steps = np.diff(values)
    moving = np.flatnonzero(np.abs(steps) > _FLAT)
    turning = np.flatnonzero(np.sign(steps[moving[1:]]) != np.sign(steps[moving[:-1]]))
    cuts = [(places[0], values[0])]
    for before, after in zip(moving[turning], moving[turning + 1], strict=True):
        fold = places[before + 1], values[before + 1]
        if after <= before + 2:  # and not a plateau
            fold = _fold(parameter, max(places[before], cuts[-1][0]), places[after + 1], *fold, np.sign(steps[after]))
        cuts.append(fold)
    cuts.append((places[-1], values[-1]))

    stretches = []
    for i, (first, last) in enumerate(pairwise(cuts)):
        inside = (places > first[0]) & (places < last[0])
        way = 1 if last[1] >= first[1] else -1
        where, height = (
            np.concatenate([[first[k]], array[inside], [last[k]]])[::way] for k, array in enumerate((places, values))
        )
        folds = (i > 0, i < len(cuts) - 2)
        stretches.append(Stretch(where, np.maximum.accumulate(height), folds if way > 0 else (folds[1], folds[0])))
    return stretches


def _reveal_wiggles(parameter: Vectorized, places: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample more finely wherever the slope dips so far that two folds could hide between samples."""
    for _ in range(12):
        steps = np.diff(values)
        slopes = steps / np.diff(places)
        left, middle, right = slopes[:-2], slopes[1:-1], slopes[2:]
        same_way = (left * middle > 0) & (right * middle > 0) & (np.abs(steps[1:-1]) > _FLAT)
        left, middle, right = np.abs([left, middle, right])
        dips = np.flatnonzero(same_way & (middle <= np.minimum(left, right)) & (2.5 * middle < left + right))
        if not len(dips):
            break
        split = np.unique(dips[:, None] + np.arange(3))
        new = (places[split] + places[split + 1]) / 2
        places, values = np.insert(places, split + 1, new), np.insert(values, split + 1, parameter(new))
    return places, values


def _fold(
    parameter: Vectorized, low: float, high: float, place: float, value: float, sign: float
) -> tuple[float, float]:
    from scipy.optimize import minimize_scalar

    def lowered(offset: float) -> float:
        return sign * parameter(np.array([place + offset]))[0]

    best = minimize_scalar(lowered, bounds=(low - place, high - place), method="bounded", options={"xatol": 1e-8})
    return (place + best.x, sign * best.fun) if best.fun < sign * value else (place, value)


def crossings(ranges: Sequence[tuple[float, float]], potentials: Sequence[Vectorized]) -> list[tuple[float, int, int]]:
    """Return each parameter at which the largest potential passes between two overlapping branches, with the two."""

    def at(index: int, parameter: float) -> float:
        return potentials[index](np.array([parameter]))[0]

    found = []
    for i, j in combinations(range(len(ranges)), 2):
        low, high = max(ranges[i][0], ranges[j][0]), min(ranges[i][1], ranges[j][1])
        if high - low < _FLAT:
            continue
        grid = np.linspace(low, high, 9)
        gaps = potentials[i](grid) - potentials[j](grid)
        for k in np.flatnonzero((gaps[:-1] > 0) != (gaps[1:] > 0)):
            tie = root_between(lambda x, i=i, j=j: at(i, x) - at(j, x), grid[k], grid[k + 1], 1e-15)  # type: ignore[misc]
            rivals = (m for m, (start, end) in enumerate(ranges) if m not in (i, j) and start <= tie <= end)
            if all(at(m, tie) <= at(i, tie) for m in rivals):
                found.append((tie, i, j))
    return sorted(found)
