"""The self-consistent κ at one Laplace node z.

With ρ = z + ridge, df = Σ η/(η + κ), P samples, width n and M rows, κ solves

    ρ = κ (1 − df/P)(1 − df/n) / (1 − df/M),        Im κ · Im ρ > 0.

The three brackets are called the free shares of the samples, the width and the rows.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import kernel, summing_kernel
from ...numerics.roots import bracketed_newton, newton
from .modes import COUNT, EIGENVALUE, RANK
from .problem import Problem


class Node(NamedTuple):
    """The solution at one node. An array of nodes has these fields along its last axis."""

    rho: complex
    kappa: complex
    df: complex
    free_samples: complex
    free_width: complex
    free_rows: complex
    kappa_slope: complex
    """dκ/dρ."""


RHO, KAPPA, DF, FREE_SAMPLES, FREE_WIDTH, FREE_ROWS, KAPPA_SLOPE = range(len(Node._fields))


class Sizes(NamedTuple):
    """The part of a `Problem` that κ depends on."""

    table: np.ndarray
    samples: float
    width: float
    rows: float


def sizes_of(problem: Problem) -> Sizes:
    return Sizes(problem.table, problem.samples, problem.width, problem.rows)


@kernel
def store(node: Node, row: np.ndarray) -> None:
    for field in range(len(row)):
        row[field] = node[field]


@kernel
def node_at(nodes: np.ndarray, j: int) -> Node:
    return Node(nodes[j, 0], nodes[j, 1], nodes[j, 2], nodes[j, 3], nodes[j, 4], nodes[j, 5], nodes[j, 6])


@summing_kernel
def _sum_modes(eigenvalues: np.ndarray, counts: np.ndarray, kappa: complex, size: float) -> tuple[complex, ...]:
    """Return Σ κ/(η+κ), Σ η/(η+κ) and Σ ηκ/(η+κ)² over some modes, scaled by `size` against overflow."""
    scale = 1 / size
    shift, height = kappa.real * scale, kappa.imag * scale
    plain_re = plain_im = linear_re = linear_im = square_re = square_im = 0.0
    for i in range(len(eigenvalues)):
        x = eigenvalues[i] * scale
        norm = 1 / ((x + shift) ** 2 + height**2)
        re, im = (x + shift) * norm, -height * norm
        plain_re += counts[i] * re
        plain_im += counts[i] * im
        learned_re, learned_im = counts[i] * x * re, counts[i] * x * im
        linear_re += learned_re
        linear_im += learned_im
        square_re += learned_re * re - learned_im * im
        square_im += learned_re * im + learned_im * re
    unit = complex(shift, height)
    return (
        unit * complex(plain_re, plain_im),
        complex(linear_re, linear_im),
        unit * complex(square_re, square_im),
    )


@kernel
def degrees_of_freedom(table: np.ndarray, kappa: complex) -> tuple[float, complex, complex]:
    """Return df as (whole, rest), and −κ d(df)/dκ.

    `whole` counts the modes above |κ| exactly, so that size − df keeps its digits when the two are close.
    """
    size = max(abs(kappa.real), abs(kappa.imag), 1e-300)
    split, end = 0, table.shape[1]
    while split < end:
        middle = (split + end) // 2
        split, end = (middle + 1, end) if table[EIGENVALUE, middle] > size else (split, middle)
    missing, _, large_slope = _sum_modes(table[EIGENVALUE, :split], table[COUNT, :split], kappa, size)
    _, learned, small_slope = _sum_modes(table[EIGENVALUE, split:], table[COUNT, split:], kappa, size)
    return table[RANK, split - 1] if split else 0.0, learned - missing, large_slope + small_slope


@kernel
def free_share(size: float, whole: float, rest: complex) -> complex:
    return (size - whole - rest) * (1 / size) if size < math.inf else 1 + 0j


@kernel
def _shares_from_product(sizes: Sizes, product: complex) -> tuple[complex, complex, complex]:
    """Split a product of the free shares of samples and width: the tighter, the looser, and d(product)/d(tighter).

    This picks the physical root of the quadratic, and stays accurate where the shares vanish.
    """
    tight, loose = min(sizes.samples, sizes.width), max(sizes.samples, sizes.width)
    if loose == math.inf:
        return product, 1 + 0j, 1 + 0j
    margin = (loose - tight) / loose
    root = cmath.sqrt(margin**2 + 4 * tight / loose * product)
    return 2 * product / (margin + root), 0.5 * (margin + root), root


@kernel
def _residual(sizes: Sizes, rho: complex, kappa: complex) -> tuple[complex, complex]:
    """Return the tighter free share by its sum minus the same by ρ, and the derivative in log κ."""
    whole, rest, slope = degrees_of_freedom(sizes.table, kappa)
    tight = min(sizes.samples, sizes.width)
    free_rows, ratio = free_share(sizes.rows, whole, rest), rho / kappa
    share, _, root = _shares_from_product(sizes, ratio * free_rows)
    derivative = slope * (1 / tight) + ratio * (free_rows - slope * (1 / sizes.rows)) / root
    return free_share(tight, whole, rest) - share, derivative


@kernel
def _newton_step(kappa: complex, args: tuple[Sizes, complex]) -> complex:
    value, derivative = _residual(args[0], args[1], kappa)
    step = value + derivative  # Newton on κ · value, which is linear at large κ
    return -kappa * (value / step) if step != 0 else complex(math.nan)


@kernel
def _residual_in_log(log_kappa: float, args: tuple[Sizes, float]) -> tuple[float, float]:
    value, derivative = _residual(args[0], complex(args[1]), complex(math.exp(log_kappa)))
    return value.real, derivative.real


@kernel
def stiffness(
    per_sample: float,
    per_width: float,
    left: Node,
    other_free_samples: complex,
    unlearned: complex,
    mixed: complex,
) -> complex:
    """Return (ρ − ρ')/(κ − κ') times the free rows of both nodes. Without width and rows it is 1 − γ.

    `mixed` is Σ ηκ'/((η+κ)(η+κ')), and `unlearned` the mean of κκ'/((η+κ)(η+κ')) over all rows.
    """
    coupling = left.free_width * per_sample + other_free_samples * per_width
    return unlearned * left.free_samples * left.free_width + left.free_rows * mixed * coupling


@kernel
def with_slope(sizes: Sizes, node: Node, slope: complex) -> Node:
    unlearned = node.free_rows - slope * (1 / sizes.rows)
    stiff = stiffness(1 / sizes.samples, 1 / sizes.width, node, node.free_samples, unlearned, slope)
    kappa_slope = node.free_rows * node.free_rows / stiff if stiff != 0 else complex(math.inf)
    return Node(node.rho, node.kappa, node.df, node.free_samples, node.free_width, node.free_rows, kappa_slope)


@kernel
def solve_from(sizes: Sizes, rho: complex, guess: complex) -> Node:
    kappa = newton(_newton_step, guess, (sizes, rho), 1e-13, 1e-6, 12)
    whole, rest, slope = degrees_of_freedom(sizes.table, kappa)
    free_rows = free_share(sizes.rows, whole, rest)
    tight, loose, _ = _shares_from_product(sizes, rho / kappa * free_rows)
    free_samples, free_width = (tight, loose) if sizes.samples <= sizes.width else (loose, tight)
    return with_slope(sizes, Node(rho, kappa, whole + rest, free_samples, free_width, free_rows, 0j), slope)


@kernel
def solve_real(sizes: Sizes, rho: float) -> Node:
    table, trace, guess = sizes.table, 0.0, rho
    for i in range(table.shape[1] - 1, -1, -1):
        trace += table[COUNT, i] * table[EIGENVALUE, i]
        if table[RANK, i] > min(sizes.samples, sizes.width):
            guess = rho + table[EIGENVALUE, i]
    low, high = math.log(0.5 * rho), math.log(2 * (rho + trace / sizes.samples + trace / sizes.width))
    log_kappa = bracketed_newton(_residual_in_log, math.log(guess), low, high, (sizes, rho), 1e-8)
    return solve_from(sizes, complex(rho), complex(math.exp(log_kappa)))
