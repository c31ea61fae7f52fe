"""Classic problems against their published values, and against closed forms where there are any."""

import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize
from sympy import cosh, erf, erfc, exp, log, pi, sech, sqrt, tanh

import meanfield as mf

from ..dmft.strategies import log_uniform

E = mf.gaussian_mean
m, q, q0, q_hat, v, x, y, z, h, T, alpha, beta = sympy.symbols("m q q0 q_hat v x y z h T alpha beta")
MAGNET = mf.Equations.from_potential(m**2 / 2 - log(2 * cosh(beta * (m + h))) / beta, {m: "min"})
FIELD = beta * (sqrt(q) * z + h)
GLASS = mf.Equations.from_potential(-beta / 4 * (1 - q) ** 2 - E(log(2 * cosh(FIELD)), z) / beta, {q: "max"})


def mean(function):
    return integrate.quad(lambda z: function(z) * math.exp(-z * z / 2), -12, 12, epsabs=1e-14, epsrel=1e-12)[
        0
    ] / math.sqrt(2 * math.pi)


@settings(max_examples=20)
@given(log_uniform(1.02, 30), st.floats(1.05, 20), st.floats(1.05, 20))
def test_curie_weiss_in_a_field(coupling, left, right):
    turn = math.sqrt(1 - 1 / coupling)
    spinodal = turn - math.atanh(turn) / coupling
    diagram = MAGNET.branches(h, (-left * spinodal, right * spinodal), [{m: 0.9}], beta=coupling)
    assert_allclose(diagram.folds, [-spinodal, spinodal], rtol=1e-10)
    assert_allclose(diagram.crossings, [0], atol=1e-12)
    assert [one.stable for one in diagram] == [True, False, True] and not len(diagram.branch_points)
    for one in diagram:
        assert_allclose(one[m], np.tanh(coupling * (one[m] + one[h])), atol=1e-12)


@settings(max_examples=20)
@given(st.floats(0.05, 0.95), log_uniform(1.1, 100), st.just(0.0) | log_uniform(1e-9, 1e-3))
def test_curie_weiss_pitchfork_and_its_near_miss(low, high, field):
    diagram = MAGNET.branches(beta, (low, high), [{m: 0.9}, {m: -0.9}], h=field)
    assert [one.stable for one in diagram].count(False) == 1 and not len(diagram.crossings)
    if field:
        assert len(diagram) == 3 and len(diagram.folds) == 1 and not len(diagram.branch_points)
    else:
        assert len(diagram) == 4 and not len(diagram.folds)
        assert_allclose(diagram.branch_points, [1], rtol=1e-9)


@given(log_uniform(1e-12, 1e3), log_uniform(0.1, 1e3))
def test_solve_ends_where_iteration_does(start, coupling):
    expected = 0.0
    if coupling > 1.0001:
        expected = optimize.brentq(lambda m: math.tanh(coupling * m) / m - 1, 1e-9, 1, xtol=1e-15)
    elif coupling > 0.9999:
        coupling = 1
    assert_allclose(MAGNET.solve({m: -start}, beta=coupling, h=0)[m], -expected, rtol=1e-11)


def test_sherrington_kirkpatrick():
    expected = optimize.brentq(lambda q: mean(lambda z: math.tanh(2 * math.sqrt(q) * z) ** 2) - q, 0.1, 1, xtol=1e-15)
    iterated = mf.Equations({q: E(tanh(FIELD) ** 2, z)})
    for equations in (GLASS, iterated):
        for start in (1e-9, 0.1, 0.9, 50):
            found = equations.solve({q: start}, beta=2, h=0)
            assert abs(found[q] - expected) < 1e-12 and round(found[q], 3) == 0.530 and found.stable
        assert equations.solve({q: 0.9}, beta=0.8, h=0)[q] == 0
        diagram = equations.branches(beta, (0.5, 3), [{q: 0.9}], h=0)
        assert_allclose(diagram.branch_points, [1], rtol=1e-9)
        assert len(diagram) == 3 and not len(diagram.crossings)
    paramagnet = GLASS.solve({q: 0}, beta=2, h=0)
    assert paramagnet.potential < GLASS.solve({q: 0.9}, beta=2, h=0).potential and not paramagnet.stable


def test_de_almeida_thouless_line():
    """Near T = 1, h² = (4/3)(1 − T)³; at low temperature, T = (4/3) exp(−h²/2)/√(2π)."""
    replicon = 1 - beta**2 * E(sech(FIELD) ** 4, z)

    def line(temperature):
        return GLASS.branches(h, (1e-6, 5), [{q: 0.9}], beta=1 / temperature).zeros(replicon).item()

    assert_allclose(line(0.999) ** 2, 4 / 3 * 1e-9, rtol=5e-3)
    assert_allclose(4 / 3 * math.exp(-(line(1e-3) ** 2) / 2) / math.sqrt(2 * math.pi), 1e-3, rtol=1e-2)
    field = line(0.5)
    overlap = GLASS.solve({q: 0.9}, beta=2, h=field)[q]
    assert_allclose(4 * mean(lambda z: math.cosh(2 * (math.sqrt(overlap) * z + field)) ** -4), 1, rtol=1e-10)


