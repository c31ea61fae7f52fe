"""The theory of two hidden layers with a linear part: its starts, its branches and its overlaps.

A state holds the error, the cost, θ/γ₁, and then the array of rows, padded with rows of no mass for a continuum.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from ...hciz.table import product_table
from ...models.activation import Activation
from ...numerics.chebyshev import stack_tables
from ...numerics.tracking import track
from ...validation import check_size
from ..jumps import FROM_ABOVE, MAXWELL, SAMPLED_TURNS, Population
from ..model import MLP
from ..readout_means import MOST_NODES
from ..segments import FOLD, Segment
from ..theory import Balance, Theory
from ..units import Layer
from . import atomic_rows
from .alternation import alternate
from .atomic_rows import Rows, settle
from .neurons import (
    ALL_IDLE,
    ALL_KNOWN,
    BETA,
    HELD,
    ROW_MASS,
    FirstFields,
    Pair,
    first_nodes,
)
from .profiles import atomic_profile, continuous_profile, first_profile, overlap_fields

MOST_AMPLITUDES = 8
_ERROR, _COST, _DRIVE, _ROWS = range(4)


class TwoLayers(Theory):
    effective_readouts: np.ndarray
    branches = (*Theory.branches, "first_layer", "product")

    def __init__(self, net: MLP, layers: list[Activation], variance: float) -> None:
        super().__init__(net)
        check_size(
            "the number of readout amplitudes of two layers with a linear part", self.class_count, MOST_AMPLITUDES
        )
        first_width, second_width = net.width_ratios
        if not self.class_count and net.weights == "rademacher" and first_width > 1.5:
            raise ValueError(
                "continuous readouts with ±1 weights need a first width of at most 1.5: beyond it the equations of "
                "one second-layer neuron can have several solutions, which are not searched"
            )
        self.set_scale(variance * self.law.mean_square, variance * self.law.mean_square)
        linear = [one.expansion.coefficients[1] ** 2 for one in layers]
        totals = [share + one.expansion.nonlinear_variance for share, one in zip(linear, layers, strict=True)]
        parts = [
            Layer(self.prior, one.covariance, one.expansion.nonlinear_variance / total, 1.0, 0.0)
            for one, total in zip(layers, totals, strict=True)
        ]
        self.pair = Pair(parts[0], parts[1], first_width, second_width, linear[0] / totals[0], linear[1] / totals[1])
        self.universal_error = self.pair.second_linear * parts[0].nonlinear_variance + parts[1].nonlinear_variance
        self.universal_is_exact = self.universal_error == 0
        self.effective_readouts = np.linspace(0, 4, 81)
        if self.class_count:
            self.tables = stack_tables([product_table(second_width * mass, first_width) for mass in self.classes[1]])

    def status(self, is_universal: bool) -> str:
        if self.universal_is_exact:
            return "exact"
        return "approximate" if self.pair.first_linear and self.pair.second.nonlinear_variance else "conjectured exact"

    def universal_states(self, alphas: np.ndarray) -> np.ndarray:
        rows = np.zeros((3, self.class_count or 1))
        rows[ROW_MASS] = self.classes[1] if self.class_count else 1.0
        return np.tile(self._state(self.universal_error, 0.0, 0.0, rows), (len(alphas), 1))

    def states_with(self, log_fields: np.ndarray, classes: np.ndarray) -> np.ndarray:
        raise ValueError(
            "potential does not cover two layers with a linear part, whose overlaps are functions of (v, u)"
        )

    def select(self, alphas: np.ndarray, branch: str) -> tuple[np.ndarray, int | None]:
        if branch == "uninformed" or self.universal_is_exact:
            return self.universal_states(alphas), None
        count = self.class_count or 1
        rule = {"maximizer": MAXWELL, "product": HELD}.get(branch, FROM_ABOVE)
        starts = {
            "informed": [(True, count)],
            "first_layer": [(True, 0)],
            "product": [(False, count)],
            "maximizer": self._all_starts(),
        }[branch]
        found = (
            self._alternate(alphas, rule, starts)
            if not self.class_count
            else np.array([self._solve_from(alphas, rule, *start) for start in starts])
        )
        best = np.argmax([self.ranking(alphas, states) for states in found], axis=0)
        return found[best, np.arange(len(alphas))], rule

    def segments(self, low: float, high: float, stable_only: bool) -> list[Segment]:
        if self.universal_is_exact:
            return [self.universal_segment(low, high)]
        if not self.class_count:
            raise ValueError(
                "readouts must be atomic to trace the branches of two layers with a linear part; use solve"
            )
        problem = self._rows(MAXWELL)

        def seeds(log_alpha: float) -> list[np.ndarray]:
            return [self._start(problem, math.exp(log_alpha), *start) for start in self._all_starts()]

        def states(fields_at: Any, log_alphas: np.ndarray) -> np.ndarray:
            found = [self._atomic_state(problem, fields_at(value)) for value in log_alphas]
            return np.array(found).reshape(len(log_alphas), _ROWS + 3 * self.class_count)

        tracks = track(lambda log_alpha, start: settle(problem, math.exp(log_alpha), start), seeds, low, high)
        found = [
            Segment(
                one.low,
                one.high,
                True,
                (FOLD if one.low > low else None, FOLD if one.high < high else None),
                partial(states, one.at),
                MAXWELL,
            )
            for one in tracks
        ]
        # With every overlap at 0 the iteration stays there, but a Maxwell jump always does better.
        return found if stable_only else [self.universal_segment(low, high), *found]

    def balance(self, alphas: np.ndarray, states: np.ndarray) -> Balance:
        return Balance(states[:, _ERROR].copy(), states[:, _COST] / alphas)

    def overlaps(self, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
        described = [self._describe(state, rule) for state in states]
        fields = {name: np.array([one[name] for one in described]) for name in described[0]}
        everywhere = (fields["first_threshold"] == 0) & (fields["Q"][:, -self.class_count :] > 0).all(axis=1)
        anywhere = np.isfinite(fields["first_threshold"]) | np.isfinite(fields["threshold"])
        return fields | {"phase": self.phases(everywhere & (self.class_count > 0), anywhere)}

    def _all_starts(self) -> list[tuple[bool, int]]:
        """Return whether the first layer starts known, and how many of the largest amplitudes do."""
        counts = range(1, (self.class_count or 1) + 1)
        return [(False, 0), *((known, count) for count in counts for known in (True, False))]

    def _rows(self, rule: int) -> Rows:
        return Rows(self.pair, self.channel, self.tables, self.classes, rule)

    def _second_population(self, rule: int) -> Population:
        """While the first layer is held, the rows jump as they do from above."""
        return Population(self.is_uniform, FROM_ABOVE if rule == HELD else rule, SAMPLED_TURNS)

    def _state(self, error: float, cost: float, drive: float, rows: np.ndarray) -> np.ndarray:
        padded = np.zeros((3, self.class_count or MOST_NODES))
        padded[:, : rows.shape[1]] = rows
        return np.concatenate([(error, cost, drive), padded.ravel()])

    def _alternate(self, alphas: np.ndarray, rule: int, starts: list[tuple[bool, int]]) -> np.ndarray:
        """Return the states of continuous readouts, indexed [start, α]."""
        states = []
        for alpha in alphas:
            reached: list[Any] = []
            for first_known, count in starts:
                rows = self._second_population(rule) if count or rule == MAXWELL else None
                end = alternate(self.pair, self.channel, alpha, rule, rows, first_known, count > 0, reached)
                states.append(self._state(*end))
        return np.array(states).reshape(len(alphas), len(starts), -1).swapaxes(0, 1)

    def _solve_from(self, alphas: np.ndarray, rule: int, first_known: bool, count: int) -> np.ndarray:
        problem, states = self._rows(rule), np.empty((len(alphas), _ROWS + 3 * self.class_count))
        # The highest solution lies below that of any larger α, which is therefore as good a start as Q = 1.
        is_highest, fields = first_known and count == self.class_count, None
        memory: dict[str, np.ndarray] = {}
        for i in np.argsort(-alphas):
            if fields is not None and is_highest:
                fields = settle(problem, alphas[i], fields, memory)
            else:
                fields = settle(problem, alphas[i], self._start(problem, alphas[i], first_known, count))
            states[i] = self._atomic_state(problem, fields)
        return states

    def _start(self, problem: Rows, alpha: float, first_known: bool, count: int) -> np.ndarray:
        """Return the fields that overlaps of 0 or 1 create."""
        rows, fields = np.zeros((3, self.class_count)), np.empty(1 + 2 * self.class_count)
        rows[:ROW_MASS, self.class_count - count :], rows[ROW_MASS] = 1e50, self.classes[1]
        nodes = ALL_KNOWN if first_known else ALL_IDLE
        atomic_rows.iterate_once(problem, alpha, rows, nodes, fields, np.empty((2, 0)))
        return fields

    def _atomic_state(self, problem: Rows, fields: np.ndarray) -> np.ndarray:
        drive, rows = math.exp(fields[0]), atomic_rows.rows_from(problem, fields)
        nodes = first_nodes(FirstFields(self.pair, drive, rows), problem.first_rule)
        overlaps = np.empty((2, self.class_count))
        return self._state(*atomic_rows.iterate_once(problem, 1.0, rows, nodes, fields.copy(), overlaps), drive, rows)

    def _describe(self, state: np.ndarray, rule: int | None) -> dict[str, Any]:
        """Return the overlaps of one state, on the grids of u and v."""
        rows = state[_ROWS:].reshape(3, -1)
        felt = FirstFields(self.pair, state[_DRIVE], rows.compress(rows[ROW_MASS] > 0, axis=1))
        first = first_profile(felt, HELD if rule is None else rule, self.effective_readouts)
        if self.class_count:
            return overlap_fields(felt, first, atomic_profile(self._rows(MAXWELL), felt, first, self.amplitudes))
        population = self._second_population(rule) if rule is not None and felt.rows[BETA].any() else None
        return overlap_fields(felt, first, continuous_profile(population, felt, first, self.amplitudes))
