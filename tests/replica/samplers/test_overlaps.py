"""Matching undoes the symmetries of a network, and nothing else."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from meanfield.replica import MLP
from meanfield.replica.samplers.assumptions import generating_function, hadamard_powers
from meanfield.replica.samplers.overlaps import Matcher

from .reference import instance_of


def matcher_of(net, dim, seed=0):
    instance = instance_of(net, dim, 10, seed)
    return instance, Matcher(instance, instance.network)


@settings(max_examples=20)
@example(["h2", "tanh"], 0)
@given(st.lists(st.sampled_from(["tanh", "h3", "h2", "h23"]), min_size=1, max_size=3), st.integers(0, 1000))
def test_the_same_function_has_overlap_one(names, seed):
    instance, matcher = matcher_of(MLP(names, [0.5] * len(names), 0.1, "rademacher"), 12, seed)
    rng, copy = np.random.default_rng(seed), instance.teacher.copy()
    matrices, readouts = instance.network.matrices(copy), instance.design.readouts
    for layer, (name, matrix) in enumerate(zip(names, matrices, strict=True)):
        is_odd, is_last = name in ("tanh", "h3"), layer == len(names) - 1
        order, signs = rng.permutation(6), rng.choice([-1, 1], 6) if name != "h23" else np.ones(6)
        if is_last and is_odd:
            signs = readouts * readouts[order]
        elif is_last:
            order = np.r_[rng.permutation(3), 3 + rng.permutation(3)]
        matrix[:] = matrix[order] * signs[:, None]
        if not is_last:
            matrices[layer + 1][:] = matrices[layer + 1][:, order] * (signs if is_odd else 1)
    assert_allclose(instance.network.outputs(copy, instance.inputs), instance.outputs, rtol=1e-3, atol=1e-3)
    for name, value in matcher.overlaps(copy).items():
        assert_allclose(np.mean(value), 1, err_msg=name)


def test_a_sign_that_is_no_symmetry_counts():
    for name in ("tanh", "h23"):
        instance, matcher = matcher_of(MLP(name, 0.5, 0.1), 40)
        assert matcher.overlaps(-instance.teacher)["Q_mean"] < 0.35


@pytest.mark.parametrize(("dim", "floor"), [(20, 0.30), (60, 0.24)])
def test_unrelated_weights_sit_on_the_floor(dim, floor):
    (instance, matcher), rng = matcher_of(MLP("h23", 0.5, 0.1), dim), np.random.default_rng(1)
    assert_allclose(matcher.floors(instance.teacher, rng)["Q_floor"], floor, atol=0.04)
    unrelated = [matcher.overlaps(instance.draw_weights(rng)) for _ in range(10)]
    assert_allclose(np.mean([one["Q"] for one in unrelated]), floor, atol=0.04)
    assert_allclose(np.mean([one["R2"] for one in unrelated]), 0.5, atol=4 / dim)


def test_assumptions_on_known_cases():
    instance, matcher = matcher_of(MLP("h2", 0.25, 0.1, weights="rademacher"), 4)
    # With one unit the output is a standardized χ² of one degree of freedom.
    ratios = generating_function(instance, instance.teacher, np.random.default_rng(0))["mgf_ratio"]
    t = np.linspace(-1, 0.25, 6)
    assert_allclose(ratios[0, :6], np.exp(-t / np.sqrt(2) - t * t / 2) / np.sqrt(1 - np.sqrt(2) * t), rtol=0.01)
    assert (ratios[2] == 1).all()
    instance, matcher = matcher_of(MLP("h2", 0.5, 0.1, weights="rademacher"), 200)
    powers = hadamard_powers(matcher, instance.teacher)
    assert_allclose(powers["hadamard_diagonal"], 1)
    assert_allclose(powers["hadamard_off_diagonal"][:2], [(1 + np.sqrt(0.5)) ** 2 - 1, 0.5], rtol=0.1)
