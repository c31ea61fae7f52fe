"""One random training set, with the exact test error of any weights trained on it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.dataset import Dataset
from ..model import Regression


class Draw(NamedTuple):
    """Weights θ have the test error ``|target - probe(θ)|² + floor``."""

    features: np.ndarray
    """Shape (samples, weights). For infinitely many samples, a root of the covariance; a vector is a diagonal."""
    labels: np.ndarray
    """Shape (samples, outputs), without noise."""
    probe: Callable[[np.ndarray], np.ndarray]
    probe_size: float
    """The squared Frobenius norm of the probe."""
    target: np.ndarray
    floor: float = 0.0
    """Unlearnable power that is not in `target`. It also acts as label noise."""
    rounding: np.ndarray | None = None
    """For measured rows, ``features @ θ`` is uncertain by ``|rounding @ θ|``. A vector stands for a diagonal."""


def draw(model: Regression, rng: np.random.Generator) -> Draw:
    """Draw from the spectrum's own rows if it has them, and from Gaussian features otherwise."""
    spectrum = model.spectrum
    projection = _draw_projection(len(spectrum.eigenvalues), model.width, rng)
    if spectrum.dataset:
        return _draw_own_rows(spectrum.dataset, int(model.samples), projection, rng)
    scales, target = np.sqrt(spectrum.eigenvalues)[:, None], np.sqrt(spectrum.power)[:, None]
    whiten = scales if projection is None else scales * projection

    def probe(weights: np.ndarray) -> np.ndarray:
        return whiten * weights if projection is None else whiten @ weights

    def project(rows: np.ndarray) -> np.ndarray:
        return rows * whiten.T if projection is None else rows @ whiten

    size = float(np.sum(whiten**2))
    if model.samples == math.inf:
        return Draw(whiten[:, 0] if projection is None else whiten, target, probe, size, target, spectrum.residual)
    if spectrum.rows == math.inf:
        white = rng.standard_normal((int(model.samples), len(target)))
        return Draw(project(white), white @ target, probe, size, target, spectrum.residual)

    # Only the spectrum of the rows is known: train on P rows of a random orthogonal matrix that has it.
    rows, modes = int(spectrum.rows), len(target)
    frame = np.linalg.qr(rng.standard_normal((rows, int(model.samples)))).Q
    held_out = math.sqrt(rows / (rows - model.samples))
    whole_target = np.zeros((rows, 1))
    whole_target[:modes], whole_target[modes : modes + 1] = target, math.sqrt(spectrum.residual)

    def on_other_rows(vectors: np.ndarray) -> np.ndarray:
        image = -frame @ (frame[: len(vectors)].T @ vectors)
        image[: len(vectors)] += vectors
        return held_out * image

    features = math.sqrt(rows) * project(frame[:modes].T)
    return Draw(
        features,
        math.sqrt(rows) * frame.T @ whole_target,
        lambda weights: on_other_rows(probe(weights)),
        held_out**2 * (size - float(np.sum(features**2)) / rows),
        on_other_rows(whole_target),
    )


def _draw_projection(modes: int, width: float, rng: np.random.Generator) -> np.ndarray | None:
    if width == math.inf:
        return None
    projection = rng.standard_normal((modes, int(width))) / math.sqrt(width)
    # Directions of θ that the projection annihilates affect nothing; rotate them away.
    return np.asarray(np.linalg.qr(projection.T, mode="r")).T if width > modes else projection


def _draw_own_rows(dataset: Dataset, samples: int, projection: np.ndarray | None, rng: np.random.Generator) -> Draw:
    features = dataset.features if projection is None else dataset.features @ projection
    chosen = rng.choice(len(features), samples, replace=False)
    scales = np.full((len(features), 1), 1 / math.sqrt(len(features) - samples))
    scales[chosen] = 0.0
    size = float(np.einsum("ij,ij->i", features, features) @ scales[:, 0] ** 2)
    rounding = dataset.rounding * math.sqrt(samples / len(features))
    return Draw(
        features[chosen],
        dataset.targets[chosen],
        lambda weights: scales * (features @ weights),
        size,
        scales * dataset.targets,
        rounding=rounding if projection is None else rounding[:, None] * projection,
    )
