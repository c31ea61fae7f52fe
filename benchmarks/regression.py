"""Speed, memory and large-sample checks of the regression theory: python benchmarks/regression.py"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import regression_baselines as baselines
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, peak_memory, report, seconds

import meanfield as mf
from meanfield.dmft import Regression, learning_curve, order_parameters, simulate, solve

TIMES = np.geomspace(1e-3, 1e3, 200)


def times_of(value):
    return f"{value:.2f}×"


def percent(value):
    return f"{value:.2%}"


def model_of(modes, samples=500, **settings):
    return Regression(mf.Spectrum.power_law(1.5, modes=modes), samples, 1e-3, **settings)


def unseen(model):
    """The same model with a spectrum that has not been compressed yet."""
    return replace(model, spectrum=replace(model.spectrum))


def theory():
    model = model_of(1000)
    solve(model, [1, np.inf])
    ours = best_time(lambda: solve(model, TIMES))
    direct = best_time(lambda: simulate(model, TIMES, 100, rng=0))
    report(
        "`solve`, 200 times, N = 1000",
        ours,
        1.5e-3,
        note=f"100 simulations: {seconds(direct)}, {direct / ours:,.0f}×",
    )
    eigenvalues, grid = model.spectrum.eigenvalues, 1e-3 * np.arange(200)
    found = []
    dense = best_time(
        lambda: found.append(baselines.dense_two_time_grid(eigenvalues, eigenvalues, 500, 1e-3, 1e-3, 200))
    )
    error = np.abs(found[0] / solve(model, grid).test_error - 1).max()
    report(
        "the same on a dense grid, to t = 0.2 only",
        dense,
        note=f"{dense / ours:,.0f}× slower, {error:.0%} off",
    )
    cases = {
        "with temperature": replace(model, temperature=0.1),
        "with width 300 and P = 2000": replace(model, samples=2000, width=300),
        "N = 10⁶": model_of(10**6),
        "N = ∞": model_of(np.inf),
    }
    for name, one in cases.items():
        report(
            f"`solve`, {name}",
            best_time(lambda one=one: solve(one, TIMES)),
            1.5e-3 if one.spectrum.modes == 1000 else None,
        )
    for exponent in (3, 6, 7):
        large = model_of(10**exponent)
        call = lambda large=large: solve(unseen(large), TIMES)  # noqa: E731
        report(
            f"new spectrum and `solve`, N = 1e{exponent}",
            best_time(call),
            note=f"peak {peak_memory(call) / 1e6:.1f} MB",
        )
    report("`solve` with the 1/P term", best_time(lambda: solve(model, TIMES, finite_size=True)))
    report("`order_parameters`, 200 times", best_time(lambda: order_parameters(model, TIMES)))

    large, counts = model_of(10**5), np.geomspace(10, 1e5, 100)
    plain = best_time(lambda: baselines.learning_curve(large.spectrum.eigenvalues, large.spectrum.power, counts, 1e-3))
    ours = best_time(lambda: learning_curve(unseen(large), counts))
    report(
        "new spectrum and `learning_curve`, 100 points, N = 10⁵",
        ours,
        5e-3,
        note=f"NumPy and `brentq`: {seconds(plain)}, {plain / ours:.0f}×",
    )


def simulator():
    for size, runs in ((50, 500), (100, 200), (400, 12), (1000, 4)):
        model = model_of(size, size, temperature=0.1)
        features = np.random.default_rng(0).standard_normal((runs, size, size)) * np.sqrt(model.spectrum.eigenvalues)
        grams = features.swapaxes(1, 2) @ features
        floor = best_time(lambda grams=grams: np.linalg.eigh(grams))
        few, many = (
            best_time(lambda m=model, t=t, r=runs: simulate(m, t, r, rng=0)) / floor for t in (TIMES[::10], TIMES)
        )
        report(
            f"`simulate` over its `eigh`, N = P = {size}, 200 times",
            many,
            2,
            times_of,
            f"20 times: {few:.2f}×",
        )


def cold_starts():
    model = "mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=1000), 500)"
    first = f"import meanfield as mf; mf.dmft.solve({model}, [1, float('inf')])"
    report("`import meanfield`", fresh_process("import meanfield"), 0.05)
    report("import and first `solve` in a new process", fresh_process(first), 1)
    with tempfile.TemporaryDirectory() as folder:
        report("the same with nothing compiled yet", fresh_process(first, 1, NUMBA_CACHE_DIR=folder), 20)
        path, values = Path(folder) / "spectrum.csv", np.arange(1.0, 10001) ** -1.5
        np.savetxt(path, np.c_[values, values], delimiter=",", header="eigenvalue,power")
        command = f"from meanfield.cli import main; main(['curve', {str(path)!r}, '--samples', '200'])"
        report("`meanfield curve`, 10⁴ modes", fresh_process(command))


def agreement():
    model, times = model_of(100, 100, temperature=0.1), np.geomspace(1e-3, 1e3, 25)
    simulation = simulate(model, times, 100_000, rng=0, n_jobs=-1)
    leading, corrected = (
        np.abs(mf.compare(solve(model, times, order), simulation).deviation).max() for order in (False, True)
    )
    report(
        "10⁵ simulations against the theory with the 1/P term",
        corrected,
        0.003,
        percent,
        f"without: {leading:.2%}",
    )
    images, labels = load_digits(return_X_y=True)
    spectrum = mf.Spectrum.from_features(images / 16, 1 - 2 * (labels % 2))
    for samples, ridge, at_most in ((50, 0.01, 0.07), (200, 0.01, 0.07), (900, 0.01, 0.07), (80, 1e-4, None)):
        model = Regression(spectrum, samples, ridge)
        every = np.append(times, np.inf)
        gaps = np.abs(mf.compare(solve(model, every), simulate(model, every, 2000, rng=0, n_jobs=-1)).deviation)
        case = f"real training on digits, P = {samples}, ridge {ridge:g}, t ≤ 1000"
        report(case, gaps[:-1].max(), at_most, percent, f"at t = ∞: {gaps[-1]:.1%}")


if __name__ == "__main__":
    header()
    with threadpool_limits(1):
        theory()
        simulator()
    cold_starts()
    agreement()
