"""Averaging training runs over data sets."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ...files import PathLike
from ...models.optimizer import GradientDescent
from ...parallel import Arrays, Seed, run_ensemble, split_runs, stack_runs
from ...results.base import Runs, averaged
from ...validation import check_choice, check_count, check_flag, check_size
from ..course import MOST_STORED_VALUES, Course, kept_functions, plan, sample_count, stored_values
from ..population import fresh_scores, without_label_noise
from ..response import check_kernel_size
from ..results import SimulatedTraining
from ..tasks.base import Geometry, Task
from .trainer import draw_data, train

MOST_DATA_VALUES, MOST_FIELD_VALUES = 250_000_000, 20_000_000


def simulate(
    task: Task,
    optimizer: GradientDescent,
    dim: int,
    decoupled: bool = False,
    runs: int = 8,
    *,
    start: str = "given",
    certificate: bool = False,
    keep: Collection[str] = (),
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
) -> SimulatedTraining:
    """Train on random data sets of n = alpha · dim samples, and test on the whole population.

    With g = ∂ℓ/∂h in the rows of G, and A the mean of ∂²ℓ/∂h², decoupled descent is::

        H = X W + U,      W ← γ W − rate XᵀG(H)/n,      U ← U (γ − rate A) + rate (d/n) G(H),      γ = 1 − rate · ridge

    Plain descent keeps U = 0.

    Parameters
    ----------
    task : Mixture or TeacherStudent
    optimizer : GradientDescent
        Without momentum.
    dim : int
    decoupled : bool
    runs : int
    start : {"given", "random"}
        The task's `init`, or independent entries of variance 1/dim.
    certificate : bool
        Also estimate the test loss and error from the training set alone, as `certified_loss` and `certified_error`.
        For plain descent the cost grows as steps³; for decoupled descent they are the train values.
    keep : collection of str
        Functions of two times to measure too: "correlation", and for plain descent "memory" and "response".
    rng : int, numpy.random.Generator or None
        The same seed gives both algorithms the same data, start and batches.
    n_jobs : int or None
        joblib's. Results do not depend on it.
    cache : path-like or None
        A folder for finished pieces, from which an interrupted call resumes.

    Returns
    -------
    SimulatedTraining
        The fields of `solve`, each with ``<field>_stderr`` and ``runs.<field>``.

    Raises
    ------
    DivergenceError
        If a run diverges.

    Examples
    --------
    >>> import meanfield as mf
    >>> task, optimizer = mf.descent.Mixture.xor(), mf.GradientDescent(0.5, 10)
    >>> mf.descent.simulate(task, optimizer, dim=100, decoupled=True, runs=4, rng=0).runs.test_loss.shape
    (4, 11)
    """
    dim, runs = check_count("dim", dim, most=MOST_DATA_VALUES), check_count("runs", runs)
    course = plan(task, optimizer, decoupled, dim)
    keep, start = kept_functions(keep, course), check_choice("start", start, ("given", "random"))
    if check_flag("certificate", certificate) and not course.decoupled:
        task.objective().require_curvature("the certificate")
        keep = (*keep, "certificate")
    geometry = task.geometry()
    pieces = split_runs(runs, _check_sizes(course, geometry, dim, runs, keep))

    measured, seed = run_ensemble(_measure_piece, (course, geometry, dim, start, keep), pieces, rng, n_jobs, cache)
    if certificate and course.decoupled:
        measured["certified_loss"] = measured["train_loss"].copy()
        measured["certified_error"] = without_label_noise(task, measured["train_error"].copy())
    return SimulatedTraining(
        model=task,
        optimizer=optimizer,
        decoupled=course.decoupled,
        times=np.arange(course.steps + 1),
        dim=dim,
        start=start,
        seed=seed,
        runs=Runs(measured),
        **averaged(measured),
    )


def _measure_piece(
    course: Course,
    geometry: Geometry,
    dim: int,
    start: str,
    keep: tuple[str, ...],
    streams: Sequence[np.random.Generator],
) -> Arrays:
    with np.errstate(all="ignore"):  # overflow ends in the error that names the step
        return stack_runs([_measure(course, geometry, dim, start, keep, stream) for stream in streams])


def _measure(
    course: Course, geometry: Geometry, dim: int, start: str, keep: tuple[str, ...], rng: np.random.Generator
) -> Arrays:
    task = course.task
    data = draw_data(task, geometry, sample_count(task, dim), dim, rng)
    if start == "random":
        weights = rng.standard_normal((dim, task.units)) / math.sqrt(dim)
    else:
        weights = np.pad(geometry.start, ((0, dim - len(geometry.start)), (0, 0)))
    found, path = train(course, geometry, data, weights, keep, rng)
    return found | path.order_parameters(geometry) | fresh_scores(task, geometry, path, rng)


def _check_sizes(course: Course, geometry: Geometry, dim: int, runs: int, keep: tuple[str, ...]) -> int:
    """Refuse what cannot be simulated, and return how many runs make a piece of about a tenth of a second."""
    units, times, samples = course.task.units, course.steps + 1, sample_count(course.task, dim)
    if dim < len(geometry.start):
        raise ValueError(f"dim must be at least {len(geometry.start)}, the number of directions in the task, got {dim}")
    check_size("samples × dim", samples * dim, MOST_DATA_VALUES)
    check_size("samples × units²", samples * units**2, MOST_FIELD_VALUES)
    check_size("dim × units", dim * units, MOST_FIELD_VALUES)
    check_size("runs × the values kept per run", runs * stored_values(course, geometry, keep), MOST_STORED_VALUES)
    if "correlation" in keep:
        check_size("steps × units × dim, for the correlation,", times * units * dim, MOST_STORED_VALUES)
    if set(keep) - {"correlation"}:
        check_kernel_size(times, units, samples)
    return int(np.clip(3e8 / (times * (samples * dim * units + 1e5) + 20 * samples * dim), 1, 64))
