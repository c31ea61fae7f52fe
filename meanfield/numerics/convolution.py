"""Causal convolutions: power series from their values on a circle, and the sums that build two-time functions."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from .jit import kernel, summing_kernel

ALIASING = 1e-14
_DIRECT = 2048


class Circle(NamedTuple):
    """Points x on the lower half of a circle just inside |x| = 1, starting next to x = 1.

    Values of a real power series there give its first coefficients by one FFT. Rounding errors grow with the
    index like `growth`, up to ALIASING^(−1/(2 points per term)).
    """

    log_points: np.ndarray
    twiddles: np.ndarray

    @classmethod
    def for_terms(cls, terms: int, points_per_term: int) -> "Circle":
        size = 2 * scipy.fft.next_fast_len(max(terms * points_per_term // 2, 64))
        log_radius = math.log(ALIASING) / (2 * size)
        log_points = log_radius - 1j * np.pi / size * (np.arange(size) + 0.5)
        return cls(log_points, np.exp(-log_points[0] * np.arange(terms)))

    @property
    def growth(self) -> np.ndarray:
        return np.abs(self.twiddles)

    def around(self, values: np.ndarray) -> np.ndarray:
        """Rearrange values at the points into those at every other point of the whole circle."""
        return np.concatenate([values[..., ::2], values[..., ::-2].conj()], axis=-1)

    def coefficients(self, around: np.ndarray, terms: int | None = None) -> np.ndarray:
        """Return the coefficients from values arranged by `around`, which are overwritten."""
        twiddles = self.twiddles[:terms]
        return (scipy.fft.ifft(around, overwrite_x=True)[..., : len(twiddles)] * twiddles).real


def convolve(forcing: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """Return Σ_{s ≤ t} memory[t − s] forcing[s], for each column of `memory`."""
    size = scipy.fft.next_fast_len(2 * len(memory), real=True)
    spectrum = scipy.fft.rfft(memory, size, axis=0)
    spectrum *= scipy.fft.rfft(forcing, size)[:, None]
    return scipy.fft.irfft(spectrum, size, axis=0)[: len(memory)]


def renew(forcing: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """Solve y[t] = forcing[t] + Σ_{s < t} memory[t − s] y[s], for a memory whose sizes sum to less than 1."""
    size = scipy.fft.next_fast_len(8 * len(forcing), real=True)
    damping = ALIASING ** (np.arange(len(forcing)) / size)
    spectrum = scipy.fft.rfft(forcing * damping, size) / (1 - scipy.fft.rfft(memory * damping, size))
    return scipy.fft.irfft(spectrum, size)[: len(forcing)] / damping


def crossed_sums(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Σ_{i ≤ t} (a[i] b[2t + 1 − i] − b[i] a[2t + 1 − i]), for t below len(b)/2.

    This is the diagonal of (a(x) b(y) − b(x) a(y))/(y − x). A shorter `a` ends in zeros. Pairs of indices that
    lie in different blocks go through FFTs, so the cost is n log² n.
    """
    if len(a) <= _DIRECT:
        return _crossed_directly(a, b, len(b) // 2)
    levels = math.ceil(math.log2(len(b) / _DIRECT))
    block = 2 * scipy.fft.next_fast_len(-(-len(b) // 2 ** (levels + 1)), real=True)
    padded = np.zeros((2, block * 2**levels))
    padded[0, : len(a)], padded[1, : len(b)] = a, b
    reaching = padded[:, : padded.shape[1] // 2].reshape(2, -1, block)
    sums = np.concatenate([_crossed_directly(one, other, block) for one, other in zip(*reaching, strict=True)])
    for _ in range(levels):
        pairs = max(padded.shape[1] // (4 * block), 1)
        first, second = scipy.fft.rfft(padded[:, : 2 * block * pairs].reshape(2, pairs, 2, block), 2 * block)
        crossed = scipy.fft.irfft(first[:, 0] * second[:, 1] - second[:, 0] * first[:, 1])[:, 1::2]
        reached = sums.reshape(pairs, -1)[:, block // 2 : 3 * block // 2]
        reached += crossed[:, : reached.shape[1]]
        block *= 2
    return sums[: len(b) // 2]


@summing_kernel
def _crossed_directly(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    sums, a_back, b_back = np.empty(count), a[::-1].copy(), b[::-1].copy()
    for t in range(count):
        total, n = 0.0, 2 * t + 1
        first = max(n + 1 - len(b), 0)
        early, late = a[first : t + 1], b_back[len(b) - 1 - n + first :]
        for i in range(len(early)):
            total += early[i] * late[i]
        first = max(n + 1 - len(a), 0)
        early, late = b[first : t + 1], a_back[len(a) - 1 - n + first :]
        for i in range(len(early)):
            total -= early[i] * late[i]
        sums[t] = total
    return sums


@kernel
def crossed_sums_by_lag(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the coefficient of x^t y^(t + lag) in the function of `crossed_sums`, indexed [t, lag]."""
    count = len(b) // 2
    sums, running, whole = np.zeros((count, count)), np.zeros(len(b)), np.zeros(len(b))
    for i in range(len(a)):
        whole[i] = a[i]
    for t in range(count):
        for k in range(t + 1, len(b) - t):
            running[t + k] += whole[t] * b[k] - b[t] * whole[k]
        for lag in range(count - t):
            sums[t, lag] = running[2 * t + 1 + lag]
    return sums


@kernel
def accumulate(rows: np.ndarray, decay: float) -> np.ndarray:
    """Add `decay` times the row before to each row, in place, and return the rows."""
    for t in range(1, len(rows)):
        for column in range(rows.shape[1]):
            rows[t, column] += decay * rows[t - 1, column]
    return rows
