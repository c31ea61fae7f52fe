"""Gaussian means and their derivatives, against closed forms and mpmath."""

import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sympy import Abs, Heaviside, Max, Min, Piecewise, cosh, erf, erfc, exp, log, sign, sqrt, tanh

import meanfield as mf
from meanfield.equations.compiler.program import Program

from ..dmft.strategies import log_uniform

E = mf.gaussian_mean
a, b, x, y, z = sympy.symbols("a b x y z")
u = a + sqrt(b) * z


def Phi(argument):
    return erfc(-argument / sqrt(2)) / 2


def phi(argument):
    return exp(-(argument**2) / 2) / sqrt(2 * sympy.pi)


CLOSED_FORMS = [
    (E(sign(u), z), erf(a / sqrt(2 * b))),
    (E(Heaviside(a + b * z), z), Phi(a / b)),
    (E(Max(u, 0), z), a * Phi(a / sqrt(b)) + sqrt(b) * phi(a / sqrt(b))),
    (E(Abs(u) * sign(2 * u), z), a),
    (E(Min(u, 1) + Max(u, 1), z), a + 1),
    (E(Piecewise((1, (z > a) & (z <= a + b)), (0, True)), z), Phi(a + b) - Phi(a)),
    (E(Piecewise((1, (z - a) ** 2 < b), (0, True)), z), Phi(a + sqrt(b)) - Phi(a - sqrt(b))),
    (E(erf(u), z), erf(a / sqrt(1 + 2 * b))),
    (E(exp(-b * (z - a) ** 2), z), exp(-b * a**2 / (1 + 2 * b)) / sqrt(1 + 2 * b)),
    (E(exp(-(u**2)), z), exp(-(a**2) / (1 + 2 * b)) / sqrt(1 + 2 * b)),
    (E(E(sign(a + sqrt(b) * y + z), z), y), erf(a / sqrt(2 + 2 * b))),
    (E(E(erf(a + sqrt(b) * y + z), z), y), erf(a / sqrt(3 + 2 * b))),
]


def with_derivatives(expression):
    orders = ((a,), (b,), (a, a), (a, b), (b, b))
    return [expression, *(sympy.Derivative(expression, *order) for order in orders)]


@pytest.mark.parametrize(("mean", "closed"), CLOSED_FORMS, ids=range(len(CLOSED_FORMS)))
def test_kinks_jumps_and_steep_integrands(mean, closed):
    program = Program.of(with_derivatives(mean), [a, b])
    exact = sympy.lambdify([a, b], [one.doit() for one in with_derivatives(closed)], "mpmath")

    @given(st.floats(-3, 3), log_uniform(1e-6, 1e6))
    def check(shift, spread):
        with mpmath.workdps(40):
            expected = np.array(exact(mpmath.mpf(shift), mpmath.mpf(spread)), dtype=float)
        found = program.checked([shift, spread])
        assert_allclose(found[0], expected[0], rtol=1e-11, atol=2e-14 * (1 + math.sqrt(spread)))
        assert_allclose(found[1:], expected[1:], rtol=1e-8, atol=1e-11 * (spread + 1 / spread))

    check()


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        (log(E(cosh(18 * z + 5000), z)), 5162 - math.log(2)),
        (E(log(E(cosh(300 * y + 2 * z), z)) - log(cosh(300 * y)), y), 2),
        (E(log(1 + exp(2000 * z)), z), 2000 / math.sqrt(2 * math.pi) * (1 + math.pi**2 / 6 / 2000**2)),
        (log(E(Heaviside(z - 20), z)), float(mpmath.log(mpmath.ncdf(-20)))),
        (1e9 * E(1 / cosh(1e9 * z) ** 2, z), math.sqrt(2 / math.pi)),
        (E(1 / sqrt(Abs(z)), z), 2**-0.25 * math.gamma(0.25) / math.sqrt(math.pi)),
        (E(log(z**2), z), -float(mpmath.euler) - math.log(2)),
        (E(sympy.cos(5 * z) * z**2, z) + 1, 1 - 24 * math.exp(-12.5)),
        (E((x + y + z) ** 4, x, y, z), 27),
    ],
)
def test_extreme_values(mean, expected):
    assert_allclose(float(mean), expected, rtol=1e-11)


@pytest.mark.parametrize(
    "integrand",
    [
        tanh(u) ** 2,
        log(2 * cosh(u)),
        log((1 + erf(u)) / 2),
        exp(-(u**2)) / erfc(u),
        1 / (1 + exp(-u)),
        1 / (1 + u**2),
        1 - tanh(b + u),
        sympy.atan(u) * sympy.asinh(u) + sympy.sinh(u) / cosh(u),
        Abs(tanh(u) - 0.3) ** 1.5,
    ],
    ids=str,
)
@pytest.mark.parametrize(("shift", "spread"), [(0.3, 0.5), (-7.0, 40.0), (2.0, 3000.0)])
def test_against_mpmath(integrand, shift, spread):
    numeric = integrand.subs({a: shift, b: spread})
    function = sympy.lambdify(z, numeric.replace(erf, lambda w: erfc(-w, evaluate=False) - 1) * phi(z), "mpmath")
    centers = (np.array([0, -spread, math.atanh(0.3)]) - shift) / math.sqrt(spread)
    places = np.r_[np.arange(-12, 13, 3), (centers[:, None] + np.array([-9, -2, 0, 2, 9]) / math.sqrt(spread)).ravel()]
    with mpmath.workdps(18):
        expected = float(mpmath.quad(function, np.unique(places.clip(-12, 12)).tolist()))
    assert_allclose(float(E(numeric, z)), expected, rtol=1e-12, atol=1e-15)


def test_elementary_functions_and_their_slopes():
    names = "exp log sqrt tanh sinh cosh sech csch coth erf erfc sin cos tan asin acos atan asinh atanh"
    expressions = [
        *(getattr(sympy, name)(x) for name in names.split()),
        sympy.acosh(1 + x),
        x**x,
        x**-2.5,
        log(erfc(40 * x)),
    ]
    program = Program.of([*expressions, *(sympy.Derivative(one, x) for one in expressions)], [x])
    for value in (1e-3, 0.4, 0.9):
        expected = [float(one.evalf(30, subs={x: value})) for one in (*expressions, *(e.diff(x) for e in expressions))]
        assert_allclose(program.checked([value]), expected, rtol=1e-12)


@given(st.floats(-750, 750) | st.floats(-1, 1))
def test_vectorized_exponential(value):
    with np.errstate(over="ignore"):
        expected = [np.exp(value), np.tanh(value)]
    assert_allclose(Program.of([exp(x), tanh(x)], [x]).checked([value]), expected, rtol=1e-15, atol=1e-306)


def test_means_are_sympy_expressions():
    mean = E(tanh(a + z) ** 2, z)
    assert mean.free_symbols == {a} and mean.subs(z, 1) == mean and E(a, z) == a
    assert float(mean.subs(a, z).subs(z, 0.5)) == float(mean.subs(a, 0.5))
    assert_allclose(float(E((a + z) ** 3, z).diff(a).subs(a, 2)), 15)
    assert "gaussian_mean" in str(mean) and r"\mathbb{E}" in sympy.latex(mean)


@pytest.mark.parametrize("integrand", [1 / z**2, exp(z**2), sign(sympy.sin(9 * z))], ids=str)
def test_what_cannot_be_resolved_raises(integrand):
    with pytest.raises(mf.ConvergenceError, match="could not be resolved"):
        float(E(integrand, z))
