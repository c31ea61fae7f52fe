"""Independent solutions of the effective process, as many as bring the Monte Carlo error within a tolerance."""

import math
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ...errors import ConvergenceError
from ...parallel import QUIET_SECONDS
from ...results.base import mean_and_stderr
from ...validation import check_size
from ..course import Course
from ..model import Geometry
from ..objective import Smoothness
from .paths import PATHS_PER_DIRECTION, Resolution, TooFewPaths, replicate

LEAST_REPLICATES, MOST_REPLICATES = 8, 64
MOST_DIRECTIONS = 2048
_MOST_BASIS_VALUES, _MOST_PATHS = 150_000_000, 2**19
_EXACT_CUTOFF, _SINGLE_PRECISION_CUTOFF = 1e-9, 2e-3
_LEAST_BATCH_PATHS = 32


class Replicates(NamedTuple):
    """Each field with replicates first, and the number of paths in one replicate."""

    fields: dict[str, np.ndarray]
    paths: int
    bias: float
    """The order of the error from leaving out small parts of gradients, which replicates share."""


def sample(course: Course, geometry: Geometry, tolerance: float, keep: tuple[str, ...], seed: int) -> Replicates:
    """Add replicates, or start again with more paths, until the test loss has a standard error within `tolerance`."""
    task, clusters, directions = course.task, len(geometry.means), course.steps * course.task.units
    is_full_rank = course.share < 1 or task.objective().smoothness is Smoothness.KINKED
    if is_full_rank:
        check_size("steps × units, with mini-batches or a kink,", directions, MOST_DIRECTIONS)
    check_size("1 / batch, for sampling,", 1 / course.share, _MOST_PATHS // _LEAST_BATCH_PATHS)
    # With a linear gradient the orthogonalized paths make all second moments exact, however few they are.
    is_linear = task.loss == "square" and task.head is None and not is_full_rank
    least = max(
        1024 if is_linear else 2048 if task.units == 1 else 4096,
        PATHS_PER_DIRECTION * directions * is_full_rank,
        _LEAST_BATCH_PATHS / course.share,
        32 * (clusters + len(geometry.start)),
    )
    paths = clusters * 2 ** math.ceil(math.log2(least / clusters))
    cutoff = _EXACT_CUTOFF if is_linear else min(max(3 * tolerance, _EXACT_CUTOFF), 3e-3)
    is_single = cutoff >= _SINGLE_PRECISION_CUTOFF and _has_ordinary_scales(course, geometry)
    precision = np.float32 if is_single else np.float64
    runs: list[dict[str, np.ndarray]] = []
    with tqdm(total=LEAST_REPLICATES, unit="replicate", delay=QUIET_SECONDS, leave=False) as bar:
        while True:
            stream = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(paths, len(runs)))))
            try:
                runs.append(replicate(course, geometry, Resolution(paths, cutoff, precision), keep, stream))
            except TooFewPaths:
                if paths >= PATHS_PER_DIRECTION * MOST_DIRECTIONS:
                    raise ConvergenceError(
                        f"the gradients span more than {MOST_DIRECTIONS} directions; take fewer steps, or a lower rate"
                    ) from None
                runs, paths = [], 2 * paths
                continue
            bar.update()
            if len(runs) < LEAST_REPLICATES:
                continue
            mean, stderr = mean_and_stderr(np.array([run["test_loss"] for run in runs]))
            error = float(np.max(stderr / np.maximum(np.abs(mean), 1)))
            if error <= tolerance:
                return Replicates(
                    {name: np.array([run[name] for run in runs]) for name in runs[0]}, paths, 10 * cutoff**2
                )
            needed = len(runs) * (error / tolerance) ** 2
            if needed > MOST_REPLICATES:
                runs, paths = [], _more_paths(paths, needed, directions, error, tolerance)
            bar.total = bar.n + (math.ceil(needed) - len(runs) if runs else 2 * LEAST_REPLICATES)


def _has_ordinary_scales(course: Course, geometry: Geometry) -> bool:
    """Return whether single precision, which halves the cost, has the range for this task."""
    labels = course.task.clusters(geometry, 2).labels
    sizes = [
        np.abs(array).max(initial=0.0) for array in (geometry.means, geometry.start, labels, course.task.head_start)
    ]
    return all(size == 0 or 1e-3 < size < 1e3 for size in sizes)


def _more_paths(paths: int, replicates: float, directions: int, error: float, tolerance: float) -> int:
    """Return a number of paths with which fewer replicates do, or give up if none fits in memory."""
    most = min(_MOST_PATHS, _MOST_BASIS_VALUES // (2 * min(directions, MOST_DIRECTIONS)))
    factor = 2 ** math.floor(math.log2(min(replicates / (2 * LEAST_REPLICATES), max(most / paths, 1))))
    if replicates / factor > MOST_REPLICATES:
        raise ConvergenceError(
            f"the standard error of the test loss is {error:.2g}, and sampling cannot bring it to {tolerance:.2g}. "
            "Pass a larger tolerance; a rate near instability makes the error large"
        )
    return paths * factor
