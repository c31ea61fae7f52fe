"""Simulations against the replica theory, published means, and the theory's assumptions.

Tolerances are the finite-size bias plus about three standard errors.
"""

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.replica import MLP, simulate, solve

RELU, H2 = MLP("relu", 0.5, 0.1), MLP("h2", 0.5, 1.25, weights="rademacher")
NONLINEAR = mf.Activation("tanh2").nonlinear_part().normalized()


def test_hmc_from_a_random_start():
    result, theory = simulate(RELU, 1, 40, steps=50, rng=0), solve(RELU, 1)
    assert abs(mf.compare(theory, result).deviation) < 0.15
    assert_allclose(result.train_error, 0.1, rtol=0.03)
    assert_allclose(result.overlaps["R2"], theory.overlaps["R2"], rtol=0.06)
    assert_allclose(result.nishimori_ratio, 1, atol=0.1)
    assert result.equilibrated and 0.6 < result.acceptance < 0.95
    assert result.test_error < result.mean_predictor_error * 1.05 < 1.3 * result.test_error


def test_hmc_from_the_teacher():
    result, theory = simulate(RELU, 6, 20, "hmc", "teacher", 16, 40, chains=1, rng=0), solve(RELU, 6, "informed")
    assert abs(mf.compare(theory, result).deviation) < 0.12
    assert_allclose(result.overlaps["Q"], theory.overlaps["Q"], atol=0.06)
    assert result.test_error_trace[0] == 0 and result.overlap_trace[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("net", "alpha", "dim"),
    [
        (MLP(NONLINEAR, [1, 1], 0.1), 6, 20),
        (MLP(mf.Activation("tanh2").normalized(), [0.5, 0.5], 0.2), 5, 24),
        (MLP("tanh2", 0.5, 0.05, channel="sign"), 8, 20),
        (MLP("tanh2", 0.5, 0.1, input_spectrum=np.geomspace(0.1, 10, 50)), 2, 24),
        (MLP("elu", 1, 0.05, mf.Atoms([1, 3])), 3, 20),
    ],
)
def test_hmc_on_every_kind_of_network(net, alpha, dim):
    result, theory = simulate(net, alpha, dim, "hmc", "teacher", 2, 40, chains=1, rng=0), solve(net, alpha, "informed")
    assert abs(mf.compare(theory, result).deviation) < 0.2
    assert set(theory.overlaps) <= set(result.overlaps)
    assert_allclose(result.amplitudes, theory.amplitudes)
    for name, expected in theory.overlaps.items():
        if np.shape(expected) == result.overlaps[name].shape:
            assert_allclose(np.max(result.overlaps[name]), np.max(expected), rtol=0.1, err_msg=name)


def test_metropolis():
    result = simulate(H2, 1, 40, "metropolis", runs=12, steps=60, rng=0)
    assert abs(mf.compare(solve(H2, 1), result).deviation) < 0.08 and result.equilibrated
    assert simulate(H2, 3, 40, "metropolis", "teacher", 12, 30, chains=1, rng=0).overlaps["Q"][0] > 0.98


def test_gamp_reaches_the_universal_branch():
    result, theory = simulate(RELU, 4.125, 60, "gamp_rie", rng=0), solve(RELU, 4.125, "universal")
    assert 0 < mf.compare(theory, result).deviation < 0.1
    assert_allclose(result.overlaps["R2"], theory.overlaps["R2"], rtol=0.02)


@pytest.mark.parametrize("spectrum", [None, [0.2, 3.0]])
def test_gamp_fits_only_the_linear_part_of_an_odd_activation(spectrum):
    net = MLP("tanh2", 0.5, 0.1, input_spectrum=spectrum)
    assert abs(mf.compare(solve(net, 2, "universal"), simulate(net, 2, 40, "gamp_rie", rng=0)).deviation) < 0.08


def test_refitting_the_affine_part_helps_gamp():
    plain, refitted = (simulate(RELU, 1.125, 40, "gamp_rie", refit=refit, rng=0) for refit in (False, True))
    assert_allclose([plain.test_error, refitted.test_error], [0.0469, 0.0431], atol=0.0025)
    assert refitted.test_error < 0.97 * plain.test_error


def test_gamp_recovers_a_nearly_noiseless_square():
    assert simulate(MLP("square", 0.5, 1e-8), 1, 20, "gamp_rie", runs=6, rng=0).runs.test_error.max() < 3e-8


def test_gamp_settles_on_a_matrix_of_rank_four():
    assert simulate(MLP("h23", 0.25, 0.1, "four_point"), 2, 16, "gamp_rie", runs=20, rng=0).runs.passes.max() < 100


def test_published_gamp(published):
    theirs = pandas.read_csv(published / "gamp" / "binaryW_d150_h23.csv", header=None)[4]
    ours = simulate(MLP("h23", 0.5, 1.25, weights="rademacher"), 1, 150, "gamp_rie", runs=2, refit=False, rng=0)
    assert abs(ours.test_error - theirs.mean()) < theirs.std()


def test_assumptions_improve_with_size():
    net = MLP("relu", 0.5, 0.1, "rademacher")
    small, large = (
        simulate(net, 1, dim, "hmc", "teacher", 4, 16, ("mgf", "hadamard"), chains=1, rng=0) for dim in (8, 32)
    )
    assert_allclose(large.mgf_ratio[:, large.tilts == 0], 1)
    assert_allclose(large.mgf_ratio[:, np.abs(large.tilts) <= 0.5], 1, atol=0.02)
    assert np.abs(large.runs.mgf_ratio - 1).mean() < 0.6 * np.abs(small.runs.mgf_ratio - 1).mean()
    assert large.hadamard_off_diagonal[0] > 1 and large.hadamard_off_diagonal[1] > 0.4
    assert (large.hadamard_off_diagonal[2:] < 0.7 * small.hadamard_off_diagonal[2:]).all()
