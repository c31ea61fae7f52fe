"""Sweeps, results and commands."""

import contextlib
import io
import tempfile
from functools import partial

import numpy as np
import scipy
from baselines.regression import simulated_flow
from inputs import modes, paper_model, regression, spectrum_file
from rows import Reading, breadth, cold, floor, library, row, script
from timing import compiling, warm_time

import meanfield as mf

FIELDS = ("test_error", "train_error", "bias", "variance", "mean_predictor_error", "numerical_error")


@breadth("`sweep`, {} cells", 300)
def sweep(cells):
    def square(x):
        return {"square": x * x}

    yield lambda: mf.sweep(square, x=range(cells)).square
    import joblib
    import xarray

    def by_joblib():
        found = joblib.Parallel()(joblib.delayed(square)(x) for x in range(cells))
        return xarray.Dataset({"square": ("x", [cell["square"] for cell in found])}, {"x": range(cells)}).square

    yield library("joblib and xarray", by_joblib, 0, relative=False)


def seconds_per_cell(options=dict):
    return (
        warm_time(lambda: mf.sweep(lambda a, b, rng: {"sum": a + b}, a=range(100), b=range(100), **options()), 1) / 1e4
    )


@row("One cell of a `sweep` of 10⁴, with its own generator")
def cell():
    yield Reading("no cache", seconds_per_cell(), 2e-4)
    yield Reading("writing a cache", seconds_per_cell(lambda: {"cache": tempfile.mkdtemp(dir=".")}), 2e-4)


@breadth("`compare` and `finite_size_scaling`, three sizes at {} times", 10)
def scaling(count):
    times, models = (
        np.geomspace(20, 100, count),
        {size: paper_model(size, size, temperature=0.1) for size in (8, 16, 32)},
    )
    pairs = {
        size: (mf.dmft.solve(one, times), mf.dmft.simulate(one, times, 400, rng=0)) for size, one in models.items()
    }
    yield lambda: mf.finite_size_scaling({size: mf.compare(*pair) for size, pair in pairs.items()}).deviation_exponent

    def fit(values, errors):
        return scipy.optimize.curve_fit(lambda n, a, p: a * n**p, list(pairs), values, (1, -1), errors)[0][1]

    def by_curve_fit():
        ratios = np.array([runs.runs.test_error / theory.test_error for theory, runs in pairs.values()]).T
        spreads, errors = ratios.std(axis=1, ddof=1), ratios.std(axis=1, ddof=1) / np.sqrt(400)
        return list(map(fit, ratios.mean(axis=1) - 1, errors)), list(map(fit, spreads, errors))

    yield library("`curve_fit`", lambda: by_curve_fit()[0], 1e-3)


def curve(count):
    return mf.dmft.solve(regression(modes(3000)), np.geomspace(0.1, 1e5, count))


def dataset(result):
    import xarray

    return xarray.Dataset({name: ("times", getattr(result, name)) for name in FIELDS}, {"times": result.times})


def values(data):
    return np.array([data[name] for name in ("times", *FIELDS)])


def written(write, path, **options):
    write(path, **options)
    return path


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@breadth("`to_xarray`, {} times", 3000)
def to_xarray(count):
    result = curve(count)
    yield result.to_xarray
    yield library("`Dataset`, without the model", partial(dataset, result), 0, relative=False, read=values)


@breadth("`save` as `.nc`, {} times", 3000)
def save_netcdf(count):
    result = curve(count)
    yield partial(written, result.save, "ours.nc")
    from xarray import load_dataset

    theirs = lambda: written(dataset(result).to_netcdf, "theirs.nc", engine="scipy")  # noqa: E731
    yield library(
        "`to_netcdf`, without the model", theirs, 0, relative=False, read=lambda path: values(load_dataset(path))
    )


@breadth("`save` as `.csv`, {} times", 3000)
def save_csv(count):
    result = curve(count)
    yield partial(written, result.save, "ours.csv")
    theirs = partial(written, dataset(result).to_dataframe().to_csv, "theirs.csv")
    yield library("pandas' `to_csv`", theirs, 0, relative=False, read=lambda path: values(table(path)))


def rendered(draw, panels=1, size=(6.4, 4.6)):
    """Draw on new axes and write a PNG; return the heights of the first line."""
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    draw(figure.subplots(1, panels))
    figure.savefig(io.BytesIO(), dpi=150)
    return figure.axes[0].lines[0].get_ydata()


@breadth("`plot` and writing the PNG, {} times", 3000)
def plot(count):
    result = curve(count)
    yield partial(rendered, result.plot)

    def draw(ax):
        ax.loglog(result.times, np.c_[result.test_error, result.train_error], label=["test error", "train error"])
        ax.set(xlabel="time", ylabel="mean squared error")
        ax.legend()

    yield library("Matplotlib", partial(rendered, draw), 0)


def command(*arguments):
    from meanfield.cli import main

    with contextlib.redirect_stdout(io.StringIO()):
        assert main(arguments) == 0


@breadth("`meanfield curve`, {} modes", 3000)
def curve_command(count):
    path, options = spectrum_file(count), ("--samples", "730", "--ridge", "3e-4", "--reduction", "mean", "--out")
    yield partial(written, partial(command, "curve", path, *options), "ours.csv")
    times = table("ours.csv")["times"]

    def by_script(out):
        spectrum = mf.Spectrum(*np.loadtxt(path, delimiter=",", skiprows=1).T)
        errors = simulated_flow(mf.dmft.Regression(spectrum, 730, 3e-4, reduction="mean"), times, 10)
        np.savetxt(out, np.c_[times, errors], delimiter=",", header="times,test_error")

    yield script(
        "10 simulations", partial(written, by_script, "theirs.csv"), 0.1, read=lambda out: table(out)["test_error"]
    )


@breadth("`meanfield figure denoising`", None)
def figure(_):
    yield partial(command, "figure", "denoising", "--out", ".", "--n-jobs", "1")
    import pandas

    def draw(axes):
        for ax, (shape, panel) in zip(axes, pandas.read_csv("denoising.csv").groupby("shape"), strict=True):
            for label, line in panel.groupby("curve"):
                ax.semilogx(line.snr, (1 + line.snr) * line.mmse, label=label)
            ax.set(xlabel="snr", ylabel="relative mmse", title=shape)
            ax.legend(loc="right")

    yield floor("Matplotlib on the finished numbers", partial(rendered, draw, 2, (11, 4.6)))


@row("`meanfield figure all` on two cores, with nothing compiled", needs="name")
def all_figures():
    yield cold(
        "", *compiling("from meanfield.cli import main; assert main(['figure', 'all', '--n-jobs', '2']) == 0"), 900
    )
