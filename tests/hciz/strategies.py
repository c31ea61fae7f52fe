"""Random denoising problems."""

import numpy as np
from hypothesis import strategies as st

import meanfield as mf

NAMES = ["ones", "rademacher", "four_point", "uniform", "gaussian"]


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def atoms(draw, most=5):
    """Laws with E v² = 1."""
    count = draw(st.integers(1, most))
    values = np.array([draw(powers_of_ten(-1, 0.5)) * draw(st.sampled_from([-1, 1])) for _ in range(count)])
    probabilities = np.array([draw(powers_of_ten(-2, 0)) for _ in range(count)])
    probabilities /= probabilities.sum()
    return mf.Atoms(values / np.sqrt(probabilities @ values**2), probabilities)


ratios = st.one_of(powers_of_ten(-2, 2), st.just(1.0))
snrs = powers_of_ten(-6, 12)


def fields(result):
    return np.array([result.mmse, result.mmse_derivative, result.information], dtype=float)
