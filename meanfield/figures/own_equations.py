"""Classic mean-field problems, each solved from a few lines of SymPy."""

from typing import TYPE_CHECKING

import numpy as np
from sympy import cosh, erf, erfc, exp, log, pi, sech, sqrt, symbols, tanh

from ..equations.diagram import Diagram
from ..equations.interface import Equations
from ..equations.means import gaussian_mean
from ..results import plots
from .effort import Effort, Table, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

m, q, q_hat, v, y, z, h, T, alpha, beta = symbols("m q q_hat v y z h T alpha beta")


def _numbers(diagram: Diagram, **labels: str) -> Table:
    return table(**labels, **{name: values for name, (_, values) in diagram.variables().items()})


def curie_weiss(figure: "Figure", effort: Effort) -> list[Table]:
    """The Curie-Weiss magnet: a continuous transition in temperature, and a first-order one in the field."""
    figure.set_size_inches(9.5, 4)
    magnet = Equations.from_potential(m**2 / 2 - log(2 * cosh(beta * (m + h))) / beta, {m: "min"})
    cooled, driven = (
        magnet.branches(beta, (0.5, 2), [{m: 0.9}], h=0),
        magnet.branches(h, (-0.6, 0.6), [{m: 0.9}], beta=2),
    )
    for ax, diagram, title in zip(figure.subplots(1, 2), (cooled, driven), ("h = 0", "β = 2"), strict=True):
        diagram.plot(ax).set_title(title)
    return [_numbers(cooled, panel="temperature"), _numbers(driven, panel="field")]


def spin_glass(figure: "Figure", effort: Effort) -> list[Table]:
    """The replica-symmetric overlap of the Sherrington-Kirkpatrick model, and its de Almeida-Thouless line."""
    figure.set_size_inches(9.5, 4)
    left, right = figure.subplots(1, 2)
    field = (sqrt(q) * z + h) / T
    glass = Equations.from_potential(-((1 - q) ** 2) / (4 * T) - T * gaussian_mean(log(2 * cosh(field)), z), {q: "max"})
    replicon = 1 - gaussian_mean(sech(field) ** 4, z) / T**2
    overlaps = glass.branches(T, (0.1, 1.5), [{q: 0.9}], h=0)
    overlaps.plot(left).set_title("h = 0")
    temperatures = np.linspace(0.1, 0.98, effort.pick(trial=3, quick=40, full=200))
    line = [glass.branches(h, (1e-3, 3), [{q: 0.9}], T=one).zeros(replicon)[0] for one in temperatures]
    plots.draw_line(right, temperatures, line)
    right.fill_between(temperatures, line, alpha=0.15, label="replica symmetry is unstable")
    right.set(xlabel="T", ylabel="h", title="de Almeida-Thouless line")
    right.legend(frameon=False)
    return [_numbers(overlaps, panel="overlap"), table(panel="line", T=temperatures, h=line)]


def hopfield(figure: "Figure", effort: Effort) -> list[Table]:
    """Retrieval in the Hopfield network at zero temperature ends at a fold, its capacity."""
    memory = Equations({y: erf(y) / (sqrt(2 * alpha) + 2 / sqrt(pi) * exp(-(y**2)))}, where=y >= 0)
    diagram = memory.branches(alpha, (0.005, 0.16), [{y: 3}])
    diagram.plot(figure.subplots(), erf(y)).set(
        ylabel="overlap with the pattern", title=f"capacity {diagram.folds[0]:.6f}"
    )
    return [_numbers(diagram)]


def binary_perceptron(figure: "Figure", effort: Effort) -> list[Table]:
    """A ±1 perceptron learns its teacher exactly once the entropy of the other solutions vanishes."""
    tail = erfc(z * sqrt(q / (1 - q) / 2)) / 2
    weights = gaussian_mean(log(2 * cosh(q_hat + sqrt(q_hat) * z)), z) - q_hat * (1 + q) / 2
    entropy = weights + 2 * alpha * gaussian_mean(tail * log(tail), z)
    diagram = Equations.from_potential(entropy, {q: "max", q_hat: "min"}).branches(
        alpha, (0.1, 1.6), [{q: 0.5, q_hat: 1}]
    )
    ax, jump = diagram.plot(figure.subplots()), diagram.zeros(entropy)[0]
    ax.axvline(jump, color="C3", linestyle=":", linewidth=1, label="zero entropy")
    ax.set_title(f"first-order transition at {jump:.4f}, spinodal at {diagram.folds[0]:.4f}")
    ax.legend(frameon=False)
    return [_numbers(diagram)]


def three_spin(figure: "Figure", effort: Effort) -> list[Table]:
    """One-step replica symmetry breaking of the spherical 3-spin model, at Parisi parameter 1."""
    potential = -(q**3) / (2 * T**2) - q - log(1 - q)
    diagram = Equations.from_potential(potential, {q: "min"}, where=q >= 0).branches(T, (0.4, 0.7), [{q: 0}, {q: 0.9}])
    diagram.plot(figure.subplots()).set_title(f"static {diagram.crossings[0]:.4f}, dynamic {diagram.folds[0]:.4f}")
    return [_numbers(diagram)]


def binary_signal(figure: "Figure", effort: Effort) -> list[Table]:
    """The error of message passing on a ±1 signal, v = mmse(α/(0.02 + v)), has two folds."""
    snr = alpha / (0.02 + v)
    diagram = Equations({v: 1 - gaussian_mean(tanh(snr + sqrt(snr) * z), z)}).branches(alpha, (0.1, 0.6), [{v: 1}])
    diagram.plot(figure.subplots()).set(yscale="log", title="folds at {:.5f} and {:.5f}".format(*diagram.folds))
    return [_numbers(diagram)]


FIGURES = (curie_weiss, spin_glass, hopfield, binary_perceptron, three_spin, binary_signal)
