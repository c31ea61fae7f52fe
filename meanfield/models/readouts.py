"""Laws of the readout weights v of a network's last hidden layer."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..validation import as_real_array, check_choice, check_entries, check_finite, check_size

MOST_ATOMS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Atoms:
    """A law with finitely many values: P(v = values[j]) = probabilities[j].

    Parameters
    ----------
    values : array_like
        E v² need not be 1. They are sorted, and equal ones are merged.
    probabilities : array_like or None
        They must sum to 1. The default is equal probabilities.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.Atoms([2, 0, 2], [0.25, 0.5, 0.25])
    Atoms([0.0, 2.0], [0.5, 0.5])
    """

    values: np.ndarray
    probabilities: np.ndarray = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        values = as_real_array("values", self.values, (1,))
        check_size("the number of values", len(values), MOST_ATOMS)
        values = check_finite("values", values)
        given = np.full(len(values), 1 / len(values)) if self.probabilities is None else self.probabilities
        probabilities = check_finite("probabilities", as_real_array("probabilities", given, (1,)))
        if len(probabilities) != len(values):
            raise ValueError(f"probabilities must have one entry per value: got {len(probabilities)} for {len(values)}")
        check_entries("probabilities", probabilities, probabilities >= 0, "non-negative")
        if abs(probabilities.sum() - 1) > 1e-9:
            raise ValueError(f"probabilities must sum to 1, but sum to {probabilities.sum():.12g}")
        values, place = np.unique(values[probabilities > 0], return_inverse=True)
        probabilities = np.bincount(place, probabilities[probabilities > 0]) / probabilities.sum()
        if not values.any():
            raise ValueError("values must not all be zero")
        values.flags.writeable = probabilities.flags.writeable = False
        vars(self).update(values=values, probabilities=probabilities)

    @property
    def mean(self) -> float:
        """E v."""
        return float(self.probabilities @ self.values)

    @property
    def mean_square(self) -> float:
        """E v²."""
        return float(self.probabilities @ self.values**2)

    def __repr__(self) -> str:
        if len(self.values) > 8:
            return f"<{len(self.values)} atoms from {self.values[0]:g} to {self.values[-1]:g}>"
        return f"Atoms({self.values.tolist()}, {self.probabilities.tolist()})"


class Continuum(NamedTuple):
    """A symmetric law with a density, and E v² = 1."""

    name: str
    largest: float
    mean: float = 0.0
    mean_square: float = 1.0


UNIFORM, GAUSSIAN = Continuum("uniform", math.sqrt(3)), Continuum("gaussian", math.inf)
Law = Atoms | Continuum

_NAMED: dict[str, Law] = {
    "ones": Atoms(np.ones(1)),
    "rademacher": Atoms(np.array([-1.0, 1.0])),
    "four_point": Atoms(np.array([-3, -1, 1, 3]) / math.sqrt(5)),
    "uniform": UNIFORM,
    "gaussian": GAUSSIAN,
}


def readout_law(readouts: str | Law) -> Law:
    """Return the law that a ``readouts`` argument names."""
    if isinstance(readouts, Law):
        return readouts
    if not isinstance(readouts, str):
        raise TypeError(f"readouts must be a name or mf.Atoms(values, probabilities), got {type(readouts).__name__}")
    return _NAMED[check_choice("readouts", readouts, _NAMED)]


def group_by_amplitude(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct |v|, ascending, and the place of each value among them. Rounding makes no difference."""
    sizes = np.sort(np.abs(values))
    amplitudes = sizes[np.diff(sizes, prepend=-np.inf) > 1e-13 * sizes[-1]]
    return amplitudes, np.searchsorted(amplitudes, np.abs(values), "right") - 1
