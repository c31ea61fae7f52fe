"""Sweeps: their layout, their cache, and real clusters."""

import functools
import json
import os
import signal
import subprocess
import sys
import threading
import time
import types
from collections import namedtuple
from pathlib import Path

import joblib
import numpy as np
import pytest
import sympy
import xarray
from numpy.testing import assert_array_equal

import meanfield as mf

MODEL = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=60), 50, noise_variance=0.1)
SCALE = 2.0


def scaled(x):
    return SCALE * x


def logged(x, rng):
    with open("calls", "a") as file:
        file.write(f"{x}\n")
    return x + rng.random()


def calls():
    return len(Path("calls").read_text().split())


def test_numbers_dicts_and_labels():
    table = mf.sweep(lambda a, b, c: {"sum": a + b + c, "name": f"{a}"}, a=[1, 2], b=np.array([10.0, 20, 30]), c=5)
    assert table["sum"].dims == ("a", "b") and table["sum"].sel(a=2, b=30) == 37 and table.c == 5
    assert table["name"].sel(a=1, b=10) == "1"
    spectra = {"flat": mf.Spectrum([1.0, 1.0], [1, 1]), "one": mf.Spectrum([1.0], [1.0])}
    assert mf.sweep(lambda spectrum: spectrum.modes, spectrum=spectra)["value"].sel(spectrum="flat") == 2
    kinds = mf.sweep(lambda batch: type(batch).__name__, batch=[1, 1.0, None])
    assert kinds["value"].values.tolist() == ["int", "float", "NoneType"]
    assert mf.sweep(lambda x: {"x": 2 * x}, x=[1])["result_x"] == 2


def test_transitions_become_columns():
    def found(top):
        return mf.replica.transitions(mf.replica.MLP("tanh2", 0.5, 0.1), (0, top))

    table = mf.sweep(found, top=[1, 1.7, 5])
    assert set(table) == {"alpha", "kind"} and table.alpha.dims == table.kind.dims
    assert table.kind.values.tolist() == [["", ""], ["spinodal", ""], ["spinodal", "first_order"]]
    assert table.alpha[2].values.tolist() == [one.alpha for one in found(5)]


def test_a_variable_that_is_always_empty_outlives_a_failed_cell():
    table = mf.sweep(lambda x: {"a": 1 / x, "e": np.array([])}, x=[0, 1], errors="record")
    assert table.e.shape == (2, 0)
    row = namedtuple("Row", "alpha kind")(1.0, "spinodal")
    nested = mf.sweep(lambda n: {"found": [row] * n}, n=[0, 1])
    assert set(nested) == {"found_alpha", "found_kind"}


def test_results_keep_their_axes():
    def curve(ridge, times=(1.0, 2.0)):
        return mf.dmft.solve(mf.dmft.Regression(MODEL.spectrum, 50, ridge), times)

    table = mf.sweep(curve, ridge=[0.1, 1])
    assert table.test_error.sel(ridge=1, times=2) == curve(1).test_error[1]
    assert mf.sweep(curve, ridge=[0.1], times=[1.0, 5]).test_error.dims == ("ridge", "times")
    ragged = mf.sweep(lambda steps: mf.dmft.solve(MODEL, mf.GradientDescent(1e-3, steps)), steps=[2, 4])
    assert_array_equal(ragged.times, [[0, 1, 2, np.nan, np.nan], [0, 1, 2, 3, 4]])
    assert np.isnan(ragged.test_error).sum() == 2


def test_failures_are_recorded_and_tried_again(tmp_path):
    def inverse(x):
        return 1 / x if Path("broken").exists() else x

    Path("broken").touch()
    with pytest.raises(ZeroDivisionError, match="'x': 0"):
        mf.sweep(inverse, x=[2, 0, 4], cache=tmp_path)
    table = mf.sweep(inverse, errors="record", x=[2, 0, 4], cache=tmp_path)
    assert_array_equal(table["value"], [0.5, np.nan, 0.25])
    table.to_netcdf("table.nc")
    assert xarray.load_dataset("table.nc").failure.values.tolist() == ["", "ZeroDivisionError: division by zero", ""]
    Path("broken").unlink()
    assert_array_equal(mf.sweep(inverse, x=[2, 0, 4], cache=tmp_path)["value"], [0.5, 0, 0.25])


