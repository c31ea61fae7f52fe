"""Several hidden layers, against tabulated values, plain iteration, published curves and their own invariants."""

import math

import numpy as np
import pytest
import xarray
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.numerics.hermite import covariance_value
from meanfield.replica import MLP, branches, potential, solve, transitions
from meanfield.replica.deep.atomic_rows import settle
from meanfield.replica.deep.layers import unit_variance_layers
from meanfield.replica.deep.many_layers import ManyLayers
from meanfield.replica.deep.two_layers import TwoLayers
from meanfield.replica.dispatch import theory_of
from meanfield.replica.jumps import MAXWELL

from ..dmft.strategies import log_uniform
from . import plain_iteration as plain
from .test_invariants import atoms
from .test_reference_values import to_two_digits

T, ERF, H3 = (mf.Activation(name).normalized() for name in ("tanh2", "erf", "h3"))
T_NL, ERF_NL, RELU_NL = (one.nonlinear_part().normalized() for one in (T, ERF, mf.Activation("relu")))
TWO_SIZES = mf.Atoms([0.5, math.sqrt(1.75)])
DEFAULT = MLP(T, [0.5, 0.5], 0.2)
GAUSSIAN = MLP(T, [0.5, 0.5], 0.2, "gaussian")
few = settings(max_examples=12)


def lookup(result, name):
    return result.overlaps[name] if name in result.overlaps else getattr(result, name)


# From an independent prototype.
@pytest.mark.parametrize(
    ("net", "alpha", "branch", "error", "entropy", "more"),
    [
        (DEFAULT, 2, "universal", 0.2983137423, -1.0706758353, {}),
        (
            DEFAULT,
            2,
            "equilibrium",
            0.2346219374,
            -1.0419049785,
            {"first_threshold": 1.260239525, "Q1_mean": 0.185619991},
        ),
        (
            DEFAULT,
            4,
            "equilibrium",
            0.0594320371,
            -0.9628654018,
            {"Q1_mean": 0.955049253, "Q2_mean": 0.933595765, "Q21": 0.957445122},
        ),
        (DEFAULT, 8, "product", 0.2473075819, -1.0528611754, {"Q21": 0.890628267, "Q1_mean": 0}),
        (MLP(T, [1.5, 0.6], 0.03), 4.5, "equilibrium", 0.1237238724, -0.7512647648, {"first_threshold": 0.683375837}),
        (
            GAUSSIAN,
            1.75,
            "equilibrium",
            0.2060807073,
            -1.0354899784,
            {"first_threshold": 1.219534844, "threshold": 1.466295814},
        ),
        (
            MLP([T, ERF], [0.4, 0.9], 0.05, TWO_SIZES),
            5,
            "informed",
            0.0093302302,
            -0.2667349351,
            {"Q21_mean": 0.962737924},
        ),
        (
            MLP(T_NL, [1, 1, 1], 0.1),
            12,
            "informed",
            0.0345048190,
            -1.2362464562,
            {"Q1": 0.9998906570, "Q2": 0.9994792561, "Q": 0.9975333220},
        ),
        (MLP(T_NL, [0.7, 1.2, 0.5], 0.05, TWO_SIZES), 6, "informed", 0.0287363706, -1.3423039413, {}),
        (MLP(T_NL, [1, 1], 0.1, "gaussian"), 5, "equilibrium", 0.0689726655, -1.3426526808, {"threshold": 0.262792495}),
    ],
)
def test_tabulated_solutions(net, alpha, branch, error, entropy, more):
    result = solve(net, alpha, branch)
    assert_allclose([result.test_error, result.free_entropy], [error, entropy], rtol=0, atol=1e-10)
    for name, value in more.items():
        assert_allclose(lookup(result, name), value, rtol=0, atol=1e-9)


