"""The table of the rectangular denoiser, against the kernel that fills it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.hciz.product import wide_ratios
from meanfield.hciz.quartic import gap_opening
from meanfield.hciz.table import information, mmse_and_slope, product_table, tabulated_curve

from .strategies import fields, ratios

SNRS = np.r_[0, np.geomspace(1e-9, 1e18, 131)]


def assert_table_matches(aspect, width):
    opening = gap_opening(*wide_ratios(float(aspect), float(width)), 1e17)
    nearby = 1 + np.outer([-1, 1], np.geomspace(1e-7, 0.1, 13)).ravel()
    snr = np.r_[SNRS, opening * nearby] if opening < math.inf else SNRS
    table, direct = tabulated_curve(product_table(aspect, width), snr), fields(mf.hciz.rectangular(snr, aspect, width))
    # Rounding grows as the rank falls below 1%, by the documented amount.
    rounding = 2e-15 / ((1 + snr) * direct[0]) if width < 0.01 else 0.0
    assert np.all(np.abs(table[0] / direct[0] - 1) <= 1e-12 + rounding)
    assert_allclose(table[1], direct[1], rtol=1e-10)
    assert_allclose(table[2], direct[2], rtol=0, atol=1e-12)


@settings(max_examples=30)
@given(ratios, ratios)
def test_random_ratios(aspect, width):
    assert_table_matches(aspect, width)


@pytest.mark.parametrize("aspect", [1e-3, 0.5, 1 - 1e-9, 1, 100])
@pytest.mark.parametrize("width", [1e-3, 0.5 - 1e-6, 0.5, 1, 100])
def test_extreme_and_equal_ratios(aspect, width):
    assert_table_matches(aspect, width)


def test_the_table_reaches_any_snr():
    table, limit = product_table(0.5, 0.25), 0.625
    assert table.flags.c_contiguous and table.flags.writeable and table.ndim == 3
    assert_allclose(mmse_and_slope(table, 1e110), [limit * 1e-110, -limit * 1e-220], rtol=1e-14)
    assert information(table, 1e110) - information(table, 1e14) == pytest.approx(limit / 2 * math.log(1e96), abs=1e-12)
    assert information(table, 1e-30) == pytest.approx(0.5e-30, rel=1e-12, abs=0)


def test_aspect_zero_is_the_scalar_channel():
    snr = np.r_[SNRS, 1e110]
    expected = [1 / (1 + snr), -1 / (1 + snr) ** 2, np.log1p(snr) / 2]
    assert_allclose(tabulated_curve(product_table(0.0, 0.5), snr), expected, rtol=1e-14)


def test_a_matrix_and_its_transpose_share_a_cached_table():
    assert product_table(2, 1) is product_table(0.5, 0.5)


@pytest.mark.parametrize(("aspect", "width"), [(-1, 1), (1e-9, 1), (math.nan, 1), (1, 0)])
def test_bad_ratios_are_refused(aspect, width):
    with pytest.raises(ValueError, match="ratio"):
        product_table(aspect, width)
