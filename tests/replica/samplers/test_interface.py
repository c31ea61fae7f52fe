"""Arguments, results, files, workers and the verdict on equilibration."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf
from meanfield.replica import MLP, simulate
from meanfield.replica.samplers import memory

RELU, BINARY = MLP("relu", 0.5, 0.1), MLP("h23", 0.5, 1.25, weights="rademacher")
DEEP = MLP("tanh2", [0.5, 0.5], 0.1, "four_point")


@pytest.mark.parametrize(
    ("net", "arguments", "cause"),
    [
        (BINARY, {}, "use method='metropolis'"),
        (RELU, {"method": "metropolis"}, "use method='hmc'"),
        (BINARY, {"method": "metropolis", "device": "torch"}, "pass device='cpu'"),
        (MLP(np.sign, 0.5, 0.1), {}, "continuous activation"),
        (MLP(np.sign, [1, 1], 0.1, weights="rademacher"), {"method": "metropolis"}, "continuous activations"),
        (MLP("relu", 0.5, 0), {}, "positive noise_variance"),
        (MLP("relu", 0.5, 1e-30), {}, "noise_variance must be at least"),
        (MLP(lambda u: 0 * u + 1, 0.5, 0.1), {}, "must not be constant"),
        (DEEP, {"method": "gamp_rie"}, "one hidden layer"),
        (DEEP, {"method": "random_features"}, "one hidden layer"),
        (MLP("relu", 0.5, 0.1, channel="sign"), {"method": "gamp_rie"}, "Gaussian channel"),
        (MLP("relu", 0.5, 0.1, input_spectrum=[1, 2]), {"method": "gamp_rie"}, "flat input_spectrum"),
        (MLP("relu", 0.01, 0.1), {}, "dim must be at least 100"),
        (MLP("relu", 0.1, 0.1, "gaussian"), {}, "would be 0"),
        (RELU, {"method": "nuts"}, "method must be one of"),
        (RELU, {"method": "kernel", "start": "teacher"}, "start='teacher' needs"),
        (RELU, {"method": "adam", "start": "teacher", "student_width": 2}, "student_width=1"),
        (RELU, {"method": "adam", "batch": 2.5}, "batch as a float is a share"),
        (RELU, {"method": "adam", "keep": "mgf"}, "keep='mgf' needs"),
        (RELU, {"keep": ["all"]}, "each name in keep"),
        (RELU, {"rate": 0.1}, "rate needs method='adam'"),
        (RELU, {"step_size": np.nan}, "step_size must be"),
        (RELU, {"device": "gpu"}, "device must be"),
        (RELU, {"device": "cuda:99"}, "pass device='cpu'"),
        (RELU, {"alpha": 0}, "alpha must be positive"),
        (RELU, {"alpha": [1, 0.001]}, r"at least 1/dim² = 0.01, but alpha\[1\]"),
        (RELU, {"alpha": np.inf}, "alpha must be at most"),
        (RELU, {"dim": 10.5}, "dim must be a whole number"),
        (RELU, {"dim": 100_000}, r"needs about .* GB of memory"),
        (RELU, {"dim": 1e12, "alpha": 1e12}, r"needs about .* GB of memory"),
        (RELU, {"method": "random_features", "features": 10**12}, r"needs about .* GB of memory"),
        (RELU, {"runs": 10**9}, "size limit"),
        (RELU, {"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_arguments(net, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(net, **{"alpha": 1, "dim": 10, **arguments})


def test_missing_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match="'torch' extra"):
        simulate(RELU, 1, 10, device="cuda")


@pytest.mark.parametrize(
    ("net", "arguments"),
    [
        (RELU, {"method": "gamp_rie", "steps": 2}),
        (RELU, {"method": "kernel", "steps": 2}),
        (MLP("h3", [1, 1], 0.1), {"method": "adam", "steps": 20, "rate": 1e5}),
    ],
)
def test_failures_are_loud(net, arguments):
    with pytest.raises(mf.ConvergenceError):
        simulate(net, 1, 10, runs=1, rng=0, **arguments)


@pytest.mark.parametrize("method", ["hmc", "metropolis", "adam", "gamp_rie"])
def test_memory_is_as_estimated_and_of_the_order_of_the_inputs(method):
    net, steps = BINARY if method == "metropolis" else RELU, None if method == "gamp_rie" else 1
    options = {"leapfrog_steps": 1, "step_size": 0.003} if method == "hmc" else {}
    simulate(net, 1, 6, method, runs=1, steps=steps, rng=0)
    tracemalloc.start()
    simulate(net, 10, 50, method, runs=1, steps=steps, rng=0, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    estimate = memory.bytes_per_run(method, (50, 25), 25_000, 2, {}, "cpu", np.float32)
    assert 0.5 * estimate < peak < 1.1 * estimate < 6 * 4 * 25_000 * 50


@pytest.mark.parametrize("alpha", [1.0, [2.0, 1.0]])
@pytest.mark.parametrize(
    ("net", "arguments"),
    [
        (DEEP, {"steps": 4, "keep": ("weights", "mgf", "hadamard")}),
        (BINARY, {"method": "metropolis", "steps": 4}),
        (DEEP, {"method": "adam", "steps": 4, "student_width": 2, "keep": "weights"}),
        (RELU, {"method": "gamp_rie"}),
        (RELU, {"method": "random_features"}),
    ],
)
def test_results_follow_alpha_and_survive_a_file(net, arguments, alpha):
    result = simulate(net, alpha, 8, runs=2, rng=5, **arguments)
    assert np.shape(result.test_error) == np.shape(result.equilibrated) == np.shape(alpha)
    assert result.runs.test_error.shape == (2, *np.shape(alpha)) and result.plot().has_data()
    result.save("result.nc")
    result.save("result.csv")
    with xarray.open_dataset("result.nc") as opened:
        settings = json.loads(opened.attrs["meanfield"])
        assert (settings["seed"], settings["dim"], settings["model"]["weights"]) == (5, 8, net.weights)
        assert_array_equal(opened["equilibrated"], np.atleast_1d(result.equilibrated))
        for name, values in result.overlaps_stderr.items():
            assert_array_equal(opened[f"{name}_stderr"].values.ravel(), np.ravel(values))
        for name, values in vars(result.runs).items():
            assert_array_equal(opened[f"runs_{name}"].values.ravel(), values.ravel())


def test_errors_are_in_the_units_of_the_network():
    small, large = (
        simulate(MLP(lambda u, c=c: c * np.tanh(u), 0.5, 0.4 * c**4, mf.Atoms([2 * c])), 1, 8, runs=2, steps=4, rng=0)
        for c in (2.0**-40, 2.0**40)
    )
    for name in ("test_error", "train_error", "two_chain_error", "mean_predictor_error", "test_error_trace", "drift"):
        assert_allclose(getattr(large, name), getattr(small, name) * 2.0**320, rtol=1e-3)


def test_workers_and_the_cache_change_nothing(monkeypatch):
    def errors(**arguments):
        return simulate(RELU, [1, 2], 8, steps=6, rng=3, **{"runs": 2, **arguments}).runs.test_error

    serial = errors()
    assert_array_equal(errors(n_jobs=2, cache="cache"), serial)
    assert_array_equal(errors(runs=3, cache="cache")[:2], serial)
    monkeypatch.setattr("meanfield.parallel._run_piece", None)
    assert_array_equal(errors(cache="cache"), serial)


def test_a_chain_that_barely_leaves_the_teacher_says_so():
    result = simulate(MLP("relu", 0.5, 1e-5), [0.2], 16, "hmc", "teacher", 4, 20, rng=0)
    assert not result.equilibrated[0] and "Nishimori" in result.diagnosis[0] and "drifts" in result.diagnosis[0]
    assert result.nishimori_ratio > 1.5 and "not equilibrated at alpha = 0.2" in repr(result)
    for ax in (result.plot(), result.plot_trace()):
        assert any("not equilibrated" in text.get_text() for text in ax.get_legend().get_texts())


def test_a_glassy_chain_says_so():
    result = simulate(MLP("h23", 0.5, 0.01, weights="rademacher"), 1, 20, "metropolis", runs=1, steps=40, rng=0)
    assert not result.equilibrated and "train error" in result.diagnosis
    assert "too few steps" in simulate(RELU, 1, 6, runs=1, steps=2, rng=0).diagnosis


def test_perfect_recovery_is_no_failure():
    result = simulate(MLP("h23", 0.5, 0.01, weights="rademacher"), 3, 10, "metropolis", "teacher", 2, 10, rng=0)
    assert (result.test_error, result.nishimori_ratio, result.equilibrated) == (0, 1, True)


def test_the_simulator_loads_neither_the_theory_nor_torch():
    code = "import sys, meanfield as mf; mf.replica.simulate; print(*sys.modules)"
    folder = Path(mf.__file__).parent.parent
    loaded = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True)
    replica = {name.split(".")[2] for name in loaded.stdout.split() if name.startswith("meanfield.replica.")}
    assert replica == {"model", "results", "samplers"} and "torch" not in loaded.stdout.split()


def test_comparison_shows_what_has_not_equilibrated():
    net = mf.replica.MLP("tanh2", 0.5, 0.1)
    both = mf.compare(mf.replica.solve(net, [1, 3]), mf.replica.simulate(net, [1, 3], 8, runs=2, steps=4, rng=0))
    ax = both.plot()
    assert not both.equilibrated.any() and ax.get_xscale() == "linear"
    assert "not equilibrated" in ax.get_legend_handles_labels()[1]
