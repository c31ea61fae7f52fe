"""The regression problem that both the theory and the simulator take."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..models.optimizer import GradientDescent
from ..models.spectrum import Spectrum
from ..validation import check_axis, check_between, check_choice, check_number, check_size, check_type

MOST_TIMES = 1_000_000
MOST_MATRIX_TIMES = 3_000
MOST_STORED_VALUES = 500_000_000
SMALLEST_SIZE, LARGEST_SIZE = 1e-9, 1e30


@dataclass(frozen=True)
class Regression:
    """Linear regression on P samples, trained from w = 0 by gradient flow or Langevin dynamics.

    ::

        H(w) = ½ Σ (y − w·ψ)² + ½ ridge |w|²,        dw = −∇H dt + √(2 temperature) dW

    Parameters
    ----------
    spectrum : Spectrum
    samples : float
        P. The theory takes fractions, and inf with ``reduction="mean"``.
    ridge : float
        scikit-learn's ``alpha``.
    temperature : float
        At t = inf the weights are a sample of exp(−H / temperature), the Bayesian posterior.
    noise_variance : float
        Of Gaussian noise added to each training label.
    width : float
        The student sees this many random projections of the features; inf for the features themselves.
    reduction : {"sum", "mean"}
        "mean" divides the first term of H by P.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.dmft.Regression(mf.Spectrum.power_law(1.5), samples=100, ridge=1e-3).samples
    100.0
    """

    spectrum: Spectrum
    samples: float
    ridge: float = 0.0
    temperature: float = 0.0
    noise_variance: float = 0.0
    width: float = math.inf
    reduction: str = "sum"

    def __post_init__(self) -> None:
        check_type("spectrum", self.spectrum, Spectrum)
        check_choice("reduction", self.reduction, ("sum", "mean"))
        for name in ("ridge", "temperature", "noise_variance"):
            vars(self)[name] = check_number(name, getattr(self, name))
        for name in ("samples", "width"):
            size = vars(self)[name] = check_number(name, getattr(self, name), positive=True, infinite=True)
            if size < math.inf:
                check_between(name, size, SMALLEST_SIZE, LARGEST_SIZE)
        if self.samples > self.spectrum.rows:
            raise ValueError(
                f"samples must not exceed the {self.spectrum.rows} rows on which the spectrum was measured, "
                f"got {self.samples:g}: the rows say nothing about modes below their resolution"
            )
        if self.samples == math.inf and self.reduction == "sum":
            raise ValueError('samples must be finite with reduction="sum"; use reduction="mean" for samples=inf')


def times_of(times: ArrayLike | GradientDescent, most: int) -> np.ndarray:
    """Return checked times, or an optimizer's steps from 0."""
    if isinstance(times, GradientDescent):
        check_size("steps", times.steps, most)
        return np.arange(times.steps + 1.0)
    return check_axis("times", times, most=most)
