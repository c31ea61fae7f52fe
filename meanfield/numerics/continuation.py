"""Following the solutions of n equations in n + 1 unknowns through folds, by pseudo-arclength continuation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgesv

from ..errors import ConvergenceError
from .branches import Stretch, root_between

Linearization = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps a point, with the parameter last, to the n residuals and their n × (n + 1) Jacobian."""
_MOST_POINTS = 5000
_ACROSS_BRANCH_POINT = 1e-5


class Path(NamedTuple):
    """Points on a curve of solutions, with their arclength."""

    linearize: Linearization
    points: np.ndarray
    places: np.ndarray
    stalled: tuple[bool, bool] = (False, False)
    """Whether it stops at its first and at its last point because no further step could be taken."""
    flips: tuple[int, ...] = ()
    """The points after which another curve crosses."""

    @classmethod
    def through(cls, linearize: Linearization, points: Sequence[np.ndarray] | np.ndarray) -> "Path":
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        return cls(linearize, np.array(points), np.append(0.0, np.cumsum(lengths)))

    def at(self, place: float) -> np.ndarray:
        """Return the solution at any arclength."""
        i = min(max(int(np.searchsorted(self.places, place)), 1), len(self.places) - 1)
        for known in (i - 1, i):
            if place == self.places[known]:
                return self.points[known]
        chord = (self.points[i] - self.points[i - 1]) / (self.places[i] - self.places[i - 1])
        point = correct(self.linearize, self.points[i] + (place - self.places[i]) * chord, chord, 20)
        if point is None:
            raise ConvergenceError("a branch was lost between two of its own points")
        return point

    def parameters(self, places: np.ndarray) -> np.ndarray:
        """Return the parameter at each arclength."""
        return np.array([self.at(place)[-1] for place in places])

    def where(self, stretch: Stretch, parameter: float) -> np.ndarray:
        """Return the solution that has this parameter, on a stretch of the curve."""
        k = min(max(int(np.searchsorted(stretch.parameters, parameter)), 1), len(stretch.places) - 1)
        low, high = stretch.parameters[k - 1 : k + 1]
        if not low + 1e-13 < parameter < high - 1e-13:
            return self.at(stretch.places[np.abs(stretch.parameters - parameter).argmin()])
        if 1 < k < len(stretch.places) - 1:  # away from a fold, the parameter itself can be held
            first, last = self.at(stretch.places[k - 1]), self.at(stretch.places[k])
            guess = first + (parameter - low) / (high - low) * (last - first)
            point = correct(self.linearize, guess, np.eye(len(guess))[-1], 6)
            if point is not None and np.abs(point - guess).max() < 0.2 * np.abs(last - first).max():
                return point
        return self.at(root_between(lambda place: self.at(place)[-1] - parameter, *stretch.places[k - 1 : k + 1]))

    def passes(self, point: np.ndarray, tolerance: float = 1e-3) -> bool:
        """Return whether a solution lies on this curve."""
        chords, lengths = np.diff(self.points, axis=0), np.diff(self.places)
        shares = np.einsum("ij,ij->i", point - self.points[:-1], chords) / lengths**2
        distances = np.linalg.norm(self.points[:-1] + np.clip(shares, 0, 1)[:, None] * chords - point, axis=1)
        for i in np.flatnonzero(distances < 0.2 * lengths):
            found = correct(self.linearize, self.points[i] + shares[i] * chords[i], chords[i] / lengths[i], 20)
            if found is not None and np.abs(found - point).max() < tolerance:
                return True
        return False


