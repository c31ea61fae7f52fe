import json

import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal, stats

import meanfield as mf

association = mf.pressure.association
WIGGLY = np.sin(np.arange(20.0))


def walks(seed, *shape):
    return np.random.default_rng(seed).normal(0.5, 1, shape).cumsum(axis=-1)


@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 50), st.floats(-300, 300))
def test_against_scipy_at_any_scale(seed, lag, extra, decades):
    x, y = walks(seed, 2, 3 * lag + extra)
    found = association(x * 10**decades, y + 100, lag)
    changes = [[one[t + lag] - one[t] for t in range(0, len(x) - lag, lag)] for one in (x, y)]
    expected = [stats.pearsonr(*pair).statistic for pair in ((x, y), signal.detrend([x, y]), changes)]
    assert_allclose([found.level, found.partial, found.paired], expected, atol=1e-10)


def test_independent_random_walks_correlate_only_in_level():
    found = association(*walks(0, 2, 4000, 121), lag=4)
    assert_allclose([found.level, found.partial, found.paired], [0.97, 0, 0], atol=0.02)
    assert_allclose([runs.std() for runs in vars(found.runs).values()], [0.02, 0.37, 0.18], atol=0.015)
    assert found.positive["level"] == 4000 and found.partial_stderr == pytest.approx(0.37 / 4000**0.5, rel=0.05)


@given(st.floats(-1e300, 1e300), st.integers(4, 200))
def test_constant_series_has_no_correlation(value, points):
    found = association(walks(0, points), np.full(points, value), 1)
    assert (found.level, found.partial, found.paired) == tuple(vars(found.runs).values()) == (None, None, None)
    assert set(found.undefined.values()) == {"gap is constant"} and "gap is constant" in repr(found)


@given(st.floats(0.01, 100), st.floats(-100, 100), st.integers(7, 3000), st.sampled_from([np.float32, np.float64]))
def test_straight_line_has_only_a_level(slope, offset, points, dtype):
    found = association((offset + slope * np.arange(points)).astype(dtype), walks(0, points), 2)
    assert found.level is not None and (found.partial, found.paired) == (None, None)
    assert found.undefined["partial"] == "density is a straight line in time"


def test_reasons_name_the_run_and_the_length():
    assert association([WIGGLY, 0 * WIGGLY], [WIGGLY, WIGGLY], 1).undefined["level"] == "density is constant in run 1"
    assert association(WIGGLY, WIGGLY, 7).undefined == {"paired": "it needs 22 points, and there are 20"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((WIGGLY, WIGGLY[1:], 1), "same shape"),
        ((WIGGLY, WIGGLY * np.nan, 1), "gap must be finite"),
        ((WIGGLY, WIGGLY, 0), "lag"),
        ((WIGGLY, WIGGLY, 1.5), "lag"),
        ((WIGGLY, WIGGLY, 20), "lag"),
        (([], [], 1), "empty"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        association(*arguments)


@pytest.mark.parametrize(("gap", "level"), [(-WIGGLY, [-1]), (0 * WIGGLY, [])])
def test_result_plots_and_saves(gap, level):
    found = association(WIGGLY, gap, 7)
    assert len(found.plot().texts) == len(found.undefined)
    found.save("association.nc"), found.save("association.csv")
    saved = xarray.load_dataset("association.nc")
    assert_allclose(saved.get("level", []), level)
    assert json.loads(saved.attrs["meanfield"])["undefined"] == found.undefined
