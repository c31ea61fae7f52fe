"""Solutions far smaller than the start, far larger than a seed, or far smaller than another unknown."""

import math
from contextlib import suppress

import mpmath
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import cos, tanh

import meanfield as mf

from ..dmft.strategies import log_uniform

m, q, z, large, small = sympy.symbols("m q z large small")
MAGNETIZATION = float(mpmath.findroot(lambda x: mpmath.tanh(2 * x) - x, 1))
DOTTIE = float(mpmath.findroot(lambda x: mpmath.cos(x) - x, 1))
SPIN = tanh(2 * sympy.sqrt(q) * z + m)
GLASS = mf.Equations({m: mf.gaussian_mean(SPIN, z), q: mf.gaussian_mean(SPIN**2, z)})
PAIRS = [
    (mf.Equations({m: large * cos(m / large), q: update}), root)
    for update, root in [
        (small * tanh(2 * q / small), MAGNETIZATION),
        (small * tanh(2 * q / small * m / (large * DOTTIE)), MAGNETIZATION),
        (small * cos(q / small), DOTTIE),
        (q + (small**2 - q**2) / small, 1.0),
    ]
]


@given(st.sampled_from(PAIRS), log_uniform(1, 1e10), log_uniform(1e-10, 1), st.floats(0.1, 1), log_uniform(0.3, 3))
def test_small_unknown_beside_a_large_one(pair, big, tiny, first, second):
    found = pair[0].solve({m: first * big, q: second * tiny}, large=big, small=tiny)
    assert found[q] / tiny == pytest.approx(pair[1], rel=1e-10)
    assert found[m] / big == pytest.approx(DOTTIE, rel=1e-10)


@pytest.mark.parametrize("start", [1e20, 1e100, 1e300])
def test_start_far_out(start):
    assert mf.Equations({m: tanh(2 * m)}).solve({m: start})[m] == pytest.approx(MAGNETIZATION, rel=1e-12)
    assert mf.fixed_point(math.cos, start).x == pytest.approx(DOTTIE, rel=1e-11)


def test_tiny_root_is_not_taken_for_the_repeller_at_zero():
    found = mf.Equations({m: small * tanh(2 * m / small)}).solve({m: 1}, small=1e-15)
    assert found[m] * 1e15 == pytest.approx(MAGNETIZATION, rel=1e-12)


@given(log_uniform(1e-100, 1e-9))
def test_fixed_point_from_a_tiny_seed(seed):
    assert mf.fixed_point(lambda x: math.tanh(2 * x), seed).x == pytest.approx(MAGNETIZATION, rel=1e-11)


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("cot", 0.4),
        ("sec", 0.4),
        ("csc", 0.4),
        ("acot", -2),
        ("acot", 0),
        ("asec", -2),
        ("acsc", 2),
        ("acoth", -2),
        ("asech", 0.4),
        ("acsch", -2),
    ],
)
def test_reciprocal_functions(name, at):
    found = mf.Equations({m: q}).solve({m: 1}, q=at)
    assert found.evaluate(getattr(sympy, name)(q)) == pytest.approx(float(getattr(mpmath, name)(at)), rel=1e-14)


@pytest.mark.parametrize("start", [1 + 1e-14, 1 - 1e-12, 1e100])
def test_pole_is_no_solution(start):
    with pytest.raises(mf.ConvergenceError):
        mf.Equations({m: m + 1 / (m - 1)}, where=m < 1e101).solve({m: start})
    assert abs(mf.Equations({m: m + 1 / (m - 1) - 1}).solve({m: 1 + 1e-14})[m] - 2) < 1e-12


@given(log_uniform(1e-12, 1e4), st.just(0.0) | log_uniform(1e-12, 1))
def test_unknown_that_vanishes_by_symmetry_keeps_only_rounding(overlap, magnetization):
    found = GLASS.solve({m: magnetization, q: overlap})
    assert abs(found[m]) < 1e-14
    assert found[q] == pytest.approx(0.5303683921, abs=1e-10)


V, V_hat, q_hat, alpha, ridge = sympy.symbols("V V_hat q_hat alpha ridge")
RIDGE_REGRESSION = mf.Equations(
    {
        V: 1 / (ridge + V_hat),
        V_hat: alpha / (1 + V),
        m: V_hat * V,
        q: (q_hat + V_hat**2) * V**2,
        q_hat: alpha * (1.1 - 2 * m + q) / (1 + V) ** 2,
    },
    where=[V > 0, V_hat > 0, q >= 0],
)


@given(log_uniform(1e-2, 1e8), log_uniform(1e-9, 1e3))
def test_replica_equations_of_ridge_regression_from_a_plain_start(ratio, penalty):
    found = RIDGE_REGRESSION.solve({V: 1, V_hat: 1, m: 0.1, q: 0.5, q_hat: 1}, alpha=ratio, ridge=penalty)
    with mpmath.workdps(50):
        linear = mpmath.mpf(penalty) + ratio - 1
        expected = 2 / (linear + mpmath.sqrt(linear**2 + 4 * penalty))
    assert found[V] == pytest.approx(float(expected), rel=1e-10, abs=0)


def test_unknowns_twenty_decades_apart_are_right_or_loud():
    solved = 0
    for start in range(1, 200):
        with suppress(mf.ConvergenceError):
            found = PAIRS[2][0].solve({m: 5e9, q: start * 1.5e-11}, large=1e10, small=1e-10)
            assert found[q] * 1e10 == pytest.approx(DOTTIE, rel=1e-9)
            solved += 1
    assert solved > 150


@pytest.mark.parametrize("unit", [1e-21, 1, 1e12])
def test_transitions_do_not_depend_on_the_unit_of_the_potential(unit):
    m, h = sympy.symbols("m h")
    tilted = mf.Equations.from_potential(unit * (m**4 / 4 + m**3 / 10 - m**2 / 2 - h * m), {m: "min"})
    diagram = tilted.branches(h, (-1, 1), [{m: 1}])
    # With m shifted by a tenth the quartic is even, at h = 0.1 + 2 · 0.1³.
    assert diagram.crossings == pytest.approx([0.102], rel=1e-10)
    assert diagram.zeros(unit * (m - 1)) == pytest.approx([0.3], rel=1e-10)
