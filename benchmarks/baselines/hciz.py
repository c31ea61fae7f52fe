"""Matrix denoising with readouts of 1, and the spherical integral, in NumPy, SciPy and mpmath."""

import itertools
import math

import numpy as np
import scipy


def _roots(coefficients):
    """Of many polynomials at once, each a row that starts with its highest power."""
    degree = coefficients.shape[1] - 1
    companions = np.tile(np.eye(degree, k=-1, dtype=coefficients.dtype), (len(coefficients), 1, 1))
    companions[:, 0] = -coefficients[:, 1:] / coefficients[:, :1]
    return np.linalg.eigvals(companions)


def _cubic(snr, width):
    """The centered eigenvalue is the ratio of these two polynomials in w = 1/G."""
    pole = math.sqrt(snr / width)
    return np.array([1, -pole, 1 + snr, -pole]), np.array([0, 1, -pole, 0])


def symmetric_mmse(snr, width):
    """The density from the roots of a cubic, then adaptive quadrature."""
    above, below = _cubic(snr, width)
    turning = np.roots(np.convolve(np.polyder(above), below) - np.convolve(above, np.polyder(below)))
    turning = turning[turning.imag == 0].real
    edges = np.sort(np.polyval(above, turning) / np.polyval(below, turning))

    def cube(eigenvalue):
        return (1 / np.roots(above - eigenvalue * below)).imag.max() ** 3

    total = sum(scipy.integrate.quad(cube, *ends, epsabs=1e-13, epsrel=1e-13)[0] for ends in edges.reshape(-1, 2))
    return (1 - 4 * total / (3 * math.pi)) / snr


def rectangular_mmse(snr, aspect, width, points=2000):
    """The density on a grid, from a quartic in M = λG − 1, then the trapezoid rule. The aspect must be below 1."""
    load, top = snr * aspect / width, (1 + aspect**0.5) ** 2 * (1 + snr * (1 + (aspect / width) ** 0.5) ** 2)
    x, both = np.geomspace((1 - aspect**0.5) ** 2, top, points), np.array([aspect, 1 + aspect, 1])
    # (λM − b)(λ − load · b) = snr λ b, with b = (1 + M)(1 + aspect · M)
    linear = np.r_[0, -load * both, 0] - np.r_[0, 0, (1 + snr) * both]
    quartics = load * np.convolve(both, both) + np.outer(x, linear) + np.outer(x**2, [0, 0, 0, 1, 0])
    density = _roots(quartics).imag.max(axis=1) / (math.pi * x)
    integrand = (1 - aspect) ** 2 * density + 4 * (math.pi * aspect * x) ** 2 * density**3 / 3
    return (1 - np.trapezoid(integrand, np.log(x))) / snr


def denoise(Y, snr, width):
    """Shrink each eigenvalue by the limiting G, which is read just off the real axis."""
    (eigenvalues, axes), (above, below) = np.linalg.eigh(Y), _cubic(snr, width)
    roots = _roots(above - np.outer(eigenvalues - math.sqrt(snr * width) + 1e-9j, below))
    physical = roots[np.arange(len(Y)), roots.imag.argmax(axis=1)]
    return axes * (eigenvalues - 2 * (1 / physical).real) / math.sqrt(snr) @ axes.T


def log_integral(a, b):
    """The determinant formula, at 30 digits."""
    import mpmath

    with mpmath.workdps(30):
        a, b = ([mpmath.mpf(x) for x in values] for values in (a, b))
        gaps = mpmath.fprod(y - x for values in (a, b) for x, y in itertools.combinations(values, 2))
        determinant = mpmath.det(mpmath.matrix([[mpmath.exp(x * y) for y in b] for x in a]))
        return float(mpmath.log(math.prod(map(math.factorial, range(len(a)))) * determinant / gaps))
