import json

import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import meanfield as mf

two_component = mf.pressure.two_component
RATES = st.tuples(st.floats(0.05, 2), st.floats(0.05, 2)).map(lambda pair: (sum(pair), pair[0]))
TRANSFERS = st.tuples(st.floats(-0.5, 1), st.floats(0.01, 2)).map(lambda pair: (pair[0], pair[0] - pair[1]))
SHARES = st.floats(0.01, 0.99) | st.sampled_from([0.0, 1.0])


def test_worked_values():
    found = two_component([1, 5], (1, 0.2), (0.9, -0.3), 0.3)
    assert_allclose(found.private_share, [0.488177739, 0.959015062], rtol=0, atol=5e-10)
    assert_allclose(found.gap, [0.114943445, 0.316055362], rtol=0, atol=5e-10)
    assert found.best_time == pytest.approx(4.444185, abs=5e-7)


@given(RATES, TRANSFERS, SHARES)
def test_against_an_ode_solver(rates, transfers, share):
    def slopes(_, state):
        falls = -np.multiply(rates, state[:2])
        return [*falls, falls @ transfers]

    times = np.linspace(0, 2, 4)
    u, v, test = solve_ivp(slopes, (0, 2), [1 - share, share, 1], "DOP853", times, rtol=1e-11, atol=1e-14).y
    falls = np.array([slopes(0, state) for state in zip(u, v, strict=True)]).T
    found = two_component(times, rates, transfers, share)
    expected = {
        **{"shared": u, "private": v, "train_loss": u + v, "test_loss": test, "gap": test - u - v},
        **{"private_share": v / (u + v), "density": (v / (u + v)) ** 2, "transfer": falls[2] / (falls[0] + falls[1])},
    }
    for name, values in expected.items():
        assert_allclose(getattr(found, name), values, rtol=0, atol=1e-9, err_msg=name)


@given(RATES, TRANSFERS, SHARES)
def test_trends_and_limits(rates, transfers, share):
    found = two_component([0, *np.geomspace(1e-300, 1e308, 600), np.inf], rates, transfers, share)
    for rising in (found.gap, found.density, -found.transfer):
        assert np.all(np.diff(rising) >= -1e-15)
    assert found.gap[-1] == found.final_gap == pytest.approx(1 - transfers[0] + share * -np.diff(transfers)[0])
    assert (found.density[-1], found.transfer[-1]) == ((1, transfers[1]) if share else (0, transfers[0]))


@given(RATES, TRANSFERS, SHARES)
def test_best_time_is_the_minimum(rates, transfers, share):
    found = two_component([0, *np.geomspace(1e-3, 1e3, 500), np.inf], rates, transfers, share)
    assert two_component(found.best_time, rates, transfers, share).test_loss <= found.test_loss.min() + 1e-14


def test_density_is_that_of_mixed_allocations():
    rng = np.random.default_rng(0)
    common, private = rng.dirichlet(np.ones(30)), rng.dirichlet(np.ones(30), 8)
    found, labels = two_component(2.0, (1, 0.2), (0.9, -0.3), 0.3), np.zeros(8)
    mixed = mf.pressure.density((1 - found.private_share) * common + found.private_share * private, labels)
    assert mixed.total == pytest.approx(found.density * mf.pressure.density(private, labels).total, rel=1e-12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"times": -1}, "times"),
        ({"rates": (0.2, 1)}, "rates.*shared > private"),
        ({"rates": (1, 0)}, "rates must be positive"),
        ({"rates": (np.inf, 1)}, "rates must be finite"),
        ({"rates": (3, 2, 1)}, "rates must be two"),
        ({"transfers": (1.1, 0)}, "transfers must be at most 1"),
        ({"transfers": (0.1, 0.5)}, "transfers.*shared > private"),
        ({"private_share": 1.1}, "private_share"),
    ],
)
def test_bad_arguments(change, cause):
    with pytest.raises(ValueError, match=cause):
        two_component(**{"times": 1, "rates": (1, 0.2), "transfers": (0.9, -0.3), "private_share": 0.3, **change})


@pytest.mark.parametrize("times", [0.0, 1.0, [5, 0, np.inf, 1]])
def test_result_plots_and_saves(times):
    found = two_component(times, (1, 0.2), (0.9, 0.1), 0.3)
    assert np.shape(found.gap) == np.shape(times) and len(found.plot().get_legend().texts) == 4
    found.save("model.nc")
    saved = xarray.load_dataset("model.nc")
    settings = json.loads(saved.attrs["meanfield"])
    assert_allclose(saved["gap"], found.gap)
    assert (settings["model"]["rates"], settings["best_time"]) == ([1, 0.2], np.inf)
