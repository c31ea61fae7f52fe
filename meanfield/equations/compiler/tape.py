"""Laying a graph out as a tape. Means over the same variable share one pass, and invariant parts are hoisted out.

A group of means is two header rows, a row per import, watch and output, and then its own instructions::

    operation, imports, watches, outputs, shape
    variable, variance, length of the instructions that the watches need, length of all, 0
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from . import instructions as op
from .graph import CONSTANT, INPUT, Graph, Node, Watch

Row = tuple[int, int, int, int, int]
STATUS = 0
"""The register whose first lane is set if a mean could not be resolved."""
# Bits of a group's shape.
CURVED, ROUGH, UNBOUNDED, CENTERED = 1, 2, 4, 8
_ENTIRE = (op.ADD, op.SUBTRACT, op.MULTIPLY, op.MAXIMUM, op.COPY, op.EXP)
_CENTERED = (op.TANH, op.SECH_SQUARED, op.LOG_COSH, op.ERF, op.ERFC, op.LOG_ERFC, op.LOG_ERFC_SLOPE)


def lay_out(graph: Graph, outputs: Sequence[Node], inputs: int) -> tuple[list[Row], list[int], list[float], int]:
    """Return the tape, the registers of the outputs, the constants that follow the inputs, and the register count."""
    counter = itertools.count(STATUS + 1)
    top = _Block(graph, counter, 0, outputs)
    places = [top.need(node) for node in outputs]
    constants = [node for node in top.imports if node.operation == CONSTANT]
    index = {node: inputs + i for i, node in enumerate(constants)}
    loads = [(op.LOAD, top.registers[node], index.get(node, node.detail[0]), 0, 0) for node in top.imports]
    return loads + top.rows, places, [node.detail[0] for node in constants], next(counter)


class _Block:
    """The instructions for the top level, or for the integrands of one group."""

    def __init__(self, graph: Graph, counter: Iterator[int], level: int, outputs: Sequence[Node]) -> None:
        self.graph, self.counter, self.level = graph, counter, level
        self.rows: list[Row] = []
        self.imports: list[Node] = []
        self.registers = {graph.variable(level): next(counter)} if level else {}
        below = Node(op.COPY, tuple(outputs), (), -1).walk(1 << (level - 1) if level else -1)
        self.means = [node for node in below if node.operation >= op.MEAN and node.level == level]
        self.stages: dict[Node, int] = {}

    def need(self, node: Node) -> int:
        """Return the register of a node, after adding whatever computes it."""
        if node in self.registers:
            return self.registers[node]
        if node.level < self.level or node.operation in (CONSTANT, INPUT):
            self.imports.append(node)
            self.registers[node] = next(self.counter)
        elif node.operation >= op.MEAN:
            self._add_group([mean for mean in self.means if self._group_of(mean) == self._group_of(node)])
        else:
            first, second, third = ([self.need(child) for child in node.children] * 3)[:3]
            self.registers[node] = next(self.counter)
            self.rows.append((node.operation, self.registers[node], first, second, third))
        return self.registers[node]

    def _stage(self, node: Node) -> int:
        """Count the means of this block that must be taken one after another to reach a node."""
        if node not in self.stages:
            is_own = node.operation >= op.MEAN and node.level == self.level
            self.stages[node] = is_own + max(map(self._stage, node.children), default=0)
        return self.stages[node]

    def _group_of(self, mean: Node) -> tuple:
        u = mean.children[2] if mean.operation == op.AT_ROOTS else None
        return mean.detail[0], mean.children[0], u, self._stage(mean)

    def _add_group(self, means: list[Node]) -> None:
        graph, level = self.graph, means[0].detail[0]
        y = graph.variable(level)
        watches = list(dict.fromkeys(watch for mean in means for watch in graph.watches(mean)))
        curved = [watch for watch in watches if graph.degree(watch.node, y) > 1]
        watches += dict.fromkeys(Watch(op.TURNING, graph.derivative(watch.node, y)) for watch in curved)
        kinds = {watch.kind for watch in watches}
        shape = (
            CURVED * bool(curved) + ROUGH * bool(kinds & {op.KINK, op.SINGULAR}) + UNBOUNDED * (op.SINGULAR in kinds)
        )

        integrands = [mean.children[1] for mean in means]
        shape += CENTERED * (not shape and all(_is_centered(one, y) for one in integrands))
        inner = _Block(graph, self.counter, level, [*(watch.node for watch in watches), *integrands])
        watched = [(watch.kind, inner.need(watch.node), 0, 0, 0) for watch in watches]
        watch_length, sources = len(inner.rows), [inner.need(integrand) for integrand in integrands]
        imports = [(self.need(node), inner.registers[node], 0, 0, 0) for node in inner.imports]
        variance = self.need(means[0].children[0])
        self.registers |= {mean: next(self.counter) for mean in means}
        self.rows += [
            (means[0].operation, len(imports), len(watched), len(means), shape),
            (inner.registers[y], variance, watch_length, len(inner.rows), 0),
            *imports,
            *watched,
            *(
                (source, self.registers[mean], *inner.cancellation(mean.children[1]))
                for source, mean in zip(sources, means, strict=True)
            ),
            *inner.rows,
        ]

    def cancellation(self, integrand: Node) -> tuple[int, int, int]:
        """Describe how an integrand, like 1 − tanh, may be rounding noise where it is small.

        Returns whether it holds any such sum, and the registers of one that is a factor of it and of its first term.
        """
        y = self.graph.variable(self.level)

        def may_cancel(node: Node) -> bool:
            if node.operation == op.SUBTRACT and node.children[1].operation == op.COPY:
                return False  # taking a frozen scale off an exponent loses nothing
            is_sum = node.operation in (op.ADD, op.SUBTRACT)
            return is_sum and self.graph.degree(node, y) == math.inf and not _is_positive(node)

        factors = [integrand]
        for factor in factors:
            if may_cancel(factor):
                return 1, self.registers[factor], self.registers[factor.children[0]]
            if factor.level == self.level and factor.operation in (op.MULTIPLY, op.DIVIDE):
                factors += dict.fromkeys(factor.children if factor.operation == op.MULTIPLY else factor.children[:1])
        # The logarithm of a number near 1 is such noise too.
        return int(any(may_cancel(node) or node.operation == op.LOG for node in integrand.walk(y.depends))), 0, 0


def _is_centered(integrand: Node, y: Node) -> bool:
    """Return whether an integrand can be steep only where a watch vanishes. 1/(1 + 1000 exp y) is steep elsewhere."""
    return all(
        node is y
        or node.operation in (*_ENTIRE, *_CENTERED)
        or (node.operation == op.MEAN and len(Graph.watches(node)) == 1)  # two inner ones may meet anywhere
        or (node.operation == op.DIVIDE and not node.children[1].depends & y.depends)
        for node in integrand.walk(y.depends)
    )


def _is_positive(node: Node) -> bool:
    """Return whether a node is plainly positive, as 1 + exp y is."""
    if node.operation in (op.ADD, op.MULTIPLY):
        return all(map(_is_positive, node.children))
    return node.operation == op.EXP or (node.operation == CONSTANT and node.detail[0] > 0)
