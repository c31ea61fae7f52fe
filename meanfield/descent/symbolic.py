"""Losses and heads from SymPy expressions. SymPy is imported only once the caller has made such an expression."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..validation import check_finite, check_type, is_expression
from .objective import Derivatives, Piece, Smoothness

_PROBED = np.sinh(np.linspace(-6.9, 7.0, 2000))


@dataclass(frozen=True, eq=False)
class Head:
    """A network's output f(h, a), as a SymPy expression in the fields h = xᵀW and trained parameters a.

    Parameters
    ----------
    output : SymPy expression
    fields : sequence of SymPy symbols
        One for each hidden unit, in the order of the columns of ``init``.
    parameters : dict or None
        Maps every other symbol to its initial value.

    Examples
    --------
    >>> import sympy
    >>> import meanfield as mf
    >>> u, v, gain = sympy.symbols("u v gain")
    >>> mf.descent.Head(gain * u * sympy.tanh(v), [u, v], {gain: 1.0})
    Head(output=gain*u*tanh(v), fields=(u, v), parameters={gain: 1.0})
    """

    output: Any
    fields: Sequence[Any]
    parameters: Mapping[Any, float] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if not is_expression(self.output):
            raise TypeError(f"output must be a SymPy expression, got {type(self.output).__name__}")
        import sympy

        fields = (self.fields,) if isinstance(self.fields, sympy.Symbol) else self.fields
        if not isinstance(fields, list | tuple):
            raise TypeError(f"fields must be a list of SymPy symbols, got {type(fields).__name__}")
        if not isinstance(self.parameters, Mapping | None):
            raise TypeError(f"parameters must be a dict from symbols to numbers, got {type(self.parameters).__name__}")
        parameters = dict(self.parameters or {})
        symbols = [check_type("each field and parameter", one, sympy.Symbol) for one in (*fields, *parameters)]
        if not fields or len(set(symbols)) < len(symbols):
            raise ValueError("fields must hold at least one symbol, and fields and parameters must all differ")
        if unknown := self.output.free_symbols - set(symbols):
            raise ValueError(f"output has symbols that are neither fields nor parameters: {_names(unknown)}")
        if not all(isinstance(value, numbers.Real) for value in parameters.values()):
            raise TypeError("parameters must map each symbol to a real number")
        values = check_finite("parameters", np.array([float(value) for value in parameters.values()]))
        vars(self).update(fields=tuple(fields), parameters=dict(zip(parameters, values.tolist(), strict=True)))

    def piece(self) -> Piece:
        """Return the head with its derivatives."""
        return _compile_head(self.output, tuple(self.fields), tuple(self.parameters))

    def describe(self) -> dict[str, Any]:
        """Return what a saved result records."""
        parameters = {str(symbol): value for symbol, value in self.parameters.items()}
        return {"output": str(self.output), "fields": list(map(str, self.fields)), "parameters": parameters}


@lru_cache(maxsize=64)
def compile_loss(expression: Any) -> Piece:
    """Differentiate a ``Lambda((f, y), …)``, or an expression in a symbol named y and one other."""
    import sympy

    if isinstance(expression, sympy.Lambda):
        symbols, body = list(expression.variables), expression.expr
    else:
        labels = [symbol for symbol in expression.free_symbols if symbol.name == "y"]
        symbols, body = [*(expression.free_symbols - set(labels)), *(labels or [sympy.Dummy()])], expression
    if len(symbols) != 2 or len(body.free_symbols - {symbols[1]}) != 1 or symbols[0] not in body.free_symbols:
        raise ValueError(
            "loss must be an expression in the output and a label named y, or a sympy.Lambda((output, label), …); "
            f"its symbols are: {_names(body.free_symbols) or 'none'}"
        )
    value, (output, label) = _in_real_symbols("loss", body, symbols)
    rows = [value, value.diff(output), value.diff(output, 2)]
    functions = [_to_numpy("loss", (output, label), rows[: order + 1]) for order in range(3)]

    def derivatives(outputs: np.ndarray, labels: np.ndarray, order: int) -> Derivatives:
        return tuple(functions[order](outputs, labels))

    labels_probed = np.array([[-1.0], [0.37], [1.0]])
    if not np.isfinite(derivatives(_PROBED[np.abs(_PROBED) < 5], labels_probed, 0)[0]).all(axis=1).any():
        raise ValueError(f"loss must be finite for every real output, but {body} is not")
    return Piece(str(body), derivatives, _smoothness(lambda x: derivatives(x, labels_probed, 2)))


@lru_cache(maxsize=64)
def _compile_head(expression: Any, fields: tuple[Any, ...], parameters: tuple[Any, ...]) -> Piece:
    value, symbols = _in_real_symbols("head", expression, (*fields, *parameters))
    units, first = len(fields), [value.diff(symbol) for symbol in symbols]
    second = [slope.diff(symbol) for slope in first[:units] for symbol in symbols[:units]]
    functions = [_to_numpy("head", symbols, rows) for rows in ([value], [value, *first], [value, *first, *second])]

    def derivatives(h: np.ndarray, a: np.ndarray, order: int) -> Derivatives:
        rows = functions[order](*h, *a)
        slopes = rows[1 : 1 + units], rows[1 + units : 1 + len(symbols)]
        if order < 2:
            return (rows[0], slopes)[: order + 1]
        return rows[0], slopes, rows[1 + len(symbols) :].reshape(units, units, *rows.shape[1:])

    generic = np.random.default_rng(0)
    (origin, direction), a = generic.normal(size=(2, units, 4, 1)), generic.uniform(0.5, 1.5, len(parameters))

    def along_lines(x: np.ndarray) -> Derivatives:
        output, (slope, _), bend = derivatives(origin + direction * x, a, 2)
        return output, (slope * direction).sum(axis=0), (bend * direction * direction[:, None]).sum(axis=(0, 1))

    return Piece(str(expression), derivatives, _smoothness(along_lines))


def _names(symbols: Any) -> str:
    return ", ".join(sorted(map(str, symbols)))


def _in_real_symbols(name: str, expression: Any, symbols: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Swap in nameless real symbols, so that Abs and Max have derivatives and no name reaches generated code."""
    import sympy

    if undefined := expression.atoms(sympy.core.function.AppliedUndef):
        raise ValueError(f"{name} has undefined functions: {_names(undefined)}")
    real = [sympy.Dummy(real=True) for _ in symbols]
    return expression.xreplace(dict(zip(symbols, real, strict=True))), real


