"""Discrete steps by the matrix equations in time, with no transforms. The cost is modes × steps³."""

import numpy as np


def substitute(lower, right):
    """Solve with unit lower triangular matrices. Pivoting would lose digits where their entries grow."""
    solution = np.broadcast_to(right, np.broadcast_shapes(lower.shape, right.shape)).copy()
    for row in range(1, lower.shape[-1]):
        solution[..., row : row + 1, :] -= lower[..., row : row + 1, :row] @ solution[..., :row, :]
    return solution


def dense_solution(model, optimizer):
    """Return two-time matrices and errors, for a short spectrum with infinite rows."""
    spectrum, size, momentum = model.spectrum, optimizer.steps + 1, optimizer.momentum
    eta, power = spectrum.eigenvalues, spectrum.power
    mean = model.reduction == "mean"
    # In the units of the summed loss, but with everything that P multiplies kept finite for one-pass SGD.
    gain, per_sample, per_width = (1.0 if mean else model.samples), 1 / model.samples, 1 / model.width
    rates, one = optimizer.rates, np.eye(size)
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    later = (lags > 0).astype(float)
    theta = later @ (np.append(rates, 0)[:, None] * np.where(lags >= 0, momentum ** np.abs(lags), 0))

    memory = np.zeros((size, size))  # gain Σ η H, which is P (1 − K)
    for _ in range(size):  # each pass fixes one more row
        K, K2 = one - per_sample * memory, one - per_width * memory
        G = substitute(one + theta @ (model.ridge * one + gain * eta[:, None, None] * (K @ K2)), theta)
        D = gain * eta[:, None, None] * (G @ K @ K2)
        memory = D.sum(axis=0)
    K, K2 = one - per_sample * memory, one - per_width * memory
    learned, Dt = D.sum(axis=2), D.swapaxes(1, 2)
    left = 1 - learned
    bias = (left.T * power) @ left + spectrum.residual
    J = K2 @ substitute(one + model.ridge * theta, later)
    heat = J @ np.diag(2 * model.temperature * np.append(rates, 0) / (1 - momentum)) @ J.T
    projected = per_width * (learned.T * (power / eta)) @ learned + heat
    batch_noise = 1 / optimizer.batch_size(model.samples) - per_sample

    C, Q, kicks = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
    for _ in range(2 * size + 2):
        E = per_sample * (C + model.noise_variance) + np.diag(kicks)
        spread = D @ E @ Dt
        Q = projected + per_width * ((D @ Q @ Dt).sum(axis=0) + (spread / eta[:, None, None]).sum(axis=0))
        C = bias + spread.sum(axis=0) + (eta[:, None, None] * ((one - D) @ Q @ (one - Dt))).sum(axis=0)
        # P (1 − K) carries a batch's kick into the residuals of later steps.
        noise = K @ (C + model.noise_variance) @ K.T + per_sample * memory @ np.diag(kicks) @ memory.T
        kicks = batch_noise * noise.diagonal()
    return {
        "test_error": C.diagonal(),
        "train_error": noise.diagonal(),
        "bias": bias.diagonal(),
        "correlation": C,
        "noise": noise,
        "response": -substitute(K, memory) / gain,
        "memory": K - one,
        "mode_means": left.T * np.sqrt(power / eta),
    }
