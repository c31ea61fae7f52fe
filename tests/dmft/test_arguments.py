"""Shapes of results, and errors that name their cause."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.dmft import Regression, learning_curve, order_parameters, simulate, solve

from .strategies import FIELDS

SPECTRUM = mf.Spectrum.power_law(1.5, modes=100)
ROWS = mf.Spectrum(SPECTRUM.eigenvalues, SPECTRUM.power, rows=150)
MODEL = Regression(SPECTRUM, 50, 0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Regression(SPECTRUM, 0), "samples must be positive"),
        (lambda: Regression(SPECTRUM, np.nan), "samples"),
        (lambda: Regression(SPECTRUM, np.inf), "samples must be finite"),
        (lambda: Regression(SPECTRUM, "10"), "samples must be a real number"),
        (lambda: Regression(ROWS, 151), "samples must not exceed the 150 rows"),
        (lambda: Regression(SPECTRUM, 10, ridge=-1), "ridge"),
        (lambda: Regression(SPECTRUM, 10, temperature=np.inf), "temperature"),
        (lambda: Regression(SPECTRUM, 10, noise_variance=np.nan), "noise_variance"),
        (lambda: Regression(SPECTRUM, 10, width=0), "width"),
        (lambda: Regression(SPECTRUM, 10, reduction="average"), "reduction"),
        (lambda: Regression([1.0], 10), "spectrum must be of type Spectrum"),
        (lambda: solve(SPECTRUM, 1), "model must be of type Regression"),
        (lambda: solve(MODEL, [1, -1]), r"times\[1\] is -1"),
        (lambda: solve(MODEL, [np.nan]), "times"),
        (lambda: solve(MODEL, []), "times must not be empty"),
        (lambda: solve(MODEL, [[1.0]]), "times"),
        (lambda: solve(MODEL, 1e300), "times must be at most"),
        (lambda: solve(MODEL, np.zeros(1_000_001)), "size limit"),
        (lambda: solve(Regression(SPECTRUM, 50, 1e300), 1), "ridge must be at most"),
        (lambda: solve(Regression(ROWS, 50), 1, finite_size=True), "rows=inf"),
        (lambda: solve(Regression(SPECTRUM, 50, width=20), 1, finite_size=True), "width=inf"),
        (lambda: solve(Regression(mf.Spectrum.power_law(30), 1e9), np.inf), "out of range"),
        (lambda: learning_curve(MODEL, [10, 0]), "samples"),
        (lambda: learning_curve(Regression(ROWS, 1), [10, 151]), "samples must not exceed"),
        (lambda: order_parameters(Regression(SPECTRUM, 100), np.inf), "times must be finite"),
        (lambda: order_parameters(MODEL, np.arange(5000)), "size limit"),
        (lambda: simulate(MODEL, 1e301), "finite times"),
        (lambda: simulate(MODEL, 1, runs=0), "runs"),
        (lambda: simulate(MODEL, 1, runs=10**12), "size limit"),
        (lambda: simulate(MODEL, 1, keep=["weights"]), "keep"),
        (lambda: simulate(MODEL, 1, rng=-1), "rng"),
        (lambda: simulate(MODEL, 1, rng=0.5), "rng"),
        (lambda: simulate(MODEL, 1, n_jobs=0), "n_jobs"),
        (lambda: simulate(MODEL, 1, cache=True), "cache"),
        (lambda: simulate(Regression(SPECTRUM, 10.5), 1), "samples must be a whole number"),
        (lambda: simulate(Regression(SPECTRUM, 1e9), 1), "size limit"),
        (lambda: simulate(Regression(ROWS, 150), 1), "samples must be fewer"),
        (lambda: simulate(Regression(mf.Spectrum.power_law(2), 10), 1), "finitely many modes"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_results_follow_the_shape_of_their_axis():
    assert np.shape(solve(MODEL, 1).test_error) == np.shape(learning_curve(MODEL, 10).bias) == ()
    assert np.shape(simulate(MODEL, 1, 4).test_error_stderr) == np.shape(order_parameters(MODEL, 1).noise) == ()
    assert order_parameters(MODEL, [2, 1, 2]).mode_means.shape == (3, 100)
    many = np.geomspace(1e-3, 1e3, 10001)
    assert_allclose(solve(MODEL, many).test_error[::1000], solve(MODEL, many[::1000]).test_error, rtol=1e-13)


def test_errors_stay_non_negative_as_they_vanish():
    result = solve(Regression(SPECTRUM, 200), np.geomspace(1, 1e8, 100))
    assert all(np.all(getattr(result, name) >= 0) for name in FIELDS)
    assert result.test_error[-1] == 0


def test_modes_beyond_the_range_of_floats_do_not_matter_until_they_do():
    eigenvalues = np.exp(-np.arange(1000.0))
    long, short = (mf.Spectrum(eigenvalues[:modes], np.ones(modes), 1000 - modes) for modes in (1000, 150))
    assert_allclose(*(solve(Regression(one, 50), [1e9, np.inf]).test_error for one in (long, short)), rtol=1e-12)
    with pytest.raises(ValueError, match="out of range"):
        solve(Regression(long, 600), np.inf)


def test_large_finite_size_term_is_reported():
    with pytest.warns(mf.FiniteSizeWarning, match="test_error") as caught:
        solve(Regression(SPECTRUM, 102, noise_variance=0.1), np.inf, finite_size=True)
    assert caught[0].filename == __file__
    with pytest.raises(mf.ConvergenceError, match="outweighs"):
        solve(Regression(SPECTRUM, 100), np.inf, finite_size=True)
