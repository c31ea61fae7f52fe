"""All branches against one parameter, and the transitions between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from ..results import plots, storage
from ..results.base import Storable
from .arguments import check_range
from .branch import Branch, first_order_shares
from .chart import Chart
from .solution import Solution
from .system import System
from .tracing import BRANCH_POINT, FOLD, INSTABILITY, find_pieces

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EVENTS = ("folds", "branch_points", "instabilities", "crossings")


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

    def plot(self, ax: "Axes | None" = None, expression: sympy.Expr | None = None, **style: Any) -> "Axes":
        """Draw the first unknown, or an expression, with unstable branches dashed. Return the axes."""
        ax, shown = plots.axes_or_new(ax), self.model.unknowns[0] if expression is None else expression
        labeled = set()
        for one in self:
            label, linestyle = ("stable", "-") if one.stable else ("unstable", "--")
            line = plots.styled_part(style, label, color="C0", linestyle=linestyle)
            ax.plot(one.parameter, one.evaluate(shown), **(line | {"label": None} if label in labeled else line))
            labeled.add(label)
        for name, color in zip(_EVENTS, ("C1", "C2", "C4", "C3"), strict=True):
            for i, value in enumerate(getattr(self, name)):
                ax.axvline(value, color=color, linestyle=":", linewidth=1, label=None if i else plots.label_of(name))
        is_logarithmic = any(one._chart.logarithmic for one in self)
        ax.set(xlabel=self.parameter, ylabel=str(shown)[:40], xscale="log" if is_logarithmic else "linear")
        ax.legend(frameon=False)
        return ax

    def variables(self) -> storage.Variables:
        def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.empty(0), *parts])

        sizes, symbols = [len(one.parameter) for one in self], (self.parameter, *self.model.names[: self.model.size])
        own = {
            "branch": np.repeat(np.arange(len(self)), sizes),
            "stable": np.repeat([one.stable for one in self], sizes),
        }
        if self.model.potential is not None:
            own["potential"] = joined(one.evaluate(self.model.potential) for one in self)
        columns = {storage.free_name(name, symbols): column for name, column in own.items()}
        columns |= {name: joined(one[name] for one in self) for name in symbols}
        return {name: ((storage.free_name("point", symbols),), column) for name, column in columns.items()}

    def settings(self) -> dict[str, Any]:
        events = {name: getattr(self, name) for name in ("model", "parameter", "parameters", *_EVENTS)}
        return {"result": "Diagram", "seed": None, **events}

    def __repr__(self) -> str:
        events = (
            f"; {name}: {np.round(getattr(self, name), 6).tolist()}" for name in _EVENTS if len(getattr(self, name))
        )
        return f"<Diagram of {len(self)} branches against {self.parameter}{''.join(events)}>"


def draw_up(
    system: System,
    parameter: Any,
    parameter_range: Any,
    starts: Sequence[Mapping[Any, float]],
    parameters: dict[str, float],
) -> Diagram:
    """Check the arguments of `Equations.branches`, and build its result."""
    name, ends = _check_parameter(system, parameter, parameters), check_range(parameter_range)
    inputs = _check_starts(system, starts, {**parameters, name: ends[0]})
    chart = Chart(system, system.index_of(name), ends, inputs[0])
    branches = [Branch(chart, piece) for piece in find_pieces(chart, inputs)]
    branches.sort(key=lambda one: (round(one._range[0], 8), one._inputs[len(one._inputs) // 2, 0]))

    def where(kind: str) -> np.ndarray:
        return _distinct(
            chart, [share for one in branches for share, end in zip(one._range, one.ends, strict=True) if end == kind]
        )

    others = {
        key: value for key, value in zip(system.parameter_names, inputs[0][system.size :], strict=True) if key != name
    }
    first_order = _distinct(chart, first_order_shares(system, [one for one in branches if one.stable]))
    return Diagram(system, name, others, branches, where(FOLD), where(BRANCH_POINT), where(INSTABILITY), first_order)


def _distinct(chart: Chart, shares: Sequence[float]) -> np.ndarray:
    ordered = np.sort(shares)
    return np.array([chart.parameter(share) for share in ordered[np.diff(ordered, prepend=-1) > 1e-9]])


def _check_parameter(system: System, parameter: Any, parameters: Mapping[str, float]) -> str:
    name = str(parameter)
    if name not in system.parameter_names:
        raise ValueError(f"parameter must be one of {', '.join(system.parameter_names) or 'none'}; got {name}")
    if name in parameters:
        raise ValueError(f"{name} is the parameter that varies, and must not be given a value")
    return name


def _check_starts(system: System, starts: Any, parameters: Mapping[str, float]) -> list[list[float]]:
    if not isinstance(starts, Iterable):
        raise TypeError(f"starts must be a list of dicts, got {type(starts).__name__}")
    inputs = [list(map(float, system.values_from(start, parameters))) for start in starts]
    if not inputs:
        raise ValueError("starts must hold at least one start")
    if any(one[system.size :] != inputs[0][system.size :] for one in inputs):
        raise ValueError("starts must agree on the values of the parameters")
    return inputs
