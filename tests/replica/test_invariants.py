"""Properties that hold for every network."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.replica import MLP, branches, potential, solve, transitions
from meanfield.replica.dispatch import theory_of
from meanfield.replica.shallow.atoms import iterate, ordered_starts, states_of

from ..dmft.strategies import log_uniform

ALPHAS = np.geomspace(1e-4, 1e4, 49)
ACTIVATIONS = [
    "relu",
    "elu",
    "gelu",
    "silu",
    "softplus",
    "tanh",
    "erf",
    "square",
    "tanh2",
    "h2",
    "h3",
    "h23",
    mf.Activation(np.abs),
]
few = settings(max_examples=25)


@st.composite
def atoms(draw, most=4):
    rng, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, most))
    return mf.Atoms(
        rng.standard_normal(count) * np.r_[1, rng.random(count - 1) < 0.85], rng.dirichlet(np.full(count, 3))
    )


def nets(readouts=None, **fixed):
    choices = {
        "activation": st.sampled_from(ACTIVATIONS),
        "width_ratios": log_uniform(0.01, 100),
        "noise_variance": log_uniform(1e-8, 100),
        "readouts": atoms() | st.sampled_from(["ones", "rademacher", "four_point", "uniform", "gaussian"])
        if readouts is None
        else readouts,
        "weights": st.sampled_from(["gaussian", "rademacher"]),
        "channel": st.sampled_from(["gaussian", "gaussian", "sign"]),
    }
    return st.builds(MLP, **choices | {name: st.just(value) for name, value in fixed.items()})


@given(nets())
def test_every_branch_is_finite_ordered_and_monotone(net):
    best = solve(net, ALPHAS, "maximizer")
    for branch in ("maximizer", "equilibrium", "universal", "informed", "uninformed"):
        result = solve(net, ALPHAS, branch)
        assert np.isfinite([result.test_error, result.free_entropy, result.mutual_information]).all()
        assert np.all((result.test_error >= 0) & (result.test_error <= solve(net, 0).test_error))
        assert np.all(np.diff(result.test_error) <= 1e-10 * result.test_error[1:])
        assert np.all((result.overlaps["Q"] >= 0) & (result.overlaps["Q"] <= 1))
        assert np.all(result.free_entropy <= best.free_entropy + 1e-10)
    assert np.all(np.diff(best.overlaps["Q"], axis=1) >= -1e-12)


def label_entropy(net, error):
    """−φ(K)."""
    if net.channel == "gaussian":
        return 0.5 * np.log(2 * np.pi * np.e * (net.noise_variance + error))
    from scipy.special import log_ndtr

    start = solve(net, 0)
    variance = start.output_error / math.sin(math.pi * start.test_error) ** 2
    spread = np.sqrt(np.maximum(variance - error, 1e-30) / (net.noise_variance + error))[:, None]
    z = np.linspace(-10, 10, 801) / np.maximum(spread, 1)
    log_chance = log_ndtr(spread * z)
    return -2 * np.trapezoid(np.exp(log_chance - z * z / 2) * log_chance, z) / math.sqrt(2 * math.pi)


@given(nets(), st.sampled_from(["maximizer", "universal", "informed", "uninformed"]), st.floats(1, 1.4))
def test_slope_of_the_free_entropy(net, branch, offset):
    """d(α f)/dα = φ(K), which tests every constant and derivative at once."""
    assume(branch in ("maximizer", "universal") or net.readouts not in ("uniform", "gaussian"))
    alphas, step = 1.0123 * offset * ALPHAS[::2], 1e-5
    below, middle, above = (solve(net, alphas * (1 + side * step), branch) for side in (-1, 0, 1))
    slope = ((1 + step) * above.free_entropy - (1 - step) * below.free_entropy) / (2 * step)
    assert_allclose(slope, -label_entropy(net, middle.output_error), rtol=0, atol=1e-6)
    assert_allclose(
        middle.free_entropy + middle.mutual_information, -label_entropy(net, np.zeros(len(alphas))), rtol=0, atol=1e-9
    )


@given(nets(atoms()), st.integers(0, 2**32))
def test_no_random_start_beats_the_maximizer(net, seed):
    rng, theory, alphas = np.random.default_rng(seed), theory_of(net), ALPHAS[::2]
    best = solve(net, alphas, "maximizer")
    starts = np.where(rng.random((20, theory.class_count)) < 0.2, -30, rng.uniform(-4, 6, (20, theory.class_count)))
    for alpha, ends, highest in zip(
        alphas, iterate(theory.system, theory.classes, alphas, starts), best.free_entropy, strict=True
    ):
        overlaps = np.zeros((40, len(best.amplitudes)))
        overlaps[:20, -theory.class_count :] = states_of(theory.system, theory.classes, ends)[:, 3:]
        overlaps[20:] = rng.random(overlaps[20:].shape)
        assert potential(net, alpha, overlaps).max() <= highest + 1e-10 * max(1, abs(highest))


@given(nets(atoms(most=1)))
def test_iteration_and_the_explicit_curve_agree(net):
    theory = theory_of(net)
    ends = iterate(theory.system, theory.classes, ALPHAS, ordered_starts(1))
    for start, branch in enumerate(("uninformed", "informed")):
        overlaps = states_of(theory.system, theory.classes, ends[:, start].copy())[:, 3:]
        assert_allclose(solve(net, ALPHAS, branch).overlaps["Q"], overlaps, rtol=0, atol=1e-8)


def assert_same(first, second, scale=1.0):
    first, second = solve(first, ALPHAS), solve(second, ALPHAS)
    assert_allclose(scale**2 * first.test_error, second.test_error, rtol=1e-8, atol=1e-20)
    assert_allclose(first.free_entropy - math.log(scale), second.free_entropy, rtol=0, atol=1e-9)


@few
@given(nets(atoms()))
def test_sign_of_the_readouts_does_not_matter(net):
    assert_same(net, replace(net, readouts=mf.Atoms(-net.readouts.values, net.readouts.probabilities)))


@few
@given(nets(atoms(), channel="gaussian"), st.floats(0.2, 0.9))
def test_silent_units_do_not_matter(net, share):
    law = net.readouts
    diluted = mf.Atoms(np.append(law.values / math.sqrt(share), 0), np.append(share * law.probabilities, 1 - share))
    assert_same(net, replace(net, width_ratios=net.width_ratios[0] / share, readouts=diluted))


@few
@given(nets(channel="gaussian"), log_uniform(0.1, 10), st.floats(-1, 1), st.floats(-1, 1))
def test_affine_part_of_the_activation_does_not_matter(net, scale, constant, slope):
    changed = replace(
        net,
        activation=lambda z: scale * (net.activation(z) + constant + slope * z),
        noise_variance=scale**2 * net.noise_variance,
    )
    assert_same(net, changed, scale)


@few
@given(nets(atoms(), channel="gaussian"), log_uniform(0.1, 10))
def test_scale_of_the_readouts(net, scale):
    law = mf.Atoms(scale * net.readouts.values, net.readouts.probabilities)
    assert_same(net, replace(net, readouts=law, noise_variance=scale**2 * net.noise_variance), scale)


@few
@given(nets(atoms(most=3)))
def test_transitions_are_where_the_solutions_change(net):
    def overlaps(alphas, branch):
        return solve(net, alphas, branch).overlaps["Q"]

    found = transitions(net, (1e-3, 1e3), "maximizer")
    for alpha, kind in found:
        if kind == "first_order":
            assert np.abs(np.diff(overlaps(alpha * np.array([1 - 1e-9, 1 + 1e-9]), "maximizer"), axis=0)).max() > 1e-4
    for branch, kind in (("maximizer", "first_order"), ("informed", "spinodal"), ("uninformed", "spinodal")):
        alphas = np.geomspace(1e-3, 1e3, 200)
        for _ in range(8):  # close in on the largest change
            changes = np.abs(np.diff(overlaps(alphas, branch), axis=0)).max(axis=1)
            alphas = np.geomspace(*alphas[changes.argmax() :][:2], 11)
        if changes.max() > 0.01:
            assert any(one.kind == kind and abs(one.alpha / alphas[0] - 1) < 1e-7 for one in found), (branch, alphas[0])


@settings(max_examples=15)
@given(nets(atoms(most=2), channel="gaussian", weights="gaussian"))
def test_branches_are_stationary_and_hold_every_named_solution(net):
    span = (0.3 * net.width_ratios[0], 30 * net.width_ratios[0])
    found = branches(net, span)
    for one in found:
        alpha, overlaps = one.alpha[20], one.overlaps["Q"][20]
        assert_allclose(potential(net, alpha, overlaps), one.free_entropy[20], rtol=0, atol=1e-9)
        nudges = np.diag(1e-3 * overlaps * (1 - overlaps))
        assert np.abs(potential(net, alpha, overlaps + nudges) - potential(net, alpha, overlaps - nudges)).max() < 1e-7
    for branch in ("maximizer", "informed", "uninformed"):
        for side, overlaps in zip((0, -1), solve(net, span, branch).overlaps["Q"], strict=True):
            at_end = [one for one in found if one.stable and one.alpha[side] == span[side]]
            assert any(np.abs(one.overlaps["Q"][side] - overlaps).max() < 1e-7 for one in at_end)
