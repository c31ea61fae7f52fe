"""What every task has: the network, how it is trained, and its vectors in few coordinates."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...validation import (
    as_real_array,
    check_choice,
    check_entries,
    check_finite,
    check_number,
    check_size,
    is_expression,
)
from ..objective import ACTIVATIONS, LOSSES, Objective, two_layer_head
from ..symbolic import Head, compile_loss

MOST_UNITS, MOST_COORDINATES = 32, 100_000
LARGEST_ENTRY, LEAST_ALPHA = 1e6, 1e-6


class Geometry(NamedTuple):
    """A task's vectors, in an orthonormal basis of their span."""

    means: np.ndarray
    """A row per cluster; a single row of zeros under a teacher."""
    probabilities: np.ndarray
    teacher: np.ndarray
    """Zero for a mixture."""
    start: np.ndarray


class Clusters(NamedTuple):
    """Given its label, x is Gaussian with one of these means and a covariance of I − u uᵀ; u is `explained`."""

    means: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    explained: np.ndarray


class Task(ABC):
    """What mixtures and teacher-student data share: the network and how it is trained."""

    alpha: float
    init: Any
    loss: Any
    ridge: float
    head: Any
    head_rate: Any
    activation: str
    noise_variance: float = 0.0

    @property
    @abstractmethod
    def classifies(self) -> bool:
        """Whether every label is ±1."""

    @abstractmethod
    def geometry(self) -> Geometry:
        """Return the task's vectors in as few coordinates as hold them."""

    @abstractmethod
    def clusters(self, geometry: Geometry, nodes: int) -> Clusters:
        """Return the data as a mixture. A teacher's field is cut into clusters by Gauss rules of `nodes` points."""

    @abstractmethod
    def labels_of(self, cluster: np.ndarray, teacher_field: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return the labels of samples, given a standard normal number for each."""

    @property
    def units(self) -> int:
        """The number m of hidden units."""
        return self.init.shape[1]

    @property
    def head_start(self) -> np.ndarray:
        """The initial head parameters a_0."""
        if isinstance(self.head, Head):
            return np.array(list(self.head.parameters.values()), dtype=float)
        return np.empty(0) if self.head is None else self.head.copy()

    def objective(self) -> Objective:
        """Return the loss and the head with their derivatives."""
        loss = LOSSES[self.loss] if isinstance(self.loss, str) else compile_loss(self.loss)
        if isinstance(self.head, Head):
            return Objective(loss, self.head.piece(), self.classifies)
        return Objective(loss, None if self.head is None else two_layer_head(self.activation), self.classifies)

    def describe(self) -> dict[str, Any]:
        """Return what a saved result records."""
        return {"task": type(self).__name__, **vars(self), "loss": str(self.loss)}

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check_training(self, coordinates: int, partner: str) -> None:
        check_size(f"the number of coordinates of {partner}", coordinates, MOST_COORDINATES)
        shape = as_real_array("init", self.init, (1, 2)).shape
        if shape[0] != coordinates:
            raise ValueError(
                f"init must have a row for each of the {coordinates} coordinates of {partner} and a column per unit, "
                f"got shape {shape}"
            )
        check_size("the number of units (columns of init)", math.prod(shape[1:]), MOST_UNITS)
        alpha = check_number("alpha", self.alpha, positive=True)
        if alpha < LEAST_ALPHA:
            raise ValueError(f"alpha must be at least {LEAST_ALPHA:g}, got {alpha:g}")
        init = frozen_entries("init", self.init, (1, 2)).reshape(coordinates, -1)
        vars(self).update(alpha=alpha, init=init, ridge=check_number("ridge", self.ridge))
        self._check_head()
        if isinstance(self.loss, str):
            if check_choice("loss", self.loss, LOSSES) != "square" and not self.classifies:
                raise ValueError(f"the {self.loss} loss needs labels of +1 and -1; use loss='square' for other labels")
        elif not is_expression(self.loss):
            raise TypeError(f"loss must be a name or a SymPy expression, got {type(self.loss).__name__}")
        self.objective()

    def _check_head(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        if self.head is None or isinstance(self.head, Head):
            if self.activation != "soft_abs":
                raise ValueError("activation belongs to a two-layer head: pass its initial readouts and bias as head")
            if self.units != (fields := len(self.head.fields) if self.head else 1):
                raise ValueError(f"init has {self.units} columns, one per unit, but head={self.head} takes {fields}")
        elif is_expression(self.head):
            raise TypeError("a SymPy head must name its symbols: pass mf.descent.Head(output, fields, parameters)")
        else:
            vars(self)["head"] = frozen_entries("head", self.head, (1,))
            if len(self.head) != self.units + 1:
                raise ValueError(f"head must hold {self.units} readouts and then a bias, got {len(self.head)} numbers")
        if isinstance(self.head_rate, list | tuple) or np.ndim(self.head_rate):
            rate = vars(self)["head_rate"] = frozen_entries("head_rate", self.head_rate, (1,))
            check_entries("head_rate", rate, rate >= 0, "zero or positive")
        else:
            vars(self)["head_rate"] = check_number("head_rate", self.head_rate)
        if np.any(self.head_rate) and not self.head_start.size:
            raise ValueError("head_rate must be 0 when there is no head with parameters to train")


def frozen_entries(name: str, values: ArrayLike, ndims: tuple[int, ...]) -> np.ndarray:
    """Return a read-only copy of an array of moderate numbers."""
    array = check_finite(name, as_real_array(name, values, ndims))
    check_entries(name, array, np.abs(array) <= LARGEST_ENTRY, f"at most {LARGEST_ENTRY:g} in size")
    array.flags.writeable = False
    return array


def in_own_span(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Express vectors in the basis that Gram–Schmidt makes of them, which no rotation of them all changes."""
    vectors = np.vstack([rows, columns.T])
    basis = np.empty((min(vectors.shape), vectors.shape[1]))
    rank = 0
    for vector in vectors:
        rest = vector - (basis[:rank] @ vector) @ basis[:rank]
        rest -= (basis[:rank] @ rest) @ basis[:rank]
        if (size := np.linalg.norm(rest)) > 1e-12 * np.linalg.norm(vector):
            basis[rank], rank = rest / size, rank + 1
    coordinates = vectors @ basis[:rank].T if rank else np.zeros((len(vectors), 1))
    return coordinates[: len(rows)], np.ascontiguousarray(coordinates[len(rows) :].T)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return str(value.tolist()) if value.size <= 16 else f"<array of shape {value.shape}>"
    return repr(value)
