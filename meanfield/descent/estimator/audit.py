"""Checks of whether the corrected train loss can be trusted as a test loss."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...errors import DivergenceError
from .softmax import Iterate, Problem, Run, score
from .steps import mean_curvature

FOLDS, AUDITED_ROWS = 20, 60
# A rough retraining takes at least so many steps while the time doubles, of at most so many safe rates each.
_STEPS_PER_DOUBLING, _MOST_STRIDE, _ROUGH_TOLERANCE = 16, 1.8, 1e-4
_CLEAR_PASS = 0.75  # on simulated data, a rough gap is off by at most a tenth of the allowed one
_MOST_BIAS = 0.03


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
    bias: float
    """How far the certified error may be off on average, for lack of rows in each class."""


def audit(rows: np.ndarray, problem: Problem, final: Iterate, rate: float, rng: np.random.RandomState) -> Audit:
    """Train again without a twentieth of the rows, preprocessing included, and compare on those rows.

    On small data several such folds are taken in turn, until `AUDITED_ROWS` rows have been held out. A rough
    retraining, with longer steps and the first run's spectrum, may pass the certificate by a clear margin. Anything
    else is decided by one that repeats all the work.
    """
    samples, gain = len(rows), feedback(problem, final, rate)
    error = final.scores.error
    bias = class_bias(problem.classes, samples, error)
    if samples < FOLDS:
        return Audit(f"{samples} rows are too few to audit; it takes {FOLDS}", 0.0, math.inf, 0.0, 0, gain, bias)
    folds = np.array_split(rng.permutation(samples), FOLDS)[: math.ceil(AUDITED_ROWS / (samples // FOLDS))]
    corrections = final.scores.losses - score(final.raw_fields, problem.labels).losses
    # A gap below the sampling error of the certificate itself does no harm.
    harmless = max(0.1 * float(corrections.mean()), float(final.scores.losses.std()) / math.sqrt(samples), 1e-12)
    held_out, repeated = np.concatenate(folds), _is_repeated(rows, problem.labels)

    def compare(is_rough: bool) -> tuple[float, float, float]:
        losses = [_held_out_losses(rows, problem, fold, rate, final.step, is_rough) for fold in folds]
        gaps = np.concatenate(losses) - final.scores.losses[held_out]
        stderr = float(gaps.std(ddof=1)) / math.sqrt(len(gaps))
        return float(gaps.mean()), stderr, 2 * stderr + harmless

    gap = stderr = allowed = 0.0
    with suppress(DivergenceError):
        gap, stderr, allowed = compare(is_rough=True)
    if not abs(gap) < _CLEAR_PASS * allowed:
        gap, stderr, allowed = compare(is_rough=False)

    reason = None
    if corrections[repeated].sum() / samples > harmless:
        reason = (
            f"{repeated.sum()} of the {samples} rows have an exact duplicate, which stays in training when the row "
            "is left out; remove the duplicates"
        )
    elif bias > max(_MOST_BIAS, math.sqrt(error * (1 - error) / samples)):
        reason = (
            f"{samples} rows are too few for {problem.classes} classes: leaving a row out weakens its class, "
            f"which can bias the certified error by {bias:.2g}"
        )
    elif abs(gap) > allowed:
        reason = (
            f"on {len(held_out)} held-out rows the loss differs from the certified one by {gap:+.3g} ± {stderr:.2g}, "
            f"more than the allowed {allowed:.2g}; the rows may be dependent, heavy-tailed or whitened"
        )
    elif gain >= 1:
        reason = f"the correction is unstable, with a feedback gain of {gain:.3g}; raise ridge or lower the rate"
    return Audit(reason, gap, stderr, allowed, len(held_out), gain, bias)


def class_bias(classes: int, samples: int, error: float) -> float:
    """Return about the largest mean miss of the certified error on simulated Gaussian mixtures of this size.

    The constants are fitted. The miss depends on whether the class sizes were drawn or chosen, which the rows cannot
    tell, so it is not subtracted.
    """
    return 0.28 * math.log(classes) * (classes - 1) / samples * min(math.sqrt(error * (1 - error)) / 0.35, 1.0)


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


def _held_out_losses(
    rows: np.ndarray, problem: Problem, fold: np.ndarray, rate: float, steps: int, is_rough: bool
) -> np.ndarray:
    labels = np.delete(problem.labels, fold)
    nodes = problem.nodes._replace(weights=problem.nodes.weights * len(rows) / len(labels)) if is_rough else None
    rest = Problem(np.delete(rows, fold, axis=0), labels, problem.classes, problem.ridge, nodes)
    # The rate follows the top eigenvalue of the rows that remain, as the first run's did.
    rate *= min(rest.safe_rate() / problem.safe_rate(), 1.0)
    run = Run(rest, rate, tolerance=_ROUGH_TOLERANCE) if is_rough else Run(rest, rate)
    run.advance(done := min(steps, 2 * _STEPS_PER_DOUBLING) if is_rough else steps)
    while more := min(done, steps - done):  # the path is smooth by now, so fewer and longer steps cover the same time
        stride = min(done / _STEPS_PER_DOUBLING, _MOST_STRIDE * rest.local_rate(run.probabilities()) / rate)
        count = math.ceil(more / max(stride, 1))
        run.advance(count, rate * more / count)
        done += more
    return score(rest.predict(run.current(), rows[fold]), problem.labels[fold]).losses


def _is_repeated(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    keys = np.fromiter(
        (hash((row.tobytes(), label)) for row, label in zip(rows, labels.tolist(), strict=True)), np.int64
    )
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[group] > 1
