"""The spectrum of a noisy symmetric matrix at given eigenvalues, found by inverting λ(u), which increases."""

import math

import numpy as np

from ..models.readouts import GAUSSIAN, Atoms, Law
from ..numerics.jit import kernel
from ..numerics.roots import bracketed_newton
from .atomic import HEIGHT, OFFSET, PULL, ROWS, eigenvalue_slope, solve_heights
from .continuous import Ensemble, corners, eigenvalue_at, height, make_ensemble
from .poles import HIGH, LOW, ORIGIN, make_poles, support_pieces
from .prior import check_converged, unit_atoms

# Gaussian readouts have no largest value, but no matrix that fits in memory is likely to hold one above this.
_LARGEST_GAUSSIAN = 6.0
# Below this, the signal changes nothing that a double can hold.
_LEAST_SNR = 1e-40


def density_and_hilbert(
    centered: np.ndarray, snr: float, width_ratio: float, law: Law
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ρ and Re G at eigenvalues less their mean, for the law rescaled to E v² = 1, and the support's edges.

    The edges are rows of eigenvalues, ascending, and of Re G there. Use Re G only between them.
    """
    snr, values = max(snr, _LEAST_SNR), np.zeros((2, len(centered)))
    if isinstance(law, Atoms):
        edges = _atomic_spectrum(centered, make_poles(snr, width_ratio, *unit_atoms(law)[:2]), values)
    else:
        edges = _continuous_spectrum(centered, make_ensemble(snr, width_ratio, law == GAUSSIAN), values)
    check_converged(np.array([[values.sum() + edges.sum()]]), np.array([snr]))
    return values[0], values[1], edges


@kernel
def _transform(u: float, t: float) -> tuple[float, float]:
    return math.sqrt(t) / (math.pi * (u * u + t)), u / (u * u + t)


@kernel
def _atomic_mismatch(offset: float, args: tuple[np.ndarray, float, float, np.ndarray]) -> tuple[float, float]:
    poles, origin, target, work = args
    work[OFFSET, 0] = offset
    solve_heights(poles, origin, work)
    return origin + offset + work[PULL, 0] - target, eigenvalue_slope(work, 0)


@kernel
def _atomic_spectrum(points: np.ndarray, poles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fill in ρ and Re G within the support, and return its edges."""
    pieces, work = support_pieces(poles, 0, poles.shape[1], 1.0), np.empty((ROWS, 1))
    edges = np.empty((2, 2 * len(pieces)))
    for k in range(len(pieces)):
        origin, low, high = pieces[k, ORIGIN], pieces[k, LOW], pieces[k, HIGH]
        for column, offset in ((2 * k, low), (2 * k + 1, high)):
            edges[0, column] = _atomic_mismatch(offset, (poles, origin, 0.0, work))[0]
            edges[1, column] = 1 / (origin + offset)
        for i, point in enumerate(points):
            if edges[0, 2 * k] < point < edges[0, 2 * k + 1]:
                args = (poles, origin, point, work)
                offset = bracketed_newton(_atomic_mismatch, (low + high) / 2, low, high, args, 1e-15 * (high - low))
                _atomic_mismatch(offset, args)
                values[0, i], values[1, i] = _transform(origin + offset, work[HEIGHT, 0])
    return edges


@kernel
def _continuous_mismatch(s: float, args: tuple[Ensemble, float]) -> tuple[float, float]:
    """Work in s = asinh u, as the noise and the signal can differ by many orders."""
    ensemble, target = args
    u = math.sinh(s)
    eigenvalue, derivative = eigenvalue_at(ensemble, u, height(ensemble, u, 0.0))
    return eigenvalue.real - target, math.cosh(s) * (derivative.real + derivative.imag**2 / derivative.real)


@kernel
def _continuous_spectrum(points: np.ndarray, ensemble: Ensemble, values: np.ndarray) -> np.ndarray:
    end = corners(ensemble)[-1]
    if ensemble.gaussian:
        end = max(end, _LARGEST_GAUSSIAN * ensemble.scale)
    edge = _continuous_mismatch(math.asinh(end), (ensemble, 0.0))[0]
    hilbert = _transform(end, height(ensemble, end, 0.0) ** 2)[1]
    # Ten times further out, a Gaussian tail has underflowed.
    reach = 10 * edge if ensemble.gaussian else edge
    for i, point in enumerate(points):
        if abs(point) < reach:
            high = math.asinh(abs(point) + 2 * math.sqrt(1 + ensemble.snr))
            args = (ensemble, abs(point))
            u = math.sinh(bracketed_newton(_continuous_mismatch, math.asinh(abs(point)), 0.0, high, args, 1e-15 * high))
            values[0, i], values[1, i] = _transform(math.copysign(u, point), height(ensemble, u, 0.0) ** 2)
    return np.array([[-edge, edge], [-hilbert, hilbert]])
