"""Turning SymPy expressions into nodes, in forms that neither overflow nor hide a narrow feature."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import sympy
from sympy.core.relational import Relational

from ..means import GaussianMean
from . import instructions as op
from .graph import DEEPEST, Graph, Node, Watch

_FUNCTIONS = {
    sympy.exp: op.EXP,
    sympy.tanh: op.TANH,
    sympy.sinh: op.SINH,
    sympy.erf: op.ERF,
    sympy.erfc: op.ERFC,
    sympy.sin: op.SIN,
    sympy.cos: op.COS,
    sympy.asin: op.ASIN,
    sympy.atan: op.ATAN,
    sympy.asinh: op.ASINH,
    sympy.atanh: op.ATANH,
}
_REWRITTEN = {
    sympy.sech: lambda x: 1 / sympy.cosh(x),
    sympy.csch: lambda x: 1 / sympy.sinh(x),
    sympy.coth: lambda x: 1 / sympy.tanh(x),
    sympy.tan: lambda x: sympy.sin(x) / sympy.cos(x),
    sympy.cot: lambda x: sympy.cos(x) / sympy.sin(x),
    sympy.sec: lambda x: 1 / sympy.cos(x),
    sympy.csc: lambda x: 1 / sympy.sin(x),
    sympy.acot: lambda x: sympy.Piecewise((sympy.pi / 2, sympy.Eq(x, 0)), (sympy.atan(1 / x), True)),
    sympy.asec: lambda x: sympy.acos(1 / x),
    sympy.acsc: lambda x: sympy.asin(1 / x),
    sympy.acoth: lambda x: sympy.atanh(1 / x),
    sympy.asech: lambda x: sympy.acosh(1 / x),
    sympy.acsch: lambda x: sympy.asinh(1 / x),
    sympy.acos: lambda x: sympy.pi / 2 - sympy.asin(x),
    sympy.acosh: lambda x: sympy.log(x + sympy.sqrt(x - 1) * sympy.sqrt(x + 1)),
    sympy.re: lambda x: x,
    sympy.conjugate: lambda x: x,
    sympy.im: lambda x: sympy.S.Zero,
}
_OTHERS = ("log", "sqrt", "cosh", "Abs", "sign", "Heaviside", "Max", "Min", "Piecewise")
_EXPONENTIAL = (sympy.exp, sympy.cosh, sympy.sinh, sympy.erfc)


class Scaled(NamedTuple):
    """The value mantissa · exp(exponent)."""

    mantissa: Node
    exponent: Node


class Translator:
    """Translates within one scope: the top level, or the integrand of a mean."""

    def __init__(self, graph: Graph, symbols: dict[sympy.Symbol, Node], level: int = 0) -> None:
        self.graph, self.symbols, self.level = graph, symbols, level
        self.watches: dict[Watch, None] = {}
        self._known: dict[sympy.Basic, Node] = {}

    @classmethod
    def over(cls, inputs: Sequence[sympy.Symbol]) -> "Translator":
        graph = Graph()
        return cls(graph, {symbol: graph.input(index) for index, symbol in enumerate(inputs)})

    def node(self, expression: sympy.Basic) -> Node:
        if expression not in self._known:
            self._known[expression] = self.symbols.get(expression) or self._translate(expression)
        return self._known[expression]

    def _translate(self, e: Any) -> Node:
        graph = self.graph
        if e.is_Atom:
            if not (e.is_number and e.is_extended_real):
                raise ValueError(f"equations must be real, but contain {e}")
            return graph.constant(float(e))
        if _needs_scaling(e):
            mantissa, exponent = self.scaled(e)
            return graph.multiply(mantissa, graph.apply(op.EXP, exponent))
        if e.is_Add:
            return graph.add(*self._outer_first(e.args))
        if e.is_Mul:
            return graph.multiply(*self._outer_first(e.args))
        if e.is_Pow:
            return self._power(self.node(e.base), e.exp)
        if e.func == sympy.log:
            return self._log(e.args[0])
        if e.func in _FUNCTIONS:
            return graph.apply(_FUNCTIONS[e.func], self._watch(op.STEEP, self.node(e.args[0])))
        if e.func in _REWRITTEN:
            return self.node(_REWRITTEN[e.func](*e.args))
        if isinstance(e, GaussianMean):
            return self._mean(e, is_scaled=False).mantissa
        if isinstance(e, sympy.Derivative) and all(by in self.symbols for by in e.variables):
            return reduce(lambda node, by: graph.derivative(node, self.symbols[by]), e.variables, self.node(e.expr))
        return self._switch(e)

    def _log(self, argument: Any) -> Node:
        graph, (constant, rest) = self.graph, argument.as_coeff_Add()
        if (constant - 1).is_zero and all(_is_plain_exponential(term) for term in sympy.Add.make_args(rest)):
            return graph.apply(op.SOFTPLUS, self._log(rest))  # which keeps its digits where it is small
        mantissa, exponent = self.scaled(argument)
        return graph.add(graph.apply(op.LOG, self._singular(mantissa)), exponent)

    def _outer_first(self, parts: Sequence[sympy.Expr]) -> list[Node]:
        """Order terms so that those which a mean does not vary are combined once."""
        return sorted(map(self.node, parts), key=lambda node: node.level)

    def _watch(self, kind: int, node: Node) -> Node:
        if node.level:
            self.watches[Watch(kind, node)] = None
        return node

    def _singular(self, base: Node) -> Node:
        """Watch where the base of a root, a pole or a logarithm may vanish: at its roots, or at its kinks."""
        if base.level and self.graph.degree(base, self.graph.variable(base.level)) < math.inf:
            return self._watch(op.SINGULAR, base)
        for node in base.walk(1 << base.level >> 1):
            if node.operation in (op.AT_LEAST_ZERO, op.ABOVE_ZERO) and node.level == base.level:
                self._watch(op.SINGULAR, node.children[0])
        return base

    def _power(self, base: Node, exponent: sympy.Expr) -> Node:
        graph = self.graph
        halves = 2 * float(exponent) if exponent.is_Number else math.nan
        if not (halves.is_integer() and abs(halves) <= 128):
            return graph.apply(op.POWER, self._singular(base), self._watch(op.STEEP, self.node(exponent)))
        if halves < 0 or halves % 2:
            self._singular(base)
        if halves % 2 and halves > 2:  # unlike a product with the root, this has a derivative at 0
            return graph.apply(op.POWER, base, halves / 2)
        whole, half = divmod(abs(int(halves)), 2)
        power = graph.apply(op.SQRT, base) if half else graph.one
        while whole:
            power, base, whole = (
                graph.multiply(power, base) if whole % 2 else power,
                graph.multiply(base, base),
                whole // 2,
            )
        return graph.divide(1, power) if halves < 0 else power

    def _step(self, difference: sympy.Expr, strict: bool = False) -> Node:
        """Return 1 where difference ≥ 0, or > 0. Multiples of one expression share a node, so that they jump as one."""
        difference = difference.as_content_primitive()[1]
        if difference.could_extract_minus_sign():
            u = self._watch(op.KINK, self.node(-difference))
            return self.graph.subtract(1, self.graph.apply(op.AT_LEAST_ZERO if strict else op.ABOVE_ZERO, u))
        return self.graph.apply(
            op.ABOVE_ZERO if strict else op.AT_LEAST_ZERO, self._watch(op.KINK, self.node(difference))
        )

    def _condition(self, e: Any) -> Node:
        graph = self.graph
        if isinstance(e, Relational) and e.rel_op in ("==", "!="):
            equal = graph.subtract(self._step(e.lhs - e.rhs), self._step(e.lhs - e.rhs, strict=True))
            return equal if e.rel_op == "==" else graph.subtract(1, equal)
        if isinstance(e, Relational):
            return self._step(e.gts - e.lts, strict=e.rel_op in ("<", ">"))
        if isinstance(e, sympy.And):
            return graph.multiply(*map(self._condition, e.args))
        if isinstance(e, sympy.Or):
            return graph.subtract(1, graph.multiply(*(graph.subtract(1, self._condition(one)) for one in e.args)))
        if isinstance(e, sympy.Not | sympy.ITE):
            return self._condition(e.to_nnf())
        return graph.constant(bool(e))

    def _switch(self, e: Any) -> Node:
        graph = self.graph
        if isinstance(e, sympy.Piecewise):
            value = graph.constant(math.nan)
            for piece, condition in reversed(e.args):
                value = graph.apply(op.SELECT, self._condition(condition), self.node(piece), value)
            return value
        if e.func in (sympy.Max, sympy.Min, sympy.Abs):
            first, second = (e.args[0], -e.args[0]) if e.func == sympy.Abs else (e.args[0], e.func(*e.args[1:]))
            wins = self._step(second - first if e.func == sympy.Min else first - second)
            return graph.apply(op.SELECT, wins, self.node(first), self.node(second))
        if e.func in (sympy.sign, sympy.Heaviside):
            at_zero, below = (graph.zero, -1) if e.func == sympy.sign else (self.node(e.args[1]), 0)
            not_above = graph.apply(op.SELECT, self._step(e.args[0]), at_zero, below)
            return graph.apply(op.SELECT, self._step(e.args[0], strict=True), 1, not_above)
        known = sorted([*(function.__name__ for function in (*_FUNCTIONS, *_REWRITTEN)), *_OTHERS], key=str.lower)
        raise ValueError(f"equations cannot contain {e.func.__name__}; the functions are {', '.join(known)}")

    def scaled(self, e: Any) -> Scaled:
        """Keep exponentials as exponents, so that their ratios and logarithms survive where they would not."""
        graph = self.graph
        if not _is_exponential(e):
            return Scaled(self.node(e), graph.zero)
        if e.func in _EXPONENTIAL:
            x = self._watch(op.STEEP, self.node(e.args[0]))
            exponent = (
                x if e.func == sympy.exp else graph.apply(op.LOG_ERFC if e.func == sympy.erfc else op.LOG_COSH, x)
            )
            return Scaled(graph.apply(op.TANH, x) if e.func == sympy.sinh else graph.one, exponent)
        if isinstance(e, GaussianMean):
            return self._mean(e, is_scaled=True)
        if e.is_Pow:
            mantissa, exponent = self.scaled(e.base)
            return Scaled(self._power(mantissa, e.exp), graph.multiply(self.node(e.exp), exponent))
        if e.is_Add and (tail := _as_erfc(e)) is not None:
            return self.scaled(tail)
        parts = sorted(map(self.scaled, e.args), key=lambda part: part.mantissa.level)
        if e.is_Mul:
            return Scaled(
                graph.multiply(*(part.mantissa for part in parts)), graph.add(*(part.exponent for part in parts))
            )
        top = graph.frozen(reduce(lambda a, b: graph.apply(op.MAXIMUM, a, b), (part.exponent for part in parts)))
        return Scaled(graph.add(*(self._in_units(part, top) for part in parts)), top)

    def _in_units(self, value: Scaled, exponent: Node) -> Node:
        return self.graph.multiply(
            value.mantissa, self.graph.apply(op.EXP, self.graph.subtract(value.exponent, exponent))
        )

    def _mean(self, e: GaussianMean, is_scaled: bool) -> Scaled:
        graph, level = self.graph, self.level + 1
        if level > DEEPEST:
            raise ValueError(f"Gaussian means are nested {level} deep, above the size limit of {DEEPEST}")
        y, (given, z) = graph.variable(level), e.args
        for integrand, variance in (_with_variance(given, z), (given, sympy.S.One)):
            inner = Translator(graph, {**self.symbols, z: y}, level)
            value = inner.scaled(integrand) if is_scaled else Scaled(inner.node(integrand), graph.zero)
            # A second derivative of a root or a pole would not be integrable.
            if variance == 1 or not any(kind == op.SINGULAR and node.level == level for kind, node in inner.watches):
                break
        # A feature of the integrand is also one of the outer means, if this variable hardly blurs it.
        for kind, node in inner.watches:
            self._watch(kind, graph.substitute(node, {y: graph.zero}, y))
        unit = graph.frozen(graph.apply(op.MAXIMUM, graph.substitute(value.exponent, {y: graph.zero}, y), 0))
        watches = [watch for watch in inner.watches if watch.node.level == level]
        return Scaled(graph.mean(level, self.node(variance), self._in_units(value, unit), watches), unit)


def _is_exponential(e: Any) -> bool:
    if e.is_Pow or isinstance(e, GaussianMean):
        return _is_exponential(e.args[0])
    if e.is_Add or e.is_Mul:
        return any(map(_is_exponential, e.args)) or (e.is_Add and _as_erfc(e) is not None)
    return e.func in _EXPONENTIAL


def _is_plain_exponential(e: Any) -> bool:
    return all(
        factor.func == sympy.exp or (factor.is_number and factor.is_positive) for factor in sympy.Mul.make_args(e)
    )


def _needs_scaling(e: Any) -> bool:
    return (
        e.func == sympy.cosh
        or (e.is_Pow and _is_exponential(e))
        or (e.is_Mul and sum(map(_is_exponential, e.args)) > 1)
    )


def _as_erfc(e: sympy.Add) -> sympy.Expr | None:
    """Return c (1 ± erf x) as c erfc(∓x), and c (2 − erfc x) as c erfc(−x), which keep their tails."""
    constant, rest = e.as_coeff_Add()
    factor, function = rest.as_coeff_Mul()
    if function.func == sympy.erf and abs(float(factor)) == abs(float(constant)):
        scale, direction = constant, -sympy.sign(factor / constant)
    elif function.func == sympy.erfc and -2 * float(factor) == float(constant):
        scale, direction = -factor, -1
    else:
        return None
    return sympy.Mul(scale, sympy.erfc(direction * function.args[0], evaluate=False), evaluate=False)


def _with_variance(integrand: sympy.Expr, z: sympy.Symbol) -> tuple[sympy.Expr, sympy.Expr]:
    """If z only occurs as √w z, return the integrand with z in place of that, and w."""
    products = [one for one in integrand.atoms(sympy.Mul) if z in one.args]
    roots = [
        {one for one in product.args if one.is_Pow and one.exp == sympy.S.Half and not one.is_number}
        for product in products
    ]
    common = sorted((root for root in set.intersection(*roots) if not root.has(z)), key=str) if roots else []
    inner_variables = {mean.args[1] for mean in integrand.atoms(GaussianMean)}
    common = [root for root in common if not root.free_symbols & inner_variables]
    y = sympy.Dummy()
    replaced = integrand.xreplace(
        {
            product: sympy.Mul(*(y if one == z else one for one in product.args if one not in common))
            for product in products
        }
    )
    if not common or replaced.has(z):
        return integrand, sympy.S.One
    return replaced.xreplace({y: z}), sympy.Mul(*(root.base for root in common))
