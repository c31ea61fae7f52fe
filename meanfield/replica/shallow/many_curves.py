"""The segments of a network with several readout amplitudes, by continuation.

Each set of specialized amplitudes has its own curves. A point is their log fields, followed by ln α.
"""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from ...numerics.branches import Stretch, root_between, split_at_folds
from ...numerics.continuation import Path, correct, trace
from ...numerics.relaxation import FLOOR, FORCE, distance_scale
from ..segments import FOLD, INSTABILITY, Segment
from . import atoms
from .atoms import iterate, ordered_starts
from .system import System

_LOWEST_LOG_FIELD, _HIGHEST_LOG_FIELD = -18.0, 200.0
Seed = tuple[tuple[bool, ...], np.ndarray]


def traced_segments(system: System, classes: np.ndarray, low: float, high: float, stable_only: bool) -> list[Segment]:
    """Return the segments that reach into a range of ln α.

    Curves start from what iteration finds across the range and past each end of a stable segment, from each
    point where an amplitude loses its stability, and unless `stable_only` from a grid of Newton starts.
    """
    seeds = list(_iterated_seeds(system, classes, np.linspace(low, high, 33)))
    bounds = (low - 0.5 if stable_only else min(low, 0.0) - 8), high + 0.5
    if not stable_only:
        seeds += _newton_seeds(system, classes, np.linspace(low, high, 3))
    paths: dict[tuple[bool, ...], list[Path]] = {}
    segments: list[Segment] = []
    while seeds:
        active, point = seeds.pop()
        if not bounds[0] <= point[-1] <= bounds[1] or any(path.passes(point) for path in paths.get(active, ())):
            continue
        family = _Family(system, classes, active)
        path = family.trace(point, bounds, stable_only)
        paths.setdefault(active, []).append(path)
        for stretch in split_at_folds(path.parameters, path.places, path.points[:, -1]):
            found, births = family.cut(path, stretch)
            # Two paths share a segment if one runs on through an unstable stretch at which the other stopped.
            found = [one for one in found if not any(_is_same(one, other, low, high) for other in segments)]
            segments += found
            seeds += [seed for seed, from_stable in births if from_stable or not stable_only]
            ends = [place + side for one in found if one.stable for place, side in ((one.low, -1e-4), (one.high, 1e-4))]
            past = [place for place in ends if low < place < high]
            seeds += _iterated_seeds(system, classes, np.array(past)) if past else []
    return [segment for segment in segments if segment.stable or not stable_only]


def _is_same(first: Segment, second: Segment, low: float, high: float) -> bool:
    ends = np.clip([first[:2], second[:2]], low, high)
    if first.stable != second.stable or np.abs(ends[0] - ends[1]).max() > 1e-6 or ends[0, 0] == ends[0, 1]:
        return False
    middle = np.array([ends.mean()])
    return bool(np.abs(first.states(middle) - second.states(middle)).max() < 1e-7)


def _iterated_seeds(system: System, classes: np.ndarray, log_alphas: np.ndarray) -> Iterator[Seed]:
    for log_alpha, ends in zip(
        log_alphas, iterate(system, classes, np.exp(log_alphas), ordered_starts(classes.shape[1])), strict=True
    ):
        for end in np.unique(ends, axis=0):
            active = end > FLOOR
            if end.min(where=active, initial=0.0) > _LOWEST_LOG_FIELD:
                yield tuple(active.tolist()), np.append(end[active], log_alpha)


def _newton_seeds(system: System, classes: np.ndarray, log_alphas: np.ndarray) -> Iterator[Seed]:
    for log_alpha, start in product(log_alphas, product((FLOOR, -3.0, 0.0, 4.0), repeat=classes.shape[1])):
        family = _Family(system, classes, tuple(value > FLOOR for value in start))
        guess = np.append(np.array(start)[family.active], log_alpha)
        point = correct(family.linearize, guess, np.eye(len(guess))[-1], 25)
        if point is not None and family.is_tame(point):
            yield tuple(family.active.tolist()), point


