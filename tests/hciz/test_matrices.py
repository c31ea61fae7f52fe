"""Spectral densities and the estimator, against closed forms and real random matrices."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtri

import meanfield as mf
from meanfield.hciz import denoise, rectangular, symmetric
from meanfield.hciz.spectrum import density_and_hilbert
from meanfield.models.readouts import readout_law

from .strategies import NAMES

UNEVEN = mf.Atoms([-1, 0, 3], [0.25, 0.25, 0.5])


def draw(snr, width, readouts, rng, size=400):
    """Return S and Y. The readouts are quantiles of their law, which removes most of the scatter."""
    units, law = round(width * size), readout_law(readouts)
    levels = (np.arange(units) + 0.5) / units
    if isinstance(law, mf.Atoms):
        values = law.values[np.searchsorted(np.cumsum(law.probabilities), levels)]
    else:
        values = ndtri(levels) if law.name == "gaussian" else law.largest * (2 * levels - 1)
    weights, noise = rng.normal(size=(units, size)), rng.normal(size=(size, size))
    signal = (weights.T * values) @ weights / math.sqrt(units * size)
    return signal, math.sqrt(snr) * signal + (noise + noise.T) / math.sqrt(2 * size)


def assert_describes(result, sample):
    grid = np.linspace(sample.min() - 0.5, sample.max() + 0.5, 4001)
    distribution = np.interp(np.sort(sample), grid, cumulative_trapezoid(result.density(grid), grid, initial=0))
    assert np.abs(distribution - (np.arange(len(sample)) + 0.5) / len(sample)).max() < 4 / len(sample)


@pytest.mark.parametrize("readouts", [*NAMES, UNEVEN])
@pytest.mark.parametrize(("snr", "width"), [(0.3, 2), (30, 0.25)])
def test_eigenvalues_follow_the_density(readouts, snr, width):
    _, observed = draw(snr, width, readouts, np.random.default_rng(0))
    assert_describes(symmetric(snr, width, readouts), np.linalg.eigvalsh(observed))


@pytest.mark.parametrize(("snr", "aspect", "width"), [(1, 0.5, 0.5), (10, 0.9, 0.3), (5, 2, 0.5), (3, 1, 1)])
def test_singular_values_follow_the_density(snr, aspect, width):
    rng, rows, units = np.random.default_rng(0), round(400 * aspect), round(400 * width)
    signal = rng.normal(size=(rows, units)) @ rng.normal(size=(units, 400)) / math.sqrt(units)
    observed = math.sqrt(snr) * signal + rng.normal(size=(rows, 400))
    assert_describes(rectangular(snr, aspect, width), np.linalg.svd(observed / 20, compute_uv=False))


@pytest.mark.parametrize("readouts", [*NAMES, UNEVEN])
def test_the_density_has_the_right_moments_and_gives_the_mmse(readouts):
    snr, width, law = 2.0, 1.5, readout_law(readouts)
    mean, result = math.sqrt(snr * width) * law.mean, symmetric(snr, width, readouts)
    centered, step = np.linspace(-20, 20, 20001, retstep=True)
    density = result.density(mean + centered)
    assert_allclose([density @ centered**n * step for n in range(3)], [1, 0, 1 + snr * law.mean_square], atol=1e-4)
    assert (1 - 4 * math.pi**2 / 3 * np.sum(density**3) * step) / snr == pytest.approx(result.mmse, abs=1e-7)


@pytest.mark.parametrize("readouts", NAMES)
def test_noise_alone_is_a_semicircle(readouts):
    points = np.linspace(-2.45, 2.45, 50)
    expected = np.sqrt(np.maximum(4 - points**2, 0)) / (2 * math.pi)
    assert_allclose(symmetric(0, 0.5, readouts).density(points), expected, atol=1e-13)


@pytest.mark.parametrize("aspect", [0.3, 1.0])
def test_noise_alone_is_marchenko_pastur(aspect):
    points = np.r_[1e-20, 1e-9, np.linspace(0.05, 2.45, 25)]
    spread = ((1 + aspect**0.5) ** 2 - points**2) * (points**2 - (1 - aspect**0.5) ** 2)
    expected = np.sqrt(np.maximum(spread, 0)) / (math.pi * aspect * points)
    assert_allclose(rectangular(0, aspect, 0.5).density(points), expected, atol=1e-12)


@pytest.mark.parametrize("readouts", NAMES)
@pytest.mark.parametrize("snr", [1, 1e8])
@pytest.mark.parametrize("width", [0.01, 1])
def test_the_density_at_zero_at_its_edges_and_beyond(readouts, snr, width):
    law = readout_law(readouts)
    edges = density_and_hilbert(np.zeros(1), snr, width, law)[2][0] + math.sqrt(snr * width) * law.mean
    near = np.outer(edges, 1 + np.outer([-1, 1], np.r_[0, np.geomspace(1e-16, 0.1, 16)]).ravel()).ravel()
    density = symmetric(snr, width, readouts).density(np.r_[0, near, -1e300, 1e300])
    assert np.all((density >= 0) & (density <= 1 / math.pi))
    assert not density[-2:].any()


@pytest.mark.parametrize("aspect", [0.5, 1, 2])
@pytest.mark.parametrize("snr", [1, 1e8])
def test_the_singular_density_at_zero_at_its_edges_and_beyond(aspect, snr):
    result = rectangular(snr, aspect, 1)
    assert (result.density(0) > 0) == (aspect == 1)
    inside, outside = math.sqrt(snr), 1e300
    assert result.density(inside) > 0 == result.density(outside) == result.density(-1)
    for far in (0.0, 10 * math.sqrt(snr)):
        near = inside
        for _ in range(70):  # bisection visits the doubles on both sides of an edge
            density = result.density(middle := (near + far) / 2)
            assert 0 <= density < 1
            near, far = (middle, far) if density else (near, middle)


@pytest.mark.parametrize("readouts", ["ones", "four_point", "uniform", "gaussian", UNEVEN])
@pytest.mark.parametrize(("snr", "width"), [(0, 1), (1e-6, 0.5), (0.02, 0.5), (1, 2), (100, 0.25), (1e10, 0.5)])
def test_the_estimate_reaches_the_mmse(readouts, snr, width):
    """At d = 400 the finite-size correction and the scatter are each near 1%."""
    signal, observed = draw(snr, width, readouts, np.random.default_rng(1))
    estimate = denoise(observed, snr, width, readouts)
    assert np.array_equal(estimate, estimate.T)
    assert np.sum((estimate - signal) ** 2) / 400 == pytest.approx(symmetric(snr, width, readouts).mmse, rel=0.03)


@pytest.mark.parametrize("readouts", NAMES)
@pytest.mark.parametrize("snr", [1e-4, 1, 300])
def test_the_estimate_is_continuous_across_edges_and_gaps(readouts, snr):
    law = readout_law(readouts)
    edges = density_and_hilbert(np.zeros(1), snr, 0.25, law)[2][0] + math.sqrt(snr * 0.25) * law.mean
    below, at, above = (np.diag(denoise(np.diag(edges + shift), snr, 0.25, readouts)) for shift in (-1e-9, 0, 1e-9))
    assert_allclose([below, above], [at, at], rtol=0, atol=1e-6)
