"""The few sums over probes that determine a readout."""

from typing import NamedTuple

import numpy as np

# The dispersions are differences of second moments; a smaller share of those is rounding.
_ROUNDING = 1e-13


class Readout(NamedTuple):
    """The numbers of `results.Density`, which explains them."""

    total: float
    within: float
    between: float
    participation_variance: float
    coherence: float
    within_coherence: float
    dropped: int


def from_sums(coordinates: int, classes: np.ndarray, concentration: np.ndarray, squares: np.ndarray) -> Readout:
    """Return the readout of probes whose classes are numbered from 0.

    `concentration` is Σg² / (Σ|g|)² of each probe, and 0 for one without gradient. `squares` has a row for each class
    and a last row for all probes. Its columns are the squared lengths of Σ |g|/‖g‖₁ and of Σ g/‖g‖₂ over those probes.
    """
    dropped = len(classes) - int(np.count_nonzero(concentration))
    if dropped == len(classes):
        return Readout(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, dropped)
    if dropped:
        classes, concentration = classes[concentration > 0], concentration[concentration > 0]
    probes, counts = len(classes), np.bincount(classes, minlength=len(squares) - 1)
    of_probes = concentration.sum() / probes
    of_classes = (squares[:-1, 0] / np.maximum(counts, 1)).sum() / probes
    of_all = squares[-1, 0] / probes**2
    within, between = (
        coordinates * spread if spread > _ROUNDING * of_probes else 0.0
        for spread in (of_probes - of_classes, of_classes - of_all)
    )
    participation = (1 / coordinates) / concentration
    floor = (_ROUNDING * participation.max()) ** 2
    participation -= participation.sum() / probes
    variance = participation @ participation / probes
    return Readout(
        total=within + between,
        within=within,
        between=between,
        participation_variance=variance if variance > floor else 0.0,
        coherence=_mean_cosine(squares[-1, 1] - probes, probes * (probes - 1)),
        within_coherence=_mean_cosine(squares[:-1, 1].sum() - probes, int(counts @ (counts - 1))),
        dropped=dropped,
    )


def not_finite(name: str, probe: int) -> ValueError:
    """Return the error for a probe that holds NaN or infinity."""
    return ValueError(f"{name} must be finite, but probe {probe} has NaN or infinity")


def _mean_cosine(cosines: float, pairs: int) -> float:
    return min(max(cosines / pairs, -1.0), 1.0) if pairs else 0.0
