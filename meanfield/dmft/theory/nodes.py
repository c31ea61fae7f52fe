"""The self-consistent κ at each Laplace node z.

With ρ = z + ridge, df = Σ η/(η + κ), P samples, width n and M rows, κ solves

    ρ = κ (1 − df/P)(1 − df/n) / (1 − df/M),        Im κ · Im ρ > 0.

The three brackets are called the free shares of the samples, the width and the rows.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ...errors import ConvergenceError
from ...numerics.jit import kernel, summing_kernel
from ...numerics.laplace import HYPERBOLA, NODES, SETTLED
from ...numerics.roots import bisect, bracketed_newton, magnitude, newton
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
_PASSES_AT_ONCE = 20_000_000


class Sizes(NamedTuple):
    """The part of a `Problem` that κ depends on."""

    table: np.ndarray
    samples: float
    width: float
    rows: float


def sizes_of(problem: Problem) -> Sizes:
    return Sizes(problem.table, problem.samples, problem.width, problem.rows)


def contour_nodes(problem: Problem, starts: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Solve every node of every contour; the shape is (contours, nodes, fields)."""
    nodes = np.empty((len(starts), NODES + 1, len(Node._fields)), dtype=complex)
    # Stands in for ρ = 0. When every row is trained on, errors are ratios of two terms of order ρ².
    rest = max(problem.ridge, 1e-120 if problem.samples == problem.rows else 1e-230)
    _fill_contours(sizes_of(problem), starts, shifts, problem.ridge, rest, nodes)
    return checked(nodes)


