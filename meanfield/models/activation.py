"""Activation functions, from a name, a SymPy expression or a callable."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.hermite import HIGHEST_DEGREE, Covariance, Expansion, covariance, expand
from ..numerics.pieces import Function, Pieces, smooth_pieces
from ..validation import check_choice, check_number, check_size, is_expression


def _erf(x: np.ndarray) -> np.ndarray:
    from scipy.special import erf

    return erf(x)


_NAMED: dict[str, Function] = {
    "relu": lambda x: np.maximum(x, 0.0),
    "elu": lambda x: np.maximum(x, 0.0) + np.expm1(np.minimum(x, 0.0)),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "softplus": lambda x: np.logaddexp(x, 0.0),
    "tanh": np.tanh,
    "erf": _erf,
    "square": np.square,
    "tanh2": lambda x: np.tanh(2 * x),
    "h2": lambda x: (x * x - 1) / math.sqrt(2),
    "h3": lambda x: x * (x * x - 3) / math.sqrt(6),
    "h23": lambda x: (x * x - 1) / math.sqrt(2) + x * (x * x - 3) / 6,
}


class Activation:
    """An activation σ, with its expansion in Hermite polynomials, μ_l = E[He_l(z) σ(z)] for z ~ N(0, 1).

    Parameters
    ----------
    function : str, SymPy expression in one symbol, or callable
        The names are relu, elu, gelu, silu, softplus, tanh, erf, square, tanh2 (tanh 2x), h2 (He₂/√2),
        h3 (He₃/√6) and h23 (He₂/√2 + He₃/6). A function must be square-integrable under a Gaussian and smooth
        apart from a few kinks or jumps, which are found for you. Nothing is compiled for it.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.Activation("relu").hermite(3).round(6)
    array([0.398942, 0.5     , 0.398942, 0.      ])
    """

    name: str
    _source: Any

    def __init__(self, function: "str | Callable[[Any], Any] | Any") -> None:
        self._source = function._source if isinstance(function, Activation) else function
        if isinstance(function, Activation):
            vars(self).update(vars(function))
        elif isinstance(function, str):
            self.name = check_choice("activation", function, _NAMED)
            self._function = _NAMED[function]
        elif is_expression(function):
            self.name, self._function = str(function), _on_arrays(_from_sympy(function))
        elif callable(function):
            self.name, self._function = getattr(function, "__name__", repr(function)), _on_arrays(function)
        else:
            raise TypeError(
                f"activation must be a name, a SymPy expression or a callable, got {type(function).__name__}"
            )
        self._pieces: Pieces = vars(self).get("_pieces") or smooth_pieces(self._function, "activation")

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """Apply the activation to each entry."""
        return self._function(np.asarray(x, dtype=float))[()]

    def hermite(self, n: int) -> np.ndarray:
        """Return μ_0 … μ_n, for n up to 150. Those that vanish up to rounding are exactly 0."""
        if not check_number("n", n).is_integer():
            raise ValueError(f"n must be a whole number, got {n}")
        check_size("n", n, HIGHEST_DEGREE)
        return self.expansion.coefficients[: int(n) + 1] * np.cumprod(np.sqrt(np.r_[1, 1 : n + 1]))

    @property
    def mean_square(self) -> float:
        """E σ(z)²."""
        return float(np.sum(self.expansion.coefficients[:3] ** 2)) + self.expansion.nonlinear_variance

    @property
    def kinks(self) -> np.ndarray:
        """The places where σ or one of its derivatives jumps, ascending."""
        return self._pieces.kinks.copy()

    @property
    def has_jump(self) -> bool:
        """Whether σ itself jumps."""
        return self._pieces.has_jump

    def normalized(self) -> "Activation":
        """Return σ / √(E σ²)."""
        if self.mean_square == 0:
            raise ValueError("an activation that is zero everywhere cannot be normalized")
        return Activation(_Transformed(self, f"{self.name}, normalized", gain=self.mean_square**-0.5))

    def nonlinear_part(self) -> "Activation":
        """Return σ − μ_0 − μ_1 x − μ_2 He₂(x)/2: the part of degree three and higher."""
        mean, linear, quadratic = self.hermite(2)
        gain = 1.0 if self.expansion.nonlinear_variance else 0.0
        polynomial = (-quadratic / 2, -linear, quadratic / 2 - mean)
        return Activation(_Transformed(self, f"nonlinear part of {self.name}", gain, polynomial))

    def stretched(self, factor: float) -> "Activation":
        """Return x → σ(factor · x)."""
        factor = check_number("factor", factor, positive=True)
        return Activation(_Transformed(self, f"{self.name} at {factor:g} x", stretch=factor))

    @cached_property
    def expansion(self) -> Expansion:
        """The Hermite coefficients, and the variance of the part of degree three and higher."""
        return expand(self._function, self._pieces)

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance of the part of degree three and higher, as a table for kernels."""
        return covariance(self._function, self._pieces, self.expansion)

    def describe(self) -> str:
        """Return the name, which is what a saved result records."""
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_activation, (self._source,)

    def __repr__(self) -> str:
        return f"Activation({self.name!r})"


def as_activation(activation: Any) -> Activation:
    """Return an `Activation`. A name always gives the same one, so that its tables are built once."""
    if isinstance(activation, str):
        return _named(activation)
    return activation if isinstance(activation, Activation) else Activation(activation)


_named = cache(Activation)


class _Transformed:
    """gain · (σ(stretch · x) + a polynomial)."""

    def __init__(
        self, base: Activation, name: str, gain: float = 1.0, polynomial: tuple[float, ...] = (), stretch: float = 1.0
    ) -> None:
        self.base, self.__name__, self.gain, self.polynomial, self.stretch = base, name, gain, polynomial, stretch

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.gain * (self.base(self.stretch * x) + np.polyval(self.polynomial, x))


def _from_sympy(expression: Any) -> Callable[[Any], Any]:
    import sympy

    if isinstance(expression, sympy.Lambda):
        expression = expression.expr
    symbols = sorted(expression.free_symbols, key=str)
    if len(symbols) > 1:
        raise ValueError(f"activation must have one free symbol, but has {', '.join(map(str, symbols))}")
    return sympy.lambdify(symbols or [sympy.Dummy()], expression, ["scipy", "numpy"], dummify=True)


def _on_arrays(function: Callable[[Any], Any]) -> Function:
    """Wrap a callable so that it maps any array to a new float64 array, even if it takes numbers only."""
    try:
        with np.errstate(all="ignore"):
            takes_arrays = np.shape(function(np.array([-0.7, 0.3, 1.1]))) == (3,)
    except (TypeError, ValueError):
        takes_arrays = False
    apply = function if takes_arrays else np.frompyfunc(function, 1, 1)

    def on_arrays(x: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):  # branches that np.where discards may overflow
                values = np.asarray(apply(x.flatten()))
            if values.dtype.kind == "c":
                raise TypeError("it returns complex numbers")
            return values.astype(float, copy=False).reshape(x.shape)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise ValueError(
                f"activation must map every real number, or NumPy array, to a real one: {error}"
            ) from error

    return on_arrays
