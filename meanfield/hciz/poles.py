"""Where the spectrum lies when the readouts are atoms.

Then λ(w) = w + Σ m/(w − a), with a pole a = v √(x/γ) of mass m = x p v² per atom and one of mass 1 at 0 for the
noise. The support lies over the u at which φ(u) = Σ m/(u − a)² exceeds 1. A point is held as a pole and an offset
from it, since a rare atom has an island far narrower than its distance from 0.
"""

import math

import numpy as np

from ..numerics.jit import inlined, kernel
from ..numerics.roots import bisect, bracketed_newton, newton

POSITION, POLE_MASS, RANK = range(3)
ORIGIN, LOW, HIGH = range(3)
# The support is also cut where φ dips below this, since the density has almost a kink there.
NECK = 1.2


@kernel
def make_poles(snr: float, width_ratio: float, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return rows of ascending positions, masses and ranks γp = m/a², for ascending nonzero values."""
    poles = np.empty((3, len(values) + 1))
    scale, noise = math.sqrt(snr / width_ratio), 0
    for j in range(len(values)):
        noise += values[j] < 0
        column = j + (values[j] > 0)
        poles[POSITION, column] = scale * values[j]
        poles[POLE_MASS, column] = snr * probabilities[j] * values[j] ** 2
        poles[RANK, column] = width_ratio * probabilities[j]
    poles[POSITION, noise], poles[POLE_MASS, noise], poles[RANK, noise] = 0.0, 1.0, 0.0
    return poles


@inlined
def split_term(position: float, mass: float, rank: float, u: float, t: float, inverse: float) -> tuple[float, float]:
    """Return m/|w − a|² as a constant and a rest.

    Distant poles add up to nearly their total rank, and if that is 1 only the rests decide where the curve lies.
    """
    square = u * u + t
    distant = position * position > 16 * square
    return rank if distant else 0.0, (rank * (2 * position * u - square) if distant else mass) * inverse


@kernel
def excess(poles: np.ndarray, origin: float, offset: float, t: float) -> tuple[float, float, float, float]:
    """Return Σ m/D − 1, Σ m/D², Σ m(u − a)/D² and Σ m(u − a)/D at u = origin + offset, where D = |w − a|²."""
    constant, rest, squares, moment, pull = -1.0, 0.0, 0.0, 0.0, 0.0
    for j in range(poles.shape[1]):
        position, mass = poles[POSITION, j], poles[POLE_MASS, j]
        distance = offset + (origin - position)
        inverse = 1 / (distance * distance + t)
        whole, part = split_term(position, mass, poles[RANK, j], origin + offset, t, inverse)
        constant, rest, pull = constant + whole, rest + part, pull + mass * inverse * distance
        squares, moment = squares + mass * inverse * inverse, moment + mass * inverse * inverse * distance
    return constant + rest, squares, moment, pull


@kernel
def _slope_and_curvature(offset: float, args: tuple[np.ndarray, float]) -> tuple[float, float]:
    poles, origin = args
    _, squares, moment, _ = excess(poles, origin, offset, 0.0)
    return -moment, 3 * squares


@kernel
def _lowest_point(poles: np.ndarray, left: int, neck: float) -> tuple[float, float, float]:
    """Return the origin, offset and value of the minimum of φ − 1 between a pole and the next.

    The value is inf, at no cost, if the two poles alone keep φ above `neck`.
    """
    span = poles[POSITION, left + 1] - poles[POSITION, left]
    left_root, right_root = np.cbrt(poles[POLE_MASS, left]), np.cbrt(poles[POLE_MASS, left + 1])
    if (left_root + right_root) ** 3 >= neck * span * span:
        return 0.0, 0.0, math.inf
    side = 1.0 if left_root < right_root else -1.0
    origin = poles[POSITION, left + (side < 0)]
    start = span * min(left_root, right_root) / (left_root + right_root)
    low, high = min(0.0, side * span), max(0.0, side * span)
    offset = bracketed_newton(_slope_and_curvature, side * start, low, high, (poles, origin), 1e-9 * start)
    return origin, offset, excess(poles, origin, offset, 0.0)[0]


@kernel
def _edge_step(offset: float, args: tuple[np.ndarray, float]) -> float:
    """Newton's step on φ^(−1/2), which is concave: from inside the support it never passes the edge."""
    poles, origin = args
    above, _, moment, _ = excess(poles, origin, offset, 0.0)
    return 0.0 if above <= 0 else (1 + above) * above / ((math.sqrt(1 + above) + 1) * moment)


@kernel
def _edge_from(poles: np.ndarray, origin: float, inside: float) -> float:
    return newton(_edge_step, inside, (poles, origin), 1e-14, 0.0, 400)


@kernel
def _edge(poles: np.ndarray, pole: int, side: int) -> tuple[float, float]:
    """Return the origin and offset of the first edge to the right (`side` = 1) or left (−1) of a pole."""
    origin, reach = poles[POSITION, pole], 0.0
    for j in range(pole, -1 if side > 0 else poles.shape[1], -side):
        reach = max(reach, math.sqrt(poles[POLE_MASS, j]) - abs(poles[POSITION, j] - origin))
    offset = _edge_from(poles, origin, side * reach)
    neighbor = poles[POSITION, pole + side] if 0 <= pole + side < poles.shape[1] else math.inf
    # A signal of nearly full rank comes so close to the noise that only an offset from there resolves its edge.
    if abs(offset) > 0.9 * abs(neighbor - origin):
        return neighbor, _edge_from(poles, neighbor, offset * (1 - 1e-13) + (origin - neighbor))
    return origin, offset


@kernel
def _cut(poles: np.ndarray, left: int, neck: float) -> tuple[float, float, float, float]:
    """Return the origin and offset at which a piece ends after a pole, then those at which the next one starts.

    They are two edges, or twice the minimum of φ; the origins are inf if that is above `neck`.
    """
    last = poles.shape[1] - 1
    origin, offset, lowest = _lowest_point(poles, left, neck) if 0 <= left < last else (0.0, 0.0, -1.0)
    if lowest >= neck - 1:
        return math.inf, 0.0, math.inf, 0.0
    if not lowest < 0:
        return origin, offset, origin, offset
    end = _edge(poles, left, 1) if left >= 0 else (0.0, 0.0)
    start = _edge(poles, left + 1, -1) if left < last else (0.0, 0.0)
    return end[0], end[1], start[0], start[1]


@kernel
def support_pieces(poles: np.ndarray, first: int, stop: int, neck: float) -> np.ndarray:
    """Return a row (origin, lowest offset, highest offset) per piece of the support, cut where φ dips below `neck`.

    Only the part around the poles ``first:stop`` is covered. It ends at a gap, or else at a minimum of φ.
    """
    pieces, count = np.empty((stop - first, 3)), 0
    _, _, start_origin, start = _cut(poles, first - 1, math.inf)
    for j in range(first, stop):
        end_origin, end, next_origin, next_start = _cut(poles, j, neck if j < stop - 1 else math.inf)
        if end_origin != math.inf:
            shared = start_origin if abs(start) < abs(end) else end_origin
            pieces[count, ORIGIN] = shared
            pieces[count, LOW], pieces[count, HIGH] = start + (start_origin - shared), end + (end_origin - shared)
            start_origin, start, count = next_origin, next_start, count + 1
    return pieces[:count]


@kernel
def _has_gap(log_snr: float, args: tuple[float, np.ndarray, np.ndarray, int]) -> bool:
    width_ratio, values, probabilities, left = args
    return _lowest_point(make_poles(math.exp(log_snr), width_ratio, values, probabilities), left, 1.0)[2] < 0


@kernel
def gap_openings(width_ratio: float, values: np.ndarray, probabilities: np.ndarray, highest: float) -> np.ndarray:
    """Return the snr at which a gap opens after each pole, or inf if none has by `highest`. Gaps never close."""
    openings = np.full(len(values), math.inf)
    for left in range(len(values)):
        args = (width_ratio, values, probabilities, left)
        if _has_gap(math.log(highest), args):
            openings[left] = math.exp(bisect(_has_gap, math.log(highest), -60.0, args, 36))
    return openings
