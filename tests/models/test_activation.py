import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from numba.core import event
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.numerics.hermite import covariance_at

x = sympy.Symbol("x")
# Each activation in mpmath's terms, with its kinks.
CASES = {
    "relu": (lambda z: max(z, 0), [0]),
    "elu": (lambda z: z if z > 0 else mpmath.expm1(z), [0]),
    "gelu": (lambda z: z * mpmath.ncdf(z), []),
    "silu": (lambda z: z / (1 + mpmath.exp(-z)), []),
    "softplus": (lambda z: mpmath.log1p(mpmath.exp(z)), []),
    "tanh": (mpmath.tanh, []),
    "tanh2": (lambda z: mpmath.tanh(2 * z), []),
    "erf": (mpmath.erf, []),
    "square": (lambda z: z * z, []),
    "h2": (lambda z: (z * z - 1) / mpmath.sqrt(2), []),
    "h3": (lambda z: (z**3 - 3 * z) / mpmath.sqrt(6), []),
    "h23": (lambda z: (z * z - 1) / mpmath.sqrt(2) + (z**3 - 3 * z) / 6, []),
    (lambda z: np.clip(z, -0.37, 1.2)): (lambda z: min(max(z, -0.37), 1.2), [-0.37, 1.2]),
    (lambda z: z > 1.49999): (lambda z: int(z > 1.49999), [1.49999]),
    (lambda z: math.sin(z) if z > 0.1 else 0): (lambda z: mpmath.sin(z) * (z > 0.1), [0.1]),
    sympy.Max(x - sympy.Rational(1, 3), 0) ** 2: (lambda z: max(z - mpmath.mpf(1) / 3, 0) ** 2, [1 / 3]),
}


def g_functions(activation, deficit):
    """Return g(1) − g(Q) and g'(Q)."""
    loss, pull, _ = covariance_at(activation.covariance, 1 - deficit, deficit)
    return activation.expansion.nonlinear_variance * np.array([loss, pull * (1 - deficit)])


@pytest.mark.parametrize("given", CASES, ids=lambda given: getattr(given, "__name__", str(given)))
def test_moments_against_mpmath(given):
    function, kinks = CASES[given]
    edges = sorted({*range(-12, 13, 2), *kinks})

    def mean(integrand):
        return float(mpmath.quad(lambda z: integrand(z) * mpmath.npdf(z), edges, method="gauss-legendre"))

    activation = mf.Activation(given)
    expected = [
        mean(lambda z, n=n: function(z) * mpmath.hermite(n, z / mpmath.sqrt(2)) / 2 ** (n / 2)) for n in range(5)
    ]
    assert_allclose(activation.hermite(4), expected, rtol=0, atol=1e-12)
    assert_allclose(activation.mean_square, mean(lambda z: function(z) ** 2), rtol=1e-12)


@pytest.mark.parametrize(
    ("given", "g"),
    [
        ("relu", lambda q: (mpmath.sqrt(1 - q * q) + q * mpmath.asin(q) - 1 - q * q / 2) / (2 * mpmath.pi)),
        ("erf", lambda q: 2 / mpmath.pi * (mpmath.asin(2 * q / 3) - 2 * q / 3)),
        (sympy.erf(6 * x), lambda q: 2 / mpmath.pi * (mpmath.asin(72 * q / 73) - 72 * q / 73)),
        (np.sign, lambda q: 2 / mpmath.pi * (mpmath.asin(q) - q)),
        (np.exp, lambda q: mpmath.e * (mpmath.exp(q) - 1 - q - q * q / 2)),
    ],
    ids=["relu", "erf", "steep erf", "sign", "exp"],
)
def test_covariance_against_closed_forms(given, g):
    activation = mf.Activation(given)
    for deficit in (1 - 1e-6, 0.6, 0.26, 0.24, 1e-2, 1e-5, 1e-11, 1e-30):
        with mpmath.workdps(80):
            q = 1 - mpmath.mpf(deficit)
            expected = [float(g(mpmath.mpf(1)) - g(q)), float(mpmath.diff(g, q, h=mpmath.mpf(10) ** -50))]
        assert_allclose(g_functions(activation, deficit), expected, rtol=1e-10)


@pytest.mark.parametrize("deficit", [0.5, 0.2, 1e-3])
def test_two_kinks_against_the_bivariate_normal(deficit):
    """For a clipped line, E σ'(z) σ'(z') is the probability that both lie between the kinks."""
    low, high, q = -0.37, 1.2, 1 - deficit
    activation, spread = mf.Activation(lambda z: np.clip(z, low, high)), math.sqrt(1 - q * q)
    both = mpmath.quad(
        lambda z: mpmath.npdf(z) * (mpmath.ncdf((high - q * z) / spread) - mpmath.ncdf((low - q * z) / spread)),
        np.linspace(low, high, 9),
    )
    _, linear, quadratic = activation.hermite(2)
    assert_allclose(g_functions(activation, deficit)[1], float(both) - linear**2 - quadratic**2 * q, rtol=1e-11)


def test_transformations():
    tanh = mf.Activation("tanh2")
    z = np.linspace(-3, 3, 7)
    assert_allclose(tanh.normalized()(z), np.tanh(2 * z) / 0.7970327686218, atol=1e-12)
    assert_allclose(
        tanh.nonlinear_part().normalized()(z), (np.tanh(2 * z) - 0.7294775314861 * z) / 0.3211288920572, atol=1e-11
    )
    assert mf.Activation("relu").nonlinear_part().hermite(2).tolist() == [0, 0, 0]
    assert mf.Activation("square").nonlinear_part().mean_square == 0
    assert_allclose(mf.Activation("tanh").stretched(2).hermite(9), tanh.hermite(9), atol=1e-11)
    assert pickle.loads(pickle.dumps(tanh.normalized()))(0.3) == tanh.normalized()(0.3)


def test_new_callable_costs_no_compilation():
    mf.replica.solve(mf.replica.MLP("relu", 0.5, 0.1), 1.0)
    with event.install_recorder("numba:compile") as recorder:
        mf.replica.solve(mf.replica.MLP(lambda z: np.maximum(z, 0.1 * z), 0.5, 0.1), 1.0)
    assert not recorder.buffer


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("x**2", "must be one of"),
        (3.0, "a name, a SymPy expression or a callable"),
        (x * sympy.Symbol("a"), "one free symbol"),
        (lambda z: np.exp(z * z / 4), "square-integrable"),
        (lambda z: np.exp(z * z), "square-integrable"),
        (lambda z: 1 / (z - 0.3), "square-integrable"),
        (1 / x, "square-integrable"),
        (np.sqrt, "finite"),
        (math.log, "every real number"),
        (lambda z: 1j * z, "complex"),
        (lambda z: np.tanh(z.astype(np.float32)), "double precision"),
    ],
)
def test_bad_activation_names_its_cause(given, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        mf.Activation(given)
