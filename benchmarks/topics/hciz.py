"""Matrix denoising. Every call has a width that was not seen before."""

from functools import partial

import numpy as np
from baselines import hciz as plain
from baselines.floors import products
from inputs import rng, unseen
from rows import Reading, breadth, floor, row, script
from timing import best_time, warm_time

import meanfield as mf

SNRS = np.geomspace(1e-2, 1e4, 200)
WIDTHS = (0.01, 0.5, 1, 100)


@breadth("`hciz.symmetric`, {} points", 20)
def symmetric(points):
    snr = np.geomspace(0.3, 300, points)
    yield lambda: mf.hciz.symmetric(snr, unseen(0.83)).mmse
    yield script("`roots` and `quad`", lambda: [plain.symmetric_mmse(one, 0.83) for one in snr], 1e-6)


@breadth("`hciz.rectangular`, {} points", 20)
def rectangular(points):
    snr = np.geomspace(0.3, 300, points)
    yield lambda: mf.hciz.rectangular(snr, 0.61, unseen(0.83)).mmse
    yield script("roots on a grid", lambda: [plain.rectangular_mmse(one, 0.61, 0.83) for one in snr], 1e-3)


def observed(rows):
    weights, noise = rng().standard_normal((2, rows, rows)) / np.sqrt(rows)
    return 1.7 * weights @ weights.T + (noise + noise.T) / np.sqrt(2)


@breadth("`hciz.denoise`, {} rows", 70)
def denoise(rows):
    Y = observed(rows)
    yield lambda: mf.hciz.denoise(Y, 1.7**2, unseen(1.0))
    yield script("`eigh` and roots", partial(plain.denoise, Y, 1.7**2, 1.0), 0.05, relative=False)


@breadth("`hciz.log_integral`, {} rows", 5)
def log_integral(rows):
    a, b = rng().standard_normal((2, rows))
    yield partial(mf.hciz.log_integral, a, b)
    yield script("mpmath's `det`", partial(plain.log_integral, a, b), 1e-14)


@row("`hciz.denoise`, 1000 rows")
def large_matrix():
    bare = floor("`eigh` and a product", products([(1, 1000, 1000, 1000)], eigh=(1, 1000)))()
    yield Reading("", warm_time(partial(mf.hciz.denoise, observed(1000), 1.7**2, 1.0)), baseline=bare)


def per_point(case, solve, snrs=(10.0,)):
    for snr in snrs:
        yield Reading(f"{case}, alone at snr {snr:g}", warm_time(partial(solve, snr), 0.1), 50e-6)
    yield Reading(f"{case}, among 200", best_time(partial(solve, SNRS), 0.1) / len(SNRS), 50e-6)


def symmetric_points(law, *snrs):
    return per_point(law, lambda snr: mf.hciz.symmetric(snr, unseen(0.5), law), (10.0, *snrs))


@row("One point of `hciz.symmetric` with atomic readouts, or of `hciz.rectangular`")
def atomic_point():
    yield from symmetric_points("ones", 1.0, 100.0)
    yield from symmetric_points("rademacher")
    yield from symmetric_points("four_point")
    yield from per_point("rectangular", lambda snr: mf.hciz.rectangular(snr, 0.5, unseen(0.5)))
    yield from per_point("rectangular with a gap", lambda snr: mf.hciz.rectangular(snr, 0.9, unseen(0.3)))


@row("One point of `hciz.symmetric` with continuous readouts")
def continuous_point():
    yield from symmetric_points("uniform")
    yield from symmetric_points("gaussian")


def tables(case, readouts, at_most, widths=WIDTHS):
    from meanfield.hciz.table import denoiser_table
    from meanfield.models.readouts import readout_law

    law = readout_law(readouts)
    denoiser_table(unseen(100.0), law)
    for width in widths:
        seconds = best_time(lambda width=width: denoiser_table(unseen(width), law), 0.2)
        yield Reading(f"{case}, width {width:g}", seconds, at_most)


@row("The denoising table of a new network, up to four amplitudes")
def small_table():
    yield from tables("ones", "ones", 10e-3)
    yield from tables("rademacher", "rademacher", 10e-3)
    yield from tables("four amplitudes", mf.Atoms([0.3, 0.8, 1.2, 2.0]), 40e-3)


@row("The same, Gaussian readouts")
def gaussian_table():
    return tables("Gaussian", "gaussian", 120e-3)


@row("The same, 200 atoms")
def large_table():
    grid = np.linspace(-4, 4, 201)
    weights = np.exp(-(grid**2) / 2)
    yield from tables("even", mf.Atoms(np.linspace(-1, 1, 200)), 5.0)
    yield from tables("a Gaussian grid", mf.Atoms(grid, weights / weights.sum()), 5.0, [0.5])


@row("The same for the product of two layers")
def product_table():
    from meanfield.hciz.table import product_table

    for ratios in ((0.5, 1), (0.5, 0.5), (0.9, 0.3), (1, 0.001)):
        yield Reading(f"ratios {ratios}", warm_time(lambda r=ratios: product_table(*map(unseen, r)), 0.2), 15e-3)


@row("`hciz.symmetric`, one point to 40 digits")
def digits():
    yield Reading("", warm_time(lambda: mf.hciz.symmetric(1, unseen(0.5), digits=40)))
