"""The equations of deep networks, iterated from Q = 1 in plain NumPy. Gaussian weights and unit variances.

The benchmarks use these as their baseline.
"""

import math

import numpy as np
from numpy.polynomial import polynomial
from scipy.optimize import brentq

import meanfield as mf


def series(activation, terms=502):
    """Return κ, g and g' from the orthonormal Hermite recurrence, by the trapezoid rule."""
    z = np.arange(-450, 451) * 0.04
    root = np.exp(-z * z / 4) * math.sqrt(0.04 / math.sqrt(2 * math.pi))
    values, previous, current, shares = activation(z) * root, 0 * z, root, []
    for degree in range(terms):
        shares.append((values @ current) ** 2)
        previous, current = current, (z * current - math.sqrt(degree) * previous) / math.sqrt(degree + 1)
    nonlinear = np.r_[0, 0, 0, shares[3:]]

    def function(coefficients):
        return lambda q: np.power.outer(q, np.arange(len(coefficients))) @ coefficients

    return shares[1], function(nonlinear), function(polynomial.polyder(nonlinear))


def chain(layers, widths, noise, alpha, squares=(1.0,), masses=(1.0,), tolerance=1e-13):
    """Return the error and the free entropy. `layers` holds the `series` of each activation."""
    sizes, squares, masses = np.multiply(widths, [1, *widths[:-1]]), np.array(squares), np.array(masses)
    Q = [1.0] * (len(widths) - 1) + [np.ones(len(squares))]
    for _ in range(100_000):
        y = [1.0]
        for (_, g, _), overlap in zip(layers, Q, strict=True):
            y.append(g(overlap * y[-1]))
        error = 1 - masses @ (squares * y[-1])
        pull, fields = alpha / (noise + error) * squares, []
        for i in reversed(range(len(Q))):
            pull = pull * layers[i][2](Q[i] * y[i])
            fields.insert(0, pull * y[i] / sizes[i])
            pull = masses @ (pull * Q[i]) if i == len(Q) - 1 else pull * Q[i]
        before, Q = np.hstack(Q), [h / (1 + h) for h in fields]
        if np.abs(np.hstack(Q) - before).max() < tolerance:
            entropy = np.r_[sizes[:-1], sizes[-1] * masses] @ (np.hstack(Q) - np.log1p(np.hstack(fields))) / 2
            return error, entropy / alpha - math.log(2 * math.pi * math.e * (noise + error)) / 2
    raise RuntimeError("no convergence")


def normal_grid(points=100):
    u = np.linspace(-5, 5, points)
    return u, np.exp(-u * u / 2) / np.exp(-u * u / 2).sum()


def two_layers(layers, widths, noise, alpha, u_grid, v_grid=((1.0,), (1.0,)), continuum=False, tolerance=1e-13):
    """Return the error, the free entropy and the three mean overlaps, on fixed grids of u and v."""
    (k1, g1, slope1), (k2, g2, slope2), (w1, w2) = *layers, widths
    (u, pu), (v, pv) = u_grid, map(np.array, v_grid)
    Q1, Q2, Q21 = np.full(len(u), 1 - 1e-4), np.full((len(v), len(u)), 1 - 1e-4), np.full(len(v), 1 - 1e-4)
    for _ in range(100_000):
        G, t = g1(Q1), Q2 @ (pu * Q1)
        A = k1 * Q21 + Q2 @ (pu * G)
        error = 1 - k1 * k2 - k2 * pu @ (u * u * G) - pv @ (v * v * g2(A))
        theta = alpha / (noise + error)
        b = theta * v * v * slope2(A)
        h21 = k1 * b / w2
        if continuum:
            D = 1 + h21 * (1 - t)
            left, R, information = (1 - t) / D, h21 / D, np.log(D) / 2
        else:
            left, R, information = np.transpose([denoise(w2 * p, w1, *row) for p, *row in zip(pv, t, h21, strict=True)])
        h2 = np.outer(b, G) / (w1 * w2) + np.outer(R, Q1) / w1
        h1 = ((theta * k2 * u * u + (pv * b) @ Q2) * slope1(Q1) + w2 * (pv * R) @ Q2) / w1
        change = max(np.abs(h1 / (1 + h1) - Q1).max(), np.abs(h2 / (1 + h2) - Q2).max(), np.abs(1 - left - Q21).max())
        Q1, Q2, Q21 = h1 / (1 + h1), h2 / (1 + h2), 1 - left
        if change < tolerance:
            entropy = w1 * pu @ (Q1 - np.log1p(h1)) / 2 + w1 * w2 * pv @ (Q2 - np.log1p(h2)) @ pu / 2
            entropy += w2 * pv @ (h21 * left / 2 - information)
            free_entropy = entropy / alpha - math.log(2 * math.pi * math.e * (noise + error)) / 2
            return error, free_entropy, pu @ Q1, pv @ Q2 @ pu, pv @ Q21
    raise RuntimeError("no convergence")


def denoise(aspect, width, overlap, strength):
    def excess(snr):
        return mf.hciz.rectangular(snr, aspect, width).mmse - (1 - overlap)

    tilt = brentq(excess, 0, 2 / (1 - overlap), xtol=1e-15, rtol=1e-15) if overlap > 1e-14 else 0.0
    both = mf.hciz.rectangular([tilt, tilt + strength], aspect, width)
    return both.mmse[1], np.diff(both.mmse)[0] / both.mmse_derivative[0], np.diff(both.information)[0]