def real_nodes(problem: Problem, samples: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """Solve one node with ρ > 0 for each sample count; the shape is (counts, fields)."""
    nodes = np.empty((len(samples), len(Node._fields)), dtype=complex)
    _fill_real(sizes_of(problem), samples, rho, nodes)
    return checked(nodes)


def path_nodes(problem: Problem, start: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """Continue the solved node `start` through ρ in the upper half-plane. Nodes from a failure on are NaN."""
    nodes = np.empty((len(rho), len(Node._fields)), dtype=complex)
    at_once = 1 + _PASSES_AT_ONCE // (problem.table.shape[1] + 100)
    for first in range(0, len(rho), at_once):
        last = nodes[first - 1] if first else start
        _fill_path(sizes_of(problem), last[RHO], last[KAPPA], rho[first:][:at_once], nodes[first:][:at_once])
    return nodes


def upper_edge(problem: Problem) -> float:
    """Return the largest curvature of the loss without ridge. The table must be resolved at its top."""
    return -_ascend_to(sizes_of(problem), math.inf).rho.real


def df_above_edge(problem: Problem, rho: float) -> float:
    """Return df at a real ρ below −`upper_edge`."""
    return _ascend_to(sizes_of(problem), rho).df.real


def spectral_gap(problem: Problem) -> float:
    """Return a close lower bound on the slowest rate at which the mean errors relax."""
    if min(problem.samples, problem.width, problem.modes) == math.inf:
        return problem.ridge
    return problem.ridge + (1 - 1e-4) * max(0.0, _lower_edge(sizes_of(problem)))


def checked(nodes: np.ndarray) -> np.ndarray:
    """Return nodes if every one was solved."""
    if not np.isfinite(nodes[..., :KAPPA_SLOPE]).all():
        raise ConvergenceError("the self-consistent equation for κ could not be solved at every Laplace node")
    return nodes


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
def _degrees_of_freedom(table: np.ndarray, kappa: complex) -> tuple[float, complex, complex]:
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
def _free_share(size: float, whole: float, rest: complex) -> complex:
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
    whole, rest, slope = _degrees_of_freedom(sizes.table, kappa)
    tight = min(sizes.samples, sizes.width)
    free_rows, ratio = _free_share(sizes.rows, whole, rest), rho / kappa
    share, _, root = _shares_from_product(sizes, ratio * free_rows)
    derivative = slope * (1 / tight) + ratio * (free_rows - slope * (1 / sizes.rows)) / root
    return _free_share(tight, whole, rest) - share, derivative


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
def _with_slope(sizes: Sizes, node: Node, slope: complex) -> Node:
    unlearned = node.free_rows - slope * (1 / sizes.rows)
    stiff = stiffness(1 / sizes.samples, 1 / sizes.width, node, node.free_samples, unlearned, slope)
    kappa_slope = node.free_rows * node.free_rows / stiff if stiff != 0 else complex(math.inf)
    return Node(node.rho, node.kappa, node.df, node.free_samples, node.free_width, node.free_rows, kappa_slope)


@kernel
def _solve_from(sizes: Sizes, rho: complex, guess: complex) -> Node:
    kappa = newton(_newton_step, guess, (sizes, rho), 1e-13, 1e-6, 12)
    whole, rest, slope = _degrees_of_freedom(sizes.table, kappa)
    free_rows = _free_share(sizes.rows, whole, rest)
    tight, loose, _ = _shares_from_product(sizes, rho / kappa * free_rows)
    free_samples, free_width = (tight, loose) if sizes.samples <= sizes.width else (loose, tight)
    return _with_slope(sizes, Node(rho, kappa, whole + rest, free_samples, free_width, free_rows, 0j), slope)


@kernel
def _solve_real(sizes: Sizes, rho: float) -> Node:
    table, trace, guess = sizes.table, 0.0, rho
    for i in range(table.shape[1] - 1, -1, -1):
        trace += table[COUNT, i] * table[EIGENVALUE, i]
        if table[RANK, i] > min(sizes.samples, sizes.width):
            guess = rho + table[EIGENVALUE, i]
    low, high = math.log(0.5 * rho), math.log(2 * (rho + trace / sizes.samples + trace / sizes.width))
    log_kappa = bracketed_newton(_residual_in_log, math.log(guess), low, high, (sizes, rho), 1e-8)
    return _solve_from(sizes, complex(rho), complex(math.exp(log_kappa)))


@kernel
def _node_on_branch(sizes: Sizes, kappa: float) -> Node:
    """Return the node with this real κ. Its ρ is NaN if κ lies past an edge of the spectrum."""
    whole, rest, slope = _degrees_of_freedom(sizes.table, complex(kappa))
    free_samples, free_width = _free_share(sizes.samples, whole, rest), _free_share(sizes.width, whole, rest)
    free_rows = _free_share(sizes.rows, whole, rest)
    rho = kappa * free_samples.real * free_width.real / free_rows.real
    node = _with_slope(
        sizes,
        Node(complex(rho), complex(kappa), whole + rest, free_samples, free_width, free_rows, 0j),
        slope,
    )
    population_slope = slope.real * free_rows.real / (free_rows.real - slope.real / sizes.rows)
    physical = (
        0 < node.kappa_slope.real < math.inf
        and free_samples.real + population_slope / sizes.samples > 0
        and (free_rows.real > 0 or sizes.table[RANK, -1] == sizes.rows)
    )
    return node if physical else Node(complex(math.nan), 0j, 0j, 0j, 0j, 0j, 0j)


@kernel
def _is_above(kappa: float, args: tuple[Sizes, float]) -> bool:
    return _node_on_branch(args[0], kappa).rho.real >= args[1]


@kernel
def _descend_to(sizes: Sizes, rho: float) -> Node:
    """Return a real node near ρ ≤ 0, or near the lower edge of the spectrum if that comes first."""
    smallest = sizes.table[EIGENVALUE, -1]
    start = _solve_real(sizes, 1e-6 * smallest).kappa.real
    return _node_on_branch(sizes, bisect(_is_above, start, -smallest, (sizes, rho), 30))


@kernel
def _lower_edge(sizes: Sizes) -> float:
    edge = -_descend_to(sizes, -math.inf).rho.real
    return edge if edge > 0 else 0.0


@kernel
def _is_beyond(log_distance: float, args: tuple[Sizes, float]) -> bool:
    return _node_on_branch(args[0], -1 - math.exp(log_distance)).rho.real <= args[1]


@kernel
def _ascend_to(sizes: Sizes, rho: float) -> Node:
    """Return the real node at ρ below all −η, or at the upper edge of the spectrum if that comes first."""
    return _node_on_branch(sizes, -1 - math.exp(bisect(_is_beyond, 200.0, -35.0, (sizes, rho), 58)))


@kernel
def _follow(sizes: Sizes, node: Node, rho: complex) -> Node:
    """Continue a solution to a ρ in the upper half-plane, in shorter steps wherever Newton strays."""
    share = 1.0
    for _ in range(200):
        target = rho if share >= 1 else node.rho + share * (rho - node.rho)
        reached = _solve_from(sizes, target, node.kappa + node.kappa_slope * (target - node.rho))
        if not reached.kappa.imag > 0:
            share /= 2
        elif share >= 1:
            return reached
        else:
            node, share = reached, 2 * share
    return Node(complex(math.nan), 0j, 0j, 0j, 0j, 0j, 0j)


@kernel
def _store(node: Node, row: np.ndarray) -> None:
    for field in range(len(row)):
        row[field] = node[field]


@kernel
def node_at(nodes: np.ndarray, j: int) -> Node:
    return Node(nodes[j, 0], nodes[j, 1], nodes[j, 2], nodes[j, 3], nodes[j, 4], nodes[j, 5], nodes[j, 6])


@kernel
def _fill_contours(
    sizes: Sizes, starts: np.ndarray, shifts: np.ndarray, ridge: float, rest: float, nodes: np.ndarray
) -> None:
    for c in range(len(starts)):
        offset = ridge - shifts[c]
        vertex = HYPERBOLA[0].real / starts[c] + offset
        # A node without weight may hold any valid solution: the last one if unshifted, the others if settled.
        node = _solve_real(sizes, rest if shifts[c] > 0 else vertex)
        for j in range(NODES + 1):
            _store(node, nodes[c, j])
        if shifts[c] * starts[c] > SETTLED:
            continue
        if shifts[c] > 0:
            node = _solve_real(sizes, vertex) if vertex > 0 else _descend_to(sizes, vertex)
        for j in range(NODES):
            node = _follow(sizes, node, HYPERBOLA[j] * (1 / starts[c]) + offset)
            _store(node, nodes[c, j])


@kernel
def _fill_path(sizes: Sizes, start_rho: complex, start_kappa: complex, rho: np.ndarray, nodes: np.ndarray) -> None:
    node = _solve_from(sizes, start_rho, start_kappa)
    for j in range(len(rho)):
        if not math.isnan(node.rho.real):
            guess = node.kappa + node.kappa_slope * (rho[j] - node.rho)
            node = _follow(sizes, node, rho[j])
            # Newton's tolerance grows with its travel, and an FFT magnifies what is left.
            if magnitude(node.kappa - guess) > 1e-4 * magnitude(node.kappa):
                node = _solve_from(sizes, rho[j], node.kappa)
        _store(node, nodes[j])


@kernel
def _fill_real(sizes: Sizes, samples: np.ndarray, rho: np.ndarray, nodes: np.ndarray) -> None:
    for i in range(len(samples)):
        _store(_solve_real(Sizes(sizes.table, samples[i], sizes.width, sizes.rows), rho[i]), nodes[i])
