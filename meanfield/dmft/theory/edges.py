"""The edges of the loss's spectrum, where the real solutions for κ end."""

import math

from ...numerics.jit import kernel
from ...numerics.roots import bisect
from .kappa import Node, Sizes, degrees_of_freedom, free_share, sizes_of, solve_real, with_slope
from .modes import EIGENVALUE, RANK
from .problem import Problem


def upper_edge(problem: Problem) -> float:
    """Return the largest curvature of the loss without ridge. The table must be resolved at its top."""
    return -_ascend_to(sizes_of(problem), math.inf)[0]


def df_above_edge(problem: Problem, rho: float) -> float:
    """Return df at a real ρ below −`upper_edge`."""
    return _ascend_to(sizes_of(problem), rho)[1]


def spectral_gap(problem: Problem) -> float:
    """Return a close lower bound on the slowest rate at which the mean errors relax."""
    if min(problem.samples, problem.width, problem.modes) == math.inf:
        return problem.ridge
    return problem.ridge + (1 - 1e-4) * max(0.0, _lower_edge(sizes_of(problem)))


@kernel
def _node_on_branch(sizes: Sizes, kappa: float) -> Node:
    """Return the node with this real κ. Its ρ is NaN if κ lies past an edge of the spectrum."""
    whole, rest, slope = degrees_of_freedom(sizes.table, complex(kappa))
    free_samples, free_width = free_share(sizes.samples, whole, rest), free_share(sizes.width, whole, rest)
    free_rows = free_share(sizes.rows, whole, rest)
    rho = kappa * free_samples.real * free_width.real / free_rows.real
    node = with_slope(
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
def descend_to(sizes: Sizes, rho: float) -> Node:
    """Return a real node near ρ ≤ 0, or near the lower edge of the spectrum if that comes first."""
    smallest = sizes.table[EIGENVALUE, -1]
    start = solve_real(sizes, 1e-6 * smallest).kappa.real
    return _node_on_branch(sizes, bisect(_is_above, start, -smallest, (sizes, rho), 30))


@kernel
def _lower_edge(sizes: Sizes) -> float:
    edge = -descend_to(sizes, -math.inf).rho.real
    return edge if edge > 0 else 0.0


@kernel
def _is_beyond(log_distance: float, args: tuple[Sizes, float]) -> bool:
    return _node_on_branch(args[0], -1 - math.exp(log_distance)).rho.real <= args[1]


@kernel
def _ascend_to(sizes: Sizes, rho: float) -> tuple[float, float]:
    """Return ρ and df at a ρ below all −η, or at the upper edge of the spectrum if that comes first."""
    node = _node_on_branch(sizes, -1 - math.exp(bisect(_is_beyond, 200.0, -35.0, (sizes, rho), 58)))
    return node.rho.real, node.df.real
