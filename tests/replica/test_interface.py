"""Edges of ranges, shapes of results, and errors that name their cause."""

import json

import numpy as np
import pandas
import pytest
import xarray
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield.replica import MLP, branches, potential, solve, transitions

TANH = MLP("tanh2", 0.5, 0.1)
FOUR = MLP("tanh2", 0.5, 0.1, "four_point")


@pytest.mark.parametrize("net", [TANH, FOUR])
def test_ranges_that_end_on_or_miss_a_transition(net):
    spinodal, first_order = transitions(net, (0.5, 2))
    assert transitions(net, (0.1, 0.5)) == transitions(net, (2, 3)) == []
    assert_allclose(
        [one.alpha for one in transitions(net, (spinodal.alpha - 1e-6, spinodal.alpha + 1e-6))],
        [spinodal.alpha],
        rtol=1e-12,
    )
    born = [one for one in branches(net, (0.5, first_order.alpha)) if one.branch != "universal"]
    assert sorted(one.stable for one in born) == [False, True]
    assert_allclose([one.alpha[[0, -1]] for one in born], [[spinodal.alpha, first_order.alpha]] * 2, rtol=1e-12)
    assert_allclose(born[0].overlaps["Q"][0], born[1].overlaps["Q"][0], atol=1e-7)
    assert sorted(one.stable for one in branches(net, (2, 3))) == [False, True, True]


@pytest.mark.parametrize("net", [TANH, FOUR])
def test_no_specialized_solution_just_below_the_spinodal(net):
    alpha = transitions(net, (0.5, 2))[0].alpha
    overlaps = solve(net, [alpha * (1 - 1e-11), alpha * (1 + 1e-11)], "informed").overlaps["Q"][:, -1]
    assert overlaps[0] == 0 and overlaps[1] > 0.5


def test_nearly_equal_amplitudes_behave_like_one():
    """This sets the continuation against the explicit curve."""
    one, two = (MLP("h23", 0.5, 1.25, law, "rademacher") for law in ("ones", mf.Atoms([1 - 1e-7, 1 + 1e-7])))
    expected = [found.alpha for found in transitions(one, (1, 3)) if found.kind == "first_order"]
    assert_allclose(
        [found.alpha for found in transitions(two, (1, 3)) if found.kind == "first_order"], expected, rtol=1e-9
    )


def test_linear_activation_is_learned_at_once():
    net = MLP(lambda z: 2 * z + 1, 0.5, 0.1)
    result = solve(net, [0.1, 1])
    assert (result.test_error.tolist(), result.mutual_information.tolist(), result.status) == ([0, 0], [0, 0], "exact")
    assert_allclose(result.free_entropy, -0.5 * np.log(2 * np.pi * np.e * 0.1), rtol=1e-14)
    assert transitions(net, (0, 5), "maximizer") == [] and len(branches(net, (0, 5))) == 1


def test_scale_of_the_inputs_stretches_the_activation():
    spectrum = np.array([0.0, 0.3, 0.7, 3.0])
    for scaled, plain in ((4 * spectrum, spectrum), ([4.0, 4.0], None)):
        errors = [
            solve(MLP(name, 0.5, 0.1, input_spectrum=given), [1, 3]).test_error
            for name, given in (("tanh", scaled), ("tanh2", plain))
        ]
        assert_allclose(*errors, rtol=1e-11)


@pytest.mark.parametrize("alpha", [2.0, [3.0, 0.0, 1.0]])
@pytest.mark.parametrize("readouts", ["four_point", "uniform", mf.Atoms([0, 1])])
def test_results_save_and_plot(readouts, alpha, tmp_path):
    net = MLP("tanh2", 0.5, 0.1, readouts)
    assert solve(net, alpha).overlaps["Q"].shape[:-1] == np.shape(solve(net, alpha).phase) == np.shape(alpha)
    for result in (solve(net, alpha), branches(net, (0, 3))[-1]):
        result.save(tmp_path / "result.nc")
        result.save(tmp_path / "result.csv")
        opened = xarray.load_dataset(tmp_path / "result.nc")
        assert_allclose(opened["Q"].values.ravel(), result.overlaps["Q"].ravel(), rtol=0)
        assert opened["phase"].values.tolist() == np.atleast_1d(result.phase).tolist()
        assert json.loads(opened.attrs["meanfield"])["model"]["activation"] == "tanh2"
        assert_allclose(pandas.read_csv(tmp_path / "result.csv")["test_error"].dropna(), result.test_error)
        assert len(repr(result)) < 250 and result.plot().get_ylabel() == "test error"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mf.Atoms([1, 2], [0.5, 0.6]), "probabilities must sum to 1"),
        (lambda: mf.Atoms([1, 2], [1.5, -0.5]), "probabilities must be non-negative"),
        (lambda: mf.Atoms([1, 2], [1.0]), "one entry per value"),
        (lambda: mf.Atoms([0.0]), "all be zero"),
        (lambda: MLP("swish", 0.5, 0.1), "activation must be one of"),
        (lambda: MLP("relu", 0, 0.1), "width_ratios"),
        (lambda: MLP("relu", 0.5, -1), "noise_variance"),
        (lambda: MLP("relu", 0.5, 0.1, [1, -1]), "readouts"),
        (lambda: MLP("relu", 0.5, 0.1, weights="binary"), "weights"),
        (lambda: MLP("relu", 0.5, 0.1, channel="logistic"), "channel"),
        (lambda: MLP("tanh", 0.5, 0.1, input_spectrum=[1, -1]), "input_spectrum"),
        (lambda: solve(MLP("relu", 0.5, 0.1, input_spectrum=[0.5, 1.5]), 1), "no quadratic part"),
        (lambda: solve(MLP("tanh", 0.5, 0.1, weights="rademacher", input_spectrum=[0.5, 1.5]), 1), "Gaussian weights"),
        (lambda: solve(MLP(lambda z: 0 * z + 1, 0.5, 0.1, channel="sign"), 1), "constant"),
        (lambda: solve(MLP("tanh", 0.5, 1e-30), 1), "noise_variance must be 0, or"),
        (lambda: solve(TANH, [1, -1]), r"alpha\[1\] is -1"),
        (lambda: solve(TANH, np.inf), "alpha must be at most"),
        (lambda: solve(TANH, 1, "best"), "branch"),
        (lambda: solve("tanh", 1), "net must be"),
        (lambda: potential(TANH, 1, 1.1), "overlap must be between 0 and 1"),
        (lambda: potential(FOUR, 1, [0.1, 0.2, 0.3]), "2 entries"),
        (lambda: transitions(TANH, (2, 1)), "alpha_range"),
        (lambda: branches(TANH, 2), "alpha_range"),
        (lambda: branches(MLP("tanh", 0.5, 0.1, mf.Atoms(np.arange(1, 9))), (1, 2)), "size limit"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_no_overlap_is_affordable_without_data():
    values = potential(TANH, [0, 1], [0, 0.5])
    assert np.isinf(values).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("frequency", [8, 10])
def test_an_activation_without_low_degrees_is_not_learned_at_first(frequency):
    net = MLP(lambda z: np.sin(frequency * z), 0.5, 0.1)
    assert solve(net, 1, "uninformed").test_error == pytest.approx(0.5, rel=1e-10)
    assert solve(net, 50).test_error < 0.01