def test_tabulated_two_layer_transition_and_metastable_state():
    spinodal, jump = transitions(DEFAULT, (2, 4))
    assert (spinodal.kind, jump.kind) == ("spinodal", "first_order") and 2.66 < spinodal.alpha < 2.67
    assert_allclose(jump.alpha, 2.8175817, rtol=0, atol=1e-7)
    assert_allclose(
        solve(DEFAULT, [jump.alpha - 1e-9, jump.alpha + 1e-9]).test_error, [0.217416, 0.175559], rtol=0, atol=1e-6
    )
    last = branches(DEFAULT, (2.6, 2.75))[-1]
    found = [last.test_error[-1], last.free_entropy[-1], last.first_threshold[-1], last.overlaps["Q21"][-1, 0]]
    assert_allclose(found, [0.1833818055, -1.0295403591, 0.791490248, 0.689790374], rtol=0, atol=1e-9)
    assert_allclose(last.alpha[0], spinodal.alpha, rtol=1e-9)


@pytest.mark.parametrize(
    ("activation", "depth", "spinodal", "transition", "error"),
    [
        (T_NL, 2, 3.3106997878, 4.9765623222, 0.0731702343),
        (T_NL, 3, 5.0838959853, 9.3057736583, 0.0503222905),
        (T_NL, 5, 8.5963487222, 20.542406207, 0.0333142016),
        (H3, 2, 2.9953673389, 4.2333174400, 0.0956144751),
    ],
)
def test_tabulated_thresholds(activation, depth, spinodal, transition, error):
    net = MLP(activation, [1] * depth, 0.1)
    found = transitions(net, (0, 100))
    assert [one.kind for one in found] == ["spinodal", "first_order"]
    assert_allclose([one.alpha for one in found], [spinodal, transition], rtol=0, atol=1e-9)
    assert_allclose(solve(net, found[1].alpha, "informed").test_error, error, rtol=0, atol=1e-10)
    assert solve(net, found[0].alpha * np.array([1 - 1e-12, 1 + 1e-12]), "informed").phase.tolist() == [
        "universal",
        "specialized",
    ]


def test_equilibrium_that_the_informed_start_misses():
    entropies = sorted(one.free_entropy[-1] for one in branches(MLP(T, [1.5, 0.6], 0.03), (4.4, 4.5)))
    assert_allclose(entropies[-1], -0.7512647648, rtol=0, atol=1e-10)
    assert np.abs(np.add(entropies, 0.7618676961)).min() < 1e-10


def test_gaussian_readouts_have_a_narrow_jump():
    steps = -np.diff(solve(GAUSSIAN, [2.87, 2.885, 2.9, 2.915]).test_error)
    assert steps[1] > 2 * max(steps[0], steps[2])


def test_two_layers_have_no_specialized_rows_just_below_their_spinodal():
    low, high = 2.0, 3.0
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (low, middle) if solve(DEFAULT, middle, "informed").overlaps["Q21"][0] > 0 else (middle, high)
    distances = np.array([1e-9, 4e-9, 1.6e-8])
    steps = np.diff(solve(DEFAULT, high + distances, "informed").overlaps["Q21"][:, 0])
    assert_allclose(steps[1] / steps[0], 2, rtol=0.01)  # a square root that starts right here


def test_grid_values_and_their_continuum_limit():
    """The informed reference values are for a grid of 100 points, which is only good to its spacing."""
    layers, grid = [plain.series(T)] * 2, plain.normal_grid()
    ones = plain.two_layers(layers, (0.5, 0.5), 0.2, 2, grid)
    gaussian = plain.two_layers(layers, (0.5, 0.5), 0.2, 2, grid, grid, continuum=True)
    assert_allclose(ones[:3], [0.2334221585, -1.0419389455, 0.198766786], rtol=0, atol=1e-9)
    assert_allclose(np.take(gaussian, [0, 1, 4]), [0.1859866898, -1.0258467581, 0.181763626], rtol=0, atol=1e-9)
    assert_allclose(solve(DEFAULT, 2, "informed").test_error, ones[0], rtol=0, atol=1e-3)
    assert_allclose(solve(GAUSSIAN, 2, "informed").test_error, gaussian[0], rtol=0, atol=2e-3)