def _to_numpy(name: str, symbols: Sequence[Any], rows: list[Any]) -> Callable[..., np.ndarray]:
    """Return a function that stacks the values of several expressions. Delta functions count as 0."""
    import sympy

    rows = [row.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero) for row in rows]
    try:
        function = sympy.lambdify(symbols, rows, ["scipy", "numpy"], cse=True)
        with np.errstate(all="ignore"):
            is_complex = any(map(np.iscomplexobj, function(*np.full((len(symbols), 2), 0.3))))
    except (NotImplementedError, NameError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must have derivatives that NumPy can evaluate: {error}") from error
    if is_complex:
        raise ValueError(f"{name} must be real")

    def stacked(*arguments: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), *np.broadcast_shapes(*map(np.shape, arguments))))
        with np.errstate(all="ignore"):
            for row, value in enumerate(function(*arguments)):
                values[row] = value
            # Expressions such as exp(x)/(1 + exp(x)) overflow on the way to a finite value.
            if (lost := ~np.isfinite(values).all(axis=0)).any():
                wide = [np.broadcast_to(one, lost.shape)[lost].astype(np.longdouble) for one in arguments]
                with suppress(TypeError):  # SciPy's special functions have no extended precision
                    values[:, lost] = np.broadcast_arrays(*function(*wide), wide[0])[:-1]
        return values

    return stacked


def _smoothness(along_lines: Callable[[np.ndarray], Derivatives]) -> Smoothness:
    """Look for a jump in a function and in its first two derivatives, by halving every interval of a wide grid."""
    for order, verdict in enumerate((Smoothness.KINKED, Smoothness.KINKED, Smoothness.DIFFERENTIABLE)):
        with np.errstate(all="ignore"):
            left, right = _PROBED[:-1], _PROBED[1:]
            low, high = along_lines(left)[order], along_lines(right)[order]
            for _ in range(28):
                middle = (left + right) / 2
                value = along_lines(middle)[order]
                in_left = np.abs(value - low) > np.abs(high - value)
                left, low = np.where(in_left, left, middle), np.where(in_left, low, value)
                right, high = np.where(in_left, middle, right), np.where(in_left, value, high)
            if np.any(np.abs(high - low) > 1e-4 * (1 + np.abs(low) + np.abs(high))):
                return verdict
    return Smoothness.SMOOTH
