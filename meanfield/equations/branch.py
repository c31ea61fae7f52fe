"""One branch of a diagram, and where the best potential passes between branches."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import sympy

from ..errors import ConvergenceError
from ..numerics.branches import crossings, root_between
from .chart import Chart
from .solution import Solution
from .system import System
from .tracing import LIMIT, Piece


class Branch:
    """Solutions along which the parameter rises and the stability does not change.

    ``branch[symbol]`` is an array along it. `stable` is a flag, and
    `ends` says what lies at its lower and its upper end.
    """

    def __init__(self, chart: Chart, piece: Piece) -> None:
        self._chart, self._piece, self.stable = chart, piece, piece.stable
        self._range = low, high = max(piece.low, 0.0), min(piece.high, 1.0)
        self.ends = piece.ends[0] if piece.low > -1e-9 else LIMIT, piece.ends[1] if piece.high < 1 + 1e-9 else LIMIT
        shares, places = piece.stretch.parameters, piece.stretch.places
        inner = [piece.path.at(place) for place in places[(shares > low + 1e-12) & (shares < high - 1e-12)]]
        self._points = [piece.at(low), *(inner or [piece.at((low + high) / 2)]), piece.at(high)]
        self._inputs = np.array([chart.inputs(point) for point in self._points])
        self._inputs[[0, -1], chart.index] = chart.parameter(low), chart.parameter(high)

    def __getitem__(self, symbol: sympy.Symbol | str) -> np.ndarray:
        return self._inputs[:, self._chart.system.index_of(symbol)].copy()

    @property
    def parameter(self) -> np.ndarray:
        return self._inputs[:, self._chart.index].copy()

    @property
    def potential(self) -> np.ndarray | None:
        """None for update rules."""
        return None if self._chart.system.potential is None else self.evaluate(self._chart.system.potential)

    def evaluate(self, expression: sympy.Expr, **more: float) -> np.ndarray:
        """Return the value of an expression at each point."""
        return np.array([self._chart.system.value_of(expression, row, more) for row in self._inputs])

    def at(self, parameter: float) -> Solution:
        """Return the solution at any value of the parameter on this branch."""
        chart, (low, high) = self._chart, self.parameter[[0, -1]]
        if not low <= parameter <= high:
            raise ValueError(f"parameter must lie on the branch, from {low:.10g} to {high:.10g}; got {parameter}")
        values = chart.inputs(self._piece.at(chart.share(parameter)))
        values[chart.index] = parameter
        return Solution(chart.system, chart.system.as_found(values))

    def _along(self, expression: sympy.Expr, more: Mapping[str, float], share: float) -> float:
        return self._chart.system.value_of(expression, self._chart.inputs(self._piece.at(share)), more)

    def _zeros(self, expression: sympy.Expr, more: Mapping[str, float]) -> Iterator[float]:
        values, along = self.evaluate(expression, **more), partial(self._along, expression, more)
        clear = np.flatnonzero(np.abs(values) > 1e-9 * np.abs(values).max() + self._rounding(expression, more, values))
        for end, share, index in zip(self.ends, self._range, (0, len(values) - 1), strict=True):
            if end != LIMIT and len(clear) >= len(values) - 2 and index not in clear:
                yield share
        for i, j in pairwise(clear):
            if (values[i] > 0) != (values[j] > 0):
                size = abs(values[i] - values[j])
                share = root_between(lambda x, size=size: along(x) / size, self._points[i][-1], self._points[j][-1])  # type: ignore[misc]
                if abs(along(share)) <= 1e-3 * size:  # and not a pole
                    yield share

    def _rounding(self, expression: sympy.Expr, more: Mapping[str, float], values: np.ndarray) -> float:
        """Return the size below which an expression counts as 0. Its change off the branch shows a tiny unit."""
        middle, size, changes = len(values) // 2, self._chart.system.size, []
        for side in (-0.1, 0.1) if np.abs(values).max() < 1e-5 else ():
            inputs = self._inputs[middle].copy()
            inputs[:size] += side * self._chart.scales
            with suppress(ValueError, ConvergenceError):  # outside the domain
                changes.append(abs(self._chart.system.value_of(expression, inputs.tolist(), more) - values[middle]))
        return 1e-14 * min(1e3 * max(changes, default=1.0), 1.0)

    def __repr__(self) -> str:
        low, high = (f"{value:g} ({end})" for value, end in zip(self.parameter[[0, -1]], self.ends, strict=True))
        return f"<{'stable' if self.stable else 'unstable'} branch from {low} to {high}>"


def first_order_shares(system: System, stable: list[Branch]) -> list[float]:
    """Return the shares of the range at which the equilibrium jumps."""
    if system.potential is None or len(stable) < 2:
        return []
    sign = 1 if system.maximized[0] else -1

    def score(branch: Branch, shares: Any) -> np.ndarray:
        return sign * np.array([branch._along(system.potential, {}, share) for share in shares])

    rounding = 1e-14 * min(1e3 * max(np.abs(score(one, one._range)).max() for one in stable), 1.0)

    def is_twin(one: Branch, other: Branch) -> bool:
        low, high = one._range
        if other._range[0] > low + 1e-4 or other._range[1] < high - 1e-4 or high - low < 1e-3:
            return False
        probes = low + (high - low) * np.array([0.3, 0.8])
        return np.allclose(score(one, probes), score(other, probes), rtol=1e-11, atol=rounding)

    # Branches related by a symmetry have the same potential, and rounding alone would make them cross.
    rivals: list[Branch] = []
    for one in sorted(stable, key=lambda one: one._range[0] - one._range[1]):
        if not any(is_twin(one, other) for other in rivals):
            rivals.append(one)
    return [
        share
        for share, i, j in crossings([one._range for one in rivals], [partial(score, one) for one in rivals])
        if np.abs(rivals[i]._piece.at(share) - rivals[j]._piece.at(share)).max() > 1e-4
    ]
