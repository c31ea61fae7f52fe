"""Bias, variance and train error as functions of two Laplace nodes, each multiplied by z z'."""

from typing import NamedTuple

import numpy as np

from ...numerics.jit import inlined, kernel, summing_kernel
from ...numerics.roots import magnitude
from .kappa import KAPPA, Node, node_at, stiffness
from .modes import COUNT, EIGENVALUE, POWER
from .problem import Problem

BIAS, VARIANCE, TRAIN = range(3)
_SUMS = 5


class PairSums(NamedTuple):
    """Sums over modes of the learned share f = η/(η+κ) and the unlearned share s = 1 − f, at two nodes."""

    f_f: complex
    f_s: complex
    s_s: complex
    power_s_s: complex
    power_s_f: complex


class Setting(NamedTuple):
    """The numbers of a `Problem` that `pair_errors` needs, free of arrays and their reference counts."""

    per_sample: float
    per_width: float
    per_row: float
    null_modes: float
    null_power: float
    noise: float


@kernel
def setting_of(problem: Problem, samples: float) -> Setting:
    null_modes = problem.rows - problem.modes
    return Setting(1 / samples, 1 / problem.width, 1 / problem.rows, null_modes, problem.null_power, problem.noise)


@inlined
def _times(z: complex, x: float) -> complex:
    return complex(z.real * x, z.imag * x)  # Numba would make x complex first


@inlined
def _reciprocal(z: complex) -> complex:
    scale = 1 / magnitude(z)
    z = _times(z, scale)
    return _times(z.conjugate(), scale / (z.real * z.real + z.imag * z.imag))


@inlined
def pair_errors(setting: Setting, left: Node, right: Node, sums: PairSums) -> tuple[complex, ...]:
    """Return bias, variance and train error. For real nodes every term is positive, so nothing cancels."""
    per_sample, per_width, per_row = setting.per_sample, setting.per_width, setting.per_row
    bias = sums.power_s_s + setting.null_power
    unlearned, spread = 1 + 0j, sums.f_f
    if per_row > 0:
        both_free = left.free_rows * right.free_rows
        bias *= _reciprocal(both_free)
        unlearned = _times(setting.null_modes + sums.s_s, per_row)
        # The rows times the covariance of f and f', taken from whichever of f and s is small.
        both_learned = _times(left.df * right.df, per_row)
        if magnitude(both_learned) * per_row < magnitude(both_free):
            spread -= both_learned
        else:
            spread = _times(unlearned - both_free, 1 / per_row)
    source = _times(bias, per_sample - per_row) + setting.noise * per_sample
    variance = left.free_width * spread * source
    if per_width > 0:
        variance += _times(sums.f_s * (left.free_rows * right.df * source + sums.power_s_f), per_width)
    variance *= _reciprocal(stiffness(per_sample, per_width, left, right.free_samples, unlearned, sums.f_s))
    return bias, variance, left.free_samples * right.free_samples * (bias + variance + setting.noise)


@summing_kernel
def real_pair_sums(table: np.ndarray, kappa: float) -> PairSums:
    """Return the sums for κ' = κ > 0."""
    f_f = f_s = s_s = power_s_s = power_s_f = 0.0
    for i in range(table.shape[1]):
        f, s = table[EIGENVALUE, i] / (table[EIGENVALUE, i] + kappa), kappa / (table[EIGENVALUE, i] + kappa)
        f_f += table[COUNT, i] * f * f
        f_s += table[COUNT, i] * f * s
        s_s += table[COUNT, i] * s * s
        power_s_s += table[POWER, i] * s * s
        power_s_f += table[POWER, i] * s * f
    return PairSums(complex(f_f), complex(f_s), complex(s_s), complex(power_s_s), complex(power_s_f))


