import io
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
import xarray
from numpy.testing import assert_allclose

import meanfield as mf
from meanfield import figures
from meanfield.cli import main
from meanfield.figures.effort import Effort


@pytest.fixture
def spectrum():
    eigenvalues = np.arange(1.0, 41) ** -1.5
    pandas.DataFrame({"eigenvalue": eigenvalues, "power": eigenvalues}).to_csv("spectrum.csv")
    return "spectrum.csv"


def test_curve_prints_the_theory(spectrum, capsys):
    assert main(["curve", spectrum, "--samples", "20", "--ridge", "0.01", "--rows", "100"]) == 0
    table = pandas.read_csv(io.StringIO(capsys.readouterr().out))
    expected = mf.dmft.solve(mf.dmft.Regression(mf.Spectrum.load(spectrum, 100), 20, 0.01), table["times"])
    assert_allclose(table["test_error"], expected.test_error, rtol=1e-12)
    assert (table["times"].iloc[0], table["times"].iloc[-1]) == (0, np.inf)
    assert_allclose(table["test_error"].iloc[-2], table["test_error"].iloc[-1], rtol=1e-3)


@pytest.mark.parametrize("rows", [[], ["--rows", "100"]])
def test_curve_with_simulation(spectrum, rows):
    common = ["curve", spectrum, "--samples", "20", "--ridge", "0.01", "--simulate", "300", *rows]
    assert main([*common, "--out", "curve.csv", "--plot", "curve.png"]) == main([*common, "--out", "curve.nc"]) == 0
    table = pandas.read_csv("curve.csv")
    assert_allclose(table["simulated_test_error"], table["test_error"], rtol=0.1)
    with xarray.open_dataset("curve.nc") as opened:
        assert_allclose(opened["simulated_test_error_stderr"], table["simulated_test_error_stderr"])
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--samples", "0"], "samples"),
        (["--samples", "200", "--rows", "100"], "rows"),
        (["--samples", "20", "--simulate", "0"], "runs"),
        (["--samples", "20", "--out", "absent/curve.csv"], "does not exist"),
        (["--samples", "20", "--plot", "curve.doc"], ".png"),
        (["--samples", "20", "--out", "spectrum.csv"], "overwritten"),
    ],
)
def test_curve_errors(spectrum, arguments, cause, capsys):
    assert main(["curve", spectrum, *arguments]) == 1
    assert cause in capsys.readouterr().err
    assert mf.Spectrum.load(spectrum).modes == 40


def test_figure_names(capsys):
    assert main(["figure"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(figures.FIGURES)
    assert main(["figure", "absent"]) == 1
    assert "early_stopping" in capsys.readouterr().err


@pytest.mark.parametrize("name", figures.FIGURES)
def test_figure_draws_and_resumes(name, monkeypatch):
    picture = figures.draw(name, Path("out"), "trial", n_jobs=1)
    numbers = Path(f"out/{name}.csv").read_text()
    assert picture.stat().st_size > 20_000 and "nan" not in numbers
    if Path("out/cache").exists():
        monkeypatch.setattr("meanfield.parallel._run_piece", None)
        figures.draw(name, Path("out"), "trial", n_jobs=1)
        assert Path(f"out/{name}.csv").read_text() == numbers


def test_full_figure_keeps_a_cache(monkeypatch):
    monkeypatch.setattr("meanfield.figures.effort.FULL_RUNS", 60)
    assert main(["figure", "early-stopping", "--full", "--out", "out", "--n-jobs", "1"]) == 0
    assert Path("out/early_stopping.png").exists() and any(Path("out/cache").iterdir())


def test_measured_noise_matches_its_prediction():
    from matplotlib.figure import Figure

    tables = figures.FIGURES["noise_correlator"](Figure(), Effort("quick", 1, None))
    for table in tables:
        if table["mode"][0] > 1:  # the first mode holds a large share of the error, and feels its own noise
            assert np.all(np.abs(table["simulation"] - table["theory"]) < 4 * table["stderr"])


def test_missing_extra_costs_only_its_own_figures(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    monkeypatch.setattr(figures, "FIGURES", {name: figures.FIGURES[name] for name in ("sgd_on_digits", "hopfield")})
    assert main(["figure", "all"]) == 1
    assert "pip install scikit-learn" in capsys.readouterr().err and Path("figures/hopfield.csv").exists()
