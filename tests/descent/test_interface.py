import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pandas
import pytest
import sympy
import xarray
from numpy.testing import assert_array_equal

import meanfield as mf
from meanfield.descent import Head, Mixture, TeacherStudent, simulate, solve

from .cases import PURE_NOISE, TWO_CLUSTERS, XOR

f, y, u, v = sympy.symbols("f y u v")
STEPS = mf.GradientDescent(0.3, 3)
SYMBOLIC = TeacherStudent([1, 0], 2, np.eye(2), (f - y) ** 2 / 2, head=Head(u * sympy.tanh(v), [u, v]), channel="relu")
ALL_WAYS = pytest.mark.parametrize(
    "run",
    [
        solve,
        lambda *problem: solve(*problem, True),
        lambda *problem: simulate(*problem, 20, rng=0),
        lambda *problem: simulate(*problem, 20, True, rng=0),
    ],
)


@pytest.mark.parametrize("task", [XOR, SYMBOLIC])
def test_results_save_and_plot(task):
    keep = ("correlation", "memory", "response")
    theory, simulation = solve(task, STEPS, keep=keep), simulate(task, STEPS, 20, certificate=True, keep=keep, rng=0)
    for result in (theory, simulation, solve(task, STEPS, True)):
        result.save("r.nc")
        result.save("r.csv")
        with xarray.open_dataset("r.nc") as opened:
            assert_array_equal(opened["self_overlap"], result.self_overlap)
            saved = json.loads(opened.attrs["meanfield"])
        assert saved["model"]["init"] == task.init.tolist() and saved["optimizer"]["rate"] == 0.3
        assert len(pandas.read_csv("r.csv")["test_loss"].dropna()) == 4
        assert len(result.plot().get_legend().texts) >= 2 and "test_loss" in repr(result)
    mf.compare(theory, simulation).save("both.nc")
    assert_array_equal(solve(cloudpickle.loads(cloudpickle.dumps(task)), STEPS, keep=keep).memory, theory.memory)


def test_task_keeps_its_own_arrays():
    init = np.array([0, 0.5])
    task = replace(TWO_CLUSTERS, init=init)
    init[0] = 9
    assert task.init[0, 0] == 0 and not task.init.flags.writeable


@ALL_WAYS
@pytest.mark.parametrize(("task", "rate", "step"), [(PURE_NOISE, 5, "[4-6]"), (XOR, 1e300, "1")])
def test_divergence_names_the_step(run, task, rate, step):
    with pytest.raises(mf.ConvergenceError, match=f"diverged at step {step}:"):
        run(task, mf.GradientDescent(rate, 50))


