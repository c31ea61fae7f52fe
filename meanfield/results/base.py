"""What every result can do: print briefly, convert and save."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..files import PathLike
from . import plots, storage

if TYPE_CHECKING:
    import xarray

_Array = np.ndarray | np.number | np.str_


class Storable(ABC):
    """Arrays and settings that can be converted and saved."""

    @abstractmethod
    def variables(self) -> storage.Variables:
        """Return each array with the names of its dimensions."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return all that is not an array: the model, the seed and the options."""

    def to_xarray(self) -> "xarray.Dataset":
        """Return the arrays as a dataset whose JSON attribute ``meanfield`` holds the model, seed and version."""
        return storage.to_dataset(self.variables(), self.settings())

    def save(self, path: PathLike) -> None:
        """Write a ``.nc`` file with everything, or a ``.csv`` table without single runs and settings."""
        storage.save(path, self.variables(), self.settings())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Storable):
    """Named arrays along one axis, and the model that they describe.

    `axis` names the attribute that holds the axis. Every array lies along it; `dimensions` names any further ones.
    """

    model: Any
    axis: str
    dimensions: ClassVar[dict[str, tuple[str, ...]]] = {}
    other_axes: ClassVar[tuple[str, ...]] = ()
    """Arrays that label such a further dimension."""

    @property
    def axis_label(self) -> str:
        """The axis in words."""
        return "step" if getattr(self, "optimizer", None) else plots.label_of(self.axis)

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields().items() if isinstance(value, _Array)}

    def settings(self) -> dict[str, Any]:
        plain = {name: value for name, value in self._fields().items() if not isinstance(value, _Array | None)}
        return {"result": type(self).__name__, "seed": None, **plain}

    def variables(self) -> storage.Variables:
        points = np.atleast_1d(getattr(self, self.axis))
        variables: storage.Variables = {self.axis: ((self.axis,), points)}
        variables.update({name: self._variable(name, array) for name, array in self._arrays().items()})
        if any(f"other_{self.axis}" in dims for dims, _ in variables.values()):
            variables[f"other_{self.axis}"] = ((f"other_{self.axis}",), points)
        return variables

    def _variable(self, name: str, array: np.ndarray, *outer: str) -> tuple[tuple[str, ...], np.ndarray]:
        """Name an array's dimensions; an axis that was given as a number gets length 1."""
        if name in self.other_axes:
            return (name,), array
        dims = (*outer, self.axis, *self.dimensions.get(name.removesuffix("_stderr"), ()))
        missing = range(len(outer), len(outer) + len(dims) - np.ndim(array))
        return dims, np.expand_dims(array, tuple(missing))

    def __repr__(self) -> str:
        points = np.atleast_1d(getattr(self, self.axis))
        span = f"{points[0]:g}" if len(points) == 1 else f"{len(points)} from {points.min():g} to {points.max():g}"
        names = [name for name in self._arrays() if name != self.axis and not name.endswith("_stderr")]
        return f"<{type(self).__name__} {self.axis}: {span}; {', '.join(names)}>"


class Runs:
    """The value of each field in every run, with runs first: ``runs.test_error`` and so on."""

    def __init__(self, fields: dict[str, np.ndarray]) -> None:
        vars(self).update(fields)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> np.ndarray: ...

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __repr__(self) -> str:
        return f"<{len(self)} runs; {', '.join(vars(self))}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulated(Result):
    """A result whose fields are means over runs, each with a ``<field>_stderr``."""

    runs: Runs
    seed: int

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "runs": len(self.runs)}

    def variables(self) -> storage.Variables:
        single = {f"runs_{name}": self._variable(name, array, storage.RUN) for name, array in vars(self.runs).items()}
        return {**super().variables(), **single}


def mean_and_stderr(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average over the first axis. The standard error is inf for a single run and for an infinite mean."""
    mean = runs.mean(axis=0)
    if len(runs) == 1:
        return mean, np.full_like(mean, np.inf)[()]
    with np.errstate(invalid="ignore"):
        unit = np.maximum(np.maximum(runs.max(axis=0), -runs.min(axis=0)), 1e-300)  # keeps the squares in range
        stderr = unit * (runs / unit).std(axis=0, ddof=1) / np.sqrt(len(runs))
    return mean, np.where(np.isfinite(mean), stderr, np.inf)[()]


def averaged(runs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Return the mean of each array over its first axis, with its standard error as ``<name>_stderr``."""
    fields = {}
    for name, array in runs.items():
        fields[name], fields[f"{name}_stderr"] = mean_and_stderr(array)
    return fields
