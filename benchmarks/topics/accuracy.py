"""Accuracy, which has a table of its own."""

from functools import partial

import numpy as np
from baselines.descent import cross_validated, tuned
from inputs import paper_model, reuse_tasks
from rows import Reading, duration, row
from timing import timed

import meanfield as mf
from topics.descent import theories

TIMES = np.geomspace(1e-3, 1e3, 25)
accuracy, percent = partial(row, table="accuracy"), "{:.2%}".format


def deviations(simulation, finite_size=False):
    return np.abs(mf.compare(mf.dmft.solve(simulation.model, simulation.times, finite_size), simulation).deviation)


@accuracy("10⁵ simulations against the theory with the 1/P term")
def finite_size():
    simulation = mf.dmft.simulate(paper_model(100, 100, temperature=0.1), TIMES, 100_000, rng=0)
    note = f"without the term: {deviations(simulation).max():.2%}"
    yield Reading("", deviations(simulation, True).max(), 0.003, show=percent, note=note)


def real_training(name, samples, ridge, at_most=None):
    @accuracy(f"Real training on digits against the theory, P = {samples}, ridge {ridge:g}", name)
    def measure():
        from sklearn.datasets import load_digits

        images, labels = load_digits(return_X_y=True)
        model = mf.dmft.Regression(mf.Spectrum.from_features(images / 16, 1 - 2 * (labels % 2)), samples, ridge)
        gaps = deviations(mf.dmft.simulate(model, np.append(TIMES, np.inf), 2000, rng=0))
        yield Reading("", gaps[:-1].max(), at_most, show=percent, note=f"at t = ∞: {gaps[-1]:.1%}")


for count in (50, 200, 900):
    real_training(f"digits_{count}", count, 0.01, 0.07)
real_training("digits_near_rank", 80, 1e-4)


def largest(errors):
    note = "; ".join(f"{case}: {error:.0e}" for case, error in errors.items())
    yield Reading("", max(errors.values()), show="{:.0e}".format, note=note)


@accuracy("`numerical_error` of decoupled `descent.solve`")
def state_evolution():
    teacher = mf.descent.TeacherStudent([1, 0], 2, [0.2, 1], ridge=0.05)
    calls = {case: call for case, call, _ in theories(True)}
    for case, task, steps in (("one unit", reuse_tasks()["two clusters"][0], 2000), ("teacher-student", teacher, 200)):
        calls[f"{case}, {steps} steps"] = partial(mf.descent.solve, task, mf.GradientDescent(1, steps), True)
    return largest({case: call().numerical_error.max() for case, call in calls.items()})


@accuracy("Standard error of the test loss of plain `descent.solve`")
def sampling():
    return largest({case: call().test_loss_stderr.max() for case, call, _ in theories(False)})


def gap_exponent(name, case):
    def fit(is_decoupled):
        (task, rate), sizes = reuse_tasks()[case], {62: 128, 250: 64, 1000: 32}
        simulate = partial(mf.descent.simulate, task, mf.GradientDescent(rate, 50))
        found = [simulate(dim, is_decoupled, runs, rng=dim).runs for dim, runs in sizes.items()]
        gaps = [np.sqrt(np.mean((runs.test_loss - runs.train_loss)[:, 1:] ** 2)) for runs in found]
        slope = np.polyfit(np.log(list(sizes)), np.log(gaps), 1, w=np.sqrt(list(sizes.values())))[0]
        return slope, ", ".join(f"{gap:.3f}" for gap in gaps)

    @accuracy(f"Exponent in d of the RMS train-test gap of decoupled descent, {case}", name)
    def measure():
        (slope, gaps), (plain_slope, plain_gaps) = fit(True), fit(False)
        note = f"gaps {gaps}. Plain descent: exponent {plain_slope:.2f}, gaps {plain_gaps}"
        yield Reading("", slope, show="{:.2f}".format, note=note)


gap_exponent("gap_clusters", "two clusters")
gap_exponent("gap_xor", "XOR")


def certified(X, y, audit=True):
    model = mf.descent.DecoupledClassifier(audit=audit).fit(X, y)
    return model, model.certified_error_


def over_splits(method, X, y, rows, noise):
    """Return the size of the mean of estimate − held-out error over 20 splits, and the other figures in words."""
    records = []
    for split in range(20):
        rng = np.random.default_rng(split)
        noisy, (seen, held) = X + noise * rng.normal(size=X.shape), np.split(rng.permutation(len(y)), [rows])
        (model, estimate), seconds = timed(partial(method, noisy[seen], y[seen]), 0)
        records.append((estimate, 1 - model.score(noisy[held], y[held]), seconds))
    estimates, errors, seconds = np.array(records, dtype=float).T
    gaps = (estimates - errors)[np.isfinite(estimates)]
    words = f"RMS {np.sqrt(np.mean(gaps**2)):.3f}, error {errors.mean():.3f}, {duration(np.median(seconds))}"
    return abs(gaps.mean()), words + (f", {20 - len(gaps)} withheld" if len(gaps) < 20 else "")


def certificate(name, title, source, rows, noise=0.0):
    @accuracy(f"Certificate against held-out error, {rows} rows of {title}", name)
    def measure():
        from sklearn import datasets, preprocessing

        X, y = getattr(datasets, f"load_{source}")(return_X_y=True)
        data = X / 16 if source == "digits" else preprocessing.scale(X), y, rows, noise
        bias, note = over_splits(certified, *data)
        others = {"No audit": partial(certified, audit=False), "5-fold": cross_validated, "Tuned": tuned}
        for label, method in others.items():
            note += ". {}: {:.3f}, {}".format(label, *over_splits(method, *data))
        yield Reading("", bias, 0.03, show="{:.3f}".format, note=note)


certificate("certified_digits", "digits", "digits", 200)
certificate("certified_noisy", "digits with noise 0.3", "digits", 200, 0.3)
certificate("certified_cancer", "breast cancer, standardized", "breast_cancer", 200)
certificate("certified_wine", "wine, standardized", "wine", 100)
