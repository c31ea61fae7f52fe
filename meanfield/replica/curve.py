"""Solutions that lie on one explicit curve: each place on it gives a point, and the point gives α.

A point is a row that holds a theory's state, then a guess for its inner equation, then ln α.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import ConvergenceError
from ..numerics.branches import Stretch, split_at_folds
from ..numerics.jit import inlined
from ..numerics.roots import bracketed_root
from .segments import FOLD, Segment

GUESS, LOG_ALPHA = -2, -1
HIGHEST_LOG_ALPHA = 28.0
"""Where α is larger or infinite, the curve is cut off here."""
_LAST_PLACE = 225.0
Excess = Callable[[float, tuple[Any, float, np.ndarray]], float]
"""Given a place and (problem, ln α, point), fills in the point from its guess and returns its ln α minus the other."""


@inlined
def fill_at_places(excess: Excess, problem: Any, places: np.ndarray, points: np.ndarray) -> None:
    """Fill in the point at each place. The first holds a guess, and each passes its own on."""
    for i in range(len(places)):
        points[i, GUESS] = points[max(i - 1, 0), GUESS]
        excess(places[i], (problem, 0.0, points[i]))


@inlined
def fill_at_alphas(excess: Excess, problem: Any, samples: np.ndarray, points: np.ndarray) -> None:
    """Complete points that hold only ln α, on a stretch sampled in rows of places, guesses and rising ln α."""
    for i in range(len(points)):
        target, k = points[i, LOG_ALPHA], 1
        while k < samples.shape[1] - 1 and samples[2, k] < target:
            k += 1
        below, above = min(samples[2, k - 1] - target, 0.0), max(samples[2, k] - target, 0.0)
        points[i, GUESS] = 0.5 * (samples[1, k - 1] + samples[1, k])
        args = (problem, target, points[i])
        excess(bracketed_root(excess, samples[0, k - 1], samples[0, k], below, above, args, 2e-15), args)


class Curve(NamedTuple):
    """A problem with its two kernels, which wrap the loops above."""

    problem: Any
    at_places: Callable[[Any, np.ndarray, np.ndarray], None]
    at_alphas: Callable[[Any, np.ndarray, np.ndarray], None]
    state_size: int

    def segments(self, first: float, step: float, rule: int | None) -> tuple[float, list[Segment]]:
        """Return ln α at the `first` place, and the segments from there on. One is stable if α rises along it."""
        places, points = self._scan(first, step)

        def log_alphas(where: np.ndarray) -> np.ndarray:
            return self._points(where, float(np.interp(where[0], places, points[:, GUESS])))[:, LOG_ALPHA]

        def states(stretch: Stretch, log_alphas: np.ndarray) -> np.ndarray:
            samples = np.array(
                [stretch.places, np.interp(stretch.places, places, points[:, GUESS]), stretch.parameters]
            )
            found = np.empty((len(log_alphas), self.state_size + 2))
            found[:, LOG_ALPHA] = log_alphas
            self.at_alphas(self.problem, samples, found)
            return _checked(found)[:, :GUESS]

        def segment(stretch: Stretch) -> Segment:
            (low, high), stable = stretch.parameters[[0, -1]], bool(stretch.places[-1] > stretch.places[0])
            if stable and stretch.places[-1] == places[-1]:  # the weights are frozen there, and stay so
                high = max(high, HIGHEST_LOG_ALPHA)
            ends = (FOLD if stretch.folds[0] else None, FOLD if stretch.folds[1] else None)
            return Segment(low, high, stable, ends, partial(states, stretch), rule)

        return points[0, LOG_ALPHA], list(map(segment, split_at_folds(log_alphas, places, points[:, LOG_ALPHA])))

    def _points(self, places: np.ndarray, guess: float) -> np.ndarray:
        points = np.full((len(places), self.state_size + 2), guess)
        self.at_places(self.problem, places, points)
        return _checked(points)

    def _scan(self, first: float, step: float) -> tuple[np.ndarray, np.ndarray]:
        """Sample the curve, most finely near the place 0, until α has left all use behind."""
        places = 3 * np.sinh(np.arange(math.asinh(first / 3), math.asinh(_LAST_PLACE / 3), step))
        points = self._points(places[places < 30], 0.0)
        while len(points) < len(places) and points[-1, LOG_ALPHA] < HIGHEST_LOG_ALPHA:
            more = places[len(points) : len(points) + round(0.5 / step)]
            points = np.vstack([points, self._points(more, points[-1, GUESS])])
        return places[: len(points)], points


def _checked(points: np.ndarray) -> np.ndarray:
    if np.isnan(points).any():
        raise ConvergenceError("the saddle-point equations could not be solved along the specialized branch")
    return points
