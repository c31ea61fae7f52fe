"""The finite-size unitary integral."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import unitary_group

from meanfield.hciz import log_integral

pairs = st.lists(st.tuples(st.integers(-8, 8), st.integers(-8, 8)), min_size=1, max_size=7).map(
    lambda rows: np.array(rows).T / 4
)


@pytest.mark.parametrize(("a", "b"), [([-1, 0.3, 1.2], [0.5, -0.7, 1.5]), ([1, 1, -1], [0, 2, 2])])
def test_haar_sampling_at_size_three(a, b):
    unitaries = unitary_group.rvs(3, size=100_000, random_state=0)
    samples = np.exp(np.abs(unitaries) ** 2 @ b @ a)
    assert abs(math.exp(log_integral(a, b)) - samples.mean()) < 4 * samples.std() / math.sqrt(len(samples))


def test_rank_one_at_size_fifty():
    """The squared entries of a unit vector are uniform on the simplex, which gives a divided difference of exp."""
    b = np.linspace(-1, 2, 50).tolist()
    value = log_integral([0] * 49 + [7], b, digits=40)
    with mpmath.workdps(200):
        scaled = [7 * mpmath.mpf(x) for x in b]
        terms = (mpmath.exp(x) / mpmath.fprod(x - y for y in scaled if y != x) for x in scaled)
        assert abs(value / mpmath.log(mpmath.factorial(49) * mpmath.fsum(terms)) - 1) < 1e-40


@pytest.mark.parametrize("strength", [1e-30, -3, 1e4])
def test_two_projections_give_kummers_function(strength):
    with mpmath.workdps(80):
        expected = float(mpmath.log(mpmath.hyp1f1(8, 20, strength)))
    assert log_integral([0] * 19 + [strength], [0] * 12 + [1] * 8) == pytest.approx(expected, rel=3e-16, abs=0)


@pytest.mark.parametrize("spacing", [1e-17, 1e-100])
def test_nearly_repeated_eigenvalues_approach_repeated_ones(spacing):
    close = spacing * np.arange(6)
    exact = log_integral([0] * 6 + [1, 2], [0] * 6 + [-3, 1])
    assert log_integral([*close, 1, 2], [*close, -3, 1]) == pytest.approx(exact, rel=1e-14)


@settings(max_examples=40)
@given(pairs)
def test_symmetry_shift_and_bounds(pair):
    a, b = pair
    value = log_integral(a, b)
    assert log_integral(b[::-1] * 2, a / 2) == pytest.approx(value, rel=1e-15, abs=0)
    assert log_integral(a + 1, b) == pytest.approx(value + b.sum(), abs=1e-13)
    assert a.sum() * b.sum() / len(a) - 1e-13 <= value <= np.sort(a) @ np.sort(b) + 1e-13
