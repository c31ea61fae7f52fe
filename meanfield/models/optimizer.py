"""Gradient descent with momentum, mini-batches and a schedule."""

import numbers
from dataclasses import dataclass

import numpy as np

from ..validation import as_real_array, check_count, check_entries, check_finite, check_number

MOST_STEPS = 1_000_000
LARGEST_RATE, SMALLEST_SHARE = 1e300, 1e-30


@dataclass(frozen=True, eq=False, repr=False)
class GradientDescent:
    """Steps down the gradient g of a model's objective, as ``torch.optim.SGD`` takes them.

    ::

        p ← momentum · p − g,        w ← w + rate · p

    Parameters
    ----------
    rate : float, or array with one entry per step
        The learning rate. A schedule may hold zeros.
    steps : int
    momentum : float
        From 0 to below 1.
    batch : int, float or None
        An int is a number of samples and a float a share of them, so ``1`` is one sample and ``1.0`` is all, like None.
        Each sample enters each batch independently, and the batch's gradient is scaled to be unbiased.

    Examples
    --------
    >>> import numpy as np
    >>> import meanfield as mf
    >>> mf.GradientDescent(0.01, 1000, momentum=0.9, batch=32)
    GradientDescent(rate=0.01, steps=1000, momentum=0.9, batch=32)
    >>> mf.GradientDescent(np.linspace(0.1, 0, 50), 50, batch=0.25).batch_size(200)
    50.0
    """

    rate: float | np.ndarray
    steps: int
    momentum: float = 0.0
    batch: int | float | None = None

    def __post_init__(self) -> None:
        steps = check_count("steps", self.steps, most=MOST_STEPS)
        momentum = check_number("momentum", self.momentum)
        if momentum >= 1:
            raise ValueError(f"momentum must be below 1, got {momentum:g}")
        rate, batch = _check_rate(self.rate, steps), None if self.batch is None else check_batch(self.batch)
        if np.max(rate) > LARGEST_RATE:
            raise ValueError(f"rate must be at most {LARGEST_RATE:g}, got {np.max(rate):g}")
        vars(self).update(rate=rate, steps=steps, momentum=momentum, batch=batch)

    @property
    def rates(self) -> np.ndarray:
        """The rate of each step."""
        return np.full(self.steps, self.rate)

    def batch_size(self, samples: float) -> float:
        """Return the mean number of samples in a batch, out of `samples`."""
        if not isinstance(self.batch, int):
            return samples * (self.batch or 1.0)
        if self.batch > samples:
            raise ValueError(f"batch must not exceed the {samples:g} samples, got {self.batch}")
        return float(self.batch)

    def __repr__(self) -> str:
        rate = f"<schedule up to {self.rate.max():g}>" if isinstance(self.rate, np.ndarray) else self.rate
        return f"GradientDescent(rate={rate}, steps={self.steps}, momentum={self.momentum}, batch={self.batch})"


def _check_rate(rate: float | np.ndarray, steps: int) -> float | np.ndarray:
    if isinstance(rate, numbers.Real | np.bool_) or getattr(rate, "ndim", None) == 0:
        return check_number("rate", rate, positive=True)
    array = as_real_array("rate", rate, (1,))
    if len(array) != steps:
        raise ValueError(f"rate must be a number or have one entry for each of the {steps} steps, got {len(array)}")
    schedule = check_finite("rate", array)
    check_entries("rate", schedule, schedule >= 0, "zero or positive")
    if not schedule.any():
        raise ValueError("rate must be positive at some step, but the schedule is all zeros")
    schedule.flags.writeable = False
    return schedule


def check_batch(batch: int | float) -> int | float:
    """Return a count of samples as an int, or a share of them as a float."""
    size = check_number("batch", batch, positive=True)
    if isinstance(batch, int) or np.asarray(batch).dtype.kind in "iu":
        return int(size)
    if size > 1:
        raise ValueError(f"batch as a float is a share of the samples, at most 1; got {size:g}. Use an int for a count")
    if size < SMALLEST_SHARE:
        raise ValueError(f"batch as a share of the samples must be at least {SMALLEST_SHARE:g}, got {size:g}")
    return size
