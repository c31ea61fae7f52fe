"""ADAM, the kernel and random features against direct implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanfield.replica import MLP, simulate
from meanfield.replica.samplers import ridge
from meanfield.replica.samplers.adam import AdamRun
from meanfield.replica.samplers.kernel import Kernel
from meanfield.replica.samplers.plan import Plan

from .reference import inputs_of, instance_of, labels_of

RELU, MEAN = MLP("relu", 0.5, 0.1, "gaussian"), 1 / np.sqrt(2 * np.pi)


def arc_cosine(covariance):
    """E relu(u) relu(u') for Gaussians of this covariance."""
    norms = np.outer(*[np.sqrt(np.diag(covariance))] * 2)
    cosines = np.clip(covariance / norms, -1, 1)
    return norms * (np.sqrt(1 - cosines**2) + cosines * (np.pi - np.arccos(cosines))) / (2 * np.pi)


def centered_kernel(inputs, depth):
    covariance = inputs @ inputs.T / inputs.shape[1]
    for _ in range(depth - 1):
        covariance = arc_cosine(covariance)
    means, offset = MEAN * np.sqrt(np.diag(covariance)), MEAN * 0.5 ** ((depth - 1) / 2)
    return arc_cosine(covariance) - offset * np.add.outer(means, means) + offset**2


def plan_for(instance, method, **options):
    return Plan(instance.design, (instance.samples,), method, "random", 1000, 1, (), "cpu", options)


@pytest.mark.parametrize("depth", [1, 3])
def test_kernel_matches_the_closed_form(depth):
    net = MLP("relu", [1] * depth, 0.1, input_spectrum=[0.5, 1.5])
    instance = instance_of(net, 20, 300)
    kernel = Kernel(instance)
    values = kernel.tile(slice(0, 300), slice(0, 300)) + np.diag(kernel.remainder[:300])
    assert_allclose(values * instance.design.error_unit, centered_kernel(inputs_of(net, instance), depth), atol=1e-5)


def test_kernel_regression_matches_a_direct_solve_also_if_nothing_is_stored(monkeypatch):
    instance = instance_of(RELU, 16, 1100)
    instance.test_inputs, instance.test_outputs = [instance.test_inputs[0][:, :300]], instance.test_outputs[:300]
    unit = instance.design.error_unit
    gram = centered_kernel(np.vstack([inputs_of(RELU, instance), inputs_of(RELU, instance, test=True)]), 1)
    fits = gram[:, :1100] @ np.linalg.solve(gram[:1100, :1100] + 0.1 * np.eye(1100), labels_of(RELU, instance))
    expected = instance.errors(*np.split(fits / np.sqrt(unit), [1100]))
    for budget in (2**30, 0):
        monkeypatch.setattr(ridge, "STORED_BYTES", budget)
        found = ridge.kernel_regression(instance, plan_for(instance, "kernel"), None)
        assert_allclose([found[name] for name in expected], list(expected.values()), rtol=1e-3)


def test_random_features_match_a_direct_solve():
    instance = instance_of(RELU, 10, 200)
    directions = np.random.default_rng(1).standard_normal((150, 10), np.float32) / np.sqrt(10)
    train, test = (
        (np.maximum(inputs_of(RELU, instance, test) @ directions.T, 0) - MEAN) / np.sqrt(150) for test in (False, True)
    )
    weights = np.linalg.solve(train.T @ train + 0.3 * np.eye(150), train.T @ instance.labels)
    plan = plan_for(instance, "random_features", features=150, ridge=0.3)
    found = ridge.feature_regression(instance, plan, np.random.default_rng(1))
    assert_allclose(found["test_error"], instance.errors(train @ weights, test @ weights)["test_error"], rtol=1e-3)


def test_methods_rank_as_they_should_on_the_same_data():
    gamp, kernel, features = (
        simulate(RELU, 3, 20, method, runs=2, rng=0) for method in ("gamp_rie", "kernel", "random_features")
    )
    assert (gamp.runs.test_error < kernel.runs.test_error).all()
    assert (kernel.runs.test_error < features.runs.test_error).all()
    fixed = [simulate(RELU, 3, 20, "random_features", runs=2, ridge=one, rng=0).test_error for one in (0.01, 0.15, 2)]
    assert features.test_error < 1.05 * min(fixed) and kernel.ridge == pytest.approx(0.1)


@pytest.mark.parametrize("method", ["kernel", "random_features", "adam"])
def test_learners_classify_noiseless_signs(method):
    net = MLP("tanh", 0.5, 0, channel="sign")
    assert simulate(net, 4, 10, method, runs=2, steps=300, rng=0).test_error < 0.13


def test_adam_matches_torch_on_full_batches():
    torch = pytest.importorskip("torch")
    instance = instance_of(MLP("tanh", [0.5, 0.5], 0.1), 8, 50)
    run = AdamRun(instance, False, np.random.default_rng(0), student_width=1.5, batch=1.0)
    scaled = [matrix / np.sqrt(matrix.shape[1]) for matrix in run.network.matrices(run.parameters)]
    first, second, v = (
        torch.tensor(one, requires_grad=True) for one in (*scaled, run.network.readouts(run.parameters))
    )
    inputs, labels = torch.tensor(np.hstack(instance.inputs), dtype=torch.float64), torch.tensor(instance.labels)
    moments = [(torch.zeros_like(one), torch.zeros_like(one)) for one in (first, second, v)]
    for step in range(1, 21):
        outputs = v @ torch.tanh(second @ torch.tanh(first @ inputs)) / np.sqrt(6 * instance.design.error_unit)
        gradients = torch.autograd.grad(torch.mean((outputs - labels) ** 2), (first, second, v))
        for value, gradient, (mean, square) in zip((first, second, v), gradients, moments, strict=True):
            mean.lerp_(gradient, 0.1), square.lerp_(gradient**2, 0.001)
            value.data -= 0.01 * mean / (1 - 0.9**step) / (torch.sqrt(square / (1 - 0.999**step)) + 1e-8)
    run.advance(20)
    assert_allclose(run.network.matrices(run.parameters)[0] / np.sqrt(8), first.detach().numpy(), atol=1e-4)
    assert_allclose(run.network.readouts(run.parameters), v.detach().numpy(), atol=1e-4)


def test_adam_rests_on_a_plateau_and_then_specializes():
    result = simulate(MLP("tanh2", 0.5, 1e-4), 5, 24, "adam", runs=2, steps=1500, student_width=2, rng=0)
    assert_allclose(result.test_error_trace[np.searchsorted(result.trace_steps, 50)], 0.103, rtol=0.25)
    assert result.test_error < 0.002 and result.overlaps["Q_mean"] > 0.98 > 0.5 > result.overlaps["Q_floor"]
