"""The instructions of a tape, and the arithmetic that they do on rows of registers.

An instruction is a row (operation, target, first, second, third). A register holds one value per lane.
"""

import math

import numpy as np

from ...numerics.elementary import vector_exp, vector_tanh
from ...numerics.jit import kernel

LANES = 128
(
    LOAD, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MAXIMUM, SELECT, AT_LEAST_ZERO, ABOVE_ZERO, COPY,
    SQRT, EXP, LOG, TANH, SECH_SQUARED, LOG_COSH, SOFTPLUS, SINH, ERF, ERFC, LOG_ERFC, LOG_ERFC_SLOPE,
    SIN, COS, ASIN, ATAN, ASINH, ATANH, MEAN, AT_ROOTS,
) = range(31)  # fmt: skip

# What a watched expression of a Gaussian variable marks where it vanishes.
KINK, STEEP, TURNING, SINGULAR = range(4)


@kernel
def _scaled_erfc(x: float) -> float:
    """Return √π x exp(x²) erfc(x), for x above 12."""
    total = 1.0
    for n in range(12, 0, -1):
        total = 1 - total * (2 * n - 1) / (2 * x * x)
    return total


@kernel
def _library_function(operation: int, x: float, y: float) -> float:
    if operation == LOG:
        return math.log(x)
    if operation == LOG_COSH:
        return abs(x) - math.log(2) if abs(x) > 20 else math.log1p(2 * math.sinh(0.5 * x) ** 2)
    if operation == SOFTPLUS:
        return math.log1p(math.exp(-abs(x))) + (x if x > 0 else 0.0)
    if operation == LOG_ERFC:
        if x > 12:
            return math.log(_scaled_erfc(x) / (math.sqrt(math.pi) * x)) - x * x
        return math.log1p(-math.erf(x)) if abs(x) < 0.5 else math.log(math.erfc(x))
    if operation == LOG_ERFC_SLOPE:
        return -2 * (x / _scaled_erfc(x) if x > 12 else math.exp(-x * x) / (math.sqrt(math.pi) * math.erfc(x)))
    if operation == ERF:
        return math.erf(x)
    if operation == ERFC:
        return math.erfc(x)
    if operation == POWER:
        return x**y
    if operation == SINH:
        return math.sinh(x)
    if operation == SIN:
        return math.sin(x)
    if operation == COS:
        return math.cos(x)
    if operation == ASIN:
        return math.asin(x)
    if operation == ATAN:
        return math.atan(x)
    return math.asinh(x) if operation == ASINH else math.atanh(x)


@kernel
def run_arithmetic(tape: np.ndarray, values: np.ndarray, r: np.ndarray, first: int, last: int, lanes: int) -> int:
    """Run instructions on the registers `r` up to `last` or to the next mean, and return where it stopped."""
    for place in range(first, last):
        operation = tape[place, 0]
        if operation >= MEAN:
            return place
        # Unsigned indices spare the test for negative ones, which would stop vectorization.
        t, a, b, c = np.uint64(tape[place, 1]), np.uint64(tape[place, 2]), np.uint64(tape[place, 3]), tape[place, 4]
        if operation == MULTIPLY:
            for i in range(lanes):
                r[t, i] = r[a, i] * r[b, i]
        elif operation == ADD:
            for i in range(lanes):
                r[t, i] = r[a, i] + r[b, i]
        elif operation == SUBTRACT:
            for i in range(lanes):
                r[t, i] = r[a, i] - r[b, i]
        elif operation == LOAD:
            r[t, 0] = values[a]
        elif operation == DIVIDE:
            for i in range(lanes):
                r[t, i] = r[a, i] / r[b, i]
        elif operation == EXP:
            for i in range(lanes):
                r[t, i] = vector_exp(r[a, i])
        elif operation == TANH:
            for i in range(lanes):
                r[t, i] = vector_tanh(r[a, i])
        elif operation == SECH_SQUARED:
            for i in range(lanes):
                small = vector_exp(-2 * abs(r[a, i]))
                r[t, i] = 4 * small / ((1 + small) * (1 + small))
        elif operation <= SQRT and operation != POWER:
            for i in range(lanes):
                r[t, i] = _choose(operation, r[a, i], r[b, i], r[c, i])
        else:
            for i in range(lanes):
                r[t, i] = _library_function(operation, r[a, i], r[b, i])
    return last


@kernel
def _choose(operation: int, x: float, y: float, z: float) -> float:
    if operation == COPY or math.isnan(x):
        return x
    if operation == SELECT:
        return y if x != 0 else z
    if operation == SQRT:
        return math.sqrt(x)
    if operation == MAXIMUM:
        return max(x, y)
    return 1.0 if x > 0 or (x == 0 and operation == AT_LEAST_ZERO) else 0.0
