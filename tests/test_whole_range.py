"""Optimizers, sweeps and users' equations over their whole range: a sound result, or one of our errors."""

import math
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf

from .dmft.strategies import FIELDS, log_uniform, spectra, zero_or

BAD = st.sampled_from(
    [math.nan, math.inf, -math.inf, -1, 0, 1e308, 10**40, 5e-324, "1", None, 1j, True, [], [[1.0]], {}]
)
SIGNED = st.just(0.0) | st.floats(-3, 3) | log_uniform(1e-300, 1e300) | log_uniform(1e-300, 1e300).map(lambda x: -x)


@contextmanager
def our_errors():
    """Let through only what the package raises itself, and not what escapes from NumPy or from arithmetic."""
    try:
        yield
    except (ValueError, TypeError, mf.ConvergenceError):
        with pytest.raises((ValueError, TypeError, mf.ConvergenceError)) as caught:
            raise
        origin = caught.traceback[-1]
        if Path(mf.__file__).parent not in Path(origin.path).parents or "raise " not in str(origin.statement):
            raise


@st.composite
def spoiled(draw, **strategies):
    """Keyword arguments, of which one is bad in about a quarter of the draws."""
    arguments = {name: draw(strategy) for name, strategy in strategies.items()}
    if draw(st.integers(0, 3)) == 3:
        arguments[draw(st.sampled_from(sorted(arguments)))] = draw(BAD)
    return arguments


def mostly(usual, extreme):
    return st.integers(0, 4).flatmap(lambda i: extreme if i == 4 else usual)


@st.composite
def trainings(draw, simulated=False):
    """A function that builds a model and its optimizer, so that refusals come within the test."""
    laws = st.builds(mf.Spectrum.power_law, st.floats(1.01, 8), st.floats(1.01, 8))
    spectrum = draw(spectra() if simulated else spectra() | laws)
    sizes = st.integers(1, 60) if simulated else mostly(log_uniform(1, 1e4), log_uniform(1e-9, 1e30))
    samples = min(draw(mostly(sizes, st.just(math.inf))), spectrum.rows)
    reduction = "mean" if samples == math.inf else draw(st.sampled_from(["sum", "mean"]))
    curvature = float(spectrum.eigenvalues.max()) * (samples if reduction == "sum" else 1)
    strength = mostly(zero_or(1e-4, 1), log_uniform(1e-200, 1e50))
    model = {"ridge": curvature * draw(strength), "temperature": draw(strength), "noise_variance": draw(strength)}
    model |= {"width": draw(st.just(math.inf) | sizes), "reduction": reduction}

    steps = draw(st.integers(1, 40))
    shape = draw(st.sampled_from([1.0, 1.0, np.ones(steps), np.linspace(1, 0, steps), np.arange(steps) % 3 / 2]))
    rate = shape * draw(mostly(log_uniform(1e-4, 1), log_uniform(1e-200, 1e100))) / (curvature + model["ridge"])
    optimizer = spoiled(
        rate=st.just(rate),
        steps=st.just(steps),
        momentum=mostly(st.just(0.0) | st.floats(0, 0.95), st.floats(0, 1)),
        batch=st.none() | st.integers(1, 8) | mostly(st.floats(0.1, 1), log_uniform(1e-300, 1)),
    )
    optimizer = draw(optimizer)
    return lambda: (mf.dmft.Regression(spectrum, samples, **model), mf.GradientDescent(**optimizer))


def assert_sound(result, fields):
    for name in fields:
        assert np.all(np.isfinite(getattr(result, name)) & (getattr(result, name) >= 0)), name


@settings(max_examples=3 * settings().max_examples)
@given(trainings())
def test_solve_and_order_parameters(build):
    with our_errors():
        model, optimizer = build()
        curve, start = mf.dmft.solve(model, optimizer), mf.dmft.solve(model, 0.0)
        assert_sound(curve, (*FIELDS, "numerical_error"))
        assert_array_equal(curve.times, range(optimizer.steps + 1))
        assert_allclose(curve.bias + curve.variance, curve.test_error, rtol=1e-12)
        assert abs(curve.test_error[0] - start.test_error) <= curve.numerical_error[0] + start.numerical_error
        order = mf.dmft.order_parameters(model, optimizer)
        assert all(np.isfinite(one).all() for one in (order.correlation, order.response, order.memory, order.noise))
        assert np.abs(order.correlation.diagonal() - curve.test_error).max() <= 2 * curve.numerical_error.max()


@given(trainings(simulated=True), spoiled(runs=st.integers(1, 4), sample_noise=st.booleans(), rng=st.integers(0, 9)))
def test_simulate(build, options):
    with our_errors():
        curve = mf.dmft.simulate(*build(), **options | ({"rng": 0} if options["rng"] is None else {}))
        assert_sound(curve, FIELDS)
        assert np.all(curve.test_error_stderr >= 0)