def test_two_layers_against_plain_iteration_where_no_neuron_jumps():
    points, weights = np.polynomial.legendre.leggauss(100)
    u = 4.5 * (1 + points)
    grid = u, 4.5 * weights * np.exp(-u * u / 2) * math.sqrt(2 / math.pi)
    expected = plain.two_layers(
        [plain.series(ERF), plain.series(T)], (0.7, 0.3), 0.1, 9, grid, ([0.6, 1.2], [11 / 27, 16 / 27])
    )
    result = solve(MLP([ERF, T], [0.7, 0.3], 0.1, mf.Atoms([-0.6, 0.6, 1.2], [5 / 27, 6 / 27, 16 / 27])), 9)
    means = [result.overlaps[f"{name}_mean"] for name in ("Q1", "Q2", "Q21")]
    assert_allclose([result.test_error, result.free_entropy, *means], expected, rtol=0, atol=1e-10)


def deep_nets(activations, depths, readouts=None, **fixed):
    def with_depth(depth):
        choices = {
            "activation": st.lists(st.sampled_from(activations), min_size=depth, max_size=depth),
            "width_ratios": st.lists(log_uniform(0.2, 1.5), min_size=depth, max_size=depth),
            "noise_variance": log_uniform(1e-4, 3),
            "readouts": atoms(most=2) | st.sampled_from(["ones", "uniform", "gaussian"])
            if readouts is None
            else readouts,
            "weights": st.sampled_from(["gaussian", "rademacher"]),
        }
        return st.builds(MLP, **choices | {name: st.just(value) for name, value in fixed.items()})

    return depths.flatmap(with_depth)


def chains(depths=None, **options):
    return deep_nets([T_NL, ERF_NL, H3, RELU_NL], st.integers(2, 6) if depths is None else depths, **options)


def pairs(**options):
    return deep_nets([T, ERF, H3], st.just(2), **options)


def weight_count(net):
    return np.dot(net.width_ratios, (1, *net.width_ratios[:-1]))


@settings(max_examples=24)
@given(chains() | pairs())
def test_equilibrium_falls_and_has_the_right_slope(net):
    """d(α I)/dα = ½ ln(1 + error/noise)."""
    alphas, step = weight_count(net) * np.geomspace(0.31, 47, 5), 1e-5
    below, middle, above = (solve(net, alphas * (1 + side * step)) for side in (-1, 0, 1))
    slope = ((1 + step) * above.mutual_information - (1 - step) * below.mutual_information) / (2 * step)
    assert_allclose(slope, np.log1p(middle.test_error / net.noise_variance) / 2, rtol=0, atol=1e-6)
    assert np.all(np.diff(middle.test_error) <= 1e-12) and np.all(
        middle.test_error <= middle.universal_test_error + 1e-12
    )
    for branch in theory_of(net).branches:
        assert np.all(solve(net, alphas, branch).free_entropy <= middle.free_entropy + 1e-10)
    if middle.effective_readouts is not None:
        assert np.all(np.diff(middle.overlaps["Q1"]) >= -1e-12) and np.all(middle.overlaps["Q21"] <= 1)


@few
@given(pairs(readouts=atoms(most=2), weights="gaussian"), log_uniform(1, 20))
def test_product_overlap_is_at_least_what_the_factors_explain(net, load):
    result = solve(net, load * weight_count(net))
    assume(result.effective_readouts is not None)
    assert np.all(result.overlaps["Q21"] >= result.overlaps["Q2"][:, 0] * result.overlaps["Q1"][0] - 1e-12)


@few
@given(chains(readouts=st.just("ones"), weights="gaussian") | pairs(readouts=st.just("ones"), weights="gaussian"))
def test_error_at_many_samples_counts_the_weights(net):
    assert_allclose(solve(net, 1e8).test_error * 1e8 / net.noise_variance, weight_count(net), rtol=5e-3)


