"""The spectrum of YYᵀ/d for Y = √x UV/√k + Z, of shape p × d with η = p/d ≤ 1 and γ = k/d.

With a = xη/γ and ζ = 1/w + x/(w − a), the Stieltjes transform is G = (1 + ζ)/λ, where

    λ = w (1 + ζ)(1 + ηζ) = (w − p₋)(w − q₋)(w − p₊)(w − q₊) / (w (w − a)²),        p₋ ≤ q₋ < 0 < p₊ ≤ q₊ < a.

On the support this quartic has one complex pair of roots, an inner real root in (0, p₊) and an outer one in (q₊, a).
The inner root traces the support, and the complex pair follows from products of distances. A root is held as the
log-odds s of its place in its interval, so that no distance is a difference, whatever the snr.
"""

import math

import numpy as np

from ..numerics.jit import inlined, kernel
from ..numerics.roots import bisect, bracketed_newton

# The six real points, in ascending order, and the intervals that begin at them.
P_MINUS, Q_MINUS, ZERO, P_PLUS, Q_PLUS, POLE = range(6)
LOWER, INNER, OUTER, UPPER = P_MINUS, ZERO, Q_PLUS, POLE
_POWERS = np.array([1.0, 1.0, -1.0, 1.0, 1.0, -2.0])
_WIDEST_ODDS = 120.0
# Halley's method leaves an error of the cube of its last step.
_LAST_STEP = 3e-6
# A square matrix has singular values down to 0, but a share of less than 1e-16 below the root of this.
LEAST_EIGENVALUE = 1e-32


@kernel
def _roots(linear: float, product: float) -> tuple[float, float]:
    """Return the sizes of the negative and the positive root of w² + linear · w − product."""
    larger = (abs(linear) + math.sqrt(linear * linear + 4 * product)) / 2
    return (larger, product / larger) if linear > 0 else (product / larger, larger)


@kernel
def point_distances(snr: float, aspect: float, width: float) -> np.ndarray:
    """Return the distance between each two of the six points. A last row of ones stands for +∞."""
    pole = snr * aspect / width
    p_minus, p_plus = _roots(1 + snr * (width - aspect) / width, pole)
    q_minus, q_plus = _roots(aspect * (1 + snr * (width - 1) / width), aspect * pole)
    steps = (
        (1 - aspect) * p_minus * (pole + p_minus) / (q_plus + p_minus),
        q_minus,
        p_plus,
        (1 - aspect) * p_plus * (snr * pole / (pole + p_minus)) / (p_plus + q_minus),
        aspect * snr * pole / (pole + q_minus),
    )
    distances = np.ones((7, 6))
    for i in range(6):
        distances[i, i] = 0.0
        for j in range(i + 1, 6):
            distances[i, j] = distances[j, i] = distances[i, j - 1] + steps[j - 1]
    return distances


@kernel
def distance_to(distances: np.ndarray, interval: int, odds: float, point: int) -> float:
    """Return the distance to one of the six points from a place in a finite interval."""
    return (distances[interval, point] + odds * distances[interval + 1, point]) / (1 + odds)


@inlined
def eigenvalue_at_odds(distances: np.ndarray, interval: int, odds: float) -> tuple[float, float, float, float]:
    """Return λ, and three derivatives of ln λ in s = ln(odds)."""
    eigenvalue = 1.0 if interval == UPPER else 1 / (1 + odds)
    share = 0.0 if interval == UPPER else odds * eigenvalue
    first, second, third = -share, -share * (1 - share), -share * (1 - share) * (1 - 2 * share)
    for point in range(6):
        moving = odds * distances[interval + 1, point]
        factor = distances[interval, point] + moving
        inverse, power = 1 / factor, _POWERS[point]
        share = moving * inverse
        eigenvalue *= factor if power > 0 else inverse if power == -1 else inverse * inverse
        bend = power * share * (1 - share)
        first, second, third = first + power * share, second + bend, third + bend * (1 - 2 * share)
    return eigenvalue, first, second, third


@kernel
def _mismatch(s: float, args: tuple[np.ndarray, int, int, float, float]) -> tuple[float, float]:
    distances, interval, order, sign, target = args
    eigenvalue, first, second, third = eigenvalue_at_odds(distances, interval, math.exp(s))
    if order == 0:
        return sign * math.log(eigenvalue / target), sign * first
    return (sign * first, sign * second) if order == 1 else (sign * second, sign * third)


@kernel
def _solve(args: tuple[np.ndarray, int, int, float, float], start: float, low: float, high: float) -> float:
    return bracketed_newton(_mismatch, start, low, high, args, 1e-13)


@kernel
def _turning_value(distances: np.ndarray, interval: int, sign: float, low: float, high: float) -> tuple[float, float]:
    """Return s and λ at a minimum (`sign` = 1) or maximum (−1) of λ: an edge of the support."""
    s = _solve((distances, interval, 1, sign, 0.0), (low + high) / 2, low, high)
    return s, eigenvalue_at_odds(distances, interval, math.exp(s))[0]


@kernel
def inner_root(distances: np.ndarray, eigenvalue: float, low: float, high: float) -> float:
    """Return the s of the inner root, between two values over which λ falls."""
    return _solve((distances, INNER, 0, -1.0, eigenvalue), 0.0, low, high)


@inlined
def _halley_step(change: float, first: float, second: float) -> float:
    """Return the step in s that adds `change` to ln λ, which is nearly linear in s."""
    step = change / first
    return step / (1 + min(max(step * second / (2 * first), -0.25), 0.25))


