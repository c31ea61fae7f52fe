"""The update-pressure density of gradients from any framework."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...numerics.slices import blocks
from ...validation import as_real_array, check_size
from ..arguments import number_classes, without_torch
from ..results import Density
from .factored import factored_readout
from .moments import Readout

MOST_COORDINATES = 2_000_000_000
_ENTRIES_PER_COPY = 500_000
_ANY_RANK = tuple(range(1, 9))


def density(
    gradients: ArrayLike | Iterable[ArrayLike], labels: ArrayLike, *, inputs: ArrayLike | None = None
) -> Density:
    """Measure how differently training examples spread their gradients over the same coordinates.

    For P probes i, C coordinates j and classes c with P_c probes::

        ρ_ij    = C |g_ij| / Σ_k |g_ik|
        total   = mean_ij (ρ_ij − mean_i ρ_ij)²
        within  = Σ_c (P_c/P) × the same over the probes of class c
        between = total − within

    This is our reconstruction of the readout of arXiv:2610.01425, so values are not comparable with the paper's.
    It describes training and is not an estimate of the train-validation gap.

    Parameters
    ----------
    gradients : array_like or iterable
        An array or tensor with probes first; further axes are flattened. Or a stream that yields, in the order of
        `labels`, 1-D rows or blocks with probes first. Probes whose gradient is 0 are dropped and counted.
    labels : array_like
        The class of each probe: whole numbers or strings.
    inputs : array_like, optional
        The (P, n) inputs of a dense layer. `gradients` are then the (P, m) gradients at its outputs, and the result is
        that of the weight gradients ``inputs[i] ⊗ gradients[i]``, which are never formed. A column of ones adds a bias.

    Returns
    -------
    Density

    Examples
    --------
    >>> import meanfield as mf
    >>> d = mf.pressure.density([[1, 0, 0, 0], [1, -1, 0, 0], [0, 0, 2, 2], [1, 1, 1, -1]], [0, 0, 1, 1])
    >>> print(d.total, d.within, d.between)
    1.0625 0.375 0.6875
    """
    classes = number_classes("labels", labels)
    if inputs is None:
        readout, coordinates = _read_stream(_blocks(without_torch(gradients), len(classes)), classes)
    else:
        factors = _factor("inputs", inputs, len(classes)), _factor("gradients", gradients, len(classes))
        coordinates = factors[0].shape[1] * factors[1].shape[1]
        readout = factored_readout("inputs and gradients", [factors], classes, coordinates)
    if readout.dropped == len(classes):
        raise ValueError("gradients are 0 for every probe, so they have no density")
    return Density.of(readout, classes, coordinates)


def _factor(name: str, values: Any, probes: int) -> np.ndarray:
    array = as_real_array(name, without_torch(values), (2,))
    _check_count(name, len(array), probes)
    return array


def _check_count(name: str, rows: int, probes: int) -> None:
    if rows != probes:
        raise ValueError(f"labels must have one entry per row of {name}, got {probes} labels for {rows} rows")


def _blocks(gradients: Any, probes: int) -> Iterator[np.ndarray]:
    """Yield matrices of consecutive rows, small enough to be copied unless they can be read in place."""
    if isinstance(gradients, str | bytes | dict) or not isinstance(gradients, Iterable):
        raise TypeError(f"gradients must be an array or an iterable of arrays, got {type(gradients).__name__}")
    whole = hasattr(gradients, "shape")
    item_per_probe = isinstance(gradients, list | tuple) and len(gradients) == probes
    for item in [gradients] if whole else gradients:
        block = as_real_array("gradients", without_torch(item), _ANY_RANK)
        if whole:
            if block.ndim == 1:
                raise ValueError(f"gradients must have a row for each probe, got shape {block.shape}")
            _check_count("gradients", len(block), probes)
        elif item_per_probe or block.ndim == 1:
            block = block[None]
        check_size("the number of coordinates", block[0].size, MOST_COORDINATES)
        in_place = block.flags.c_contiguous and block.dtype in (np.float32, np.float64)
        step = len(block) if in_place else max(_ENTRIES_PER_COPY // block[0].size, 4)
        for part in blocks(len(block), step):
            yield block[part].reshape(-1, block[0].size)


def _read_stream(stream: Iterator[np.ndarray], classes: np.ndarray) -> tuple[Readout, int]:
    from .streamed import RowSums  # the factored form has no need to load Numba

    sums, seen = None, 0
    for block in stream:
        rows, coordinates = block.shape
        sums = sums or RowSums("gradients", classes, coordinates)
        if coordinates != sums.coordinates:
            raise ValueError(
                f"gradients must have rows of one length, but row {seen} has {coordinates}, not {sums.coordinates}"
            )
        if seen + rows > len(classes):
            raise ValueError(f"labels must have one entry per row of gradients, which has more than {len(classes)}")
        sums.add(block, np.arange(seen, seen + rows))
        seen += rows
    _check_count("gradients", seen, len(classes))
    assert sums is not None
    return sums.readout(), sums.coordinates