@summing_kernel
def _single_sums(table: np.ndarray, nodes: np.ndarray, center: float) -> np.ndarray:
    """For each node and each weight w of `PairSums`, return Σ w (κ − center)/((η+κ)(η+center)) and Σ w/(η+κ)²."""
    modes = table.shape[1]
    weights, factors = np.empty((_SUMS, modes)), np.empty((4, modes))
    centered = np.empty(modes)
    for i in range(modes):
        eta, count, power = table[EIGENVALUE, i], table[COUNT, i], table[POWER, i]
        weights[1, i], weights[2, i], weights[3, i], weights[4, i] = count * eta, count, power, power * eta
        weights[0, i] = weights[1, i] * eta
        centered[i] = 1 / (eta + center)
    sums = np.empty((len(nodes), 2, _SUMS), dtype=np.complex128)
    for j in range(len(nodes)):
        kappa = nodes[j, KAPPA]
        for i in range(modes):
            shifted = table[EIGENVALUE, i] + kappa.real
            norm = 1 / (shifted**2 + kappa.imag**2)
            re, im = shifted * norm, -kappa.imag * norm
            factors[0, i], factors[1, i] = re * centered[i], im * centered[i]
            factors[2, i], factors[3, i] = re * re - im * im, 2 * re * im
        for w in range(_SUMS):
            mixed_re = mixed_im = square_re = square_im = 0.0
            for i in range(modes):
                mixed_re += weights[w, i] * factors[0, i]
                mixed_im += weights[w, i] * factors[1, i]
                square_re += weights[w, i] * factors[2, i]
                square_im += weights[w, i] * factors[3, i]
            sums[j, 0, w] = complex(mixed_re, mixed_im) * (kappa - center)
            sums[j, 1, w] = complex(square_re, square_im)
    return sums


@kernel
def fill_pair_errors(problem: Problem, left: np.ndarray, right: np.ndarray, alone: bool, out: np.ndarray) -> None:
    """Fill ``out[error, mirrored, j, k]`` for left node j and right node k, or its conjugate if mirrored.

    A sum over modes at two nodes is a divided difference of single sums, so a pair costs O(1). Centering
    them on the left contour, which must be the earlier one, keeps the digits where κ hardly matters.
    If the two contours are one (`alone`), only k <= j is filled.
    """
    setting, center = setting_of(problem, problem.samples), left[0, KAPPA].real
    left_sums = _single_sums(problem.table, left, center)
    right_sums = left_sums if alone else _single_sums(problem.table, right, center)
    for mirrored in range(2):
        others = right.conjugate() if mirrored else right
        other_sums = right_sums.conjugate() if mirrored else right_sums
        for j in range(len(left)):
            node, own = node_at(left, j), left_sums[j]
            reach = 1e-12 * ((node.kappa.real - center) ** 2 + node.kappa.imag**2) + 1e-290
            for k in range(j + 1 if alone else len(right)):
                other = node_at(others, k)
                gap = node.kappa - other.kappa
                distance = gap.real**2 + gap.imag**2
                # Where the two κ coincide, the divided difference is the mean of the two derivatives.
                row, sign = (0, -1.0) if distance > reach else (1, 1.0)
                factor = _times(gap.conjugate(), 1 / distance) if distance > reach else 0.5 + 0j
                both = node.kappa * other.kappa * factor
                sums = PairSums(
                    (own[row, 0] + _times(other_sums[k, row, 0], sign)) * factor,
                    (own[row, 1] + _times(other_sums[k, row, 1], sign)) * factor * other.kappa,
                    (own[row, 2] + _times(other_sums[k, row, 2], sign)) * both,
                    (own[row, 3] + _times(other_sums[k, row, 3], sign)) * both,
                    (own[row, 4] + _times(other_sums[k, row, 4], sign)) * factor * node.kappa,
                )
                bias, variance, train = pair_errors(setting, node, other, sums)
                out[BIAS, mirrored, j, k], out[VARIANCE, mirrored, j, k] = bias, variance
                out[TRAIN, mirrored, j, k] = train
