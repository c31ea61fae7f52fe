"""The replica theory against tabulated values, closed forms, plain iteration and published curves."""

import math

import mpmath
import numpy as np
import pytest
from numpy.polynomial import hermite_e
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.hciz.table import scalar_table
from meanfield.replica import MLP, potential, solve, transitions

H23_BINARY = MLP("h23", 0.5, 1.25, weights="rademacher")


# From an independent prototype.
@pytest.mark.parametrize(
    ("net", "alpha", "branch", "error", "entropy", "overlaps"),
    [
        (MLP("relu", 0.5, 0.1), 1, "universal", 0.0405010911891, -0.50083827011, [0]),
        (MLP("relu", 0.5, 0.1), 1, "equilibrium", 0.040049312223, -0.50051381292, [0.157261806]),
        (MLP("relu", 0.5, 0.1), 6, "equilibrium", 0.010725320501, -0.38708838900, [0.878574856]),
        (MLP("relu", 0.5, 0.1, "four_point"), 2, "equilibrium", 0.021367371610, -0.44002481072, [0, 0.769173872]),
        (MLP("relu", 2, 0.1, "rademacher"), 3, "equilibrium", 0.027764561978, -0.45370801454, [0]),
        (MLP("relu", 0.5, 0.1, "gaussian"), 2, "equilibrium", 0.01835319276, -0.4181192452, None),
        (MLP("tanh2", 0.5, 0.1), 2, "equilibrium", 0.042106659946, -0.60282534608, [0.884737287]),
        (MLP("tanh2", 0.5, 0.1, "gaussian"), 1, "equilibrium", 0.05189771046, -0.5651181554, None),
        (MLP("tanh2", 0.5, 0.1, "gaussian"), 1, "informed", 0.05090543341, -0.5652468425, None),
        (H23_BINARY, 2, "equilibrium", 0.025604664385, -1.7017850405, [0.988949017]),
        (MLP("square", 0.5, 0.1), 1, "equilibrium", 0.0557434679953, -0.94372103186, [0]),
    ],
)
def test_tabulated_solutions(net, alpha, branch, error, entropy, overlaps):
    result = solve(net, alpha, branch)
    assert_allclose([result.test_error, result.free_entropy], [error, entropy], rtol=0, atol=1e-10)
    if overlaps:
        assert_allclose(result.overlaps["Q"], overlaps, rtol=0, atol=1e-9)


def test_tabulated_thresholds():
    relu, tanh = solve(MLP("relu", 0.5, 0.1, "gaussian"), 2), MLP("tanh2", 0.5, 0.1, "gaussian")
    maxwell, informed = solve(tanh, 1), solve(tanh, 1, "informed")
    found = [
        relu.overlaps["Q_squared"],
        relu.threshold_overlap,
        maxwell.threshold,
        maxwell.threshold_overlap,
        informed.threshold,
    ]
    assert_allclose(found, [0.58577909, 0, 1.20989436, 0.75082740, 1.15498333], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (MLP("tanh2", 0.5, 0.1), {1.619973852: "spinodal", 1.758418864: "first_order"}),
        (
            H23_BINARY,
            {0.638205906: "continuous", 1.566592045: "spinodal", 1.611223175: "first_order", 1.678595267: "spinodal"},
        ),
        (MLP("relu", 0.5, 0.1), {0.632066825: "continuous"}),
    ],
)
def test_tabulated_transitions(net, expected):
    found = transitions(net, (0, 1000))
    assert [one.kind for one in found] == list(expected.values())
    assert_allclose([one.alpha for one in found], list(expected), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("noise", "onset", "overlaps", "gains", "percent"),
    [
        (0.1, 0.18314, [0.368844, 0.380046, 0.382993, 0.384344, 0.385118], [6.128, 3.336, 2.272, 1.721, 1.385], -0.709),
        (1.0, 0.33298, [0.271327, 0.326846, 0.346196, 0.356166, 0.362272], [2.311, 2.130, 1.695, 1.384, 1.164], -2.31),
    ],
)
def test_quadratic_activation_defaults_to_the_exact_branch(noise, onset, overlaps, gains, percent):
    net, alphas = MLP("square", 0.5, noise), np.arange(1, 6)
    exact, peak = solve(net, alphas), solve(net, alphas, "maximizer")
    assert (exact.status, peak.status, set(exact.phase)) == ("exact", "approximate", {"universal"})
    assert_allclose(peak.overlaps["Q"][:, 0], overlaps, atol=1e-6)
    assert_allclose(1e3 * (peak.free_entropy - exact.free_entropy), gains, atol=1e-3)
    assert_allclose(100 * (peak.test_error / peak.universal_test_error - 1)[0], percent, atol=5e-3)
    assert transitions(net, (0, 10)) == []
    assert_allclose([one.alpha for one in transitions(net, (0, 10), "maximizer")], [onset], atol=1e-5)


