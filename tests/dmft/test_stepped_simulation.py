"""Simulated optimizers against PyTorch, plain loops and the theory."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import meanfield as mf
from meanfield import GradientDescent
from meanfield.dmft import Regression, order_parameters, simulate, solve

from .strategies import FIELDS

COSINE = (1 + np.cos(np.pi * np.arange(60) / 60)) / 2
SPECTRUM = mf.Spectrum(np.arange(1.0, 151) ** -0.5, np.arange(1.0, 151) ** -0.7 / 10, residual=0.05)


def test_torch_sgd_follows_the_theory():
    torch = pytest.importorskip("torch")
    size, lr, decay, momentum, batch, steps = 400, 0.05, 0.002, 0.5, 100, 80
    spectrum, rng = mf.Spectrum.power_law(1.0, 1.2, size), np.random.default_rng(0)
    scales, teacher = np.sqrt(spectrum.eigenvalues), np.sqrt(spectrum.power / spectrum.eigenvalues)
    errors = np.zeros((2, steps))
    for _ in range(50):
        X = rng.standard_normal((size, size)) * scales
        y = X @ teacher + 0.3 * rng.standard_normal(size)
        weights = torch.zeros(size, dtype=torch.float64, requires_grad=True)
        sgd = torch.optim.SGD([weights], lr=lr, momentum=momentum, weight_decay=decay)
        for step in range(steps):
            rows = rng.choice(size, batch, replace=False)
            sgd.zero_grad()
            torch.nn.functional.mse_loss(torch.from_numpy(X[rows]) @ weights, torch.from_numpy(y[rows])).backward()
            sgd.step()
            w = weights.detach().numpy()
            errors[:, step] += np.sum((scales * (w - teacher)) ** 2) / 50, np.mean((X @ w - y) ** 2) / 50
    model = Regression(spectrum, size, ridge=decay / 2, noise_variance=0.09, reduction="mean")
    theory = solve(model, GradientDescent(2 * lr, steps, momentum, batch))
    assert_allclose(errors, [theory.test_error[1:], theory.train_error[1:]], rtol=0.03)


@pytest.mark.parametrize(
    ("changes", "batch", "sample_noise"),
    [
        ({}, None, False),
        ({"samples": 100, "width": 200}, None, True),
        ({"samples": 100}, 20, False),
        ({"width": 80, "temperature": 0.0}, 0.1, False),
        ({"samples": np.inf}, 20, False),
        ({"samples": np.inf, "width": 80}, 20, False),
    ],
)
def test_simulation_follows_the_theory(changes, batch, sample_noise):
    model = replace(Regression(SPECTRUM, 300, 0.01, 2e-3, 0.1, reduction="mean"), **changes)
    optimizer = GradientDescent(0.3 * COSINE, 60, 0.5, batch)
    theory, found = solve(model, optimizer), simulate(model, optimizer, 200, sample_noise=sample_noise, rng=1)
    assert found.sample_noise == (sample_noise or batch is not None)
    for name in FIELDS:
        expected = getattr(theory, name)
        allowed = 4 * getattr(found, f"{name}_stderr") + 0.03 * expected + theory.numerical_error
        assert np.all(np.abs(getattr(found, name) - expected) <= allowed), name


@pytest.mark.parametrize(("reduction", "batch"), [("sum", None), ("mean", 40)])
def test_order_parameters_follow_the_theory(reduction, batch):
    per_sample = 1 if reduction == "mean" else 100
    model = Regression(SPECTRUM, 100, 0.01 * per_sample, 2e-3 * per_sample, 0.1, reduction=reduction)
    optimizer, names = GradientDescent(0.2 / per_sample, 20, 0.5, batch), ("correlation", "response", "memory", "noise")
    theory, found = order_parameters(model, optimizer), simulate(model, optimizer, 200, (*names, "mode_means"), rng=0)
    for name in (*names, "mode_means"):
        expected = getattr(theory, name)
        allowed = 4.5 * getattr(found, f"{name}_stderr") + 0.01 * np.abs(expected).max()
        assert np.all(np.abs(getattr(found, name) - expected) <= allowed), name


@pytest.mark.parametrize("batch", [1, 3])
def test_fresh_batches_have_the_exact_moments_of_gaussian_samples(batch):
    """E[W S W] = B (B + 1) S + B tr(S) for a Wishart matrix: the theory omits a part of this that is large here."""
    model = Regression(
        mf.Spectrum([1.0, 0.5], [1.0, 0.4]), np.inf, temperature=0.05, noise_variance=0.2, reduction="mean"
    )
    found = simulate(model, GradientDescent(0.2, 6, batch=batch), 4000, rng=0)
    step = 0.2 * model.spectrum.eigenvalues
    for name, heat in (("test_error", 0.1), ("mean_predictor_error", 0.0)):
        parts = model.spectrum.power
        for _ in range(6):
            parts = (1 - step) ** 2 * parts + step**2 * (parts + parts.sum() + 0.2) / batch + heat * step
        assert abs(getattr(found, name)[-1] - parts.sum()) < 4 * getattr(found, f"{name}_stderr")[-1]


def test_real_rows_with_several_outputs():
    X, digit = load_digits(return_X_y=True)
    X, Y = X / 16, np.eye(10)[digit][:, :3]
    model = Regression(mf.Spectrum.from_features(X, Y), 400, ridge=1e-4, reduction="mean")
    optimizer, rng = GradientDescent(0.03 * COSINE, 60, 0.9, 64), np.random.default_rng(0)
    by_hand = []
    for _ in range(40):
        train, test = np.split(rng.permutation(len(X)), [400])
        weights, speed = np.zeros((2, 64, 3))
        for rate in optimizer.rates:
            rows = train[rng.random(400) < 64 / 400]
            speed = 0.9 * speed + X[rows].T @ (Y[rows] - X[rows] @ weights) / 64 - 1e-4 * weights
            weights = weights + rate * speed
        by_hand.append(np.sum((Y[test] - X[test] @ weights) ** 2) / len(test))
    found = simulate(model, optimizer, 40, rng=0)
    assert abs(found.test_error[-1] - np.mean(by_hand)) < 4 * np.sqrt(2) * found.test_error_stderr[-1]
    assert_allclose(solve(model, optimizer).test_error[-1], np.mean(by_hand), rtol=0.03)


def test_blocks_of_steps_do_not_change_the_result():
    model, optimizer = Regression(SPECTRUM, 20, temperature=0.1), GradientDescent(1e-3, 800, 0.5, 5)
    in_blocks, at_once = (simulate(model, optimizer, 1, keep, rng=3) for keep in ((), ("response",)))
    assert_allclose(in_blocks.test_error, at_once.test_error, rtol=1e-12)


@pytest.mark.parametrize("batch", [None, 10])
@pytest.mark.parametrize("rate", [0.1, 1e200])
def test_divergence_names_the_step(rate, batch):
    with pytest.raises(ValueError, match=r"diverged on one data set by step \d+"):
        simulate(Regression(SPECTRUM, 100), GradientDescent(rate, 1000, batch=batch), 4, rng=0)
