"""Saving, plotting, comparing and fitting."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf
from meanfield.dmft import Regression, learning_curve, order_parameters, simulate, solve

MODEL = Regression(mf.Spectrum([1, 0.5, 0.1, 0], [1, 1, 1, 0.5]), 10, 0.1, 0.1)
SEED = 2**70


def comparison(times, samples=10):
    model = replace(MODEL, samples=samples)
    return mf.compare(solve(model, times), simulate(model, times, 20, rng=SEED))


MAKERS = {
    "theory": lambda times: solve(MODEL, times),
    "learning curve": lambda times: learning_curve(replace(MODEL, reduction="mean"), np.add(times, 1)),
    "order parameters": lambda times: order_parameters(MODEL, times),
    "simulation": lambda times: simulate(MODEL, times, 5, ["correlation", "mode_means"], rng=SEED),
    "comparison": comparison,
    "scaling": lambda times: mf.finite_size_scaling({size: comparison(times, size) for size in (10, 20, 40)}),
}


@pytest.mark.parametrize("times", [[1.0, 0.0, np.inf, 0.1, 1.0], 2.0, 0.0, np.inf], ids=str)
@pytest.mark.parametrize("kind", MAKERS)
def test_every_result_saves_and_plots(kind, times, tmp_path):
    result = pickle.loads(pickle.dumps(MAKERS[kind](times)))
    assert len(repr(result)) < 250
    result.save(tmp_path / "result.nc")
    with xarray.open_dataset(tmp_path / "result.nc") as opened:
        xarray.testing.assert_identical(opened, result.to_xarray())
        assert not any(opened[name].isnull().any() for name in opened)
        for name in opened.data_vars:
            source = (
                getattr(result.runs, name.removeprefix("runs_")) if name.startswith("runs_") else getattr(result, name)
            )
            assert_array_equal(opened[name].values.ravel(), np.ravel(source))
        result.save(tmp_path / "result.csv")
        table = pandas.read_csv(tmp_path / "result.csv")
        for name in opened.data_vars:
            if not name.startswith("runs_"):
                assert_allclose(table[name].dropna(), opened[name].values.ravel(), rtol=1e-12)
    ax = result.plot()
    ax.figure.canvas.draw()
    assert ax.get_xlabel()


def test_saved_settings_rebuild_the_result():
    result = simulate(MODEL, [1.0], 5)
    settings = json.loads(result.to_xarray().attrs["meanfield"])
    model = Regression(mf.Spectrum(**settings["model"].pop("spectrum")), **settings["model"])
    assert (settings["version"], settings["format"]) == (mf.__version__, 1)
    assert_array_equal(simulate(model, [1.0], settings["runs"], rng=settings["seed"]).test_error, result.test_error)


@pytest.mark.parametrize("name", ["old.nc", "old.csv"])
def test_failed_save_leaves_the_old_file(name, tmp_path, monkeypatch):
    def fail(_, path=None, **options):
        if options:
            path.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(xarray.Dataset, "to_netcdf", fail)
    monkeypatch.setattr("meanfield.results.storage.write_table", fail)
    (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match="disk full"):
        solve(MODEL, 1).save(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(ValueError, match=r"\.nc or \.csv"):
        solve(MODEL, 1).save(tmp_path / "result.txt")


def test_comparison():
    theory, simulation = solve(MODEL, [0, 1]), simulate(MODEL, [0, 1], 50, rng=0)
    both = mf.compare(theory, simulation)
    assert abs(both.z_score[0]) < 1 and both.times.tolist() == [0, 1]
    assert_allclose(both.z_score[1], (simulation.test_error - theory.test_error)[1] / simulation.test_error_stderr[1])
    assert_allclose(both.scatter[1], simulation.runs.test_error[:, 1].std(ddof=1) / simulation.test_error[1])
    with pytest.raises(ValueError, match="same times"):
        mf.compare(solve(MODEL, [1, 0]), simulation)
    with pytest.raises(TypeError, match="theory must be"):
        mf.compare(simulation, theory)
    with pytest.raises(ValueError, match="field"):
        mf.compare(theory, simulation, "loss")
    with pytest.raises(ValueError, match="theory runs over samples but simulation over times"):
        mf.compare(learning_curve(MODEL, [10, 20]), simulation)
    with pytest.raises(TypeError, match="OrderParameters has none"):
        mf.compare(order_parameters(MODEL, [0, 1]), simulation)


def test_fitted_intervals_cover_the_true_exponent():
    rng, template = np.random.default_rng(0), comparison(np.ones(200))
    noise = np.full(200, 1e-3)
    fit = mf.finite_size_scaling(
        {
            size: replace(
                template,
                deviation=-2 / size + noise * rng.standard_normal(200),
                deviation_stderr=noise,
                scatter=np.full(200, 3 / size**0.5),
            )
            for size in (50, 100, 200, 400)
        }
    )
    low, high = fit.deviation_interval.T
    assert 0.92 < np.mean((low < -1) & (high > -1)) < 1 and np.median(high - low) < 0.4
    assert_allclose(fit.scatter_exponent, -0.5, atol=1e-6)
    assert_allclose(fit.scatter_amplitude, 3, rtol=1e-5)


def test_unresolved_exponent_has_an_open_interval():
    fit = mf.finite_size_scaling({size: comparison([0.0], size) for size in (10, 20)})
    assert fit.deviation_interval.tolist() == [[-np.inf, np.inf]]
    with pytest.raises(ValueError, match="at least two sizes"):
        mf.finite_size_scaling({10: comparison(1.0)})