def test_hopfield_capacity():
    def load(y):
        return (math.erf(y) / y - 2 / math.sqrt(math.pi) * math.exp(-y * y)) ** 2 / 2

    expected = -optimize.minimize_scalar(lambda y: -load(y), (1, 1.5, 2)).fun
    reduced = mf.Equations({y: erf(y) / (sqrt(2 * alpha) + 2 / sqrt(pi) * exp(-(y**2)))}, where=y >= 0)
    field = m + sqrt(alpha * v) * z
    rules = {m: E(sympy.sign(field), z), x: E(z * sympy.sign(field), z) / sqrt(alpha * v), v: 1 / (1 - x) ** 2}
    for equations, start in ((reduced, {y: 3}), (mf.Equations(rules, where=[x < 1, m >= 0]), {m: 1, x: 0, v: 1})):
        assert_allclose(equations.branches(alpha, (0.01, 0.2), [start]).folds, [expected], rtol=1e-11)
    assert round(expected, 6) == 0.137906


def test_binary_perceptron():
    tail = erfc(z * sqrt(q / (1 - q) / 2)) / 2
    entropy = E(log(2 * cosh(q_hat + sqrt(q_hat) * z)), z) - q_hat * (1 + q) / 2 + 2 * alpha * E(tail * log(tail), z)
    diagram = mf.Equations.from_potential(entropy, {q: "max", q_hat: "min"}).branches(
        alpha, (0.5, 1.8), [{q: 0.5, q_hat: 1}]
    )
    assert (diagram.zeros(entropy).round(3).tolist(), diagram.folds.round(2).tolist()) == ([1.245], [1.49])
    assert sorted(one.stable for one in diagram) == [False, True]


def test_spherical_three_spin():
    potential = -(q**3) / (2 * T**2) - q - log(1 - q)
    diagram = mf.Equations.from_potential(potential, {q: "min"}, where=q >= 0).branches(
        T, (0.4, 0.7), [{q: 0}, {q: 0.9}]
    )
    assert_allclose(diagram.folds, [math.sqrt(3 / 8)], rtol=1e-12)
    assert diagram.crossings.round(3).tolist() == [0.586]
    # With the Parisi parameter x as an unknown, it reaches 1 at the same temperature.
    free_energy = -(1 - (1 - x) * q**3) / (4 * T) - T / 2 * (log(1 - (1 - x) * q) - (1 - x) * log(1 - q)) / x
    broken = mf.Equations.from_potential(free_energy, {q: "max", x: "max"}, where=[q > 0.3, x > 0])
    assert_allclose(broken.branches(T, (0.1, 0.6), [{q: 0.8, x: 0.6}]).zeros(x - 1), diagram.crossings, rtol=1e-10)


@pytest.mark.parametrize("limits", [(0.1, 0.8), (0.01, 5)])
def test_both_folds_of_a_binary_signal(limits):
    snr = alpha / (0.02 + v)
    for update in (1 - E(tanh(snr + sqrt(snr) * z), z), E(1 - tanh(snr + sqrt(snr) * z), z)):
        assert mf.Equations({v: update}).branches(alpha, limits, [{v: 1}]).folds.round(5).tolist() == [0.21637, 0.51085]


def test_one_step_breaking_of_the_spin_glass_with_nested_means():
    """The mean-field free energy at T = 0 is −0.7652 with one step and −0.798 with none (Parisi 1979)."""
    inner = E(cosh(beta * (sqrt(q0) * y + sqrt(q - q0) * z)) ** x, z)
    free_energy = -beta / 4 * (1 - 2 * q + (1 - x) * q**2 + x * q0**2) - (log(2) + E(log(inner), y) / x) / beta
    equations = mf.Equations.from_potential(free_energy, dict.fromkeys((q0, q, x), "max"), where=[q > q0, x > 0])
    found = equations.solve({q0: 0.4, q: 0.95, x: 0.12}, beta=10)
    assert abs(found.potential + 0.7652) < 1e-3 and found.potential > GLASS.solve({q: 0.9}, beta=10, h=0).potential


@pytest.mark.parametrize("bias", [0.88, 1.056, 1.32])
def test_close_branch_points_of_the_biased_spin_glass(bias):
    """The paramagnet loses its stability to m at β = 1/bias, and to q at β = 1. Neither is a first-order transition."""
    field = beta * (sqrt(q) * z + bias * m)
    free_energy = bias * m**2 / 2 - beta / 4 * (1 - q) ** 2 - E(log(2 * cosh(field)), z) / beta
    for equations in (
        mf.Equations.from_potential(free_energy, {m: "min", q: "max"}),
        mf.Equations({m: E(tanh(field), z), q: E(tanh(field) ** 2, z)}, where=q >= 0),
    ):
        diagram = equations.branches(beta, (0.52, 25), [{m: 0.9, q: 0.9}])
        assert_allclose(diagram.branch_points[:2], sorted([1, 1 / bias]), rtol=1e-8)
        assert not len(diagram.crossings) and not len(diagram.instabilities)
        assert not equations.solve({m: 0, q: 0}, beta=3).stable
