"""Expressions as a graph in which equal parts are one node, with exact derivatives through Gaussian means.

A mean is over y ~ N(0, variance). Differentiating it by its variance gives half the mean of the second derivative,
so nothing is singular where the variance vanishes. Jumps of its integrand give sums over their places.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

from . import instructions as op

CONSTANT, INPUT, VARIABLE = -1, -2, -3
DEEPEST = 3
_FOLDED: dict[int, Callable[[float, float], float]] = {
    op.ADD: operator.add,
    op.SUBTRACT: operator.sub,
    op.MULTIPLY: operator.mul,
    op.MAXIMUM: max,
}


class Node:
    """An operation on other nodes. `depends` has a bit for each Gaussian variable, then for each input.

    A MEAN has the children (variance, integrand, *watched), and `detail` = (level, the kind of each watched node).
    AT_ROOTS has (variance, summand, u): the sum over the y at which u = 0.
    """

    __slots__ = ("children", "depends", "detail", "operation")

    def __init__(self, operation: int, children: tuple["Node", ...], detail: tuple, depends: int) -> None:
        self.operation, self.children, self.detail, self.depends = operation, children, detail, depends

    @property
    def level(self) -> int:
        """The innermost Gaussian variable on which it depends, counted from 1; 0 for none."""
        return (self.depends & (2**DEEPEST - 1)).bit_length()

    def is_constant(self, value: float) -> bool:
        return self.operation == CONSTANT and self.detail[0] == value

    def walk(self, bits: int = -1) -> Iterator["Node"]:
        """Yield each node below and including this one that depends on any of `bits`; for −1, all."""
        seen, stack = {self}, [self]
        while stack:
            if bits == -1 or stack[-1].depends & bits:
                yield (node := stack.pop())
                fresh = [child for child in dict.fromkeys(node.children) if child not in seen]
                seen.update(fresh)
                stack += fresh
            else:
                stack.pop()


class Watch(NamedTuple):
    kind: int
    node: Node


class Graph:
    """Builds nodes, with the simplifications that keep derivatives small."""

    def __init__(self) -> None:
        self._nodes: dict[tuple, Node] = {}
        self._derivatives: dict[tuple[Node, Node], Node] = {}
        self._degrees: dict[tuple[Node, Node], float] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def _node(self, operation: int, children: tuple[Node, ...], detail: tuple = (), depends: int = 0) -> Node:
        key = operation, children, detail
        if key not in self._nodes:
            depends = reduce(operator.or_, (child.depends for child in children), depends)
            bound = 1 << (detail[0] - 1) if operation >= op.MEAN else 0
            self._nodes[key] = Node(operation, children, detail, depends & ~bound)
        return self._nodes[key]

    def constant(self, value: float) -> Node:
        return self._node(CONSTANT, (), (float(value),))

    def input(self, index: int) -> Node:
        return self._node(INPUT, (), (index,), 1 << (DEEPEST + index))

    def variable(self, level: int) -> Node:
        return self._node(VARIABLE, (), (level,), 1 << (level - 1))

    def apply(self, operation: int, *operands: Node | float) -> Node:
        children = tuple(one if isinstance(one, Node) else self.constant(one) for one in operands)
        first, last = children[0], children[-1]
        if operation in _FOLDED and first.operation == last.operation == CONSTANT:
            return self.constant(_FOLDED[operation](first.detail[0], last.detail[0]))
        if operation in (op.ADD, op.SUBTRACT) and last.is_constant(0):
            return first
        if operation in (op.MULTIPLY, op.DIVIDE, op.POWER) and last.is_constant(1):
            return first
        if (operation == op.ADD and first.is_constant(0)) or (operation == op.MULTIPLY and first.is_constant(1)):
            return last
        if operation in (op.MULTIPLY, op.DIVIDE, op.COPY, op.SQRT) and first.is_constant(0):
            return first
        if (operation == op.MULTIPLY and last.is_constant(0)) or (operation == op.SUBTRACT and first is last):
            return self.zero
        if operation == op.LOG and first.is_constant(1):
            return self.zero
        if (operation == op.EXP and first.is_constant(0)) or (operation == op.POWER and first.is_constant(1)):
            return self.one
        if operation == op.SELECT and (first.operation == CONSTANT or children[1] is last):
            return last if first.is_constant(0) else children[1]
        return self._node(operation, children)

    def add(self, *terms: Node | float) -> Node:
        return reduce(lambda total, term: self.apply(op.ADD, total, term), terms, self.zero)

    def multiply(self, *factors: Node | float) -> Node:
        return reduce(lambda product, factor: self.apply(op.MULTIPLY, product, factor), factors, self.one)

    def subtract(self, first: Node | float, second: Node | float) -> Node:
        return self.apply(op.SUBTRACT, first, second)

    def divide(self, first: Node | float, second: Node | float) -> Node:
        return self.apply(op.DIVIDE, first, second)

    def frozen(self, node: Node) -> Node:
        """Return a value that derivatives treat as constant: a scale that cancels from the whole expression."""
        return self.apply(op.COPY, node)

    def mean(self, level: int, variance: Node, integrand: Node, watches: list[Watch]) -> Node:
        if integrand.level < level:
            return integrand
        detail = (level, *(watch.kind for watch in watches))
        return self._node(op.MEAN, (variance, integrand, *(watch.node for watch in watches)), detail)

    def at_roots(self, level: int, variance: Node, summand: Node, u: Node) -> Node:
        return summand if summand.is_constant(0) else self._node(op.AT_ROOTS, (variance, summand, u), (level, op.KINK))

    @staticmethod
    def watches(node: Node) -> list[Watch]:
        return list(map(Watch, node.detail[1:], node.children[2:]))

    def substitute(self, node: Node, replacements: dict[Node, Node], variable: Node) -> Node:
        """Replace nodes that depend on `variable`. `replacements` also serves as the memo."""
        if node not in replacements and node.depends & variable.depends:
            children = tuple(self.substitute(child, replacements, variable) for child in node.children)
            if node.operation >= op.MEAN or not children:
                replacements[node] = self._node(node.operation, children, node.detail)
            else:
                replacements[node] = self.apply(node.operation, *children)
        return replacements.get(node, node)

    def degree(self, node: Node, variable: Node) -> float:
        """Return the degree as a polynomial in a variable, or inf."""
        if not node.depends & variable.depends or node is variable:
            return float(node is variable)
        if (node, variable) not in self._degrees:
            parts = [self.degree(child, variable) for child in node.children]
            is_product = node.operation == op.MULTIPLY or (node.operation == op.DIVIDE and parts[1] == 0)
            is_sum = node.operation in (op.ADD, op.SUBTRACT)
            self._degrees[node, variable] = sum(parts) if is_product else max(parts) if is_sum else math.inf
        return self._degrees[node, variable]

    def derivative(self, node: Node, by: Node) -> Node:
        """Differentiate by an input or a variable. Outside means, steps count as flat."""
        if not node.depends & by.depends or node is by:
            return self.one if node is by else self.zero
        if (node, by) not in self._derivatives:
            rule = {op.MEAN: self._mean_derivative, op.AT_ROOTS: self._roots_derivative}
            self._derivatives[node, by] = rule.get(node.operation, self._chain_rule)(node, by)
        return self._derivatives[node, by]

    def _chain_rule(self, node: Node, by: Node) -> Node:
        operation, (a, *others) = node.operation, node.children
        if operation in (op.COPY, op.AT_LEAST_ZERO, op.ABOVE_ZERO):
            return self.zero
        if operation == op.SELECT:
            return self.apply(op.SELECT, a, *(self.derivative(other, by) for other in others))
        da = self.derivative(a, by)
        if not others:
            return self.multiply(self._slope(node, a), da)
        b, db = others[0], self.derivative(others[0], by)
        if operation == op.MULTIPLY:
            return self.add(self.multiply(da, b), self.multiply(a, db))
        if operation == op.DIVIDE:
            return self.divide(self.subtract(da, self.multiply(node, db)), b)
        if operation == op.POWER:
            by_base = self.multiply(b, self.apply(op.POWER, a, self.subtract(b, 1)), da)
            return self.add(by_base, self.multiply(node, self.apply(op.LOG, a), db))
        return self.apply(operation, da, db)

    def _slope(self, node: Node, x: Node) -> Node:
        apply, multiply, divide = self.apply, self.multiply, self.divide
        square = multiply(x, x)
        bell = apply(op.EXP, self.subtract(0, square))
        return {
            op.SQRT: lambda: divide(0.5, node),
            op.EXP: lambda: node,
            op.LOG: lambda: divide(1, x),
            op.TANH: lambda: apply(op.SECH_SQUARED, x),
            op.SECH_SQUARED: lambda: multiply(-2, apply(op.TANH, x), node),
            op.LOG_COSH: lambda: apply(op.TANH, x),
            op.SOFTPLUS: lambda: apply(op.EXP, multiply(-1, apply(op.SOFTPLUS, multiply(-1, x)))),
            op.SINH: lambda: apply(op.EXP, apply(op.LOG_COSH, x)),
            op.ERF: lambda: multiply(2 / math.sqrt(math.pi), bell),
            op.ERFC: lambda: multiply(-2 / math.sqrt(math.pi), bell),
            op.LOG_ERFC: lambda: apply(op.LOG_ERFC_SLOPE, x),
            op.LOG_ERFC_SLOPE: lambda: multiply(node, self.subtract(multiply(-2, x), node)),
            op.SIN: lambda: apply(op.COS, x),
            op.COS: lambda: multiply(-1, apply(op.SIN, x)),
            op.ASIN: lambda: divide(1, apply(op.SQRT, self.subtract(1, square))),
            op.ATAN: lambda: divide(1, self.add(1, square)),
            op.ASINH: lambda: divide(1, apply(op.SQRT, self.add(1, square))),
            op.ATANH: lambda: divide(1, self.subtract(1, square)),
        }[node.operation]()

    def _jumps(self, integrand: Node, y: Node, variance: Node) -> Iterator[tuple[Node, Node]]:
        """Yield each u whose sign switches the integrand, with the jump toward larger y times the density of y."""
        steps = (op.AT_LEAST_ZERO, op.ABOVE_ZERO)
        nodes = integrand.walk(y.depends)
        for u in dict.fromkeys(one.children[0] for one in nodes if one.operation in steps and one.level == y.level):
            above, below = (
                self.substitute(integrand, {u: self.zero, **{self.apply(step, u): side for step in steps}}, y)
                for side in (self.one, self.zero)
            )
            exponent = self.divide(self.multiply(-0.5, y, y), variance)
            norm = self.apply(op.SQRT, self.multiply(2 * math.pi, variance))
            way = self.apply(op.SELECT, self.apply(op.ABOVE_ZERO, self.derivative(u, y)), 1, -1)
            yield u, self.multiply(self.subtract(above, below), way, self.divide(self.apply(op.EXP, exponent), norm))

    def _mean_derivative(self, node: Node, by: Node) -> Node:
        (variance, integrand), level, watches = node.children[:2], node.detail[0], self.watches(node)
        y, widening = self.variable(level), self.multiply(0.5, self.derivative(variance, by))
        terms = [self.mean(level, variance, self.derivative(integrand, by), watches)]
        for u, jump in self._jumps(integrand, y, variance):
            retreat = self.divide(self.derivative(u, by), self.derivative(u, y))
            retreat = self.add(retreat, self.divide(self.multiply(widening, y), variance))
            terms.append(self.at_roots(level, variance, self.multiply(jump, retreat), u))
        if not widening.is_constant(0):
            slope = self.derivative(integrand, y)
            bends = [self.at_roots(level, variance, jump, u) for u, jump in self._jumps(slope, y, variance)]
            curvature = self.add(self.mean(level, variance, self.derivative(slope, y), watches), *bends)
            terms.append(self.multiply(widening, curvature))
        return self.add(*terms)

    def _roots_derivative(self, node: Node, by: Node) -> Node:
        (variance, summand, u), y = node.children, self.variable(node.detail[0])
        retreat = self.divide(self.derivative(u, by), self.derivative(u, y))
        along = self.subtract(self.derivative(summand, by), self.multiply(self.derivative(summand, y), retreat))
        return self.at_roots(node.detail[0], variance, along, u)
