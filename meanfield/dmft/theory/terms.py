"""The terms from which every reported error is added up."""

from typing import Any

import numpy as np

from ...errors import ConvergenceError
from .pairs import BIAS, TRAIN, VARIANCE
from .problem import Problem

# Rows of an array of terms, after BIAS, VARIANCE and TRAIN, which are those at zero temperature.
THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY = range(3, 6)
TERMS = UNCERTAINTY + 1

RELATIVE_ERROR = 5e-13
"""Bounds the error of quadrature, compression and rounding, relative to the sum of the absolute terms."""


def uncertainty(problem: Problem, scale: np.ndarray) -> np.ndarray:
    """Return the error bound for terms whose absolute parts add up to `scale`."""
    # On rows the noise enters through a covariance over modes, which cancels if the spectrum is flat.
    return RELATIVE_ERROR * (scale + (problem.noise if problem.rows < np.inf else 0.0))


def add_up(terms: np.ndarray) -> dict[str, Any]:
    """Return the fields of a curve."""
    cold_test = terms[BIAS] + terms[VARIANCE]
    return {
        "bias": terms[BIAS],
        "variance": terms[VARIANCE] + terms[THERMAL_TEST],
        "test_error": cold_test + terms[THERMAL_TEST],
        "train_error": terms[TRAIN] + terms[THERMAL_TRAIN],
        "mean_predictor_error": cold_test,
        "numerical_error": terms[UNCERTAINTY],
    }


def without_rounding_below_zero(terms: np.ndarray) -> np.ndarray:
    """Return terms that are all at least 0, or raise if one is further below than its uncertainty."""
    if not (terms >= -terms[UNCERTAINTY]).all():
        raise ConvergenceError("an error came out negative or undefined; the model's numbers are out of range")
    return np.maximum(terms, 0.0)
