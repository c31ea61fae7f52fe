"""A spectrum as a few hundred weighted nodes, so that no later step depends on the number of modes."""

import math
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...models.spectrum import MOST_MODES, PowerLaw, Spectrum
from ...numerics.compression import compress_bins, ends_clear_of, octave_ends, octaves_suffice_below
from ...numerics.interruptible import patiently
from ...numerics.rules import legendre_rule
from ...validation import check_size

# Rows of a table. A sum over modes of f(η) is Σ COUNT f(EIGENVALUE); RANK is the running sum of COUNT.
EIGENVALUE, COUNT, POWER, RANK = range(4)

SMALLEST_EIGENVALUE = 1e-200
"""Relative to the largest. Smaller modes count as null."""

# Σ_{i>I} f(i) − ∫_{I+½} f, as weights on f(I−3) … f(I+4): the midpoint Euler-Maclaurin series in differences.
_END_WEIGHTS = sum(
    coefficient * np.pad(np.poly(np.ones(order))[::-1], (7 - order) // 2)
    for order, coefficient in ((1, 1 / 24), (3, -17 / 5760), (5, 367 / 967680), (7, -27859 / 464486400))
)
_GAUSS_POINTS, _GAUSS_WEIGHTS = legendre_rule(8)


class Modes(NamedTuple):
    """A compressed spectrum, with eigenvalues in units of the largest."""

    table: np.ndarray
    unit: float
    null_power: float
    largest_power: float
    truncated: bool
    """Whether modes below SMALLEST_EIGENVALUE were counted as null."""
    ends: np.ndarray
    """The number of modes down to the end of each octave."""
    order: np.ndarray | None
    """Sorts the spectrum's arrays, unless they descend already."""


_compressed: WeakKeyDictionary[Spectrum, Modes] = WeakKeyDictionary()


def largest_eigenvalue(spectrum: Spectrum) -> float:
    """Return the unit of the compressed eigenvalues."""
    return _listed_modes(spectrum).unit


def compressed_modes(spectrum: Spectrum, capacities: np.ndarray, slowest: np.ndarray) -> Modes:
    """Return nodes that serve each capacity, min(samples, width), down to its |z + ridge| of `slowest`.

    |κ| stays above that rate, and above the eigenvalue whose rank is a few times the capacity.
    """
    modes = _listed_modes(spectrum)
    if spectrum.law and spectrum.modes == math.inf:
        resolution = _checked_resolution((4 * capacities + 1) ** -spectrum.law.decay, slowest)
        tail = _tail_table(spectrum.law, len(spectrum.eigenvalues), resolution)
        return modes._replace(table=np.concatenate([modes.table, tail], axis=1))
    if modes.truncated:
        by_rank = np.interp(2 * capacities, modes.table[RANK], modes.table[EIGENVALUE], right=0.0)
        _checked_resolution(by_rank, slowest)
    return modes


def table_clear_of(spectrum: Spectrum, poles: np.ndarray) -> np.ndarray:
    """Return a table for sums that have these complex poles −κ, which may come close to the modes.

    It is finer than octaves near a pole, and has a single bin for all modes far below every |κ|.
    """
    modes, nearest = _listed_modes(spectrum), float(np.abs(poles).min())
    level = octaves_suffice_below(poles, 0.25 * nearest)
    if spectrum.law and spectrum.modes == math.inf:
        listed = max(len(spectrum.eigenvalues), math.ceil(level ** (-1 / spectrum.law.decay)) + 4)
        check_size("the number of modes that this momentum resolves", listed, MOST_MODES)
        index = np.arange(1.0, listed - 3)
        eigenvalues, power = index**-spectrum.law.decay, index**-spectrum.law.target_decay
        rest = _tail_table(spectrum.law, listed, nearest)
    else:
        lasts = modes.ends - 1 if modes.order is None else modes.order[modes.ends - 1]
        count = modes.ends[np.count_nonzero(spectrum.eigenvalues[lasts[:-1]] > level * modes.unit)]
        leading = slice(count) if modes.order is None else modes.order[:count]
        eigenvalues, power = spectrum.eigenvalues[leading] / modes.unit, spectrum.power[leading]
        rest = modes.table[:, modes.table[EIGENVALUE] < eigenvalues[-1]]
    points = np.concatenate([eigenvalues, rest[EIGENVALUE]])
    counts, power = np.concatenate([np.ones(len(power)), rest[COUNT]]), np.concatenate([power, rest[POWER]])
    return compress_bins(points, counts, power, ends_clear_of(points, poles))


def _checked_resolution(by_rank: np.ndarray, slowest: np.ndarray) -> float:
    resolution = float(np.maximum(by_rank, slowest).min())
    if resolution < 1e20 * SMALLEST_EIGENVALUE:
        raise ValueError(
            f"the result depends on eigenvalues below {1e20 * SMALLEST_EIGENVALUE:g} of the largest, which is out "
            "of range; use a larger ridge, fewer samples or finite times"
        )
    return resolution


def _listed_modes(spectrum: Spectrum) -> Modes:
    if spectrum not in _compressed:
        _compressed[spectrum] = patiently(3000 * len(spectrum.eigenvalues), partial(_compress_listed_modes, spectrum))
    return _compressed[spectrum]


def _compress_listed_modes(spectrum: Spectrum) -> Modes:
    eigenvalues, power, order = spectrum.eigenvalues, spectrum.power, None
    if spectrum.modes == math.inf:
        eigenvalues, power = eigenvalues[:-4], power[:-4]  # the tail's end correction starts here
    if (eigenvalues[1:] > eigenvalues[:-1]).any():
        order = np.argsort(eigenvalues)[::-1]
        eigenvalues, power = eigenvalues[order], power[order]
    unit = float(eigenvalues[0])
    eigenvalues = eigenvalues / unit
    kept = len(eigenvalues) - int(np.searchsorted(eigenvalues[::-1], SMALLEST_EIGENVALUE))
    # Late in training −κ comes close to the smallest eigenvalue, so the octaves crowd toward it.
    origin = 0.0 if spectrum.modes == math.inf else eigenvalues[kept - 1] * (1 - 2.0**-10)
    ends = octave_ends(eigenvalues[:kept], origin)
    table = compress_bins(eigenvalues[:kept], np.ones(kept), power[:kept].copy(), ends)
    null_power = spectrum.residual + float(power[kept:].sum())
    largest_power = max(float(table[POWER].max()), null_power)
    return Modes(table, unit, null_power, largest_power, kept < len(eigenvalues), ends, order)


def _tail_table(law: PowerLaw, listed: int, resolution: float) -> np.ndarray:
    """Tabulate the modes past ``listed - 4``: end terms, Gauss nodes by octave, then two lumps for the rest."""
    a, b = law.decay, law.target_decay
    step, first = math.log(2) / a, math.log(listed + 0.5)
    # The lumps match two moments each, so their error is of order (η/κ)².
    octaves = max(1, math.ceil((-math.log(1e-8 * resolution) / a - first) / step))
    smooth = np.exp(first + step * (np.arange(octaves)[:, None] + _GAUSS_POINTS))
    index = np.concatenate([np.arange(listed - 3.0, listed + 5), smooth.ravel()])
    count = np.concatenate([_END_WEIGHTS + (np.arange(8) < 4), (smooth * (step * _GAUSS_WEIGHTS)).ravel()])

    last = math.exp(first + step * octaves)
    trace_mean, power_mean = last**-a * (a - 1) / (2 * a - 1), last**-a * (b - 1) / (a + b - 1)
    table = np.empty((4, len(index) + 2))
    table[EIGENVALUE] = np.append(index**-a, (trace_mean, power_mean))
    table[COUNT] = np.append(count, (last ** (1 - a) / (a - 1) / trace_mean, 0.0))
    table[POWER] = np.append(count * index ** (1 - b) / index, (0.0, last ** (1 - b) / (b - 1)))
    table = table.take(np.argsort(-table[EIGENVALUE]), axis=1)
    table[RANK] = listed - 4 + np.cumsum(table[COUNT])
    return table
