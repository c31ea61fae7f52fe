"""One solution of a system."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from ..results import plots, storage
from ..results.base import Storable
from .system import Found, System

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Storable):
    """A stationary point. ``solution[symbol]`` is the value of an unknown or a parameter."""

    model: System
    _found: Found

    def __getitem__(self, symbol: sympy.Symbol | str) -> float:
        return float(self._found.values[self.model.index_of(symbol)])

    @property
    def unknowns(self) -> dict[sympy.Symbol, float]:
        """The unknowns, fit to start another call."""
        return dict(zip(self.model.unknowns, self._found.values.tolist(), strict=False))

    @property
    def potential(self) -> float | None:
        """None for update rules."""
        return None if self.model.potential is None else self.evaluate(self.model.potential)

    @property
    def residual(self) -> float:
        """The largest |update − x|, or the largest slope of the potential."""
        return float(np.abs(self._found.outputs[: self.model.size]).max())

    @property
    def numerical_error(self) -> float:
        """The length of the Newton step that remains."""
        return self._found.error

    @property
    def iterations(self) -> int:
        return self._found.steps

    @property
    def jacobian(self) -> np.ndarray:
        """The derivatives of the updates by the unknowns, or the Hessian of the potential."""
        matrix, system = self._flow_jacobian(), self.model
        if system.potential is None:
            return matrix + np.eye(system.size)
        return np.where(system.maximized, 1.0, -1.0)[:, None] * matrix

    @property
    def stable(self) -> bool:
        """Whether damped iteration returns here, or whether the potential curves as its directions say."""
        return bool(self.model.growth(self._flow_jacobian()) < 0)

    def evaluate(self, expression: sympy.Expr, **more: float) -> float:
        """Return the value of an expression here. `more` gives values to symbols that the equations lack."""
        return self.model.value_of(expression, self._inputs(), more)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the unknowns as bars, and return the axes."""
        ax = plots.axes_or_new(ax)
        ax.bar(self.model.names[: self.model.size], list(self.unknowns.values()), **style)
        return ax

    def variables(self) -> storage.Variables:
        unknowns = {str(one): value for one, value in self.unknowns.items()}
        own = {"residual": self.residual, "potential": self.potential}
        fields = {storage.free_name(name, unknowns): value for name, value in own.items() if value is not None}
        return {name: ((), np.array(value)) for name, value in (fields | unknowns).items()}

    def settings(self) -> dict[str, Any]:
        parameters = {name: self[name] for name in self.model.parameter_names}
        return {"result": "Solution", "seed": None, "model": self.model, "parameters": parameters}

    def _inputs(self) -> list[float]:
        return self._found.values[: len(self.model.inputs)].tolist()

    def _flow_jacobian(self) -> np.ndarray:
        size = self.model.size
        matrix = self.model.program.checked(self._inputs())[size : size + size * size].reshape(size, size)
        if not np.isfinite(matrix).all():
            raise ValueError(f"the equations have no derivative at {self.model.show(self._inputs())}")
        return matrix

    def __repr__(self) -> str:
        return f"<Solution {self.model.show(self._found.values[: self.model.size])}>"
