"""The theory again, slowly and in extended precision.

It shares nothing with the package: every mode is summed, each time has two contours of its own, and κ comes
from a homotopy. Spectra measured on rows go through the population quantities that the rows estimate.
"""

import numpy as np

REAL = np.longdouble
HAS_EXTENDED_PRECISION = np.finfo(REAL).eps < 1e-18
_PI = np.arccos(REAL(-1))


def contour(time, half):
    step, angle, scale = REAL(2.6) / half, REAL(0.85), REAL(half) / 4 / REAL(time)
    parameter = 1j * step * (np.arange(-half, half, dtype=REAL) + 0.5) - angle
    z = scale * (1 + np.sin(parameter))
    return z, step * scale * np.cos(parameter) / (2 * _PI) * np.exp(z * REAL(time)) / z


class Nodes:
    def __init__(self, model, z):
        spectrum, P, n = model.spectrum, REAL(model.samples), REAL(model.width)
        eta, M = spectrum.eigenvalues.astype(REAL), REAL(spectrum.rows)
        rho = z + model.ridge
        lift = 100 * (np.abs(rho) + eta.sum() * (1 + P / n)) * np.sign(z.imag)
        kappa = (rho + 1j * lift) / P
        for _ in range(1000):
            lift = np.where(np.abs(lift) < 1e-3 * np.abs(z.imag), 0, lift / 1.5)
            for _ in range(3 if lift.any() else 6):
                g = 1 / (eta + kappa[:, None])
                df, slope = g @ eta, g * g @ eta
                K, K2, a = 1 - df / P, 1 - df / n, 1 - df / M
                value = P * kappa * K * K2 / a
                kappa = kappa - (value - rho - 1j * lift) / (
                    value * (1 / kappa + slope * (1 / (P - df) + 1 / (n - df) - 1 / (M - df)))
                )
            if not lift.any():
                break
        assert np.all(kappa.imag * z.imag > 0)
        self.g = 1 / (eta + kappa[:, None])
        self.kappa, self.df = kappa, self.g @ eta
        self.K, self.k = 1 - self.df / P, kappa / (1 - self.df / M)


def errors(model, time):
    """Return the errors at one time for reduction="sum", and the rounding floor of this computation."""
    result, floor = errors_on_contours(model, time, 44)
    if model.spectrum.rows < np.inf:  # divided differences cancel, by an amount that a second try shows
        again = errors_on_contours(model, time, 46)[0]
        floor += 5 * max(abs(result[name] - again[name]) for name in result)
    return result, floor


def errors_on_contours(model, time, half):
    spectrum, P, n = model.spectrum, REAL(model.samples), REAL(model.width)
    eta, power = spectrum.eigenvalues.astype(REAL), spectrum.power.astype(REAL)
    noise = model.noise_variance * spectrum.outputs
    (z, w), (z2, w2) = contour(time, half), contour(time, half + 8)
    one, two = Nodes(model, z), Nodes(model, z2)
    kk = np.outer(one.k, two.k)
    bias = kk * ((one.g * power) @ two.g.T + spectrum.residual / np.outer(one.kappa, two.kappa))
    if spectrum.rows == np.inf:
        T1, T2 = ((one.g * eta**k) @ two.g.T for k in (1, 2))
        B1, B2 = bias, kk * ((one.g * power * eta) @ two.g.T)
    else:

        def divided(function):
            return (function(one)[:, None] - function(two)) / (one.k[:, None] - two.k)

        def h(node):
            return node.k * (node.g @ power + spectrum.residual / node.kappa)

        T1, T2 = -divided(lambda node: node.df), divided(lambda node: node.k * node.df)
        B1, B2 = -kk * divided(lambda node: h(node) / node.k), kk * divided(h)
    q = T1 / (n - T2) if n < np.inf else 0
    gamma = (T2 + q * kk * T1) / P
    C = (B1 + q * B2 + noise * gamma) / (1 - gamma)
    transforms = {
        "mean_predictor_error": C,
        "bias": bias,
        "train_error": np.outer(one.K, two.K) * (C + noise),
    }
    result = {name: (w @ F @ w2).real for name, F in transforms.items()}
    floor = 1e-17 * sum(np.abs(w) @ np.abs(F) @ np.abs(w2) for F in transforms.values())

    z, w = contour(2 * time, half)
    doubled, temperature = Nodes(model, z), model.temperature * spectrum.outputs
    result["test_error"] = result["mean_predictor_error"] + temperature * (w @ (doubled.df / doubled.K)).real / P
    result["train_error"] += temperature * (w @ doubled.df).real / P
    result["variance"] = result["test_error"] - result["bias"]
    return result, floor
