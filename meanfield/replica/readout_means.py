"""Means over uniform or Gaussian readouts, for units whose state jumps."""

import math
from typing import Any

import numpy as np

from ..numerics.jit import kernel
from ..numerics.roots import bracketed_newton
from ..numerics.rules import legendre_rule
from .jumps import (
    ENTRY,
    EXIT,
    JUMP_LEVEL,
    Population,
    level_and_rise,
    level_at,
    level_excess,
    lowest_level,
    monotone_arcs,
    reach,
)

POINTS, WEIGHTS = legendre_rule(10)
# Rows of a quadrature.
PLACE, LEVEL, PROBABILITY = range(3)
MOST_NODES = 2000


@kernel
def tails(is_uniform: bool, level: float) -> tuple[float, float, float, float]:
    """Return E v² below the level and above it, the probability above it, and the slope of the first in ln level."""
    if is_uniform:
        x = min(math.sqrt(level / 3), 1.0)
        return x**3, 1 - x**3, 1 - x, 1.5 * x**3
    x = math.sqrt(level / 2)
    chance, density = math.erfc(x), 2 * x * math.exp(-x * x) / math.sqrt(math.pi)
    below = 1 - chance - density
    if x < 0.3:  # that difference cancels
        series = 1.0
        for n in range(10, 1, -1):
            series = 1 + series * level / (2 * n + 1)
        below = density * series * level / 3
    return below, chance + density, chance, density * x * x


@kernel
def _add_node(is_uniform: bool, nodes: np.ndarray, count: int, w: float, level: float, length: float) -> int:
    density = 1 / math.sqrt(3) if is_uniform else math.sqrt(2 / math.pi) * math.exp(-level / 2)
    nodes[PLACE, count], nodes[LEVEL, count], nodes[PROBABILITY, count] = w, level, length * density
    return count + 1


@kernel
def quadrature(fields: Any, population: Population) -> np.ndarray:
    """Return w, v² and the probability at nodes that average over the readouts. The first stands for all with w = 0.

    Panels are laid in w, so that a steep rise of the state costs nothing, or in |v| where V is nearly linear in w.
    """
    arcs, nodes, uniform = monotone_arcs(fields, population), np.zeros((3, MOST_NODES)), population.is_uniform
    highest = 3.0 if uniform else 64.0
    level = min(max(lowest_level(fields, arcs), 0.0), highest)
    idle = 1.0 if level == highest else math.sqrt(level / 3) if uniform else math.erf(math.sqrt(level / 2))
    nodes[PROBABILITY, 0] = idle
    nodes[LEVEL, 0] = 1.0 if level == highest else tails(uniform, level)[0] / max(idle, 1e-300)
    count = len(arcs) // len(arcs)  # 1, but not a literal
    for arc in range(len(arcs)):
        top = min(arcs[arc + 1, JUMP_LEVEL], highest) if arc + 1 < len(arcs) else highest
        if top <= level:
            continue
        w = reach(fields, level, arcs[arc, ENTRY], arcs[arc, EXIT], 0.0)
        stop = reach(fields, top, w, arcs[arc, EXIT], w + 3)
        while level < top:
            if count + len(POINTS) > nodes.shape[1] or math.isnan(w + stop):
                nodes[PROBABILITY, 0] = math.nan
                return nodes[:, :count]
            size, rise, step = math.sqrt(level), level_and_rise(fields, w)[1], 2.0
            for _ in range(50 if level == 0 else 1):
                next_level = min((size + step) ** 2, top)
                next_w = reach(fields, next_level, w, stop, w + min((next_level - level) / rise, 0.5))
                is_linear = next_w - w < 0.4 * min(w, 1.0) and abs(level_and_rise(fields, next_w)[1] / rise - 1) < 0.5
                if is_linear:
                    break
                step /= 2
            if is_linear or level == 0 or next_w - w < 1e-9 * w:
                step = math.sqrt(next_level) - size
                for i in range(len(POINTS)):
                    there = (size + step * POINTS[i]) ** 2
                    guess = w + (next_w - w) * (there - level) / (next_level - level)
                    place = bracketed_newton(level_excess, guess, w, next_w, (fields, there), 1e-8) if next_w > w else w
                    count = _add_node(uniform, nodes, count, place, there, step * WEIGHTS[i])
            else:
                width = min(0.8 + 0.1 * max(0.0, min(w - 8, stop - w - 10)), w + 1e-3, next_w - w)
                for _ in range(60):  # keep the root of V far from the panel
                    if level_at(fields, w + width) <= max(4 * level, level * math.exp(width)):
                        break
                    width /= 2
                for i in range(len(POINTS)):
                    there, rise = level_and_rise(fields, w + width * POINTS[i])
                    length = width * WEIGHTS[i] * rise / (2 * math.sqrt(there))
                    count = _add_node(uniform, nodes, count, w + width * POINTS[i], there, length)
                if width < next_w - w:
                    next_w, next_level = w + width, level_at(fields, w + width)
            w, level = next_w, next_level
    return nodes[:, :count]
