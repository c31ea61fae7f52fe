"""The adaptive Gauss–Legendre loop."""

import math

import numpy as np
import pytest

from meanfield.numerics.quadrature import NODES, SMOOTH, integrate


def integral(function):
    def fill(values, _):
        values[0] = function(values[-1])

    totals = np.zeros(1)
    getattr(integrate, "py_func", integrate)(
        fill, 0.0, 1.0, None, np.array([1e-14]), totals, np.empty((2, NODES)), SMOOTH
    )
    return totals[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [(np.exp, math.e - 1), (np.sqrt, 2 / 3), (lambda x: 1e-4 / (1e-8 + x * x), math.atan(1e4))],
)
def test_closed_forms(function, expected):
    assert integral(function) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("function", [np.reciprocal, lambda x: x * math.nan])
def test_failure_is_nan(function):
    assert math.isnan(integral(function))
