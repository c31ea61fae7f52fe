"""Speed of matrix denoising and of the spherical integral: python benchmarks/hciz.py"""

import itertools
import math

import numpy as np
from numpy.polynomial import Polynomial
from scipy.integrate import quad
from threadpoolctl import threadpool_limits
from timing import best_time, header, report, seconds

import meanfield as mf
from meanfield.hciz import denoise, log_integral, rectangular, symmetric
from meanfield.hciz.table import denoiser_table, product_table, tabulated_curve
from meanfield.models.readouts import readout_law

SNRS = np.geomspace(1e-2, 1e4, 200)
CALLS = itertools.count(1)


def unseen(width):
    """A width that no cache holds."""
    return width * (1 + 1e-12 * next(CALLS))


def plain_mmse(snr, width):
    """Readouts of 1, in NumPy and SciPy: the density from the roots of a cubic, then adaptive quadrature."""
    pole, w = math.sqrt(snr / width), Polynomial([0, 1])
    numerator, denominator = (w**2 + 1) * (w - pole) + snr * w, w * (w - pole)
    turning = (numerator.deriv() * denominator - numerator * denominator.deriv()).roots()
    edges = np.sort([numerator(x) / denominator(x) for x in turning[turning.imag == 0].real])
    above, below = numerator.coef[::-1], np.r_[0, denominator.coef[::-1]]

    def cube(eigenvalue):
        return (1 / np.roots(above - eigenvalue * below)).imag.max() ** 3

    total = sum(quad(cube, *ends, epsabs=1e-13, epsrel=1e-13)[0] for ends in edges.reshape(-1, 2))
    return (1 - 4 * total / (3 * math.pi)) / snr


def points():
    for snr in (1.0, 100.0):
        assert math.isclose(plain_mmse(snr, 0.5), symmetric(snr, 0.5).mmse, rel_tol=1e-11)
        plain = best_time(lambda snr=snr: plain_mmse(snr, 0.5), 0.3)
        ours = best_time(lambda snr=snr: symmetric(snr, unseen(0.5)), 0.3)
        report(
            f"symmetric, ones, one call at snr {snr:g}", ours, 50e-6, note=f"NumPy/SciPy, mmse only: {seconds(plain)}"
        )
    solvers = {
        f"symmetric, {name}": lambda snr, name=name: symmetric(snr, unseen(0.5), name)
        for name in ("ones", "rademacher", "four_point", "uniform", "gaussian")
    }
    solvers["rectangular, aspect 0.5"] = lambda snr: rectangular(snr, 0.5, unseen(0.5))
    solvers["rectangular, aspect 0.9, with a gap"] = lambda snr: rectangular(snr, 0.9, unseen(0.3))
    for name, solve in solvers.items():
        solve(10.0)
        report(f"{name}, one call at snr 10", best_time(lambda solve=solve: solve(10.0), 0.3), 50e-6)
        report(f"{name}, per point of 200", best_time(lambda solve=solve: solve(SNRS), 0.3) / len(SNRS), 50e-6)


def tables():
    cases = [
        ("ones", readout_law("ones"), 10e-3),
        ("rademacher", readout_law("rademacher"), 10e-3),
        ("four amplitudes", mf.Atoms([0.3, 0.8, 1.2, 2.0]), 40e-3),
        ("gaussian", readout_law("gaussian"), 120e-3),
        ("200 atoms", mf.Atoms(np.linspace(-1, 1, 200)), 5.0),
    ]
    denoiser_table(0.5, readout_law("ones"))
    for (name, law, at_most), width in itertools.product(cases, (0.01, 0.5, 1, 100)):
        measured = best_time(lambda law=law, width=width: denoiser_table(unseen(width), law), 0.2)
        report(f"table, {name}, width {width:g}", measured, at_most)
    grid = np.linspace(-4, 4, 201)
    weights = np.exp(-(grid**2) / 2)
    law = mf.Atoms(grid, weights / weights.sum())
    report("table, Gaussian grid of 201, width 0.5", best_time(lambda: denoiser_table(unseen(0.5), law), 0.2), 5.0)
    for ratios in ((0.5, 1), (0.5, 0.5), (0.9, 0.3), (1, 0.001)):
        measured = best_time(lambda ratios=ratios: product_table(unseen(ratios[0]), unseen(ratios[1])), 0.2)
        report(f"product table, ratios {ratios}", measured, 15e-3)
    table, snrs = denoiser_table(0.5, readout_law("ones")), np.geomspace(1e-2, 1e4, 10_000)
    report("table, reading all three functions", best_time(lambda: tabulated_curve(table, snrs), 0.3) / len(snrs))


def others():
    noise = np.random.default_rng(0).normal(size=(1000, 1000))
    observed = (noise + noise.T) / math.sqrt(1000)
    plain = best_time(lambda: np.linalg.eigh(observed), 0.5)
    denoise(observed[:2, :2], 1, 0.5)
    report("denoise, d = 1000", best_time(lambda: denoise(observed, 1, 0.5)), note=f"eigh alone: {seconds(plain)}")
    report("symmetric, 40 digits", best_time(lambda: symmetric(1, 0.5, digits=40)))
    report("log_integral, size 50", best_time(lambda: log_integral(np.linspace(0, 1, 50), np.linspace(-1, 2, 50))))


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        points()
        tables()
        others()
