"""H(ζ) = E[v²/(ζ − v)] for uniform and Gaussian readouts, in the quadrant Re ζ ≥ 0, Im ζ ≥ 0.

Each transform returns (k, H + kζ, H' + k). Near 0, H ≈ −ζ and k = 1, which lets the caller cancel that term exactly.
Imaginary parts keep their relative accuracy however close ζ is to the real axis.

The information also needs the potential Re M, where M(ζ) = E[v/(ζ − v) + ln(1 − v/ζ)] = Σ (1 − 1/n) E vⁿ/ζⁿ.
"""

import cmath
import math

import numpy as np

from ..numerics.jit import kernel, summing_kernel
from ..numerics.rules import normal_grid

UNIFORM_REACH = math.sqrt(3)
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)
UNIFORM_RULE = np.array([UNIFORM_REACH * _POINTS, _WEIGHTS / 2])

# The trapezoid rule errs by exp(−2π²/step²). Of two interleaved grids, one is always clear of ζ.
_STEP = 0.65
GAUSSIAN_RULE = np.array(normal_grid(_STEP * (np.arange(32) - 15.75)))

# Beyond this |ζ| the series of M is exact to rounding, and keeps the relative accuracy that a large width needs.
_FAR = 9.0
_ORDERS = np.arange(2.0, 62.0, 2.0)
_UNIFORM_SERIES = (1 - 1 / _ORDERS) * UNIFORM_REACH**_ORDERS / (_ORDERS + 1)
_GAUSSIAN_SERIES = (1 - 1 / _ORDERS) * np.cumprod(_ORDERS - 1)
_DISK_SCALE, _DISK_TERMS = 7.0, 48


def _disk_series() -> np.ndarray:
    """Expand the Gaussian M + ln(ζ/(ζ + iL)) in powers 1, 2, ... of Z = (L + iζ)/(L − iζ), with L = `_DISK_SCALE`.

    The real axis is the circle |Z| = 1, where the imaginary part is elementary and gives the coefficients.
    """
    count = 4 * _DISK_TERMS
    angles = np.pi * np.arange(1, count) / count
    u = _DISK_SCALE * np.tan(angles / 2)
    tail = np.array([math.erfc(point / math.sqrt(2)) for point in u])
    imaginary = np.pi / 2 * (tail - 1) + angles / 2 - math.sqrt(math.pi / 2) * u * np.exp(-u * u / 2)
    return -np.fft.rfft(np.r_[0, imaginary], 2 * count).imag[1 : _DISK_TERMS + 1] * (2 / count)


_DISK_SERIES = _disk_series()
_DISK_AT_INFINITY = math.fsum(_DISK_SERIES * (-1.0) ** np.arange(1, _DISK_TERMS + 1))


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
def _uniform_cauchy(zeta: complex) -> complex:
    below, above = zeta - UNIFORM_REACH, zeta + UNIFORM_REACH
    modulus = math.log1p(4 * UNIFORM_REACH * zeta.real / (below.real**2 + below.imag**2)) / 2
    angle = math.atan2(2 * UNIFORM_REACH * zeta.imag, below.real * above.real + zeta.imag**2)
    return complex(modulus, -angle) * (0.5 / UNIFORM_REACH)


@kernel
def uniform_transform(zeta: complex) -> tuple[float, complex, complex]:
    """Use H = ζ² C − ζ with C = E 1/(ζ − v) a logarithm, or a Gauss rule where that would cancel."""
    square = zeta.real**2 + zeta.imag**2
    if square > 9:
        value, slope = _sum_over_rule(zeta, UNIFORM_RULE, 1.0)
        return 0.0, value, slope
    cauchy, ends = _uniform_cauchy(zeta), (zeta - UNIFORM_REACH) * (zeta + UNIFORM_REACH)
    return 1.0, zeta * zeta * cauchy, zeta * (2 * cauchy - zeta * reciprocal(ends))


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
def potential(zeta: complex, gaussian: bool) -> float:
    """Return Re M(ζ)."""
    square = zeta.real**2 + zeta.imag**2
    if square > _FAR**2:
        return _power_series(_GAUSSIAN_SERIES if gaussian else _UNIFORM_SERIES, reciprocal(zeta * zeta))
    if gaussian:
        below = _DISK_SCALE - 1j * zeta
        series = _power_series(_DISK_SERIES, (_DISK_SCALE + 1j * zeta) * reciprocal(below)) - _DISK_AT_INFINITY
        return series + math.log((below.real**2 + below.imag**2) / square) / 2
    ends = (zeta - UNIFORM_REACH) * (zeta + UNIFORM_REACH)
    return 2 * (zeta * _uniform_cauchy(zeta)).real - 2 + math.log((ends.real**2 + ends.imag**2) / square**2) / 4


@kernel
def _power_series(coefficients: np.ndarray, z: complex) -> float:
    """Return Re Σ c_n zⁿ, from n = 1."""
    total = 0j
    for n in range(len(coefficients) - 1, -1, -1):
        total = (total + coefficients[n]) * z
    return total.real


@kernel
def reciprocal(z: complex) -> complex:
    """Return 1/z without the checks of complex division, which raise at 0."""
    return z.conjugate() * (1 / (z.real**2 + z.imag**2))
