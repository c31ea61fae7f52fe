"""The Hermite expansion of a function, and the covariance g(Q) of its part of degree three and higher.

g(Q) = Σ_{l≥3} μ_l² Q^l / l!,        μ_l = E[He_l(z) f(z)]
"""

import math
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError
from .chebyshev import evaluate, panel_of, tabulate
from .jit import kernel, summing_kernel
from .pieces import Function, Pieces
from .rules import normal_rule

HIGHEST_DEGREE, _HIGHEST_SMOOTH_DEGREE = 150, 800
_SEAM = 0.5
"""In √(1 − Q). Above it the terms past HIGHEST_DEGREE are below rounding; below it, g is a double integral."""
_ROUNDING = 5e-14


class Expansion(NamedTuple):
    """Coefficients μ_l/√l!, which are exactly 0 where they vanish up to rounding, and g(1) from all degrees."""

    coefficients: np.ndarray
    nonlinear_variance: float


class Covariance(NamedTuple):
    """g divided by g(1), with its powers of Q and √(1 − Q) taken out so that both ends keep their digits."""

    table: np.ndarray
    order: int
    """g'(Q)/Q starts with this power of Q."""
    has_jump: bool


def expand(function: Function, pieces: Pieces) -> Expansion:
    """Integrate a function against the Hermite polynomials, far enough to exhaust most smooth functions."""
    degree, nodes = (HIGHEST_DEGREE, 24) if len(pieces.kinks) else (_HIGHEST_SMOOTH_DEGREE, 40)
    z, weights = normal_rule(np.union1d(pieces.edges, np.arange(math.ceil(pieces.edges[0]), pieces.edges[-1])), nodes)
    values, first = function(z), np.array([np.ones_like(z), z, (z * z - 1) / math.sqrt(2)])
    noise = _ROUNDING * math.sqrt(weights @ values**2)
    low = first @ (weights * values)
    values = values - low @ first
    coefficients = _project(z, np.sqrt(weights), values * np.sqrt(weights), degree)
    coefficients[:3] = low
    coefficients[np.abs(coefficients) < noise] = 0.0
    variance = float(weights @ values**2)
    return Expansion(coefficients, variance if variance > (10 * noise) ** 2 else 0.0)


def covariance(function: Function, pieces: Pieces, expansion: Expansion) -> Covariance:
    """Tabulate g against r = √(1 − Q), in which it is smooth even if the function has kinks or jumps."""
    if expansion.nonlinear_variance == 0:
        return Covariance(tabulate(lambda r: np.zeros((3, len(r))), [0, 1], 1.0, terms=2), 1, False)
    shares = np.trim_zeros(expansion.coefficients**2, "b")[3:] / expansion.nonlinear_variance
    degrees = 3 + np.flatnonzero(shares)
    shares, order = shares[degrees - 3], int(degrees[0]) - 2 if len(degrees) else 1
    last_terms = degrees > len(expansion.coefficients) - 50
    is_finite_series = abs(shares.sum() - 1) < 1e-13 and (degrees * shares)[last_terms].sum() < 1e-14
    beyond = 0.0 if is_finite_series else 1 - shares.sum()

    def by_series(r: np.ndarray) -> np.ndarray:
        log_q = np.log1p(-r * r)[:, None]
        powers = np.exp(log_q * (degrees - 2 - order))
        return np.array([beyond - np.expm1(log_q * degrees) @ shares, powers @ (degrees * shares), powers @ shares])

    def by_integral(r: float, nodes: int) -> np.ndarray:
        loss, slope = _near_diagonal(function, pieces, expansion, r, nodes)
        loss, slope, q = loss / expansion.nonlinear_variance, slope / expansion.nonlinear_variance, 1 - r * r
        return np.array([loss, slope / q ** (order + 1), (1 - loss) / q ** (order + 2)])

    nodes = 0
    if not is_finite_series:
        exact = by_series(np.array([_SEAM]))[:, 0]
        # Rounding in the function limits the digits of a nonlinear part that is small beside it.
        floor = 3e-15 * math.sqrt(expansion.coefficients @ expansion.coefficients / expansion.nonlinear_variance)
        tolerance = max(3e-13, 100 * floor)
        good = (
            n for n in (12, 16, 24, 40) if np.abs(by_integral(_SEAM, n) - exact).max() <= tolerance * (1 + exact[1])
        )
        if not (nodes := next(good, 0)):
            raise ConvergenceError("the covariance of the activation could not be integrated to twelve digits")

    def values(r: np.ndarray) -> np.ndarray:
        result = by_series(r)
        for i in np.flatnonzero(r < _SEAM) if nodes else ():
            result[:, i] = by_integral(r[i], nodes)
        return result * ([1 / r, r, r**0] if pieces.has_jump else [r**-2, r**0, r**0])

    table = tabulate(values, [0, _SEAM, 1], 10 * tolerance if nodes else 1e-14, terms=20, scale=1.0)
    return Covariance(table, order, pieces.has_jump)


