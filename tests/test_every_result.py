"""What every kind of result promises: to print, plot and save, and never to cost an old file."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf

MODEL = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=20), 20, 0.01, noise_variance=0.1)
SGD, TIMES = mf.GradientDescent(0.01, 6, batch=0.5), [0, 1, np.inf]
NET = mf.replica.MLP("tanh2", 0.5, 0.1)
TASK = mf.descent.Mixture([[1, 0], [-1, 0]], [1, -1], 2, [0, 0.5])
SERIES = np.random.default_rng(0).random((2, 3, 30))
x, a = sympy.symbols("x a")


def comparison(size=20):
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=size), size)
    return mf.compare(mf.dmft.solve(model, [1, 2]), mf.dmft.simulate(model, [1, 2], 20, rng=size))


def history():
    torch = pytest.importorskip("torch")
    monitor = mf.pressure.Monitor(
        torch.nn.Linear(3, 2), torch.nn.CrossEntropyLoss(), torch.rand(6, 3), torch.arange(6) % 2
    )
    monitor.record()
    return monitor.history


RESULTS = {
    "flow": lambda: mf.dmft.solve(MODEL, TIMES),
    "steps": lambda: mf.dmft.solve(MODEL, SGD),
    "learning curve": lambda: mf.dmft.learning_curve(MODEL, [5, 50]),
    "order parameters": lambda: mf.dmft.order_parameters(MODEL, SGD),
    "stopping point": lambda: mf.dmft.early_stopping(MODEL),
    "frontier": lambda: mf.dmft.compute_optimal(MODEL, SGD, [1e2, 1e3]),
    "simulated regression": lambda: mf.dmft.simulate(MODEL, TIMES, 4, ("correlation",), rng=2**70),
    "comparison": comparison,
    "scaling": lambda: mf.finite_size_scaling({size: comparison(size) for size in (10, 20, 40)}),
    "symmetric denoising": lambda: mf.hciz.symmetric([1, 2], 0.5, mf.Atoms([1, 2])),
    "rectangular denoising": lambda: mf.hciz.rectangular(1, 0.5, 0.5),
    "precise denoising": lambda: mf.hciz.symmetric(1, 0.5, digits=20),
    "network": lambda: mf.replica.solve(NET, [1, 2]),
    "branch": lambda: mf.replica.branches(NET, (1, 3))[-1],
    "two layers": lambda: mf.replica.solve(mf.replica.MLP("tanh2", [0.5, 0.5], 0.2), [1, 4]),
    "sampled network": lambda: mf.replica.simulate(NET, [1, 2], 6, runs=2, steps=10, keep=("hadamard", "weights")),
    "learned network": lambda: mf.replica.simulate(NET, 1, 6, "kernel", runs=2),
    "descent": lambda: mf.descent.solve(TASK, SGD, keep=("correlation",)),
    "simulated descent": lambda: mf.descent.simulate(mf.descent.Mixture.xor(), SGD, 20, True, runs=2),
    "density": lambda: mf.pressure.density(SERIES[0], ["a", "b", "a"]),
    "association": lambda: mf.pressure.association(*SERIES, 3),
    "two components": lambda: mf.pressure.two_component([0, 1], (1, 0.2), (0.9, -0.3), 0.3),
    "task": lambda: mf.pressure.simulate(0.5, 2, epochs=3, probes=20),
    "history": history,
    "fixed point": lambda: mf.fixed_point(np.cos, 1.0),
    "solution": lambda: mf.Equations({x: sympy.cos(a * x)}).solve({x: 1}, a=1),
    "diagram": lambda: mf.Equations({x: sympy.tanh(a * x)}).branches(a, (0.5, 2), [{x: 1}]),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_result_prints_plots_and_survives_saving(kind, monkeypatch):
    result = RESULTS[kind]()
    assert len(repr(result)) < 400 and result.plot().has_data()
    for path in ("result.csv", "result.nc"):
        result.save(path)
    with xarray.open_dataset("result.nc") as opened:
        for name, (_, values) in result.variables().items():
            assert_array_equal(opened[name], values)
        stored = json.loads(opened.attrs["meanfield"])
    assert stored["format"] == 1 and stored["seed"] == json.loads(json.dumps(getattr(result, "seed", None)))
    assert kind == "fixed point" or stored["model"]

    def fill_the_disk(_, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    before = Path("result.nc").read_bytes()
    monkeypatch.setattr(xarray.Dataset, "to_netcdf", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        result.save("result.nc")
    assert Path("result.nc").read_bytes() == before and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize(
    "kind",
    [kind for kind in RESULTS if kind not in ("order parameters", "solution", "density", "association")],
)
def test_curves_take_a_label_and_a_color(kind):
    ax = RESULTS[kind]().plot(label="mine", c="purple")
    assert any(label.startswith("mine") for label in ax.get_legend_handles_labels()[1])
    assert ax.lines[0].get_color() == "purple"


@pytest.mark.parametrize("kind", ["descent", "simulated descent"])
def test_linear_axes_start_at_zero(kind):
    assert RESULTS[kind]().plot().lines[0].get_xdata()[0] == 0


@pytest.mark.parametrize(
    "name, stored",
    [("β", "beta"), ("Λ₁", "Lambda1"), ("λ_q", "lambda_q"), ("α", "alpha_"), ("熵", "u71b5"), ("é", "é")]
    + [(name, name) for name in ("potential", "residual", "stable", "branch", "point")],
)
def test_no_name_of_a_symbol_costs_a_column(name, stored):
    unknown, alpha = sympy.Symbol(name), sympy.Symbol("alpha")
    equations = mf.Equations.from_potential(unknown**2 / 2 - alpha * unknown, {unknown: "min"})
    equations.branches(alpha, (1, 2), [{unknown: 1}]).save("diagram.nc")
    saved = xarray.load_dataset("diagram.nc")
    assert len(saved.variables) == 5 and saved[stored].attrs.get("long_name", stored) == name
    assert_allclose(saved[stored], saved["alpha"])
    assert_allclose(saved["result_potential" if name == "potential" else "potential"], -(saved["alpha"] ** 2) / 2)
    equations.solve({unknown: 1}, alpha=3).save("solution.nc")
    assert_allclose(sorted(map(float, xarray.load_dataset("solution.nc").values())), [-4.5, 0, 3], atol=1e-12)


@pytest.mark.parametrize("field", ["Q_squared", "R2"])
def test_overlaps_can_be_compared(field):
    theory, simulation = RESULTS["network"](), RESULTS["sampled network"]()
    both = mf.compare(theory, simulation, field)
    assert_array_equal(both.theory, theory.overlaps[field])
    assert_array_equal(both.simulation, simulation.overlaps[field])
    assert_array_equal(both.simulation_stderr, simulation.overlaps_stderr[field])


def test_a_scaling_plot_avoids_the_point_where_nothing_scatters():
    theory = mf.descent.solve(TASK, SGD, True)
    fit = mf.finite_size_scaling(
        {dim: mf.compare(theory, mf.descent.simulate(TASK, SGD, dim, True, 3, rng=dim)) for dim in (10, 20)}
    )
    assert not fit.plot().get_title().endswith(" 0")
