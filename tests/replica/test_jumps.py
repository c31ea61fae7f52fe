"""Where the units of a continuum of readouts jump."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.replica import MLP, solve, transitions
from meanfield.replica.continuum import Fields, fill_profile
from meanfield.replica.dispatch import theory_of
from meanfield.replica.jumps import MAXWELL

from .plain_iteration import series

Q = np.linspace(0, 0.95, 1901)
NAMES = ["elu", "relu", "gelu", "silu", "softplus", "tanh", "h23"]
SHARES = {name: series(mf.Activation(name))[1](Q) / mf.Activation(name).expansion.nonlinear_variance for name in NAMES}


@given(st.sampled_from(NAMES), st.floats(0, 3), st.floats(-6, 0))
@example("elu", 2.2, -3.6)  # V falls from Q = 0 on
def test_every_unit_maximizes_its_own_potential(name, log_drive, log_ratio):
    theory, drive, squares = theory_of(MLP(name, 1, 0.1, "uniform")), np.exp(log_drive), np.linspace(0.05, 3, 30)
    layer, boost, found = theory.system.layer, drive * np.exp(log_ratio), np.empty(30)
    fill_profile(Fields(layer, drive, boost), theory._population(MAXWELL), squares, found)
    gain = drive * layer.nonlinear_variance * SHARES[name] / 2 + boost * Q**2 / 4
    for square, overlap in zip(squares[found < 0.9], found[found < 0.9], strict=True):
        potential = square * gain + (Q + np.log1p(-Q)) / 2
        assert np.interp(overlap, Q, potential) > potential.max() - 1e-3 * np.ptp(potential[:1000]) - 1e-5


@pytest.mark.parametrize(
    "activation, width, noise, weights", [("elu", 4, 1e-3, "gaussian"), ("h23", 3.84, 0.216, "rademacher")]
)
def test_a_continuum_is_the_limit_of_many_amplitudes(activation, width, noise, weights):
    binned, alphas = mf.Atoms(np.sqrt(3) * np.arange(-39, 40, 2) / 40), [1, 2.2, 3.164, 5]
    found, expected = (solve(MLP(activation, width, noise, law, weights), alphas) for law in ("uniform", binned))
    assert_allclose(found.test_error, expected.test_error, rtol=0.02)
    assert_allclose(found.free_entropy, expected.free_entropy, atol=1e-3)


def test_two_noiseless_layers_of_signs_are_recovered():
    for *widths, alpha in np.random.default_rng(0).uniform([0.2, 0.2, 1], [0.6, 0.6, 3], (25, 3)):
        assert solve(MLP("erf", widths, 0, weights="rademacher"), alpha).test_error == 0


@pytest.mark.parametrize("readouts", ["uniform", "gaussian"])
@pytest.mark.parametrize("noise", [0, 1e-15])
def test_frozen_weights_stay_frozen_at_every_alpha(readouts, noise):
    net = MLP(np.sign, 0.5, noise, readouts, "rademacher")
    assert solve(net, [0.01, 2, 1e6], "informed").test_error.tolist() == [0, 0, 0]


def test_a_first_layer_that_jumps_all_at_once_has_its_transitions():
    net = MLP([mf.Activation(name).normalized() for name in ("tanh2", "h3")], [0.8, 0.5], 0.02)
    found = [one.alpha for one in transitions(net, (0, 20)) if one.kind == "first_order"]
    assert len(found) == 2
    for alpha in found:
        before, after = solve(net, alpha * np.array([1 - 1e-6, 1 + 1e-6])).test_error
        assert after < 0.9 * before


def test_extrapolation_that_leaves_the_domain_is_taken_back():
    first = mf.Activation(lambda z: np.polynomial.hermite_e.hermeval(z, [0, 0, 0, 0, 0, 0.0021, 0, 0.0141]))
    net = MLP([first.normalized(), mf.Activation("tanh2").normalized()], (0.1, 10), 0.11, "gaussian", "rademacher")
    by_plain_iteration = [0.04470758, 0.03290694]
    np.testing.assert_allclose(solve(net, [1, 1.2]).test_error, by_plain_iteration, atol=1e-8, rtol=0)
