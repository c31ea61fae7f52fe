"""Data reuse."""

from functools import partial

import numpy as np
from baselines import descent as plain
from baselines.floors import products
from inputs import clusters, reuse_tasks, rng
from rows import Reading, breadth, cold, floor, library, row, script
from timing import best_time, compiling, timed, warm_time

import meanfield as mf


@breadth("`descent.Mixture` and `descent.solve`, {} decoupled steps", 30)
def decoupled(steps):
    yield lambda: mf.descent.solve(clusters(), mf.GradientDescent(0.4, steps), True).test_loss
    yield script("Gauss–Hermite product rule", partial(plain.tensor_state_evolution, clusters(), 0.4, steps), 1e-5)


@breadth("The same, {} plain steps", 30)
def plain_descent(steps):
    yield lambda: mf.descent.solve(clusters(), mf.GradientDescent(0.4, steps)).test_loss
    sweeps = partial(plain.iterated_kernels, clusters(), 0.4, steps)
    yield script("30 damped sweeps of 20,000 paths", sweeps, 0.01, relative=False)


def simulating(task, steps, runs):
    yield lambda: mf.descent.simulate(task(), mf.GradientDescent(0.4, steps), 300, True, runs, rng=0)
    units, samples = task().units, round(300 * task().alpha)
    shapes = [(runs * steps, samples, 300, 1), (runs * steps, 1, samples, 300)] * units
    yield floor("draws and products", products(shapes, runs * samples * 300))


@breadth("`descent.simulate`, 8 runs of {} steps, d = 300", 30)
def simulate(steps):
    return simulating(clusters, steps, 8)


@breadth("The same with a `descent.TeacherStudent` and a `descent.Head`, one run of {} steps", 30)
def own_head(steps):
    import sympy

    a, u, v = sympy.symbols("a u v")

    def task():
        head = mf.descent.Head(a * u * (1 + sympy.tanh(v)), [u, v], {a: 0.6})
        return mf.descent.TeacherStudent([1, 0], 2.7, [[0.3, 0.8], [0.9, 0]], ridge=0.03, head=head, head_rate=0.1)

    return simulating(task, steps, 1)


def labelled(rows, columns=120, classes=4, separation=0.2):
    draw, labels = rng(), np.arange(rows) % classes
    return draw.standard_normal((rows, columns)) + separation * draw.standard_normal((classes, columns))[labels], labels


def certifying(X, y):
    yield lambda: mf.descent.DecoupledClassifier().fit(X, y).certified_error_
    yield library("scikit-learn, 5-fold", lambda: plain.cross_validated(X, y)[1], 0.08, relative=False)


@breadth("`descent.DecoupledClassifier`: a certified fit of {} rows", 300)
def classifier(rows):
    return certifying(*labelled(rows))


@breadth("Its `predict_proba`, {} rows", 3000)
def predict(rows):
    X, y = labelled(rows)
    ours = mf.descent.DecoupledClassifier(audit=False).fit(X[:300], y[:300])
    yield partial(ours.predict_proba, X)
    theirs = plain.cross_validated(X[:300], y[:300])[0]
    theirs.coef_, theirs.intercept_ = ours.coef_, ours.intercept_
    yield library("scikit-learn", partial(theirs.predict_proba, X), 1e-12)


@row("A certified fit of 5000 × 1000, 10 classes")
def large_fit():
    X, y = labelled(5000, 1000, 10, 0.1)
    ours, baseline = certifying(X * np.arange(1, 1001) ** -0.25, y)
    error, seconds = timed(ours)
    yield Reading("", seconds, baseline=baseline(error))


def theories(is_decoupled):
    """The cases that have a target, each with its call."""
    (two, _), (xor, _), steps = *reuse_tasks().values(), mf.GradientDescent
    cases = {"XOR, 50 steps": (xor, steps(0.5, 50), 1)}
    if is_decoupled:
        cases["one unit, 200 steps"] = two, steps(1, 200), 0.05
    else:
        cases["full batch, 1000 steps"] = two, steps(0.2, 1000), 1
        cases["batch 0.2, 200 steps"] = two, steps(0.3, 200, batch=0.2), 2
    for case, (task, optimizer, at_most) in cases.items():
        yield case, partial(mf.descent.solve, task, optimizer, is_decoupled), at_most


@row("`descent.solve`, decoupled")
def state_evolution():
    return (Reading(case, warm_time(call), at_most) for case, call, at_most in theories(True))


@row("`descent.solve`, plain")
def sampling():
    return (Reading(case, warm_time(call), at_most) for case, call, at_most in theories(False))


@row("A simulated decoupled step at d = 1000, within 1.3 plain ones")
def step_cost():
    def step(task, rate, is_decoupled):
        short, long = (
            best_time(
                partial(mf.descent.simulate, task, mf.GradientDescent(rate, steps), 1000, is_decoupled, 1, rng=0), 0.5
            )
            for steps in (1, 101)
        )
        return (long - short) / 100

    for case, setting in reuse_tasks().items():
        yield Reading(case, step(*setting, True), 1.3 * step(*setting, False))


@row("First decoupled `descent.solve` with nothing compiled", needs="compile")
def compilation():
    task = "mf.descent.Mixture([[1], [-1]], [1, -1], 2, [0.5], ridge=0.05)"
    yield cold("", *compiling(f"mf.descent.solve({task}, mf.GradientDescent(1, 50), True)"))
