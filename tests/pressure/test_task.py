import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf
from meanfield.pressure.task import data
from meanfield.pressure.task.network import LAYERS, Network

from .table import CONDITIONS, measure

simulate = mf.pressure.simulate


@pytest.mark.parametrize("condition", CONDITIONS)
def test_against_an_independent_implementation(condition):
    """Two runs here; benchmarks/pressure.py --table makes many."""
    settings, expected = CONDITIONS[condition]
    for name, runs in measure(simulate(runs=2, rng=0, **settings)).items():
        if name in expected:
            mean, stderr = expected[name]
            # The other implementation's ten runs give the scatter.
            assert abs(runs.mean() - mean) < 4 * stderr * np.sqrt(1 + 10 / 2), name


def test_gradients_against_finite_differences():
    rng = np.random.default_rng(0)
    network, inputs, labels = Network(rng), rng.standard_normal((6, 128)), np.arange(6)
    network.weights = {name: weights.astype(float) for name, weights in network.weights.items()}
    for name, (seen, errors) in network.factors(inputs, labels).items():
        start, step = network.weights[name], 1e-7 * rng.standard_normal(network.weights[name].shape)
        losses = []
        for weights in (start + step, start - step, start):
            network.weights[name] = weights
            losses.append([network.loss_and_error(inputs[[i]], labels[[i]])[0] for i in range(6)])
        assert_allclose(np.subtract(*losses[:2]) / 2, np.vecdot(seen @ step, errors), rtol=1e-5, atol=1e-14)


def test_errors_of_confident_examples_sum_to_zero():
    rng = np.random.default_rng(0)
    network, inputs = Network(rng), 1000 * rng.standard_normal((20, 128), np.float32)
    labels = (network.factors(inputs, np.zeros(20, int))["head"][0] @ network.weights["head"]).argmax(axis=1)
    errors = network.factors(inputs, labels)["head"][1]
    assert np.abs(errors).max(axis=1).min() < 1e-50
    assert_allclose(errors.sum(axis=1) / errors.min(axis=1), 0, atol=1e-14)


def test_examples_follow_the_recipe():
    rng, count = np.random.default_rng(0), 10_000
    tokens = np.zeros((10, 15, 128), np.float32)
    tokens[0, :, :15] = np.eye(15) / np.sqrt(128 / 12)  # so that inputs count the tokens of class 0
    examples = data.draw_examples(data.Task(0.25, 0.4, False, 1, 2), tokens, count, rng)
    own = np.arange(count) % 10 == 0
    by_level = np.add.reduceat(examples.masked_inputs[own, :15].mean(axis=0), [0, 1, 3, 7])
    assert_allclose(by_level, 12 * 0.75 * 0.73 * np.array([0.1, 0.2, 0.3, 0.4]), rtol=0.1)
    assert (examples.inputs - examples.masked_inputs).var() == pytest.approx(0.25, rel=0.02)
    assert np.mean(examples.labels != np.arange(count) % 10) == pytest.approx(0.36, abs=0.02)
    assert_array_equal(np.bincount(examples.labels[data.choose_probes(examples.labels, 200)]), 20)


def test_training_does_not_depend_on_what_is_read():
    one, every = simulate(0.5, 2, epochs=1, rng=3), simulate(0.5, 2, epochs=1, layers=list(LAYERS), rng=3)
    assert_array_equal(every.runs.total[..., -1], one.runs.total)
    few = simulate(0.5, 1, epochs=1, probes=7, rng=3)
    assert_array_equal(few.runs.test_loss[0], one.runs.test_loss[0])
    assert not few.within.any() and few.final_gap_stderr == np.inf


@pytest.mark.parametrize("layers", ["head", ["input", "head"]])
def test_result_plots_and_saves(layers):
    task = simulate(0.5, 2, epochs=1, layers=layers, rng=0)
    assert len(task.plot().get_legend().texts) == np.size(layers) + 1
    task.save("task.nc"), task.save("task.csv")
    saved = xarray.load_dataset("task.nc")
    assert_array_equal(saved["runs_within"].sel(layers="head"), task.runs.within.reshape(2, 5, -1)[..., -1])
    assert saved["final_gap"].item() == task.gap[-1] == pytest.approx(pandas.read_csv("task.csv")["final_gap"].max())
    assert json.loads(saved.attrs["meanfield"])["model"]["private_share"] == 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"private_share": 1.5}, "private_share"),
        ({"label_noise": -0.1}, "label_noise"),
        ({"layers": "nose"}, "'input', 'block1.a'.*'head'"),
        ({"layers": ["head", "head"]}, "each once"),
        ({"probes": 1}, "probes"),
        ({"probes": 1001}, "probes"),
        ({"runs": 0}, "runs"),
        ({"epochs": 10**9}, "size limit"),
    ],
)
def test_bad_arguments(change, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(**{"private_share": 0.5, **change})


def test_needs_neither_torch_nor_numba():
    code = (
        "import sys; from meanfield.pressure import *; simulate(0.5, 1, epochs=1);"
        "print({'torch', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(mf.__file__).parent.parent, text=True)
    assert output.strip() == "set()"