@kernel
def outer_odds(distances: np.ndarray, eigenvalue: float, guess: float) -> float:
    """Return the odds of the outer root."""
    odds = guess
    for _ in range(60):
        value, first, second, _ = eigenvalue_at_odds(distances, OUTER, odds)
        step = _halley_step(math.log(eigenvalue / value), first, second)
        odds *= math.exp(step)
        if abs(step) < _LAST_STEP:
            return odds
    return math.nan


@kernel
def refine_outer_odds(distances: np.ndarray, eigenvalues: np.ndarray, odds: np.ndarray) -> None:
    """Turn good guesses into `outer_odds`. Padé forms of ln and exp keep the order, and let the loop vectorize."""
    for _ in range(6):
        settled = 0
        for i in range(len(odds)):
            value, first, second, _ = eigenvalue_at_odds(distances, OUTER, odds[i])
            step = _halley_step(2 * (eigenvalues[i] - value) / (eigenvalues[i] + value), first, second)
            settled += abs(step) < _LAST_STEP
            step = min(max(step, -1.5), 1.5)
            odds[i] *= (2 + step) / (2 - step)
        if settled == len(odds):
            return
    for i in range(len(odds)):
        odds[i] = outer_odds(distances, eigenvalues[i], odds[i])


@kernel
def _find_gap(distances: np.ndarray) -> tuple[bool, float, float, float]:
    """Say whether there is a gap, and return the s below, at and above the steepest rise of λ."""
    # A gap is a stretch over which λ rises with the inner root. It can only do so between these two places.
    low = math.log(distances[ZERO, Q_MINUS] / distances[P_PLUS, Q_MINUS])
    high = math.log(distances[ZERO, POLE] / distances[P_PLUS, POLE])
    steepest = _solve((distances, INNER, 2, -1.0, 0.0), (low + high) / 2, low, high)
    return eigenvalue_at_odds(distances, INNER, math.exp(steepest))[1] > 0, low, steepest, high


@kernel
def _has_gap(log_snr: float, ratios: tuple[float, float]) -> bool:
    return _find_gap(point_distances(math.exp(log_snr), ratios[0], ratios[1]))[0]


@kernel
def gap_opening(aspect: float, width: float, highest: float) -> float:
    """Return the snr at which the signal parts from the noise, or inf if it has not by `highest`."""
    if width >= aspect or not _has_gap(math.log(highest), (aspect, width)):
        return math.inf
    return math.exp(bisect(_has_gap, math.log(highest), math.log(1e-5 * width), (aspect, width), 36))


@kernel
def support_in_odds(distances: np.ndarray) -> np.ndarray:
    """Return a row (lowest s, highest s) of the inner root per interval of the support, largest eigenvalues first."""
    scale = math.log(distances[POLE, P_MINUS])
    highest = _turning_value(distances, UPPER, 1.0, scale - 40, scale + 40)[1]
    lowest = _turning_value(distances, LOWER, -1.0, -60.0, 60.0)[1] if distances[P_MINUS, Q_MINUS] > 0 else 0.0
    lowest = max(lowest, LEAST_EIGENVALUE)
    has_gap, low, steepest, high = _find_gap(distances)
    if not has_gap:
        ends = [inner_root(distances, edge, -_WIDEST_ODDS, _WIDEST_ODDS) for edge in (highest, lowest)]
    else:
        trough, below = _turning_value(distances, INNER, 1.0, low, steepest)
        crest, above = _turning_value(distances, INNER, -1.0, steepest, high)
        ends = [inner_root(distances, edge, -_WIDEST_ODDS, trough) for edge in (highest, above)]
        ends += [inner_root(distances, edge, crest, _WIDEST_ODDS) for edge in (below, lowest)]
    return np.array(ends).reshape(-1, 2)


@kernel
def complex_root(
    distances: np.ndarray, snr: float, aspect: float, eigenvalue: float, inner: float, outer: float
) -> tuple[complex, complex]:
    """Return w and w − a, from the odds of the real roots.

    The quartic's value at each of the six points gives its distance from w; take the best conditioned triangle.
    """
    pole, base, narrow = distances[ZERO, POLE], distances[ZERO, P_MINUS], distances[P_MINUS, Q_MINUS]
    from_zero = aspect * pole**2 / _product(distances, inner, outer, ZERO)
    from_pole = aspect * (snr * pole) ** 2 / _product(distances, inner, outer, POLE)
    from_p = eigenvalue * base * distances[POLE, P_MINUS] ** 2 / _product(distances, inner, outer, P_MINUS)
    if (from_zero + from_p) * pole >= (from_zero + from_pole) * base:
        u, beyond, y = _apex(from_zero, from_pole, pole)
        return complex(u, y), complex(beyond, y)
    _, u, y = _apex(from_p, from_zero, base)
    if from_p < narrow * base:
        weight = eigenvalue * distances[ZERO, Q_MINUS] * distances[POLE, Q_MINUS] ** 2
        y = _apex(from_p, weight / _product(distances, inner, outer, Q_MINUS), narrow)[2]
    elif from_p < 1e-16 * base * base and narrow == 0:
        y = math.sqrt(from_p)  # the curve leaves a double zero at a right angle, which rounding would hide
    return complex(u, y), complex(u - pole, y)


@kernel
def _apex(left: float, right: float, span: float) -> tuple[float, float, float]:
    """From a point's squared distances to both ends of a segment, return its offset from each and its height."""
    after, before = (left - right + span * span) / (2 * span), (left - right - span * span) / (2 * span)
    return after, before, math.sqrt(max(left - after * after if left < right else right - before * before, 0.0))


@kernel
def _product(distances: np.ndarray, inner: float, outer: float, point: int) -> float:
    return distance_to(distances, INNER, inner, point) * distance_to(distances, OUTER, outer, point)
