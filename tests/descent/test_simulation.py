from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf
from meanfield.descent import Mixture, TeacherStudent, simulate, solve
from meanfield.descent.course import plan
from meanfield.descent.population import fresh_scores
from meanfield.descent.simulation.trainer import Data, draw_data, train

from .cases import PURE_NOISE, SCORES, SKEWED_XOR, TWO_CLUSTERS, assert_within, random_problem, seeds

f, y = sympy.symbols("f y")
THREE_UNITS = Mixture.xor(
    init=np.random.default_rng(0).normal(size=(4, 3)) / 2, head=[1, -1, 0.5, 0], activation="tanh"
)
STEPS = mf.GradientDescent(0.3, 8)
CASES = {
    "skewed xor": (SKEWED_XOR, STEPS),
    "three units": (THREE_UNITS, STEPS),
    "schedule and batches": (TWO_CLUSTERS, mf.GradientDescent(np.linspace(0.8, 0, 8), 8, batch=0.25)),
    "unequal clusters": (Mixture([[1, 0], [0, 2]], [0.3, -2], 2, [0, 0], "square", probabilities=[0.8, 0.2]), STEPS),
    "noisy sign": (TeacherStudent([1, 0], 2, [0.2, 0.5], noise_variance=0.3), mf.GradientDescent(1, 8)),
    "tanh teacher": (
        TeacherStudent([1, 1], 2, [[0.5, 0], [0, 0.5]], "square", 0, [1, 1, 0], 0.1, channel="tanh"),
        STEPS,
    ),
    "squared hinge": (replace(TWO_CLUSTERS, loss=sympy.Max(0, 1 - y * f) ** 2 / 2), STEPS),
}
KINKED = {
    "hinge": (replace(TWO_CLUSTERS, loss="hinge"), STEPS),
    "relu": (replace(SKEWED_XOR, activation="relu"), STEPS),
}


@pytest.mark.parametrize(
    ("name", "decoupled"), [*((name, False) for name in CASES | KINKED), *((name, True) for name in CASES)]
)
def test_theory_matches_simulation(name, decoupled):
    task, optimizer = (CASES | KINKED)[name]
    theory, simulation = solve(task, optimizer, decoupled), simulate(task, optimizer, 300, decoupled, runs=16, rng=0)
    for field in (*SCORES, "overlap", "self_overlap"):
        stderr = np.hypot(getattr(theory, f"{field}_stderr"), getattr(simulation, f"{field}_stderr"))
        expected = getattr(theory, field)
        assert_within(getattr(simulation, field), expected, stderr, (1 + np.abs(expected)) / 300, sigmas=4)
    assert np.abs(mf.compare(theory, simulation, "test_loss").z_score).max() < 5


def test_gap_falls_as_the_root_of_the_dimension_only_when_decoupled():
    def gap(dim, decoupled):
        runs = simulate(
            TWO_CLUSTERS, mf.GradientDescent(1, 12), dim, decoupled, runs=60 if decoupled else 8, rng=dim
        ).runs
        return np.sqrt(np.mean((runs.test_loss - runs.train_loss)[:, 1:] ** 2))

    assert abs(np.log(gap(400, True) / gap(25, True)) / np.log(16) + 0.5) < 0.12
    assert abs(np.log(gap(400, False) / gap(25, False)) / np.log(16)) < 0.1


@settings(max_examples=8)
@given(seeds)
def test_converged_decoupled_descent_is_generalized_cross_validation(seed):
    rng, task = np.random.default_rng(seed), replace(PURE_NOISE, ridge=0.3)
    inputs, labels = rng.uniform(-1.5, 2, size=(20, 10)), rng.normal(size=20)
    course, geometry = plan(task, mf.GradientDescent(0.2, 600), True, 10), task.geometry()
    found, path = train(course, geometry, Data(inputs, labels), np.zeros((10, 1)), (), rng)
    kappa = 1 / (2 * 1.3)
    weights = np.linalg.solve(inputs.T @ inputs / 20 + 0.3 * (1 - kappa) * np.eye(10), inputs.T @ labels / 20)
    assert_allclose([path.signal[-1, 0, 0], path.self_overlap[-1, 0, 0]], [weights[0], weights @ weights], atol=1e-9)
    assert_allclose(found["train_loss"][-1], np.mean((inputs @ weights - labels) ** 2) / 2 / (1 - kappa) ** 2, 1e-9)


def test_plain_run_is_textbook_gradient_descent():
    rng, geometry = np.random.default_rng(0), TWO_CLUSTERS.geometry()
    (inputs, labels), weights = draw_data(TWO_CLUSTERS, geometry, 40, 20, rng), rng.normal(size=20)
    path = train(plan(TWO_CLUSTERS, STEPS, False, 20), geometry, Data(inputs, labels), weights[:, None], (), rng)[1]
    for _ in range(8):
        weights = weights - 0.3 * (
            0.05 * weights - inputs.T @ (labels / (1 + np.exp(labels * (inputs @ weights)))) / 40
        )
    assert_allclose(path.signal[-1, :, 0], weights[:2], rtol=1e-12)


