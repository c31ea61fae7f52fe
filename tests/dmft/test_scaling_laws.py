"""Early stopping, the exponents of power laws, and the compute-optimal frontier."""

import json
from dataclasses import replace
from math import gamma

import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield import GradientDescent
from meanfield.dmft import Regression, compute_optimal, early_stopping, learning_curve, solve

from .strategies import first_time, models

law = mf.Spectrum.power_law


@pytest.mark.parametrize(
    ("setting", "samples", "printed"),
    [
        ((1.5, 1.5, 0.1, 0), 1e2, ("0.8048", "1.6667", "0.26758", "0.19319")),
        ((1.5, 1.5, 0.1, 0), 1e6, ("1.5811", "1.6667", "0.0091678", "0.0089669")),
        ((2, 2.6, 0, 0.25), 1e4, ("0.20893", "0.20821", "0.00096049", "0.00096234")),
        ((1.5, 2, 0.05, 0.1), 1e6, ("0.04828", "0.04832", "0.00042960", "0.00042870")),
    ],
)
def test_reference_table(setting, samples, printed):
    a, b, temperature, noise = setting
    best = early_stopping(Regression(law(a, b), samples, 0, temperature, noise))
    found = (best.time, best.asymptotic.time, best.test_error / 2, best.asymptotic.test_error / 2)
    assert tuple(f"{value:.{len(text) - 2}f}" for value, text in zip(found[:3], printed, strict=False)) == printed[:3]
    # The last column was rounded twice (0.1931849 to 0.193185 to 0.19319), so the formula itself is the reference.
    signal, spread = gamma((b - 1) / a) / a, gamma(1 - 1 / a) * (temperature + noise * (2 ** (1 - 1 / a) - 1))
    learned = ((b - 1) * signal * samples / spread) ** (1 / b)
    assert_allclose(found[3], (signal * learned ** (1 - b) + spread * learned / samples) / 2, rtol=1e-13)
    assert abs(found[3] - float(printed[3])) < 0.55 * 10.0 ** (2 - len(printed[3]))
    assert_allclose([best.asymptotic.time_exponent, best.asymptotic.error_exponent], [a / b - 1, 1 / b - 1])


def test_two_modes_have_a_closed_form():
    """With infinitely many samples the error is exp(−2t) + T (1 − exp(−2t)) + T (1 − exp(−t/5))."""
    model = Regression(mf.Spectrum([1.0, 0.1], [1.0, 0.0]), np.inf, temperature=0.2, reduction="mean")
    assert_allclose(early_stopping(model).time, np.log(0.8 / 0.02) / 1.8, rtol=1e-10)


@given(models())
def test_no_time_is_better(model):
    best = early_stopping(model)
    curve = solve(model, np.r_[0, first_time(model) * np.geomspace(1e-8, 1e16, 500), np.inf])
    assert np.all(best.test_error - 2 * best.numerical_error <= curve.test_error + 2 * curve.numerical_error)
    assert abs(solve(model, best.time).test_error - best.test_error) <= best.numerical_error


def test_ends_of_time():
    assert early_stopping(Regression(law(1.5), 100)).time == np.inf
    assert early_stopping(Regression(mf.Spectrum([1.0], [0.0]), 10, noise_variance=1)).time == 0
    assert early_stopping(Regression(law(1.5), 100), GradientDescent(1e-3, 50)).time == 50


@pytest.mark.parametrize("ridge", [1e-9, 0.05, 0.5, 20])
@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_asymptote_with_ridge_is_the_limit_of_many_samples(ridge, reduction):
    scale = 1e16 if reduction == "mean" else 1
    best = early_stopping(Regression(law(1.5), 1e16, ridge / scale, 0.1 / scale, 0.1, reduction=reduction))
    assert_allclose([best.asymptotic.time, best.asymptotic.test_error], [best.time, best.test_error], rtol=1e-4)


def test_best_ridge_for_unit_weights_is_the_noise_variance():
    """It gives the posterior mean, which nothing can beat."""
    best = early_stopping(Regression(law(1.5), 300, ridge=7, noise_variance=0.3), tune_ridge=True)
    assert best.time == np.inf and best.model.ridge == best.ridge
    assert_allclose(best.ridge, 0.3, rtol=1e-7)


@settings(max_examples=12)
@given(models())
def test_no_ridge_is_better(model):
    best = early_stopping(model, tune_ridge=True)
    for ridge in np.r_[0, best.ridge * np.array([0.99, 1.01]), np.geomspace(1e-7, 1e2, 7) / first_time(model)]:
        other = early_stopping(replace(model, ridge=ridge))
        assert best.test_error <= other.test_error * (1 + 1e-9) + 2 * (best.numerical_error + other.numerical_error)


def test_best_step_and_ridge_of_an_optimizer():
    model, optimizer = Regression(law(1.5), 100, noise_variance=1.0), GradientDescent(0.004, 400, 0.5, 50)
    best, curve = early_stopping(model, optimizer), solve(model, optimizer)
    assert 0 < best.time == curve.test_error.argmin() < 400 and best.test_error == pytest.approx(curve.test_error.min())
    assert best.asymptotic.time == pytest.approx(early_stopping(model).asymptotic.time * 0.5 / 0.004)
    tuned = early_stopping(model, optimizer, tune_ridge=True)
    for factor in (0.3, 0.99, 1.01, 3):
        assert tuned.test_error < solve(replace(model, ridge=factor * tuned.ridge), optimizer).test_error.min()


