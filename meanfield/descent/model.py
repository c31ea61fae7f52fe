"""The tasks that both the theory and the simulator take: data, a network, a loss and a start."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..validation import as_real_array, check_choice, check_entries, check_finite, check_number, check_size
from .objective import ACTIVATIONS, LOSSES, Objective, two_layer_head
from .symbolic import Head, compile_loss, is_expression

MOST_CLUSTERS, MOST_UNITS, MOST_COORDINATES = 256, 32, 100_000
LARGEST_ENTRY, LEAST_ALPHA = 1e6, 1e-6
_TEACHER_REACH = 7.5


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
        init = _frozen("init", self.init, (1, 2)).reshape(coordinates, -1)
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
            vars(self)["head"] = _frozen("head", self.head, (1,))
            if len(self.head) != self.units + 1:
                raise ValueError(f"head must hold {self.units} readouts and then a bias, got {len(self.head)} numbers")
        if isinstance(self.head_rate, list | tuple) or np.ndim(self.head_rate):
            rate = vars(self)["head_rate"] = _frozen("head_rate", self.head_rate, (1,))
            check_entries("head_rate", rate, rate >= 0, "zero or positive")
        else:
            vars(self)["head_rate"] = check_number("head_rate", self.head_rate)
        if np.any(self.head_rate) and not self.head_start.size:
            raise ValueError("head_rate must be 0 when there is no head with parameters to train")


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Task):
    """A network with m hidden units, trained on n = alpha · d samples of a Gaussian mixture in d dimensions.

    ::

        x = means[c] + N(0, I),      h = xᵀW,      objective = mean ℓ(f(h, a), labels[c]) + ½ ridge |W|²

    Parameters
    ----------
    means : array, a row per cluster
        In any orthonormal coordinates.
    labels : array, one per cluster
        If all are ±1, errors are the share misclassified; otherwise they are mean squared errors.
    alpha : float
        Samples per dimension.
    init : array, a row per coordinate and a column per unit
        W at step 0, in the coordinates of `means`. Add a coordinate for a part orthogonal to all means.
    loss : {"logistic", "square", "hinge"} or SymPy expression
        log(1 + exp(−y f)), ½ (f − y)², max(0, 1 − y f), or an expression in a symbol named y and one other.
    ridge : float
        Weight decay on W; there is none on the head.
    head : None, array or Head
        None is f = h, for one unit. An array of m + 1 numbers starts f = Σ a_k σ(h_k) + a_{m+1}.
    head_rate : float, or array with one entry per step
        The learning rate of a.
    activation : {"soft_abs", "tanh", "softplus", "linear", "relu"}
        σ for a head given as an array. "soft_abs" is √(1 + h²) − 1.
    probabilities : array or None
        The share of each cluster; equal by default.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.descent.Mixture([[1, 0], [-1, 0]], labels=[1, -1], alpha=2, init=[0, 0.5], ridge=0.05).units
    1
    """

    means: Any
    labels: Any
    alpha: float
    init: Any
    loss: Any = "logistic"
    ridge: float = 0.0
    head: Any = None
    head_rate: Any = 0.0
    _: KW_ONLY
    activation: str = "soft_abs"
    probabilities: Any = None

    def __post_init__(self) -> None:
        count, coordinates = as_real_array("means", self.means, (2,)).shape
        check_size("the number of clusters (rows of means)", count, MOST_CLUSTERS)
        for name in ("labels",) if self.probabilities is None else ("labels", "probabilities"):
            values = vars(self)[name] = _frozen(name, getattr(self, name), (1,))
            if len(values) != count:
                raise ValueError(f"{name} must have an entry for each of the {count} rows of means, got {len(values)}")
        if (shares := self.probabilities) is not None:
            check_entries("probabilities", shares, shares > 0, "positive")
            if abs(shares.sum() - 1) > 1e-6:
                raise ValueError(f"probabilities must sum to 1, got {shares.sum():g}")
        self._check_training(coordinates, "means")
        vars(self)["means"] = _frozen("means", self.means, (2,))

    @classmethod
    def xor(
        cls, alpha: float = 1.0, ridge: float = 0.05, *, separation: float = 3.0, overlap: float = 0.15, **changes: Any
    ) -> "Mixture":
        """Return the XOR mixture with two hidden units.

        ::

            means ±separation·e₁ (y = +1), ±separation·e₂ (y = −1);      column k of W₀ = overlap·e_k + e_{k+2}

        The loss is logistic, and the head starts at (1, −1, 0) and has rate 0.1. `changes` replace any of these.

        Examples
        --------
        >>> import meanfield as mf
        >>> mf.descent.Mixture.xor(ridge=0.1, head=[1.5, -0.7, 0.2]).means.shape
        (4, 4)
        """
        means = check_number("separation", separation) * np.kron(np.eye(2, 4), [[1], [-1]]) + 0.0
        init = check_number("overlap", overlap) * np.eye(4, 2) + np.eye(4, 2, -2)
        settings = {"means": means, "labels": [1, 1, -1, -1], "init": init, "head": [1, -1, 0], "head_rate": 0.1}
        return cls(alpha=alpha, ridge=ridge, **{**settings, **changes})

    @property
    def classifies(self) -> bool:
        return bool(np.all(np.abs(self.labels) == 1))

    def geometry(self) -> Geometry:
        means, start = _in_own_span(self.means, self.init)
        shares = np.ones(len(means)) if self.probabilities is None else self.probabilities
        return Geometry(means, shares / shares.sum(), np.zeros(len(start)), start)

    def clusters(self, geometry: Geometry, nodes: int) -> Clusters:
        return Clusters(geometry.means, self.labels, geometry.probabilities, geometry.teacher)

    def labels_of(self, cluster: np.ndarray, teacher_field: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self.labels[cluster]


@dataclass(frozen=True, eq=False, repr=False)
class TeacherStudent(Task):
    """A network with m hidden units, trained on n = alpha · d Gaussian samples that a teacher labels.

    ::

        x ~ N(0, I),        y = channel(x · teacher + noise)

    Parameters
    ----------
    teacher : array
        One vector, in the coordinates of `init`.
    alpha, init, loss, ridge, head, head_rate, activation
        As for `Mixture`.
    channel : "sign", "linear", or anything that `mf.Activation` takes
        With "sign", errors are the share misclassified; otherwise they are mean squared errors.
    noise_variance : float
        For "sign" and "linear". The `test_error` of "linear" leaves it out; losses and `train_error` include it.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.descent.TeacherStudent([1, 0], alpha=3, init=[0.2, 1], loss="square", channel="linear").classifies
    False
    """

    teacher: Any
    alpha: float
    init: Any
    loss: Any = "logistic"
    ridge: float = 0.0
    head: Any = None
    head_rate: Any = 0.0
    _: KW_ONLY
    activation: str = "soft_abs"
    channel: Any = "sign"
    noise_variance: float = 0.0

    def __post_init__(self) -> None:
        teacher = _frozen("teacher", self.teacher, (1,))
        noise = check_number("noise_variance", self.noise_variance)
        if not 1e-100 < teacher @ teacher + noise <= LARGEST_ENTRY**2:
            raise ValueError(f"|teacher|² + noise_variance must be positive and at most {LARGEST_ENTRY**2:g}")
        vars(self).update(teacher=teacher, noise_variance=noise)
        if not (isinstance(self.channel, str) and self.channel in ("sign", "linear")):
            from ..models.activation import as_activation

            try:
                vars(self)["channel"] = as_activation(self.channel)
            except (TypeError, ValueError) as error:
                raise type(error)(f"channel must be 'sign', 'linear' or an activation: {error}") from error
            if noise:
                raise ValueError(
                    "noise_variance must be 0 for this channel: we have a theory of it for sign and linear"
                )
        self._check_training(len(teacher), "teacher")

    @property
    def classifies(self) -> bool:
        return self.channel == "sign"

    def geometry(self) -> Geometry:
        (teacher,), start = _in_own_span(self.teacher[None], self.init)
        return Geometry(np.zeros((1, len(start))), np.ones(1), teacher, start)

    def clusters(self, geometry: Geometry, nodes: int) -> Clusters:
        from ..numerics.pieces import normal_rule, smooth_pieces

        spread = math.sqrt(self.teacher @ self.teacher + self.noise_variance)
        kinks = np.empty(0) if isinstance(self.channel, str) else smooth_pieces(self.channel, "channel").kinks / spread
        inner = kinks[(np.abs(kinks) > 1e-9) & (np.abs(kinks) < _TEACHER_REACH)]
        field, weights = normal_rule(np.union1d([-_TEACHER_REACH, 0, _TEACHER_REACH], inner), nodes)
        explained = geometry.teacher / spread
        return Clusters(np.outer(field, explained), self._apply(spread * field), weights / weights.sum(), explained)

    def labels_of(self, cluster: np.ndarray, teacher_field: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self._apply(teacher_field + math.sqrt(self.noise_variance) * noise)

    def _apply(self, field: np.ndarray) -> np.ndarray:
        if isinstance(self.channel, str):
            return np.where(field < 0, -1.0, 1.0) if self.classifies else field
        return self.channel(field)


def _frozen(name: str, values: ArrayLike, ndims: tuple[int, ...]) -> np.ndarray:
    array = check_finite(name, as_real_array(name, values, ndims))
    check_entries(name, array, np.abs(array) <= LARGEST_ENTRY, f"at most {LARGEST_ENTRY:g} in size")
    array.flags.writeable = False
    return array


def _in_own_span(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