@ALL_WAYS
def test_options_without_a_theory(run):
    with pytest.raises(ValueError, match="no theory of momentum"):
        run(TWO_CLUSTERS, replace(STEPS, momentum=0.5))
    with pytest.raises(ValueError, match="head_rate must have an entry for each of the 3 steps"):
        run(replace(XOR, head_rate=[0.1, 0.1]), STEPS)
    with pytest.raises(ValueError, match="finite for every real field"):
        run(replace(TWO_CLUSTERS, loss=sympy.sqrt(y) * f**2), STEPS)


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "hinge"},
        {"loss": sympy.Abs(f - y)},
        {"loss": sympy.Piecewise((1 - y * f, y * f < 1), (0, True))},
        {"activation": "relu"},
        {"head": Head(sympy.Max(u, v), [u, v]), "head_rate": 0},
    ],
)
def test_kinks_have_no_curvature(changes):
    task = replace(XOR, **changes)
    for call in (
        lambda: solve(task, STEPS, True),
        lambda: solve(task, STEPS, keep="memory"),
        lambda: simulate(task, STEPS, 20, True),
        lambda: simulate(task, STEPS, 20, certificate=True),
    ):
        with pytest.raises(ValueError, match=r"needs the curvature.*has a kink"):
            call()
    assert np.isfinite(simulate(task, STEPS, 20, runs=1).test_loss).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"means": [[np.nan, 0], [1, 0]]}, "means must be finite"),
        ({"means": [1, -1]}, "means must have 2 dimensions"),
        ({"means": np.zeros((300, 2))}, "size limit"),
        ({"labels": [1, 0]}, "labels of"),
        ({"labels": [1]}, "labels must have an entry"),
        ({"probabilities": [0.5, 0.6]}, "sum to 1"),
        ({"alpha": 0}, "alpha"),
        ({"ridge": -1}, "ridge"),
        ({"init": [1, 2, 3]}, "init must have a row"),
        ({"init": np.eye(2)}, "init has 2 columns"),
        ({"head": [1]}, "1 readouts and then a bias"),
        ({"head": u**2}, "Head"),
        ({"head_rate": 0.1}, "no head"),
        ({"activation": "tanh"}, "two-layer head"),
        ({"loss": "log(1 + exp(-y*f))"}, "loss must be one of"),
        ({"loss": abs}, "loss must be a name"),
        ({"loss": u * v}, "label named y"),
        ({"loss": sympy.Function("g")(f)}, "undefined functions"),
        ({"loss": y * sympy.log(f)}, "finite for every real output"),
        ({"loss": sympy.I * f}, "real"),
    ],
)
def test_bad_tasks(changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        replace(TWO_CLUSTERS, **changes)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Head("u", [u]), "SymPy expression"),
        (lambda: Head(u * v, [u]), "neither fields nor parameters: v"),
        (lambda: Head(u * v, [u], {v: "1"}), "real number"),
        (lambda: TeacherStudent([0, 0], 1, [1, 0]), "teacher"),
        (lambda: TeacherStudent([1], 1, [1], channel="linear"), "labels of"),
        (lambda: TeacherStudent([1], 1, [1], "square", channel="probit"), "channel"),
        (lambda: replace(SYMBOLIC, noise_variance=0.1), "noise_variance"),
        (lambda: solve(STEPS, XOR), "task must be"),
        (lambda: solve(XOR, [1, 2]), "optimizer must be"),
        (lambda: solve(XOR, replace(STEPS, batch=32)), "no theory of a batch"),
        (lambda: solve(XOR, STEPS, method="quadrature"), "decoupled=True"),
        (lambda: solve(XOR, STEPS, True, keep="memory"), "only for plain descent"),
        (lambda: solve(XOR, STEPS, keep="noise"), "keep"),
        (lambda: solve(XOR, mf.GradientDescent(0.1, 10**6)), "size limit"),
        (lambda: solve(XOR, mf.GradientDescent(0.1, 5000, batch=0.5)), "size limit"),
        (lambda: solve(XOR, mf.GradientDescent(0.1, 5000), keep="memory"), "size limit"),
        (lambda: simulate(XOR, STEPS, 3), "dim must be at least 4"),
        (lambda: simulate(XOR, STEPS, 10**5), "size limit"),
        (lambda: simulate(XOR, STEPS, 10, runs=10**9), "size limit"),
        (lambda: simulate(XOR, replace(STEPS, batch=11), 10), "batch must not exceed"),
        (lambda: simulate(Mixture.xor(alpha=0.01), STEPS, 10), "at least one sample"),
    ],
)
def test_bad_calls(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("decoupled", [False, True])
def test_tolerance_out_of_reach(decoupled):
    with pytest.raises(mf.ConvergenceError, match="tolerance"):
        solve(TWO_CLUSTERS, STEPS, decoupled, tolerance=1e-20)


def test_optional_packages_stay_optional():
    code = """
import sys
sys.modules["sklearn"] = None
import meanfield as mf
from meanfield.descent import Mixture, simulate
simulate(Mixture.xor(), mf.GradientDescent(0.5, 2), 10, runs=1)
print([name for name in ("sympy", "numba", "meanfield.descent.theory") if name in sys.modules])
from meanfield.descent import *
from meanfield.figures.data_reuse import noisy_digits
for call in (lambda: mf.descent.DecoupledClassifier, lambda: noisy_digits(None, None)):
    try:
        call()
    except ImportError as error:
        print("pip install" in str(error))
"""
    environment = {**os.environ, "PYTHONPATH": str(Path(mf.__file__).parent.parent)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == [
        "[]",
        "True",
        "True",
    ]
