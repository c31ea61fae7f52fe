"""Products of a few rows with a large matrix, which is where both the theory and the simulator spend their time."""

import numpy as np


def thin_product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return rows @ matrix. On two or three rows BLAS is faster one row at a time, since it then copies nothing."""
    return (rows[:, None] @ matrix)[:, 0] if 1 < len(rows) <= 3 else rows @ matrix
