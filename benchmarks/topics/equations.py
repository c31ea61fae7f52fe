"""Your own equations. SymPy is imported by the rows that need it."""

import math
from functools import partial

import numpy as np
import scipy
from baselines import equations as plain
from inputs import rng
from rows import Reading, breadth, cold, library, row, script
from timing import fresh_process, warm_time

import meanfield as mf


def iterating(update, start):
    yield lambda: mf.fixed_point(update, start).x
    yield library("`anderson`", partial(plain.anderson, update, start), 1e-10, relative=False)


@breadth("`fixed_point`, {} entries", 1000)
def fixed_point(size):
    field = rng().standard_normal(size)
    return iterating(lambda m: np.tanh(0.45 * (np.roll(m, 1) + np.roll(m, -1)) + 0.3 * field), np.zeros(size))


def solved(equations, unknowns):
    solution = equations.solve(dict.fromkeys(unknowns, 0.9), gain=6.3)
    return [solution[unknown] for unknown in unknowns]


@breadth("`gaussian_mean` and `Equations`: building and first solving {} unknowns", 2)
def build(size):
    from systems import averaged, gain, ring, z

    responses = ring(size)
    yield lambda: solved(averaged(responses), responses)
    yield library("`lambdify` and `root`", lambda: plain.solver(responses, z, gain)([0.9] * size, 6.3), 1e-10)


@breadth("`Equations.solve`, {} unknowns", 2)
def solve(size):
    from systems import averaged, gain, ring, z

    responses = ring(size)
    yield partial(solved, averaged(responses), responses)
    yield script(
        "`root` over a Gauss–Hermite rule", partial(plain.solver(responses, z, gain), [0.9] * size, 6.3), 1e-10
    )


@breadth("`Equations.branches` over a range of {}", 0.9)
def branches(span):
    from systems import averaged, gain, ring, z

    responses = ring(2)
    diagram, first = partial(averaged(responses).branches, gain, (4, 4 + span)), next(iter(responses))
    yield lambda: max(branch[first].max() for branch in diagram([dict.fromkeys(responses, 0.9)]).branches)
    solver, gains = plain.solver(responses, z, gain), np.linspace(4, 4 + span, 50)

    def sweeps():
        return plain.follow(solver, [0.9] * 2, gains[::-1]), plain.follow(solver, [0.9] * 2, gains)

    yield script("the same at 50 values, down and up", lambda: sweeps()[1][0], 1e-9)


@row("Solving SK within a hundredth of SciPy's time")
def glass():
    from systems import glass, q

    for beta in (1.1, 2, 20):
        ours = partial(glass().solve, {q: 0.9}, beta=beta)
        baseline = script("`fixed_point` over `quad`", partial(plain.glass_overlap, beta), 1e-11, relative=False)(
            ours()[q]
        )
        yield Reading(f"β = {beta}", warm_time(ours), baseline.seconds / 100, baseline)


@row("`Equations.branches` of textbook models")
def diagrams():
    from systems import diagrams

    for case, (equations, *arguments) in diagrams().items():
        yield Reading(case, warm_time(partial(equations.branches, *arguments)), 0.05)


@row("`Equations.from_potential` of one-step SK, with nested means")
def nested_means():
    from systems import one_step_glass

    yield Reading("", warm_time(one_step_glass), 3)


@row("Import, building and solving SK")
def first_call():
    yield cold("", fresh_process("from systems import glass, q; glass().solve({q: 0.9}, beta=2)"), 3)


@row("`fixed_point` of other updates")
def other_updates():
    import numba

    compiled = numba.njit(lambda m: math.tanh(1.5 * m + 0.1))
    theirs = partial(scipy.optimize.fixed_point, lambda m: compiled(float(m)), 0.9, xtol=1e-12)
    cases = {"a Numba scalar": (lambda: mf.fixed_point(compiled, 0.9).x, library("SciPy", theirs, 1e-11))}
    for size in (200, 2000):
        matrix = rng().standard_normal((size, size)) * 0.35 / math.sqrt(size)
        cases[f"{size} coupled spins"] = iterating(lambda m, J=matrix + matrix.T: np.tanh(J @ m + 0.1), np.zeros(size))
    for case, (ours, baseline) in cases.items():
        yield Reading(case, warm_time(ours), baseline=baseline(ours()))
