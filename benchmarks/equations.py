"""The user's own equations, beside SciPy."""

import math

import numba
import numpy as np
import sympy
from scipy import integrate, optimize
from sympy import cosh, erf, erfc, exp, log, pi, sqrt, tanh
from timing import best_time, fresh_process, header, report, seconds

import meanfield as mf

E = mf.gaussian_mean
m, q, q0, r, v, x, y, z, h, T, alpha, beta = sympy.symbols("m q q0 r v x y z h T alpha beta")
FIRST = """
import sympy, meanfield as mf
q, z = sympy.symbols("q z")
mf.Equations({q: mf.gaussian_mean(sympy.tanh(2 * sympy.sqrt(q) * z) ** 2, z)}).solve({q: 0.9})
"""


def with_scipy(coupling):
    """The faster way to write it: with math, and not NumPy, inside the integrand."""

    def update(q):
        scale = coupling * math.sqrt(q)
        integrand = lambda z: math.exp(-z * z / 2) * math.tanh(scale * z) ** 2  # noqa: E731
        return integrate.quad(integrand, -np.inf, np.inf, epsabs=1e-12, epsrel=1e-12)[0] / math.sqrt(2 * math.pi)

    return optimize.fixed_point(update, 0.9, xtol=1e-12)


def beside(case, ours, theirs, least=None):
    ours, theirs = best_time(ours), best_time(theirs)
    report(case, ours, least and theirs / least, note=f"SciPy: {seconds(theirs)}, {theirs / ours:.3g}×")


def coupled_spins(size):
    matrix, start = np.random.default_rng(0).standard_normal((size, size)) / math.sqrt(size), np.zeros(size)
    matrix = 0.35 * (matrix + matrix.T)

    def update(m):
        return np.tanh(matrix @ m + 0.1)

    def theirs():
        return optimize.anderson(lambda m: update(m) - m, start, alpha=1, f_tol=1e-12)

    beside(f"`fixed_point`, {size} coupled spins", lambda: mf.fixed_point(update, start), theirs)


def main():
    glass = mf.Equations({q: E(tanh(beta * sqrt(q) * z) ** 2, z)})
    for coupling in (2, 1.1, 20):
        assert abs(glass.solve({q: 0.9}, beta=coupling)[q] - with_scipy(coupling)) < 1e-11
        beside(
            f"SK solve, β = {coupling}",
            lambda c=coupling: glass.solve({q: 0.9}, beta=c),
            lambda c=coupling: with_scipy(c),
            100,
        )

    tail, snr = erfc(z * sqrt(q / (1 - q) / 2)) / 2, alpha / (0.02 + v)
    entropy = E(log(2 * cosh(r + sqrt(r) * z)), z) - r * (1 + q) / 2 + 2 * alpha * E(tail * log(tail), z)
    potential = mf.Equations.from_potential
    diagrams = {
        "Curie-Weiss": (potential(m**2 / 2 - log(cosh(2 * (m + h))) / 2, {m: "min"}), h, (-1, 1), [{m: 0.9}]),
        "SK": (glass, beta, (0.5, 3), [{q: 0.9}]),
        "Hopfield": (
            mf.Equations({y: erf(y) / (sqrt(2 * alpha) + 2 / sqrt(pi) * exp(-(y**2)))}),
            alpha,
            (0.01, 0.2),
            [{y: 3}],
        ),
        "binary perceptron": (potential(entropy, {q: "max", r: "min"}), alpha, (0.5, 1.8), [{q: 0.5, r: 1}]),
        "3-spin": (
            potential(-(q**3) / (2 * T**2) - q - log(1 - q), {q: "min"}, q >= 0),
            T,
            (0.4, 0.7),
            [{q: 0}, {q: 0.9}],
        ),
        "±1 signal": (mf.Equations({v: 1 - E(tanh(snr + sqrt(snr) * z), z)}), alpha, (0.1, 0.8), [{v: 1}]),
    }
    for name, (equations, *arguments) in diagrams.items():
        report(f"`branches`, {name}", best_time(lambda e=equations, a=arguments: e.branches(*a), 0.5), 0.05)

    inner = E(cosh(beta * (sqrt(q0) * y + sqrt(q - q0) * z)) ** x, z)
    one_step = -beta / 4 * (1 - 2 * q + (1 - x) * q**2 + x * q0**2) - E(log(inner), y) / x / beta

    def build():
        sympy.core.cache.clear_cache()
        return potential(one_step, dict.fromkeys((q0, q, x), "max"), [q > q0, x > 0])

    report("building the one-step SK potential, with nested means", best_time(build), 3)
    broken = build()
    report("solving it at β = 3", best_time(lambda: broken.solve({q0: 0.4, q: 0.8, x: 0.3}, beta=3)))
    report("import, building and solving SK in a new process", fresh_process(FIRST), 3)

    compiled = numba.njit(lambda m: math.tanh(1.5 * m + 0.1))
    beside(
        "`fixed_point`, a Numba scalar",
        lambda: mf.fixed_point(compiled, 0.9),
        lambda: optimize.fixed_point(lambda m: compiled(float(m)), 0.9, xtol=1e-12),
    )
    coupled_spins(200)
    coupled_spins(2000)


if __name__ == "__main__":
    header()
    main()