@few
@given(deep_nets([T_NL, ERF_NL, H3], st.integers(2, 4), atoms(most=3), weights="gaussian"), log_uniform(1, 20))
def test_chain_against_plain_iteration(net, load):
    theory, alpha = theory_of(net), load * weight_count(net)
    layers = [plain.series(one) for one in net.activations]
    error, entropy = plain.chain(layers, net.width_ratios, net.noise_variance / theory.unit, alpha, *theory.classes)
    result = solve(net, alpha, "informed")
    expected = [error, entropy - math.log(theory.unit) / 2]
    assert_allclose([result.test_error / theory.unit, result.free_entropy], expected, rtol=0, atol=1e-9)


@few
@given(chains(readouts=atoms(most=3)), log_uniform(1, 30), st.integers(0, 2**32))
def test_chain_is_at_the_peak_of_its_potential(net, load, seed):
    alpha, rng = load * weight_count(net), np.random.default_rng(seed)
    best = solve(net, alpha)
    overlaps = np.r_[[best.overlaps[f"Q{layer}"] for layer in range(1, len(net.width_ratios))], best.overlaps["Q"]]
    assert_allclose(potential(net, alpha, overlaps), best.free_entropy, rtol=0, atol=1e-9)
    nearby = np.clip(1 - (1 - overlaps) * np.exp(0.01 * rng.standard_normal((100, len(overlaps)))), 0, 1)
    anywhere = 1 - 10 ** rng.uniform(-6, 0, (400, len(overlaps)))
    assert potential(net, alpha, np.vstack([nearby, anywhere])).max() <= best.free_entropy + 1e-10


@few
@given(pairs(readouts=atoms(most=2)), log_uniform(0.5, 10), st.integers(0, 2**32))
def test_no_random_start_beats_the_two_layer_equilibrium(net, load, seed):
    theory, alpha, rng = theory_of(net), load * weight_count(net), np.random.default_rng(seed)
    assume(isinstance(theory, TwoLayers))
    problem = theory._rows(MAXWELL)
    ends = [settle(problem, alpha, rng.uniform(-3, 5, 1 + 2 * theory.class_count)) for _ in range(12)]
    states = np.array([theory._atomic_state(problem, end) for end in ends])
    assert (
        theory.entropies(theory.balance(np.full(12, alpha), states))[0].max() <= solve(net, alpha).free_entropy + 1e-10
    )


def assert_same_theory(first, second, alphas):
    for branch in ("maximizer", "informed"):
        one, other = (theory.observe(alphas, *theory.select(alphas, branch)) for theory in (first, second))
        for name in ("test_error", "free_entropy", "Q"):
            assert_allclose(one[name], other[name], rtol=0, atol=1e-10, err_msg=f"{branch} {name}")


@few
@given(chains(st.just(2)))
def test_the_two_deep_theories_agree(net):
    assert_same_theory(
        theory_of(net), TwoLayers(net, *unit_variance_layers(net)), weight_count(net) * np.array([0.3, 4.1, 19.0])
    )


@few
@given(chains(st.just(1)))
def test_one_layer_agrees_with_the_shallow_theory(net):
    assert_same_theory(
        theory_of(net), ManyLayers(net, *unit_variance_layers(net)), weight_count(net) * np.geomspace(0.1, 100, 20)
    )


def test_variances_are_rescaled_exactly():
    tanh = mf.Activation("tanh")
    second = mf.Activation(lambda z: np.tanh(math.sqrt(tanh.mean_square) * z))
    given = solve(MLP("tanh", [0.5, 0.5], 0.1), [1, 30])
    by_hand = solve(MLP([tanh.normalized(), second.normalized()], [0.5, 0.5], 0.1 / second.mean_square), [1, 30])
    assert_allclose(given.test_error, second.mean_square * by_hand.test_error, rtol=1e-10)
    assert_allclose(given.free_entropy, by_hand.free_entropy - math.log(second.mean_square) / 2, rtol=0, atol=1e-10)


def test_linear_second_layer_is_one_layer_with_gaussian_readouts():
    alphas = [0.3, 1, 4]
    deep, shallow = solve(MLP([T, lambda z: z], [0.5, 2.0], 0.1), alphas), solve(MLP(T, 0.5, 0.1, "gaussian"), alphas)
    assert_allclose([deep.test_error, deep.first_threshold], [shallow.test_error, shallow.threshold], rtol=1e-10)


