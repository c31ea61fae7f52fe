"""GAMP-RIE: message passing on the quadratic part of one hidden layer, with the rest taken as noise.

The unknown is S = Wᵀ diag(v) W/√(kd), which a sample sees as Φ(S) = (xᵀSx − tr S)/√d with the gain μ₂/2.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ... import hciz
from ...errors import ConvergenceError
from ...models.readouts import MOST_ATOMS, Atoms
from .instance import Instance, mean_square
from .overlaps import matrix_overlap, quadratic_form
from .plan import Plan

_SHORTEST_STEP, _LONGEST_STEP = 0.02, 0.8
_TOLERANCE = 1e-4
"""On the squared change of the estimate in one pass, over its squared error."""
_LEAST_NOISE, _LEAST_ERROR = 1e-12, 1e-7


def message_passing(instance: Instance, plan: Plan, rng: np.random.Generator) -> dict[str, Any]:
    """Return the errors of the fixed point."""
    design, refit = instance.design, plan.options.get("refit", True)
    sensing = _Sensing(instance, refit)
    (layer,), (dim, width) = design.layers, design.sizes
    gain = layer.quadratic / 2
    noise = max(design.noise + 1 - layer.linear**2 - 2 * gain**2, _LEAST_NOISE)
    estimate, passes = math.sqrt(width / dim) * design.readouts.mean() * np.eye(dim), 0
    affine = sensing.fit_affine(instance.labels, noise + 2 * gain**2)
    if abs(gain) > 1e-10:
        estimate, affine, passes = _iterate(sensing, estimate, None if refit else affine, gain, noise, plan.steps)
    outputs = (
        sensing.affine(affine, blocks) + gain * sensing.measure(estimate, blocks)
        for blocks in (instance.inputs, instance.test_inputs)
    )
    teacher = instance.teacher.reshape(width, dim) * np.sqrt(design.spectrum)
    distance = dim * mean_square(estimate * design.spectrum - quadratic_form(teacher, design.readouts))
    return instance.errors(*outputs) | {"R2": matrix_overlap(design, distance), "passes": passes}


class _Sensing:
    """The constant, linear and quadratic measurements of a sample. No array of n × d × d entries is formed."""

    def __init__(self, instance: Instance, has_constant: bool) -> None:
        self.instance, self.device, self.dim = instance, instance.device, instance.design.sizes[0]
        self.gram = sum(self.device.get(block @ block.T) for block in instance.inputs)
        totals = self._correlate(np.ones(instance.samples))
        # The prior variances: the constant is O(1/√d), as the norms of the units fluctuate.
        self.roots = np.r_[has_constant, np.full(self.dim, abs(instance.design.layers[0].linear))] / math.sqrt(self.dim)
        moments = np.vstack([totals, np.column_stack([totals[1:], self.gram])])
        eigenvalues, vectors = np.linalg.eigh(self.roots[:, None] * moments * self.roots)
        seen = eigenvalues > 10 * np.finfo(instance.design.dtype).eps * eigenvalues[-1]
        self.eigenvalues, self.vectors = eigenvalues[seen], vectors[:, seen]

    def fit_affine(self, targets: np.ndarray, noise: float) -> np.ndarray:
        """Return the posterior mean of the constant and the linear coefficients."""
        parts = (self.roots * self._correlate(targets)) @ self.vectors / (self.eigenvalues + noise)
        return self.roots * (self.vectors @ parts)

    def affine(self, coefficients: np.ndarray, blocks: Sequence[Any]) -> np.ndarray:
        slopes = self.device.put(coefficients[1:])
        return coefficients[0] + self.device.get(self.device.xp.concat([slopes @ block for block in blocks]))

    def measure(self, matrix: np.ndarray, blocks: Sequence[Any]) -> np.ndarray:
        """Return Φ. Three panels of the upper triangle save a third of the work."""
        xp, upper = self.device.xp, self.device.put(np.triu(matrix) + np.triu(matrix, 1))
        panels = list(pairwise(np.unique(np.linspace(0, self.dim, 4).astype(int)).tolist()))
        forms = [sum(xp.einsum("ij,ij->j", upper[a:b, a:] @ x[a:], x[a:b]) for a, b in panels) for x in blocks]
        return (self.device.get(xp.concat(forms)) - np.trace(matrix)) / math.sqrt(self.dim)

    def adjoint(self, scores: np.ndarray) -> np.ndarray:
        """Return Σ s (x xᵀ − 1)/√d. Lifting the scores above 0 makes it a symmetric product, at half the cost."""
        lift = -scores.min()
        roots = self.instance.split(np.sqrt(scores + lift))
        scaled = (block * part for block, part in zip(self.instance.inputs, roots, strict=True))
        total = sum(self.device.get(block @ block.T) for block in scaled) - lift * self.gram
        return ((total + total.T) / 2 - scores.sum() * np.eye(self.dim)) / math.sqrt(self.dim)

    def _correlate(self, targets: np.ndarray) -> np.ndarray:
        pairs = zip(self.instance.inputs, self.instance.split(targets), strict=True)
        return np.r_[targets.sum(), sum(self.device.get(block @ part) for block, part in pairs)]


def _iterate(
    sensing: _Sensing, estimate: np.ndarray, held: np.ndarray | None, gain: float, noise: float, most_passes: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return S, the affine part and the number of passes. Unless it is `held`, each pass refits the affine part."""
    instance = sensing.instance
    (dim, width), readouts = instance.design.sizes, instance.design.readouts
    law = Atoms(readouts[np.linspace(0, width - 1, min(width, MOST_ATOMS)).round().astype(int)])
    error, reaction, step, change = 1.0, np.zeros(instance.samples), _LONGEST_STEP, np.zeros_like(estimate)
    for passes in range(1, most_passes + 1):
        residuals = instance.labels - gain * (sensing.measure(estimate, instance.inputs) - reaction)
        affine = sensing.fit_affine(residuals, noise + 2 * gain**2 * error) if held is None else held
        residuals -= sensing.affine(affine, instance.inputs)
        # The measured variance: with the predicted one, a small matrix can freeze at a wrong estimate.
        scores = gain * residuals / max(mean_square(residuals), noise)
        snr = max(4 * instance.samples / dim**2 * mean_square(scores), 1e-30)
        observed = math.sqrt(snr) * estimate + 2 * sensing.adjoint(scores) / (dim * math.sqrt(snr))
        before, change = change, hciz.denoise(observed, snr, width / dim, law) - estimate
        new_error = float(hciz.symmetric(snr, width / dim, law).mmse)
        size, old_size = mean_square(change), mean_square(before)
        if dim * size < _TOLERANCE * max(new_error, _LEAST_ERROR):
            return estimate + change, affine, passes
        # A change that turns without shrinking is a cycle, as when an eigenvalue hops across a gap of the spectrum.
        is_cycling = np.mean(change * before) < 0.5 * math.sqrt(size * old_size) and size > old_size / 2
        step = max(0.7 * step, _SHORTEST_STEP) if is_cycling else min(1.05 * step, _LONGEST_STEP)
        estimate = estimate + step * change
        reaction += step * (2 * new_error * scores - reaction)
        error += step * (new_error - error)
    raise ConvergenceError(
        f"GAMP-RIE did not converge in {most_passes} passes, on {instance.samples} samples at dim = {dim}; "
        "raise steps or dim, or add noise"
    )
