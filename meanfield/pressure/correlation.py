"""How a readout moves with the train-validation gap along a run."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..results import plots
from ..results.base import Result, mean_and_stderr
from ..results.storage import RUN, Variables
from ..validation import as_real_array, check_count, check_finite, check_size
from .arguments import without_torch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STATISTICS = ("level", "partial", "paired")
_FLAT = {"level": "is constant", "partial": "is a straight line in time", "paired": "changes equally in every interval"}
MOST_POINTS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Association(Result):
    """Three correlations, each the mean over runs. One that does not exist is None, and `undefined` says why."""

    axis: str = "lag"
    lag: int
    level: np.float64 | None = None
    partial: np.float64 | None = None
    paired: np.float64 | None = None
    level_stderr: np.float64 | None = None
    """From the scatter between runs; inf for a single run."""
    partial_stderr: np.float64 | None = None
    paired_stderr: np.float64 | None = None
    runs: SimpleNamespace
    """The three correlations in each run: ``runs.level`` and so on."""
    positive: dict[str, int]
    """In how many runs each statistic that exists is above 0."""
    undefined: dict[str, str]

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the correlations as bars, with a dot for each run, and return the axes."""
        ax = plots.axes_or_new(ax)
        for place, name in enumerate(STATISTICS):
            if name in self.undefined:
                ax.text(place, 0.05, "undefined", horizontalalignment="center")
            else:
                runs = getattr(self.runs, name)
                ax.bar(place, getattr(self, name), **plots.styled(style, color="C0"))
                ax.plot(np.full(len(runs), place), runs, "k.")
        ax.axhline(0, color="k", linewidth=0.8)
        ax.set_xticks(range(len(STATISTICS)), STATISTICS)
        ax.set(xlim=(-0.6, 2.6), ylim=(-1.05, 1.05), ylabel="correlation with the gap")
        return ax

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "runs": self.model["runs"]}

    def variables(self) -> Variables:
        single = {f"runs_{name}": self._variable(name, getattr(self.runs, name), RUN) for name in self.positive}
        return {**super().variables(), **single}

    def __repr__(self) -> str:
        return f"<Association {'; '.join(f'{name} {self._describe(name)}' for name in STATISTICS)}>"

    def _describe(self, name: str) -> str:
        if name in self.undefined:
            return f"undefined ({self.undefined[name]})"
        runs = self.model["runs"]
        spread = f" ± {getattr(self, name + '_stderr'):.2f} ({self.positive[name]} of {runs} positive)"
        return f"{getattr(self, name):+.2f}{spread if runs > 1 else ''}"


def association(density: ArrayLike, gap: ArrayLike, lag: int) -> Association:
    """Correlate a readout with the gap along a run, in three ways.

    ::

        level   = corr(D_t, gap_t)
        partial = the same, after a least-squares line in t is removed from each
        paired  = corr(D_{t+lag} − D_t, gap_{t+lag} − gap_t),    t = 0, lag, 2 lag, …

    Any two series that drift have a high `level`. The points are autocorrelated, so there is no p-value: repeat the
    run and count signs.

    Parameters
    ----------
    density, gap : array_like
        Series at the same evenly spaced times, or matrices with one run in each row.
    lag : int
        The number of points in an interval of `paired`, usually an epoch.

    Returns
    -------
    Association
        A correlation that does not exist, as for a constant series, is None, with the reason in ``.undefined``.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.pressure.association([1, 3, 2, 5, 4], [0.0, 0.1, 0.3, 0.3, 0.4], lag=1)
    <Association level +0.67; partial -0.59; paired -0.79>
    >>> mf.pressure.association([2, 2, 2, 2, 2], [0.0, 0.1, 0.3, 0.3, 0.4], lag=1).undefined["level"]
    'density is constant'
    """
    series = {"density": _Series("density", density), "gap": _Series("gap", gap)}
    shapes = [one.shape for one in series.values()]
    if shapes[0] != shapes[1]:
        raise ValueError(f"density and gap must have the same shape, got {shapes[0]} and {shapes[1]}")
    runs, points = series["gap"].values.shape
    lag = check_count("lag", lag)
    if lag >= points:
        raise ValueError(f"lag must be less than the number of points, which is {points}; got {lag}")

    # With fewer points a correlation is ±1 whatever the data.
    least_points = {"level": 3, "partial": 4, "paired": 3 * lag + 1}
    fields: dict[str, Any] = {}
    correlations, undefined = {}, {}
    for name in STATISTICS:
        if points < least_points[name]:
            undefined[name] = f"it needs {least_points[name]} points, and there are {points}"
            continue
        x, y = (one.deviations(name, lag) for one in series.values())
        if reason := series["density"].flaw(name, x) or series["gap"].flaw(name, y):
            undefined[name] = reason
            continue
        correlations[name] = np.clip(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)), -1, 1)
        fields[name], fields[f"{name}_stderr"] = mean_and_stderr(correlations[name])
    return Association(
        model={"points": points, "runs": runs},
        lag=lag,
        runs=SimpleNamespace(**{name: correlations.get(name) for name in STATISTICS}),
        positive={name: int((values > 0).sum()) for name, values in correlations.items()},
        undefined=undefined,
        **fields,
    )


class _Series:
    """Runs in rows, each scaled to a largest value near 1."""

    def __init__(self, name: str, values: ArrayLike) -> None:
        array = as_real_array(name, without_torch(values), (1, 2))
        check_size(f"the size of {name}", array.size, MOST_POINTS)
        self.name, self.shape = name, array.shape
        self._rounding = 4 * float(np.finfo(array.dtype if array.dtype in (np.float16, np.float32) else float).eps)
        rows = np.atleast_2d(check_finite(name, array))
        self.values = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])

    def deviations(self, statistic: str, lag: int) -> np.ndarray:
        """Return the centered rows that a statistic correlates."""
        rows = np.diff(self.values[:, ::lag]) if statistic == "paired" else self.values - self.values[:, :1]
        rows = rows - rows.mean(axis=1, keepdims=True)
        if statistic == "partial":
            time = np.linspace(-1, 1, rows.shape[1])
            rows -= np.outer((rows * time).sum(axis=1) / (time * time).sum(), time)
        return rows

    def flaw(self, statistic: str, deviations: np.ndarray) -> str | None:
        """Say why the deviations are only rounding in some run, if they are."""
        flat = np.abs(deviations).max(axis=1) <= self._rounding
        if not flat.any():
            return None
        run = int(flat.argmax())
        constant = np.ptp(self.values[run]) <= 2 * self._rounding
        return f"{self.name} {_FLAT['level' if constant else statistic]}{f' in run {run}' if len(flat) > 1 else ''}"