@pytest.mark.parametrize(("a", "b"), [(1.5, 1.5), (2, 2.6), (1.2, 3), (1.3, 5)])
def test_exponents_without_noise(a, b):
    population, sizes = Regression(law(a, b), np.inf, reduction="mean"), np.array([1e7, 1e8])
    slopes = [
        np.diff(np.log10(errors))[0]
        for errors in (
            solve(population, sizes / 1e4 if b > 3 else sizes).test_error,
            learning_curve(population, sizes).test_error,
            [solve(replace(population, width=width), np.inf).test_error for width in sizes],
        )
    ]
    assert_allclose(slopes, [-(b - 1) / a, -min(b - 1, 2 * a), -min(b - 1, a)], rtol=0.02)


@pytest.mark.parametrize(("a", "b"), [(1.5, 1.5), (2, 2.4)])
def test_compute_exponent(a, b):
    model = Regression(law(a, b), np.inf, reduction="mean")
    frontier = compute_optimal(model, GradientDescent(0.5, 1, batch=1000), np.geomspace(1e7, 1e9, 3))
    assert_allclose(frontier.exponent, -(b - 1) / (a + 1), rtol=0.05)
    assert np.all(frontier.width * 1000 * frontier.steps <= frontier.budgets)


@pytest.mark.parametrize(
    ("model", "optimizer"),
    [
        (Regression(law(1.5), np.inf, reduction="mean"), GradientDescent(1.0, 1, batch=10)),
        (Regression(law(2, 3), 12, noise_variance=0.5, reduction="mean"), GradientDescent(0.2, 1, 0.5, 10)),
        (Regression(law(1.5), np.inf, reduction="mean"), GradientDescent([0.8, 0.0], 2, batch=10)),
    ],
)
def test_frontier_equals_a_full_search(model, optimizer):
    def least(width):
        steps = 150 // width
        halves = 0.8 * np.clip(steps / 2 - np.arange(steps), 0, 1)
        try:
            run = replace(optimizer, rate=halves if np.ndim(optimizer.rate) else optimizer.rate, steps=steps)
            errors = solve(replace(model, width=width), run).test_error
        except ValueError:
            return np.inf
        return errors[-1] if np.ndim(optimizer.rate) else errors[1:].min()

    found, errors = compute_optimal(model, optimizer, 1505), [least(width) for width in range(1, 151)]
    assert found.width == 1 + np.argmin(errors) and found.exponent is None
    assert_allclose(found.test_error, min(errors), rtol=1e-9)


def test_frontier_errors():
    model = Regression(law(1.5), np.inf, reduction="mean")
    for optimizer, budget, cause in (
        (GradientDescent(0.5, 1), 1e6, "batch"),
        (GradientDescent(0.5, 1, batch=10), 5, "budgets"),
        (GradientDescent(5, 1, batch=10), 1e4, "unstable"),
    ):
        with pytest.raises(ValueError, match=cause):
            compute_optimal(model, optimizer, budget)


def test_results_plot_and_save():
    model = Regression(law(1.5, modes=30), 20, noise_variance=0.5)
    optimizer = GradientDescent(np.linspace(0.01, 0.001, 30), 30, batch=10)
    results = [early_stopping(model), early_stopping(model, optimizer), compute_optimal(model, optimizer, [1e2, 1e3])]
    for result in (*results, solve(model, optimizer), mf.dmft.simulate(model, optimizer, 4, rng=0)):
        assert result.plot().lines and "\n" not in repr(result)
        result.save("result.nc")
        saved = xarray.load_dataset("result.nc")
        assert_allclose(saved["test_error"], result.test_error)
        assert result.optimizer is None or json.loads(saved.attrs["meanfield"])["optimizer"]["batch"] == 10
        result.save("result.csv")


@pytest.mark.parametrize("noise", [1e-13, 1e-20])
def test_very_late_minimum_at_the_interpolation_threshold(noise):
    model = mf.dmft.Regression(mf.Spectrum([1.0] * 40, [0.025] * 40), 40, noise_variance=noise, reduction="mean")
    best = mf.dmft.early_stopping(model)
    least = mf.dmft.solve(model, np.geomspace(1e-3, 1e3, 601) / noise).test_error.min()
    assert best.test_error == pytest.approx(least, rel=1e-4, abs=0)


def test_frontier_finds_the_dips_of_short_runs_with_momentum():
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.1, 2, modes=30), np.inf, reduction="mean")
    frontier = mf.dmft.compute_optimal(model, mf.GradientDescent(0.05, 1, 0.9, batch=2), 800)
    at_fifty = mf.dmft.Regression(model.spectrum, np.inf, width=50, reduction="mean")
    assert (frontier.width, frontier.steps) == (50, 8)
    assert frontier.test_error == pytest.approx(
        mf.dmft.solve(at_fifty, mf.GradientDescent(0.05, 8, 0.9, batch=2)).test_error[-1], rel=1e-9
    )