def normal_mean(function):
    return float(mpmath.quad(lambda z: function(z) * mpmath.npdf(z), [-12, -6, -3, -1, 0, 1, 3, 6, 12]))


@pytest.mark.parametrize("readouts", ["ones", mf.Atoms([-0.5, 0, 0.9, 2], [0.3, 0.1, 0.4, 0.2])])
@pytest.mark.parametrize(
    ("weights", "channel"), [("gaussian", "sign"), ("rademacher", "gaussian"), ("rademacher", "sign")]
)
def test_solution_obeys_the_equations_as_written(readouts, weights, channel):
    """ReLU's closed form, mpmath's integrals and the denoiser's own kernel, with no table and no rescaling."""
    width, noise, alpha = 0.4, 0.2, 1.5 if channel == "gaussian" else 4.0
    result = solve(MLP("relu", width, noise, readouts, weights, channel), alpha)
    law = mf.Atoms([1.0]) if readouts == "ones" else readouts
    size, quadratic = law.mean_square, 1 / (2 * math.pi)
    Q, v = result.overlaps["Q"], result.amplitudes
    mass = np.array([law.probabilities[np.abs(law.values) == one].sum() for one in v])
    assert 0 < Q[-1] < 1 - 1e-6

    def g(q):
        return (np.sqrt(1 - q * q) + q * np.arcsin(q) - 1 - q * q / 2) / (2 * math.pi)

    def denoiser(snr):
        return mf.hciz.symmetric(float(snr), width, law)

    variance = size * (0.25 + g(1.0)) + quadratic / 2 * (size + width * law.mean**2)
    K, V = variance - result.output_error, noise + result.output_error
    if channel == "gaussian":
        entropy, gain = -0.5 * math.log(2 * math.pi * math.e * V), 1 / V
    else:
        entropy = 2 * normal_mean(lambda z: (chance := mpmath.ncdf(z * math.sqrt(K / V))) * mpmath.log(chance))
        gain = 2 / V * normal_mean(lambda z: mpmath.npdf(z * math.sqrt(K / V)) ** 2 / mpmath.ncdf(z * math.sqrt(K / V)))
        assert_allclose(result.test_error, math.acos(math.sqrt(K / variance)) / math.pi, rtol=1e-12)
    drive, strength = alpha * gain / width, alpha * gain * quadratic
    tilt = mpmath.findroot(
        lambda snr: denoiser(snr).mmse - mass @ (v**2 * (1 - Q**2)),
        (0, 1e7),
        solver="ridder",
        tol=1e-28,
        maxsteps=200,
        verify=False,
    )
    before, after = denoiser(tilt), denoiser(tilt + strength)
    assert_allclose(result.output_error, quadratic / 2 * after.mmse + mass @ (v**2 * (g(1.0) - g(Q))), rtol=1e-10)
    assert_allclose(result.overlaps["R2"], size + width * law.mean**2 - after.mmse, rtol=1e-10)

    h = v**2 * (
        drive * (np.arcsin(Q) - Q) / (2 * math.pi) - (before.mmse - after.mmse) / (width * before.mmse_derivative) * Q
    )
    if weights == "gaussian":
        overlap, psi = h / (1 + h), (h - np.log1p(h)) / 2
    else:
        overlap = [normal_mean(lambda z, h=one: mpmath.tanh(h + math.sqrt(h) * z)) for one in h]
        psi = (
            np.array([normal_mean(lambda z, h=one: mpmath.log(mpmath.cosh(h + math.sqrt(h) * z))) for one in h]) - h / 2
        )
    assert_allclose(Q, overlap, rtol=0, atol=1e-10)
    rest = after.mmse * strength / 4 + width * mass @ (psi - Q * h / 2) + before.information - after.information
    assert_allclose(result.free_entropy, entropy + rest / alpha, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("law", "branch"),
    [("uniform", "maximizer"), ("gaussian", "maximizer"), ("uniform", "informed"), ("gaussian", "informed")],
)
@pytest.mark.parametrize("shares", [{3: 1.0}, {3: 0.3, 30: 0.7}], ids=["one jump", "two jumps"])
def test_continuum_against_a_search_for_each_readout(law, branch, shares):
    """Each of 20,000 readouts takes its best, or its highest, local maximum on a fine grid."""
    coefficients = [math.sqrt(shares.get(degree, 0) / math.factorial(degree)) for degree in range(31)]
    result = solve(MLP(lambda z: hermite_e.hermeval(z, coefficients), 0.5, 0.3, law), 3.0, branch)
    drive, h = 3.0 / (0.5 * (0.3 + result.test_error)), np.geomspace(1e-3, 1e5, 40001)
    Q, cost = np.append(0, h / (1 + h)), np.append(0, np.log1p(h) - h / (1 + h)) / 2
    g = sum(share * Q**degree for degree, share in shares.items())
    v = (np.arange(20000) + 0.5) / 20000 * (math.sqrt(3) if law == "uniform" else 7)
    mass = np.ones_like(v) if law == "uniform" else np.exp(-v * v / 2)
    if branch == "informed":
        levels = 2 * np.diff(cost) / (drive * np.diff(g))
        best = np.searchsorted(np.minimum.accumulate(levels[::-1])[::-1], v * v)
    else:
        best = np.array([10 * np.argmax(one * one * drive * g[::10] / 2 - cost[::10]) for one in v])
    assert_allclose(result.test_error, 1 - mass @ (v * v * g[best]) / mass.sum(), rtol=3e-4)
    assert_allclose(
        result.overlaps["Q"][::8], Q[best[np.searchsorted(v, result.amplitudes[::8]).clip(max=19999)]], atol=1e-3
    )


