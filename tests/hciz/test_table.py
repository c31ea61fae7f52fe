"""The table that solvers read, against the kernels that fill it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.hciz.continuous import continuous_curve
from meanfield.hciz.poles import gap_openings
from meanfield.hciz.prior import unit_atoms
from meanfield.hciz.table import denoiser_table, information, mmse_and_slope, scalar_table, tabulated_curve
from meanfield.models.readouts import GAUSSIAN, UNIFORM, readout_law

from .strategies import atoms, fields, ratios

SNRS = np.r_[0, np.geomspace(1e-9, 1e17, 131)]


def assert_table_matches(width, law, most_openings=5):
    openings = gap_openings(float(width), *unit_atoms(law)[:2], 1e17)
    nearby = 1 + np.outer([-1, 1], np.geomspace(1e-7, 0.1, 13)).ravel()
    snr = np.r_[SNRS, np.outer(openings[openings < math.inf][:most_openings], nearby).ravel()]
    table, direct = tabulated_curve(denoiser_table(width, law), snr), fields(mf.hciz.symmetric(snr, width, law))
    assert_allclose(table[0], direct[0], rtol=1e-12)
    assert_allclose(table[1], direct[1], rtol=1e-10)
    assert_allclose(table[2], direct[2], rtol=0, atol=1e-12)


@settings(max_examples=30)
@given(ratios, atoms())
def test_random_atoms(width, law):
    assert_table_matches(width, law)


@pytest.mark.parametrize(
    ("width", "law"),
    [
        (0.5, readout_law("ones")),
        (1, readout_law("ones")),
        (1 - 1e-5, readout_law("ones")),
        (1 - 1e-12, readout_law("four_point")),
        (1, readout_law("rademacher")),
        (2, mf.Atoms([0, math.sqrt(2)])),
        (0.5, mf.Atoms([1e-6, math.sqrt(2)])),
    ],
)
def test_hard_laws(width, law):
    assert_table_matches(width, law)


def test_many_atoms():
    values = np.random.default_rng(0).normal(size=24)
    assert_table_matches(0.05, mf.Atoms(values / np.sqrt(np.mean(values**2))), most_openings=24)


@pytest.mark.parametrize(("width", "skew"), [(0.05, 0.0), (0.05, 1e-13), (0.05, 1e-8), (2, 0.0)])
def test_many_atoms_that_are_symmetric_or_nearly(width, skew):
    values = np.linspace(-4, 4, 25) + skew / 10
    weights = np.exp(-(values**2) / 2)
    weights /= weights.sum()
    assert_table_matches(width, mf.Atoms(values / np.sqrt(weights @ values**2), weights), most_openings=24)


def test_many_atoms_with_a_noisy_window():
    edges = np.linspace(0, 3**0.5, 41)
    values = np.sqrt(np.diff(edges**3) / 3 / np.diff(edges))
    assert_table_matches(0.44, mf.Atoms(np.r_[-values, values]), most_openings=80)


@pytest.mark.parametrize(("count", "width"), [(10, 0.01), (20, 0.5), (20, 2)])
def test_rare_atoms(count, width):
    values, weights = np.polynomial.hermite_e.hermegauss(count)
    assert_table_matches(width, mf.Atoms(values, weights / weights.sum()))


@pytest.mark.parametrize("law", [UNIFORM, GAUSSIAN])
@pytest.mark.parametrize("width", [0.01, 0.5, 1.0, 30.0, 100.0])
def test_continuous_laws(law, width):
    table, direct = (
        tabulated_curve(denoiser_table(width, law), SNRS),
        continuous_curve(SNRS, width, law == GAUSSIAN, True),
    )
    assert_allclose(table[0], direct[0], rtol=1e-12)
    assert_allclose(table[1], direct[1], rtol=1e-10)
    assert_allclose(table[2], direct[2], rtol=0, atol=1e-12)


@pytest.mark.parametrize("readouts", ["uniform", "gaussian"])
def test_long_and_short_calls_agree(readouts):
    snr = np.geomspace(1e-3, 1e6, 1000)
    long, short = mf.hciz.symmetric(snr, 0.5, readouts), mf.hciz.symmetric(snr[::50], 0.5, readouts)
    assert_allclose(fields(long)[:, ::50], fields(short), rtol=1e-11)


def test_the_table_reaches_any_snr():
    table = denoiser_table(0.5, readout_law("ones"))
    assert table.flags.c_contiguous and table.flags.writeable and table.ndim == 3
    assert_allclose(mmse_and_slope(table, 1e110), [0.75e-110, -0.75e-220], rtol=1e-14)
    assert information(table, 1e110) - information(table, 1e14) == pytest.approx(0.75 / 4 * math.log(1e96), abs=1e-12)
    assert information(table, 1e-30) == pytest.approx(0.25e-30, rel=1e-12, abs=0)


def test_tables_are_cached_by_value_and_ignore_the_scale():
    assert denoiser_table(0.5, mf.Atoms([3.0])) is denoiser_table(0.5, mf.Atoms([3.0]))
    assert np.array_equal(denoiser_table(0.5, mf.Atoms([3.0])), denoiser_table(0.5, mf.Atoms([1.0])))


def test_scalar_table():
    snr = np.r_[SNRS, 1e110]
    expected = [1 / (1 + snr), -1 / (1 + snr) ** 2, np.log1p(snr) / 4]
    assert_allclose(tabulated_curve(scalar_table(), snr), expected, rtol=1e-14)
