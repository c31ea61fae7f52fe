"""Learning to tell the clusters of a Gaussian mixture apart."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...validation import (
    as_real_array,
    check_entries,
    check_number,
    check_size,
)
from .base import Clusters, Geometry, Task, frozen_entries, in_own_span

MOST_CLUSTERS = 256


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
            values = vars(self)[name] = frozen_entries(name, getattr(self, name), (1,))
            if len(values) != count:
                raise ValueError(f"{name} must have an entry for each of the {count} rows of means, got {len(values)}")
        if (shares := self.probabilities) is not None:
            check_entries("probabilities", shares, shares > 0, "positive")
            if abs(shares.sum() - 1) > 1e-6:
                raise ValueError(f"probabilities must sum to 1, got {shares.sum():g}")
        self._check_training(coordinates, "means")
        vars(self)["means"] = frozen_entries("means", self.means, (2,))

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
        means, start = in_own_span(self.means, self.init)
        shares = np.ones(len(means)) if self.probabilities is None else self.probabilities
        return Geometry(means, shares / shares.sum(), np.zeros(len(start)), start)

    def clusters(self, geometry: Geometry, nodes: int) -> Clusters:
        return Clusters(geometry.means, self.labels, geometry.probabilities, geometry.teacher)

    def labels_of(self, cluster: np.ndarray, teacher_field: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self.labels[cluster]