@kernel
def covariance_at(g: Covariance, overlap: float, deficit: float) -> tuple[float, float, float]:
    """Return g(1) − g(Q), g'(Q)/Q and the derivative of the latter, from Q and 1 − Q. Each is divided by g(1)."""
    r = math.sqrt(deficit)
    panel = panel_of(g.table, r)
    loss = evaluate(g.table, 0, panel, r)[0] * (r if g.has_jump else deficit)
    smooth, smooth_slope = evaluate(g.table, 1, panel, r)
    if smooth <= 0:  # where the low degrees are all but absent, rounding outweighs them
        return loss, 0.0, 0.0
    if g.has_jump:
        smooth, smooth_slope = smooth / r, (smooth_slope - smooth / r) / r
    lower = overlap ** (g.order - 1)
    return loss, lower * overlap * smooth, lower * (g.order * smooth - overlap * smooth_slope / (2 * r))


@kernel
def covariance_value(g: Covariance, overlap: float, deficit: float) -> float:
    """Return g(Q) / g(1), with all its digits at small Q."""
    r = math.sqrt(deficit)
    return max(evaluate(g.table, 2, panel_of(g.table, r), r)[0], 0.0) * overlap ** (g.order + 2)


@summing_kernel
def _project(z: np.ndarray, roots: np.ndarray, values: np.ndarray, highest: int) -> np.ndarray:
    """Return Σ values · roots · He_l(z)/√l! for each degree; the roots of the weights keep this bounded."""
    coefficients, previous, current = np.empty(highest + 1), np.zeros(len(z)), roots.copy()
    for degree in range(highest + 1):
        down, up, total = math.sqrt(degree), 1 / math.sqrt(degree + 1), 0.0
        for i in range(len(z)):
            total += values[i] * current[i]
            previous[i], current[i] = current[i], (z[i] * current[i] - down * previous[i]) * up
        coefficients[degree] = total
    return coefficients


def _near_diagonal(
    function: Function, pieces: Pieces, expansion: Expansion, r: float, nodes: int
) -> tuple[float, float]:
    """Return g(1) − g and g' from the mean of ½ (f(z) − f(z'))², with z, z' = a cos β ± b sin β and 2 sin² β = r²."""
    sin, cos = r / math.sqrt(2), math.sqrt(1 - r * r / 2)
    reach = pieces.edges[-1] * 0.68  # here the density counts, not its root
    edges = pieces.edges[np.abs(pieces.edges) < reach]
    # The inner integral is not smooth in b where two kinks meet, and varies on the scale of the narrowest piece.
    meetings = np.abs(pieces.kinks[:, None] - pieces.kinks).ravel() / 2
    narrowest = np.diff(edges).min()
    ladder = narrowest * 2.0 ** np.arange(30) if narrowest < 0.7 else []
    b_edges = np.union1d(np.minimum(np.append(meetings, ladder) / sin, reach), np.linspace(0, reach, 4))
    b, b_weights = normal_rule(b_edges, nodes)
    shift = sin * b[:, None]
    fixed, moving = (edges, pieces.kinks) if narrowest > 1.4 else (np.empty(0), edges)
    fixed = np.tile(np.r_[-reach, fixed, reach], (len(b), 1))
    a_edges = np.sort(np.clip(np.hstack([fixed, (moving - shift) / cos, (moving + shift) / cos]), -reach, reach))
    a, a_weights = normal_rule(a_edges, nodes)
    middle, (_, linear, quadratic) = cos * a, expansion.coefficients[:3]
    difference = function(middle + shift) - function(middle - shift)
    difference -= 2 * shift * (linear + math.sqrt(2) * quadratic * middle)
    squares = difference * difference * a_weights
    by_b = squares.sum(axis=1) * b_weights  # b > 0 only, which makes up for the factor ½
    loss = float(by_b.sum())
    along_a = float(np.sum(squares * a * a, axis=1) @ b_weights) - loss
    return loss, 0.5 * ((float(by_b @ (b * b)) - loss) / (r * r) - along_a / (2 - r * r))
