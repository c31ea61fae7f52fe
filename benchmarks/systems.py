"""Self-consistent equations in SymPy, for the rows that build and solve them."""

import sympy
from sympy import cosh, erf, erfc, exp, log, pi, sqrt, tanh

import meanfield as mf

E, potential = mf.gaussian_mean, mf.Equations.from_potential
m, q, q0, r, v, x, y, z, h, T, alpha, beta, gain = sympy.symbols("m q q0 r v x y z h T alpha beta gain")


def ring(size):
    """The response of each rate in a noisy ring, before its mean over z."""
    rates = sympy.symbols(f"r:{size}")
    drives = [gain * (rate + 0.3 * rates[i - 1]) - 3 - 0.01 * i + 0.7 * z for i, rate in enumerate(rates)]
    return {rate: 1 / (1 + exp(-drive)) for rate, drive in zip(rates, drives, strict=True)}


def averaged(responses):
    return mf.Equations({rate: E(response, z) for rate, response in responses.items()})


def glass():
    return averaged({q: tanh(beta * sqrt(q) * z) ** 2})


def one_step_glass():
    sympy.core.cache.clear_cache()
    inner = E(cosh(beta * (sqrt(q0) * y + sqrt(q - q0) * z)) ** x, z)
    one_step = -beta / 4 * (1 - 2 * q + (1 - x) * q**2 + x * q0**2) - E(log(inner), y) / x / beta
    return potential(one_step, dict.fromkeys((q0, q, x), "max"), [q > q0, x > 0])


def nested(depth):
    noises = sympy.symbols(f"z:{depth}")
    return mf.Equations({q: E(tanh(sqrt(q) * sum(noises)) ** 2, *noises)})


def diagrams():
    """Each system, with the arguments of its `branches`."""
    tail, snr = erfc(z * sqrt(q / (1 - q) / 2)) / 2, alpha / (0.02 + v)
    entropy = E(log(2 * cosh(r + sqrt(r) * z)), z) - r * (1 + q) / 2 + 2 * alpha * E(tail * log(tail), z)
    hopfield = mf.Equations({y: erf(y) / (sqrt(2 * alpha) + 2 / sqrt(pi) * exp(-(y**2)))})
    three_spin = potential(-(q**3) / (2 * T**2) - q - log(1 - q), {q: "min"}, q >= 0)
    return {
        "Curie-Weiss": (potential(m**2 / 2 - log(cosh(2 * (m + h))) / 2, {m: "min"}), h, (-1, 1), [{m: 0.9}]),
        "SK": (glass(), beta, (0.5, 3), [{q: 0.9}]),
        "Hopfield": (hopfield, alpha, (0.01, 0.2), [{y: 3}]),
        "binary perceptron": (potential(entropy, {q: "max", r: "min"}), alpha, (0.5, 1.8), [{q: 0.5, r: 1}]),
        "3-spin": (three_spin, T, (0.4, 0.7), [{q: 0}, {q: 0.9}]),
        "±1 signal": (mf.Equations({v: 1 - E(tanh(snr + sqrt(snr) * z), z)}), alpha, (0.1, 0.8), [{v: 1}]),
    }
