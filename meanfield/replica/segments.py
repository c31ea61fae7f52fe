"""Branches of stationary points as the phase finder sees them, whatever theory they come from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

FOLD, INSTABILITY = "fold", "instability"


class Segment(NamedTuple):
    """A stretch of one branch on which α is monotone and stability does not change."""

    low: float
    high: float
    """The range of ln α."""
    stable: bool
    ends: tuple[str | None, str | None]
    """FOLD, INSTABILITY where units with Q = 0 change their stability, or None."""
    states: Callable[[np.ndarray], np.ndarray]
    """Maps values of ln α to one row each, in the layout of the theory."""
    rule: int | None = None
    """For continuous readouts, the rule for their jumps; None where all Q are 0."""

    def covers(self, log_alphas: Any) -> Any:
        return (log_alphas >= self.low) & (log_alphas <= self.high)
