"""Domains, failures, kinds of branch and results of `Equations`, and `fixed_point`."""

import json
import math
import pickle

import numba
import numpy as np
import pytest
import sympy
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sympy import exp, sqrt, tanh

import meanfield as mf

from ..dmft.strategies import log_uniform

a, x, y, z = sympy.symbols("a x y z")
MAGNET = mf.Equations({x: tanh(a * x + y)})


@pytest.mark.parametrize(
    ("update", "start", "root"),
    [
        (x + 1, 0, None),
        (x + 1, 1e13, None),
        (x + exp(-x), 0, None),
        (x + x**2 + 1e-9, -1, None),
        (sqrt(x - 2), 3, None),
        (-x, 1, 0),
        (1 - 5 * x, 1, 1 / 6),
        (3.9 * x * (1 - x), 0.3, 1 - 1 / 3.9),
        (2 * x - 1, 3, 1),
        (1e-20 + x / 2, 1, 2e-20),
        (1e9 + x / 2, 1, 2e9),
        (2 - sympy.log(x) * 10, 100, 1.0948304),
    ],
    ids=str,
)
def test_hard_maps_converge_truly_or_raise(update, start, root):
    function = sympy.lambdify(x, update, "numpy")
    for solve in (lambda: mf.Equations({x: update}).solve({x: start})[x], lambda: mf.fixed_point(function, start).x):
        if root is None:
            with pytest.raises(mf.ConvergenceError, match=r"last residual was \d"):
                solve()
        else:
            assert_allclose([solve(), function(solve())], solve(), rtol=1e-11)
            assert_allclose(solve(), root, rtol=1e-4)


def test_domain():
    roots = mf.Equations({x: x - (x**2 - 4) / 10}, where=x < 0)
    assert roots.solve({x: -0.5})[x] == pytest.approx(-2, rel=1e-13)
    with pytest.raises(ValueError, match="x < 0"):
        roots.solve({x: 1})
    with pytest.raises(mf.ConvergenceError, match="residual"):
        mf.Equations({x: -1}, where=x > 0).solve({x: 1})
    assert 0 < mf.Equations({x: x / 2}, where=x > 0).solve({x: 1})[x] < 1e-50
    (line,) = mf.Equations({x: a}, where=(x > 0) & (x < 1)).branches(a, (-1, 2), [{x: 0.5}])
    assert line.ends == ("edge of the domain",) * 2
    assert_allclose(line.parameter[[0, -1]], [0, 1], atol=1e-5)


def test_closed_curve_crossing_lines_corner_and_oscillation():
    circle = mf.Equations({x: x + 1 - x**2 - a**2}).branches(a, (-2, 2), [{x: 1}])
    assert_allclose(circle.folds, [-1, 1], rtol=1e-12)
    assert [one.ends for one in circle] == [("fold", "fold")] * 2
    assert sorted(round(one[x], 12) for one in circle.at(0.6)) == [-0.8, 0.8]
    logistic = mf.Equations({x: a * x * (1 - x)}).branches(a, (0.5, 2), [{x: 0.5}])
    assert len(logistic) == 4 and logistic.branch_points == pytest.approx([1], rel=1e-9)
    hinge = mf.Equations({x: sympy.Max(a, 0)}).branches(a, (-1, 1.5), [{x: 1}])
    assert [round(one[x], 12) for value in (-0.5, 0.7) for one in hinge.at(value)] == [0, 0.7]
    brusselator = mf.Equations({x: 1 - a * x + x**2 * y, y: y + a * x - x**2 * y}).branches(a, (1, 3), [{x: 1, y: 1}])
    assert brusselator.instabilities == pytest.approx([2], rel=1e-10)
    assert [one.stable for one in brusselator] == [True, False]


def test_solution_fields():
    found = pickle.loads(pickle.dumps(MAGNET)).solve({x: 0.5, y: 0.1}, a=2)
    assert found["x"] == found[x] and found[a] == 2 and found.potential is None and found.residual < 1e-13
    assert_allclose(found.jacobian, [[2 * (1 - found[x] ** 2)]], rtol=1e-12)
    assert_allclose(found.evaluate(z * sympy.atanh(x), z=3), 3 * (2 * found[x] + 0.1), rtol=1e-11)
    assert mf.sweep(lambda a: MAGNET.solve({x: 0.5}, a=a, y=0.1), a=[1, 2])["x"].sel(a=2) == found[x]


