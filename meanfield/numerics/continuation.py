"""Following the solutions of n equations in n + 1 unknowns through folds, by pseudo-arclength continuation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError

Linearization = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps a point, with the parameter last, to the n residuals and their n × (n + 1) Jacobian."""
_MOST_POINTS = 5000


class Path(NamedTuple):
    """Points on a curve of solutions, with their arclength."""

    linearize: Linearization
    points: np.ndarray
    places: np.ndarray

    def at(self, place: float) -> np.ndarray:
        """Return the solution at any arclength."""
        i = min(max(int(np.searchsorted(self.places, place)), 1), len(self.places) - 1)
        chord = (self.points[i] - self.points[i - 1]) / (self.places[i] - self.places[i - 1])
        point = correct(self.linearize, self.points[i] + (place - self.places[i]) * chord, chord, 20)
        if point is None:
            raise ConvergenceError("a branch was lost between two of its own points")
        return point

    def passes(self, point: np.ndarray) -> bool:
        """Return whether a solution lies on this curve."""
        chords, lengths = np.diff(self.points, axis=0), np.diff(self.places)
        shares = np.einsum("ij,ij->i", point - self.points[:-1], chords) / lengths**2
        distances = np.linalg.norm(self.points[:-1] + np.clip(shares, 0, 1)[:, None] * chords - point, axis=1)
        for i in np.flatnonzero(distances < 0.2 * lengths):
            found = correct(self.linearize, self.points[i] + shares[i] * chords[i], chords[i] / lengths[i], 20)
            if found is not None and np.abs(found - point).max() < 1e-3:
                return True
        return False


def correct(linearize: Linearization, point: np.ndarray, normal: np.ndarray, most_steps: int) -> np.ndarray | None:
    """Solve by Newton's method within the plane through `point` with this normal; return None on failure."""
    for _ in range(most_steps):
        residual, jacobian = linearize(point)
        if np.abs(residual).max(initial=0.0) < 1e-14:
            return point
        try:
            step = np.linalg.solve(np.vstack([jacobian, normal]), np.append(residual, 0.0))
        except np.linalg.LinAlgError:
            return None
        if not np.isfinite(size := np.abs(step).max()):
            return None
        point = point - step / max(1.0, size / 2)
        if size < 1e-9:
            return point
    return None


def trace(
    linearize: Linearization,
    start: np.ndarray,
    inside: Callable[[np.ndarray], bool],
    longest_step: Callable[[np.ndarray, np.ndarray], float],
) -> Path:
    """Follow the curve through a solution in both directions, to the first points that are not `inside`.

    ``longest_step(point, tangent)`` bounds each step.
    """
    tangent = np.linalg.svd(linearize(start)[1])[2][-1]
    forward, closed = _follow(linearize, start, tangent, inside, longest_step)
    backward = [] if closed else _follow(linearize, start, -tangent, inside, longest_step)[0]
    points = np.array([*backward[::-1], start, *forward])
    return Path(linearize, points, np.append(0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))))


def _follow(
    linearize: Linearization,
    start: np.ndarray,
    tangent: np.ndarray,
    inside: Callable[[np.ndarray], bool],
    longest_step: Callable[[np.ndarray, np.ndarray], float],
) -> tuple[list[np.ndarray], bool]:
    """Return the points in one direction, and whether the curve came back to its start."""
    points: list[np.ndarray] = []
    point, step = start, 0.05
    while len(points) < _MOST_POINTS and step > 1e-9:
        step = min(step, longest_step(point, tangent))
        guess = point + step * tangent
        reached = correct(linearize, guess, tangent, 6)
        if reached is None or np.linalg.norm(reached - guess) > 0.1 * step:
            step /= 2
            continue
        turned = np.linalg.solve(np.vstack([linearize(reached)[1], tangent]), np.eye(len(start))[-1])
        turned /= np.linalg.norm(turned)
        if turned @ tangent < 0.98:
            step /= 2
            continue
        ahead = (start - point) @ tangent
        if len(points) > 3 and 0 < ahead <= step and np.linalg.norm(start - point - ahead * tangent) < 0.1 * step:
            return [*points, start], True
        points.append(reached)
        if not inside(reached):
            return points, False
        point, tangent, step = reached, turned, 1.6 * step
    raise ConvergenceError(f"a branch could not be followed past the parameter value {point[-1]:g}")
