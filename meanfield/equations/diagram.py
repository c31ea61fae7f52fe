"""All branches against one parameter, and the transitions between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from ..numerics.branches import crossings, root_between
from ..results import plots, storage
from ..results.base import Storable
from ..validation import as_real_array
from .chart import Chart
from .solution import Solution
from .system import System
from .tracing import BRANCH_POINT, FOLD, INSTABILITY, LIMIT, Piece, find_pieces

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LARGEST_LIMIT = 1e100
_EVENTS = ("folds", "branch_points", "instabilities", "crossings")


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
        clear = np.flatnonzero(np.abs(values) > 1e-9 * np.abs(values).max() + 1e-14)
        for end, share, index in zip(self.ends, self._range, (0, len(values) - 1), strict=True):
            if end != LIMIT and len(clear) >= len(values) - 2 and index not in clear:
                yield share
        for i, j in pairwise(clear):
            if (values[i] > 0) != (values[j] > 0):
                size = abs(values[i] - values[j])
                share = root_between(lambda x, size=size: along(x) / size, self._points[i][-1], self._points[j][-1])  # type: ignore[misc]
                if abs(along(share)) <= 1e-3 * size:  # and not a pole
                    yield share

    def __repr__(self) -> str:
        low, high = (f"{value:g} ({end})" for value, end in zip(self.parameter[[0, -1]], self.ends, strict=True))
        return f"<{'stable' if self.stable else 'unstable'} branch from {low} to {high}>"


@dataclass(frozen=True, eq=False, repr=False)
class Diagram(Storable):
    """The branches in a range. The four arrays hold ascending values of the parameter."""

    model: System
    parameter: str
    parameters: dict[str, float]
    """The values of the others."""
    branches: list[Branch]
    folds: np.ndarray
    """Where a branch turns back: the spinodals."""
    branch_points: np.ndarray
    """Where branches meet: the continuous transitions."""
    instabilities: np.ndarray
    """Other changes of stability, such as the onset of an oscillation."""
    crossings: np.ndarray
    """Where the best potential passes between stable branches: the first-order transitions."""

    def __iter__(self) -> Iterator[Branch]:
        return iter(self.branches)

    def __len__(self) -> int:
        return len(self.branches)

    def at(self, parameter: float) -> list[Solution]:
        """Return the solution on each branch that covers a value of the parameter."""
        return [one.at(parameter) for one in self if one.parameter[0] <= parameter <= one.parameter[-1]]

    def zeros(self, expression: sympy.Expr, **more: float) -> np.ndarray:
        """Return the values of the parameter at which an expression passes through 0 on a stable branch."""
        shares = [share for one in self if one.stable for share in one._zeros(expression, more)]
        return _distinct(self.branches[0]._chart, shares) if shares else np.empty(0)

    def plot(self, ax: "Axes | None" = None, expression: sympy.Expr | None = None) -> "Axes":
        """Draw the first unknown, or an expression, with unstable branches dashed. Return the axes."""
        ax, shown = plots.axes_or_new(ax), self.model.unknowns[0] if expression is None else expression
        labels = {True: "stable", False: "unstable"}
        for one in self:
            style = "-" if one.stable else "--"
            ax.plot(one.parameter, one.evaluate(shown), style, color="C0", label=labels.pop(one.stable, None))
        for name, color in zip(_EVENTS, ("C1", "C2", "C4", "C3"), strict=True):
            for i, value in enumerate(getattr(self, name)):
                ax.axvline(value, color=color, linestyle=":", linewidth=1, label=None if i else plots.label_of(name))
        is_logarithmic = any(one._chart.logarithmic for one in self)
        ax.set(xlabel=self.parameter, ylabel=str(shown)[:40], xscale="log" if is_logarithmic else "linear")
        ax.legend(frameon=False)
        return ax

    def variables(self) -> storage.Variables:
        sizes = [len(one.parameter) for one in self]
        columns = {
            "branch": np.repeat(range(len(self)), sizes),
            "stable": np.repeat([one.stable for one in self], sizes),
        }
        if self.model.potential is not None:
            columns["potential"] = np.concatenate([one.evaluate(self.model.potential) for one in self])
        for name in (self.parameter, *self.model.names[: self.model.size]):
            columns[name] = np.concatenate([one[name] for one in self])
        return {name: (("point",), column) for name, column in columns.items()}

    def settings(self) -> dict[str, Any]:
        events = {name: getattr(self, name) for name in ("model", "parameter", "parameters", *_EVENTS)}
        return {"result": "Diagram", "seed": None, **events}

    def __repr__(self) -> str:
        events = (
            f"; {name}: {np.round(getattr(self, name), 6).tolist()}" for name in _EVENTS if len(getattr(self, name))
        )
        return f"<Diagram of {len(self)} branches against {self.parameter}{''.join(events)}>"


def draw_up(
    system: System, parameter: Any, limits: Any, starts: Sequence[Mapping[Any, float]], parameters: dict[str, float]
) -> Diagram:
    """Check the arguments of `Equations.branches`, and build its result."""
    name, ends = str(parameter), as_real_array("limits", limits, (1,)).astype(float)
    if name not in system.parameter_names:
        raise ValueError(f"parameter must be one of {', '.join(system.parameter_names) or 'none'}; got {name}")
    if name in parameters:
        raise ValueError(f"{name} is the parameter that varies, and must not be given a value")
    if len(ends) != 2 or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise ValueError(f"limits must be two increasing finite numbers, got {limits}")
    if any(end and not 1 / LARGEST_LIMIT <= abs(end) <= LARGEST_LIMIT for end in ends):
        raise ValueError(f"limits must be 0 or from {1 / LARGEST_LIMIT:g} to {LARGEST_LIMIT:g} in size, got {limits}")
    if ends[1] - ends[0] <= 1e-12 * np.abs(ends).max():
        raise ValueError(f"limits must differ by more than 1e-12 of their size, got {limits}")
    if not isinstance(starts, Iterable):
        raise TypeError(f"starts must be a list of dicts, got {type(starts).__name__}")
    inputs = [list(map(float, system.values_from(start, {**parameters, name: ends[0]}))) for start in starts]
    if not inputs:
        raise ValueError("starts must hold at least one start")
    if any(one[system.size :] != inputs[0][system.size :] for one in inputs):
        raise ValueError("starts must agree on the values of the parameters")

    chart = Chart(system, system.index_of(name), (float(ends[0]), float(ends[1])), inputs[0])
    branches = [Branch(chart, piece) for piece in find_pieces(chart, inputs)]
    branches.sort(key=lambda one: (round(one._range[0], 8), one._inputs[len(one._inputs) // 2, 0]))

    def where(kind: str) -> np.ndarray:
        return _distinct(
            chart, [share for one in branches for share, end in zip(one._range, one.ends, strict=True) if end == kind]
        )

    others = {
        key: value for key, value in zip(system.parameter_names, inputs[0][system.size :], strict=True) if key != name
    }
    first_order = _distinct(chart, _first_order(system, [one for one in branches if one.stable]))
    return Diagram(system, name, others, branches, where(FOLD), where(BRANCH_POINT), where(INSTABILITY), first_order)


def _distinct(chart: Chart, shares: Sequence[float]) -> np.ndarray:
    ordered = np.sort(shares)
    return np.array([chart.parameter(share) for share in ordered[np.diff(ordered, prepend=-1) > 1e-9]])


def _first_order(system: System, stable: list[Branch]) -> list[float]:
    if system.potential is None or len(stable) < 2:
        return []

    def score(branch: Branch, shares: Any) -> np.ndarray:
        return np.array([branch._along(system.potential, {}, share) for share in shares]) * (
            1 if system.maximized[0] else -1
        )

    def is_twin(one: Branch, other: Branch) -> bool:
        low, high = one._range
        if other._range[0] > low + 1e-4 or other._range[1] < high - 1e-4 or high - low < 1e-3:
            return False
        probes = low + (high - low) * np.array([0.3, 0.8])
        return np.allclose(score(one, probes), score(other, probes), rtol=1e-11, atol=1e-14)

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
