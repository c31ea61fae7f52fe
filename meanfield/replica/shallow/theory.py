"""The theory of one hidden layer: its hypotheses, its segments and its overlaps.

A state holds the `Moments` of the overlaps, then the overlap of each class (one unused entry for a continuum).
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import ConvergenceError
from ...hciz.table import denoiser_table, scalar_table
from ...numerics.slices import blocks
from ..continuum import Fields, turning_places
from ..curve import Curve
from ..jumps import FROM_ABOVE, FROM_BELOW, MAXWELL, Population
from ..matching import Denoiser
from ..model import MLP
from ..priors import correlated_prior
from ..segments import INSTABILITY, Segment
from ..theory import RULES, Balance, Theory
from ..units import MOMENTS, Layer, Moments
from . import graph
from .atoms import iterate, ordered_starts, states_of
from .coupling import BOOST, DRIVE, ERROR, MATRIX_ERROR, WEIGHT_INFORMATION, summarize
from .many_curves import traced_segments
from .system import System

_VALUES_AT_ONCE = 50_000


class OneLayer(Theory):
    def __init__(self, net: MLP) -> None:
        super().__init__(net)
        (width,), (activation,), law = net.width_ratios, net.activations, self.law
        if (spectrum := net.input_spectrum) is not None:
            if abs(spectrum.mean() - 1) > 1e-13:
                activation = activation.stretched(math.sqrt(spectrum.mean()))
            if np.ptp(spectrum) > 0:
                if activation.hermite(2)[2] != 0 or net.weights != "gaussian":
                    raise ValueError(
                        "input_spectrum needs Gaussian weights and an activation with no quadratic part, such as an "
                        "odd one: no theory of correlated inputs is known otherwise"
                    )
                self.prior = correlated_prior(spectrum / spectrum.mean())

        linear, quadratic = (law.mean_square * activation.hermite(2)[1:] ** 2).tolist()
        nonlinear = law.mean_square * activation.expansion.nonlinear_variance
        unit = quadratic / 2 + nonlinear
        self.set_scale(unit, linear + unit + quadratic / 2 * width * law.mean**2 / law.mean_square)
        layer = Layer(self.prior, activation.covariance, nonlinear / (unit or 1.0), 1.0, 0.0)
        denoiser = Denoiser(denoiser_table(width, law) if quadratic else scalar_table(), 0.25, min(1.0, width))
        self.system = System(layer, self.channel, denoiser, width, quadratic / (unit or 1.0))
        # The labels then depend only on a rotation-invariant matrix.
        self.universal_is_exact = unit == 0 or (nonlinear == 0 and net.weights == "gaussian")
        self._curves: dict[int, tuple[float, list[Segment]]] = {}

    def status(self, is_universal: bool) -> str:
        if self.unit == 0 or (is_universal and self.universal_is_exact):
            return "exact"
        return "approximate" if self.system.quadratic else "conjectured exact"

    def universal_states(self, alphas: np.ndarray) -> np.ndarray:
        states = np.zeros((len(alphas), MOMENTS + max(self.class_count, 1)))
        states[:, :MOMENTS] = Moments(1.0, self.system.layer.nonlinear_variance, 0.0)
        return states

    def states_with(self, log_fields: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return states_of(self.system, classes, log_fields)

    def select(self, alphas: np.ndarray, branch: str) -> tuple[np.ndarray, int | None]:
        if self.unit == 0 or (branch == "uninformed" and self.system.quadratic == 0):
            return self.universal_states(alphas), None
        if self.class_count <= 1:
            return self.choose(self._stable_segments(RULES[branch]), alphas, branch), RULES[branch]
        starts = ordered_starts(self.class_count)
        starts = {"maximizer": starts, "informed": starts[-2:-1], "uninformed": starts[:1]}[branch]
        parts = blocks(len(alphas), _VALUES_AT_ONCE / starts.size)
        return np.vstack([self._best_end(alphas[part], starts) for part in parts]), None

    def segments(self, low: float, high: float, stable_only: bool) -> list[Segment]:
        if self.unit == 0:
            return [self.universal_segment(low, high)]
        if self.class_count > 1:
            return traced_segments(self.system, self.classes, low, high, stable_only)
        if stable_only:
            return self._stable_segments(MAXWELL)
        rules = (MAXWELL,) if self.class_count else (MAXWELL, FROM_ABOVE, FROM_BELOW)
        limit = self._curve(rules[-1])[0]
        return [
            Segment(-math.inf, limit, True, (None, INSTABILITY), self.universal_states),
            Segment(limit, math.inf, False, (INSTABILITY, None), self.universal_states),
            *(segment for rule in rules for segment in self._curve(rule)[1]),
        ]

    def balance(self, alphas: np.ndarray, states: np.ndarray) -> Balance:
        summary = self._summary(alphas, states)
        return Balance(summary[:, ERROR].copy(), summary[:, WEIGHT_INFORMATION])

    def overlaps(self, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
        system, law, summary = self.system, self.law, self._summary(alphas, states)
        if self.class_count:
            fields = self.atomic_overlaps(states[:, MOMENTS:])
        else:
            felt: list[Fields | None] = [Fields(system.layer, row[DRIVE], row[BOOST]) for row in summary]
            fields = self.continuous_overlaps(felt, None if rule is None else self._population(rule))
        matrix_errors = summary[:, MATRIX_ERROR] if system.quadratic else states[:, 0]
        return fields | {
            "Q_squared": np.maximum(1 - states[:, 0], 0.0) * np.isfinite(fields["threshold"]),
            "R2": law.mean_square * np.maximum(1 - matrix_errors, 0.0) + system.width * law.mean**2,
        }

    def _summary(self, alphas: np.ndarray, states: np.ndarray) -> np.ndarray:
        summary = summarize(self.system, alphas, np.ascontiguousarray(states[:, :MOMENTS]))
        if np.isnan(summary).any():
            raise ConvergenceError("the equation for the error could not be solved")
        return summary

    def _best_end(self, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
        ends = iterate(self.system, self.classes, alphas, starts)
        states = states_of(self.system, self.classes, ends.reshape(-1, self.class_count))
        scores = self.ranking(np.repeat(alphas, len(starts)), states).reshape(len(alphas), -1)
        return states.reshape(*scores.shape, -1)[np.arange(len(alphas)), scores.argmax(axis=1)]

    def _stable_segments(self, rule: int) -> list[Segment]:
        limit, specialized = self._curve(MAXWELL if self.class_count else rule)
        universal = [Segment(-math.inf, limit, True, (None, INSTABILITY), self.universal_states)]
        return (universal if limit > -math.inf else []) + [segment for segment in specialized if segment.stable]

    @cached_property
    def _turns(self) -> np.ndarray:
        return turning_places(self.system.layer)

    def _population(self, rule: int) -> Population:
        return Population(self.is_uniform, rule, self._turns)

    def _curve(self, rule: int) -> tuple[float, list[Segment]]:
        """Return the ln α at which the one specialized curve leaves Q = 0, and its segments."""
        if rule not in self._curves:
            self._curves[rule] = self._one_amplitude_curve() if self.class_count else self._continuum_curve(rule)
        return self._curves[rule]

    def _one_amplitude_curve(self) -> tuple[float, list[Segment]]:
        problem = graph.Graph(self.system, self.classes[0, 0], None)
        start, segments = Curve(problem, graph.at_places, graph.at_alphas, MOMENTS + 1).segments(-70, 0.03, None)
        return start if self.system.quadratic else math.inf, segments

    def _continuum_curve(self, rule: int) -> tuple[float, list[Segment]]:
        if rule == FROM_BELOW and self.system.quadratic == 0:
            return math.inf, []
        curve = Curve(
            graph.Graph(self.system, 0.0, self._population(rule)), graph.at_places, graph.at_alphas, MOMENTS + 1
        )
        start, segments = curve.segments(-120 if self.is_uniform else -36, 0.08, rule)
        if self.is_uniform or not segments[0].stable:
            return start, segments

        # Of Gaussian readouts some are specialized at every α, though at first too few to change a digit.
        def states(log_alphas: np.ndarray) -> np.ndarray:
            before = log_alphas[:, None] < start
            return np.where(before, self.universal_states(log_alphas), segments[0].states(log_alphas))

        return -math.inf, [segments[0]._replace(low=-math.inf, states=states), *segments[1:]]
