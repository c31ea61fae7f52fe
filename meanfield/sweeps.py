"""Any function on a grid of arguments."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Set, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from .files import PathLike
from .identity import digest_of
from .parallel import Failure, Job, Seed, child_stream
from .results import grids, storage
from .validation import check_choice, check_size

if TYPE_CHECKING:
    import xarray

MOST_CELLS = 1_000_000
_PLAIN = (bool, int, float, str, type(None))


def sweep(
    function: Callable[..., Any],
    rng: Seed = None,
    errors: str = "raise",
    *,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
    **axes: Any,
) -> "xarray.Dataset":
    """Call a function on every combination of some arguments, and label what it returns.

    ::

        dataset.sel(a=x, b=y) = function(a=x, b=y)

    Parameters
    ----------
    function : callable
        Gets one keyword per axis, and a `Generator` of its own for each cell if it has a parameter ``rng``. It
        returns a number or an array, which becomes the variable ``value``; a dict of those; or one of our results.
    rng : int, numpy.random.Generator or None
    errors : {"raise", "record"}
        With "record", a cell that raises holds NaN, and its message is in the variable ``failure``.
    n_jobs : int or None
        joblib's. Results do not depend on it.
    cache : path-like or None
        A folder for finished cells, from which an interrupted or extended sweep resumes.
    **axes
        The values of each argument: a sequence, or a dict from labels to values. Anything else is passed as it is.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> import meanfield as mf
    >>> def best(decay, samples):
    ...     return mf.dmft.early_stopping(mf.dmft.Regression(mf.Spectrum.power_law(decay), samples, temperature=0.1))
    >>> table = mf.sweep(best, decay=[1.5, 2.0], samples=[100, 1e6])
    >>> table.time.sel(decay=1.5).values.round(4)
    array([0.8048, 1.5811])
    """
    if not callable(function):
        raise TypeError(f"function must be callable, got {type(function).__name__}")
    record = check_choice("errors", errors, ("raise", "record")) == "record"
    if record and grids.FAILURE in axes:
        raise ValueError(f'no axis may be named {grids.FAILURE} with errors="record", whose messages go there')
    random = _takes_rng(function, axes)
    fixed = {name: given for name, given in axes.items() if not _is_axis(given)}
    varied = {name: _values(name, given) for name, given in axes.items() if name not in fixed}
    shape = tuple(map(len, varied.values()))
    check_size("the number of cells", math.prod(shape), MOST_CELLS)

    job = Job(_run_cell, (function, fixed, tuple(varied), random), rng if random else 0, n_jobs, cache)
    keys = list(itertools.product(*(_keys(values, random, cache is not None) for values in varied.values())))
    cells = zip(itertools.product(*map(range, shape)), itertools.product(*varied.values()), itertools.repeat(record))
    outputs: dict[tuple[Any, ...], Any] = {}
    job.run(dict(zip(keys, cells, strict=True)), outputs.__setitem__, "cell")

    coordinates: storage.Variables = {
        name: ((name,), grids.labels(list(axes[name]) if isinstance(axes[name], Mapping) else values))
        for name, values in varied.items()
    }
    coordinates |= {name: ((), grids.labels([given]).reshape(())) for name, given in fixed.items()}
    results = [outputs[key] for key in keys]
    variables = grids.stack([None if isinstance(one, Failure) else one for one in results], coordinates)
    if record:
        failures = np.array([str(one) if isinstance(one, Failure) else "" for one in results], dtype=object)
        variables[grids.FAILURE] = (tuple(varied), failures.reshape(shape))
    name = getattr(function, "__name__", type(function).__name__)
    settings = {"result": "sweep", "function": name, "seed": job.seed if random else None}
    return storage.to_dataset(coordinates | variables, settings).set_coords(list(fixed))


def _takes_rng(function: Callable[..., Any], axes: Mapping[str, Any]) -> bool:
    """Return whether the function has a parameter ``rng``, and check that the axes fit the others."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-in functions do not tell
        return False
    random = "rng" in signature.parameters
    try:
        signature.bind(**axes, **({"rng": None} if random else {}))
    except TypeError as error:
        raise TypeError(f"the axes {list(axes)} do not fit the parameters of function: {error}") from None
    return random


def _is_axis(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0


def _values(name: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, Set):
        raise TypeError(f"{name} must have an order, but is a set; pass sorted({name})")
    if isinstance(given, Sized):
        check_size(f"the length of {name}", len(given), MOST_CELLS)
    given = given.values() if isinstance(given, Mapping) else np.asarray(given) if hasattr(given, "dtype") else given
    values = list(itertools.islice(given, MOST_CELLS + 1))
    if not values:
        raise ValueError(f"{name} must not be empty")
    return [one.item() if isinstance(one, np.number | np.bool_ | np.str_) else one for one in values]


def _keys(values: list[Any], random: bool, cached: bool) -> list[Any]:
    """Return what identifies each value in the cache. Its place matters only if that picks a random stream."""
    if not cached:
        return list(range(len(values)))
    names = [repr(one) if type(one) in _PLAIN else digest_of(one) for one in values]
    return list(enumerate(names)) if random else list(names)


def _run_cell(
    function: Callable[..., Any],
    fixed: dict[str, Any],
    names: tuple[str, ...],
    random: bool,
    seed: int,
    cell: tuple[tuple[int, ...], tuple[Any, ...], bool],
) -> storage.Variables | Failure:
    place, values, record = cell
    arguments = dict(zip(names, values, strict=True))
    try:
        value = function(**fixed, **arguments, **({"rng": child_stream(seed, *place)} if random else {}))
    except Exception as error:
        if record:
            return Failure(f"{type(error).__name__}: {error}")
        error.add_note(f"in the cell {arguments}")
        raise
    return grids.variables_of(value, [*fixed, *names])
