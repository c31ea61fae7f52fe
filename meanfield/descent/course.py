"""A task with its optimizer: the checks, step sizes and divergence rule that the theory and the simulator share."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..errors import DivergenceError
from ..models.optimizer import GradientDescent
from ..parallel import QUIET_SECONDS
from ..validation import check_choice, check_flag, check_type
from .model import Geometry, Task
from .response import KERNELS

MOST_STORED_VALUES = 200_000_000
_MOST_LOSS_GROWTH, _MOST_NORM_GROWTH = 1e6, 1e12


class Course(NamedTuple):
    """Everything that determines a training run but the data."""

    task: Task
    rates: np.ndarray
    head_rates: np.ndarray
    share: float
    """The chance b that a sample enters a batch."""
    decoupled: bool

    @property
    def steps(self) -> int:
        """The number of updates; results have one more entry."""
        return len(self.rates)


def plan(task: Any, optimizer: Any, decoupled: Any, dim: int | None = None) -> Course:
    """Check a task against an optimizer, in `dim` dimensions or in the limit of many."""
    if not isinstance(task, Task):
        raise TypeError(f"task must be a Mixture or a TeacherStudent, got {type(task).__name__}")
    check_type("optimizer", optimizer, GradientDescent)
    if optimizer.momentum:
        raise ValueError(f"momentum must be 0, got {optimizer.momentum:g}: mf.descent has no theory of momentum")
    if dim is None and isinstance(optimizer.batch, int):
        raise ValueError(
            f"batch must be a float, a share of the samples, got the count {optimizer.batch}: "
            "mf.descent has no theory of a batch that stays finite as the data grow"
        )
    if np.ndim(task.head_rate) and len(task.head_rate) != optimizer.steps:
        raise ValueError(
            f"head_rate must have an entry for each of the {optimizer.steps} steps, got {len(task.head_rate)}"
        )
    if check_flag("decoupled", decoupled):
        task.objective().require_curvature("decoupled descent")
    samples = 1 if dim is None else sample_count(task, dim)
    share = optimizer.batch_size(samples) / samples
    return Course(task, optimizer.rates, np.full(optimizer.steps, task.head_rate), share, bool(decoupled))


def sample_count(task: Task, dim: int) -> int:
    """Return n, the whole number nearest to alpha · dim."""
    if task.alpha * dim <= 0.5:
        raise ValueError(f"alpha × dim must give at least one sample, got {task.alpha * dim:g}")
    return round(min(task.alpha * dim, 1e18))


def check_keep(keep: Any, course: Course) -> tuple[str, ...]:
    """Return the names of the functions of two times that were asked for."""
    names = [keep] if isinstance(keep, str) else check_type("keep", keep, Collection)  # type: ignore[type-abstract]
    chosen = {check_choice("each name in keep", name, ("correlation", *KERNELS)) for name in names}
    if chosen & set(KERNELS):
        if course.decoupled:
            raise ValueError("keep can hold 'memory' and 'response' only for plain descent: decoupled descent has none")
        course.task.objective().require_curvature("the memory or response kernel")
    return tuple(sorted(chosen))


def stored_values(course: Course, geometry: Geometry, keep: tuple[str, ...]) -> int:
    """Return the number of values that one run records."""
    times, units = course.steps + 1, course.task.units
    per_unit = len(geometry.means) + len(geometry.start) + units * (1 + times * len(set(keep) - {"certificate"}))
    return times * (6 + len(course.task.head_start) + units * per_unit)


def progress(count: int, unit: str) -> Iterable[int]:
    """Count, with a bar if it takes long."""
    return tqdm(range(count), unit=unit, delay=QUIET_SECONDS, leave=False)


class Watch:
    """Raises when the loss or the weights have grown out of all proportion to their start. NaN counts as growth."""

    def __init__(self) -> None:
        self._most_loss = self._most_norm = math.inf

    def weights(self, step: int, norm: float) -> None:
        """Check |W|², before anything is computed from W."""
        if step == 0:
            self._most_norm = _MOST_NORM_GROWTH * (1 + norm)
        if not norm <= self._most_norm:
            raise _diverged(step, "|W|²", norm)

    def loss(self, step: int, loss: float) -> None:
        """Check the training loss."""
        if step == 0:
            if not math.isfinite(loss):
                raise ValueError(f"loss and head must be finite for every real field, but the loss at step 0 is {loss}")
            self._most_loss = _MOST_LOSS_GROWTH * (1 + abs(loss))
            self._most_norm *= 1 + abs(loss)
        if not abs(loss) <= self._most_loss:
            raise _diverged(step, "the loss", loss)


def _diverged(step: int, name: str, value: float) -> DivergenceError:
    return DivergenceError(f"training diverged at step {step}: {name} is {value:.3g}. Lower the rate, or raise ridge")
