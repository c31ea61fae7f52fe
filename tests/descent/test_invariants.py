from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

import meanfield as mf
from meanfield.descent import Head, Mixture, simulate, solve
from meanfield.descent.objective import ACTIVATIONS

from .cases import SCORES, SKEWED_XOR, TWO_CLUSTERS, assert_within, problems, random_problem, seeds

few = settings(max_examples=10)
FIELDS = (*SCORES, "overlap", "self_overlap")
f, y, u, v = sympy.symbols("f y u v")


@few
@given(problems)
def test_quadrature_equals_sampling(problem):
    exact, sampled = (solve(*problem, True, method=method) for method in ("quadrature", "sampling"))
    for name in FIELDS:
        assert_within(getattr(sampled, name), getattr(exact, name), getattr(sampled, f"{name}_stderr"), 5e-4, sigmas=5)


@few
@given(problems)
def test_both_algorithms_share_the_first_step(problem):
    plain, decoupled = (simulate(*problem, 30, one, runs=2, rng=0) for one in (False, True))
    assert_allclose(plain.runs.self_overlap[:, :2], decoupled.runs.self_overlap[:, :2], rtol=1e-13)
    assert not np.allclose(plain.self_overlap[2], decoupled.self_overlap[2], rtol=1e-7)
    plain, decoupled = (solve(*problem, one) for one in (False, True))
    assert_within(plain.test_loss[:2], decoupled.test_loss[:2], plain.numerical_error[:2], sigmas=5)


@few
@given(problems)
def test_correlation_is_a_covariance(problem):
    for r in (solve(*problem, True, keep="correlation"), simulate(*problem, 20, runs=1, keep="correlation", rng=0)):
        times, _, units, _ = r.correlation.shape
        matrix = r.correlation.transpose(1, 2, 0, 3).reshape(times * units, -1)
        assert_allclose(matrix, matrix.T, atol=1e-12)
        assert np.linalg.eigvalsh(matrix)[0] > -1e-7
        assert_allclose(r.correlation[range(times), range(times)], r.self_overlap, atol=1e-12)


@few
@given(seeds)
def test_rotation_changes_nothing(seed):
    task, optimizer = random_problem(seed)
    turn = ortho_group.rvs(7, random_state=seed)[: len(task.init)]
    name = "means" if isinstance(task, Mixture) else "teacher"
    turned = replace(task, init=turn.T @ task.init, **{name: getattr(task, name) @ turn})
    for call in (lambda one: solve(one, optimizer, True), lambda one: simulate(one, optimizer, 20, runs=1, rng=0)):
        before, after = call(task), call(turned)
        assert_allclose(before.test_loss, after.test_loss, rtol=1e-6)
        assert_allclose(before.overlap, after.overlap, atol=1e-6)


@few
@given(seeds)
def test_steps_of_rate_zero_change_nothing(seed):
    task, optimizer = random_problem(seed, most_units=1)
    task = replace(task, head_rate=0.0)
    paused = mf.GradientDescent(np.insert(optimizer.rates, 1, 0.0), optimizer.steps + 1, batch=optimizer.batch)
    assert_allclose(np.delete(solve(task, paused, True).test_loss, 1), solve(task, optimizer, True).test_loss, 1e-8)


def test_plenty_of_data_is_population_descent():
    task, optimizer = replace(SKEWED_XOR, alpha=1e12), mf.GradientDescent(0.5, 8)
    plain, decoupled = solve(task, optimizer), solve(task, optimizer, True)
    for name in SCORES:
        assert_within(getattr(plain, name), getattr(decoupled, name), plain.numerical_error, sigmas=4)


def test_xor_without_overlap_stays_on_the_saddle():
    for task in (Mixture.xor(overlap=0), Mixture.xor(init=np.zeros((4, 2)))):
        r = solve(task, mf.GradientDescent(0.5, 10), decoupled=True)
        assert np.abs(r.overlap).max() < 1e-12
        assert_allclose(r.test_error, 0.5, atol=1e-9)


def test_start_at_zero_is_the_limit_of_small_starts():
    zero, small = (solve(replace(TWO_CLUSTERS, init=[0, size]), mf.GradientDescent(1, 9), True) for size in (0, 3e-4))
    assert_allclose(zero.test_loss, small.test_loss, atol=1e-7)
    assert (zero.test_loss[0], zero.test_error[0]) == pytest.approx((np.log(2), 0.5))


