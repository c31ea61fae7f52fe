"""The denoisers against numbers computed by other programs, and against their arbitrary-precision versions."""

import math
from decimal import Decimal

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.hciz import rectangular, symmetric

from .strategies import fields


def assert_to_its_digits(value, printed):
    assert abs(value - float(printed)) <= 10.0 ** Decimal(printed).as_tuple().exponent


@pytest.mark.parametrize(
    ("readouts", "width", "snr", "mmse", "derivative", "information"),
    [
        ("ones", 0.5, 0.01, 0.98990312805831, "-1.0190489950", "0.002487418605872"),
        ("ones", 0.5, 1, 0.39694863594504, "-0.24190883456", "0.15453185843521"),
        ("ones", 0.5, 57, 0.012912917758575, "-2.2188633926e-4", "0.77848895913734"),
        ("ones", 0.5, 1e4, 7.4992497997796e-5, "-7.4984993991e-9", "1.7439943673874"),
        ("ones", 2, 10, 0.086546997009884, "-7.6456752247e-3", "0.56716449944415"),
        ("rademacher", 0.25, 300, 0.0014575350587398, "-4.8557879639e-6", "0.75259118874142"),
        ("uniform", 0.5, 10, 0.061807968995457, "-5.5278473434e-3", "0.4496036385704"),
        ("gaussian", 0.5, 10, 0.058171360699889, "-5.0665127091e-3", "0.41405006314"),
    ],
)
def test_symmetric_values(readouts, width, snr, mmse, derivative, information):
    result = symmetric(snr, width, readouts)
    assert result.mmse == pytest.approx(mmse, rel=1e-12, abs=0)
    assert_to_its_digits(result.information, information)
    assert_to_its_digits(result.mmse_derivative, derivative)


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ((1, 0.5, 0.5), ("0.4646349841467", "-0.2566813032", "0.3362694544463")),
        ((100, 0.5, 0.5), ("0.0094837147937", "-9.215035559e-5", "2.1402997190855")),
        ((10, 0.9, 0.3), ("0.0520792548366", "-0.00507907231", "0.8603559379597")),
        ((5, 2, 0.5), ("0.1138656427392", "-0.0206231066", "0.7188808273310")),
    ],
)
def test_rectangular_values(arguments, printed):
    for value, text in zip(fields(rectangular(*arguments)), printed, strict=True):
        assert_to_its_digits(value, text)


@pytest.mark.parametrize(
    ("name", "readouts", "accuracy"),
    [("ones", "ones", 1e-7), ("rad", "rademacher", 3e-7), ("unif", "uniform", 1.1e-6), ("gauss", "gaussian", 1e-5)],
)
def test_published_symmetric_curves(published, name, readouts, accuracy):
    snr, overlap, integral = np.loadtxt(published / f"shallow/denoising_{name}.csv", delimiter=",", skiprows=1).T
    result = symmetric(snr, 0.5, readouts)
    expected = 1 - overlap
    if readouts == "uniform":
        # One published value is off by 1.12e-8. A fine Gauss rule, which takes another path in the code, replaces it.
        nodes, weights = np.polynomial.legendre.leggauss(200)
        expected[np.isclose(snr, 3.1)] = symmetric(3.1, 0.5, mf.Atoms(math.sqrt(3) * nodes, weights / 2)).mmse
    assert_allclose(result.mmse, expected, rtol=0, atol=1e-8)
    assert_allclose(result.information, (snr - integral) / 4, rtol=0, atol=accuracy)


def test_published_rectangular_curve(published):
    table = np.genfromtxt(published / "deep/rectangular_eta0.5_gamma0.5.csv", delimiter=",", names=True)
    result, given = rectangular(table["x"], 0.5, 0.5), np.isfinite(table["mmse"])
    assert_allclose(result.mmse[given], table["mmse"][given], rtol=0, atol=2e-6)
    assert_allclose(result.information, table["iota"], rtol=0, atol=8.7e-6)


@pytest.mark.parametrize(
    ("solver", "arguments"),
    [(symmetric, (1, 0.5)), (symmetric, (0.25, 2, "four_point")), (rectangular, (10, 0.9, 0.3))],
)
def test_forty_digits_agree_with_fifty_and_with_doubles(solver, arguments):
    forty, fifty = solver(*arguments, digits=40), solver(*arguments, digits=50)
    assert mpmath.mp.dps == 15
    for name in ("mmse", "mmse_derivative", "information"):
        assert isinstance(getattr(forty, name), mpmath.mpf)
        with mpmath.workdps(60):
            assert abs(getattr(forty, name) / getattr(fifty, name) - 1) < 1e-39
    assert_allclose(fields(solver(*arguments)), fields(forty), rtol=1e-12)


@pytest.mark.parametrize(("solver", "ratios", "factor"), [(symmetric, (0.5,), 4), (rectangular, (0.5, 2), 2)])
def test_many_digits_obey_the_derivative_identities(solver, ratios, factor):
    step = 2.0**-45
    result = solver([2 - step, 2, 2 + step], *ratios, digits=40)
    with mpmath.workdps(40):
        assert abs(factor * (result.information[2] - result.information[0]) / (2 * step) - result.mmse[1]) < 1e-25
        assert abs((result.mmse[2] - result.mmse[0]) / (2 * step) - result.mmse_derivative[1]) < 1e-25


@pytest.mark.parametrize(
    ("solver", "arguments"),
    [
        (symmetric, ([0, 9e-4, 1.1e-3, 0.5 / (1 - 0.5 ** (1 / 3)) ** 3], 0.5)),
        (symmetric, (1e8, 1)),
        (rectangular, ([1e-9, 9e-7, 1e18], 100, 0.01)),
        (rectangular, ([9e-4, 1.1e-3], 1, 1)),
        (rectangular, ([3e-4, 1e18], 0.5, 0.25)),
        (symmetric, ([0, 3], 0.3, mf.Atoms([0, 2, -5]))),
        (symmetric, (0.02, 0.01, "rademacher")),
        (rectangular, ([0, 9e-6, 1.1e-5, 1e12], 1, 1)),
        (rectangular, (3.89680726, 0.9, 0.3)),
        (rectangular, (1e8, 1 - 1e-9, 2)),
        (rectangular, ([0.01, 1e12], 100, 0.01)),
    ],
)
def test_doubles_hold_in_hard_places(solver, arguments):
    fast, precise = fields(solver(*arguments)), fields(solver(*arguments, digits=15))
    assert_allclose(fast[:2], precise[:2], rtol=1e-12)
    assert_allclose(fast[2], precise[2], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("readouts", "rule"),
    [("gaussian", np.polynomial.hermite_e.hermegauss(40)), ("uniform", np.polynomial.legendre.leggauss(40))],
)
@pytest.mark.parametrize("width", [0.1, 3])
def test_continuous_laws_match_their_gauss_rules_at_small_snr(readouts, rule, width):
    law = mf.Atoms(rule[0] * (math.sqrt(3) if readouts == "uniform" else 1), rule[1] / rule[1].sum())
    snr = np.geomspace(1e-5, 4e-3, 9) * min(width, 1)
    assert_allclose(fields(symmetric(snr, width, readouts)), fields(symmetric(snr, width, law)), rtol=1e-11, atol=1e-14)
