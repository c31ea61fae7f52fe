"""Train and test curves in the limit of many dimensions."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ...errors import ConvergenceError
from ...models.optimizer import GradientDescent
from ...numerics.blas import one_blas_thread
from ...parallel import Seed, draw_seed
from ...results.base import averaged
from ...validation import check_choice, check_number, check_size
from ..course import Course, kept_functions, plan, stored_values
from ..objective import Smoothness
from ..results import SCORES, PredictedTraining
from ..tasks.base import Geometry, Task
from .sampling import sample

MOST_STEPS, MOST_RESULT_VALUES = 20_000, 10_000_000
_ROUNDING, _FINEST_SAMPLING = 1e-12, 1e-5


def solve(
    task: Task,
    optimizer: GradientDescent,
    decoupled: bool = False,
    *,
    keep: Collection[str] = (),
    tolerance: float | None = None,
    method: str = "auto",
    rng: Seed = 0,
) -> PredictedTraining:
    """Predict the training and test curves of plain or decoupled descent, as d → ∞ with n/d fixed.

    A fresh sample has Gaussian fields M_t + u_t. A training sample has::

        h_t = M_t + u_t − Σ_{s<t} g_s R(s, t) / alpha

    under plain descent, where the sum is the bias from reusing it. Decoupled descent cancels the sum.

    Parameters
    ----------
    task : Mixture or TeacherStudent
    optimizer : GradientDescent
        Without momentum, and with `batch` as a share of the samples.
    decoupled : bool
    keep : collection of str
        Functions of two times to return too: "correlation", and for plain descent "memory" and "response".
    tolerance : float or None
        Absolute for values up to 1, relative above. Sampling holds the standard error of the test loss within it:
        by default 1e-3, or 1.5e-3 for several units. Quadrature holds every field within it: by default 1e-6, or
        3e-4 for two units or a curvature with jumps.
    method : {"auto", "quadrature", "sampling"}
        Quadrature is deterministic, and solves decoupled descent for one or two units. "auto" uses it there, and
        samples elsewhere or if quadrature cannot reach its tolerance.
    rng : int, numpy.random.Generator or None
        For sampling. The default makes every call repeatable.

    Returns
    -------
    PredictedTraining
        At times 0, 1, …, steps.

    Raises
    ------
    DivergenceError
        If training diverges.
    ConvergenceError
        If the tolerance is out of reach.

    Examples
    --------
    >>> import meanfield as mf
    >>> task = mf.descent.Mixture([[1, 0], [-1, 0]], [1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
    >>> mf.descent.solve(task, mf.GradientDescent(1.0, 5), decoupled=True).test_loss.round(6)
    array([0.723493, 0.531134, 0.481182, 0.464098, 0.458721, 0.458598])
    """
    course = plan(task, optimizer, decoupled)
    check_size("steps", course.steps, MOST_STEPS)
    keep = kept_functions(keep, course)
    if tolerance is not None:
        tolerance = check_number("tolerance", tolerance, positive=True)
    has_quadrature = course.decoupled and task.units <= 2
    if check_choice("method", method, ("auto", "quadrature", "sampling")) == "quadrature" and not has_quadrature:
        raise ValueError("method 'quadrature' needs decoupled=True and at most two units")
    seed, geometry = draw_seed(rng), task.geometry()
    check_size("the number of values in the result", stored_values(course, geometry, keep), MOST_RESULT_VALUES)
    settings: dict[str, Any] = {"model": task, "optimizer": optimizer, "decoupled": course.decoupled}
    settings["times"] = np.arange(course.steps + 1)
    with one_blas_thread(), np.errstate(all="ignore"):  # overflow ends in the error that names the step
        fields = None
        if has_quadrature and method != "sampling":
            must_succeed = method == "quadrature" or (tolerance or 1.0) < _FINEST_SAMPLING
            fields = _by_quadrature(course, geometry, tolerance, keep, must_succeed)
        return PredictedTraining(**settings, **(fields or _by_sampling(course, geometry, tolerance, keep, seed)))


def _by_quadrature(
    course: Course, geometry: Geometry, tolerance: float | None, keep: tuple[str, ...], must_succeed: bool
) -> dict[str, Any] | None:
    from .evolution import refinements  # only this method needs Numba

    is_easy = course.task.units == 1 and course.task.objective().smoothness is Smoothness.SMOOTH
    tolerance, coarse = tolerance or (1e-6 if is_easy else 3e-4), None
    for fine in refinements(course, geometry, keep):
        if coarse is not None:
            changes = {name: np.abs(fine[name] - coarse[name]) for name in fine}
            if all(np.all(changes[name] <= tolerance * np.maximum(np.abs(fine[name]), 1)) for name in fine):
                error = np.max([changes[name] + _ROUNDING * (1 + np.abs(fine[name])) for name in SCORES], axis=0)
                stderr = {f"{name}_stderr": np.zeros_like(values) for name, values in fine.items()}
                return {**fine, **stderr, "numerical_error": error, "method": "quadrature"}
        coarse = fine
    if must_succeed:
        raise ConvergenceError(
            f"quadrature did not reach the tolerance of {tolerance:g}; pass a larger one, or take fewer steps"
        )
    return None


def _by_sampling(
    course: Course, geometry: Geometry, tolerance: float | None, keep: tuple[str, ...], seed: int
) -> dict[str, Any]:
    runs, paths, bias = sample(course, geometry, tolerance or (1e-3 if course.task.units == 1 else 1.5e-3), keep, seed)
    fields = {"method": "sampling", "seed": seed, "paths": paths * len(runs["test_loss"]), **averaged(runs)}
    for name in ("train_error", "test_error"):  # extrapolation can carry noise past the range of the true value
        fields[name] = np.clip(fields[name], 0.0, 1.0 if course.task.classifies else np.inf)
    if isinstance(course.task.loss, str):
        fields |= {name: np.maximum(fields[name], 0.0) for name in ("train_loss", "test_loss")}
    errors = [np.maximum(fields[f"{name}_stderr"], (bias + _ROUNDING) * (1 + np.abs(fields[name]))) for name in SCORES]
    return {**fields, "numerical_error": np.max(errors, axis=0)}
