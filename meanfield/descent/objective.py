"""The loss ℓ(f, y) of a head f(h, a), with its derivatives.

Arrays of fields h and of head parameters a have the unit or parameter first; their other axes broadcast.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Derivatives = tuple[Any, ...]


class Smoothness(IntEnum):
    """How many derivatives of a function are continuous."""

    KINKED = 0
    DIFFERENTIABLE = 1
    SMOOTH = 2


class Piece(NamedTuple):
    """A loss or a head, as a function of two arrays and the highest derivative wanted.

    A loss maps (f, y) to ℓ, ∂ℓ/∂f, ∂²ℓ/∂f². A head maps (h, a) to f, the pair (∂f/∂h, ∂f/∂a), and ∂²f/∂h².
    """

    name: str
    derivatives: Callable[[Any, Any, int], Derivatives]
    smoothness: Smoothness = Smoothness.SMOOTH


class Terms(NamedTuple):
    """The objective at each sample."""

    output: np.ndarray
    loss: np.ndarray
    gradient: np.ndarray
    """g = ∂ℓ/∂h."""
    head_gradient: np.ndarray | None
    """∂ℓ/∂a, or None without a head."""
    curvature: Any
    """C = ∂²ℓ/∂h², if it was asked for."""


class Objective(NamedTuple):
    """A loss on top of a head. Without a head, the output is the field of the only unit."""

    loss: Piece
    head: Piece | None
    classifies: bool

    @property
    def smoothness(self) -> Smoothness:
        """That of the rougher piece."""
        return min(piece.smoothness for piece in (self.loss, self.head) if piece)

    def require_curvature(self, purpose: str) -> None:
        """Refuse a kink: it holds curvature that the second derivative at sampled points never sees."""
        for role, piece in (("loss", self.loss), ("head", self.head)):
            if piece and piece.smoothness is Smoothness.KINKED:
                raise ValueError(
                    f"{purpose} needs the curvature (second derivative) of the {role}, but the {role} {piece.name} "
                    f"has a kink, where that is undefined; use a {role} with a continuous slope"
                )

    def output(self, fields: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return f."""
        return self.head.derivatives(fields, parameters, 0)[0] if self.head else fields[0]

    def value(self, output: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return ℓ."""
        return self.loss.derivatives(output, labels, 0)[0]

    def error(self, output: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return 1 for a wrong sign and ½ for a tie, or else the squared error of a regression."""
        return 0.5 - 0.5 * np.sign(output * labels) if self.classifies else (output - labels) ** 2

    def terms(self, fields: np.ndarray, labels: np.ndarray, parameters: np.ndarray, curvature: bool = False) -> Terms:
        """Return the loss and its derivatives by the chain rule."""
        order = 2 if curvature else 1
        if self.head is None:
            value, slope, *bend = self.loss.derivatives(fields[0], labels, order)
            return Terms(fields[0], value, slope[None], None, bend[0][None, None] if curvature else None)
        output, (by_fields, by_parameters), *head_bend = self.head.derivatives(fields, parameters, order)
        value, slope, *bend = self.loss.derivatives(output, labels, order)
        hessian = bend[0] * by_fields * by_fields[:, None] + slope * head_bend[0] if curvature else None
        return Terms(output, value, slope * by_fields, slope * by_parameters, hessian)


def _softplus(x: np.ndarray, order: int) -> Derivatives:
    capped = np.minimum(x, 40.0)  # beyond it, softplus is linear up to rounding
    growth = np.exp(capped)
    value = np.log1p(growth) + (x - capped)
    if order == 0:
        return (value,)
    total = 1 + growth
    slope = growth / total
    return (value, slope) if order == 1 else (value, slope, slope / total)


def _relu(x: np.ndarray, order: int) -> Derivatives:
    return (np.maximum(x, 0.0), (x > 0).astype(x.dtype)) if order else (np.maximum(x, 0.0),)


def _soft_abs(x: np.ndarray, order: int) -> Derivatives:
    square = x * x
    root = np.sqrt(1 + square)
    value = square / (1 + root)
    if order == 0:
        return (value,)
    return (value, x / root) if order == 1 else (value, x / root, 1 / (root * root * root))


def _tanh(x: np.ndarray, order: int) -> Derivatives:
    value = np.tanh(x)
    slope = 1 - value * value
    return (value, slope, -2 * value * slope)[: order + 1]


def _linear(x: np.ndarray, order: int) -> Derivatives:
    return (x, np.ones_like(x), np.zeros_like(x))[: order + 1]


def _of_margin(
    function: Callable[..., Derivatives], margin: float, output: Any, labels: Any, order: int
) -> Derivatives:
    """Differentiate function(margin − y f) for labels ±1."""
    against = -labels
    value, *rest = function(against * output + margin if margin else against * output, order)
    return (value, against * rest[0], *rest[1:]) if order else (value,)


def _square(output: np.ndarray, labels: np.ndarray, order: int) -> Derivatives:
    residual = output - labels
    value = 0.5 * residual * residual
    return (value, residual, np.ones_like(residual)) if order == 2 else (value, residual)[: order + 1]


LOSSES = {
    "logistic": Piece("'logistic'", partial(_of_margin, _softplus, 0.0)),
    "square": Piece("'square'", _square),
    "hinge": Piece("'hinge'", partial(_of_margin, _relu, 1.0), Smoothness.KINKED),
}
ACTIVATIONS = {"soft_abs": _soft_abs, "tanh": _tanh, "softplus": _softplus, "linear": _linear, "relu": _relu}


def two_layer_head(activation: str) -> Piece:
    """Return f = Σ a_k σ(h_k) + a_{m+1}."""
    smoothness = Smoothness.KINKED if activation == "relu" else Smoothness.SMOOTH
    return Piece(f"with activation {activation!r}", partial(_two_layers, ACTIVATIONS[activation]), smoothness)


def _two_layers(activation: Callable[..., Derivatives], fields: Any, parameters: Any, order: int) -> Derivatives:
    hidden, *rest = activation(fields, order)
    readouts = parameters[:-1].reshape(parameters[:-1].shape + (1,) * (fields.ndim - parameters.ndim))
    output = (readouts * hidden).sum(axis=0) + parameters[-1]
    if order == 0:
        return (output,)
    slopes = readouts * rest[0], np.concatenate([hidden, np.ones_like(hidden[:1])])
    if order == 1:
        return output, slopes
    bend, units = np.zeros((len(fields), *fields.shape)), np.arange(len(fields))
    bend[units, units] = readouts * rest[1]
    return output, slopes, bend
