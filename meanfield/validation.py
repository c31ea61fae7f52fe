"""Checks of arguments. Each returns the cleaned value, or raises naming the argument and the rule."""

import math
import numbers
import sys
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")
_ROWS_AT_ONCE = 256


def check_number(name: str, value: Any, *, positive: bool = False, infinite: bool = False) -> float:
    """Return a real number that is at least 0, or above 0 if `positive`, and finite unless `infinite`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {type(value).__name__}")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} must lie within the range of floats") from None
    if not (number > 0 if positive else number >= 0):
        raise ValueError(f"{name} must be {'positive' if positive else 'zero or positive'}, got {number:g}")
    if number == math.inf and not infinite:
        raise ValueError(f"{name} must be finite, got inf")
    return number


def check_between(name: str, value: Any, low: float, high: float) -> float:
    """Return a real number from `low`, which is positive, to `high`."""
    number = check_number(name, value, positive=True)
    if not low <= number <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, got {number:g}")
    return number


def check_count(name: str, value: Any, *, most: float = math.inf) -> int:
    """Return a whole number from 1 to `most`."""
    number = check_number(name, value, positive=True)
    if not number.is_integer():
        raise ValueError(f"{name} must be a whole number, got {number}")
    check_size(name, number, most)
    return int(number)


def check_size(name: str, size: float, most: float) -> None:
    """Refuse work past a size limit."""
    if size > most:
        raise ValueError(f"{name} is {size:,.0f}, above the size limit of {most:,.0f}")


def check_flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return one of the named options."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def check_keep(keep: Any, choices: Collection[str]) -> tuple[str, ...]:
    """Return the names in a ``keep`` argument, in the order of `choices`."""
    names = [keep] if isinstance(keep, str) else keep
    if not isinstance(names, Collection):
        raise TypeError(f"keep must be a name or a collection of names, got {type(keep).__name__}")
    chosen = {check_choice("each name in keep", name, choices) for name in names}
    return tuple(name for name in choices if name in chosen)


def check_type(name: str, value: Any, kind: type[T]) -> T:
    """Return an instance of `kind`."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, got {type(value).__name__}")
    return value


def is_expression(value: Any) -> bool:
    """Return whether a value is a SymPy expression, without importing SymPy."""
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Expr)


def as_real_array(name: str, values: ArrayLike, ndims: tuple[int, ...]) -> np.ndarray:
    """Return a non-empty real array in the precision it came in, without reading its entries."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{name} has masked entries; fill or drop them")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype == object and all(issubclass(kind, numbers.Real | np.bool_) for kind in set(map(type, array.flat))):
        try:
            array = array.astype(float)  # such as a data frame with columns of several types
        except OverflowError:
            raise ValueError(f"{name} must lie within the range of floats") from None
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be a dense array of real numbers, got {type(values).__name__} of {array.dtype}")
    if array.ndim not in ndims:
        raise ValueError(f"{name} must have {' or '.join(map(str, ndims))} dimensions, got shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} must not be empty")
    return array


def check_entries(name: str, array: np.ndarray, good: np.ndarray, rule: str) -> None:
    """Raise for the first entry of `array` that is not `good`."""
    if not good.all():
        index = np.unravel_index(np.argmin(good), array.shape)
        where = f"[{', '.join(map(str, index))}]" if index else ""
        raise ValueError(f"{name} must be {rule}, but {name}{where} is {array[index]:g}")


def check_finite(name: str, array: np.ndarray) -> np.ndarray:
    """Return a float64 copy of an array with no NaN or infinity."""
    copy = np.array(array, dtype=float, order="C")
    check_entries(name, copy, np.isfinite(copy), "finite")
    return copy


def as_square_matrix(name: str, values: ArrayLike, most_rows: int) -> np.ndarray:
    """Like `as_real_array`, for a square matrix."""
    matrix = as_real_array(name, values, (2,))
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, got shape {matrix.shape}")
    check_size(f"the number of rows of {name}", len(matrix), most_rows)
    return matrix


def symmetrized(name: str, matrix: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the mean of a matrix and its transpose, which may differ by `tolerance`."""
    mean = np.empty_like(matrix)
    for first in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        gaps = np.abs(matrix[rows] - matrix[:, rows].T)
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        if gaps[i, j] > tolerance:
            i += first
            raise ValueError(
                f"{name} must be symmetric, but {name}[{i}, {j}] is {matrix[i, j]:g} "
                f"and {name}[{j}, {i}] is {matrix[j, i]:g}"
            )
        mean[rows] = (matrix[rows] + matrix[:, rows].T) / 2
    return mean


def check_axis(name: str, values: ArrayLike, *, most: int, positive: bool = False) -> np.ndarray:
    """Return a float64 copy of a number or 1-D array of values from 0 (or above, if `positive`) to inf."""
    array = as_real_array(name, values, (0, 1))
    check_size(f"the length of {name}", array.size, most)
    axis = array.astype(float)
    check_entries(name, axis, axis > 0 if positive else axis >= 0, "positive" if positive else "zero or positive")
    return axis
