"""H(ζ) = E[v²/(ζ − v)] for uniform and Gaussian readouts, in the quadrant Re ζ ≥ 0, Im ζ ≥ 0.

Each transform returns (k, H + kζ, H' + k). Near 0, H ≈ −ζ and k = 1, which lets the caller cancel that term exactly.
Imaginary parts keep their relative accuracy however close ζ is to the real axis.
"""

import cmath
import math

import numpy as np

from ..numerics.jit import kernel, summing_kernel

UNIFORM_REACH = math.sqrt(3)
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)
UNIFORM_RULE = np.array([UNIFORM_REACH * _POINTS, _WEIGHTS / 2])

# The trapezoid rule errs by exp(−2π²/step²). Of two interleaved grids, one is always clear of ζ.
_STEP = 0.65
_GRID = _STEP * (np.arange(32) - 15.75)
GAUSSIAN_RULE = np.array([_GRID, _STEP * np.exp(-(_GRID**2) / 2) / math.sqrt(2 * math.pi)])


@summing_kernel
def _sum_over_rule(zeta: complex, rule: np.ndarray, mirror: float) -> tuple[complex, complex]:
    height = zeta.imag
    real = total = squares = moment = 0.0
    for j in range(rule.shape[1]):
        distance = zeta.real - mirror * rule[0, j]
        inverse = 1 / (distance * distance + height * height)
        term = rule[1, j] * rule[0, j] ** 2 * inverse
        real, total = real + term * distance, total + term
        squares, moment = squares + term * inverse, moment + term * inverse * distance
    return complex(real, -height * total), complex(2 * height * height * squares - total, 2 * height * moment)


@kernel
def uniform_transform(zeta: complex) -> tuple[float, complex, complex]:
    """Use H = ζ² C − ζ with C = E 1/(ζ − v) a logarithm, or a Gauss rule where that would cancel."""
    square = zeta.real**2 + zeta.imag**2
    if square > 9:
        value, slope = _sum_over_rule(zeta, UNIFORM_RULE, 1.0)
        return 0.0, value, slope
    below, above = zeta - UNIFORM_REACH, zeta + UNIFORM_REACH
    modulus = math.log1p(4 * UNIFORM_REACH * zeta.real / (below.real**2 + below.imag**2)) / 2
    angle = math.atan2(2 * UNIFORM_REACH * zeta.imag, below.real * above.real + zeta.imag**2)
    cauchy = complex(modulus, -angle) * (0.5 / UNIFORM_REACH)
    return 1.0, zeta * zeta * cauchy, zeta * (2 * cauchy - zeta * reciprocal(below * above))


@kernel
def gaussian_transform(zeta: complex) -> tuple[float, complex, complex]:
    """Use the Taylor series of C' = 1 − ζC near 0, and elsewhere the trapezoid rule with the residue at ζ."""
    square = zeta * zeta
    if zeta.real**2 + zeta.imag**2 < 1:
        even, odd = complex(0.0, -math.sqrt(math.pi / 2)), zeta
        cauchy, order = even + odd, 0
        while abs(even.real) + abs(even.imag) > 1e-17:
            order += 2
            even, odd = even * (square * (-1 / order)), odd * (square * (-1 / (order + 1)))
            cauchy += even + odd
        return 1.0, square * cauchy, square + zeta * (2 - square) * cauchy
    mirror = 1.0 if zeta.real / _STEP % 1 > 0.5 else -1.0
    value, slope = _sum_over_rule(zeta, GAUSSIAN_RULE, mirror)
    if zeta.imag < 2 * math.pi / _STEP:
        wave = cmath.exp(2j * math.pi * (zeta * (1 / _STEP) - mirror / 4))
        cotangent = 2j * wave * reciprocal(wave - 1)  # cot + i
        residue = math.sqrt(math.pi / 2) * cmath.exp(-0.5 * square) * cotangent
        value -= square * residue
        slope -= residue * (zeta * (2 - square) - square * (math.pi / _STEP) * (cotangent - 2j))
    return 0.0, value, slope


@kernel
def reciprocal(z: complex) -> complex:
    """Return 1/z without the checks of complex division, which raise at 0."""
    return z.conjugate() * (1 / (z.real**2 + z.imag**2))
