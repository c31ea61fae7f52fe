"""Measuring the theory's two assumptions on a teacher and a posterior draw."""

import math

import numpy as np

from .instance import Instance, mean_square
from .overlaps import Matcher

TILTS = np.linspace(-1, 1, 9)
PROJECTIONS = np.array(["draw", "sum", "difference"])
POWERS = np.arange(1, 7)
GAUSSIAN_TEST_SAMPLES = 200_000


def generating_function(instance: Instance, draw: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return E exp(t z) / exp(t²/2) on fresh inputs, for standardized projections z of the two outputs."""
    network, get = instance.network, instance.device.get
    both = [instance.device.put(parameters) for parameters in (instance.teacher, draw)]
    blocks = instance.draw_inputs(GAUSSIAN_TEST_SAMPLES, rng)
    teacher, student = np.hstack([[get(network.outputs(one, [block])) for one in both] for block in blocks])
    ratios = np.ones((len(PROJECTIONS), len(TILTS)))
    for ratio, values in zip(ratios, (student, student + teacher, student - teacher), strict=True):
        if (spread := values.std()) > 1e-5 * math.sqrt(mean_square(teacher)):  # else constant, up to rounding
            scores = (values - values.mean()) / spread
            ratio[:] = [np.exp(tilt * scores - tilt**2 / 2).mean() for tilt in TILTS]
    return {"mgf_ratio": ratios}


def hadamard_powers(matcher: Matcher, draw: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean diagonal of each entrywise power of W W⁰ᵀ/d, and the spectral norm of all else.

    That norm bounds the error of keeping only the diagonal in vᵀ(·)v/k, for any readouts of mean square 1.
    """
    teacher = matcher.teacher[-1]
    overlaps = matcher.match(draw)[-1].weights @ teacher.T / teacher.shape[1]
    diagonal = np.diag(overlaps)
    rest = overlaps - np.diag(diagonal)
    return {
        "hadamard_diagonal": np.array([np.mean(diagonal**power) for power in POWERS]),
        "hadamard_off_diagonal": np.array([np.linalg.norm(rest**power, 2) for power in POWERS]),
    }
