"""Reading each layer by the fastest method that is right for it."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

import numpy as np

from ..readout.factored import Factors, factored_readout
from ..readout.moments import Readout
from . import general
from .dense import DensePasses
from .subject import Subject
from .untouched import borrowed

_LEAST_ROWS_FOR_SHORTCUT = 8
_SMALL_SHARE = 0.2


class Reader:
    """Tries the factored form, then gradients of a batch at once, then a pass per probe.

    Whatever goes wrong in a shortcut leads to the next method, so a real error is raised by the last and plainest.
    """

    def __init__(self, subject: Subject, batch_size: int) -> None:
        self._subject, self._batch_size = subject, batch_size
        self._dense = DensePasses(subject, batch_size)
        self._first, self._searched = True, False
        self._shortcut: general.Gradients | None = None
        self._all_at_once = False

    def read(self) -> dict[str, Readout]:
        """Return the readout of every layer."""
        subject = self._subject
        if self._all_at_once:
            with suppress(Exception):
                return self._read_by(general.vectorized, subject.layers)
            self._all_at_once = False
        factors: dict[str, list[Factors]] = {}
        with borrowed(subject, subject.layers):
            connected = not self._first or subject.try_one_probe()
            with suppress(Exception):
                factors = self._dense.factors()
        readouts = {
            layer: factored_readout(f"gradients of {layer!r}", parts, subject.classes, subject.coordinates[layer])
            for layer, parts in factors.items()
        }
        if rest := [layer for layer in subject.layers if layer not in factors]:
            readouts.update(self._read_in_full(rest))
        if not connected and all(readout.dropped == len(subject.classes) for readout in readouts.values()):
            raise ValueError("loss does not depend on any monitored layer in evaluation mode; is it detached?")
        if self._first and self._shortcut is general.vectorized:
            # Small dense layers cost less in the pass that the others need anyway than in one of their own.
            dense = sum(subject.coordinates[layer] for layer in factors)
            self._all_at_once = dense <= _SMALL_SHARE * sum(subject.coordinates.values())
        self._first = False
        return readouts

    def _block_size(self, method: general.Gradients, layers: Collection[str]) -> int:
        return min(general.block_size(self._subject, layers, method), self._batch_size)

    def _read_by(self, method: general.Gradients, layers: Collection[str]) -> dict[str, Readout]:
        with borrowed(self._subject, layers):
            return general.streamed_readouts(self._subject, layers, method, self._block_size(method, layers))

    def _read_in_full(self, layers: Collection[str]) -> dict[str, Readout]:
        by = partial(self._read_by, layers=layers)
        if self._shortcut is not None:
            with suppress(Exception):
                return by(self._shortcut)
        if self._searched or self._block_size(general.vectorized, layers) < _LEAST_ROWS_FOR_SHORTCUT:
            return by(general.one_by_one)
        with suppress(Exception):
            readouts = by(general.vectorized)
            self._shortcut, self._searched = general.vectorized, True
            return readouts
        readouts, self._searched = by(general.one_by_one), True
        # This method checks only some probes itself, so it must first match the plain one on all of them.
        with suppress(Exception):
            if np.allclose(list(by(general.from_linear_maps).values()), list(readouts.values()), 1e-6, 1e-7):
                self._shortcut = general.from_linear_maps
        return readouts
