"""Some expressions, compiled for repeated evaluation."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import sympy

from ...errors import ConvergenceError
from ...validation import check_size
from . import instructions as op
from .graph import Graph, Node
from .machine import evaluate
from .tape import lay_out
from .translation import Translator

MOST_REGISTERS = 200_000
UNRESOLVED = (
    "a Gaussian mean could not be resolved: its integrand must be integrable, have at most 35 jumps, "
    "and stay within the range of floats"
)


class Program(NamedTuple):
    """A tape whose last rows name its outputs. It reads the inputs followed by `constants`."""

    tape: np.ndarray
    constants: list[float]
    registers: int
    outputs: int
    is_nested: bool

    @classmethod
    def of(cls, expressions: Sequence[sympy.Expr], inputs: Sequence[sympy.Symbol]) -> Self:
        translator = Translator.over(inputs)
        return cls.from_nodes(translator.graph, list(map(translator.node, expressions)), len(inputs))

    @classmethod
    def from_nodes(cls, graph: Graph, outputs: Sequence[Node], inputs: int) -> Self:
        rows, places, constants, registers = lay_out(graph, outputs, inputs)
        check_size("the number of operations in the equations and their derivatives", registers, MOST_REGISTERS)
        nodes = Node(op.COPY, tuple(outputs), (), -1).walk()
        is_nested = any(node.operation >= op.MEAN and node.level for node in nodes)
        tape = np.array(rows + [(place, 0, 0, 0, 0) for place in places], dtype=np.int64)
        return cls(tape, constants, registers, len(places), is_nested)

    def checked(self, inputs: Sequence[float]) -> np.ndarray:
        """Return the outputs, or raise if a mean could not be resolved."""
        out, registers = np.empty(self.outputs), np.empty((self.registers, op.LANES))
        if not evaluate(self.tape, np.array([*inputs, *self.constants]), registers, out) and np.isnan(out).any():
            raise ConvergenceError(UNRESOLVED)
        return out
