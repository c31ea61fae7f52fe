"""The real data set that figures use."""

import numpy as np


def handwritten_digits() -> tuple[np.ndarray, np.ndarray]:
    """Return pixels from 0 to 1 and labels, from scikit-learn's copy of the UCI handwritten digits."""
    try:
        from sklearn.datasets import load_digits
    except ImportError as error:
        raise ImportError("it needs the digits that come with scikit-learn: pip install scikit-learn") from error
    pixels, labels = load_digits(return_X_y=True)
    return pixels / 16, labels
