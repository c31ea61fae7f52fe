"""How much simulation goes into a figure, and the tables that a figure returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..dmft.model import Regression
from ..dmft.results import SimulatedCurve
from ..dmft.simulation.ensemble import simulate
from ..parallel import Arrays, run_ensemble, split_runs
from ..results.base import mean_and_stderr

FULL_RUNS = 100_000
Level = Literal["trial", "quick", "full"]
T = TypeVar("T")
Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class Effort:
    """How large a figure's simulations are, and where they run."""

    level: Level
    """Either "quick" for a look, "full" for the paper's sizes, "trial" for the least that runs every line."""
    n_jobs: int | None
    cache: Path | None

    def pick(self, *, trial: T, quick: T, full: T) -> T:
        """Return the setting that belongs to this level."""
        return {"trial": trial, "quick": quick, "full": full}[self.level]

    def runs(self, quick: int) -> int:
        """Return the number of data sets for a regression figure."""
        return self.pick(trial=min(quick, 60), quick=quick, full=FULL_RUNS)

    def simulate(
        self, model: Regression, times: ArrayLike, quick_runs: int, keep: tuple[str, ...] = ()
    ) -> SimulatedCurve:
        """Simulate with a seed that differs between system sizes."""
        runs = self.runs(quick_runs)
        return simulate(model, times, runs, keep, rng=int(model.samples), n_jobs=self.n_jobs, cache=self.cache)

    def average(
        self, measure: Callable[..., Arrays], arguments: tuple[Any, ...], quick_runs: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard error of ``measure(*arguments, streams)["values"]``.

        This serves quantities that are reduced from paths too large to keep for every run.
        """
        pieces = split_runs(self.runs(quick_runs), 200)
        return mean_and_stderr(run_ensemble(measure, arguments, pieces, 0, self.n_jobs, self.cache)[0]["values"])


def table(**columns: ArrayLike) -> Table:
    """Return columns of equal length; a single value is repeated."""
    return dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True))
