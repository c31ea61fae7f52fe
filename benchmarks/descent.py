"""Speed and accuracy of the theory of data reuse, its simulator and its estimator: python benchmarks/descent.py

With --full, the train-test gap is measured up to d = 4000.
"""

import sys
import tempfile
import time

import descent_baselines as baselines
import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, peak_memory, report, seconds

import meanfield as mf
from meanfield.descent import DecoupledClassifier, Mixture, TeacherStudent, simulate, solve
from meanfield.descent.course import plan
from meanfield.descent.simulation.trainer import draw_data, train

TWO = Mixture([[1, 0], [-1, 0]], [1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
XOR = Mixture.xor()
Steps = mf.GradientDescent


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def theory():
    teacher = TeacherStudent([1, 0], 2, [0.2, 1], ridge=0.05)
    cases = {
        "state evolution, one unit, 200 steps": (TWO, Steps(1, 200), True, 0.05),
        "the same, 2000 steps": (TWO, Steps(1, 2000), True, None),
        "the same, teacher-student, 200 steps": (teacher, Steps(1, 200), True, None),
        "state evolution, XOR, 50 steps": (XOR, Steps(0.5, 50), True, 1),
        "plain descent, full batch, 1000 steps": (TWO, Steps(0.2, 1000), False, 1),
        "plain descent, batch 0.2, 200 steps": (TWO, Steps(0.3, 200, batch=0.2), False, 2),
        "plain descent, XOR, 50 steps": (XOR, Steps(0.5, 50), False, 1),
    }
    for case, (task, optimizer, decoupled, target) in cases.items():
        r = solve(task, optimizer, decoupled)
        error = (
            f"error {r.numerical_error.max():.0e}" if decoupled else f"standard error {r.test_loss_stderr.max():.4f}"
        )
        report(case, best_time(lambda r=r: solve(r.model, r.optimizer, r.decoupled), 1.5), target, note=error)

    ours = best_time(lambda: solve(TWO, Steps(1, 200), True))
    loss, theirs = timed(lambda: baselines.tensor_state_evolution(2, 0.05, 1, 200))
    error = np.abs(loss - solve(TWO, Steps(1, 200), True).test_loss).max()
    report("state evolution, 200 steps, by a NumPy product rule", theirs, note=f"{theirs / ours:.0f}×, {error:.0e} off")
    ours, r = best_time(lambda: solve(TWO, Steps(1, 50))), solve(TWO, Steps(1, 50))
    report("plain descent, 50 steps", ours, note=f"standard error {r.test_loss_stderr.max():.4f}")
    loss, theirs = timed(lambda: baselines.iterated_kernels(2, 0.05, 1, 50, 20_000, 30, np.random.default_rng(0)))
    error = np.abs(loss - r.test_loss).max()
    report("the same by 30 damped NumPy sweeps of 20,000 paths", theirs, note=f"{theirs / ours:.0f}×, {error:.3f} off")
    report("the same with both kernels", best_time(lambda: solve(TWO, Steps(1, 50), keep=("memory", "response"))))
    memory = peak_memory(lambda: solve(TWO, Steps(0.3, 200, batch=0.2)))
    report("memory, batch 0.2, 200 steps", memory, show=lambda size: f"{size / 1e6:.0f} MB")


def first_calls():
    start = "import meanfield as mf; task = mf.descent.Mixture([[1], [-1]], [1, -1], 2, [0.5], ridge=0.05)\n"
    evolution = start + "mf.descent.solve(task, mf.GradientDescent(1, 50), True)"
    report("first state evolution in a new process", fresh_process(evolution))
    with tempfile.TemporaryDirectory() as folder:
        report("the same with nothing compiled", fresh_process(evolution, 1, NUMBA_CACHE_DIR=folder))
    report("first plain `solve`", fresh_process(start + "mf.descent.solve(task, mf.GradientDescent(1, 50))"))


def step_cost(name, task, rate):
    rng, geometry = np.random.default_rng(0), task.geometry()
    data = draw_data(task, geometry, round(1000 * task.alpha), 1000, rng)
    start = np.pad(geometry.start, ((0, 1000 - len(geometry.start)), (0, 0)))
    plain, decoupled = (
        best_time(lambda one=one: train(plan(task, Steps(rate, 50), one, 1000), geometry, data, start, (), rng))
        for one in (False, True)
    )
    note = f"a plain step takes {seconds(plain / 50)}"
    report(f"decoupled over plain step, {name}, d = 1000", decoupled / plain, 1.3, lambda x: f"{x:.2f}×", note)


def gap_exponent(name, task, rate, sizes):
    for decoupled, algorithm in ((True, "decoupled"), (False, "plain")):
        found = [simulate(task, Steps(rate, 50), dim, decoupled, runs, rng=dim).runs for dim, runs in sizes.items()]
        gaps = [np.sqrt(np.mean((runs.test_loss - runs.train_loss)[:, 1:] ** 2)) for runs in found]
        slope = np.polyfit(np.log(list(sizes)), np.log(gaps), 1, w=np.sqrt(list(sizes.values())))[0]
        note = ", ".join(f"{gap:.3f} at d = {dim}" for dim, gap in zip(sizes, gaps, strict=True))
        report(f"exponent of the RMS gap, {name}, {algorithm}", slope, show="{:.2f}".format, note=note)


def certified(X, y):
    model = DecoupledClassifier().fit(X, y)
    return model, model.certified_error_


def unaudited(X, y):
    model = DecoupledClassifier(audit=False).fit(X, y)
    return model, model.certified_error_


def cross_validated(X, y):
    model = LogisticRegression(max_iter=1000)
    return model.fit(X, y), 1 - cross_val_score(model, X, y, cv=5).mean()


def tuned(X, y):
    options = {"l1_ratios": (0,), "scoring": "accuracy", "use_legacy_attributes": False}
    model = LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=5, max_iter=1000, **options).fit(X, y)
    return model, 1 - model.scores_.mean(axis=0).max()


def real_data(name, X, y, rows, noise=0.0):
    """Twenty random splits. The row shows the mean of estimate − held-out error."""
    methods = {"certificate": certified, "no audit": unaudited, "5-fold": cross_validated, "5-fold, tuned": tuned}
    for label, method in methods.items():
        records = []
        for split in range(20):
            rng = np.random.default_rng(split)
            noisy, (seen, held) = X + noise * rng.normal(size=X.shape), np.split(rng.permutation(len(y)), [rows])
            (model, estimate), duration = timed(lambda: method(noisy[seen], y[seen]))  # noqa: B023
            records.append((estimate, 1 - model.score(noisy[held], y[held]), duration))
        estimates, errors, durations = np.array(records, dtype=float).T
        gaps = (estimates - errors)[np.isfinite(estimates)]
        note = f"held-out error {errors.mean():.3f}; RMS miss {np.sqrt(np.mean(gaps**2)):.3f}; "
        note += f"{seconds(np.median(durations))} a fit" + (f"; {20 - len(gaps)} withheld" if len(gaps) < 20 else "")
        report(f"{name}: {label}", abs(gaps.mean()), 0.03 if method is certified else None, "{:.3f}".format, note)


def large_fit():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=5000)
    X = (rng.normal(size=(5000, 1000)) + 0.1 * rng.normal(size=(10, 1000))[y]) * np.arange(1, 1001) ** -0.25
    ours, theirs = (timed(lambda method=method: method(X, y))[1] for method in (certified, cross_validated))
    report("certified fit, 5000 × 1000, 10 classes", ours, note=f"5-fold: {seconds(theirs)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        header()
        theory()
        first_calls()
        sizes = {250: 64, 1000: 32, 4000: 12} if "--full" in sys.argv else {62: 128, 250: 64, 1000: 32}
        for name, task, rate in (("two clusters", TWO, 1.0), ("XOR", XOR, 0.5)):
            step_cost(name, task, rate)
            gap_exponent(name, task, rate, sizes)
        pixels, digits = datasets.load_digits(return_X_y=True)
        real_data("digits, 200 rows", pixels / 16, digits, 200)
        real_data("digits, noise 0.3", pixels / 16, digits, 200, 0.3)
        for name, rows in (("breast_cancer", 200), ("wine", 100)):
            X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
            real_data(f"{name.replace('_', ' ')}, standardized, {rows} rows", scale(X), y, rows)
        large_fit()
