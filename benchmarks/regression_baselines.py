"""What a researcher would write without this package, in plain NumPy and SciPy."""

import numpy as np
from scipy.linalg import toeplitz
from scipy.optimize import brentq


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
            kernel = toeplitz(row, np.zeros(steps))
            updated += samples * eigenvalue**2 * kernel @ correlation @ kernel.T
        change, correlation = np.abs(updated / correlation - 1).max(), updated
        if change < 1e-5:
            break
    return correlation.diagonal()


def learning_curve(eigenvalues, power, counts, ridge):
    """One bracketed root per sample count, each evaluation a vectorized pass over all modes."""
    errors = []
    for P in counts:
        kappa = brentq(
            lambda k, P=P: ridge - k * (P - np.sum(eigenvalues / (eigenvalues + k))),
            ridge / P,
            1e3,
            xtol=1e-300,
            rtol=1e-12,
        )
        unlearned = kappa / (eigenvalues + kappa)
        errors.append(power @ unlearned**2 / (1 - np.sum((1 - unlearned) ** 2) / P))
    return np.array(errors)