@given(trainings(), spoiled(tune_ridge=mostly(st.just(False), st.just(True))), st.booleans())
def test_early_stopping(build, options, is_flow):
    with our_errors():
        model, optimizer = build()
        best = mf.dmft.early_stopping(model, None if is_flow else optimizer, **options)
        assert_sound(best, ("ridge", "test_error"))
        assert best.time >= 0
        assert best.asymptotic is None or min(best.asymptotic.time, best.asymptotic.test_error) >= 0
        times = (
            np.geomspace(1e-8, 1e16, 25)
            / model.spectrum.eigenvalues.max()
            / (model.samples if model.reduction == "sum" else 1)
        )
        curve = mf.dmft.solve(best.model, times if is_flow else optimizer)
        assert best.test_error - best.numerical_error <= (1 + 1e-6) * (curve.test_error + curve.numerical_error).min()


@settings(max_examples=settings().max_examples // 2)
@given(trainings(), spoiled(budgets=log_uniform(1, 3e3) | st.lists(log_uniform(1, 1e3), max_size=2)))
def test_compute_optimal(build, options):
    with our_errors():
        model, optimizer = build()
        frontier = mf.dmft.compute_optimal(model, optimizer, **options)
        assert_sound(frontier, ("test_error", "numerical_error"))
        assert np.all((frontier.width >= 1) & (frontier.width % 1 == 0) & (frontier.steps >= 1))
        cost = frontier.width * frontier.steps * optimizer.batch_size(model.samples)
        assert np.all(cost <= (1 + 1e-12) * frontier.budgets)


@given(
    spoiled(
        x=st.lists(SIGNED, max_size=3),
        y=SIGNED,
        rng=st.integers(0, 2**200),
        errors=st.sampled_from(["raise", "record"]),
        cache=st.sampled_from([None, "cache"]),
    )
)
def test_sweep(arguments):
    with our_errors():
        table = mf.sweep(lambda x, y, rng: {"x": repr(x), "draw": rng.random()}, **arguments)
        assert np.all((table.draw >= 0) & (table.draw < 1))
        if isinstance(arguments["x"], list):
            assert table.result_x.values.ravel().tolist() == list(map(repr, arguments["x"]))


m, z, beta, h = sympy.symbols("m z beta h")
MAGNET = mf.Equations({m: sympy.tanh(beta * m + h)})
SYSTEMS = [
    MAGNET,
    mf.Equations({m: mf.gaussian_mean(sympy.tanh(beta * sympy.sqrt(m) * z + h) ** 2, z)}, where=m >= 0),
    mf.Equations({m: 1 - sympy.exp(-beta * m + h)}),
    mf.Equations({m: h + beta / (1 + m)}),
]


@settings(max_examples=5 * settings().max_examples)
@given(st.sampled_from(SYSTEMS), spoiled(m=SIGNED, beta=SIGNED, h=SIGNED))
def test_equations(equations, values):
    with our_errors():
        found = equations.solve(values)
        assert math.isfinite(found[m])
        slope = abs(found.jacobian.item())
        assert found.residual <= 1e-9 * max(1, abs(found[m])) * max(1, slope)


@given(spoiled(low=SIGNED, high=SIGNED, start=SIGNED, h=SIGNED, starts=st.just("given")))
def test_branches(values):
    limits, starts = [values["low"], values["high"]], values["starts"]
    with our_errors():
        limits = sorted(limits) if all(isinstance(one, float) for one in limits) else limits
        diagram = MAGNET.branches(beta, limits, [{m: values["start"]}] if starts == "given" else starts, h=values["h"])
        for branch in diagram:
            assert np.all((limits[0] <= branch.parameter) & (branch.parameter <= limits[1]))
            assert np.all(np.abs(branch[m]) <= 1 + 1e-6)


@given(spoiled(slope=SIGNED, shift=SIGNED))
def test_gaussian_mean(values):
    with our_errors():
        slope, shift = (mf.gaussian_mean(values[name], z) for name in ("slope", "shift"))
        if slope.is_finite and shift.is_finite and not slope.is_zero:
            expected = math.erf(float(shift) / math.hypot(1, math.sqrt(2) * float(slope)))
            assert float(mf.gaussian_mean(sympy.erf(slope * z + shift), z)) == pytest.approx(expected, abs=1e-12)


@settings(max_examples=5 * settings().max_examples)
@given(
    st.sampled_from([np.tanh, np.cos, np.exp, np.sqrt, np.sign, np.positive]),
    SIGNED,
    spoiled(
        start=SIGNED | st.lists(SIGNED, max_size=3),
        bounds=st.none() | st.tuples(st.none() | SIGNED, st.none() | SIGNED),
        tolerance=mostly(st.just(1e-12), log_uniform(1e-300, 1e3)),
        max_iterations=st.integers(1, 300),
    ),
)
def test_fixed_point(function, factor, arguments):
    if arguments["max_iterations"] in (1e308, 10**40):  # a map with no fixed point would be tried that often
        return
    with our_errors():
        found = mf.fixed_point(lambda x: function(factor * x), **arguments)
        assert np.isfinite(found.x).all()
        with np.errstate(all="ignore"):
            assert found.residual == np.abs(function(factor * found.x) - found.x).max()
        assert found.residual <= 2 * arguments["tolerance"] * max(1e3, float(np.abs(found.x).max()))
