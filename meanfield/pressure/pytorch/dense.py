"""The factored gradients of dense layers that see one vector per probe."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..arguments import without_torch
from ..readout.factored import Factors
from .agreement import same_directions, same_rows
from .linear_calls import linear_pass
from .subject import Subject
from .untouched import differentiating

_Layers = dict[str, dict[str, Factors]]
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # spreads the probes that are checked in turn


class DensePasses:
    """Finds the layers whose gradients are outer products, and their factors.

    Row i of a batch need not belong to probe i alone: a model may sort its batch or share statistics across it. So the
    rows are compared with passes over other batches, thoroughly until they agree once, and on two probes after that.
    A later record needs no comparison if the calls of its own pass prove that the rows stay apart.
    """

    def __init__(self, subject: Subject, batch_size: int) -> None:
        self._subject, self._batch_size = subject, batch_size
        self._count = len(subject.classes)
        self._queue = np.argsort(np.arange(self._count) * _GOLDEN_RATIO % 1)
        self._trusted: set[str] = set()
        self._branches = self._separate = False

    def factors(self) -> dict[str, list[Factors]]:
        """Return, for each layer that has them, the factors of each of its parameters that the loss depends on."""
        found = self._proven() if self._separate else {}
        return {layer: _with_biases(parts.values()) for layer, parts in (found or self._compared()).items()}

    def _proven(self) -> _Layers:
        with differentiating(self._subject, self._trusted):
            found = self._batched(self._trusted, np.arange(self._count))
        return found if self._separate and found.keys() == self._trusted else {}

    def _compared(self) -> _Layers:
        first, everyone, self._separate = self._queue[0], np.arange(self._count), True
        alone = self._alone(self._subject.layers, first)
        with differentiating(self._subject, alone):
            found = _agreeing(self._batched(alone, everyone), alone, [first])
            others = 1
            if not self._trusted.issuperset(found):
                shifted = np.roll(everyone, 1)
                found = _agreeing(found, self._batched(found, shifted), shifted)
                # A branch on the values of a whole batch goes the right way for many probes by chance.
                others = self._count - 1 if self._branches else 3
            for probe in self._queue[1 : 1 + others]:
                found = _agreeing(found, self._alone(found, probe), [probe])
        self._trusted, self._queue = set(found), np.roll(self._queue, -2)
        return found

    def _alone(self, layers: Collection[str], probe: int) -> _Layers:
        return self._one_pass(layers, np.full(self._subject.copies, probe))

    def _batched(self, layers: Collection[str], rows: np.ndarray) -> _Layers:
        size = max(self._batch_size, 2 * self._subject.copies - 1)  # no even share is then below `copies`
        first, *rest = (self._one_pass(layers, part) for part in np.array_split(rows, -(-len(rows) // size)))
        if not rest:
            return first
        return {
            layer: {name: _join([one[layer][name] for one in (first, *rest)]) for name in parts}
            for layer, parts in first.items()
            if all(layer in one and one[layer].keys() == parts.keys() for one in rest)
        }

    def _one_pass(self, layers: Collection[str], rows: np.ndarray) -> _Layers:
        if not layers:
            return {}
        subject = self._subject
        factors, others, read_values, separate = linear_pass(subject, subject.parameters(layers), rows)
        self._branches |= read_values
        self._separate &= separate
        parts = {
            name: (without_torch(inputs)[:, 0], without_torch(errors)[:, 0])
            for name, (inputs, errors) in factors.items()
            if inputs.shape[1] == 1
        }
        unfit = others | (factors.keys() - parts.keys())
        return {
            layer: {name: parts[name] for name in subject.layers[layer] if name in parts}
            for layer in layers
            if unfit.isdisjoint(subject.layers[layer])
        }


def _join(batches: list[Factors]) -> Factors:
    inputs, errors = map(np.concatenate, zip(*batches, strict=True))
    return inputs, errors


def _with_biases(parts: Iterable[Factors]) -> list[Factors]:
    """Make one outer product of neighbors with the same errors, as a weight and its bias have."""
    joined: list[Factors] = []
    for inputs, errors in parts:
        if joined and np.array_equal(errors, joined[-1][1]):
            inputs = np.concatenate([joined.pop()[0], inputs], axis=1)
        joined.append((inputs, errors))
    return joined


def _agreeing(found: _Layers, check: _Layers, rows: Any) -> _Layers:
    """Keep the layers whose factors, at these rows, are those of the check."""
    return {layer: parts for layer, parts in found.items() if layer in check and _agree(parts, check[layer], rows)}


def _agree(parts: dict[str, Factors], check: dict[str, Factors], rows: Any) -> bool:
    if not parts or parts.keys() != check.keys():
        return parts.keys() == check.keys()
    ours = [(inputs[rows], errors[rows]) for inputs, errors in parts.values()]
    theirs = [(inputs[: len(rows)], errors[: len(rows)]) for inputs, errors in check.values()]
    same_inputs = all(same_rows(one[0], other[0]) for one, other in zip(ours, theirs, strict=True))
    return same_inputs and same_directions(*(np.hstack([errors for _, errors in side]) for side in (ours, theirs)))
