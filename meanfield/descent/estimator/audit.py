"""Checks of whether the corrected train loss can be trusted as a test loss."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from .softmax import Iterate, Problem, mean_curvature, score

FOLDS, AUDITED_ROWS = 20, 60


class Audit(NamedTuple):
    """What the audit found. Gaps are test loss minus certified loss."""

    reason: str | None
    """Why the certificate fails, or None if it holds."""
    gap: float
    """Measured on rows that a second training never saw."""
    gap_stderr: float
    allowed_gap: float
    rows: int
    """The number of such rows."""
    feedback: float
    """The gain χ with which noise in the weights feeds itself."""


def audit(rows: np.ndarray, problem: Problem, final: Iterate, rate: float, rng: np.random.RandomState) -> Audit:
    """Train again without a twentieth of the rows, preprocessing included, and compare on those rows.

    On small data several such folds are taken in turn, until `AUDITED_ROWS` rows have been held out.
    """
    samples, gain = len(rows), feedback(problem, final, rate)
    if samples < FOLDS:
        return Audit(f"{samples} rows are too few to audit; it takes {FOLDS}", 0.0, math.inf, 0.0, 0, gain)
    folds = np.array_split(rng.permutation(samples), FOLDS)[: math.ceil(AUDITED_ROWS / (samples // FOLDS))]
    gaps = np.concatenate(
        [_held_out_losses(rows, problem, fold, rate, final.step) - final.scores.losses[fold] for fold in folds]
    )
    gap, stderr = float(gaps.mean()), float(gaps.std(ddof=1)) / math.sqrt(len(gaps))
    corrections = final.scores.losses - score(final.raw_fields, problem.labels).losses
    # A gap below the sampling error of the certificate itself does no harm.
    harmless = max(0.1 * float(corrections.mean()), float(final.scores.losses.std()) / math.sqrt(samples), 1e-12)
    allowed, repeated = 2 * stderr + harmless, _is_repeated(rows, problem.labels)

    reason = None
    if corrections[repeated].sum() / samples > harmless:
        reason = (
            f"{repeated.sum()} of the {samples} rows have an exact duplicate, which stays in training when the row "
            "is left out; remove the duplicates"
        )
    elif abs(gap) > allowed:
        reason = (
            f"on {len(gaps)} held-out rows the loss differs from the certified one by {gap:+.3g} ± {stderr:.2g}, "
            f"more than the allowed {allowed:.2g}; the rows may be dependent, heavy-tailed or whitened"
        )
    elif gain >= 1:
        reason = f"the correction is unstable, with a feedback gain of {gain:.3g}; raise ridge or lower the rate"
    return Audit(reason, gap, stderr, allowed, len(gaps), gain)


def feedback(problem: Problem, final: Iterate, rate: float) -> float:
    """Return the factor by which a covariance V of the fields comes back through the gradients and the weights.

    ::

        V → Σ_j ω_j σ_j Γ_j E[C V C] Γ_j,        Γ_j = rate Σ_{s<steps} (1 − rate (ridge + σ_j A))^s

    For one unit, isotropic inputs and many steps, this is χ = E[C²] / (α (ridge + A)²).
    """
    p, (eigenvalues, weights, _) = final.scores.probabilities, problem.nodes
    curvatures, axes = np.linalg.eigh(mean_curvature(p))
    pull = np.maximum(problem.ridge + np.outer(eigenvalues, curvatures), 1e-9 / rate)
    responses = (1 - np.maximum(1 - rate * pull, -1.0) ** final.step) / pull
    spread, pairs = (responses.T * (weights * eigenvalues)) @ responses, p @ p.T
    covariance, gain = np.eye(len(p)) / len(p), 0.0
    for _ in range(12):
        mixed = p * (covariance @ p)
        cross = mixed @ p.T
        noise = (pairs * covariance - cross - cross.T + (p * mixed.sum(axis=0)) @ p.T) / p.shape[1]
        covariance = axes @ (axes.T @ noise @ axes * spread) @ axes.T
        if (gain := float(covariance.trace())) <= 0:
            return 0.0
        covariance = (covariance + covariance.T) / (2 * gain)  # the formula above needs exact symmetry
    return gain


def _held_out_losses(rows: np.ndarray, problem: Problem, fold: np.ndarray, rate: float, steps: int) -> np.ndarray:
    rest = Problem(np.delete(rows, fold, axis=0), np.delete(problem.labels, fold), problem.classes, problem.ridge)
    # The rate follows the top eigenvalue of the rows that remain, as the first run's did.
    final = next(islice(rest.descend(rate * min(rest.safe_rate() / problem.safe_rate(), 1.0)), steps, None))
    return score(rest.predict(final, rows[fold]), problem.labels[fold]).losses


def _is_repeated(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    keys = np.fromiter(
        (hash((row.tobytes(), label)) for row, label in zip(rows, labels.tolist(), strict=True)), np.int64
    )
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[group] > 1
