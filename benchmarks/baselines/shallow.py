"""The saddle-point equations of one hidden layer with Gaussian weights, iterated in plain NumPy and SciPy.

The baseline is handed its denoising table for free, which is what takes research scripts longest.
"""

import math

import numpy as np
import scipy

import meanfield as mf

RELU = (
    1 / (2 * np.pi),
    lambda q: (np.sqrt(1 - q * q) + q * np.arcsin(q) - 1 - q * q / 2) / (2 * np.pi),
    lambda q: (np.arcsin(q) - q) / (2 * np.pi),
)


def hermite(function, orders):
    """μ_0 … μ_orders of a smooth function, by a Gauss–Hermite rule."""
    z, weights = scipy.special.roots_hermitenorm(150)
    return (weights * function(z)) @ np.polynomial.hermite_e.hermevander(z, orders) / math.sqrt(2 * math.pi)


def series(function, orders=40):
    """Return μ₂², g and g' of a smooth activation."""
    shares, degrees = (
        hermite(function, orders) ** 2 / scipy.special.factorial(range(orders + 1)),
        np.arange(3, orders + 1),
    )
    values, slopes = shares[3:], shares[3:] * degrees
    return (
        2 * shares[2],
        lambda q: np.power.outer(q, degrees) @ values,
        lambda q: np.power.outer(q, degrees - 1) @ slopes,
    )


class Iteration:
    """`activation` is μ₂², g and g'. The readouts' amplitudes are equally likely."""

    def __init__(self, net, activation, amplitudes=(1.0,)):
        (self.width,), self.noise, (self.quadratic, self.g, self.slope) = (
            net.width_ratios,
            net.noise_variance,
            activation,
        )
        self.squares = np.square(amplitudes) / np.mean(np.square(amplitudes))
        self.masses = np.full(len(amplitudes), 1 / len(amplitudes))
        z = np.linspace(0, 14, 1400)
        mmse = mf.hciz.symmetric(np.expm1(z), self.width, net.readouts).mmse
        self.mmse = scipy.interpolate.CubicSpline(z, mmse)
        self.information = scipy.interpolate.CubicSpline(z, mmse * np.exp(z) / 4).antiderivative()

    def settle(self, alpha, start, is_held=False):
        """Return the potential, the error and the largest Q, where iteration from Q = start ends."""
        width, squares, masses, mmse = self.width, self.squares, self.masses, self.mmse
        Q, strength, z = np.full(len(squares), start), 1.0, None
        for _ in range(100_000):
            left = 1 - masses @ (squares * Q**2)
            if z is None or not is_held:
                z = scipy.optimize.brentq(lambda z, left: mmse(z) - left, 0, 14, (left,)) if left < mmse(0) else 0.0
            after = np.log(np.exp(z) + strength)
            error = self.quadratic / 2 * mmse(after) + masses @ (squares * (self.g(1.0) - self.g(Q)))
            drive = alpha / (width * (self.noise + error))
            boost = (left - mmse(after)) / (-width * mmse(z, 1) * np.exp(-z))
            h = Q / (1 - Q) if is_held else squares * (drive * self.slope(Q) + boost * Q)
            change = max(np.abs(h / (1 + h) - Q).max(), abs(width * self.quadratic * drive / strength - 1))
            Q, strength = h / (1 + h), width * self.quadratic * drive
            if change < 1e-10:
                break
        rest = mmse(after) * strength / 4 + width * masses @ (Q - np.log1p(h)) / 2
        rest += self.information(z) - self.information(after)
        return rest / alpha - np.log(2 * np.pi * np.e * (self.noise + error)) / 2, error, Q.max()

    def best(self, alpha):
        """Iterate from Q near 0 and from Q near 1, and keep the larger potential."""
        return max(self.settle(alpha, start) for start in (0.01, 0.999))

    def equilibrium(self, alphas):
        return [self.best(alpha)[1] for alpha in alphas]

    def jump(self, low, high):
        """Bisect for the α at which the equilibrium's overlap passes ½."""
        return scipy.optimize.bisect(lambda alpha: self.best(alpha)[2] - 0.5, low, high, xtol=1e-6)
