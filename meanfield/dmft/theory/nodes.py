"""Solving for κ at many nodes: along contours, along any path, and at real ρ."""

import math

import numpy as np

from ...errors import ConvergenceError
from ...numerics.jit import kernel
from ...numerics.laplace import HYPERBOLA, NODES, SETTLED
from ...numerics.roots import magnitude
from ...numerics.slices import blocks
from .edges import descend_to
from .kappa import KAPPA, KAPPA_SLOPE, RHO, Node, Sizes, sizes_of, solve_from, solve_real, store
from .problem import Problem

_PASSES_AT_ONCE = 20_000_000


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
    for part in blocks(len(rho), _PASSES_AT_ONCE / (problem.table.shape[1] + 100)):
        last = nodes[part.start - 1] if part.start else start
        _fill_path(sizes_of(problem), last[RHO], last[KAPPA], rho[part], nodes[part])
    return nodes


def checked(nodes: np.ndarray) -> np.ndarray:
    """Return nodes if every one was solved."""
    if not np.isfinite(nodes[..., :KAPPA_SLOPE]).all():
        raise ConvergenceError("the self-consistent equation for κ could not be solved at every Laplace node")
    return nodes


@kernel
def _follow(sizes: Sizes, node: Node, rho: complex) -> Node:
    """Continue a solution to a ρ in the upper half-plane, in shorter steps wherever Newton strays."""
    share = 1.0
    for _ in range(200):
        target = rho if share >= 1 else node.rho + share * (rho - node.rho)
        reached = solve_from(sizes, target, node.kappa + node.kappa_slope * (target - node.rho))
        if not reached.kappa.imag > 0:
            share /= 2
        elif share >= 1:
            return reached
        else:
            node, share = reached, 2 * share
    return Node(complex(math.nan), 0j, 0j, 0j, 0j, 0j, 0j)


@kernel
def _fill_contours(
    sizes: Sizes, starts: np.ndarray, shifts: np.ndarray, ridge: float, rest: float, nodes: np.ndarray
) -> None:
    for c in range(len(starts)):
        offset = ridge - shifts[c]
        vertex = HYPERBOLA[0].real / starts[c] + offset
        # A node without weight may hold any valid solution: the last one if unshifted, the others if settled.
        node = solve_real(sizes, rest if shifts[c] > 0 else vertex)
        for j in range(NODES + 1):
            store(node, nodes[c, j])
        if shifts[c] * starts[c] > SETTLED:
            continue
        if shifts[c] > 0:
            node = solve_real(sizes, vertex) if vertex > 0 else descend_to(sizes, vertex)
        for j in range(NODES):
            node = _follow(sizes, node, HYPERBOLA[j] * (1 / starts[c]) + offset)
            store(node, nodes[c, j])


@kernel
def _fill_path(sizes: Sizes, start_rho: complex, start_kappa: complex, rho: np.ndarray, nodes: np.ndarray) -> None:
    node = solve_from(sizes, start_rho, start_kappa)
    for j in range(len(rho)):
        if not math.isnan(node.rho.real):
            guess = node.kappa + node.kappa_slope * (rho[j] - node.rho)
            node = _follow(sizes, node, rho[j])
            # Newton's tolerance grows with its travel, and an FFT magnifies what is left.
            if magnitude(node.kappa - guess) > 1e-4 * magnitude(node.kappa):
                node = solve_from(sizes, rho[j], node.kappa)
        store(node, nodes[j])


@kernel
def _fill_real(sizes: Sizes, samples: np.ndarray, rho: np.ndarray, nodes: np.ndarray) -> None:
    for i in range(len(samples)):
        store(solve_real(Sizes(sizes.table, samples[i], sizes.width, sizes.rows), rho[i]), nodes[i])
