"""Following the solutions of n equations in n + 1 unknowns through folds, by pseudo-arclength continuation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2

from ..errors import ConvergenceError
from .branches import Stretch, root_between
from .jit import kernel
from .vectors import copy, dot, eliminate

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
    for _ in range(most_steps):
        moved = point.copy()
        size = _newton_step(*linearize(point), normal, moved)
        if not size < math.inf:
            return None
        if size < 1e-9:
            return moved
        point = moved
    return None


@kernel
def _solve_bordered(jacobian: np.ndarray, border: np.ndarray, right: np.ndarray) -> bool:
    """Solve in place with the Jacobian and one more row. Return whether that matrix has a positive determinant."""
    n = len(border)
    system = np.empty((n, n + 1))
    for i in range(n):
        for j in range(n):
            system[i, j] = jacobian[i, j] if i < n - 1 else border[j]
        system[i, n] = right[i]
    is_positive = eliminate(system)
    for i in range(n):
        right[i] = system[i, n]
    return is_positive


@kernel
def _newton_step(residual: np.ndarray, jacobian: np.ndarray, normal: np.ndarray, point: np.ndarray) -> float:
    """Move a point within a plane, by at most 2. Return the length of the full step, which may not be finite."""
    step = np.zeros(len(point))
    copy(residual, step)
    if dot(step, step) < 1e-28:
        return 0.0
    _solve_bordered(jacobian, normal, step)
    size = math.sqrt(dot(step, step))
    for i in range(len(point)):
        point[i] -= step[i] / max(1.0, size / 2)
    return size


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
    tangent = np.linalg.svd(linearize(start)[1])[2][-1].copy()
    forward = _follow(linearize, start, tangent, inside, longest_step, show, count_unstable)
    backward = _Half([], [], False)
    if not (forward.points and forward.points[-1] is start):
        backward = _follow(linearize, start, -tangent, inside, longest_step, show, count_unstable)
    middle = len(backward.points)
    flips = (*(middle - 1 - i for i in backward.flips[::-1]), *(middle + i for i in forward.flips))
    path = Path.through(linearize, [*backward.points[::-1], start, *forward.points])
    return path._replace(stalled=(backward.stalled, forward.stalled), flips=flips)


@kernel
def _turn(jacobian: np.ndarray, tangent: np.ndarray, turned: np.ndarray) -> bool:
    """Fill in the next unit tangent, or zeros. Return whether the bordered Jacobian has a positive determinant."""
    turned.fill(0.0)
    turned[-1] = 1.0
    is_positive = _solve_bordered(jacobian, tangent, turned)
    length = math.sqrt(dot(turned, turned))
    for i in range(len(turned)):
        turned[i] = turned[i] / length if length < math.inf else 0.0
    return is_positive and length < math.inf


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
    orientation = _turn(linearize(start)[1], tangent, np.empty_like(start))
    flip_within, bend, unstable = np.inf, np.zeros_like(start), count_unstable(start) if count_unstable else 0
    while len(half.points) < _MOST_POINTS and step > (1e-7 if count_unstable else 1e-9):
        step = min(step, longest_step(point, tangent), max(0.45 * flip_within, _ACROSS_BRANCH_POINT))
        guess = point + step * tangent
        reached = correct(linearize, guess + 0.5 * step**2 * bend, tangent, 6)
        if reached is None or dnrm2(reached - guess) > 0.1 * step:
            step /= 2
            continue
        turned = np.empty_like(tangent)
        is_positive = _turn(linearize(reached)[1], tangent, turned)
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
