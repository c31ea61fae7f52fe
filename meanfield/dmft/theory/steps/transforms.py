"""The Laplace transforms along a closed path around the spectrum, which both solvers invert.

At two nodes, test error + σ² and train error each have the form (a b' − b a')/(z − z'). With h = σ² + Σ power · s,
where s = κ/(η + κ) over the free share of the rows, (a, b) is (ρ/K, h) for the first and (ρ, K h) for the second.
"""

from typing import NamedTuple

import numpy as np

from ....errors import ConvergenceError
from ....numerics.jit import kernel, summing_kernel
from ....numerics.slices import blocks
from ..flow import thermal_transforms
from ..kappa import DF, FREE_ROWS, FREE_SAMPLES, KAPPA, RHO
from ..modes import EIGENVALUE, POWER
from ..nodes import checked, path_nodes, real_nodes
from ..problem import Problem, with_table_clear_of
from .training import Training

RESOLUTION = 1e-11
"""Bounds the error of compression and quadrature, relative to the largest errors of the run."""
CACHED_ENTRIES = 65_536
"""A block of this many stays in the processor's cache."""


class Transforms(NamedTuple):
    """Values at each node. Those with two rows have the test error first, then the train error."""

    drift: np.ndarray
    """a − z, less the multiple of b that makes a vanish near z = 0. That leaves the errors as they are."""
    source: np.ndarray
    """b."""
    response: np.ndarray
    """Σ gain/(z + curvature) over the directions of the loss."""
    kappa: np.ndarray
    unlearned: np.ndarray
    """κ over the free share of the rows. Mode i keeps the share unlearned/(η_i + κ) of its teacher."""
    eigenvalues: np.ndarray
    """Of the compressed modes, with 0 last for the null modes."""
    power: np.ndarray


def transforms_along(training: Training, z: np.ndarray) -> Transforms:
    """Solve a path in the upper half-plane that starts next to the positive real axis."""
    problem, nodes = _solve_path(training, z + training.problem.ridge)
    eigenvalues, power = np.append(problem.table[EIGENVALUE], 0.0), np.append(problem.table[POWER], problem.null_power)
    kappa = nodes[:, KAPPA].copy()
    unlearned = kappa / nodes[:, FREE_ROWS]
    source, drift = np.empty((2, len(z)), dtype=complex), np.full((2, len(z)), complex(problem.ridge))
    for part in blocks(len(z), 100 * CACHED_ENTRIES / len(power)):
        source[0, part] = problem.noise + unlearned[part] * _sum_poles(eigenvalues, power, kappa[part])
    source[1] = source[0] * nodes[:, FREE_SAMPLES]
    drift[0] += nodes[:, RHO] * nodes[:, DF] / nodes[:, FREE_SAMPLES] / problem.samples
    if abs(source[:, 0]).min() > 1e-250:
        drift -= (drift[:, :1] / source[:, :1]).real * source
    return Transforms(drift, source, np.stack(thermal_transforms(nodes)), kappa, unlearned, eigenvalues, power)


def _solve_path(training: Training, rho: np.ndarray) -> tuple[Problem, np.ndarray]:
    """Refine the modes wherever −κ passes close to them, on a sparse path first."""
    problem = training.problem
    start = real_nodes(problem, np.array([problem.samples]), np.abs(rho[:1]))[0]
    sparse, poles = _thinned(rho, training.top - problem.ridge), -start[KAPPA, None]
    for _ in range(40):
        scouts = path_nodes(problem, start, sparse)
        poles = np.concatenate([poles, -scouts[np.isfinite(scouts[:, [RHO, KAPPA]]).all(axis=1), KAPPA]])
        finer = with_table_clear_of(problem, training.model.spectrum, poles)
        if np.array_equal(finer.table, problem.table):
            return problem, checked(path_nodes(problem, start, rho))
        problem = finer
    raise ConvergenceError("the spectrum could not be resolved along the contour; use a smaller rate or momentum")


@kernel
def _thinned(rho: np.ndarray, edge: float) -> np.ndarray:
    """Keep enough of a path that each step is short beside the distance from [−edge, 0]."""
    kept = [rho[0]]
    for j in range(1, len(rho)):
        last = kept[-1]
        beside = last.real - min(max(last.real, -edge), 0.0)
        moved = rho[min(j + 1, len(rho) - 1)] - last
        if j == len(rho) - 1 or moved.real**2 + moved.imag**2 > 0.09 * (beside**2 + last.imag**2):
            kept.append(rho[j])
    return np.array(kept)


@summing_kernel
def _sum_poles(eigenvalues: np.ndarray, weights: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    sums = np.empty(len(kappa), dtype=np.complex128)
    for j in range(len(kappa)):
        shift, height, real, total = kappa[j].real, kappa[j].imag, 0.0, 0.0
        for i in range(len(eigenvalues)):
            share = weights[i] / ((eigenvalues[i] + shift) ** 2 + height * height)
            real += share * (eigenvalues[i] + shift)
            total += share
        sums[j] = complex(real, -height * total)
    return sums


@summing_kernel
def mode_transforms(eigenvalues: np.ndarray, kappa: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return factors/(η + κ), with a row per eigenvalue."""
    values = np.empty((len(eigenvalues), len(kappa)), dtype=np.complex128)
    for i in range(len(eigenvalues)):
        row, eigenvalue = values[i], eigenvalues[i]
        for j in range(len(kappa)):
            shift, height = eigenvalue + kappa[j].real, kappa[j].imag
            norm = 1 / (shift * shift + height * height)
            row[j] = factors[j] * complex(shift * norm, -height * norm)
    return values
