"""Closed forms, independent integrals, and values from an independent implementation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import meanfield as mf
from meanfield.descent import Mixture, TeacherStudent, solve
from meanfield.descent.theory.mehler import Grid

from .cases import PURE_NOISE, SKEWED_XOR, TWO_CLUSTERS, XOR, assert_within

TIMES = [1, 5, 20, 50]


def marchenko_pastur_mean(function, alpha):
    low, high = (1 - alpha**-0.5) ** 2, (1 + alpha**-0.5) ** 2
    weighted = lambda x: function(x) * alpha / (2 * np.pi * x)  # noqa: E731
    return integrate.quad(weighted, low, high, weight="alg", wvar=(0.5, 0.5), epsabs=1e-13, epsrel=1e-13)[0]


def test_state_evolution_of_two_clusters():
    r = solve(TWO_CLUSTERS, mf.GradientDescent(1.0, 50), decoupled=True)
    expected = [
        [0.531134, 0.241794, 0.500000, 0.509411],
        [0.458598, 0.217653, 1.130893, 2.101335],
        [0.519031, 0.237493, 1.614589, 5.108023],
        [0.555035, 0.243975, 1.772155, 6.528608],
    ]
    found = np.transpose([r.test_loss, r.test_error, r.overlap[:, 0, 0], r.self_overlap[:, 0, 0]])
    assert_allclose(found[TIMES], expected, rtol=0, atol=1e-6)
    assert r.method == "quadrature" and r.numerical_error.max() < 1e-6


def test_plain_descent_on_two_clusters():
    r = solve(TWO_CLUSTERS, mf.GradientDescent(1.0, 50))
    assert r.test_loss_stderr.max() < 1e-3
    assert_within(r.train_loss[TIMES], [0.4364, 0.2825, 0.2154, 0.2050], np.hypot(r.train_loss_stderr[TIMES], 1.5e-4))
    assert_within(r.test_loss[TIMES], [0.5311, 0.4615, 0.4778, 0.4881], np.hypot(r.test_loss_stderr[TIMES], 1.5e-4))


def test_mini_batches_on_two_clusters():
    optimizer = mf.GradientDescent(0.3, 50, batch=0.2)
    r = solve(TWO_CLUSTERS, optimizer)
    assert r.test_loss_stderr.max() < 1e-3
    assert_within(r.train_loss[-1], 0.2321, np.hypot(r.train_loss_stderr[-1], 1e-4))
    assert_within(r.test_loss[-1], 0.4772, np.hypot(r.test_loss_stderr[-1], 2e-4))
    assert abs(solve(TWO_CLUSTERS, optimizer, decoupled=True).test_loss[-1] - 0.5195) < 5e-5


def test_hinge_loss():
    """Against 300 simulations at d = 1000."""
    r = solve(replace(TWO_CLUSTERS, loss="hinge"), mf.GradientDescent(0.3, 30))
    assert_within(r.train_loss[-1], 0.1279, np.hypot(r.train_loss_stderr[-1], 6e-4))
    assert_within(r.test_loss[-1], 0.5789, np.hypot(r.test_loss_stderr[-1], 6e-4))


def test_state_evolution_of_xor():
    r, times = solve(XOR, mf.GradientDescent(0.5, 50), decoupled=True), TIMES[1:]
    assert r.method == "quadrature" and r.numerical_error.max() < 1e-4
    assert_within(r.test_loss[times], [0.43729, 0.2602, 0.394], np.array([2e-6, 1e-4, 2e-3]))
    assert_within(r.test_error[times], [0.1865, 0.1090, 0.167], np.array([2e-5, 1e-4, 1e-3]))
    assert_within(r.overlap[times, 0, 0], [2.02116, 4.147, 5.53], np.array([2e-6, 3e-4, 3e-3]))
    assert_within(r.self_overlap[times, 0, 0], [1.2892, 3.477, 8.65], np.array([2e-5, 1e-3, 5e-2]))


def test_plain_descent_on_xor():
    r, times = solve(XOR, mf.GradientDescent(0.5, 50)), TIMES[1:]
    assert r.test_loss_stderr.max() <= 1.5e-3
    train_stderr, test_stderr = r.train_loss_stderr[times], r.test_loss_stderr[times]
    assert_within(r.train_loss[times], [0.3235, 0.0924, 0.0531], np.hypot(train_stderr, [4e-4, 3e-4, 1e-4]))
    assert_within(r.test_loss[times], [0.5109, 0.3044, 0.2903], np.hypot(test_stderr, [5e-4, 8e-4, 9e-4]))


def test_skewed_xor():
    optimizer = mf.GradientDescent(0.5, 20)
    assert_within(solve(SKEWED_XOR, optimizer, decoupled=True).test_loss[-1], 0.2982, 2e-4)
    r = solve(SKEWED_XOR, optimizer)
    assert_within(r.train_loss[-1], 0.0699, np.hypot(r.train_loss_stderr[-1], 1e-4))
    assert_within(r.test_loss[-1], 0.2690, np.hypot(r.test_loss_stderr[-1], 2e-4))


@pytest.mark.parametrize(("alpha", "ridge"), [(2, 0.05), (0.7, 0.6)])
def test_fixed_point_of_decoupled_descent_on_noise(alpha, ridge):
    r = solve(replace(PURE_NOISE, alpha=alpha, ridge=ridge), mf.GradientDescent(0.3, 400), decoupled=True)
    assert_allclose(r.self_overlap[-1], 1 / (alpha * (1 + ridge) ** 2 - 1), rtol=1e-11)


@pytest.mark.parametrize(("alpha", "rate", "ridge"), [(2, 0.3, 0.05), (1.3, 0.1, 0.0)])
def test_plain_descent_on_noise_follows_marchenko_pastur(alpha, rate, ridge):
    def norm(x):
        left = (1 - rate * (x + ridge)) ** 30
        return 0.25 * left**2 + x / alpha * ((1 - left) / (x + ridge)) ** 2

    r = solve(replace(PURE_NOISE, alpha=alpha, ridge=ridge), mf.GradientDescent(rate, 30))
    assert_allclose(r.self_overlap[-1], marchenko_pastur_mean(norm, alpha), rtol=1e-12)


def test_teacher_student_regression_follows_marchenko_pastur():
    task = TeacherStudent([1, 0], 3, [0.2, 0.7], "square", ridge=1 / 6, channel="linear", noise_variance=0.3)
    r = solve(task, mf.GradientDescent(0.3, 10), keep="response")

    def error(x):
        left = (1 - 0.3 * (x + 1 / 6)) ** 10
        gain = (1 - left) / (x + 1 / 6)
        return (0.2 * left + x * gain - 1) ** 2 + (0.7 * left) ** 2 + 0.3 * x / 3 * gain**2

    assert_allclose(r.test_error[-1], marchenko_pastur_mean(error, 3), rtol=1e-9)
    assert_allclose(r.test_loss, (r.test_error + 0.3) / 2, rtol=1e-9)
    response = [marchenko_pastur_mean(lambda x, n=n: 0.3 * (1 - 0.3 * (x + 1 / 6)) ** n, 3) for n in range(10)]
    assert_allclose(r.response[1:, 0, 0, 0], response, rtol=1e-11)


def test_first_step_with_sharp_gradients():
    """At Q = 100 a fixed Gauss–Hermite rule is off by percents. Two steps test the mean over two times as well."""
    task, z = replace(TWO_CLUSTERS, init=[1, 10], ridge=0), np.linspace(-8, 8, 1601)
    r, weights = solve(task, mf.GradientDescent(1.0, 2), decoupled=True, keep="correlation"), stats.norm.pdf(z) * 0.01
    (m0, m1, _), q = r.overlap[:, 0, 0], r.correlation[..., 0, 0]
    first = m0 + np.sqrt(q[0, 0]) * z
    slope = q[1, 0] / q[0, 0]
    second = m1 + slope * (first[:, None] - m0) + np.sqrt(q[1, 1] - slope * q[1, 0]) * z
    g0, g1 = special.expit(-first), special.expit(-second)
    decay0, decay1 = 1 - weights @ (g0 * (1 - g0)), 1 - weights @ (g1 * (1 - g1)) @ weights
    signal = np.array([1, 10]) * decay0 * decay1 + [decay1 * weights @ g0 + weights @ g1 @ weights, 0]
    noise = weights @ (decay1 * g0[:, None] + g1) ** 2 @ weights / task.alpha
    assert_allclose(q[2, 2], signal @ signal + noise, rtol=1e-8)


def test_mehler_formula_in_the_plane():
    """E exp(a·z) exp(b·z') = exp(|a|²/2 + |b|²/2 + aᵀRb), for a correlation with no symmetry."""
    grid, correlation = Grid(2, 30, 3.0), np.array([[0.7, -0.4], [0.2, 0.5]])
    earlier, latest = np.array([[0.3, -0.2], [0.1, 0.4]]), np.array([[-0.4, 0.1], [0.2, 0.3]])
    values = [np.exp(rows @ grid.points - 0.5 * np.sum(rows**2, axis=1)[:, None]) for rows in (earlier, latest)]
    first, second = (grid.expand(one, one**2 @ grid.weights) for one in values)
    found = np.empty((1, 2, 2))
    grid.products(first[None], second, correlation[None], found)
    assert_allclose(found[0], np.exp(earlier @ correlation @ latest.T), rtol=1e-8)


@pytest.mark.parametrize("decoupled", [False, True])
def test_error_of_curved_boundaries(decoupled):
    """With the sign of √(1 + h₁²) − √(1 + h₂²), the boundary is two lines that cross, and wedges are thin."""
    optimizer, task = mf.GradientDescent(1e-9, 1), Mixture.xor(overlap=0.6)
    right = stats.norm.cdf(1.8 / np.sqrt(2 * 1.36))
    r = solve(task, optimizer, decoupled)
    assert_within(r.test_error[0], 2 * right * (1 - right), r.numerical_error[0])
    one_unit = replace(TWO_CLUSTERS, init=[1, 1], labels=[1, 1], head=[1, 1 - np.sqrt(1.0001)])
    inside = np.diff(stats.norm.cdf([-0.01, 0.01], 1, np.sqrt(2)))
    assert_allclose(solve(one_unit, optimizer, decoupled).test_error[0], inside, rtol=1e-4)