@pytest.mark.parametrize("weights", ["gaussian", "rademacher"])
def test_limits_of_few_and_many_samples(weights):
    result = solve(MLP("relu", 0.5, 0.1, weights=weights), [0, 1e-9, 1e8])
    assert_allclose(result.test_error[:2], 1 / (4 * math.pi) + 1 / 4 - 3 / (4 * math.pi), rtol=1e-8)
    assert_allclose(result.mutual_information[:2], 0.5 * np.log1p(result.test_error[0] / 0.1), rtol=1e-7)
    if weights == "gaussian":
        assert_allclose(result.test_error[2], 0.5 * 0.1 / 1e8, rtol=1e-3)
    else:
        assert_allclose(result.mutual_information[2] * 1e8 / 0.5, math.log(2), rtol=1e-12)


@pytest.mark.parametrize("readouts", ["ones", "four_point", "uniform"])
def test_no_noise(readouts):
    """Gaussian weights are recovered once there is a sample per weight, and binary ones from any α."""
    net, alphas = MLP("tanh", 0.5, 0.0, readouts), [0.2, 0.45, 0.5001, 3]
    result = solve(net, alphas)
    # The first-order transition comes down to α = 0.5 only as 1 / ln(noise), so the limit is checked away from it.
    nearly = solve(MLP("tanh", 0.5, 1e-18, readouts), [0.2, 0.45, 0.7, 3])
    assert_allclose(result.test_error, nearly.test_error, rtol=0, atol=1e-13)
    assert result.test_error[2:].tolist() == [0, 0] and result.free_entropy[2:].tolist() == [np.inf, np.inf]
    assert np.isfinite(result.free_entropy[:2]).all() and np.isinf(result.mutual_information).all()
    binary = solve(MLP("tanh", 0.5, 0.0, readouts, "rademacher"), alphas)
    assert not binary.test_error.any()
    assert_allclose(binary.mutual_information, 0.5 * math.log(2) / np.array(alphas), rtol=1e-9)


