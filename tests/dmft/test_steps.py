"""The theory of discrete steps against reference values, the matrix equations, the flow and closed forms."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield import GradientDescent
from meanfield.dmft import Regression, order_parameters, solve

from .dense import dense_solution
from .strategies import FIELDS, assert_same, log_uniform, models, zero_or

BASE = Regression(mf.Spectrum.power_law(1.5, modes=100), 100, 1e-3, noise_variance=0.09)
MOMENTA = st.sampled_from([0.0, 0.5, 0.9, 0.97])


def stable_rate(model, momentum=0.0, rate=1e30, batch=None):
    with pytest.raises(ValueError, match="largest stable rate") as caught:
        solve(model, GradientDescent(rate, 1, momentum, batch))
    return float(re.search(r"largest stable rate is ([\d.e+-]+)", str(caught.value))[1])


def as_schedule(optimizer):
    return replace(optimizer, rate=optimizer.rates)


def solve_if_stable(model, optimizer):
    try:
        return solve(model, optimizer)
    except mf.DivergenceError as error:
        # With momentum, rates that jump about can diverge although each is stable by itself.
        assume("batch" not in str(error) and not (optimizer.momentum and np.ptp(optimizer.rates)))
        raise


@pytest.mark.parametrize("form", [lambda optimizer: optimizer, as_schedule])
@pytest.mark.parametrize(
    ("changes", "options", "halves"),
    [
        (
            {},
            {},
            {1: (0.9877314135, 1.0218424336), 10: (0.4679687003, 0.4755716588), 100: (0.1912464001, 0.1692270267)},
        ),
        ({}, {"momentum": 0.5}, {10: (0.3662952113, 0.3656165922), 100: (0.1450003839, 0.1153582988)}),
        (
            {},
            {"momentum": 0.5, "batch": 20},
            {1: (0.9901381921, 1.0243657853), 100: (0.1473179347, 0.1177958515), 10_000: (0.0988168728, 0.0062442673)},
        ),
        (
            {"width": 50, "temperature": 0.1},
            {"momentum": 0.5, "batch": 0.2},
            {1: (0.9925548914, 1.0267824846), 10: (0.4099529851, 0.4086149179), 10_000: (0.2632113202, 0.0964541920)},
        ),
    ],
)
def test_reference_values(changes, options, halves, form):
    curve = solve(replace(BASE, **changes), form(GradientDescent(0.002, max(halves), **options)))
    assert np.array_equal(curve.times, np.arange(max(halves) + 1))
    for step, expected in halves.items():
        assert_allclose([curve.test_error[step] / 2, curve.train_error[step] / 2], expected, rtol=0, atol=1e-10)


@st.composite
def short_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    modes = draw(st.sampled_from([1, 7, 60]))
    eigenvalues = draw(log_uniform(1e-2, 1e2)) * np.exp(-rng.uniform(0, draw(st.sampled_from([0.1, 1, 8])), modes))
    spectrum = mf.Spectrum(eigenvalues, rng.exponential(size=modes) / modes, draw(zero_or(1e-2, 1)))
    samples = draw(st.sampled_from([modes, np.inf]) | log_uniform(2, 1e4))
    model = Regression(
        spectrum,
        samples,
        draw(zero_or(1e-3, 1)) * eigenvalues.max(),
        draw(zero_or(1e-3, 0.1)),
        draw(zero_or(1e-2, 1)),
        draw(st.sampled_from([np.inf, samples]) | log_uniform(2, 1e3)),
        "mean" if samples == np.inf else draw(st.sampled_from(["sum", "mean"])),
    )
    momentum, steps = draw(MOMENTA), draw(st.integers(1, 14))
    rate = stable_rate(model, momentum) * draw(st.just(0.999) | log_uniform(1e-3, 0.99))
    batch = draw(st.sampled_from([None, 0.5, int(min(samples, 30))]))
    return model, GradientDescent(rate, steps, momentum, batch), rng


@given(short_problems())
def test_both_solvers_equal_the_matrix_equations(problem):
    model, optimizer, rng = problem
    varying = replace(optimizer, rate=optimizer.rate * rng.random(optimizer.steps) * rng.choice([0.3, 1]))
    for one in (optimizer, as_schedule(optimizer), varying):
        curve, expected = solve_if_stable(model, one), dense_solution(model, one)
        for name in ("test_error", "train_error", "bias"):
            assert_allclose(getattr(curve, name), expected[name], rtol=1e-9, atol=1e-9)
            assert np.all(np.abs(getattr(curve, name) - expected[name]) <= curve.numerical_error)
    cold = dense_solution(replace(model, temperature=0), varying)["test_error"]
    assert_allclose(curve.mean_predictor_error, cold, rtol=1e-9, atol=1e-9)


@given(short_problems())
def test_order_parameters_equal_the_matrix_equations(problem):
    model, optimizer, _ = problem
    solve_if_stable(model, optimizer)
    found, expected = order_parameters(model, optimizer), dense_solution(model, optimizer)
    for name in ("correlation", "noise", "response", "memory", "mode_means"):
        assert_allclose(getattr(found, name), expected[name], rtol=0, atol=1e-9 * (1 + np.abs(expected[name]).max()))
    assert np.linalg.eigvalsh(found.correlation)[0] > -1e-9 * found.correlation.max()


@given(models(), MOMENTA, log_uniform(1e-4, 0.999), st.integers(1, 1500), st.sampled_from([None, 0.3]))
def test_solvers_agree_on_long_runs_and_obey_the_invariants(model, momentum, share, steps, batch):
    optimizer = GradientDescent(share * stable_rate(model, momentum), steps, momentum, batch)
    curve = solve_if_stable(model, optimizer)
    assert_same(curve, solve(model, as_schedule(optimizer)))
    assert all(np.all(getattr(curve, name) >= 0) for name in FIELDS) and np.all(curve.bias <= curve.test_error)
    assert abs(curve.test_error[0] - model.spectrum.power.sum() - model.spectrum.residual) <= curve.numerical_error[0]


@given(models(), st.sampled_from([0.0, 0.6]))
def test_steps_tend_to_the_flow(model, momentum):
    """The gap is of first order in the rate, so two rates extrapolate to the flow."""
    time = 2 * stable_rate(model)
    flow = solve(model, time)
    coarse, fine = (solve(model, GradientDescent(time * (1 - momentum) / n, n, momentum)) for n in (1000, 2000))
    for name in FIELDS:
        extrapolated = 2 * getattr(fine, name)[-1] - getattr(coarse, name)[-1]
        assert (
            abs(extrapolated - getattr(flow, name)) <= 3e-5 * (fine.train_error.max() + fine.test_error.max()) + 1e-200
        )


@pytest.mark.parametrize("decay", [1.01, 1.5, 6])
def test_infinite_power_law_with_strong_momentum(decay):
    """With infinitely many samples the modes are independent, and those past the list have barely moved."""
    spectrum, steps = mf.Spectrum.power_law(decay, 4), 300
    eigenvalues = np.arange(1.0, 20_001) ** -decay
    left, speed = np.ones((2, 20_000)) * [[1], [0]]
    for _ in range(steps):
        speed = 0.99 * speed - eigenvalues * left
        left += 3 * speed
    model, optimizer = Regression(spectrum, np.inf, reduction="mean"), GradientDescent(3, steps, 0.99)
    for one in (optimizer, as_schedule(optimizer)):
        assert_allclose(solve(model, one).test_error[-1], np.arange(1.0, 20_001) ** -4 @ left**2, rtol=1e-9)


@given(log_uniform(0.05, 20), zero_or(1e-2, 1e2), MOMENTA)
def test_largest_stable_rate_is_the_marchenko_pastur_edge(ratio, ridge, momentum):
    model = Regression(mf.Spectrum(np.full(200, 3.0), np.ones(200)), 200 * ratio, ridge)
    limit = 2 * (1 + momentum) / (ridge + 3 * (np.sqrt(200) + np.sqrt(model.samples)) ** 2)
    assert_allclose(stable_rate(model, momentum, 1.0001 * limit), limit, rtol=1e-8)
    assert np.isfinite(solve(model, GradientDescent(0.9999 * limit, 50, momentum)).test_error).all()


@pytest.mark.parametrize(("samples", "momentum", "ridge"), [(np.inf, 0.0, 0.0), (12, 0.5, 0.05), (5, 0.0, 0.0)])
def test_batch_criterion_separates_growth_from_decay(samples, momentum, ridge):
    model = Regression(mf.Spectrum([1.0, 0.9, 0.8] * 3, np.ones(9)), samples, ridge, reduction="mean")
    limit = stable_rate(model, momentum, 0.9 * stable_rate(model, momentum), batch=1)
    assert np.isfinite(solve(model, GradientDescent(0.9999 * limit, 10, momentum, 1)).train_error).all()
    for share in (0.97, 1.03):
        rises = np.diff(dense_solution(model, GradientDescent(share * limit, 70, momentum, 1))["train_error"])
        assert (rises[-1] > rises[-11] > 0) == (share > 1)


def test_diverging_schedules_raise():
    limit, cosine = stable_rate(BASE), (1 + np.cos(np.linspace(0, np.pi, 500))) / 2
    for rates, batch in ((1.5 * limit * cosine, None), (np.full(20, 1.01 * limit), None), (0.9 * limit * cosine, 1)):
        with pytest.raises(ValueError, match=r"diverges|unstable"):
            solve(BASE, GradientDescent(rates, len(rates), batch=batch))
    with pytest.raises(ValueError, match="diverges"):
        solve(BASE, GradientDescent(1e300 * cosine, 500))


def test_schedule_may_pass_the_limit_if_it_converges():
    model = Regression(mf.Spectrum([1.0, 0.3, 0.1], np.ones(3)), 50, temperature=0.01, reduction="mean")
    optimizer = GradientDescent(stable_rate(model) * np.tile([0.4, 0.5, 1.8, 0.0], 4), 16, batch=25)
    assert_allclose(solve(model, optimizer).test_error, dense_solution(model, optimizer)["test_error"], rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units_do_not_matter(scale):
    spectrum = mf.Spectrum(BASE.spectrum.eigenvalues * scale, BASE.spectrum.power / scale)
    scaled = Regression(spectrum, 100, 1e-3 * scale, 0.1 / scale, 0.09 / scale)
    for form in (lambda optimizer: optimizer, as_schedule):
        expected = solve(replace(BASE, temperature=0.1), form(GradientDescent(0.002, 50, 0.5, 20))).test_error
        assert_allclose(solve(scaled, form(GradientDescent(0.002 / scale, 50, 0.5, 20))).test_error * scale, expected)
        still = solve(BASE, form(GradientDescent(1e-300, 3)))
        assert_allclose(still.test_error, BASE.spectrum.power.sum(), rtol=1e-11)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: GradientDescent(0, 10), "rate"),
        (lambda: GradientDescent([0.1, np.nan], 2), r"rate\[1\]"),
        (lambda: GradientDescent([0.1, 0.2], 3), "each of the 3 steps"),
        (lambda: GradientDescent([0.0], 1), "all zeros"),
        (lambda: GradientDescent(0.1, 2.5), "steps"),
        (lambda: GradientDescent(0.1, 10**9), "size limit"),
        (lambda: GradientDescent(0.1, 10, 1.0), "momentum"),
        (lambda: GradientDescent(0.1, 10, batch=32.0), "Use an int"),
        (lambda: solve(BASE, GradientDescent(1e-3, 10, batch=101)), "batch must not exceed"),
        (lambda: solve(BASE, GradientDescent(1e-3, 10), finite_size=True), "continuous time"),
        (lambda: order_parameters(BASE, GradientDescent([1e-3, 2e-3], 2)), "constant rate"),
        (lambda: order_parameters(BASE, GradientDescent(1e-3, 5000)), "size limit"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_order_parameters_of_a_vanishing_rate_given_as_an_array():
    model = mf.dmft.Regression(mf.Spectrum([1.0, 0.5], [0.75, 0.25]), 10)
    order = mf.dmft.order_parameters(model, mf.GradientDescent(np.full(5, 1e-200), 5))
    assert np.abs(order.correlation - 1).max() < 1e-10


def test_strong_momentum_on_a_slow_power_law_fails_with_our_error():
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.01, 20), 40, noise_variance=1.0, reduction="mean")
    with pytest.raises(mf.ConvergenceError, match="could not be solved"):
        mf.dmft.compute_optimal(model, GradientDescent([0.1, 0], 2, 0.999, batch=0.5), 60_000)
