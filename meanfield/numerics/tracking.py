"""Following stable solutions against a parameter by iteration alone, for equations whose curves have corners."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .relaxation import distance_scale

Settle = Callable[[float, np.ndarray], np.ndarray]
"""Maps a parameter and a start to the log fields at which iteration ends."""
_SMALLEST_JUMP, _RESOLUTION = 0.01, 1e-11


class Track(NamedTuple):
    """Samples of one stable branch, from where it appears to where it ends."""

    settle: Settle
    parameters: np.ndarray
    points: np.ndarray

    @property
    def low(self) -> float:
        return float(self.parameters[0])

    @property
    def high(self) -> float:
        return float(self.parameters[-1])

    def at(self, parameter: float) -> np.ndarray:
        """Return the solution at any parameter on the track."""
        if not self.low + _RESOLUTION / 10 < parameter < self.high - _RESOLUTION / 10:
            return self.points[np.abs(self.parameters - parameter).argmin()]
        return self.settle(
            parameter, np.array([np.interp(parameter, self.parameters, column) for column in self.points.T])
        )


def track(settle: Settle, starts: Callable[[float], list[np.ndarray]], low: float, high: float) -> list[Track]:
    """Return the stable branches that the starts reach across a range, and those onto which they fall at their ends."""
    seeds = [(value, settle(value, start)) for value in np.linspace(low, high, 9).tolist() for start in starts(value)]
    tracks: list[Track] = []
    while seeds:
        value, point = seeds.pop()
        if any(one.low <= value <= one.high and _distance(one.at(value), point) < _SMALLEST_JUMP for one in tracks):
            continue
        samples = [*_follow(settle, value, point, low)[::-1], (value, point), *_follow(settle, value, point, high)]
        tracks.append(
            new := Track(settle, np.array([one for one, _ in samples]), np.array([one for _, one in samples]))
        )
        for past, last in ((new.low - 1e-6, new.points[0]), (new.high + 1e-6, new.points[-1])):
            seeds += [(past, settle(past, start)) for start in (last, *starts(past))] if low < past < high else []
    return sorted(tracks, key=lambda one: one.low)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return max(abs(a - b) * distance_scale(max(a, b)) for a, b in zip(first.tolist(), second.tolist(), strict=True))


def _follow(settle: Settle, value: float, point: np.ndarray, end: float) -> list[tuple[float, np.ndarray]]:
    """Step toward `end`, and stop where the solution jumps however short the step."""
    samples, step, slope, growth = [], 0.01, np.zeros_like(point), 1.6
    while value != end:
        target = end if step >= abs(end - value) else value + math.copysign(step, end - value)
        reached, step = settle(target, point), abs(target - value)
        if min(_distance(reached, point + slope * (target - value)), _distance(reached, point)) < _SMALLEST_JUMP:
            slope, value, point = (reached - point) / (target - value), target, reached
            samples.append((value, point))
            step, growth = min(growth * step, 0.5), min(2 * growth, 1.6)
        elif step < _RESOLUTION:
            break
        else:
            step, growth = step / 2, 0.5  # bisect toward the jump, if there is one
    return samples