@settings(max_examples=12)
@given(seeds)
def test_test_scores_match_a_large_test_set(seed):
    task, rng = random_problem(seed, most_units=4)[0], np.random.default_rng(seed)
    geometry, objective = task.geometry(), task.objective()
    dim = len(geometry.start)
    course = plan(task, mf.GradientDescent(0.1, 1), False, dim)
    path = train(course, geometry, draw_data(task, geometry, 9, dim, rng), geometry.start, (), rng)[1]
    inputs, labels = draw_data(task, geometry, 100_000, dim, rng)
    output = objective.output((inputs @ path.signal[1]).T, path.head[1])
    scores = fresh_scores(task, geometry, path, rng)
    for name, values in (
        ("test_loss", objective.value(output, labels)),
        ("test_error", objective.error(output, labels)),
    ):
        assert_within(scores[name][1], values.mean(), values.std() / np.sqrt(len(values)), 2e-3, sigmas=4)


@pytest.mark.parametrize("name", ["skewed xor", "schedule and batches", "noisy sign"])
def test_certificate_of_plain_descent(name):
    r = simulate(*CASES[name], 400, runs=12, certificate=True, rng=0)
    for kind in ("loss", "error"):
        gaps = getattr(r.runs, f"certified_{kind}") - getattr(r.runs, f"test_{kind}")
        assert_within(gaps.mean(axis=0), 0, gaps.std(axis=0) / np.sqrt(11), 2e-3, sigmas=4)
    assert abs(r.certified_loss[-1] - r.test_loss[-1]) < 0.15 * (r.test_loss[-1] - r.train_loss[-1])
    assert_array_equal(r.runs.test_loss, simulate(*CASES[name], 400, runs=12, rng=0).runs.test_loss)


def test_response_is_the_mean_effect_of_a_nudge():
    """R(0, t) is the rate times the trace of ∂W_t/∂W_1 over d, here from differences of real runs."""
    task, optimizer = replace(SKEWED_XOR, head_rate=0), mf.GradientDescent(0.5, 18)
    theory, geometry, dim = solve(task, optimizer, keep=("memory", "response")), task.geometry(), 800
    rng, objective = np.random.default_rng(0), task.objective()
    inputs, labels = draw_data(task, geometry, dim, dim, rng)

    def step(w):
        return 0.975 * w - 0.5 * inputs.T @ objective.terms((inputs @ w).T, labels, task.head).gradient.T / dim

    probe, first = rng.choice([-1.0, 1.0], dim), step(np.pad(geometry.start, ((0, dim - 4), (0, 0))))
    runs = [first, *(first + 1e-7 * np.outer(probe, unit) for unit in np.eye(2))]
    for t in range(2, 19):
        runs = [step(w) for w in runs]
        measured = np.array([0.5 * probe @ (w - runs[0]) / (1e-7 * dim) for w in runs[1:]])
        assert_allclose(measured, theory.response[t, 0], atol=0.04)
    assert not theory.response[np.triu_indices(19)].any() and not theory.memory[np.triu_indices(19, 1)].any()


def test_random_start():
    runs = simulate(SKEWED_XOR, mf.GradientDescent(0.5, 1), 100, runs=50, start="random", rng=0).runs
    assert_allclose(runs.self_overlap[:, 0].mean(axis=0), np.eye(2), atol=0.08)
    assert_allclose(runs.overlap[:, 0].std(), 3 / np.sqrt(100), rtol=0.2)


def test_batch_as_a_count():
    count, share = (simulate(TWO_CLUSTERS, replace(STEPS, batch=one), 20, runs=2, rng=0) for one in (10, 0.25))
    assert_array_equal(count.test_loss, share.test_loss)


def test_workers_and_cache_do_not_change_results(monkeypatch):
    import joblib

    task, optimizer = CASES["squared hinge"]
    first = simulate(task, optimizer, 20, runs=130, rng=1, cache="cache")
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(
            simulate(task, optimizer, 20, runs=130, rng=1, n_jobs=2).runs.test_loss, first.runs.test_loss
        )
    other = simulate(task, optimizer, 20, True, runs=130, rng=1, cache="cache")
    assert not np.array_equal(other.test_loss, first.test_loss)
    monkeypatch.setattr("meanfield.parallel._run_piece", None)
    assert_array_equal(simulate(task, optimizer, 20, runs=130, rng=1, cache="cache").test_loss, first.test_loss)