def test_extended_sweep_reuses_its_cells(tmp_path):
    short = mf.sweep(logged, x=[1, 2], cache=tmp_path)
    long = mf.sweep(logged, x=[1, 2, 3], cache=tmp_path)
    assert calls() == 3 and long.sel(x=[1, 2]).equals(short)
    assert mf.sweep(logged, json.loads(long.attrs["meanfield"])["seed"], x=[1, 2, 3]).equals(long)


def test_changed_values_are_never_served_from_the_cache(tmp_path, monkeypatch):
    def last(function):
        return float(mf.sweep(function, x=[1.0], cache=tmp_path)["value"][0])

    class Scaler:
        factor = 1.0

        def __call__(self, x):
            return self.factor * x

    array = np.zeros(100_000)
    monkeypatch.syspath_prepend(tmp_path)
    Path("settings_of_a_user.py").write_text("FACTOR = 0\n")
    import settings_of_a_user

    def importing(x):
        from settings_of_a_user import FACTOR

        return FACTOR * x

    for factor in (3.0, 4.0):
        array[50_000] = Scaler.factor = settings_of_a_user.FACTOR = factor
        monkeypatch.setattr(sys.modules[__name__], "SCALE", factor)
        functions = [
            lambda x: array.sum() * x,
            lambda x, factor=factor: factor * x,
            lambda x: settings_of_a_user.FACTOR * x,
            lambda x: functools.cache(scaled)(x),
            functools.partial(lambda x, values: values.sum() * x, values=array),
            scaled,
            importing,
            Scaler(),
        ]
        assert list(map(last, functions)) == [factor] * len(functions)


