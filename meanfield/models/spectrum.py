"""The spectrum of a regression task: feature variances, and the target power along each feature."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..files import PathLike
from ..validation import (
    as_real_array,
    check_between,
    check_count,
    check_entries,
    check_finite,
    check_number,
    check_size,
)
from .dataset import Dataset, decompose_features, decompose_kernel, precision_of
from .spectrum_file import read_spectrum

MOST_MODES = 50_000_000
STEEPEST_INFINITE_DECAY = 30.0
WIDEST_SCALE = 1e200


class PowerLaw(NamedTuple):
    """The recipe of a power-law spectrum."""

    decay: float
    target_decay: float
    modes: float


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """Eigenvalues η of the feature covariance, and the target power η w̄² in each mode.

    Parameters
    ----------
    eigenvalues : array_like, shape (modes,)
        In any order. Zeros, and negative values at the level of rounding, are null modes: they are dropped
        and their power joins `residual`.
    power : array_like, shape (modes,) or (modes, outputs)
        ``eigenvalues * teacher**2``. Several outputs are summed.
    residual : float
        Target power outside the features. It acts as label noise, and is part of the test error.
    rows : int or inf
        The number of rows on which the spectrum was measured. If finite, predictions are for fresh rows.
    outputs : int
        How many outputs a one-dimensional `power` already sums. Each has its own label and thermal noise.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.Spectrum([1.0, 0.5, 0.0], [0.6, 0.3, 0.1])
    Spectrum(modes=2, residual=0.1)
    """

    eigenvalues: np.ndarray
    power: np.ndarray
    residual: float = 0.0
    rows: float = math.inf
    outputs: int = field(default=1, kw_only=True)
    law: PowerLaw | None = field(default=None, init=False)
    """Set by `power_law`. If it is infinite, the arrays hold its leading modes only."""
    dataset: Dataset | None = field(default=None, init=False)
    """The rows themselves, kept by `from_kernel` and `from_features` for simulations."""

    def __post_init__(self) -> None:
        eigenvalues, power = _check_modes(self.eigenvalues, self.power)
        residual = check_number("residual", self.residual)
        outputs = check_count("outputs", self.outputs)
        if power.ndim == 2:
            if outputs not in (1, power.shape[1]):
                raise ValueError(f"outputs is {outputs}, but power has {power.shape[1]} columns")
            outputs, power = power.shape[1], power.sum(axis=1)
        if eigenvalues.min() <= 0:
            kept = eigenvalues > 0
            residual += float(power[~kept].sum())
            eigenvalues, power = eigenvalues[kept], power[kept]
        eigenvalues.flags.writeable = power.flags.writeable = False
        rows = _check_rows(self.rows, len(eigenvalues), residual)
        vars(self).update(eigenvalues=eigenvalues, power=power, residual=residual, rows=rows, outputs=outputs)

    @classmethod
    def power_law(cls, decay: float, target_decay: float | None = None, modes: float = math.inf) -> Self:
        """Return the spectrum with eigenvalues i^−decay and power i^−target_decay, for i = 1 … modes.

        Parameters
        ----------
        decay, target_decay : float
            Both must exceed 1 if `modes` is infinite. The default `target_decay` is `decay`: unit weights.
        modes : int or inf

        Examples
        --------
        >>> import meanfield as mf
        >>> mf.Spectrum.power_law(2.0, modes=2).eigenvalues
        array([1.  , 0.25])
        """
        decay = check_number("decay", decay)
        target_decay = decay if target_decay is None else check_number("target_decay", target_decay)
        modes = check_number("modes", modes, positive=True, infinite=True)
        if modes < math.inf:
            listed = check_count("modes", modes, most=MOST_MODES)
        else:
            for name, exponent in (("decay", decay), ("target_decay", target_decay)):
                if not 1 < exponent <= STEEPEST_INFINITE_DECAY:
                    raise ValueError(
                        f"{name} must exceed 1 (a finite sum) and be at most {STEEPEST_INFINITE_DECAY:g} "
                        f"for infinitely many modes, got {exponent:g}; or give a finite number of modes"
                    )
            # From here on the summands vary slowly enough for the Euler-Maclaurin formula.
            listed = math.ceil(64 * decay)
        index = np.arange(1.0, listed + 1)
        eigenvalues = index**-decay
        spectrum = cls(eigenvalues, eigenvalues if target_decay == decay else index**-target_decay)
        vars(spectrum).update(law=PowerLaw(decay, target_decay, modes))
        return spectrum

    @classmethod
    def from_kernel(cls, gram: ArrayLike, targets: ArrayLike) -> Self:
        """Measure the spectrum of M rows from their Gram matrix.

        With eigenpairs (η, u) of ``gram / M``, the power of a mode is Σ_outputs (u·y)² / M. Eigenvalues at
        the rounding level of the matrix's own precision are null modes.

        Parameters
        ----------
        gram : array_like, shape (M, M)
            Symmetric and positive semi-definite.
        targets : array_like, shape (M,) or (M, outputs)

        Examples
        --------
        >>> import meanfield as mf
        >>> mf.Spectrum.from_kernel([[1.0, 1.0], [1.0, 1.0]], [1.0, 0.0])
        Spectrum(modes=1, residual=0.25, rows=2)
        """
        return cls._measured(decompose_kernel(gram, targets))

    @classmethod
    def from_features(cls, X: ArrayLike, targets: ArrayLike) -> Self:
        """Measure the spectrum of M rows from their features: that of the kernel X Xᵀ, by an SVD of X.

        Parameters
        ----------
        X : array_like, shape (M, features)
            Used as given: nothing is centered and no intercept is added.
        targets : array_like, shape (M,) or (M, outputs)

        Examples
        --------
        >>> import meanfield as mf
        >>> mf.Spectrum.from_features([[1.0], [1.0]], [1.0, 0.0])
        Spectrum(modes=1, residual=0.25, rows=2)
        """
        return cls._measured(decompose_features(X, targets))

    @classmethod
    def load(cls, path: PathLike, rows: float = math.inf) -> Self:
        """Read a comma-separated UTF-8 file with the columns ``eigenvalue`` and ``power``.

        Parameters
        ----------
        path : path-like
            Letter case, other columns, empty rows and title lines above the header do not matter.
        rows : int or inf
            The number of rows on which the spectrum was measured.

        Examples
        --------
        >>> import pathlib, meanfield as mf
        >>> _ = pathlib.Path("spectrum.csv").write_text("eigenvalue,power\\n1,0.6\\n0.5,0.4\\n")
        >>> mf.Spectrum.load("spectrum.csv", rows=1000)
        Spectrum(modes=2, rows=1000)
        """
        return cls(*read_spectrum(path, MOST_MODES), rows=rows)

    @classmethod
    def _measured(cls, dataset: Dataset) -> Self:
        spectrum = cls(dataset.eigenvalues, dataset.power, dataset.residual, rows=len(dataset.targets))
        vars(spectrum).update(dataset=dataset)
        return spectrum

    @property
    def modes(self) -> float:
        """The number of modes with a positive eigenvalue; inf for an infinite power law."""
        return math.inf if self.law and self.law.modes == math.inf else len(self.eigenvalues)

    def describe(self) -> dict[str, Any]:
        """Return the arguments that rebuild this spectrum: those of `power_law`, or of the class itself."""
        if self.law:
            return self.law._asdict()
        return {name: getattr(self, name) for name in ("eigenvalues", "power", "residual", "rows", "outputs")}

    def __repr__(self) -> str:
        if self.law:
            return "Spectrum.power_law({:g}, {:g}, modes={:.0f})".format(*self.law)
        defaults = {"modes": 0, "residual": 0, "rows": math.inf, "outputs": 1}
        shown = (f"{name}={getattr(self, name):.9g}" for name in defaults if getattr(self, name) != defaults[name])
        return f"Spectrum({', '.join(shown)})"


def _check_modes(eigenvalues: ArrayLike, power: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    given = as_real_array("eigenvalues", eigenvalues, (1,))
    power = as_real_array("power", power, (1, 2))
    check_size("the length of eigenvalues", len(given), MOST_MODES)
    if len(power) != len(given):
        raise ValueError(f"power must have one entry per eigenvalue: got {len(power)} for {len(given)} eigenvalues")
    values, power = check_finite("eigenvalues", given), check_finite("power", power)
    largest = values.max()
    precision = precision_of(given)
    rounding = min(8 * math.sqrt(len(values)) * precision, math.sqrt(precision)) * max(largest, 0.0)
    check_entries("eigenvalues", values, values >= -rounding, "non-negative up to rounding")
    check_entries("power", power, power >= 0, "non-negative")
    if largest <= 0:
        raise ValueError("eigenvalues must include a positive one, but all are zero")
    check_between("the largest of eigenvalues", largest, 1 / WIDEST_SCALE, WIDEST_SCALE)
    return values, power


def _check_rows(rows: float, modes: int, residual: float) -> float:
    if check_number("rows", rows, positive=True, infinite=True) == math.inf:
        return math.inf
    count = check_count("rows", rows)
    if count < modes:
        raise ValueError(f"rows must be at least the number of positive eigenvalues, {modes}; got {count}")
    if count == modes and residual > 0:
        raise ValueError(f"residual must be 0 when {modes} modes span all {count} rows, got {residual:g}")
    return count
