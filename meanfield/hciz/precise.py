"""Both denoisers in arbitrary precision. Guard digits replace the care that the kernels take against cancellation."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import mpmath
import numpy as np
from mpmath import mp, mpf
from mpmath.calculus.quadrature import GaussLegendre

from ..errors import ConvergenceError
from ..models.readouts import Atoms, readout_law
from ..numerics.jit import uncompiled
from ..numerics.roots import bracketed_newton
from .arguments import LARGEST_SNR, signal_power
from .integrands import integrands, mmse_from_integrals
from .model import RectangularModel, SymmetricModel
from .product import product_integrands

Pole = tuple[mpf, mpf]
Interval = tuple[mpf, mpf]
_RULES = GaussLegendre(mp)
_MOST_PANELS = 600


def precise_symmetric(snrs: np.ndarray, model: SymmetricModel, digits: int) -> np.ndarray:
    """Return rows of mmse, its derivative and the information."""
    power = signal_power(readout_law(model.readouts))
    return _curve(partial(_symmetric_point, model), snrs, power, digits)


def precise_rectangular(snrs: np.ndarray, model: RectangularModel, digits: int) -> np.ndarray:
    """Return rows of mmse, its derivative and the information."""
    return _curve(partial(_rectangular_point, model), snrs, 1.0, digits)


def _curve(point: Callable[[mpf, int], Sequence[mpf]], snrs: np.ndarray, power: float, digits: int) -> np.ndarray:
    if ((snrs > 0) & (snrs < 1 / LARGEST_SNR / power)).any():
        raise ValueError(f"with digits, snr must be 0 or at least {1 / LARGEST_SNR / power:g}")
    curve = np.empty((3, len(snrs)), dtype=object)
    for column, snr in enumerate(snrs.tolist()):
        with mp.workdps(digits + 30 + 2 * round(abs(math.log10(snr * power or 1)))):
            values = point(mpf(snr), digits)
        with mp.workdps(digits + 2):
            curve[:, column] = [+value for value in values]
    return curve


def _root(function: Callable[[mpf], tuple[mpf, mpf]], start: mpf, low: mpf, high: mpf) -> mpf:
    tolerance = 10**6 * mp.eps * max(abs(low), abs(high))
    root = uncompiled(bracketed_newton)(lambda x, _: function(x), start, low, high, None, tolerance)
    if mpmath.isnan(root):
        raise ConvergenceError("a point of the spectrum could not be found to the digits asked for")
    return root


def _integrals(
    values_at: Callable[[mpf], Sequence[mpf]], support: list[Interval], snr: mpf, digits: int
) -> tuple[mpf, mpf, mpf]:
    """Return the mmse, its derivative and the mean energy, from π times the four integrands.

    A panel is accepted when Gauss rules of n and 2n nodes agree, so the error of the second is far below the tolerance.
    """
    small = min(snr, mpf(1))
    tolerances = [mpf(10) ** -(digits + 1) * scale for scale in (1, small, small**2, small)]
    degree = 4 if digits - mpmath.log10(small) <= 30 else 5 if digits - mpmath.log10(small) <= 70 else 6
    # The precision is rounded up so that calls share the nodes, which are slow to compute.
    rules = [_RULES.get_nodes(-1, 1, order, -(-mp.prec // 128) * 128) for order in (degree, degree + 1)]

    def panel(low: mpf, high: mpf, left: mpf, right: mpf, rule: list[tuple[mpf, mpf]]) -> np.ndarray:
        total = np.zeros(4, dtype=object)
        for node, weight in rule:
            cosine, sine = mpmath.cos_sin(left + (right - left) * (1 + node) / 2)
            total += np.array(values_at(low + (high - low) * sine**2)) * (weight * sine * cosine)
        return total * ((high - low) * (right - left) / mp.pi)

    totals, pending = np.zeros(4, dtype=object), [(*ends, mpf(0), mp.pi / 2) for ends in support]
    for _ in range(_MOST_PANELS * len(support)):
        low, high, left, right = pending.pop()
        coarse, fine = (panel(low, high, left, right, rule) for rule in rules)
        if all(abs(fine - coarse) <= tolerances):
            totals += fine
        else:
            pending += [(low, high, left, (left + right) / 2), (low, high, (left + right) / 2, right)]
        if not pending:
            break
    mass, error, slope, energy = totals
    if pending or not abs(mass - 1) <= tolerances[0]:
        raise ConvergenceError(f"the spectral integrals did not reach {digits} digits at snr {float(snr):g}")
    return *uncompiled(mmse_from_integrals)(snr, error, slope), energy


def _exact_atoms(readouts: str | Atoms) -> list[tuple[mpf, mpf]]:
    """Return the nonzero values with their probabilities. A named law has whole values times a root, and E v² = 1."""
    law = readout_law(readouts)
    assert isinstance(law, Atoms)
    probabilities = [mpf(p) / mpmath.fsum(law.probabilities.tolist()) for p in law.probabilities.tolist()]
    values = [mpf(value) for value in law.values.tolist()]
    if isinstance(readouts, str):
        whole = [mpmath.nint(value / min(map(abs, values))) for value in values]
        values = [value / mpmath.sqrt(mpmath.fdot(probabilities, [v * v for v in whole])) for value in whole]
    return [(value, p) for value, p in zip(values, probabilities, strict=True) if value]


def _symmetric_support(poles: list[Pole]) -> list[Interval]:
    """Return the intervals of u over which Σ m/(u − a)² > 1, cut also at its low minima."""

    def total(u: mpf, power: int) -> mpf:
        return mpmath.fsum(mass / (u - position) ** power for position, mass in poles)

    def edge(pole: Pole, outside: mpf) -> mpf:
        side = mpmath.sign(outside - pole[0])
        inside = pole[0] + side * mpmath.sqrt(pole[1])

        def mismatch(u: mpf) -> tuple[mpf, mpf]:
            root = 1 / mpmath.sqrt(total(u, 2))
            return side * (root - 1), side * root**3 * total(u, 3)

        return _root(mismatch, inside, min(inside, outside), max(inside, outside))

    reach = 2 * mpmath.sqrt(mpmath.fsum(mass for _, mass in poles))
    ends = [edge(poles[0], poles[0][0] - reach)]
    for left, right in pairwise(poles):
        if (mpmath.cbrt(left[1]) + mpmath.cbrt(right[1])) ** 3 < 2 * (right[0] - left[0]) ** 2:
            lowest = _root(lambda u: (-total(u, 3), 3 * total(u, 4)), (left[0] + right[0]) / 2, left[0], right[0])
            ends += [edge(left, lowest), edge(right, lowest)] if total(lowest, 2) < 1 else [lowest, lowest]
    ends.append(edge(poles[-1], poles[-1][0] + reach))
    return list(zip(ends[::2], ends[1::2], strict=True))


def _symmetric_point(model: SymmetricModel, snr: mpf, digits: int) -> Sequence[mpf]:
    atoms = _exact_atoms(model.readouts)
    power = mpmath.fsum(p * value**2 for value, p in atoms)
    if not snr:
        return power, -(power**2), mpf(0)
    scale = mpmath.sqrt(snr / model.width_ratio)
    poles = sorted([(mpf(0), mpf(1))] + [(scale * value, snr * p * value**2) for value, p in atoms])
    unit_snr = snr * power

    def values_at(u: mpf) -> Sequence[mpf]:
        terms = [(u - position, (u - position) ** 2, mass) for position, mass in poles]

        def mismatch(t: mpf) -> tuple[mpf, mpf]:
            shares = [(mass / (square + t), square + t) for _, square, mass in terms]
            total = mpmath.fsum(share for share, _ in shares)
            return 1 / total - 1, mpmath.fsum(share / size for share, size in shares) / total**2

        lowest = max(mpf(0), *(mass - square for _, square, mass in terms))
        t = _root(mismatch, lowest, lowest, 1 + unit_snr)
        modulus = u * u + t
        pull = squares = moment = mpf(0)
        energy = (mpmath.log(modulus) + (u * u - t) / modulus**2) / 2
        for (position, _), (distance, square, mass) in zip(poles, terms, strict=True):
            size = square + t
            pull, squares = pull + mass * distance / size, squares + mass / size**2
            moment += mass * distance / size**2
            if position:
                energy += mass / position**2 * (position * distance / size + mpmath.log(size / modulus) / 2)
        along = 2 * (t * squares + moment**2 / squares)
        values = uncompiled(integrands)(unit_snr, u, mpmath.sqrt(t), -2 * moment / squares, u + pull, along)
        return *values, values[0] * energy

    mmse, slope, energy = _integrals(values_at, _symmetric_support(poles), unit_snr, digits)
    return power * mmse, power**2 * slope, (1 + 4 * energy) / 8


def _rectangular_point(model: RectangularModel, snr: mpf, digits: int) -> Sequence[mpf]:
    """Follow ω = 1/w of `quartic`, whose curve is an explicit graph over ln|1 − aω|²."""
    if not snr:
        return mpf(1), mpf(-1), mpf(0)
    longer = max(mpf(model.aspect_ratio), mpf(1))
    aspect, width = min(mpf(model.aspect_ratio), 1 / longer), model.width_ratio / longer
    a, c = snr * aspect / width, aspect * snr**2
    b = snr * ((1 + aspect) * a + 2 * aspect)

    def values_at(place: mpf) -> Sequence[mpf]:
        size = mpmath.exp(place)
        middle = aspect * size**2 + b * size + c
        root = mpmath.sqrt(middle**2 - 4 * c * (a * size) ** 2)
        square = 2 * size**2 / (middle + root)
        real = (a * a * square - size + 1) / (2 * a)
        imaginary = mpmath.sqrt(square - real**2)
        square_rate = square * (2 * c * (1 - a * a * square) + b * size) / root
        real_rate = (a * a * square_rate - size) / (2 * a)
        speed = mpmath.hypot(real_rate, (square_rate / 2 - real * real_rate) / imaginary)
        omega = mpmath.mpc(real, -imaginary)
        inverse = 1 / (1 - a * omega)
        zeta = omega * (1 + snr * inverse)
        eigenvalue = ((1 + zeta) * (1 + aspect * zeta) / omega).real
        derivative = aspect - 1 / omega**2 + inverse**2 * (b + c * (1 + a * omega) * inverse)
        mass = -zeta.imag / eigenvalue * abs(derivative) * speed
        shrinkage = (1 + aspect + 2 * aspect * zeta.real) / eigenvalue
        spread_slope = 2 * zeta.imag * ((1 + snr * inverse**2) / derivative).imag
        error, slope = uncompiled(product_integrands)(snr, aspect, eigenvalue, shrinkage, zeta.imag**2, spread_slope)
        energy = aspect * (2 * zeta.real - real - mpmath.log(square) / 2) + width * place / 2
        energy += (1 - aspect) * mpmath.log(eigenvalue / abs(1 + aspect * zeta))
        return mass, mass * error, mass * slope, mass * energy / 2

    places = sorted(mpmath.log((1 - edge) ** 2) for edge in _rectangular_edges(snr, aspect, a, b, c))
    mmse, slope, energy = _integrals(values_at, list(zip(places[::2], places[1::2], strict=True)), snr, digits)
    corner = (1 - aspect) ** 2 * mpmath.log(1 - aspect) / aspect if aspect < 1 else 0
    return mmse, slope, energy - (aspect * mpmath.log(aspect) - 1 - corner) / 4


def _rectangular_edges(snr: mpf, aspect: mpf, a: mpf, b: mpf, c: mpf) -> list[mpf]:
    """Return z = aω at the edges: the real zeros of λ'(ω) z² (1 − z)³ at which λ = (1 + ζ)(1 + ηζ)/ω is positive."""
    coefficients = [-aspect, 3 * aspect, a * a - 3 * aspect - b + c, aspect - 3 * a * a + b + c, 3 * a * a, -a * a]
    try:
        roots = mpmath.polyroots(coefficients, maxsteps=2000, extraprec=2 * mp.prec)
    except mp.NoConvergence as error:
        raise ConvergenceError("the edges of the spectrum could not be found to the digits asked for") from error
    zetas = {root.real: root.real / a * (1 + snr / (1 - root.real)) for root in roots if not root.imag}
    # For a square matrix the product vanishes at two zeros, of which the negative one is the edge.
    return [z for z, zeta in zetas.items() if ((1 + zeta) * (1 + aspect * zeta) < mp.eps) == (z < 0)]
