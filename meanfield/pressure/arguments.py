"""Checks and conversions of the arguments that this topic shares."""

import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..validation import check_choice, check_entries, check_number


def without_torch(values: Any) -> Any:
    """Return a PyTorch tensor as an array, sharing its memory if possible, and anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def number_classes(name: str, labels: Any) -> np.ndarray:
    """Return the class of each probe, from whole numbers, booleans or strings."""
    array = np.asarray(without_torch(labels))
    if array.ndim != 1 or array.size < 2:
        raise ValueError(f"{name} must hold one class for each of two or more probes, got shape {array.shape}")
    if array.dtype.kind == "f":
        check_entries(name, array, np.isfinite(array) & (array == np.round(array)), "whole numbers or strings")
    elif array.dtype == object and not all(isinstance(label, str | numbers.Integral) for label in array):
        raise ValueError(f"{name} must be whole numbers or strings, with no missing entries")
    if array.dtype.kind == "i" and array.min() >= 0 and array.max() < len(array):
        return (np.cumsum(np.bincount(array) > 0, dtype=np.int32) - 1).take(array)  # as below, without a sort
    try:
        return np.unique(array, return_inverse=True)[1].astype(np.int32)
    except TypeError as error:
        raise TypeError(f"{name} must be all numbers or all strings") from error


def check_share(name: str, value: Any) -> float:
    """Return a number from 0 to 1."""
    share = check_number(name, value)
    if share > 1:
        raise ValueError(f"{name} must be at most 1, got {share:g}")
    return share


def check_names(name: str, values: Any, known: Collection[str]) -> tuple[str, ...]:
    """Return one or more different names, from a name or several."""
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a name or a sequence of names, got {type(values).__name__}")
    listed = [values] if isinstance(values, str) else values
    names = tuple(str(check_choice(f"each name in {name}", value, known)) for value in listed)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{name} must hold one or more names, each once; got {list(names)}")
    return names
