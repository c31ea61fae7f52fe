"""Trapezoid rules on a closed loop around a segment [−length, 0] of the real axis."""

import math
from typing import NamedTuple

import numpy as np

NODES_PER_INVERSE_HEIGHT = 7.5


class Loop(NamedTuple):
    """The upper half of a loop, from the right of 0. Re Σ weights f(z) is ∮ f dz/(2πi)."""

    z: np.ndarray
    weights: np.ndarray


def loop_around(length: float, nearest: float, opening: float, height: float) -> Loop:
    """Return a loop that passes 0 at a distance of the order of `nearest`.

    Two angles run from 0 to π/2 along the segment: z = −nearest sinh²(reach sin θ) = −length sin² φ. The loop is
    Im(θ reach/opening + φ/height) = −1. So it leaves 0 as a wedge of half-angle 2 `opening`, which suits
    exponentials, and turns into an ellipse at Im φ = −`height`, which suits oscillations.
    """
    reach = math.asinh(math.sqrt(length / nearest))
    per_theta, per_phi = reach / opening, 1 / height

    def level(rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of both angles and its slope, all measured from the far end to keep their digits."""
        half = np.sin(rest / 2)
        inner = reach * half**2
        phi = 2 * np.arcsin(half * np.sqrt(np.cosh(reach - inner) * np.sinh(inner) / half**2 / math.sinh(reach)))
        slope = reach * np.sin(rest) * np.cosh(reach - 2 * inner) / (math.sinh(reach) * np.sin(phi))
        return per_theta * rest + per_phi * phi, per_theta + per_phi * slope

    count = math.ceil(NODES_PER_INVERSE_HEIGHT * (per_theta + per_phi))
    spacing = math.pi / 2 * (per_theta + per_phi) / count
    targets = (np.arange(count, 0, -1) - 0.5) * spacing
    grid = np.linspace(1e-9, math.pi / 2, 64)
    rest = np.interp(targets, level(grid)[0], grid) + 0j
    for _ in range(30):
        value, slope = level(rest)
        miss = targets + 1j - value
        rest += miss / slope
        if np.abs(miss).max() < 1e-7:
            break
    inner = reach * np.cos(rest)
    speed = nearest * np.sinh(2 * inner) * reach * np.sin(rest) / level(rest)[1]
    return Loop(-nearest * np.sinh(inner) ** 2, 1j * spacing / math.pi * speed)