def correct(linearize: Linearization, point: np.ndarray, normal: np.ndarray, most_steps: int) -> np.ndarray | None:
    """Solve by Newton's method within the plane through `point` with this normal; return None on failure."""
    matrix, right = np.empty((len(point), len(point))), np.zeros(len(point))
    matrix[-1] = normal
    for _ in range(most_steps):
        residual, jacobian = linearize(point)
        if residual @ residual < 1e-28:
            return point
        matrix[:-1], right[:-1] = jacobian, residual
        _, _, step, is_singular = dgesv(matrix, right)
        if is_singular or not (size := dnrm2(step)) < math.inf:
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
    show: Callable[[np.ndarray], str],
    count_unstable: Callable[[np.ndarray], int] | None = None,
) -> Path:
    """Follow the curve through a solution in both directions, to the first points that are not `inside`.

    ``longest_step(point, tangent)`` bounds each step, and `show` names a point for a message. Given `count_unstable`,
    other curves are crossed in a very short step, which tells a crossing from a near miss and two crossings from none.
    A curve that cannot go on then ends instead of raising.
    """
    tangent = np.linalg.svd(linearize(start)[1])[2][-1]
    forward = _follow(linearize, start, tangent, inside, longest_step, show, count_unstable)
    backward = _Half([], [], False)
    if not (forward.points and forward.points[-1] is start):
        backward = _follow(linearize, start, -tangent, inside, longest_step, show, count_unstable)
    middle = len(backward.points)
    flips = (*(middle - 1 - i for i in backward.flips[::-1]), *(middle + i for i in forward.flips))
    path = Path.through(linearize, [*backward.points[::-1], start, *forward.points])
    return path._replace(stalled=(backward.stalled, forward.stalled), flips=flips)


def _next_tangent(jacobian: np.ndarray, tangent: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the unit tangent, or zeros, and whether the bordered Jacobian has a positive determinant."""
    last_axis = np.zeros(len(tangent))
    last_axis[-1] = 1.0
    factors, pivots, turned, is_singular = dgesv(np.concatenate([jacobian, tangent[None]]), last_axis)
    if is_singular or not (length := dnrm2(turned)) < math.inf:
        return 0 * last_axis, False
    sign_changes = sum((factors[i, i] < 0) != (pivot != i) for i, pivot in enumerate(pivots.tolist()))
    return turned / length, sign_changes % 2 == 0


class _Half(NamedTuple):
    points: list[np.ndarray]
    flips: list[int]
    stalled: bool


def _follow(
    linearize: Linearization,
    start: np.ndarray,
    tangent: np.ndarray,
    inside: Callable[[np.ndarray], bool],
    longest_step: Callable[[np.ndarray, np.ndarray], float],
    show: Callable[[np.ndarray], str],
    count_unstable: Callable[[np.ndarray], int] | None,
) -> _Half:
    """Return the points in one direction. A closed curve ends with `start`."""
    half, point, step = _Half([], [], False), start, 0.05
    orientation = _next_tangent(linearize(start)[1], tangent)[1]
    flip_within, bend, unstable = np.inf, np.zeros_like(start), count_unstable(start) if count_unstable else 0
    while len(half.points) < _MOST_POINTS and step > (1e-7 if count_unstable else 1e-9):
        step = min(step, longest_step(point, tangent), max(0.45 * flip_within, _ACROSS_BRANCH_POINT))
        guess = point + step * tangent
        reached = correct(linearize, guess + 0.5 * step**2 * bend, tangent, 6)
        if reached is None or dnrm2(reached - guess) > 0.1 * step:
            step /= 2
            continue
        turned, is_positive = _next_tangent(linearize(reached)[1], tangent)
        if not turned @ tangent >= 0.98:
            step *= 0.47  # not a half, lest it land on the same singular point again
            continue
        flip_within = flip_within - step if flip_within > step else np.inf
        if count_unstable:
            count = count_unstable(reached)
            if step > _ACROSS_BRANCH_POINT and (is_positive != orientation or abs(count - unstable) > 1):
                flip_within = step
                continue
            if is_positive != orientation:
                half.flips.append(len(half.points))
                flip_within = np.inf
            orientation, unstable = is_positive, count
        ahead = (start - point) @ tangent
        if len(half.points) > 3 and 0 < ahead <= step and np.linalg.norm(start - point - ahead * tangent) < 0.1 * step:
            return half._replace(points=[*half.points, start])
        half.points.append(reached)
        if not inside(reached):
            return half
        bend = (turned - tangent) / step
        # The next step may turn by 0.15, three quarters of the limit.
        point, tangent, step = reached, turned, step * min(max(0.15 / (dnrm2(turned - tangent) + 1e-9), 1), 4)
    if count_unstable and len(half.points) < _MOST_POINTS:
        return half._replace(stalled=True)
    raise ConvergenceError(f"a branch could not be followed past {show(point)}")
