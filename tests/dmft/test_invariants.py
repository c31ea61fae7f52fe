"""Properties that hold for every model."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.dmft import Regression, learning_curve, order_parameters, solve

from . import reference
from .strategies import FIELDS, assert_same, first_time, log_uniform, models, some_times, spectra, zero_or


def with_spectrum(model, **changes):
    return replace(model, spectrum=replace(model.spectrum, **changes))


@pytest.mark.skipif(not reference.HAS_EXTENDED_PRECISION, reason="this platform has no extended precision")
@given(models(), log_uniform(1e-4, 1e5))
def test_true_error_is_below_numerical_error(model, age):
    time = age * first_time(model)
    result = solve(model, time)
    expected, floor = reference.errors(model, time)
    for name in FIELDS:
        assert abs(getattr(result, name) - expected[name]) <= result.numerical_error + floor, name


@given(spectra(rows=False), zero_or(1e-6, 1), zero_or(1e-3, 1))
def test_population_gradient_flow(spectrum, ridge, temperature):
    """The closed form also checks `numerical_error` where errors decay through hundreds of decades."""
    eta, ridge = spectrum.eigenvalues, ridge * spectrum.eigenvalues.max()
    model = Regression(spectrum, np.inf, ridge, temperature, reduction="mean")
    times = np.geomspace(1e-3 / eta.max(), 200 / eta.min(), 25)
    rates = (eta + ridge).astype(np.longdouble)
    exponents = -times[:, None] * rates
    expected = ((ridge + eta * np.exp(exponents)) / rates) ** 2 @ spectrum.power + spectrum.residual
    expected -= temperature * np.expm1(2 * exponents) @ (eta / rates)
    result = solve(model, times)
    assert np.all(np.abs(result.test_error - expected) <= result.numerical_error + 1e-300)
    assert_allclose(
        solve(replace(model, samples=1e25), times[:12]).test_error,
        expected[:12].astype(float),
        1e-9,
        1e-12 * expected[0],
    )


@given(models())
def test_errors_are_ordered(model):
    result = solve(model, some_times(model))
    assert all(np.all(getattr(result, name) >= 0) for name in FIELDS)
    assert np.all(result.bias <= result.mean_predictor_error)
    assert np.all(result.mean_predictor_error <= result.test_error)
    assert_allclose(result.bias + result.variance, result.test_error, rtol=1e-14)
    start = model.spectrum.power.sum() + model.spectrum.residual
    assert_allclose([result.test_error[0], result.train_error[0]], [start, start + model.noise_variance], rtol=1e-13)


@given(models(ridge=0.0, temperature=0.0))
def test_train_error_falls(model):
    result = solve(model, some_times(model))
    assert np.all(np.diff(result.train_error) <= result.numerical_error[1:] + result.numerical_error[:-1])


@given(models(), st.integers(0, 100))
def test_order_of_modes_and_times_does_not_matter(model, seed):
    rng, spectrum = np.random.default_rng(seed), model.spectrum
    order, times = rng.permutation(spectrum.modes), rng.choice(some_times(model), 20)
    shuffled = solve(with_spectrum(model, eigenvalues=spectrum.eigenvalues[order], power=spectrum.power[order]), times)
    result = solve(model, times)
    assert_same(result, shuffled)
    assert_allclose(result.test_error[3], solve(model, times[3]).test_error, rtol=0, atol=result.numerical_error[3])


@given(models(), log_uniform(1e-12, 1e12))
def test_scale_of_eigenvalues_does_not_matter(model, scale):
    scaled = replace(with_spectrum(model, eigenvalues=scale * model.spectrum.eigenvalues), ridge=scale * model.ridge)
    assert_same(solve(model, some_times(model)), solve(scaled, some_times(model) / scale))


@given(models())
def test_mean_reduction_rescales_time_ridge_and_temperature(model):
    P = model.samples
    mean = replace(model, reduction="mean", ridge=model.ridge / P, temperature=model.temperature / P)
    assert_same(solve(model, some_times(model)), solve(mean, some_times(model) * P))


@given(models(), st.sampled_from(["temperature", "noise_variance", "power"]))
def test_errors_are_affine(model, name):
    def at(amount):
        changed = (
            with_spectrum(model, power=amount * model.spectrum.power)
            if name == "power"
            else replace(model, **{name: amount})
        )
        return solve(changed, some_times(model)[:-1])

    low, middle, high = at(0.0), at(1.0), at(2.0)
    allowed = low.numerical_error + 2 * middle.numerical_error + high.numerical_error
    for field in FIELDS:
        assert np.all(np.abs(getattr(low, field) - 2 * getattr(middle, field) + getattr(high, field)) <= allowed)


@given(models(), log_uniform(1e-4, 10))
def test_flow_equilibrium_and_learning_curve_agree(model, ridge):
    model = replace(model, ridge=ridge * model.spectrum.eigenvalues.max())
    at_rest = solve(model, [np.inf])
    assert_same(at_rest, solve(model, [50 / model.ridge]))
    assert_same(at_rest, learning_curve(replace(model, samples=model.samples / 2), [model.samples]))


@given(models(ridge=0.0))
def test_no_ridge_is_the_limit_of_late_times(model):
    # The limits do not commute at samples = width = modes, and beside that point no time is late enough.
    assume(not np.allclose([model.samples, model.width], model.spectrum.modes, rtol=1e-5))
    late = solve(model, [1e40 * first_time(model), 1e50 * first_time(model), np.inf])
    if np.isinf(late.test_error[-1]):
        assert late.test_error[1] > 100 * late.test_error[0]
    else:
        assert_allclose(late.test_error[1], late.test_error[2], rtol=1e-10, atol=1e-12 * solve(model, 0).train_error)


@given(models(plain=True), log_uniform(1e-3, 10))
def test_finite_size_term_settles_on_its_equilibrium(model, ridge):
    model = replace(model, samples=model.samples + 30, ridge=ridge * model.spectrum.eigenvalues.max())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mf.FiniteSizeWarning)
        try:
            at_rest = solve(model, [np.inf], finite_size=True)
        except mf.ConvergenceError:
            assume(False)
        assert_same(at_rest, solve(model, [40 / model.ridge], finite_size=True))
        assert_same(at_rest, learning_curve(model, [model.samples], finite_size=True))


@given(models())
def test_correlation_and_noise_are_covariances(model):
    times = some_times(model)[:-1]
    result, order = solve(model, times), order_parameters(model, times)
    for matrix, diagonal in ((order.correlation, result.test_error), (order.noise, result.train_error)):
        assert np.array_equal(matrix, matrix.T)
        assert np.all(np.abs(matrix.diagonal() - diagonal) <= 2 * result.numerical_error + 1e-50)
        assert np.linalg.eigvalsh(matrix)[0] >= -len(times) * result.numerical_error.max() - 1e-50
    if model.spectrum.rows == np.inf:
        bias = order.mode_means**2 @ model.spectrum.eigenvalues + model.spectrum.residual
        assert np.all(np.abs(bias - result.bias) <= 2 * result.numerical_error)


@given(models())
def test_memory_is_the_inverse_of_one_minus_response(model):
    """K = (1 − R)⁻¹ reads memory = R + R ∗ memory."""
    points, weights = np.polynomial.legendre.leggauss(24)
    end = 1 / (model.ridge + model.spectrum.eigenvalues.sum() * (1 + model.samples) * (1 + 1 / model.width))
    order = order_parameters(model, end * np.r_[0, (1 + points) / 2, 1])
    response, memory = order.response[:, 0], order.memory[:, 0]
    assert_allclose(response[0], -model.spectrum.eigenvalues.sum(), rtol=1e-13)
    convolution = end / 2 * weights @ (response[1:-1] * memory[-2:0:-1])
    assert_allclose(memory[-1], response[-1] + convolution, rtol=0, atol=1e-10 * -response[0])
    assert not np.triu(order.response, 1).any()


@given(
    st.one_of(
        models().map(lambda model: model.spectrum),
        st.builds(mf.Spectrum.power_law, st.floats(1.01, 8), st.floats(1.01, 8)),
    ),
    log_uniform(1e-3, 1e9),
    zero_or(1e-30, 1e10),
    st.just(np.inf) | log_uniform(1e-2, 1e9),
    st.lists(st.floats(0, 1e20) | st.just(np.inf), min_size=1, max_size=5),
)
def test_whole_range_is_solved(spectrum, samples, ridge, width, times):
    model = Regression(spectrum, min(samples, spectrum.rows), ridge, 0.1, 0.1, width)
    result = solve(model, times)
    finite = np.isfinite(result.test_error)
    assert np.all(result.numerical_error[finite] <= 1e-9 * (result.test_error + result.train_error)[finite])
    assert np.all(np.isinf(np.array(times)[~finite]))


@pytest.mark.skipif(not reference.HAS_EXTENDED_PRECISION, reason="this platform has no extended precision")
@pytest.mark.parametrize("age", [1.0001e4, 9.999e4])
def test_numerical_error_has_a_margin_at_both_ends_of_a_decade(age):
    model = Regression(mf.Spectrum.power_law(1.5, 9, 3000), 999)
    time = age * first_time(model)
    result = solve(model, time)
    expected, floor = reference.errors(model, time)
    for name in FIELDS:
        assert abs(getattr(result, name) - expected[name]) <= result.numerical_error / 3 + floor, name


def test_order_parameters_settle_when_every_row_is_trained_on():
    model = Regression(mf.Spectrum([1, 0.5, 0.2], [1, 1, 1], rows=3), 3, 1e-6, 0.1)
    assert_allclose(order_parameters(model, np.inf).correlation, solve(model, np.inf).test_error, rtol=1e-9)
    with pytest.raises(ValueError, match="times must be finite"):
        order_parameters(replace(model, ridge=0.0), np.inf)


@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100, 1e200])
@pytest.mark.parametrize(("rows", "samples", "heat"), [(30, 30, 0.0), (40, 20, 0.1), (np.inf, 16, 0.1)])
def test_scale_of_errors_does_not_matter(scale, rows, samples, heat):
    def results(unit):
        eta = np.arange(1.0, 31) ** -1.5
        model = Regression(mf.Spectrum(eta, unit * eta, unit * heat, rows), samples, 0, unit * heat, unit * heat)
        times, finite_size = [0, 1, 1e7, np.inf], rows == np.inf
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mf.FiniteSizeWarning)
            curves = solve(model, times, finite_size), learning_curve(model, [5, samples], finite_size)
        order = order_parameters(model, times[:-1])
        return [order.correlation, order.noise, *(getattr(curve, name) for curve in curves for name in FIELDS)]

    for found, expected in zip(results(scale), results(1.0), strict=True):
        assert_allclose(found / scale, expected, rtol=1e-9, atol=1e-12)
