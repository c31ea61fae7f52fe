"""Learning from Gaussian samples that a teacher labels."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...numerics.rules import normal_rule
from ...validation import check_number
from .base import LARGEST_ENTRY, Clusters, Geometry, Task, frozen_entries, in_own_span

_TEACHER_REACH = 7.5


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
        teacher = frozen_entries("teacher", self.teacher, (1,))
        noise = check_number("noise_variance", self.noise_variance)
        if not 1e-100 < teacher @ teacher + noise <= LARGEST_ENTRY**2:
            raise ValueError(f"|teacher|² + noise_variance must be positive and at most {LARGEST_ENTRY**2:g}")
        vars(self).update(teacher=teacher, noise_variance=noise)
        if not (isinstance(self.channel, str) and self.channel in ("sign", "linear")):
            from ...models.activation import as_activation  # which loads Numba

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
        (teacher,), start = in_own_span(self.teacher[None], self.init)
        return Geometry(np.zeros((1, len(start))), np.ones(1), teacher, start)

    def clusters(self, geometry: Geometry, nodes: int) -> Clusters:
        spread = math.sqrt(self.teacher @ self.teacher + self.noise_variance)
        kinks = np.empty(0) if isinstance(self.channel, str) else self.channel.kinks / spread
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
