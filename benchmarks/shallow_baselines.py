"""The saddle-point equations of one hidden layer, iterated in plain NumPy and SciPy.

The baseline is handed its denoising table for free, which is what takes research scripts longest.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

import meanfield as mf


def denoising_splines(width, readouts):
    z = np.linspace(0, 14, 1400)
    mmse = mf.hciz.symmetric(np.expm1(z), width, readouts).mmse
    return CubicSpline(z, mmse), CubicSpline(z, mmse * np.exp(z) / 4).antiderivative()


def relu_g(q):
    return (np.sqrt(1 - q * q) + q * np.arcsin(q) - 1 - q * q / 2) / (2 * np.pi)


def relu_equilibrium(alphas, width, noise, squares, masses, splines, tolerance=1e-10):
    """Iterate from Q near 0 and from Q near 1, and keep the larger potential. Gaussian weights."""
    mmse, information = splines
    quadratic, errors = 1 / (2 * np.pi), []
    for alpha in alphas:
        candidates = []
        for start in (0.01, 0.999):
            Q, strength = np.full(len(squares), start), 1.0
            for _ in range(100_000):
                left = 1 - masses @ (squares * Q**2)
                z = brentq(lambda z, left=left: mmse(z) - left, 0, 14) if left < mmse(0) else 0.0
                after = np.log(np.exp(z) + strength)
                error = quadratic / 2 * mmse(after) + masses @ (squares * (relu_g(1.0) - relu_g(Q)))
                drive = alpha / (width * (noise + error))
                boost = (left - mmse(after)) / (-width * mmse(z, 1) * np.exp(-z))
                h = squares * (drive * (np.arcsin(Q) - Q) / (2 * np.pi) + boost * Q)
                change = max(np.abs(h / (1 + h) - Q).max(), abs(width * quadratic * drive / strength - 1))
                Q, strength = h / (1 + h), width * quadratic * drive
                if change < tolerance:
                    break
            rest = (
                mmse(after) * strength / 4
                + width * masses @ (Q - np.log1p(h)) / 2
                + information(z)
                - information(after)
            )
            candidates.append((rest / alpha - np.log(noise + error) / 2, error))
        errors.append(max(candidates)[1])
    return np.array(errors)
