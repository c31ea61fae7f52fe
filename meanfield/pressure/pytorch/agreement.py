"""Whether two passes through a model gave the same numbers, up to rounding."""

import numpy as np


def same_rows(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two matrices agree, relative to the largest entry of each row."""
    tolerance = 1e-9 if first.dtype == np.float64 else 1e-4
    with np.errstate(all="ignore"):
        return first.shape == second.shape and bool((np.abs(first - second) <= tolerance * _largest(first)).all())


def same_directions(first: np.ndarray, second: np.ndarray) -> bool:
    """Like `same_rows`, up to a positive factor for each row, such as that of a mean over the batch."""
    with np.errstate(all="ignore"):
        return same_rows(first / _largest(first), second / _largest(second))


def _largest(rows: np.ndarray) -> np.ndarray:
    return np.abs(rows).max(axis=1, keepdims=True, initial=np.finfo(rows.dtype).tiny)
