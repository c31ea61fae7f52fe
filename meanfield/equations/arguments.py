"""Checks of the values, domains and ranges that come with equations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy
from sympy.core.relational import Relational

from ..validation import as_real_array

LARGEST_END = 1e100


def numbers_for(names: Sequence[str], given: Mapping[str, Any]) -> list[float]:
    """Return the value of each name."""
    missing, surplus = [name for name in names if name not in given], [name for name in given if name not in names]
    if missing:
        raise ValueError(
            f"no value was given for {', '.join(missing)}" + (f", but one for {', '.join(surplus)}" if surplus else "")
        )
    if surplus:
        raise ValueError(
            f"a value was given for {', '.join(surplus)}, which is not among the symbols: {', '.join(names)}"
        )
    for name in names:
        try:
            if isinstance(given[name], np.complexfloating):  # which would be cut to its real part
                raise TypeError
            if not math.isfinite(given[name]):
                raise ValueError(f"{name} must be finite, got {given[name]}")
        except OverflowError:
            raise ValueError(f"{name} must lie within the range of floats") from None
        except TypeError:
            raise TypeError(f"{name} must be a real number, got {type(given[name]).__name__}") from None
    return [float(given[name]) for name in names]


def inequalities_in(where: Any) -> list[Relational]:
    """Return the inequalities of a domain."""
    found = []
    for one in where if isinstance(where, list | tuple | set) else [where]:
        if isinstance(one, sympy.And):
            found += inequalities_in(one.args)
        elif isinstance(one, Relational) and one.rel_op in ("<", "<=", ">", ">="):
            found.append(one)
        elif one is not sympy.true:  # which is what q > 0 becomes for a positive symbol
            raise TypeError(f"where must hold SymPy inequalities such as q >= 0, got {one!r}")
    return found


def check_range(given: Any) -> tuple[float, float]:
    """Return the ends of a parameter's range."""
    ends = as_real_array("parameter_range", given, (1,)).astype(float)
    if len(ends) != 2 or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise ValueError(f"parameter_range must be two increasing finite numbers, got {given}")
    if any(end and not 1 / LARGEST_END <= abs(end) <= LARGEST_END for end in ends):
        raise ValueError(
            f"the ends of parameter_range must be 0 or from {1 / LARGEST_END:g} to {LARGEST_END:g} in size"
        )
    if ends[1] - ends[0] <= 1e-12 * np.abs(ends).max():
        raise ValueError(f"the ends of parameter_range must differ by more than 1e-12 of their size, got {given}")
    return float(ends[0]), float(ends[1])