def test_hundred_layers():
    net = MLP(T_NL, [1] * 100, 0.1)
    spinodal, jump = transitions(net, (0, 1e6))
    result = solve(net, [jump.alpha, 1e8], "informed")
    assert 100 < spinodal.alpha < jump.alpha
    assert_allclose(result.free_entropy[0], solve(net, jump.alpha, "universal").free_entropy, rtol=1e-12)
    assert_allclose(result.test_error[1] * 1e8 / 0.1, 100, rtol=1e-4)


def test_doubly_unstable_stretch_has_no_spinodal():
    net = MLP([T_NL, ERF_NL, T_NL, ERF_NL, H3], [0.31, 0.19, 5.53, 0.43, 0.36], 0.0027, "four_point", "rademacher")
    assert [one.kind for one in transitions(net, (0, 1e4))].count("spinodal") == 2


@pytest.mark.parametrize("net", [DEFAULT, GAUSSIAN, MLP(T_NL, [1, 2, 1], 0.1, "uniform")])
@pytest.mark.parametrize("alpha", [2.0, [0.0, 40.0]])
def test_results_save(net, alpha, tmp_path):
    result = solve(net, alpha)
    result.save(tmp_path / "result.nc")
    opened = xarray.load_dataset(tmp_path / "result.nc")
    for name, overlap in result.overlaps.items():
        assert_allclose(opened[name].values.ravel(), np.ravel(overlap), rtol=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: solve(MLP("relu", [0.5, 0.5], 0.1), 1), "layer 1, relu, has a quadratic part"),
        (lambda: solve(MLP("tanh", [1, 1, 1], 0.1), 1), "needs μ₁ = 0"),
        (lambda: solve(MLP(lambda z: np.tanh(z) + 1, [1, 1], 0.1), 1), "has a mean"),
        (lambda: solve(MLP(np.sign, [1, 1], 0.1), 1), "has a jump"),
        (lambda: solve(MLP("tanh", [1, 1], 0.1, input_spectrum=[0.5, 1.5]), 1), "input_spectrum"),
        (lambda: MLP(["tanh"], [1, 1], 0.1), "one entry per width"),
        (lambda: solve(MLP("tanh", 1, 0.1), 1, "product"), "branch"),
        (lambda: potential(DEFAULT, 1, 0.5), "does not cover"),
        (lambda: transitions(GAUSSIAN, (1, 2)), "atomic"),
    ],
)
def test_failed_hypothesis_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_published_chains(published):
    def read(name):
        return np.genfromtxt(published / "deep" / f"{name}.csv", delimiter=",", names=True)

    for depth, spinodal, transition, error in read("result4_thresholds"):
        net = MLP(T_NL, [1] * int(depth), 0.1)
        found = [one.alpha for one in transitions(net, (0, 100))]
        assert found[0] > spinodal and to_two_digits(found[0] - spinodal) <= 2.1e-3
        assert to_two_digits(found[1] - transition) <= 1.3e-5
        assert abs(solve(net, found[1], "informed").test_error - error) <= 1e-7
    for depth, _, alpha, error, first in read("result4_curves"):
        result = solve(MLP(T_NL, [1] * int(depth), 0.1), alpha, "informed")
        if (depth, alpha) == (1, 1.474):  # the source's iteration had not left: this lies below the spinodal
            assert result.test_error == pytest.approx(1)
            continue
        assert to_two_digits(result.test_error - error) <= (1.4e-6 if alpha >= 1.8 * depth else 2.3e-5)
        assert alpha < 1.8 * depth or to_two_digits(result.overlaps.get("Q1", result.overlaps["Q"]) - first) <= 8e-7
    assert max(abs(covariance_value(T_NL.covariance, q, 1 - q) - g) for q, g in read("g_tanh2_nl")) <= 1e-13
    for depth, _, alpha, *runs in read("result4_hmc"):
        if alpha >= 1.8 * depth:
            assert 1 < np.mean(runs) / solve(MLP(T_NL, [1] * int(depth), 0.1), alpha, "informed").test_error < 1.065