def test_stated_error_matches_the_scatter_between_seeds():
    optimizer = mf.GradientDescent(0.5, 4, batch=0.3)
    exact = solve(TWO_CLUSTERS, optimizer, True).test_loss[-1]
    results = [solve(TWO_CLUSTERS, optimizer, True, method="sampling", rng=seed) for seed in range(24)]
    errors, stated = np.transpose([(r.test_loss[-1] - exact, r.test_loss_stderr[-1]) for r in results])
    assert 0.6 < np.linalg.norm(errors) / np.linalg.norm(stated) < 1.5


def test_many_directions_leave_no_bias():
    """With plenty of data batches make no noise, but chance overlaps among few paths would: 0.002 in the loss."""
    task = replace(TWO_CLUSTERS, alpha=1e9)
    r, exact = solve(task, mf.GradientDescent(0.5, 120, batch=0.1)), solve(task, mf.GradientDescent(0.5, 120), True)
    assert_within(r.test_loss[-1], exact.test_loss[-1], r.test_loss_stderr[-1], 3e-4)


def test_tolerance_is_met():
    optimizer = mf.GradientDescent(1, 10)
    assert 1e-6 < solve(TWO_CLUSTERS, optimizer, tolerance=2e-5).test_loss_stderr.max() <= 2e-5
    usual, fine = (solve(TWO_CLUSTERS, optimizer, True, tolerance=one) for one in (None, 1e-13))
    assert np.all(np.abs(usual.test_loss - fine.test_loss) <= usual.numerical_error)


@pytest.mark.parametrize("activation", sorted(set(ACTIVATIONS) - {"relu"}))
@pytest.mark.parametrize("loss", ["logistic", "square"])
def test_derivatives_match_differences(activation, loss):
    objective = replace(SKEWED_XOR, activation=activation, loss=loss).objective()
    fields, labels, head = np.random.default_rng(0).normal(size=(2, 6)), np.tile([1.0, -1], 3), SKEWED_XOR.head
    terms = objective.terms(fields, labels, head, curvature=True)
    for k, step in enumerate(1e-6 * np.eye(2)[:, :, None]):
        up, down = (objective.terms(fields + sign * step, labels, head) for sign in (1, -1))
        assert_allclose((up.loss - down.loss) / 2e-6, terms.gradient[k], atol=1e-8)
        assert_allclose((up.gradient - down.gradient) / 2e-6, terms.curvature[k], atol=1e-8)
    for k, step in enumerate(1e-6 * np.eye(3)):
        up, down = (objective.terms(fields, labels, head + sign * step) for sign in (1, -1))
        assert_allclose((up.loss - down.loss) / 2e-6, terms.head_gradient[k], atol=1e-8)


def test_sympy_loss_and_head_equal_the_built_in_ones():
    a, b, c = sympy.symbols("a b c")
    output = a * (sympy.sqrt(1 + u**2) - 1) + b * (sympy.sqrt(1 + v**2) - 1) + c
    head = Head(output, [u, v], {a: 1.5, b: -0.7, c: 0.2})
    symbolic = replace(SKEWED_XOR, loss=sympy.log(1 + sympy.exp(-y * f)), head=head)
    optimizer = mf.GradientDescent(0.5, 4)
    for call in (
        lambda task: solve(task, optimizer, True),
        lambda task: solve(task, optimizer),
        lambda task: simulate(task, optimizer, 30, True, runs=1, rng=0),
    ):
        ours, theirs = call(SKEWED_XOR), call(symbolic)
        assert_allclose(ours.test_loss, theirs.test_loss, atol=1e-5)
        assert_allclose(ours.head, theirs.head, atol=1e-5)


def test_sympy_loss_survives_overflow_on_the_way():
    task = replace(TWO_CLUSTERS, loss=sympy.Lambda((u, v), sympy.log(1 + sympy.exp(-u * v))))
    terms = task.objective().terms(np.array([[-2000.0, 0.0]]), np.ones(2), np.empty(0))
    assert_allclose([terms.loss, terms.gradient[0]], [[2000, np.log(2)], [-1, -0.5]])
