"""The memory and response kernels of plain descent, from the curvature along a set of paths.

::

    R(s, t+1) = γ_t R(s, t) − η_t Σ_{s<r≤t} R(s, r) K(r, t) + η_t δ_st I
    K(s, t) = E[P_s],        P_t = C_t,        P_s = −C_s Σ_{s<r≤t} R(s, r) P_r / α

The paths are the effective samples of the theory, or the training rows of a real run.
"""

import numpy as np

from ..validation import check_size

KERNELS = ("memory", "response")
MOST_KERNEL_ROWS, MOST_CURVATURES = 2000, 100_000_000
_BLOCK = 16


class Kernels:
    """K and R, grown one step at a time. Both are stored as [s, unit, t, unit]."""

    def __init__(self, times: int, units: int, weights: np.ndarray, alpha: float) -> None:
        check_kernel_size(times, units, len(weights))
        self._weights, self._alpha, self._time = weights, alpha, 0
        self._curvatures, self._paths = np.empty((2, times, units, units, len(weights)))
        self.memory, self.response = np.zeros((2, times, units, times, units))

    def record(self, curvature: np.ndarray) -> None:
        """Take C at the present time, batch factor included, and fill in K(·, t)."""
        t, paths, units = self._time, self._paths, len(curvature)
        paths[t], self._curvatures[t] = curvature, curvature / -self._alpha
        flat, response = paths.reshape(len(paths) * units, -1), self.response.reshape(len(paths) * units, -1)
        for stop in range(t, 0, -_BLOCK):
            # All later times reach a block of earlier ones in one matrix product.
            start, later = max(stop - _BLOCK, 0), slice(stop * units, (t + 1) * units)
            sums = (response[start * units : stop * units, later] @ flat[later]).reshape(stop - start, units, -1)
            for s in range(stop - 1, start - 1, -1):
                near = slice((s + 1) * units, stop * units)
                total = sums[s - start] + response[s * units : (s + 1) * units, near] @ flat[near]
                np.einsum("ijn,jkn->ikn", self._curvatures[s], total.reshape(curvature.shape), out=paths[s])
        self.memory[: t + 1, :, t] = paths[: t + 1] @ self._weights

    def advance(self, rate: float, ridge: float) -> None:
        """Fill in R(·, t + 1), and move on to that time."""
        t, response = self._time, self.response
        pull = np.tensordot(response[:t, :, : t + 1], self.memory[: t + 1, :, t], 2)
        response[:t, :, t + 1] = (1 - rate * ridge) * response[:t, :, t] - rate * pull
        response[t, :, t + 1] = rate * np.eye(response.shape[1])
        self._time += 1

    def fields(self, keep: tuple[str, ...]) -> dict[str, np.ndarray]:
        """Return the kernels named in `keep`, as [t, s, unit, unit]."""
        return {name: getattr(self, name).transpose(2, 0, 1, 3) for name in KERNELS if name in keep}

    def reuse_bias(self, gradients: np.ndarray) -> np.ndarray:
        """Return Σ_{s<t} g_s R(s, t) / α at the present time, from gradients stored as [s, unit, path]."""
        t = self._time
        return np.tensordot(self.response[:t, :, t], gradients[:t], ((0, 1), (0, 1))) / self._alpha


def check_kernel_size(times: int, units: int, paths: int) -> None:
    """Refuse kernels that would not fit; their cost grows as the cube of the steps."""
    check_size("steps × units, for kernels or a certificate,", (times - 1) * units, MOST_KERNEL_ROWS)
    check_size("steps × units² × samples, for kernels or a certificate,", times * units**2 * paths, MOST_CURVATURES)
