"""A task with its optimizer, checked once for the theory and the simulator."""

from typing import Any, NamedTuple

import numpy as np

from ..models.optimizer import GradientDescent
from ..validation import check_flag, check_keep, check_type
from .response import KERNELS
from .tasks.base import Geometry, Task

MOST_STORED_VALUES = 200_000_000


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


def kept_functions(keep: Any, course: Course) -> tuple[str, ...]:
    """Return the names of the functions of two times that were asked for."""
    chosen = check_keep(keep, ("correlation", *KERNELS))
    if set(chosen) & set(KERNELS):
        if course.decoupled:
            raise ValueError("keep can hold 'memory' and 'response' only for plain descent: decoupled descent has none")
        course.task.objective().require_curvature("the memory or response kernel")
    return chosen


def stored_values(course: Course, geometry: Geometry, keep: tuple[str, ...]) -> int:
    """Return the number of values that one run records."""
    times, units = course.steps + 1, course.task.units
    per_unit = len(geometry.means) + len(geometry.start) + units * (1 + times * len(set(keep) - {"certificate"}))
    return times * (6 + len(course.task.head_start) + units * per_unit)
