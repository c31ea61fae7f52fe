"""A system of equations with its compiled programs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..errors import ConvergenceError
from ..numerics.jit import uncompiled
from ..validation import check_size
from .arguments import inequalities_in, numbers_for
from .compiler.program import Program
from .compiler.translation import Translator
from .means import as_expression
from .settling import BAD_START, FULL_EFFORT, SOLVED, settle, settle_stepwise

MOST_UNKNOWNS = 50
_PLAIN_UPDATES = 50
_PLAIN_NUMBERS = {float, int, np.float64}


class Found(NamedTuple):
    """Where a search ended."""

    outcome: int
    steps: int
    error: float
    values: np.ndarray
    outputs: np.ndarray


class System:
    """Update rules or a potential, with a domain. The inputs are the unknowns, then the parameters."""

    def __init__(
        self, rules: dict[sympy.Symbol, sympy.Expr], potential: sympy.Expr | None, maximized: Sequence[bool], where: Any
    ) -> None:
        check_size("the number of unknowns", len(rules), MOST_UNKNOWNS)
        self.rules, self.potential, self.maximized = rules, potential, list(maximized)
        self.unknowns, self.size = list(rules), len(rules)
        self.where = inequalities_in(where)
        parts = [*rules.values(), *self.where, *([] if potential is None else [potential])]
        self.parameters = sorted(set().union(*(part.free_symbols for part in parts)) - set(rules), key=str)
        self.inputs = self.unknowns + self.parameters
        self.names = [symbol.name for symbol in self.inputs]
        self.parameter_names = self.names[self.size :]
        for name in self.names:
            if self.names.count(name) > 1:
                raise ValueError(f"two different symbols are named {name}; they may have different assumptions")
        # SymPy has already simplified with a symbol's declared sign, so the equations hold on that side only.
        self.margins = [(one.gts - one.lts, one.rel_op in ("<", ">"), str(one)) for one in self.where]
        self.margins += [(one, False, f"{one} >= 0, as declared") for one in self.inputs if one.is_nonnegative]
        self.margins += [(-one, False, f"{one} <= 0, as declared") for one in self.inputs if one.is_nonpositive]
        self._programs: dict[Any, Program] = {}
        self.program = self.linearization(None)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what was compiled on demand, so that using the equations does not change a cache's key."""
        return vars(self) | {"_programs": {}}

    def linearization(self, parameter: int | None) -> Program:
        """Return the program for the residuals, their derivatives by the unknowns and by one input, and the margins."""
        if parameter not in self._programs:
            translator = Translator.over(self.inputs)
            graph, unknowns = translator.graph, [translator.symbols[one] for one in self.unknowns]
            if self.potential is None:
                residuals = [translator.node(update - one) for one, update in self.rules.items()]
            else:
                slopes = (graph.derivative(translator.node(self.potential), one) for one in unknowns)
                residuals = [
                    graph.multiply(1 if up else -1, one) for one, up in zip(slopes, self.maximized, strict=True)
                ]
            columns = unknowns if parameter is None else [*unknowns, graph.input(parameter)]
            jacobian = [graph.derivative(residual, column) for residual in residuals for column in columns]
            # Branches may run along the edge of the domain.
            gaps = [(1e-300 if strict else 0.0) if parameter is None else -1e-12 for _, strict, _ in self.margins]
            margins = [
                graph.subtract(translator.node(one[0]), gap) for one, gap in zip(self.margins, gaps, strict=True)
            ]
            self._programs[parameter] = Program.from_nodes(graph, residuals + jacobian + margins, len(self.inputs))
        return self._programs[parameter]

    def values_from(self, start: Mapping[Any, float], parameters: Mapping[str, float]) -> list[float]:
        """Return the inputs, or raise naming what is missing, surplus or not a finite number."""
        try:
            values = [start[one] for one in self.unknowns] + [parameters[name] for name in self.parameter_names]
            plain = _PLAIN_NUMBERS.issuperset(map(type, values))
            if plain and len(start) + len(parameters) == len(values) and math.isfinite(math.fsum(values)):
                return values
        except (KeyError, IndexError, TypeError, ValueError, OverflowError):
            pass
        if not isinstance(start, Mapping):
            raise TypeError(f"start must be a dict from the unknowns to numbers, got {type(start).__name__}")
        given = {str(key): value for key, value in start.items()}
        if twice := [name for name in parameters if name in given or name in self.names[: self.size]]:
            raise ValueError(f"{twice[0]} must be given once, and in start if it is an unknown")
        return numbers_for(self.names, given | dict(parameters))

    def search(self, values: Sequence[float], follow_flow: bool, effort: int = FULL_EFFORT) -> Found:
        program = self.program
        inputs, outputs = np.array([*values, *program.constants], dtype=float), np.empty(program.outputs)
        arguments = program.tape, program.registers, inputs, self.size, outputs, follow_flow, effort
        if not program.is_nested:
            return Found(*settle(*arguments), inputs, outputs)
        with np.errstate(all="ignore"):  # nested means are slow, and Python between them lets Ctrl-C through
            outcome, steps, error = uncompiled(settle_stepwise)(*arguments)
        return Found(outcome, steps, float(error), inputs, outputs)

    def solve(self, values: Sequence[float]) -> Found:
        """Follow the flow, and failing that Newton's method, which also finds repellers, and then plain iteration."""
        found = self.search(values, True)
        if found.outcome == SOLVED:
            return found
        if found.outcome == BAD_START:
            self.explain_start(values)
        if (second := self.search(values, False)).outcome == SOLVED:
            return second
        # The flow can stray by many decades in a transient that whole updates skip.
        if self.potential is None and (third := self.search(self._iterated(values), True)).outcome == SOLVED:
            return third
        raise ConvergenceError(
            f"no solution was reached from {self.show(values)}: the last residual was "
            f"{np.abs(found.outputs[: self.size]).max():.3g}, at {self.show(found.values[: self.size])}. "
            "There may be none in the domain; otherwise try another start"
        )

    def _iterated(self, values: Sequence[float]) -> list[float]:
        """Return the inputs after some plain updates, which stop short of leaving the domain."""
        size, trial, last = self.size, np.array(values, dtype=float), list(values)
        with suppress(ConvergenceError), np.errstate(all="ignore"):
            for _ in range(_PLAIN_UPDATES):
                outputs = self.program.checked(inputs := trial.tolist())
                if not (np.isfinite([*inputs, *outputs[:size]]).all() and (outputs[size + size * size :] >= 0).all()):
                    break
                last = inputs
                trial[:size] += outputs[:size]
        return last

    def as_found(self, values: Sequence[float]) -> Found:
        """Describe inputs that solve the equations already."""
        outputs, size = self.program.checked(values), self.size
        jacobian = np.nan_to_num(outputs[size : size + size * size]).reshape(size, size)
        error = float(np.abs(np.linalg.lstsq(jacobian, np.nan_to_num(outputs[:size]))[0]).max())
        return Found(SOLVED, 0, error, np.array(values), outputs)

    def explain_start(self, values: Sequence[float]) -> None:
        """Raise for inputs at which the equations cannot be evaluated."""
        margins = self.evaluate([one[0] for one in self.margins], values) if self.margins else np.empty(0)
        for (_, strict, text), margin in zip(self.margins, margins, strict=True):
            if not (margin > 0 if strict else margin >= 0):
                raise ValueError(f"start and parameters must satisfy {text}, got {self.show(values)}")
        residual = np.abs(self.program.checked(values)[: self.size]).max()
        raise ConvergenceError(
            f"the equations are undefined at the start, {self.show(values)}: the residual is {residual}"
        )

    def evaluate(
        self, expressions: Sequence[sympy.Expr], values: Sequence[float], more: Sequence[sympy.Symbol] = ()
    ) -> np.ndarray:
        key = (*expressions, None, *more)
        if key not in self._programs:
            self._programs[key] = Program.of(expressions, [*self.inputs, *more])
        return self._programs[key].checked(values)

    def value_of(self, expression: Any, values: Sequence[float], extra: Mapping[str, float]) -> float:
        """Evaluate the user's expression, whose own symbols have their values in `extra`."""
        expression = as_expression("expression", expression)
        more = sorted(expression.free_symbols.difference(self.inputs), key=str)
        value = self.evaluate([expression], [*values, *numbers_for([one.name for one in more], extra)], more)[0]
        if math.isnan(value):
            raise ValueError(f"{expression} is undefined at {self.show(values)}")
        return float(value)

    def growth(self, jacobians: np.ndarray) -> np.ndarray:
        """Return a number that is negative where a solution is stable, for Jacobians along the last two axes."""
        if self.potential is None:
            return np.linalg.eigvals(jacobians).real.max(axis=-1)
        # Optimizing over one kind of unknown, and then over the other, must work in at least one of the two orders.
        up = np.array(self.maximized)
        hessians = np.where(up, 1.0, -1.0)[:, None] * jacobians
        growth = (np.where(np.arange(self.size) < up.sum(), 1, -1) * np.linalg.eigvalsh(hessians)).max(axis=-1)
        if up.all() or not up.any():
            return growth
        alone = [np.linalg.eigvalsh(jacobians[..., kind, :][..., kind]).max(axis=-1) for kind in (up, ~up)]
        return np.maximum(growth, np.minimum(*alone) - 1e-13 * np.abs(hessians).max(axis=(-1, -2)))

    def index_of(self, symbol: sympy.Symbol | str) -> int:
        if str(symbol) not in self.names:
            raise KeyError(f"{symbol} is not in the equations, whose symbols are {', '.join(self.names)}")
        return self.names.index(str(symbol))

    def show(self, values: Iterable[float]) -> str:
        return ", ".join(f"{name} = {float(value):.10g}" for name, value in zip(self.names, values, strict=False))

    def describe(self) -> dict[str, Any]:
        """Return the equations as text, for saved results."""
        if self.potential is None:
            return {
                "updates": {str(one): str(update) for one, update in self.rules.items()},
                "where": list(map(str, self.where)),
            }
        directions = {str(one): "max" if up else "min" for one, up in zip(self.unknowns, self.maximized, strict=True)}
        return {"potential": str(self.potential), "directions": directions, "where": list(map(str, self.where))}
