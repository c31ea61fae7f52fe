"""A regression in natural units: the largest eigenvalue is 1, errors are moderate, the loss is a mean over samples."""

import math
from typing import NamedTuple

import numpy as np

from ...models.spectrum import Spectrum
from ..model import Regression
from .modes import COUNT, EIGENVALUE, POWER, RANK, compressed_modes, largest_eigenvalue, table_clear_of

SHORTEST_TIME, LONGEST_TIME = 1e-60, 1e60
SMALLEST_RIDGE = 1e-280


class Problem(NamedTuple):
    """What the kernels need. Noise and temperature are summed over outputs."""

    table: np.ndarray
    samples: float
    width: float
    rows: float
    modes: float
    null_power: float
    noise: float
    ridge: float
    temperature: float
    unit: float
    """The largest eigenvalue, in the model's units."""
    error_unit: float
    """The unit of power, noise, temperature and errors."""

    @property
    def trace(self) -> float:
        return float(self.table[COUNT] @ self.table[EIGENVALUE])

    @property
    def target_power(self) -> float:
        return float(self.table[POWER].sum()) + self.null_power


def clock_of(model: Regression) -> float:
    """Return the natural time that passes in one unit of the model's time."""
    return largest_eigenvalue(model.spectrum) * (model.samples if model.reduction == "sum" else 1.0)


def natural_problem(
    model: Regression, times: np.ndarray, counts: np.ndarray | None = None
) -> tuple[Problem, np.ndarray]:
    """Return a model and its sorted times in natural units. Times too short to change any digit become 0.

    The problem's modes also serve the sample `counts`, if given.
    """
    spectrum = model.spectrum
    unit, clock = largest_eigenvalue(spectrum), clock_of(model)
    longest = float(times.max(initial=0.0, where=times < math.inf))
    if longest * clock > LONGEST_TIME:
        raise ValueError(f"times must be at most {LONGEST_TIME / clock:g} for this model, or inf; got {longest:g}")
    natural = times * clock
    natural[natural < SHORTEST_TIME] = 0.0

    counts = np.array([model.samples]) if counts is None else counts
    ridges, temperatures = natural_rates(model, unit, counts)
    # The smallest |z + ridge| that will be asked for. With everything infinite, κ = 0 needs no resolution.
    capacities = np.minimum(counts, model.width)
    slowest = np.full(len(counts), 0.01 / max(longest * clock, 1.0))
    if times[-1] == math.inf:
        slowest = np.where((ridges > 0) | (capacities < math.inf), np.minimum(slowest, ridges), slowest)
    modes = compressed_modes(spectrum, capacities, slowest)
    table, noise = modes.table, model.noise_variance * spectrum.outputs
    # Far from 1, products of an error and the powers of a vanishing κ would leave the range of floats.
    size = max(modes.largest_power, noise, model.temperature)
    error_unit = size if 0 < size < 1e-20 or size > 1e20 else 1.0
    if error_unit != 1:
        table = table.copy()
        table[POWER] /= error_unit
    problem = Problem(
        table,
        float(counts[0]),
        model.width,
        float(spectrum.rows),
        float(modes.table[RANK, -1]) if spectrum.modes < math.inf else math.inf,
        modes.null_power / error_unit,
        noise / error_unit,
        float(ridges[0]),
        float(temperatures[0]) / error_unit,
        unit,
        error_unit,
    )
    return problem, natural


def with_table_clear_of(problem: Problem, spectrum: Spectrum, poles: np.ndarray) -> Problem:
    """Return the problem with nodes that serve these values of −κ, and no others."""
    table = table_clear_of(spectrum, poles)
    table[POWER] /= problem.error_unit
    return problem._replace(table=table)


def natural_rates(model: Regression, unit: float, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ridge in natural units, and the temperature of the mean loss, for each sample count."""
    weights = counts if model.reduction == "sum" else np.ones_like(counts)
    largest = LONGEST_TIME * unit * float(weights.min())
    if model.ridge > largest:
        raise ValueError(f"ridge must be at most {largest:g} for this model, got {model.ridge:g}")
    ridges = model.ridge / unit / weights
    return np.where(ridges < SMALLEST_RIDGE, 0.0, ridges), model.temperature * model.spectrum.outputs / weights
