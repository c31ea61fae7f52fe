"""Laplace inversion, compression and root finding, against closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanfield.numerics import laplace, roots
from meanfield.numerics.compression import compress

TIMES = np.geomspace(1e-3, 1e3, 601)


@pytest.mark.parametrize("rate", [0, 1e-3, 1, 1e3, 1e7])
def test_exponentials(rate):
    contours = laplace.contours_for(TIMES)
    z = laplace.node_positions(contours)
    found = laplace.invert(laplace.step_weights(contours), contours, z / (z + rate) if rate else np.ones_like(z))
    assert_allclose(found, np.exp(-rate * TIMES), rtol=0, atol=1e-13)


def test_shifted_contours_keep_relative_accuracy():
    contours = laplace.contours_for(TIMES, gap=0.6)
    z = laplace.node_positions(contours)
    assert_allclose(
        laplace.invert(laplace.step_weights(contours), contours, z / (z + 0.6)),
        np.exp(-0.6 * TIMES),
        rtol=1e-10,
    )


@pytest.mark.parametrize("points", [np.arange(1.0, 1e5) ** -1.5, np.ones(1000), np.linspace(2, 1, 17), np.array([3.0])])
def test_compressed_sums(points):
    masses = np.random.default_rng(0).exponential(size=len(points))
    nodes, counts, weights, running = compress(points, masses, 0.0)
    assert len(nodes) < 400 and running[-1] == len(points) and np.all(np.diff(nodes) < 0)
    for shift in np.geomspace(1e-9, 10, 11):
        assert_allclose(counts @ (1 / (nodes + shift)), np.sum(1 / (points + shift)), rtol=1e-12)
        assert_allclose(
            weights @ np.exp(-nodes / shift),
            masses @ np.exp(-points / shift),
            rtol=0,
            atol=1e-12 * masses.sum(),
        )


def test_bracketed_newton_survives_where_newton_diverges():
    def function(x, root):
        return math.atan(x - root), 1 / (1 + (x - root) ** 2)

    assert roots.bracketed_newton.py_func(function, 90.0, -100.0, 100.0, 3.0, 1e-12) == pytest.approx(3, abs=1e-14)
    assert math.isnan(roots.newton.py_func(lambda x, _: 1.0, 0.0, None, 1e-12, 0.0, 50))