SCRIPT = """
import dataclasses, os, signal, sys, meanfield as mf
@dataclasses.dataclass
class Setting:
    names: set
setting = Setting({"a", "b", "c", "d"})
def cell(x, rng):
    print(x, file=sys.stderr)
    if x == 30 and os.environ["KILL"]:
        os.kill(os.getpid(), signal.SIGKILL)
    return len(setting.names) * x + rng.random()
print(mf.sweep(cell, 7, x=range(50), cache=sys.argv[1])["value"].values.tolist())
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="this platform has no SIGKILL")
def test_killed_sweep_resumes():
    def run(cache, kill=""):
        environment = {**os.environ, "KILL": kill, "PYTHONPATH": str(Path(mf.__file__).parents[1])}
        return subprocess.run([sys.executable, "-c", SCRIPT, cache], env=environment, capture_output=True, text=True)

    assert run("cache", "yes").returncode == -signal.SIGKILL
    resumed, whole = run("cache"), mf.sweep(lambda x, rng: 4 * x + rng.random(), 7, x=range(50))
    assert resumed.stderr.split() == [str(x) for x in range(30, 50)]
    assert json.loads(resumed.stdout) == whole["value"].values.tolist()


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: mf.sweep(3, x=[1]), TypeError, "callable"),
        (lambda: mf.sweep(scaled, errors="record", y=[1]), TypeError, "'x'"),
        (lambda: mf.sweep(scaled, x=[]), ValueError, "x must not be empty"),
        (lambda: mf.sweep(scaled, x={1, 2}), TypeError, "order"),
        (lambda: mf.sweep(scaled, errors="ignore", x=[1]), ValueError, "errors"),
        (lambda: mf.sweep(lambda x, y: 0, x=range(10**4), y=range(10**4)), ValueError, "size limit"),
        (lambda: mf.sweep(lambda x: (x, "text"), x=[1]), TypeError, "in a dict"),
        (lambda: mf.sweep(lambda x: (x, [1, 2]), x=[1]), TypeError, "in a dict"),
        (lambda: mf.sweep(lambda x: {"a": {"b": 1}, "a_b": 2}, x=[1]), ValueError, "both be named a_b"),
        (lambda: mf.sweep(lambda failure: 0, errors="record", failure=[1]), ValueError, "no axis may be named"),
        (lambda: mf.sweep(scaled, x=[1], cache=__file__), ValueError, "is a file"),
        (lambda: mf.sweep(lambda x: object(), x=[1]), TypeError, "must return"),
        (lambda: mf.sweep(lambda x, lock: x, x=[1], lock=threading.Lock(), cache="cache"), TypeError, "pickled"),
    ],
)
def test_bad_input(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_cluster_gives_the_same_numbers_and_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    weights, marker = np.random.default_rng(0).standard_normal((150, 150)), tmp_path / "killed"
    marker.touch()

    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def cell(x, rng):
        if x == 11 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.01)
        return np.linalg.eigvalsh(weights @ rng.standard_normal((150, 150)))[x]

    def failing(x):
        raise mf.ConvergenceError("no root") if x else Awkward("two ", "parts")

    def numbers(n_jobs=None):
        simulation = mf.dmft.simulate(MODEL, [1, 10], 300, rng=3, n_jobs=n_jobs)
        return np.r_[mf.sweep(cell, 5, x=range(24), n_jobs=n_jobs)["value"], simulation.runs.test_error.ravel()]

    serial = numbers(1)
    assert_array_equal(numbers(2), serial)
    marker.unlink()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert_array_equal(numbers(), serial)
        assert marker.exists()
        with pytest.raises(mf.ConvergenceError, match="no root"):
            mf.sweep(failing, x=[1])
        with pytest.raises(RuntimeError, match="Awkward: two parts"):
            mf.sweep(failing, x=[0])


def test_values_reached_indirectly_are_not_served_from_the_cache(tmp_path, monkeypatch):
    class Weighted:
        def __init__(self, function, factor):
            functools.update_wrapper(self, function)
            self.factor = factor

        def __call__(self, x):
            return self.factor * self.__wrapped__(x)

    class Lazy:
        @functools.cached_property
        def factor(self):
            return SCALE

    def read(settings):
        return settings.factor

    settings = types.ModuleType("settings_in_memory")
    for factor in (3.0, 4.0):
        settings.factor = factor
        monkeypatch.setattr(sys.modules[__name__], "SCALE", factor)
        functions = [
            Weighted(lambda x: x, factor),
            lambda x: Lazy().factor,
            lambda x, given=settings: read(given),
            lambda x, name="factor": getattr(settings, name),
            lambda x, name="SCALE": globals()[name],
        ]
        assert [mf.sweep(one, x=[1.0], cache=tmp_path)["value"].item() for one in functions] == [factor] * 5


def test_using_equations_does_not_change_their_key(tmp_path):
    m, beta = sympy.symbols("m beta")
    magnet = mf.Equations({m: sympy.tanh(beta * m)})
    for _ in range(2):
        mf.sweep(lambda x, rng: magnet.solve({m: 1}, beta=x).evaluate(m**2), 10**400, x=[2], cache=tmp_path / "cache")
    assert len(list(tmp_path.glob("cache/*/*.log"))) == 1


def test_unlike_cells_keep_their_values():
    def values(*cells):
        return mf.sweep(lambda i: cells[i], i=range(len(cells)))["value"].values

    assert values(1.5, "diverged").tolist() == [1.5, "diverged"]
    assert values("stable", None).tolist() == ["stable", ""]
    assert_array_equal(values(None, [1, 2], np.ma.array([3, 4], mask=[0, 1])), [[np.nan] * 2, [1, 2], [3, np.nan]])
    assert_array_equal(values(None, 2, np.nan), [np.nan, 2, np.nan])


def test_values_with_one_name_get_distinct_labels():
    table = mf.sweep(lambda f: f(1), f=[lambda x: x, lambda x: 2 * x, abs])
    assert table.f.values.tolist() == ["<lambda> #0", "<lambda> #1", "abs"]
    assert table["value"].sel(f="<lambda> #1") == 2
