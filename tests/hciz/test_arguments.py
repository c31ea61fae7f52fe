"""Bad input, shapes and what results can do."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import xarray

import meanfield as mf
from meanfield.hciz import denoise, log_integral, rectangular, symmetric


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: symmetric(-1.0, 0.5), ValueError, "snr must be zero or positive"),
        (lambda: symmetric(math.nan, 0.5), ValueError, "snr"),
        (lambda: symmetric([1, math.inf], 0.5), ValueError, "snr must be at most"),
        (lambda: symmetric(1e17, 0.5, mf.Atoms([10])), ValueError, "snr must be at most 1e\\+16"),
        (lambda: symmetric([[1]], 0.5), ValueError, "snr"),
        (lambda: symmetric("1", 0.5), TypeError, "snr"),
        (lambda: symmetric(np.ones(10**6 + 1), 0.5), ValueError, "size limit"),
        (lambda: symmetric(1, 0), ValueError, "width_ratio"),
        (lambda: symmetric(1, 1e5), ValueError, "width_ratio must be between"),
        (lambda: symmetric(1, 0.5, "normal"), ValueError, "readouts"),
        (lambda: symmetric(1, 0.5, [1, 2]), TypeError, "readouts"),
        (lambda: symmetric(1, 0.5, mf.Atoms([1e200])), ValueError, "readouts"),
        (lambda: symmetric(1, 0.5, "gaussian", digits=20), ValueError, "digits needs readouts that are atoms"),
        (lambda: symmetric(1, 0.5, digits=2.5), ValueError, "digits"),
        (lambda: symmetric(1e-30, 0.5, digits=20), ValueError, "snr must be 0 or at least"),
        (lambda: symmetric(1, 0.01, mf.Atoms([0, 1e4], [1 - 1e-8, 1e-8])), mf.ConvergenceError, "rank"),
        (lambda: symmetric(1, 0.5).density([math.nan]), ValueError, "points"),
        (lambda: rectangular(1, -1, 0.5), ValueError, "aspect_ratio"),
        (lambda: rectangular(1, 1, 0.5, digits=101), ValueError, "digits"),
        (lambda: denoise(np.ones((2, 3)), 1, 0.5), ValueError, "Y must be square"),
        (lambda: denoise([[0, 1], [2, 0]], 1, 0.5), ValueError, "Y must be symmetric"),
        (lambda: denoise([[math.inf]], 1, 0.5), ValueError, "Y must be finite"),
        (lambda: denoise([[1j]], 1, 0.5), TypeError, "Y"),
        (lambda: denoise([[1]], [1, 2], 0.5), TypeError, "snr"),
        (lambda: denoise(np.broadcast_to(0.0, (30_000, 30_000)), 1, 0.5), ValueError, "size limit"),
        (lambda: log_integral([1, 2], [1]), ValueError, "same length"),
        (lambda: log_integral([1, math.nan], [1, 2]), ValueError, "a must be finite"),
        (lambda: log_integral(np.ones(201), np.ones(201)), ValueError, "size limit"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("solve", [lambda snr: symmetric(snr, 0.5), lambda snr: rectangular(snr, 2, 0.5)])
def test_results_follow_the_shape_and_order_of_snr(solve):
    many, one = solve([3, 0, 1]), solve(1)
    assert many.mmse[2] == one.mmse and isinstance(one.mmse, float)
    assert many.density([0.5, 1]).shape == (3, 2)
    assert many.density(1)[2] == one.density(1)


@pytest.mark.parametrize("snr", [1, [0, 1]])
@pytest.mark.parametrize("digits", [None, 5])
def test_results_save_and_plot(snr, digits):
    result = symmetric(snr, 2, mf.Atoms([1, 2]), digits)
    assert "mmse, mmse_derivative, information" in repr(result)
    assert len(result.plot().lines) == 2
    result.save("curve.csv")
    result.save("curve.nc")
    saved = xarray.load_dataset("curve.nc", engine="scipy")
    assert saved.mmse.values.tolist() == np.array(result.mmse, dtype=float, ndmin=1).tolist()
    assert json.loads(saved.attrs["meanfield"])["model"]["readouts"]["values"] == [1, 2]


def test_mpmath_is_imported_only_when_used():
    code = "import sys, meanfield as mf; mf.hciz.symmetric(1, 0.5); assert 'mpmath' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