def test_recovery_without_noise_is_a_first_order_transition():
    found = transitions(MLP("relu", 0.2, 0.0, "rademacher"), (0.1, 1))
    assert_allclose([one.alpha for one in found if one.kind == "first_order"], [0.2], rtol=1e-9)
    assert solve(MLP("elu", 1, 0.0, "four_point"), 1.0).test_error < 1e-12


@pytest.mark.parametrize("activation", ["erf", "relu", "h23"])
def test_iteration_crosses_the_plateau_at_the_recovery_threshold(activation):
    alphas, readouts = 0.39 * np.array([1 - 1e-5, 1 - 1e-6, 1, 1 + 1e-7]), mf.Atoms([0.3, 1, 1.4])
    errors, nearly = (
        solve(MLP(activation, 0.39, noise, readouts), alphas, "informed").test_error for noise in (0, 1e-19)
    )
    assert_allclose(errors[:2], nearly[:2], rtol=1e-5)
    assert np.all(errors[2:] < 1e-12)


def test_branch_reached_by_two_paths_counts_once():
    net = MLP("square", 0.0209, 0.0084, mf.Atoms([-1.2283, 0.9563], [0.6952, 0.3048]), "rademacher")
    found = transitions(net, (1e-4, 1e4))
    assert np.diff([one.alpha for one in found]).min() > 1e-9
    before, after = solve(net, [0.0049, 0.0052]).overlaps["Q"][:, 0]
    assert (before, after > 0.99) == (0, True)
    assert any(one.kind == "first_order" and 0.0049 < one.alpha < 0.0052 for one in found)


def test_very_wide_network_stays_uninformed():
    result = solve(MLP(lambda z: z > 0.3, 90, 1e-7, "gaussian", channel="sign"), [1e-4, 1, 1e4], "uninformed")
    assert_allclose(result.test_error, result.universal_test_error, rtol=1e-10)


def test_short_stable_branch_in_a_wide_range_is_found():
    net = MLP("relu", 1, 1, mf.Atoms([0.94, 1.22, 1.41], [0.427, 0.387, 0.186]))
    wide, narrow = (
        [one.alpha for one in transitions(net, span) if 70 < one.alpha < 90] for span in ((0, 1e8), (70, 90))
    )
    assert len(narrow) == 2
    assert_allclose(wide, narrow, rtol=1e-10)


def test_potential_peaks_at_the_solution():
    for net in (H23_BINARY, MLP("relu", 0.5, 0.1, mf.Atoms([0, 0.5, 1.5]))):
        result = solve(net, 2.0)
        assert_allclose(potential(net, 2.0, result.overlaps["Q"]), result.free_entropy, rtol=0, atol=1e-13)
        assert_allclose(potential(net, 2.0, 0), solve(net, 2.0, "universal").free_entropy, rtol=0, atol=1e-13)
    assert potential(MLP("relu", 0.5, 0.1), [1, 2], [0.5, 1.0])[:, 1].tolist() == [-np.inf, -np.inf]


def read(published, name):
    return np.genfromtxt(published / "shallow" / f"{name}.csv", delimiter=",", names=True)


def to_two_digits(differences):
    """The largest difference, rounded as the files' stated accuracies are."""
    return float(f"{np.abs(differences).max():.1e}")


def truncated(name, degree=15):
    """The authors cut some expansions short."""
    coefficients = mf.Activation(name).hermite(degree) / [math.factorial(n) for n in range(degree + 1)]
    return lambda z: hermite_e.hermeval(z, coefficients)


