"""The samplers against posteriors that are known exactly."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanfield.replica import MLP, simulate
from meanfield.replica.samplers import metropolis
from meanfield.replica.samplers.hmc import HamiltonianChain, Mass

from .reference import energy_function, inputs_of, instance_of, labels_of


def draws_of(chain, warm_up, count):
    chain.advance(warm_up)
    return np.array([(chain.advance(1), chain.parameters.copy())[1] for _ in range(count)])


@pytest.mark.parametrize("leapfrog_steps", [None, 5])
def test_hmc_samples_the_gaussian_posterior_of_a_linear_network(leapfrog_steps):
    net = MLP(lambda u: u, 1, 0.2, "gaussian", input_spectrum=[0.2, 1, 3])
    instance = instance_of(net, 3, 20)
    features = np.kron(instance.design.readouts, inputs_of(net, instance)) / 3
    covariance = np.linalg.inv(np.eye(9) + features.T @ features / 0.2)
    mean = covariance @ features.T @ labels_of(net, instance) / 0.2
    chain = HamiltonianChain(instance, np.zeros(9), 100, np.random.default_rng(0), leapfrog_steps=leapfrog_steps)
    white = (draws_of(chain, 100, 2500) - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
    assert_allclose(white.mean(axis=0), 0, atol=0.12)
    assert_allclose(np.cov(white.T), np.eye(9), atol=0.15)
    assert_allclose(np.mean(white**2), 1, atol=0.05)


def test_hmc_matches_quadrature_for_the_sign_channel():
    net = MLP("elu", 0.5, 0.3, channel="sign")
    instance, grid = instance_of(net, 2, 12), np.array(list(itertools.product(np.linspace(-5, 5, 41), repeat=2)))
    chances = np.exp(-np.array(list(map(energy_function(net, instance), grid))) - np.sum(grid**2, axis=1) / 2)
    draws = draws_of(HamiltonianChain(instance, np.zeros(2), 100, np.random.default_rng(0)), 100, 2500)
    assert_allclose(draws.mean(axis=0), np.average(grid, 0, chances), atol=0.06)
    assert_allclose(np.cov(draws.T), np.cov(grid.T, aweights=chances, ddof=0), atol=0.06)


def test_momenta_have_the_covariance_whose_inverse_moves_them():
    instance = instance_of(MLP("tanh2", [1, 1], 0.1, "gaussian", input_spectrum=[0.2, 1, 3]), 3, 200)
    mass, rng = Mass(instance), np.random.default_rng(0)
    root = np.linalg.cholesky([mass.velocity(row) for row in np.eye(18)])
    assert_allclose(np.cov((np.array([mass.draw(rng) for _ in range(5000)]) @ root).T), np.eye(18), atol=0.07)


def test_rank_one_mass_lengthens_the_step(monkeypatch):
    def step():
        return simulate(MLP("tanh2", 0.5, 0.1), 2, 24, start="teacher", runs=1, steps=40, chains=1, rng=0).step_size

    with_mass, initialize = step(), Mass.__init__

    def diagonal_only(mass, instance):
        initialize(mass, instance)
        mass.low_rank_roots[:] = mass.correction[:] = 0

    monkeypatch.setattr(Mass, "__init__", diagonal_only)
    assert with_mass > 1.5 * step()


@pytest.mark.parametrize(
    ("net", "dim", "kind", "sweeps"),
    [
        (MLP("h23", 0.5, 4, "ones", "rademacher"), 4, metropolis.ShallowFlipChain, 15_000),
        (MLP(np.sign, 0.5, 1, "gaussian", "rademacher", "sign", [0.5, 2]), 4, metropolis.ShallowFlipChain, 15_000),
        (MLP("tanh", [1, 1], 1, "ones", "rademacher"), 2, metropolis.FlipChain, 3000),
    ],
)
def test_metropolis_matches_the_sum_over_all_states(net, dim, kind, sweeps):
    instance, states = instance_of(net, dim, 16), np.array(list(itertools.product([-1.0, 1.0], repeat=8)))
    energies = np.array(list(map(energy_function(net, instance), states)))
    chances = np.exp(-energies) / np.exp(-energies).sum()
    draws = draws_of(kind(instance, states[0], 0, np.random.default_rng(0)), 50, sweeps)
    visited = energies[(draws > 0) @ 2 ** np.arange(7, -1, -1)]
    assert_allclose(visited.mean(), chances @ energies, rtol=0.01)
    assert_allclose(visited.var(), chances @ energies**2 - (chances @ energies) ** 2, rtol=0.15)


def test_metropolis_does_not_depend_on_how_its_calls_are_cut(monkeypatch):
    def weights():
        net = MLP("h23", 2, 1.25, weights="rademacher")
        return simulate(net, 1, 10, "metropolis", runs=1, steps=3, keep="weights", rng=0).runs.student_1

    whole = weights()
    monkeypatch.setattr(metropolis, "_ENTRIES_PER_CALL", 700)
    assert (weights() == whole).all()


@pytest.mark.parametrize("step_size", [1000, 1e-9])
def test_hmc_recovers_from_a_bad_first_step(step_size):
    result = simulate(MLP("h23", 0.5, 1.25), 1, 10, runs=2, steps=40, step_size=step_size, rng=0)
    assert 0.01 < result.step_size < 1 and result.acceptance > 0.5
    assert result.divergences >= 10 or step_size < 1
    assert result.train_error_trace[-1] < 0.7 * result.train_error_trace[0]
