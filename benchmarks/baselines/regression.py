"""Regression as a researcher would write it, in NumPy and SciPy. All but the first take a model with the mean loss."""

import numpy as np
import scipy


def dense_two_time_grid(eigenvalues, power, samples, ridge, step, steps):
    """The mean-field equations as matrices on a uniform time grid, iterated to self-consistency.

    The responses are Toeplitz, which is used; the correlation costs two matrix products per mode and pass.
    """
    memory, responses = np.zeros(steps), np.zeros((len(eigenvalues), steps))
    filtered = np.zeros_like(responses)
    memory[0] = 1
    for t in range(1, steps):
        responses[:, t] = (1 - step * ridge) * responses[:, t - 1] - step * samples * eigenvalues * filtered[:, t - 1]
        responses[:, t] += step * (t == 1)
        filtered[:, t] = responses[:, t:0:-1] @ memory[:t]
        memory[t] = -eigenvalues @ filtered[:, t]
    means = 1 - samples * eigenvalues[:, None] * np.cumsum(filtered, axis=1)
    correlation = bias = (means.T * power) @ means
    for _ in range(100):
        updated = bias.copy()
        for eigenvalue, row in zip(eigenvalues, filtered, strict=True):
            kernel = scipy.linalg.toeplitz(row, np.zeros(steps))
            updated += samples * eigenvalue**2 * kernel @ correlation @ kernel.T
        change, correlation = np.abs(updated / correlation - 1).max(), updated
        if change < 1e-5:
            break
    return correlation


def learning_curve(model, counts):
    """One bracketed root per sample count, each evaluation a vectorized pass over all modes."""
    eigenvalues, errors = model.spectrum.eigenvalues, []

    def excess(kappa, P):
        return model.ridge - kappa * (1 - np.sum(eigenvalues / (eigenvalues + kappa)) / P)

    for P in counts:
        kappa = scipy.optimize.brentq(excess, model.ridge, 1e3, (P,), xtol=1e-300, rtol=1e-12)
        unlearned = kappa / (eigenvalues + kappa)
        gamma = np.sum((1 - unlearned) ** 2) / P
        bias = model.spectrum.power @ unlearned**2 + model.spectrum.residual
        errors.append((bias + model.noise_variance * gamma) / (1 - gamma))
    return np.array(errors)


def _data_sets(model, runs):
    spectrum, rng = model.spectrum, np.random.default_rng(0)
    teacher, noise = np.sqrt(spectrum.power / spectrum.eigenvalues), np.sqrt(spectrum.residual + model.noise_variance)
    for _ in range(runs):
        X = rng.standard_normal((int(model.samples), len(teacher))) * np.sqrt(spectrum.eigenvalues)
        yield X, X @ teacher + noise * rng.standard_normal(len(X)), teacher


def simulated_flow(model, times, runs):
    """The mean test error over data sets, each from one eigendecomposition of its Gram matrix."""
    errors = []
    for X, y, teacher in _data_sets(model, runs):
        rates, axes = np.linalg.eigh(X @ X.T / len(X))
        rates += model.ridge
        weights = (-np.expm1(-np.outer(times, rates)) * (y @ axes / rates)) @ axes.T @ X / len(X)
        errors.append((weights - teacher) ** 2 @ model.spectrum.eigenvalues)
    return np.mean(errors, axis=0) + model.spectrum.residual


def simulated_sgd(model, optimizer, runs):
    """The mean test error at every step, over runs of a NumPy loop."""
    rng, errors = np.random.default_rng(1), np.empty((runs, optimizer.steps + 1))
    for run, (X, y, teacher) in enumerate(_data_sets(model, runs)):
        weights, speed = np.zeros_like(teacher), 0.0
        for step, rate in enumerate([*optimizer.rates, 0]):
            errors[run, step] = (weights - teacher) ** 2 @ model.spectrum.eigenvalues
            rows = np.flatnonzero(rng.random(len(X)) < optimizer.batch / len(X))
            batch = X[rows]
            descent = (y[rows] - batch @ weights) @ batch / optimizer.batch - model.ridge * weights
            speed = optimizer.momentum * speed + descent
            weights += rate * speed
    return errors.mean(axis=0) + model.spectrum.residual


def least_error(model, optimizer, budget, widths):
    """One-pass SGD without momentum or ridge: for a random projection of each width, iterate the second moments."""
    spectrum, rate, batch, rng = model.spectrum, optimizer.rate, optimizer.batch, np.random.default_rng(0)
    finals = []
    for width in widths:
        features = rng.standard_normal((width, len(spectrum.power))) * np.sqrt(spectrum.eigenvalues / width)
        curvatures, axes = np.linalg.eigh(features @ features.T)
        left = (features @ np.sqrt(spectrum.power) @ axes) ** 2 / curvatures
        unreached, kicks = spectrum.power.sum() + spectrum.residual - left.sum(), (rate * curvatures) ** 2 / batch
        decays = (1 - rate * curvatures) ** 2 + kicks
        for _ in range(budget // (width * batch)):
            left = decays * left + kicks * (left.sum() + unreached + model.noise_variance)
        finals.append(left.sum() + unreached)
    return min(finals)
