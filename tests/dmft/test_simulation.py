"""The simulator against brute force, closed forms and the theory."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge

import meanfield as mf
from meanfield.dmft import Regression, order_parameters, simulate, solve
from meanfield.dmft.simulation.trajectory import Trajectory

from .strategies import FIELDS

MATRICES = ("correlation", "response", "memory", "noise")
GAUSSIAN = mf.Spectrum(np.arange(1.0, 121) ** -1.0, np.arange(1.0, 121) ** -1.2, residual=0.2)


def gaussian_rows(rows=300, outputs=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 120)) * np.sqrt(GAUSSIAN.eigenvalues)
    return X, X @ rng.standard_normal((120, outputs)) + 0.3 * rng.standard_normal((rows, outputs))


OWN_ROWS = mf.Spectrum.from_features(*gaussian_rows())
SPECTRUM_OF_ROWS = replace(OWN_ROWS)


@pytest.mark.parametrize(
    "spectrum", [GAUSSIAN, OWN_ROWS, SPECTRUM_OF_ROWS], ids=["gaussian", "rows", "spectrum of rows"]
)
@pytest.mark.parametrize(("samples", "width"), [(20, np.inf), (150, np.inf), (40, 30), (150, 200)])
def test_one_run_against_matrix_exponentials(spectrum, samples, width):
    model = Regression(spectrum, samples, 0.3, 0.05, 0.2, width)
    run = Trajectory(model, np.array([0.02, 0.7]), False, np.random.default_rng(1))
    found, (A, y, probe, _, target, floor, _) = run.measure(MATRICES), run.data
    identity = np.eye(A.shape[1])
    inverse, Q = np.linalg.inv(A.T @ A + 0.3 * identity), probe(identity)
    noise, heat = 0.2 * spectrum.outputs + floor, 0.05 * spectrum.outputs

    def decay(time):
        return scipy.linalg.expm(-time * (A.T @ A + 0.3 * identity))

    for i, j, t, s in ((0, 0, 0.02, 0.02), (1, 0, 0.7, 0.02), (1, 1, 0.7, 0.7)):
        fit_t, fit_s = ((identity - decay(time)) @ inverse @ A.T for time in (t, s))
        thermal = heat * (decay(t - s) - decay(t + s)) @ inverse
        test = np.sum((target - Q @ fit_t @ y) * (target - Q @ fit_s @ y)) + floor
        test += noise * np.sum((Q @ fit_t) * (Q @ fit_s)) + np.sum(Q @ thermal * Q)
        left_t, left_s = np.eye(samples) - A @ fit_t, np.eye(samples) - A @ fit_s
        train = np.sum((left_t @ y) * (left_s @ y)) + noise * np.sum(left_t * left_s) + np.sum(A @ thermal * A)
        expected = (
            test,
            -np.sum(Q @ decay(t - s) * Q),
            -np.sum(A @ decay(t - s) * A) / samples,
            train / samples,
        )
        assert_allclose([found[name][i, j] for name in MATRICES], expected, rtol=1e-9)
    assert_allclose(found["test_error"], found["correlation"].diagonal(), rtol=1e-12)
    assert_allclose(found["train_error"], found["noise"].diagonal(), rtol=1e-12)


@pytest.mark.parametrize("ridge", [0.0, 0.5])
def test_own_rows_against_scikit_learn(ridge):
    """Rare pixels make the training set rank deficient."""
    images, labels = load_digits(return_X_y=True)
    spectrum = mf.Spectrum.from_features(images, np.eye(10)[labels])
    run = Trajectory(Regression(spectrum, 100, ridge), np.array([np.inf]), False, np.random.default_rng(3))
    train = np.random.default_rng(3).choice(len(images), 100, replace=False)
    X, y = images[train], np.eye(10)[labels[train]]
    weights = Ridge(ridge, fit_intercept=False).fit(X, y).coef_.T if ridge else np.linalg.pinv(X, 1e-10) @ y
    squares = np.sum((images @ weights - np.eye(10)[labels]) ** 2, axis=1)
    found = run.measure(())
    assert_allclose(found["test_error"], np.delete(squares, train).mean(), rtol=1e-8)
    assert_allclose(found["train_error"], squares[train].mean(), rtol=1e-8)


@pytest.mark.parametrize("sample_noise", [False, True])
@pytest.mark.parametrize(
    "spectrum", [GAUSSIAN, OWN_ROWS, SPECTRUM_OF_ROWS], ids=["gaussian", "rows", "spectrum of rows"]
)
@pytest.mark.parametrize(
    "settings",
    [{"samples": 60}, {"samples": 180, "width": 50}, {"samples": 70, "width": 200, "reduction": "mean"}],
)
def test_simulation_agrees_with_theory(spectrum, settings, sample_noise):
    model = Regression(spectrum, ridge=0.1, temperature=0.02, noise_variance=0.2, **settings)
    times = [1, 0, 0.02, np.inf, 30]
    keep = MATRICES + ("mode_means",) * (spectrum is GAUSSIAN)
    simulation = simulate(model, times, 100, keep, sample_noise, rng=0)
    for theory, names in ((solve(model, times), FIELDS), (order_parameters(model, times), keep)):
        for name in names:
            expected, stderr = getattr(theory, name), getattr(simulation, f"{name}_stderr")
            allowed = 4.5 * stderr + 0.02 * np.abs(expected).max()
            assert np.all(np.abs(getattr(simulation, name) - expected) <= allowed), name


def test_least_squares_closed_form_and_honest_standard_errors():
    """Ordinary least squares has no bias, and the error σ² N / (P − N − 1)."""
    model = Regression(mf.Spectrum.power_law(2.0, modes=5), 20, noise_variance=0.7)
    results = [simulate(model, [0.1, np.inf], 50, sample_noise=True, rng=seed) for seed in range(60)]
    scores = [(result.test_error[1] - 0.7 * 5 / 14) / result.test_error_stderr[1] for result in results]
    assert abs(np.mean(scores)) < 0.5 and 0.75 < np.std(scores) < 1.4
    assert 0.7 < np.std([one.bias[0] for one in results]) / np.mean([one.bias_stderr[0] for one in results]) < 1.3
    late_bias = [result.runs.bias[:, 1].mean() for result in results]
    assert abs(np.mean(late_bias)) < 3 * np.std(late_bias) / np.sqrt(60)


@pytest.mark.parametrize(("samples", "modes", "noise"), [(40, 40, 0.0), (30, 60, 0.1), (60, 30, 0.1)])
def test_finite_size_term_removes_most_of_the_deviation(samples, modes, noise):
    model = Regression(mf.Spectrum.power_law(1.5, modes=modes), samples, 1e-2, 0.1, noise)
    times = [0.01, 100, np.inf]
    simulation = simulate(model, times, 6000, rng=0)
    leading, corrected = (mf.compare(solve(model, times, order), simulation) for order in (False, True))
    assert np.all(leading.z_score[1:] > 10)
    assert np.all(np.abs(corrected.deviation) < 0.1 * np.abs(leading.deviation) + 3 * corrected.deviation_stderr)
    assert np.all(np.abs(mf.compare(solve(model, times, True), simulation, "train_error").z_score) < 3.5)


@pytest.mark.parametrize("samples", [50, 200, 900])
def test_real_training_on_digits(samples):
    images, labels = load_digits(return_X_y=True)
    model = Regression(mf.Spectrum.from_features(images / 16, 1 - 2 * (labels % 2)), samples, 0.01)
    times = np.geomspace(1e-3, 1e3, 13)
    assert np.abs(mf.compare(solve(model, times), simulate(model, times, 600, rng=0)).deviation).max() < 0.07


def test_coin_flips_cannot_be_learned():
    rng = np.random.default_rng(0)
    spectrum = mf.Spectrum.from_features(rng.standard_normal((1000, 768)), rng.choice([-1, 1], 1000))
    for samples in (200, 900):
        assert solve(Regression(spectrum, samples, 0.01), np.geomspace(1e-6, 1e3, 20)).test_error.min() > 0.98


def test_steep_spectrum_is_resolved_or_refused():
    model = Regression(mf.Spectrum.power_law(8, 2, 120), 60, temperature=1e-3)
    times = [1e10, 1e13]
    assert np.abs(mf.compare(solve(model, times), simulate(model, times, 200, rng=0)).deviation).max() < 0.1
    with pytest.raises(mf.ConvergenceError, match="22 decades"):
        simulate(Regression(mf.Spectrum.power_law(16, 2, 120), 60), np.inf, 4)


def test_errors_stay_non_negative_and_divergence_is_inf():
    spectrum = mf.Spectrum.power_law(1.5, modes=100)
    times = np.r_[np.geomspace(1, 1e8, 17), 1e200, np.inf]
    result = simulate(Regression(spectrum, 200), times, 5, rng=0)
    assert all(np.all(getattr(result, name) >= 0) for name in FIELDS)
    assert result.test_error[-1] < 1e-20 and result.train_error[-1] < 1e-20
    model = Regression(spectrum, 50, temperature=0.1)
    diffusing = simulate(model, [1, np.inf], 5, ["correlation"], rng=0)
    assert diffusing.test_error[1] == diffusing.test_error_stderr[1] == np.inf
    assert np.isfinite(diffusing.correlation[0]).all() and np.isfinite(diffusing.train_error).all()
    assert mf.compare(solve(model, [1, np.inf]), diffusing).z_score[1] == 0


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_standard_errors_follow_the_scale_of_the_target(scale):
    plain, scaled = (simulate(Regression(mf.Spectrum([1, 0.5], [size] * 2), 3), 0.1, 9, rng=0) for size in (1, scale))
    assert_allclose(scaled.test_error_stderr, scale * plain.test_error_stderr, rtol=1e-10)


@pytest.mark.parametrize("runs", [1, 2])
def test_few_runs_have_no_nan(runs):
    model = Regression(GAUSSIAN, 30)
    result = simulate(model, 1.0, runs, rng=0)
    assert result.runs.test_error.shape == (runs,) and result.bias_stderr == np.inf
    for one in (result, mf.compare(solve(model, 1.0), result)):
        assert not any(np.isnan(array).any() for _, array in one.variables().values())


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 1e-2)])
@pytest.mark.parametrize("samples", [80, 150])
def test_rounding_in_a_gram_matrix_is_not_learned(dtype, tolerance, samples):
    """Rare pixels leave null directions in the training set, which a Gram matrix knows only to its precision."""
    images, labels = load_digits(return_X_y=True)
    X, y = images[:600] / 17, 1 - 2 * (labels[:600] % 2)
    expected, found = (
        simulate(Regression(spectrum, samples), np.inf, 12, rng=0)
        for spectrum in (mf.Spectrum.from_features(X, y), mf.Spectrum.from_kernel((X @ X.T).astype(dtype), y))
    )
    assert_allclose(found.runs.test_error, expected.runs.test_error, rtol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 2e-2)])
def test_repeated_rows_are_fitted_by_their_mean_label(dtype, tolerance):
    rng = np.random.default_rng(0)
    points = np.tile(rng.standard_normal((150, 3)), (2, 1))
    y = np.sin(points[:, 0]) + 0.1 * rng.standard_normal(300)
    gram = np.exp(-0.2 * np.sum((points[:, None] - points) ** 2, axis=-1))
    train = np.random.default_rng(0).choice(300, 40, replace=False)
    assert len(set(train % 150)) < 40
    squares = (gram[:, train] @ np.linalg.pinv(gram[np.ix_(train, train)], 1e-12) @ y[train] - y) ** 2
    model = Regression(mf.Spectrum.from_kernel(gram.astype(dtype), y), 40)
    found = Trajectory(model, np.array([np.inf]), False, np.random.default_rng(0)).measure(())
    assert_allclose(found["test_error"], np.delete(squares, train).mean(), rtol=tolerance)
    assert_allclose(found["train_error"], squares[train].mean(), rtol=tolerance)


def test_half_precision_keeps_the_weak_directions_that_a_ridge_damps():
    X, y = gaussian_rows()
    X = X.astype(np.float16)
    found, expected = (
        simulate(Regression(mf.Spectrum.from_features(one, y), 120, 1e-3), np.inf, 4, rng=0).runs.test_error
        for one in (X, X.astype(float))
    )
    assert_allclose(found, expected, rtol=1e-6)


def test_ridge_lets_thermal_noise_be_drawn_on_a_steep_spectrum():
    model = Regression(mf.Spectrum([1, 1e-30], [1, 1]), 200, 10.0, 2.0)
    result = simulate(model, np.inf, 400, sample_noise=True, rng=0)
    assert abs(result.test_error - solve(model, np.inf).test_error) < 4 * result.test_error_stderr < 0.01
