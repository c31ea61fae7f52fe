"""Where a classifier's output changes sign along lines through the center of a Gaussian."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .objective import Objective


class Lines(NamedTuple):
    """The fields origins + r · steps, for one or two units. Every array has the line last."""

    objective: Objective
    origins: np.ndarray
    steps: np.ndarray
    head: np.ndarray
    labels: np.ndarray

    def wrong_share(self, radii: np.ndarray) -> np.ndarray:
        """Return the probability of a wrong sign on each line, searching it at the ascending `radii`."""
        values = self._output(radii[:, None])
        radii = np.repeat(radii[:, None], len(self.labels), axis=1)
        self._move_into_dips(radii, values)
        wrong = self.objective.error(values, self.labels)
        changes = np.diff(wrong, axis=0)
        node, line = np.nonzero(changes)
        ends = [node, node + 1], line
        crossings = self._take(line)._root(radii[ends], values[ends])
        if len(self.origins) == 1:
            beyond = ndtr(-crossings)
        else:  # in the plane, a line through the center carries the density |r| exp(−r²/2) / 2
            beyond = 0.5 + 0.5 * np.sign(crossings) * np.expm1(-0.5 * crossings**2)
        return wrong[0] + np.bincount(line, changes[node, line] * beyond, len(self.labels))

    def _take(self, lines: np.ndarray) -> "Lines":
        return Lines(self.objective, *(array.take(lines, axis=-1) for array in self[1:]))

    def _output(self, radii: np.ndarray) -> np.ndarray:
        fields = np.add(self.origins[:, None], self.steps[:, None] * radii, order="C")
        return self.objective.output(fields, self.head[:, None])

    def _move_into_dips(self, radii: np.ndarray, values: np.ndarray) -> None:
        """Move each node at which |f| dips to the bottom of the dip, where two sign changes may hide between nodes."""
        middle = values[1:-1]
        node, line = np.nonzero((middle * (values[:-2] - middle) > 0) & (middle * (values[2:] - middle) >= 0))
        around, sign, lines = ([node, node + 1, node + 2], line), np.sign(middle[node, line]), self._take(line)
        r, size = radii[around], values[around] * sign
        for _ in range(3):
            left, right = (r[1] - r[0]) * (size[2] - size[1]), (r[2] - r[1]) * (size[0] - size[1])
            vertex = r[1] + 0.5 * (right * (r[2] - r[1]) - left * (r[1] - r[0])) / np.maximum(left + right, 1e-300)
            found = lines._output(vertex[None])[0] * sign
            is_lower, is_left = found < size[1], vertex < r[1]
            r, size = (
                np.where(
                    is_lower,
                    np.where(is_left, [old[0], new, old[1]], [old[1], new, old[2]]),
                    np.where(is_left, [new, old[1], old[2]], [old[0], old[1], new]),
                )
                for old, new in ((r, vertex), (size, found))
            )
        radii[node + 1, line], values[node + 1, line] = r[1], size[1] * sign

    def _root(self, ends: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the root of f within each bracket, by the Illinois method."""
        (old, new), (old_value, new_value) = ends, values
        for _ in range(30 if len(self.origins) == 1 else 8):  # in the plane, the spacing of the lines limits accuracy
            gap = new_value - old_value
            root = new - new_value * (new - old) / np.where(gap == 0, np.inf, gap)
            value = self._output(root[None])[0]
            crossed = value * new_value < 0
            old, old_value = np.where(crossed, new, old), np.where(crossed, new_value, old_value / 2)
            new, new_value = root, value
        return new
