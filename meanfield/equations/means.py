"""The Gaussian mean as a SymPy expression."""

import math
import numbers
from typing import Any

import sympy

_KINKS = (sympy.Piecewise, sympy.Heaviside, sympy.sign, sympy.Abs, sympy.Max, sympy.Min)


def as_expression(name: str, value: Any) -> sympy.Expr:
    """Return a SymPy expression or a number as an expression. Text is never parsed."""
    if isinstance(value, sympy.Expr) and not value.is_Matrix:
        return value
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return sympy.Integer(int(value)) if isinstance(value, numbers.Integral) else sympy.Float(float(value))
    raise TypeError(f"{name} must be a SymPy expression or a number, got {type(value).__name__}")


class GaussianMean(sympy.Expr):
    """The mean of ``args[0]`` over the standard normal variable ``args[1]``."""

    is_commutative = True

    @property
    def bound_symbols(self) -> list[sympy.Symbol]:
        return [self.args[1]]

    @property
    def free_symbols(self) -> set[sympy.Symbol]:
        return self.args[0].free_symbols - {self.args[1]}

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_subs(self, old: Any, new: Any) -> Any:
        integrand, variable = self.args
        if variable in old.free_symbols:
            return self
        if variable in new.free_symbols:
            fresh = sympy.Dummy(variable.name, real=True)
            integrand, variable = integrand.xreplace({variable: fresh}), fresh
        return gaussian_mean(integrand._subs(old, new), variable)

    def _eval_derivative(self, symbol: sympy.Symbol) -> Any:
        integrand, variable = self.args
        # SymPy would drop the terms from jumps. Left unevaluated, the derivative is taken exactly when compiled.
        return None if integrand.has(*_KINKS) else gaussian_mean(integrand.diff(symbol), variable)

    def _eval_evalf(self, precision: int) -> Any:
        from .compiler.program import Program
        from .compiler.translation import Translator

        if self.free_symbols:
            return None
        translator = Translator.over([])
        mantissa, exponent = Program.from_nodes(translator.graph, translator.scaled(self), 0).checked([])
        if math.isnan(mantissa):
            raise ValueError(f"{self} is undefined: its integrand is not real everywhere")
        return sympy.Float(mantissa) * sympy.exp(sympy.Float(exponent))

    def _sympystr(self, printer: Any) -> str:
        return f"gaussian_mean({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Any) -> str:
        return rf"\mathbb{{E}}_{{{printer._print(self.args[1])}}}\left[{printer._print(self.args[0])}\right]"


def gaussian_mean(expression: sympy.Expr | float, *variables: sympy.Symbol) -> sympy.Expr:
    """Return the mean of an expression over independent standard normal variables, as a SymPy expression.

    ::

        ∫ dz exp(−z²/2)/√(2π) · expression

    Means may be nested three deep, and may stand inside any function.

    Parameters
    ----------
    expression : sympy.Expr
    *variables : sympy.Symbol

    Returns
    -------
    sympy.Expr
        It can be substituted into and differentiated, and ``float`` evaluates one without free symbols.

    Examples
    --------
    >>> import sympy, meanfield as mf
    >>> z = sympy.Symbol("z")
    >>> round(float(mf.gaussian_mean(abs(z), z)), 12)
    0.797884560803
    """
    mean = as_expression("expression", expression)
    if not variables or not all(isinstance(variable, sympy.Symbol) for variable in variables):
        raise TypeError(f"gaussian_mean needs one or more SymPy symbols after the expression, got {variables}")
    for variable in variables:
        if variable.is_nonnegative or variable.is_nonpositive or variable.is_integer:
            raise ValueError(f"the Gaussian variable {variable} must not be declared with a sign or as an integer")
        mean = GaussianMean(mean, variable) if variable in mean.free_symbols else mean
    return mean
