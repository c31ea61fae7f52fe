"""The terms from which every reported error is added up."""

import numpy as np

from ...errors import ConvergenceError
from .pairs import BIAS, TRAIN, VARIANCE

# Rows of an array of terms, after BIAS, VARIANCE and TRAIN, which are those at zero temperature.
THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY = range(3, 6)
TERMS = UNCERTAINTY + 1

RELATIVE_ERROR = 2e-13
"""Bounds the error of quadrature, compression and rounding, relative to the sum of the absolute terms."""


def add_up(terms: np.ndarray) -> dict[str, np.ndarray]:
    """Return the fields of a curve. Errors that rounding has made negative become 0."""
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
        raise ConvergenceError(
            "an error came out negative or undefined; the model's numbers are out of range"
        )
    return np.maximum(terms, 0.0)
