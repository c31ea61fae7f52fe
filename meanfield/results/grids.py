"""Laying out what a function returned on a grid as labeled arrays."""

import math
import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .base import Result, Storable
from .storage import Variables, free_name

FAILURE = "failure"


def labels(values: Sequence[Any]) -> np.ndarray:
    """Return numbers and text as they are, and other values by their names, numbered where those are the same."""
    if all(isinstance(one, numbers.Real) for one in values) or all(isinstance(one, str) for one in values):
        array = np.array(values)
        return array.astype(float) if array.dtype == object else array
    names = [one if isinstance(one, str) else getattr(one, "__name__", None) or repr(one) for one in values]
    counts = Counter(names)
    return np.array([name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names)])


def variables_of(value: Any, axes: Collection[str]) -> Variables:
    """Return one cell's value as named arrays. A name that an axis has taken gets the prefix ``result_``."""
    variables, free = _named_arrays(value), partial(free_name, taken={*axes, FAILURE})
    return _distinct((free(name), (tuple(map(free, dims)), array)) for name, (dims, array) in variables.items())


def _distinct(pairs: Iterable[tuple[str, Any]]) -> Variables:
    variables: Variables = {}
    for name, variable in pairs:
        if variables.setdefault(name, variable) is not variable:
            raise ValueError(f"two values that function returns would both be named {name}; rename one")
    return variables


def _named_arrays(value: Any, name: str = "value") -> Variables:
    if isinstance(value, Storable):
        variables = value.variables()
        if isinstance(value, Result) and np.ndim(getattr(value, value.axis)) == 0:
            variables = _without(variables, (value.axis, f"other_{value.axis}"))
        fitted = {key: ((), np.array(one)) for key, one in value.settings().items() if isinstance(one, float)}
        return variables | fitted
    if _is_table(value):
        fields = value[0]._fields
        return {key: ((f"{name}_dim_0",), _as_array([getattr(row, key) for row in value], key)) for key in fields}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        pairs = []
        for key, one in value.items():
            inner = _named_arrays(one) if _is_table(one) else _named_arrays(one, str(key))
            prefix = f"{key}_" if _has_fields(one) else ""
            pairs += [
                (prefix + part, (tuple(prefix + dim for dim in dims), array)) for part, (dims, array) in inner.items()
            ]
        return _distinct(pairs)
    array = _as_array(value, name)
    return {name: (tuple(f"{name}_dim_{i}" for i in range(array.ndim)), array.copy())}


def _is_table(value: Any) -> bool:
    """Return whether a value is a list of named tuples that mix text with numbers, as transitions do."""
    if not (isinstance(value, list) and value and hasattr(value[0], "_fields")):
        return False
    return all(type(row) is type(value[0]) for row in value) and any(isinstance(cell, str) for cell in value[0])


def _has_fields(value: Any) -> bool:
    return isinstance(value, Storable | Mapping) or hasattr(value, "_asdict") or _is_table(value)


def _as_array(value: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(value):
        value = np.where(value.mask, np.nan, value.data)
    unlike = f"function must return unlike things in a dict, but {name} mixes shapes, or text with numbers"
    try:
        array = np.asarray(np.nan if value is None else value)
    except ValueError as error:
        raise TypeError(unlike) from error
    if array.dtype.kind == "U" and not all(isinstance(one, str) for one in np.array(value, dtype=object).flat):
        raise TypeError(unlike)
    if array.dtype == object and isinstance(value, numbers.Real):
        array = np.array(float(value))
    if array.dtype.kind not in "biufcU":
        raise TypeError(
            f"function must return numbers, text, arrays, a dict or a result; {name} is a {type(value).__name__}"
        )
    return array


def _without(variables: Variables, single: tuple[str, ...]) -> Variables:
    """Drop dimensions of length 1 that stand for an axis given as a number."""
    return {
        name: (
            tuple(dim for dim in dims if dim not in single),
            array.squeeze(tuple(i for i, dim in enumerate(dims) if dim in single)),
        )
        for name, (dims, array) in variables.items()
    }


def stack(cells: Sequence[Variables | None], coordinates: Variables) -> Variables:
    """Join the cells, given in row-major order, along the coordinates that have a dimension.

    What a cell lacks is NaN, or empty text. An axis of the cells' own that differs between them becomes a variable
    along ``<axis>_index``.
    """
    outer = tuple(name for name, (dims, _) in coordinates.items() if dims)
    shape = tuple(len(coordinates[name][1]) for name in outer)
    found: dict[str, dict[int, np.ndarray]] = {}
    dims_of: dict[str, tuple[str, ...]] = {}
    sizes: dict[str, int] = {}
    blank: dict[str, dict[int, np.ndarray]] = {}
    for place, cell in enumerate(cells):
        for name, (dims, array) in (cell or {}).items():
            if not dims and array.dtype.kind == "f" and math.isnan(array):  # stands for a missing value of any kind
                blank.setdefault(name, {})[place] = array
                found.setdefault(name, {})
                continue
            if dims_of.setdefault(name, dims) != dims:
                raise ValueError(f"{name} must have the same dimensions in every cell, got {dims_of[name]} and {dims}")
            found.setdefault(name, {})[place] = array
            for dim, size in zip(dims, array.shape, strict=True):
                sizes[dim] = max(sizes.get(dim, 0), size)
    for name in [name for name in dims_of if _stands_for_table(name, found[name].values(), dims_of)]:
        del found[name], dims_of[name]
    for name, arrays in blank.items():
        if name not in dims_of:
            found[name], dims_of[name] = arrays, ()
    if not found:
        return {"value": (outer, np.full(shape, np.nan))}

    own = {name: next(iter(found[name].values())) for name, dims in dims_of.items() if dims == (name,)}
    shared = {
        name: first for name, first in own.items() if all(np.array_equal(first, one) for one in found[name].values())
    }
    variables: Variables = {name: ((name,), first) for name, first in shared.items()}
    for name, arrays in found.items():
        if name not in shared:
            inner = tuple(sizes[dim] for dim in dims_of[name])
            dims = tuple(f"{dim}_index" if dim in own and dim not in shared else dim for dim in dims_of[name])
            variables[name] = (outer + dims, _padded(arrays, len(cells), inner).reshape(shape + inner))
    return variables


def _stands_for_table(name: str, arrays: Iterable[np.ndarray], dims_of: Mapping[str, tuple[str, ...]]) -> bool:
    """Return whether a variable holds only empty lists, where other cells have a table."""
    if any(map(np.size, arrays)):
        return False
    rows = ("value_dim_0",) if dims_of[name] == ("value_dim_0",) else (f"{name}_value_dim_0",)  # alone, or in a dict
    return any(dims == rows for other, dims in dims_of.items() if other != name)


def _padded(arrays: dict[int, np.ndarray], count: int, shape: tuple[int, ...]) -> np.ndarray:
    kinds = {array.dtype for array in arrays.values()}
    text = all(kind.kind == "U" for kind in kinds)
    mixed = not text and any(kind.kind == "U" for kind in kinds)
    if not mixed and len(arrays) == count and all(array.shape == shape for array in arrays.values()):
        return np.array(list(arrays.values()))
    joined = np.full((count, *shape), "" if text else np.nan, dtype=object if mixed else np.result_type(*kinds, float))
    for place, array in arrays.items():
        joined[(slice(place, place + 1), *(slice(size) for size in array.shape))] = array
    return joined
