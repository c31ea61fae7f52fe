"""Identities and bounds that every denoising model obeys."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.hciz import rectangular, symmetric

from .strategies import NAMES, atoms, fields, powers_of_ten, ratios, snrs

WHOLE_RANGE = np.r_[0, np.geomspace(1e-12, 1e12, 145)]


def assert_in_range_and_monotone(result, limit, factor):
    snr, (mmse, derivative, information) = result.snr, fields(result)
    assert (mmse[0], information[0]) == (pytest.approx(1, abs=1e-15), 0)
    assert derivative[0] == pytest.approx(-1, abs=1e-11)
    assert np.all((mmse > 0) & (mmse <= (1 + 1e-15) / (1 + snr)) & (derivative < 0))
    assert np.all(information <= np.log1p(snr) / factor * (1 + 1e-13) + 1e-14)
    assert np.all((np.diff(mmse) < 0) & (np.diff(information) > 0))
    assert np.all(np.diff(snr * mmse) > -1e-12 * limit)
    assert limit * (1 - 1e-4) < snr[-1] * mmse[-1] < limit * (1 + 1e-12)


def assert_derivatives_integrate(solve, snr, factor):
    """A short step keeps the rule exact even across the weak singularity of a gap opening."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = 0.005 * snr
    ends, inside = solve([snr - half, snr + half]), solve(snr + half * nodes)
    assert_allclose(np.diff(ends.information), half * weights @ inside.mmse / factor, rtol=1e-9, atol=1e-13)
    assert_allclose(np.diff(ends.mmse), half * weights @ inside.mmse_derivative, rtol=1e-7, atol=1e-13 * ends.mmse[0])


def freedom(rank):
    return 1 - (1 - min(rank, 1)) ** 2


@given(ratios, atoms())
def test_atoms_over_the_whole_range(width, law):
    assert_in_range_and_monotone(symmetric(WHOLE_RANGE, width, law), freedom(width), 4)


@pytest.mark.parametrize("readouts", NAMES)
@pytest.mark.parametrize("width", [0.01, 0.1, 0.5, 1, 1.7, 100])
def test_named_laws_over_the_whole_range(readouts, width):
    assert_in_range_and_monotone(symmetric(WHOLE_RANGE, width, readouts), freedom(width), 4)


@given(ratios, ratios)
def test_rectangular_over_the_whole_range(aspect, width):
    rank = min(width, aspect, 1)
    assert_in_range_and_monotone(rectangular(WHOLE_RANGE, aspect, width), rank * (1 + aspect - rank) / aspect, 2)


@given(snrs, ratios, atoms())
def test_symmetric_derivatives(snr, width, law):
    assert_derivatives_integrate(lambda x: symmetric(x, width, law), snr, 4)


@given(snrs, st.sampled_from([0.01, 0.5, 1, 100]), st.sampled_from(["uniform", "gaussian"]))
def test_continuous_derivatives(snr, width, readouts):
    assert_derivatives_integrate(lambda x: symmetric(x, width, readouts), snr, 4)


@given(snrs, ratios, ratios)
def test_rectangular_derivatives(snr, aspect, width):
    assert_derivatives_integrate(lambda x: rectangular(x, aspect, width), snr, 2)


def assert_same(first, second):
    assert_allclose(first[:2], second[:2], rtol=2e-11)
    assert_allclose(first[2], second[2], rtol=1e-12, atol=1e-13)


@given(snrs, ratios, atoms())
def test_the_sign_of_the_readouts_does_not_matter(snr, width, law):
    mirrored = mf.Atoms(-law.values, law.probabilities)
    assert_same(fields(symmetric(snr, width, mirrored)), fields(symmetric(snr, width, law)))


@given(snrs, ratios, atoms(), st.floats(0.05, 0.95))
def test_silent_units_do_not_matter(snr, width, law, share):
    diluted = mf.Atoms(np.r_[0, law.values / np.sqrt(share)], np.r_[1 - share, share * law.probabilities])
    assert_same(fields(symmetric(snr, width / share, diluted)), fields(symmetric(snr, width, law)))


@given(snrs, ratios, atoms(), powers_of_ten(-5, 5))
def test_the_scale_of_the_readouts_moves_into_the_snr(snr, width, law, scale):
    scaled = fields(symmetric(snr / scale**2, width, mf.Atoms(scale * law.values, law.probabilities)))
    assert_same(scaled / [scale**2, scale**4, 1], fields(symmetric(snr, width, law)))


@given(snrs, ratios, ratios)
def test_transposing_does_not_matter(snr, aspect, width):
    assert_same(fields(rectangular(snr, 1 / aspect, width / aspect)), fields(rectangular(snr, aspect, width)))


@settings(max_examples=20)
@given(snrs, st.sampled_from(NAMES))
def test_a_wide_signal_is_gaussian(snr, readouts):
    assert symmetric(snr, 1e4, readouts).mmse * (1 + snr) == pytest.approx(1, abs=1e-4)
    assert rectangular(snr, 0.5, 1e4).mmse * (1 + snr) == pytest.approx(1, abs=1e-4)
    assert rectangular(snr, 1e-4, 1).mmse * (1 + snr) == pytest.approx(1, abs=1e-4)


@given(powers_of_ten(-1, 0), powers_of_ten(-0.5, 0.5))
def test_rectangular_series(aspect, width):
    snr = 1e-4
    cubic = (rectangular(snr, aspect, width).mmse - 1 + snr - snr**2) / snr**3
    assert cubic == pytest.approx(-1 - aspect / width**2, rel=5e-3)
