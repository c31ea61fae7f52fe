"""A system in the coordinates in which its curves are followed.

A point holds asinh(unknown / its typical size), and then the parameter mapped so that its range is [0, 1].
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgeev

from ..numerics.jit import kernel
from .compiler.instructions import LANES
from .compiler.machine import evaluate
from .settling import SOLVED
from .system import System

Linearization = tuple[np.ndarray, np.ndarray, np.ndarray, bool]
"""What `_linearize` fills in and returns."""
_QUICK_EFFORT = 75
_MARGIN, _ROUNDING = 0.3, 1e-9


@kernel
def _linearize(
    tape: np.ndarray,
    values: np.ndarray,
    register_count: int,
    out: np.ndarray,
    scales: np.ndarray,
    point: np.ndarray,
    speed: float,
    residuals: np.ndarray,
    jacobian: np.ndarray,
    sizes: np.ndarray,
) -> bool:
    """Fill in residuals and Jacobian in units of the rows' sizes, and those. Return whether means were resolved."""
    n, resolved, registers = len(scales), True, np.empty((register_count, LANES))
    # Rounding may put a branch that runs along 0 just outside the domain. The second pass extends it from there.
    for snap in (0.0, _ROUNDING):
        for i in range(n):
            values[i] = scales[i] * math.sinh(point[i]) if abs(point[i]) >= snap else 0.0
        resolved = evaluate(tape, values, registers, out)
        valid = True
        for i in range(len(out)):
            valid = valid and (abs(out[i]) < math.inf if i < n * (n + 2) else out[i] >= 0)
        for i in range(n):
            residuals[i], sizes[i] = out[i] if valid else math.nan, 1e-300
            for j in range(n + 1):
                jacobian[i, j] = out[n + i * (n + 1) + j] * (scales[j] * math.cosh(point[j]) if j < n else speed)
                residuals[i] += jacobian[i, j] * point[j] if j < n and abs(point[j]) < snap else 0.0
                sizes[i] = max(sizes[i], abs(jacobian[i, j]))
            residuals[i] /= sizes[i]
            for j in range(n + 1):
                jacobian[i, j] /= sizes[i]
        if valid:
            return True
    return resolved


@kernel
def _by_unknowns(jacobian: np.ndarray, sizes: np.ndarray, scales: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the derivatives by the unknowns themselves, with 0 for those that do not exist."""
    plain = np.empty((len(scales), len(scales)))
    for j in range(len(scales)):
        for i in range(len(scales)):
            slope = jacobian[i, j] * sizes[i] / (scales[j] * math.cosh(point[j]))
            plain[i, j] = slope if abs(slope) < math.inf else 0.0
    return plain


class Chart:
    """The system in the coordinates of points."""

    def __init__(self, system: System, index: int, limits: tuple[float, float], values: Sequence[float]) -> None:
        self.system, self.index, self.limits, self.program = system, index, limits, system.linearization(index)
        self.effort = _QUICK_EFFORT
        self.fixed, self.scales = list(values), np.ones(system.size)
        self._values = np.array(self.fixed + self.program.constants, dtype=float)
        self._last: tuple[bytes, Any] = b"", None
        low, high = limits
        self.logarithmic = low > 0 and high > 50 * low
        # Folds just outside the range join branches inside it. The parameter keeps its sign there.
        self.bounds = -_MARGIN, 1 + _MARGIN
        if low >= 0 and not self.logarithmic:
            self.bounds = -min(_MARGIN, 0.5 * low / (high - low)), 1 + _MARGIN

    def parameter(self, share: float) -> float:
        low, high = self.limits
        if share in (0, 1):
            return self.limits[int(share)]
        if not self.logarithmic:
            return low + share * (high - low)
        beyond = min(3, 100 / math.log10(high / low))  # keeps a stray trial within the range of floats
        return low * (high / low) ** min(max(share, -beyond), 1 + beyond)

    def share(self, parameter: float) -> float:
        low, high = self.limits
        return (
            math.log(parameter / low) / math.log(high / low) if self.logarithmic else (parameter - low) / (high - low)
        )

    def inputs(self, point: np.ndarray) -> list[float]:
        """Return the unknowns and parameters. What rounding has put just outside the domain goes back to 0."""
        size, unknowns = self.system.size, (self.scales * np.sinh(point[:-1])).tolist()
        values = unknowns + self.fixed[size:]
        values[self.index] = self.parameter(point[-1])
        if small := [i for i in range(size) if 0 < abs(point[i]) < _ROUNDING]:
            outputs = self.system.program.checked(values)
            is_outside = np.isnan(outputs[:size]).any() or (outputs[size + size * size :] < 0).any()
            for i in small:
                values[i] = 0.0 if is_outside or abs(point[i]) < 1e-14 else values[i]
        return values

    def show(self, point: np.ndarray) -> str:
        return self.system.show(self.inputs(point))

    def evaluate(self, point: np.ndarray) -> Linearization:
        """Linearize at a point. The last one is remembered, as each step of a curve asks several things about it."""
        key, (last_key, last) = point.tobytes() + self.scales.tobytes(), self._last
        if key == last_key:
            return last
        program, n, (low, high) = self.program, self.system.size, self.limits
        values = self._values.copy()
        values[self.index] = parameter = self.parameter(float(point[-1]))
        speed = parameter * math.log(high / low) if self.logarithmic else high - low
        filled, out = (np.empty(n), np.empty((n, n + 1)), np.empty(n)), np.empty(program.outputs)
        found = *filled, _linearize(program.tape, values, program.registers, out, self.scales, point, speed, *filled)
        self._last = key, found
        return found

    def linearize(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.evaluate(point)[:2]

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        _, jacobian, sizes, _ = self.evaluate(point)
        return jacobian * sizes[:, None]

    def growth(self, points: Sequence[np.ndarray]) -> np.ndarray:
        return self.system.growth(np.array([self._flow_jacobian(point) for point in points]))

    def count_unstable(self, point: np.ndarray) -> int:
        """Count the directions in which the flow leaves. For one unknown, the determinant tells all there is."""
        if len(point) == 2:
            return 0
        rates = dgeev(self._flow_jacobian(point), compute_vl=False, compute_vr=False)[0]  # NumPy's wrapper is slow
        return sum(rate > 0 for rate in rates.tolist())

    def _flow_jacobian(self, point: np.ndarray) -> np.ndarray:
        _, jacobian, sizes, _ = self.evaluate(point)
        return _by_unknowns(jacobian, sizes, self.scales, point)

    def between(self, first: np.ndarray, second: np.ndarray, share: float) -> Iterator[np.ndarray]:
        """Yield another solution, if one is found from the line between two. Two stable ones usually flank one."""
        for part in (0.5, 0.35, 0.65, 0.2, 0.8, 0.07, 0.93):
            for found in self.solutions(list(first + part * (second - first)), share, (False,)):
                if min(np.abs(found - first).max(), np.abs(found - second).max()) > 1e-6 * np.abs(second - first).max():
                    yield found
                    return

    def solutions(self, unknowns: Sequence[float], share: float, methods: Sequence[bool]) -> Iterator[np.ndarray]:
        """Yield the unknowns that a search finds from a start."""
        values = [*unknowns, *self.fixed[self.system.size :]]
        values[self.index] = self.parameter(share)
        for follow_flow in methods:
            if (
                found := self.system.search(values, follow_flow, self.effort // (1 if follow_flow else 3))
            ).outcome == SOLVED:
                yield found.values[: self.system.size]

    def point(self, unknowns: np.ndarray, share: float) -> np.ndarray:
        return np.append(np.arcsinh(unknowns / self.scales), share)
