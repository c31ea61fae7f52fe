"""Means of steep, smooth integrands against a fine fixed rule that knows where they are steep."""

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf, erfc, expit, log_ndtr

import meanfield as mf
from meanfield.equations.compiler.program import Program

z, *PARAMETERS = sympy.symbols("z a b c d")
a, b, c, d = PARAMETERS
u, v = a * (z - b), c * (z - d)


def sech(x):
    return 2 * np.exp(-np.abs(x)) / (1 + np.exp(-2 * np.abs(x)))


INTEGRANDS = {
    "step": (sympy.tanh(u) ** 2, lambda u, v: np.tanh(u) ** 2),
    "peak": (sympy.sech(u) ** 4, lambda u, v: sech(u) ** 4),
    "corner": (sympy.log(2 * sympy.cosh(u)), lambda u, v: np.logaddexp(u, -u)),
    "logistic loss": (sympy.log(1 + sympy.exp(u)), lambda u, v: np.logaddexp(0, u)),
    "tail": (sympy.erfc(u), lambda u, v: erfc(u)),
    "shifted step": (1 / (1 + 1000 * sympy.exp(u)), lambda u, v: expit(-u - np.log(1000))),
    "power of a tail": ((sympy.erfc(u) / 2) ** 30, lambda u, v: (erfc(u) / 2) ** 30),
    "log of a tail": (sympy.log(sympy.erfc(u)), lambda u, v: np.log(2) + log_ndtr(-np.sqrt(2) * u)),
    "power of a step": (sympy.tanh(u) ** 40, lambda u, v: np.tanh(u) ** 40),
    "two steps": (sympy.tanh(u) * sympy.erf(v), lambda u, v: np.tanh(u) * erf(v)),
    "step and peak": (sympy.tanh(u) + sympy.sech(v) ** 2, lambda u, v: np.tanh(u) + sech(v) ** 2),
}
PROGRAMS = {name: Program.of([mf.gaussian_mean(one, z)], PARAMETERS) for name, (one, _) in INTEGRANDS.items()}
SLOPES, PLACES = st.floats(-1, 4).map(lambda power: 10**power), st.floats(-7, 7)


def reference(function, slope, place, other_slope, other_place):
    ladder = np.r_[0, np.arange(0.5, 60, 0.5), 60 * 1.5 ** np.arange(20)]
    near = [
        center + side * ladder / rise
        for center, rise in ((place, slope), (other_place, other_slope))
        for side in (-1, 1)
    ]
    edges = np.unique(np.clip(np.concatenate([*near, np.arange(-14, 14, 0.25)]), -14, 14))
    points, weights = np.polynomial.legendre.leggauss(20)
    half = np.diff(edges)[:, None] / 2
    x = edges[:-1, None] + half * (1 + points)
    terms = function(slope * (x - place), other_slope * (x - other_place)) * np.exp(-x * x / 2) * half * weights
    return terms.sum() / np.sqrt(2 * np.pi), np.abs(terms).sum() / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("name", INTEGRANDS)
@given(slope=SLOPES, place=PLACES, other_slope=SLOPES, offset=st.floats(-3, 3), closeness=st.integers(0, 4))
def test_steep_means_keep_their_digits(name, slope, place, other_slope, offset, closeness):
    values = [slope, place, other_slope, place + offset / 10**closeness]
    expected, size = reference(INTEGRANDS[name][1], *values)
    rounding = 1e-15 * max(slope, other_slope) * (1 + abs(place))  # of the arguments
    assert abs(PROGRAMS[name].checked(values)[0] - expected) <= (3e-14 + rounding) * size


def test_a_small_logistic_loss_has_its_derivatives():
    m, loss = sympy.symbols("m loss")
    mean = mf.gaussian_mean(sympy.log(1 + sympy.exp(3 * z - m)), z)
    found = mf.Equations({loss: mean, m: a}).solve({loss: 0.1, m: 20}, a=20)
    slope, size = reference(lambda u, v: expit(u), 3, 20 / 3, 1, 0)
    assert found[loss] == pytest.approx(
        reference(lambda u, v: np.logaddexp(0, u), 3, 20 / 3, 1, 0)[0], rel=1e-12, abs=0
    )
    assert abs(found.jacobian[0, 1] + slope) < 1e-12 * size


@pytest.mark.parametrize(("slope", "place"), [(1, 0.5), (10, -2), (50, 3)])
def test_one_minus_a_gaussian_tail_keeps_its_logarithm(slope, place):
    program = Program.of([mf.gaussian_mean(sympy.log(1 - sympy.erfc(u) / 2), z)], PARAMETERS)
    expected = reference(lambda u, v: log_ndtr(np.sqrt(2) * u), slope, place, 1, 0)[0]
    assert program.checked([slope, place, 1, 0])[0] == pytest.approx(expected, rel=1e-12)