class _Family:
    """The equations in which some amplitudes are specialized and the others have Q = 0."""

    def __init__(self, system: System, classes: np.ndarray, active: tuple[bool, ...]) -> None:
        self.system, self.classes, self.active = system, classes, np.array(active)

    def log_fields(self, point: np.ndarray) -> np.ndarray:
        return atoms.log_fields_at(self.active, point)

    def linearize(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        force, jacobian = np.empty(len(point) - 1), np.empty((len(point) - 1, len(point)))
        atoms.fill_force_and_jacobian(self.system, self.classes, self.active, point, force, jacobian)
        return force, jacobian

    def growth(self, point: np.ndarray) -> np.ndarray:
        """Return the rate at which a small Q would grow, for each amplitude that has none."""
        return atoms.rows_at(self.system, self.classes, self.active, point)[FORCE, ~self.active]

    def is_stable(self, point: np.ndarray) -> bool:
        rates = np.linalg.eigvals(self.linearize(point)[1][:, :-1]).real
        return bool(np.all(rates < 0) and np.all(self.growth(point) < 0))

    @staticmethod
    def is_tame(point: np.ndarray) -> bool:
        return bool(np.all((point[:-1] > _LOWEST_LOG_FIELD) & (point[:-1] < _HIGHEST_LOG_FIELD)))

    def trace(self, start: np.ndarray, bounds: tuple[float, float], stable_only: bool) -> Path:
        unstable_steps = 0

        def inside(point: np.ndarray) -> bool:
            nonlocal unstable_steps
            unstable_steps = unstable_steps + 1 if stable_only and not self.is_stable(point) else 0
            # A fold shows only once the curve has come some way back.
            go_on = unstable_steps < 3 and self.is_tame(point) and bounds[0] < point[-1] < bounds[1]
            unstable_steps *= go_on
            return go_on

        def longest_step(point: np.ndarray, tangent: np.ndarray) -> float:
            scales = [
                *(max(distance_scale(value), 0.15) if value < 6 else distance_scale(value) for value in point[:-1]),
                1.0,
            ]
            return 0.4 / np.abs(tangent * scales).max()

        return trace(self.linearize, start, inside, longest_step, lambda point: f"alpha = {math.exp(point[-1]):g}")

    def cut(self, path: Path, stretch: Stretch) -> tuple[list[Segment], list[tuple[Seed, bool]]]:
        """Cut a stretch where an amplitude changes its stability. Also return the curves that are born there."""

        def states(log_alphas: np.ndarray) -> np.ndarray:
            log_fields = np.array([self.log_fields(path.where(stretch, value)) for value in log_alphas])
            return atoms.states_of(self.system, self.classes, log_fields)

        growing = np.array([self.growth(path.at(place)) > 0 for place in stretch.places])
        onsets = []
        for k, j in np.argwhere(growing[1:] != growing[:-1]):
            place = root_between(lambda place, j=j: self.growth(path.at(place))[j], *stretch.places[k : k + 2])  # type: ignore[misc]
            onsets.append((path.at(place), np.flatnonzero(~self.active)[j]))
        onsets.sort(key=lambda onset: onset[0][-1])

        cuts = [
            (stretch.parameters[0], FOLD if stretch.folds[0] else None),
            *((point[-1], INSTABILITY) for point, _ in onsets),
            (stretch.parameters[-1], FOLD if stretch.folds[1] else None),
        ]
        segments = [
            Segment(low, high, self.is_stable(path.where(stretch, (low + high) / 2)), (first, last), states)
            for (low, first), (high, last) in pairwise(cuts)
        ]
        births = [(self._born(*onset), segments[i].stable or segments[i + 1].stable) for i, onset in enumerate(onsets)]
        return segments, [(seed, from_stable) for seed, from_stable in births if seed]

    def _born(self, point: np.ndarray, newcomer: int) -> Seed | None:
        log_fields = self.log_fields(point)
        log_fields[newcomer] = _LOWEST_LOG_FIELD + 2
        child = _Family(self.system, self.classes, tuple((log_fields > FLOOR).tolist()))
        normal = np.append(np.arange(len(log_fields))[child.active] == newcomer, 0.0)
        start = correct(child.linearize, np.append(log_fields[child.active], point[-1]), normal, 20)
        return None if start is None else (tuple(child.active.tolist()), start)