def test_results_plot_and_save():
    diagram = MAGNET.branches(y, (-1, 1), [{x: 1}], a=2)
    for result in (mf.fixed_point(np.cos, [1.0, 2.0]), MAGNET.solve({x: 0.5}, a=2, y=0), diagram):
        assert result.plot().has_data() and "\n" not in repr(result)
        result.save("result.csv")
        result.save("result.nc")
        saved = xarray.load_dataset("result.nc")
        assert saved["x"].size
    stored = json.loads(saved.attrs["meanfield"])
    assert stored["folds"] == diagram.folds.tolist() and stored["model"]["updates"] == {"x": "tanh(a*x + y)"}


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: MAGNET.solve({x: 1}, a=2), ValueError, "no value was given for y"),
        (lambda: MAGNET.solve({}, a=2, y=0), ValueError, "no value was given for x"),
        (lambda: MAGNET.solve({x: 1}, a=2, y=0, b=1), ValueError, "given for b"),
        (lambda: MAGNET.solve({x: 1}, a=math.nan, y=0), ValueError, "a must be finite"),
        (lambda: MAGNET.solve({x: 1}, a="2", y=0), TypeError, "a must be a real number"),
        (lambda: MAGNET.solve([1], a=2, y=0), TypeError, "start"),
        (lambda: MAGNET.solve({x: 1}, a=2, y=0).evaluate(z), ValueError, "no value was given for z"),
        (lambda: MAGNET.branches(x, (0, 1), [{x: 1}], a=2, y=0), ValueError, "parameter must be one of"),
        (lambda: MAGNET.branches(a, (1, 0), [{x: 1}], y=0), ValueError, "parameter_range"),
        (lambda: MAGNET.branches(a, (0, 1), [], y=0), ValueError, "starts"),
        (lambda: mf.Equations({x: x + a}).branches(a, (1, 2), [{x: 0}]), mf.ConvergenceError, "residual"),
        (lambda: mf.Equations({x: sqrt(x - 2)}).solve({x: 0}), mf.ConvergenceError, "residual is nan"),
        (lambda: mf.Equations({x: "x + 1"}), TypeError, "SymPy expression"),
        (lambda: mf.Equations({x: sympy.Symbol("x", positive=True)}), ValueError, "two different symbols"),
        (lambda: mf.Equations({x: sympy.besselj(0, x)}), ValueError, "besselj"),
        (lambda: mf.Equations({x: sympy.I * x}), ValueError, "real"),
        (lambda: mf.Equations({x: x / 2}, where=[x]), TypeError, "inequalities"),
        (lambda: mf.Equations.from_potential(x**2, {x: "up"}), ValueError, "direction"),
        (lambda: mf.Equations.from_potential(x**2, {y: "min"}), ValueError, "has no y"),
        (lambda: mf.fixed_point(np.cos, 2, bounds=(0, 1)), ValueError, "within the bounds"),
        (lambda: mf.fixed_point(np.cos, math.nan), ValueError, "finite"),
        (lambda: mf.fixed_point(np.sum, [1, 2]), ValueError, "shape"),
        (lambda: mf.fixed_point(lambda x: None, 1), TypeError, "must return numbers"),
        (lambda: mf.fixed_point(lambda x: np.random.default_rng().random(), 1), mf.ConvergenceError, "residual"),
    ],
)
def test_bad_input(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


@given(log_uniform(1e-9, 1e3), log_uniform(1.001, 100))
def test_fixed_point_leaves_a_repeller(start, coupling):
    found = mf.fixed_point(lambda m: math.tanh(coupling * m), start)
    assert_allclose(found.x, MAGNET.solve({x: 1}, a=coupling, y=0)[x], rtol=1e-10)
    assert found.residual == abs(math.tanh(coupling * found.x) - found.x)


@given(st.integers(0, 2**32), st.sampled_from([2, 10, 200]), st.sampled_from([0.5, 0.99]))
def test_fixed_point_of_arrays(seed, size, radius):
    rng = np.random.default_rng(seed)
    matrix, field = rng.standard_normal((size, size)), 0.1 * rng.standard_normal((size, 2))
    matrix = (matrix + matrix.T) * (radius / np.linalg.norm(matrix + matrix.T, 2))
    plain = np.zeros_like(field)
    for _ in range(400):
        plain = np.tanh(matrix @ plain + field)
    found = mf.fixed_point(lambda m: np.tanh(matrix @ m + field), np.zeros_like(field))
    assert np.abs(found.x - plain).max() < 1e-10 + 100 * np.abs(np.tanh(matrix @ plain + field) - plain).max()
    assert found.iterations < 150


def test_fixed_point_bounds_numba_complex_and_mutation():
    def guarded(q):
        assert 0 <= q <= 1
        return 1 - 3 * math.sqrt(q)

    def in_place(values):
        values[:] = np.cos(values)
        return values

    assert_allclose(mf.fixed_point(guarded, 0.9, (0, 1)).x, ((13**0.5 - 3) / 2) ** 2, rtol=1e-12)
    assert mf.fixed_point(lambda q: q / 2, 1, (0, None)).x < 1e-28
    assert_allclose(mf.fixed_point(numba.njit(lambda q, c: c / (1 + q)), 0, args=(6.0,)).x, 2, rtol=1e-12)
    assert_allclose(mf.fixed_point(lambda g: 1 / (1 + 0.1j - g), -1j).x, (1 + 0.1j - np.sqrt((1 + 0.1j) ** 2 - 4)) / 2)
    assert_allclose(mf.fixed_point(in_place, np.ones(3)).x, 0.7390851332151607, rtol=1e-12)
    with pytest.raises(mf.ConvergenceError):
        mf.fixed_point(lambda q: 2.0, 0.5, (0, 1))


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_every_root_of_a_quintic_is_on_a_branch(seed):
    rng = np.random.default_rng(seed)
    quintic, limits = np.r_[1, 0, rng.normal(size=3) * [3, 1, 2], 0], np.sort(rng.normal(size=2) * 3)
    diagram = mf.Equations({x: x + a - sympy.Poly(quintic, x).as_expr()}).branches(
        a, limits, [{x: -3}, {x: 3}, {x: 0.1}]
    )
    for value in rng.uniform(*limits, 3):
        roots = np.roots(np.r_[quintic[:-1], -value])
        assert_allclose(sorted(one[x] for one in diagram.at(value)), np.sort(roots[roots.imag == 0].real), atol=1e-10)
