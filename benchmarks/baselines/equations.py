"""Self-consistent equations, solved with SciPy."""

import math

import numpy as np
import scipy


def glass_overlap(coupling):
    """The faster way to write it: with math, and not NumPy, inside the integrand."""

    def integrand(z, scale):
        return math.exp(-z * z / 2) * math.tanh(scale * z) ** 2 / math.sqrt(2 * math.pi)

    def update(q):
        return scipy.integrate.quad(integrand, -np.inf, np.inf, (coupling * math.sqrt(q),), epsabs=1e-12, epsrel=1e-12)[
            0
        ]

    return scipy.optimize.fixed_point(update, 0.9, xtol=1e-12)


def anderson(update, start):
    return scipy.optimize.anderson(lambda x: update(x) - x, start, alpha=1, f_tol=1e-12)


def solver(responses, noise, parameter):
    """Return a function of a start and the parameter: `root` over a Gauss–Hermite mean of the lambdified responses."""
    import sympy

    evaluate = sympy.lambdify([list(responses), noise, parameter], list(responses.values()))
    z, weights = scipy.special.roots_hermitenorm(40)
    weights /= weights.sum()
    return lambda start, value: scipy.optimize.root(lambda x: evaluate(x, z, value) @ weights - x, start, tol=1e-12).x


def follow(solve, start, values):
    """Start each solution from the one before, and return the last."""
    for value in values:
        start = solve(start, value)
    return start