@pytest.mark.parametrize("name", ["relu_ones", "relu_rad", "elu_ones", "h2_ones", "h23_ones"])
def test_published_universal_branch(published, name):
    table, (activation, law) = read(published, f"universal_{name}"), name.split("_")
    net = MLP(activation, 0.5, 0.1 if "elu" in activation else 1.25, "ones" if law == "ones" else "rademacher")
    result = solve(net, table["alpha"], "universal")
    assert_allclose(result.test_error, table["mmse"], rtol=0, atol=1e-9)
    assert_allclose(result.mutual_information * result.alpha / 0.5, table["MI"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "noise", "sharp", "rough", "overlap"),
    [("h23", 1.25, 1e-6, 8e-5, 4.3e-3), ("elu", 0.1, 8e-8, 2e-6, 3.7e-3)],
)
def test_published_binary_weights(published, name, noise, sharp, rough, overlap):
    table, net = read(published, f"rs_{name}_radW"), MLP(truncated(name), 0.5, noise, weights="rademacher")
    best, informed, uninformed = (
        solve(net, table["alpha"], branch) for branch in ("maximizer", "informed", "uninformed")
    )
    assert_allclose(best.universal_test_error, table["mmse_uni"], rtol=0, atol=sharp)
    assert np.all(np.abs(best.test_error - table["mmse"]) <= np.where(table["qw"] > 0.9, sharp, rough))
    assert to_two_digits(best.overlaps["Q"][:, 0] - table["qw"]) <= overlap
    other = np.where(best.test_error == informed.test_error, uninformed.test_error, informed.test_error)
    listed = np.isfinite(table["mmse_"])
    assert np.all((np.abs(other - table["mmse_"]) <= np.where(table["qw_"] > 0.9, sharp, rough))[listed])


def test_published_relu(published):
    table = read(published, "rs_relu_gaussW")
    result = solve(MLP("relu", 0.5, 0.03), table["alpha"], "informed")
    assert_allclose(result.test_error, table["mmse"], rtol=0, atol=1e-4)
    assert_allclose(result.universal_test_error, table["mmse_uni"], rtol=0, atol=4e-7)


@pytest.mark.parametrize(
    ("name", "activation", "error", "information"),
    [("rs_h3", "h3", 4e-12, 4e-9), ("oldansatz_h23", "h23", 3e-12, 8e-8)],
)
def test_published_scalar_denoiser(published, monkeypatch, name, activation, error, information):
    monkeypatch.setattr("meanfield.replica.shallow.theory.denoiser_table", lambda *_: scalar_table())
    table = read(published, f"{name}_radW")
    result = solve(MLP(activation, 0.5, 1.25, weights="rademacher"), table["alpha"])
    missed_root = (np.abs(table["alpha"] - 0.96) < 0.01) & (activation == "h23")
    assert np.all(np.abs(result.test_error - table["mmse"]) <= np.where(missed_root, 1.3e-6, error))
    assert_allclose(result.mutual_information * result.alpha / 0.5, table["MI"], rtol=0, atol=information)


@pytest.mark.parametrize(
    ("name", "width", "noise", "accuracy"),
    [("0.5", 0.5, 0, 6e-6), ("1", 1, 0, 6e-6), ("5", 5, 0, 6e-6), ("0.5_noisy", 0.5, 0.25, 5e-6)],
)
def test_published_quadratic(published, name, width, noise, accuracy):
    table = read(published, f"quadratic_gamma{name}")
    assert_allclose(
        solve(MLP("square", width, noise), table["alpha"]).test_error / 2, table["gen_error"], rtol=0, atol=accuracy
    )


def test_published_correlated_inputs(published):
    v = np.linspace(-4, 4, 201)
    readouts, spectrum = (
        mf.Atoms(v, np.exp(-v * v / 2) / np.exp(-v * v / 2).sum()),
        read(published, "mnist_spectrum")["eigenvalue"],
    )
    activation = mf.Activation(truncated("tanh2"))
    # The authors count g(1) in full although E v² = 0.999, which adds this much to the noise and to the error.
    extra = (1 - readouts.mean_square) * activation.expansion.nonlinear_variance
    result = solve(MLP(activation, 0.5, 0.1 + extra, readouts, input_spectrum=spectrum), 1.0, "informed")
    assert to_two_digits(result.test_error + extra - 0.02535567794) <= 8e-9


def test_published_simulations(published):
    table = read(published, "hmc_relu_ones")
    assert (
        to_two_digits(table["unfo_mean"] / solve(MLP("relu", 0.5, 0.1), table["alpha"], "universal").test_error - 1)
        <= 0.042
    )
