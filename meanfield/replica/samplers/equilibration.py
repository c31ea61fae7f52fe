"""Deciding, for each α, whether the chains have equilibrated."""

import math

import numpy as np
from scipy.special import stdtrit

from ...parallel import Arrays
from ...results.base import mean_and_stderr
from .plan import Plan

TOLERANCE = 0.03
"""A relative gap may be this large, plus its 99% confidence interval."""
LEAST_STEPS, LEAST_ACCEPTANCE = 8, 0.1


def diagnose(plan: Plan, runs: Arrays) -> np.ndarray:
    """Return the failed checks in words, or an empty string, for each α. The errors are in the design's units."""
    design, failures = plan.design, {}

    def is_significant(gaps: np.ndarray) -> np.ndarray:
        mean, stderr = mean_and_stderr(gaps)
        # Few runs give a wide interval, or none. One run scatters by about 3/d, which bounds what chance explains.
        interval = np.minimum(stdtrit(max(len(gaps) - 1, 1), 0.995) * stderr, min(6 / design.sizes[0], 0.3))
        return np.abs(mean) > TOLERANCE + interval

    if "drift" in runs:
        # Errors of the size of a few flipped weights, or of rounding, are too grainy for a relative test.
        grain = 40 / math.prod(design.sizes[:2]) if plan.method == "metropolis" else 1e-12
        size = runs["output_error"].mean(axis=0) + grain
        failures["too few steps"] = np.full(len(size), plan.steps < LEAST_STEPS)
        failures["the error still drifts"] = is_significant(runs["drift"] / size)
    if "two_chain_error" in runs:
        failures["the Nishimori check fails"] = is_significant((runs["two_chain_error"] - runs["output_error"]) / size)
    if "teacher_train_error" in runs:
        expected = runs["teacher_train_error"]
        size = expected.mean(axis=0) + (10 / np.array(plan.samples) if design.probit else 0.0)
        failures["the train error is not the teacher's"] = is_significant((runs["train_error"] - expected) / size)
    if plan.method == "hmc":
        failures["a chain is stuck"] = runs["least_acceptance"].min(axis=0) < LEAST_ACCEPTANCE
    points = range(len(plan.samples))
    return np.array(["; ".join(reason for reason, failed in failures.items() if failed[i]) for i in points])
