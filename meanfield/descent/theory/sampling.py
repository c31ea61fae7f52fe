"""Independent solutions of the effective process, as many as bring the Monte Carlo error within a tolerance.

N paths that hold r directions have a bias of order r/N. Smooth full-batch gradients open few directions, and ever
smaller ones, so enough paths settle it. Mini-batches and kinks open large ones at every step; there each replicate is
extrapolated in 1/N from a second solution with a quarter of the paths.
"""

import math
from typing import NamedTuple

import numpy as np

from ...errors import ConvergenceError
from ...parallel import Arrays, child_stream, stack_runs
from ...progress import ProgressBar
from ...results.base import mean_and_stderr
from ...validation import check_size
from ..course import Course
from ..objective import Smoothness
from ..tasks.base import Geometry
from .paths import Resolution, TooFewPaths, replicate

MOST_REPLICATES, MOST_DIRECTIONS = 64, 2048
_MOST_BASIS_VALUES, _MOST_PATHS, _LEAST_BATCH_PATHS = 150_000_000, 2**19, 64
_EXACT_CUTOFF, _SINGLE_PRECISION_CUTOFF = 1e-9, 2e-3
_COARSENING = 4


class Replicates(NamedTuple):
    """Each field with replicates first, and the number of paths in one replicate."""

    fields: Arrays
    paths: int
    bias: float
    """The order of the error from leaving out small parts of gradients, which replicates share."""


def sample(course: Course, geometry: Geometry, tolerance: float, keep: tuple[str, ...], seed: int) -> Replicates:
    """Add replicates, or start again with more paths, until the test loss has a standard error within `tolerance`."""
    sampler = _Sampler(course, geometry, tolerance, keep)
    runs: list[Arrays] = []
    fewest = 6 if sampler.is_full_rank else 8
    with ProgressBar(fewest, "replicate") as bar:
        while True:
            try:
                runs.append(sampler.run(child_stream(seed, sampler.paths, len(runs))))
            except TooFewPaths:
                if 2 * sampler.paths > sampler.most_paths(2 * sampler.paths // sampler.paths_per_direction):
                    raise ConvergenceError("the gradients span too many directions; take fewer steps") from None
                runs, sampler.paths = [], 2 * sampler.paths
                continue
            bar.update()
            if len(runs) < fewest:
                continue
            error, shift = _error_and_shift(runs)
            needed, excess = len(runs) * (error / tolerance) ** 2, shift / (2 * tolerance)
            if error <= tolerance and excess <= 1:
                fields = {name: array for name, array in stack_runs(runs).items() if name != "shift"}
                return Replicates(fields, sampler.paths, 10 * sampler.cutoff**2)
            if needed > MOST_REPLICATES or excess > 1:
                room = max(sampler.most_paths(course.steps * course.task.units) // sampler.paths, 1)
                factor = 2 ** math.floor(math.log2(min(max(needed / (2 * fewest), 2 * excess), room)))
                if needed > factor * MOST_REPLICATES or excess > factor:
                    raise ConvergenceError(
                        f"the Monte Carlo error of the loss is {max(error, shift):.2g}, and sampling cannot bring it "
                        f"to {tolerance:.2g}. Pass a larger tolerance; a rate near instability makes the error large"
                    )
                runs, sampler.paths = [], factor * sampler.paths
            bar.total = bar.done + (math.ceil(needed) - len(runs) if runs else fewest)


class _Sampler:
    """Chooses the resolution that suits a course, and solves replicates at it."""

    def __init__(self, course: Course, geometry: Geometry, tolerance: float, keep: tuple[str, ...]) -> None:
        self._course, self._geometry, self._keep = course, geometry, keep
        task, clusters, directions = course.task, len(geometry.means), course.steps * course.task.units
        self.is_full_rank = course.share < 1 or task.objective().smoothness is Smoothness.KINKED
        if self.is_full_rank:
            check_size("steps × units, with mini-batches or a kink,", directions, MOST_DIRECTIONS)
        check_size("1 / batch, for sampling,", 1 / course.share, _MOST_PATHS // _LEAST_BATCH_PATHS)
        # With a linear gradient the orthogonalized paths make all second moments exact, however few they are.
        is_linear = task.loss == "square" and task.head is None and not self.is_full_rank
        self.paths_per_direction = 8 if is_linear else 16 if self.is_full_rank else 32
        least = max(
            1024 if is_linear else 2048 if task.units == 1 else 4096,
            self.paths_per_direction * directions * self.is_full_rank,
            _LEAST_BATCH_PATHS / course.share,
            32 * clusters + 128 * len(geometry.start),
        )
        self.paths: int = clusters * 2 ** math.ceil(math.log2(least / clusters))
        self.cutoff = _EXACT_CUTOFF if is_linear else min(max(3 * tolerance, _EXACT_CUTOFF), 3e-3)
        is_single = self.cutoff >= _SINGLE_PRECISION_CUTOFF and _has_ordinary_scales(course, geometry)
        self._precision = np.float32 if is_single else np.float64

    def most_paths(self, directions: int) -> int:
        """Return how many paths fit in memory."""
        fixed = len(self._geometry.means) + len(self._geometry.start) + 4 * self._course.task.units**2
        return min(_MOST_PATHS, _MOST_BASIS_VALUES // (2 * min(directions, MOST_DIRECTIONS) + fixed))

    def run(self, rng: np.random.Generator) -> Arrays:
        """Return one replicate. Its field "shift" is what extrapolation added to the two losses."""
        directions = min(self.paths // self.paths_per_direction, MOST_DIRECTIONS)
        resolution = Resolution(self.paths, directions, self.cutoff, self._precision)
        fine = replicate(self._course, self._geometry, resolution, self._keep, rng)
        if not self.is_full_rank:
            return {**fine, "shift": np.zeros(1)}
        resolution = resolution._replace(paths=self.paths // _COARSENING)
        coarse = replicate(self._course, self._geometry, resolution, self._keep, rng)
        shifts = {name: (fine[name] - coarse[name]) / (_COARSENING - 1) for name in fine}
        shift = np.array([shifts["train_loss"], shifts["test_loss"]])
        return {**{name: fine[name] + shifts[name] for name in fine}, "shift": shift}


def _error_and_shift(runs: list[Arrays]) -> tuple[float, float]:
    """Return the largest standard error of the test loss, and the largest shift that noise cannot explain."""
    (loss, stderr), (shift, shift_stderr) = (
        mean_and_stderr(np.array([run[name] for run in runs])) for name in ("test_loss", "shift")
    )
    unit = np.maximum(np.abs(loss), 1)
    return float(np.max(stderr / unit)), float(np.max((np.abs(shift) - 3 * shift_stderr) / unit))


def _has_ordinary_scales(course: Course, geometry: Geometry) -> bool:
    """Return whether single precision, which halves the cost, has the range for this task."""
    arrays = geometry.means, geometry.start, course.task.clusters(geometry, 2).labels, course.task.head_start
    return all(not array.any() or 1e-3 < np.abs(array).max() < 1e3 for array in arrays)
